// The calls that CATLASS's kernels cannot take, although their recipes can.
#pragma once

#include <algorithm>

#include "call.hpp"

namespace ck {

struct Limits {
    uint64_t tile_m, tile_n, swizzle_offset;
    bool takes_batch;
};

inline bool is_dense(const ck_call& call, ck_role role, const ck_tensor& tensor)
{
    const ck_tensor given = stack_of(call, role, tensor).tensor;
    const ck_tensor dense = stack_of(call, role, {tensor.data, tensor.dtype, tensor.layout, 0, 0}).tensor;
    return given.pitch == dense.pitch && given.stride == dense.stride;
}

// Why a kernel cannot take a call, or null.
inline const char* limit_of(const ck_call& call, const Limits& limits)
{
    const uint64_t m = call.m, n = call.n, k = call.k;
    if (k == 0 && m * n > 0) {
        return "CATLASS leaves C undefined when k is 0";
    }
    const uint64_t most_tiles = std::max(m / limits.tile_m, n / limits.tile_n) + 1;
    const uint64_t tiles = (m / limits.tile_m + 1) * (n / limits.tile_n + 1);
    if (std::max({m * k, k * n, m * n, most_tiles * limits.swizzle_offset}) > UINT32_MAX ||
        tiles * call.batch > UINT32_MAX) {
        return "the problem is too large for CATLASS's 32-bit indices";
    }
    if (call.batch > 1 && !limits.takes_batch) {
        return "its CATLASS kernel takes no batch";
    }
    if (call.list_is_i64 != 0) {
        return "its CATLASS kernel reads a group list of int32_t";
    }
    if (!is_dense(call, CK_A, call.a) || !is_dense(call, CK_B, call.b) || !is_dense(call, CK_C, call.c) ||
        !is_dense(call, CK_LIKE_C, call.residual) || !is_dense(call, CK_PER_ROW, call.row_scale)) {
        return "its CATLASS kernel takes no pitch and no stride";
    }
    const bool has_several_b = call.batch > 1 || call.groups > 1;
    if (has_several_b && call.b.layout == CK_ZN && (k % 16 != 0 || n % 32 != 0)) {
        return "several zN matrices need k to be a multiple of 16, and n of 32";
    }
    if (has_several_b && call.b.layout == CK_NZ && (k % 32 != 0 || n % 16 != 0)) {
        return "several nZ matrices need k to be a multiple of 32, and n of 16";
    }
    return nullptr;
}

}  // namespace ck
