#include "signature.hpp"

#include <algorithm>
#include <cstring>

namespace ck {
namespace {

struct Field {
    const char* name;
    ck_tensor ck_call::*tensor;
};

constexpr size_t OPERANDS = 3;
constexpr Field FIELDS[] = {
    {"a", &ck_call::a},
    {"b", &ck_call::b},
    {"c", &ck_call::c},
    {"bias", &ck_call::bias},
    {"residual", &ck_call::residual},
    {"row_scale", &ck_call::row_scale},
    {"col_scale", &ck_call::col_scale},
    {"a_scale", &ck_call::a_scale},
    {"b_scale", &ck_call::b_scale},
    {"b_zero", &ck_call::b_zero},
    {"c_in", &ck_call::c_in},
    {"c_scale", &ck_call::c_scale},
};

bool is_same(const char* one, const char* other)
{
    return other != nullptr && one[0] == other[0] && std::strcmp(one, other) == 0;
}

// What an attention kernel is built for. It is all zeros for a product.
std::array<uint32_t, 4> heads_of(const ck_call& call)
{
    const ck_attention& it = call.attention;
    return {is_attention(call) ? call.k : 0, it.value_head, it.page, it.is_causal != 0 ? 1U : 0U};
}

uint64_t mixed(uint64_t hash, uint64_t word) { return (hash ^ word) * 0x100000001b3; }

// Spaces and quotes make no difference to the steps.
uint64_t hash_of_steps(const char* steps)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char* at = steps; at != nullptr && *at != '\0'; ++at) {
        hash = *at == ' ' || *at == '"' || *at == '\'' ? hash : mixed(hash, static_cast<uint8_t>(*at));
    }
    return hash;
}

Obstacle obstacle_in(const ck_parameter& wanted, const ck_tensor& given)
{
    if (wanted.dtype != given.dtype) {
        return {"it takes % in another type", wanted.name};
    }
    return wanted.layout != given.layout ? Obstacle{"it takes % in another layout", wanted.name} : Obstacle{};
}

}  // namespace

uint64_t key_of(const ck_call& call)
{
    uint64_t packed = 0;
    for (const int word : std::initializer_list<int>{call.a.dtype, call.a.layout, call.b.dtype, call.b.layout,
                                                     call.c.dtype, call.c.layout, call.grouping}) {
        packed = packed << 8U | std::min(static_cast<uint32_t>(word), 255U);
    }
    for (const bool is_set : {call.has_counts != 0, call.saturates != 0, is_convolution(call)}) {
        packed = packed << 1U | (is_set ? 1 : 0);
    }
    const auto both = [](const uint32_t* sides) { return uint64_t{sides[0]} << 32U | sides[1]; };
    const uint64_t hash = mixed(mixed(hash_of_steps(call.epilogue), packed), call.group_size);
    const std::array<uint32_t, 4> heads = heads_of(call);
    const uint64_t of_heads = is_attention(call) ? mixed(mixed(hash, both(heads.data())), both(&heads[2])) : hash;
    return mixed(mixed(of_heads, both(call.a_block)), both(call.b_block));
}

std::string Obstacle::in_words() const
{
    std::string words = text;
    const size_t gap = words.find('%');
    return gap == std::string::npos ? words : words.replace(gap, 1, name != nullptr ? name : std::to_string(number));
}

Obstacle obstacle_in_key(const Recipe& recipe, const ck_call& call)
{
    const ck_call& own = recipe.about.signature;
    if (is_attention(own) != is_attention(call)) {
        return {is_attention(own) ? "it is attention" : "it is no attention"};
    }
    if (is_attention(own) && heads_of(own) != heads_of(call)) {
        return {"it has another `k`, `value_head`, `page` or `is_causal`"};
    }
    if (is_convolution(own) != is_convolution(call)) {
        return {is_convolution(own) ? "it is a convolution" : "it is no convolution"};
    }
    if (own.grouping != call.grouping) {
        return {own.grouping == CK_NO_GROUPS ? "it takes no groups" : "it takes another grouping"};
    }
    if ((own.has_counts != 0) != (call.has_counts != 0)) {
        return {own.has_counts != 0 ? "it reads a list of counts" : "it reads no list of counts"};
    }
    if (hash_of_steps(own.epilogue) != hash_of_steps(call.epilogue)) {
        return {"its epilogue is [%]", own.epilogue};
    }
    if (own.group_size != call.group_size) {
        return {own.group_size == 0 ? "it takes B unscaled" : "it scales B in groups of %", nullptr, own.group_size};
    }
    if (!std::equal(own.a_block, own.a_block + 2, call.a_block) ||
        !std::equal(own.b_block, own.b_block + 2, call.b_block)) {
        return {"it has other `a_block` or `b_block`"};
    }
    if ((own.saturates != 0) != (call.saturates != 0)) {
        return {own.saturates != 0 ? "it saturates" : "it overflows by IEEE 754"};
    }
    for (size_t index = 0; index < OPERANDS; ++index) {
        if (const Obstacle obstacle = obstacle_in(recipe.about.parameters[index], call.*FIELDS[index].tensor)) {
            return obstacle;
        }
    }
    return {};
}

Obstacle obstacle_beside_key(const Recipe& recipe, const ck_call& call, const Product& product)
{
    for (size_t index = OPERANDS; index < recipe.about.parameter_count; ++index) {
        const ck_parameter& wanted = recipe.about.parameters[index];
        const ck_tensor* given = ck_tensor_named(&call, wanted.name);
        if (given == nullptr) {
            return {"it needs the input %", wanted.name};
        }
        if (wanted.role == CK_SCALES_OF_C && product.n == 0) {
            return {"it needs a column to quantise"};
        }
        const bool is_absent = given->data == nullptr && is_optional(wanted, call);
        if (const Obstacle obstacle = is_absent ? Obstacle{} : obstacle_in(wanted, *given)) {
            return obstacle;
        }
    }
    if ((product.n & (recipe.spec.n_unit - 1)) != 0) {
        return {"it takes n as a multiple of %", nullptr, recipe.spec.n_unit};
    }
    if (const size_t groups = call.window.groups; is_convolution(call) && groups > 1) {
        const auto [channels, filters] = recipe.spec.group_units;
        if (channels == 0) {
            return {"it takes all channels together"};
        }
        if (call.k / groups % channels != 0) {
            return {"it takes groups with a multiple of % channels", nullptr, channels};
        }
        if (call.n / groups % filters != 0) {
            return {"it takes groups with a multiple of % filters", nullptr, filters};
        }
    }
    if (recipe.spec.factor == CK_F4E2M1 && product.k % 2 != 0) {
        return {"it takes an even k, as the cube multiplies both fp4 of a byte"};
    }
    if (product.k > recipe.spec.most_k) {
        return {"it takes k up to %, as it keeps A's whole strip in L1", nullptr, recipe.spec.most_k};
    }
    if (recipe.spec.factor == CK_I8 || recipe.spec.factor == CK_I4) {
        const size_t safe = size_t{INT32_MAX} >> (width_of(call.a.dtype) + width_of(call.b.dtype) - 2);
        if (product.k > safe) {
            return {"its i32 accumulators are only safe from overflow up to k = %", nullptr, safe};
        }
    }
    return {recipe.own_limit != nullptr ? recipe.own_limit(call) : nullptr};
}

bool is_optional(const ck_parameter& parameter, const ck_call& call)
{
    const bool is_unread = is_same(parameter.name, "c_in") && call.beta == 0;
    return is_unread || (parameter.role == CK_PER_GROUP_OF_K && is_same(parameter.name, "b_zero"));
}

const char* unread_input(const Recipe& recipe, const ck_call& call)
{
    const List<ck_parameter> parameters{recipe.about.parameters, recipe.about.parameter_count};
    const auto is_unread = [&](const char* name, const ck_tensor& tensor) {
        return tensor.data != nullptr && std::none_of(parameters.begin(), parameters.end(),
                                                      [&](const ck_parameter& it) { return is_same(it.name, name); });
    };
    for (const Field& field : FIELDS) {
        if (is_unread(field.name, call.*field.tensor)) {
            return field.name;
        }
    }
    for (const ck_input& input : List<ck_input>{call.inputs, call.input_count}) {
        if (is_unread(input.name, input.tensor)) {
            return input.name != nullptr ? input.name : "an input with no name";
        }
    }
    return nullptr;
}

}  // namespace ck

const ck_tensor* ck_tensor_named(const ck_call* call, const char* name)
{
    for (const ck::Field& field : ck::FIELDS) {
        if (ck::is_same(name, field.name)) {
            return &(call->*field.tensor);
        }
    }
    for (const ck_input& input : ck::List<ck_input>{call->inputs, call->input_count}) {
        if (ck::is_same(name, input.name)) {
            return &input.tensor;
        }
    }
    return nullptr;
}
