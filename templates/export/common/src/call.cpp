#include "call.hpp"

#include <algorithm>
#include <cmath>

namespace ck {
namespace {

// The largest size or pitch. It keeps every gap between rows inside the copies' 32-bit fields.
constexpr size_t MOST_ELEMENTS = size_t{1} << 30U;
constexpr size_t MOST_GROUPS = 4096, ROWS_IN_FRACTAL = 16;
// Far more than any device holds, and little enough that no product of sizes overflows.
constexpr double MOST_IN_TENSOR = 0x1p48;

size_t rounded_up(size_t count, size_t unit) { return (count + unit - 1) & ~(unit - 1); }
size_t per_byte(ck_dtype dtype) { return width_of(dtype) == 4 ? 2 : 1; }
size_t blocks_in(size_t size, uint32_t block) { return (size + block - 1) / std::max(block, 1U); }

size_t reach_of(const ck_window& window, size_t axis)
{
    return size_t{window.filter[axis] - 1} * window.dilations[axis] + 1;
}

size_t padded_side(const ck_window& window, size_t axis)
{
    return size_t{window.image[axis]} + window.pads[axis] + window.pads[axis + 2];
}

const char* complete_window(ck_call& call)
{
    ck_window& window = call.window;
    for (size_t axis = 0; axis < 2; ++axis) {
        window.strides[axis] = std::max(window.strides[axis], 1U);
        window.dilations[axis] = std::max(window.dilations[axis], 1U);
        if (window.image[axis] == 0 || window.filter[axis] == 0 || call.k == 0) {
            return "the sides of an image and of a filter, and its channels, are at least 1";
        }
        if (window.image[axis] > 32767 || window.filter[axis] > 511 || window.strides[axis] > 63 ||
            std::max({window.dilations[axis], window.pads[axis], window.pads[axis + 2]}) > 255) {
            return "the im2col load takes sides up to 32767, filters up to 511, strides up to 63, and dilations and "
                   "padding up to 255";
        }
        if (reach_of(window, axis) > padded_side(window, axis)) {
            return "the filter spans more than the padded image";
        }
    }
    window.groups = std::max(window.groups, 1U);
    if (call.k % window.groups != 0 || call.n % window.groups != 0) {
        return "the channels and the filters must divide among the window's groups";
    }
    call.m = output_side(window, 0) * output_side(window, 1);
    return call.grouping == CK_NO_GROUPS ? nullptr : "a convolution has no `grouping`";
}

const char* complete_attention(ck_call& call)
{
    ck_attention& attention = call.attention;
    attention.heads = std::max(attention.heads, 1U);
    attention.kv_heads = attention.kv_heads != 0 ? attention.kv_heads : attention.heads;
    attention.scale = attention.scale != 0 ? attention.scale : 1 / std::sqrt(static_cast<float>(call.k));
    if (attention.heads % attention.kv_heads != 0) {
        return "the heads of q must divide among those of k";
    }
    if (size_t{std::max(call.batch, attention.cache_pages)} * attention.heads > MOST_ELEMENTS) {
        return "all sequences, or all pages, have at most 2^30 heads";
    }
    if (attention.softcap < 0) {
        return "`softcap` cannot be negative";
    }
    if (attention.page != 0 && attention.cache_pages == 0) {
        return "the cache is empty";
    }
    return call.grouping == CK_NO_GROUPS && !is_convolution(call) ? nullptr : "attention has no `grouping` or `window`";
}

Stack attention_shape(const ck_call& call, ck_role role, const ck_tensor& tensor)
{
    const ck_attention& attention = call.attention;
    const bool is_paged = attention.page != 0;
    const size_t of_q = size_t{call.batch} * attention.heads, keys = is_paged ? attention.page : call.n;
    const size_t of_k = size_t{is_paged ? attention.cache_pages : call.batch} * attention.kv_heads;
    if (role == CK_B) {
        return {tensor, of_k, call.k, keys};
    }
    return role == CK_VALUES ? Stack{tensor, of_k, keys, attention.value_head}
                             : Stack{tensor, of_q, call.m, role == CK_A ? call.k : attention.value_head};
}

// The elements of one matrix, with the gaps after each line or strip.
size_t whole_elements(const Stack& stack, size_t pitch)
{
    const ck_tensor& tensor = stack.tensor;
    return pitch * (is_blocked(tensor.layout) ? rounded_up(stack.length(), per_block(tensor.dtype)) : stack.lines());
}

Stack shape_of(const ck_call& call, ck_role role, const ck_tensor& tensor)
{
    if (is_attention(call)) {
        return attention_shape(call, role, tensor);
    }
    const size_t of_c = call.grouping == CK_GROUPS_ALONG_K ? call.groups : call.batch;
    const size_t of_b = call.grouping == CK_GROUPS_ALONG_M ? call.groups : call.batch;
    const auto pixels = [](const uint32_t* sides) { return size_t{sides[0]} * sides[1]; };
    const auto along_k = [&](uint32_t block) {
        return rounded_up(blocks_in(call.k, block), tensor.dtype == CK_E8M0 ? 2 : 1);
    };
    switch (role) {
        case CK_A: return {tensor, call.batch, is_convolution(call) ? pixels(call.window.image) : call.m, call.k};
        case CK_B:
            if (is_convolution(call) && tensor.layout == CK_FRACTAL_Z) {
                return {tensor, 1, product_of(call, tensor.dtype).k, call.n};
            }
            return is_convolution(call) ? Stack{tensor, call.n, pixels(call.window.filter), call.k / call.window.groups}
                                        : Stack{tensor, of_b, call.k, call.n};
        case CK_SCALES_OF_C:
        case CK_PER_ROW: return {tensor, of_c, call.m, 1};
        case CK_PER_COLUMN: return {tensor, std::max(of_b, of_c), 1, call.n};
        case CK_PER_HALVED_COLUMN: return {tensor, std::max(of_b, of_c), 1, call.n / 2};
        case CK_HALVED_C:
        case CK_LIKE_HALVED_C: return {tensor, of_c, call.m, call.n / 2};
        case CK_PER_GROUP_OF_K: return {tensor, of_b, blocks_in(call.k, call.group_size), call.n};
        case CK_PER_BLOCK_OF_A:
            return {tensor, call.batch, blocks_in(call.m, call.a_block[0]), along_k(call.a_block[1])};
        case CK_PER_BLOCK_OF_B: return {tensor, of_b, along_k(call.b_block[0]), blocks_in(call.n, call.b_block[1])};
        case CK_VALUES:
        case CK_C:
        case CK_LIKE_C: break;
    }
    return {tensor, of_c, call.m, call.n};
}

}  // namespace

const char* complete_sizes(ck_call& call)
{
    call.batch = std::max(call.batch, 1U);
    if (call.grouping == CK_NO_GROUPS ? call.groups != 0 : call.groups == 0 || call.groups > MOST_GROUPS) {
        return "`groups` is 0 without a `grouping`, and 1 to 4096 with one";
    }
    if (call.grouping != CK_NO_GROUPS && call.batch > 1) {
        return "a call with groups has no batch";
    }
    if (call.input_count > 0 && call.inputs == nullptr) {
        return "`inputs` is NULL";
    }
    if (const char* fault = is_attention(call) ? complete_attention(call) : nullptr) {
        return fault;
    }
    if (const char* fault = is_convolution(call) ? complete_window(call) : nullptr) {
        return fault;
    }
    return std::max({call.m, call.n, call.k, call.batch}) > MOST_ELEMENTS ? "m, n, k and the batch are at most 2^30"
                                                                          : nullptr;
}

size_t output_side(const ck_window& window, size_t axis)
{
    return (padded_side(window, axis) - reach_of(window, axis)) / window.strides[axis] + 1;
}

Product product_of(const ck_call& call, ck_dtype factor)
{
    const size_t taps = size_t{call.window.filter[0]} * call.window.filter[1];
    const size_t k = is_convolution(call) ? rounded_up(call.k / call.window.groups, per_block(factor)) * taps : call.k;
    const size_t n = call.attention.page != 0 ? blocks_in(call.n, call.attention.page) * call.attention.page : call.n;
    return {call.m, n, k, call.grouping == CK_NO_GROUPS ? call.batch : call.groups};
}

Stack Stack::of(const ck_tensor& tensor, size_t count, size_t rows, size_t cols)
{
    Stack stack{tensor, count, rows, cols};
    const bool blocked = is_blocked(tensor.layout);
    const size_t least = blocked ? stack.lines() : stack.length();
    const size_t pitch =
        tensor.pitch != 0 ? tensor.pitch : rounded_up(least, blocked ? ROWS_IN_FRACTAL : per_byte(tensor.dtype));
    const size_t stride = tensor.stride != 0 ? tensor.stride : whole_elements(stack, pitch);
    stack.tensor.stride = count <= 1 || stride == CK_SHARED ? 0 : stride;
    // Nothing lies a pitch away from a single line or strip.
    const bool is_single = blocked ? stack.length() <= per_block(tensor.dtype) : stack.lines() <= 1;
    stack.tensor.pitch = is_single || least == 0 ? least : pitch;
    return stack;
}

size_t Stack::bytes() const
{
    if (count == 0 || rows == 0 || cols == 0) {
        return 0;
    }
    const size_t spare =
        is_blocked(tensor.layout) ? (tensor.pitch - lines()) * per_block(tensor.dtype) : tensor.pitch - length();
    return size_of(tensor.dtype, (count - 1) * tensor.stride + whole_elements(*this, tensor.pitch) - spare);
}

Stack stack_of(const ck_call& call, ck_role role, const ck_tensor& tensor)
{
    Stack given = shape_of(call, role, tensor);
    if (given.tensor.stride == 0 && (role == CK_PER_ROW || role == CK_PER_COLUMN || role == CK_PER_HALVED_COLUMN)) {
        given.tensor.stride = CK_SHARED;
    }
    if (given.tensor.pitch == 0 && is_convolution(call) && tensor.layout == CK_NC1HWC0) {
        given.tensor.pitch = given.rows;
    }
    return Stack::of(given.tensor, given.count, given.rows, given.cols);
}

const char* fault_of(const ck_call& call, ck_role role, const ck_tensor& tensor)
{
    const Stack given = shape_of(call, role, tensor);
    const bool blocked = is_blocked(tensor.layout);
    if (tensor.pitch > MOST_ELEMENTS) {
        return "has a pitch above 2^30";
    }
    if (tensor.pitch != 0 && tensor.pitch < (blocked ? given.lines() : given.length())) {
        return "has a pitch that is less than one of its lines";
    }
    const Stack stack = stack_of(call, role, tensor);
    if (is_attention(call) && role != CK_C && stack.tensor.pitch > LONGEST_FAST_PITCH) {
        return "has a pitch above 65535";
    }
    const size_t matrix = whole_elements(stack, stack.tensor.pitch);
    if (static_cast<double>(stack.count) * static_cast<double>(std::max<size_t>(stack.tensor.stride, 1)) +
            static_cast<double>(matrix) >
        MOST_IN_TENSOR) {
        return "is larger than any device's memory";
    }
    if (((blocked || stack.lines() <= 1 ? 0 : stack.tensor.pitch) | stack.tensor.stride) % per_byte(tensor.dtype) !=
        0) {
        return "has a line or a matrix that starts inside a byte";
    }
    const size_t places = stack.tensor.pitch | stack.tensor.stride | reinterpret_cast<uintptr_t>(tensor.data);
    if (tensor.dtype == CK_E8M0 && places % 2 != 0) {
        return "has a line or a matrix that starts inside a pair of scales";
    }
    const bool is_filter = role == CK_B && is_convolution(call) && tensor.layout == CK_NC1HWC0;
    const bool is_column = role == CK_PER_ROW || role == CK_SCALES_OF_C;
    if ((is_column && stack.tensor.pitch > 1) || (is_filter && stack.tensor.pitch != stack.rows)) {
        return "must have no gaps";
    }
    const bool is_shared = stack.count > 1 && stack.bytes() > 0 && tensor.stride == CK_SHARED;
    const bool is_output = role == CK_C || role == CK_HALVED_C || role == CK_SCALES_OF_C;
    return is_shared && (is_output || (role == CK_B && is_convolution(call))) ? "cannot be CK_SHARED" : nullptr;
}

size_t faster_pitch(const Stack& stack, size_t start, bool pitches_alias)
{
    const ck_dtype dtype = stack.tensor.dtype;
    const auto aliases = [&](size_t pitch) { return pitches_alias && aliasing(size_of(dtype, pitch)) >= 1; };
    const size_t bytes = size_of(dtype, stack.tensor.pitch);
    const auto is_off = [&](size_t unit) { return bytes > unit && (start | bytes) % unit != 0; };
    const bool is_slow = is_off(SECTOR_BYTES) || is_off(BEAT_BYTES) || aliases(stack.tensor.pitch) ||
                         stack.tensor.pitch > LONGEST_FAST_PITCH;
    const size_t line = LINE_BYTES / 32 * per_block(dtype), whole_lines = rounded_up(stack.length(), line);
    const size_t padded = whole_lines + (aliases(whole_lines) ? line : 0);
    return is_slow && stack.lines() > 1 && padded <= LONGEST_FAST_PITCH ? padded : 0;
}

}  // namespace ck
