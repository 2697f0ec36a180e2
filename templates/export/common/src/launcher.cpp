// Picks a recipe for a call, by the rules of catlass-gen's router. Only a failure allocates.
#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <tuple>

#include "estimate.hpp"
#include "signature.hpp"

namespace ck {
namespace {

thread_local std::string last_error;

ck_status fail(ck_status status, std::string message)
{
    last_error = std::move(message);
    return status;
}

// What ranks a recipe before its time does. The least is the best.
using Tier = std::tuple<bool, int64_t, bool>;

Tier tier_of(const Recipe& recipe, const Product& product)
{
    const auto holds = [](Range range, uint64_t size) { return range.low <= size && size <= range.high; };
    const bool is_inside = std::any_of(recipe.prefer.begin(), recipe.prefer.end(), [&](const Ranges& ranges) {
        return holds(ranges[0], product.m) && holds(ranges[1], product.n) && holds(ranges[2], product.k);
    });
    const bool is_indifferent = recipe.prefer.count == 0;
    return {!is_inside && !is_indifferent, -int64_t{recipe.priority}, is_indifferent};
}

bool is_admitted(const Recipe& recipe, const ck_call& call)
{
    return call.recipe == nullptr || std::strcmp(call.recipe, recipe.about.name) == 0 ||
           std::strcmp(call.recipe, recipe.about.file) == 0;
}

const Recipe* best_for(const ck_call& call)
{
    // Those that can serve the call and share the best tier so far.
    std::array<const Recipe*, MOST_RECIPES> rivals;
    size_t count = 0;
    Tier best{true, INT64_MAX, true};
    const uint64_t key = key_of(call);
    std::optional<Product> product;
    for (const Recipe& recipe : recipes()) {
        if (recipe.key != key || !is_admitted(recipe, call)) {
            continue;
        }
        if (!product) {
            product = product_of(call, recipe.spec.factor);
        }
        const Tier tier = tier_of(recipe, *product);
        if (tier <= best && !obstacle_beside_key(recipe, call, *product)) {
            count = tier == best ? count : 0;
            rivals[count++] = &recipe;
            best = tier;
        }
    }
    // The estimate does not tell attention kernels apart.
    const bool is_decided = count == 1 || is_attention(call);
    return count == 0 ? nullptr : is_decided ? rivals[0] : fastest(call, device_chip(), {rivals.data(), count});
}

ck_status explain_refusal(const ck_call& call)
{
    std::string reasons, names;
    for (const Recipe& recipe : recipes()) {
        const std::string line = std::string("\n  ") + recipe.about.name;
        names += line;
        if (is_admitted(recipe, call)) {
            Obstacle obstacle = obstacle_in_key(recipe, call);
            obstacle = obstacle ? obstacle : obstacle_beside_key(recipe, call, product_of(call, recipe.spec.factor));
            reasons += line + ": " + obstacle.in_words();
        }
    }
    if (reasons.empty() && call.recipe != nullptr) {
        return fail(CK_INVALID, std::string("there is no recipe `") + call.recipe + "`, only:" + names);
    }
    return fail(CK_UNSUPPORTED, "no recipe can serve the call:" + reasons);
}

struct Choice {
    bool is_empty() const { return call.m == 0 || (call.n == 0 && !is_attention(call)); }
    size_t workspace_bytes() const { return is_empty() ? 0 : recipe->workspace_bytes(call); }
    List<ck_parameter> parameters() const { return {recipe->about.parameters, recipe->about.parameter_count}; }

    ck_call call;
    const Recipe* recipe;
};

ck_status choose(const ck_call* given, Choice& choice)
{
    if (given == nullptr) {
        return fail(CK_INVALID, "the call is NULL");
    }
    ck_call& call = choice.call = *given;
    if (const char* fault = complete_sizes(call)) {
        return fail(CK_INVALID, fault);
    }
    const uint32_t cores = ck_cube_cores();
    if (cores == 0) {
        return fail(CK_DEVICE_ERROR, "the device's cores cannot be counted; call aclrtSetDevice first");
    }
    if (call.cores > cores) {
        return fail(CK_INVALID, "the device has only " + std::to_string(cores) + " cube cores");
    }
    call.cores = call.cores == 0 ? cores : call.cores;
    choice.recipe = best_for(call);
    if (choice.recipe == nullptr) {
        return explain_refusal(call);
    }
    for (const ck_parameter& parameter : choice.parameters()) {
        if (const char* fault = fault_of(call, parameter.role, *ck_tensor_named(&call, parameter.name))) {
            return fail(CK_INVALID, parameter.name + std::string(" ") + fault);
        }
    }
    return CK_OK;
}

ck_status check_data(const Choice& choice)
{
    const ck_call& call = choice.call;
    for (const ck_parameter& parameter : choice.parameters()) {
        const ck_tensor& tensor = *ck_tensor_named(&call, parameter.name);
        if (tensor.data == nullptr && !is_optional(parameter, call) &&
            stack_of(call, parameter.role, tensor).bytes() > 0) {
            return fail(CK_INVALID, parameter.name + std::string(" has no data"));
        }
    }
    if (const char* name = unread_input(*choice.recipe, call)) {
        return fail(CK_INVALID, name + std::string(" is given, but no step reads it"));
    }
    const ck_attention& attention = call.attention;
    if (attention.page != 0 && (attention.lengths == nullptr || (attention.block_table == nullptr && call.n > 0))) {
        return fail(CK_INVALID, "a paged cache needs `lengths` and `block_table`");
    }
    const bool lacks_list = call.grouping != CK_NO_GROUPS && call.group_list == nullptr;
    return lacks_list ? fail(CK_INVALID, "group_list has no data") : CK_OK;
}

}  // namespace
}  // namespace ck

ck_status ck_select(const ck_call* call, const ck_recipe** recipe, size_t* workspace_bytes)
{
    ck::Choice choice;
    const ck_status status = ck::choose(call, choice);
    if (status == CK_OK && recipe != nullptr) {
        *recipe = &choice.recipe->about;
    }
    if (status == CK_OK && workspace_bytes != nullptr) {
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
    if (const ck_status status = ck::check_data(choice); status != CK_OK) {
        return status;
    }
    if (const size_t needed = choice.workspace_bytes(); needed > (workspace != nullptr ? workspace_bytes : 0)) {
        return ck::fail(CK_INVALID, "the workspace must have " + std::to_string(needed) + " bytes");
    }
    if (!choice.recipe->launch(choice.call, static_cast<uint8_t*>(workspace), stream)) {
        return ck::fail(CK_DEVICE_ERROR, "the runtime gives no address for the flags between cores");
    }
    return CK_OK;
}

const char* ck_last_error(void) { return ck::last_error.c_str(); }

const ck_recipe* ck_recipe_at(size_t index)
{
    return index < ck::recipes().count ? &ck::recipes().items[index].about : nullptr;
}
