// A call as a stack of matrix products.
#pragma once

#include <cstddef>
#include <cstdint>

#include "catlass_kernels.h"

namespace ck {

// The bytes of a line of L2, what Nd2Nz scatters at once, and what a row in global memory should start on a multiple
// of.
constexpr size_t LINE_BYTES = 512, BEAT_BYTES = 256, SECTOR_BYTES = 128;

inline size_t width_of(ck_dtype dtype)
{
    switch (dtype) {
        case CK_F4E2M1:
        case CK_I4: return 4;
        case CK_E8M0:
        case CK_F8E4M3:
        case CK_F8E5M2:
        case CK_I8: return 8;
        case CK_F16:
        case CK_BF16: return 16;
        case CK_F32:
        case CK_HF32:
        case CK_I32: break;
    }
    return 32;
}

inline size_t size_of(ck_dtype dtype, size_t elements) { return (elements * width_of(dtype) + 7) / 8; }
// The elements in 32 bytes.
inline size_t per_block(ck_dtype dtype) { return size_t{256} >> __builtin_ctzll(width_of(dtype)); }
inline bool is_blocked(ck_layout layout) { return layout == CK_ZN || layout == CK_NZ; }
inline bool runs_down(ck_layout layout) { return layout == CK_COL_MAJOR || layout == CK_NZ; }
inline bool is_convolution(const ck_call& call) { return call.window.filter[0] != 0 || call.window.filter[1] != 0; }
inline bool is_attention(const ck_call& call) { return call.attention.value_head != 0; }

// The largest pitch of a copy of several lines to L1.
constexpr size_t LONGEST_FAST_PITCH = 65535;

// Says what is wrong with a call's sizes, or else fills in their defaults and a convolution's m.
const char* complete_sizes(ck_call& call);

// One side of a convolution's output: 0 for its rows, and 1 for its columns.
size_t output_side(const ck_window& window, size_t axis);

// The sizes that tiling starts from. A convolution has those of the product that it implies.
struct Product {
    size_t m, n, k, matrices;
};

// `factor` is the type that the cube multiplies.
Product product_of(const ck_call& call, ck_dtype factor);

// A tensor with its shape, and with no default left in it.
struct Stack {
    // `pitch` and `stride` are as in a ck_tensor.
    static Stack of(const ck_tensor& tensor, size_t count, size_t rows, size_t cols);

    size_t lines() const { return runs_down(tensor.layout) ? cols : rows; }
    size_t length() const { return runs_down(tensor.layout) ? rows : cols; }
    // From its first byte to its last.
    size_t bytes() const;

    // Its stride is 0 if one matrix stands for all.
    ck_tensor tensor;
    size_t count, rows, cols;
};

Stack stack_of(const ck_call& call, ck_role role, const ck_tensor& tensor);

// What is wrong with a tensor's pitch or stride, or null.
const char* fault_of(const ck_call& call, ck_role role, const ck_tensor& tensor);

// The pitch of a copy that would load faster, or 0 if the tensor already loads fast. `start` is its address.
size_t faster_pitch(const Stack& stack, size_t start, bool pitches_alias);

// How badly rows this many bytes apart compete for the banks of L2's tags, on a chip where any do: 1 at 32 KiB.
inline float aliasing(size_t pitch)
{
    constexpr size_t period = 32768;
    const size_t power = size_t{1} << __builtin_ctzll(pitch | 4 * period);
    return pitch > 0 && 2 * power >= period ? static_cast<float>(power) / period : 0;
}

}  // namespace ck
