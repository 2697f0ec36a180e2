// Picks a recipe for a call: first which can serve it, then which of those should.

#include <algorithm>
#include <string>
#include <tuple>

#include <tiling/platform/platform_ascendc.h>

#include "recipes.hpp"

namespace ck {
namespace {

constexpr uint32_t MOST_GROUPS = 4096;
// Beyond it, a sum of i8 products may overflow.
constexpr uint32_t MOST_INTEGER_K = 131071;

struct Slot {
    const char* name;
    ck_tensor ck_call::*tensor;
    bool is_operand;
};

constexpr Slot SLOTS[] = {
    {"a", &ck_call::a, true},
    {"b", &ck_call::b, true},
    {"c", &ck_call::c, true},
    {"bias", &ck_call::bias, false},
    {"residual", &ck_call::residual, false},
    {"row_scale", &ck_call::row_scale, false},
    {"col_scale", &ck_call::col_scale, false},
};

thread_local std::string last_error;

ck_status fail(ck_status status, std::string message)
{
    last_error = std::move(message);
    return status;
}

std::string steps_of(const ck_call& call)
{
    std::string steps = call.epilogue ? call.epilogue : "";
    steps.erase(std::remove(steps.begin(), steps.end(), ' '), steps.end());
    return steps;
}

// A step that reads a tensor has that tensor's name.
bool is_used(const Slot& slot, const ck_call& call)
{
    return slot.is_operand || steps_of(call).find(slot.name) != std::string::npos;
}

std::string size_obstacle(const Recipe& recipe, const ck_call& call)
{
    const uint64_t m = call.m, n = call.n, k = call.k;
    if (k == 0 && m * n > 0) {
        return "CATLASS leaves C undefined when k is 0";
    }
    const uint64_t most_tiles = std::max(m / recipe.tile_m, n / recipe.tile_n) + 1;
    const uint64_t tiles = (m / recipe.tile_m + 1) * (n / recipe.tile_n + 1);
    if (std::max({m * k, k * n, m * n, most_tiles * recipe.swizzle_offset}) > UINT32_MAX ||
        tiles * call.batch > UINT32_MAX) {
        return "the problem is too large for CATLASS's 32-bit indices";
    }
    if (call.a.dtype == CK_I8 && k > MOST_INTEGER_K) {
        return "its i32 accumulators are only safe from overflow up to k = " + std::to_string(MOST_INTEGER_K);
    }
    if (call.batch > 1 && !recipe.takes_batch) {
        return "its CATLASS kernel takes no batch";
    }
    const bool has_several_b = call.batch > 1 || call.groups > 1;
    if (has_several_b && call.b.layout == CK_ZN && (k % 16 != 0 || n % 32 != 0)) {
        return "several zN matrices need k to be a multiple of 16, and n of 32";
    }
    if (has_several_b && call.b.layout == CK_NZ && (k % 32 != 0 || n % 16 != 0)) {
        return "several nZ matrices need k to be a multiple of 32, and n of 16";
    }
    return "";
}

// Why the recipe cannot serve the call; empty if it can.
std::string obstacle(const Recipe& recipe, const ck_call& call)
{
    const ck_call& own = recipe.about.signature;
    if (own.grouping != call.grouping) {
        return own.grouping == CK_NO_GROUPS ? "it takes no groups" : "it takes another grouping";
    }
    if (steps_of(own) != steps_of(call)) {
        return "its epilogue is [" + steps_of(own) + "], not [" + steps_of(call) + "]";
    }
    for (const Slot& slot : SLOTS) {
        const ck_tensor &wanted = own.*slot.tensor, &given = call.*slot.tensor;
        if (is_used(slot, own) && (wanted.dtype != given.dtype || wanted.layout != given.layout)) {
            const char* what = wanted.dtype != given.dtype ? "type" : "layout";
            return std::string("it takes ") + slot.name + " in another " + what;
        }
    }
    return size_obstacle(recipe, call);
}

// The least comes first.
auto rank(const Recipe& recipe, const ck_call& call)
{
    const auto holds = [](Range range, uint64_t size) { return range.low <= size && size <= range.high; };
    const bool is_inside = std::any_of(recipe.prefer.begin(), recipe.prefer.end(), [&](const Ranges& ranges) {
        return holds(ranges[0], call.m) && holds(ranges[1], call.n) && holds(ranges[2], call.k);
    });
    const bool is_indifferent = recipe.prefer.empty();
    return std::make_tuple(!is_inside && !is_indifferent, -recipe.priority, is_indifferent);
}

bool is_named(const Recipe& recipe, const std::string& name)
{
    return name == recipe.about.name || name == recipe.about.file;
}

struct Choice {
    ck_call call;
    const Recipe* recipe = nullptr;

    bool is_empty() const { return call.m == 0 || call.n == 0; }
    size_t workspace_bytes() const { return is_empty() ? 0 : recipe->workspace_bytes(call); }
};

ck_status fill_in(ck_call& call)
{
    if (call.grouping == CK_NO_GROUPS ? call.groups != 0 : call.groups == 0 || call.groups > MOST_GROUPS) {
        return fail(CK_INVALID, "`groups` is 0 without a `grouping`, and 1 to 4096 with one");
    }
    const uint32_t cores = ck_cube_cores();
    if (cores == 0) {
        return fail(CK_DEVICE_ERROR, "the device's cores cannot be counted; call aclrtSetDevice first");
    }
    if (call.cores > cores) {
        return fail(CK_INVALID, "the device has only " + std::to_string(cores) + " cube cores");
    }
    call.cores = call.cores == 0 ? cores : call.cores;
    call.batch = std::max(call.batch, 1u);
    return CK_OK;
}

ck_status choose(const ck_call* given, Choice& choice)
{
    if (!given) {
        return fail(CK_INVALID, "the call is NULL");
    }
    const ck_call& call = choice.call = *given;
    if (const ck_status status = fill_in(choice.call); status != CK_OK) {
        return status;
    }
    std::string reasons, names;
    for (const Recipe& recipe : recipes()) {
        if (call.recipe && !is_named(recipe, call.recipe)) {
            names += std::string("\n  ") + recipe.about.name;
        } else if (const std::string why = obstacle(recipe, call); !why.empty()) {
            reasons += std::string("\n  ") + recipe.about.name + ": " + why;
        } else if (!choice.recipe || rank(recipe, call) < rank(*choice.recipe, call)) {
            choice.recipe = &recipe;
        }
    }
    if (choice.recipe) {
        return CK_OK;
    }
    if (call.recipe && reasons.empty()) {
        return fail(CK_INVALID, std::string("there is no recipe `") + call.recipe + "`, only:" + names);
    }
    return fail(CK_UNSUPPORTED, "no recipe can serve the call:" + reasons);
}

} // namespace
} // namespace ck

ck_status ck_select(const ck_call* call, const ck_recipe** recipe, size_t* workspace_bytes)
{
    ck::Choice choice;
    const ck_status status = ck::choose(call, choice);
    if (status == CK_OK && recipe) {
        *recipe = &choice.recipe->about;
    }
    if (status == CK_OK && workspace_bytes) {
        *workspace_bytes = choice.workspace_bytes();
    }
    return status;
}

ck_status ck_launch(const ck_call* call, void* workspace, size_t workspace_bytes, void* stream)
{
    ck::Choice choice;
    if (const ck_status status = ck::choose(call, choice); status != CK_OK || choice.is_empty()) {
        return status;
    }
    for (const ck::Slot& slot : ck::SLOTS) {
        if (ck::is_used(slot, *call) != ((call->*slot.tensor).data != nullptr)) {
            const char* problem = ck::is_used(slot, *call) ? " has no data" : " is given, but no step reads it";
            return ck::fail(CK_INVALID, slot.name + std::string(problem));
        }
    }
    if (call->grouping != CK_NO_GROUPS && !call->group_list) {
        return ck::fail(CK_INVALID, "group_list has no data");
    }
    if (const size_t needed = choice.workspace_bytes(); needed > (workspace ? workspace_bytes : 0)) {
        return ck::fail(CK_INVALID, "the workspace must have " + std::to_string(needed) + " bytes");
    }
    if (!choice.recipe->launch(choice.call, static_cast<uint8_t*>(workspace), stream)) {
        return ck::fail(CK_DEVICE_ERROR, "the runtime gives no address for the flags between cores");
    }
    return CK_OK;
}

const char* ck_last_error(void)
{
    return ck::last_error.c_str();
}

const ck_recipe* ck_recipe_at(size_t index)
{
    return index < ck::recipes().size() ? &ck::recipes()[index].about : nullptr;
}

uint32_t ck_cube_cores(void)
{
    auto* platform = platform_ascendc::PlatformAscendCManager::GetInstance();
    return platform ? platform->GetCoreNumAic() : 0;
}
