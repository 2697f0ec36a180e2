// From the tensors of a call to a kernel's arguments.
#pragma once

#include "device/core.h"
#include "recipes.hpp"

namespace ck {

// The sizes that tiling starts from. A convolution has those of the product that it implies.
struct Problem {
    size_t m, n, k;
    // The number of products: in a batch, of groups, or of images.
    size_t matrices;
    // The number of blocks that the kernel may use.
    size_t cores;
    Indices groups;
    Window window;

    friend CK_HOST_DEVICE bool operator==(const Problem& a, const Problem& b)
    {
        return a.m == b.m && a.n == b.n && a.k == b.k && a.matrices == b.matrices && a.cores == b.cores &&
               a.groups == b.groups && a.window == b.window;
    }
};

// The sizes and options that an attention kernel's tiling starts from.
struct AttentionProblem {
    size_t batch, heads, kv_heads, queries, keys;
    // The keys that causality lets the last query see, unless each sequence has a length.
    size_t queries_end;
    size_t head, value_head;
    // The entries of `table` for each sequence.
    size_t pages;
    size_t cores;
    float scale, softcap;
    bool is_causal, has_lengths, is_paged;
    Indices lengths, table;
};

// It hands out the workspace piece by piece. With no workspace, it only adds up the pieces.
class Binder {
public:
    Binder(const ck_call& call, uint8_t* workspace) : call(call), start(reinterpret_cast<uintptr_t>(workspace)) {}

    Problem problem(ck_dtype factor) const
    {
        const Product product = product_of(call, factor);
        const Indices groups{address_of(reinterpret_cast<uintptr_t>(call.group_list)), call.list_is_i64 != 0 ? 2U : 1U};
        return {product.m, product.n, product.k, product.matrices, call.cores, groups, window()};
    }

    AttentionProblem attention() const
    {
        const ck_attention& it = call.attention;
        const auto list = [](const void* start) { return Indices{address_of(reinterpret_cast<uintptr_t>(start)), 1}; };
        const size_t pages = it.page != 0 ? div_ceil(call.n, it.page) : 0;
        return {call.batch,
                it.heads,
                it.kv_heads,
                call.m,
                call.n,
                call.n,
                call.k,
                it.value_head,
                pages,
                call.cores,
                it.scale,
                it.softcap,
                it.is_causal != 0,
                it.lengths != nullptr,
                it.page != 0,
                list(it.lengths),
                list(it.block_table)};
    }

    // An optional tensor with no data has no rows.
    GlobalPlace tensor(const char* name, ck_role role, bool is_optional = false) const
    {
        const ck_tensor& given = *ck_tensor_named(&call, name);
        const Stack stack = stack_of(call, role, given);
        const bool has_queries = is_attention(call) && (role == CK_A || role == CK_C);
        return is_optional && given.data == nullptr ? GlobalPlace{} : place_of(has_queries ? joined(stack) : stack);
    }

    GlobalPlace workspace(ck_dtype dtype, Array<size_t, 2> shape)
    {
        return place_of(take(Stack::of({nullptr, dtype, CK_ROW_MAJOR, 0, 0}, 1, shape[0], shape[1])));
    }

    // Room for a copy of A or B whose lines load fast; or the operand itself, if its own do.
    GlobalPlace padded(ck_role role)
    {
        const Stack given = operand(role);
        // An address that is not known yet may be off.
        const size_t address = given.tensor.data != nullptr ? reinterpret_cast<uintptr_t>(given.tensor.data) : 1;
        const size_t pitch = faster_pitch(given, address, pitches_alias());
        return pitch == 0 ? place_of(given) : copy_of(given, given.tensor.dtype, given.tensor.layout, pitch);
    }

    // Room for a copy in `dtype`, as dense zN matrices.
    GlobalPlace blocked(ck_role role, ck_dtype dtype)
    {
        return copy_of(operand(role), dtype, CK_ZN, operand(role).rows);
    }

    // Room for a copy in the other order, for a type that the chip's loads cannot transpose.
    GlobalPlace transposed(ck_role role)
    {
        Stack turned = operand(role);
        ck_tensor& tensor = turned.tensor;
        tensor.layout = runs_down(tensor.layout) ? CK_ROW_MAJOR : CK_COL_MAJOR;
        tensor.pitch = next_multiple_of(max(turned.length(), 1), per_block(tensor.dtype));
        const size_t faster = faster_pitch(turned, 0, pitches_alias());
        return copy_of(turned, tensor.dtype, tensor.layout, faster != 0 ? faster : tensor.pitch);
    }

    // Room for each core to take two notes for every tile: for as many as the tiling has `counted`, or else for
    // all of this size that a schedule may cut.
    NoteSpace notes(size_t blocks, size_t counted, size_t tile_m, size_t tile_n)
    {
        const size_t matrices = call.grouping == CK_GROUPS_ALONG_K ? call.groups : call.batch;
        const size_t at_edges = 1 + (call.grouping == CK_GROUPS_ALONG_M ? 4 * call.groups : 0);
        const size_t tiles = max(
            counted, matrices * (div_ceil(call.m, tile_m) + at_edges) * (div_ceil(call.n, tile_n) + window().groups()));
        // No two cores may write to one line of the scalar unit's cache.
        const size_t each =
            next_multiple_of(saturating_sub(2 * tiles + 1, Notes::ON_STACK), LINE_BYTES / sizeof(size_t));
        return {address_of(take(blocks * (1 + LANES) * each * sizeof(size_t))), each};
    }

    size_t workspace_bytes() const { return used; }

private:
    static GM_ADDR address_of(uintptr_t address) { return reinterpret_cast<GM_ADDR>(address); }
    static bool pitches_alias() { return device_chip().timing.aliased_row_cycles > 0; }

    static GlobalPlace place_of(const Stack& stack)
    {
        GlobalPlace place{};
        place.start = address_of(reinterpret_cast<uintptr_t>(stack.tensor.data));
        place.pitch = stack.tensor.pitch;
        place.stride = size_of(stack.tensor.dtype, stack.tensor.stride);
        place.matrices = stack.count;
        place.rows = stack.rows;
        place.cols = stack.cols;
        return place;
    }

    // The heads that share their keys as one matrix, if they lie so. One copy is faster than one for each.
    Stack joined(const Stack& heads) const
    {
        const size_t group = call.attention.heads / call.attention.kv_heads;
        ck_tensor tensor = heads.tensor;
        tensor.pitch = heads.rows == 1 ? tensor.stride : tensor.pitch;
        const bool is_even = tensor.stride == heads.rows * tensor.pitch && tensor.pitch >= heads.cols;
        tensor.stride *= group;
        const bool can_join = group > 1 && is_even && tensor.pitch <= LONGEST_FAST_PITCH;
        return can_join ? Stack{tensor, heads.count / group, group * heads.rows, heads.cols} : heads;
    }

    Stack operand(ck_role role) const { return stack_of(call, role, role == CK_A ? call.a : call.b); }

    Window window() const
    {
        Window window{};
        window.channel_groups = is_convolution(call) ? call.window.groups : 1;
        for (size_t axis = 0; axis < 2; ++axis) {
            const bool slides = is_convolution(call);
            window.image[axis] = slides ? call.window.image[axis] : 1;
            window.output[axis] = slides ? output_side(call.window, axis) : 1;
            window.filter[axis] = slides ? call.window.filter[axis] : 1;
            window.stride[axis] = slides ? call.window.strides[axis] : 1;
            window.dilation[axis] = slides ? call.window.dilations[axis] : 1;
            window.padding[axis] = slides ? call.window.pads[axis] : 0;
            window.padding[axis + 2] = slides ? call.window.pads[axis + 2] : 0;
        }
        return window;
    }

    // Each piece starts on a line of L2, if the workspace does.
    uintptr_t take(size_t bytes)
    {
        const uintptr_t address = start + used;
        used += next_multiple_of(bytes, LINE_BYTES);
        return address;
    }

    Stack take(Stack stack)
    {
        stack.tensor.data = reinterpret_cast<void*>(take(stack.bytes()));
        return stack;
    }

    GlobalPlace copy_of(const Stack& given, ck_dtype dtype, ck_layout layout, size_t pitch)
    {
        const size_t count = given.tensor.stride == 0 ? 1 : given.count;
        return place_of(take(Stack::of({nullptr, dtype, layout, pitch, 0}, count, given.rows, given.cols)));
    }

    const ck_call& call;
    uintptr_t start;
    size_t used = 0;
};

}  // namespace ck
