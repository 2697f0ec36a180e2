// What every kernel's file shares.
#pragma once

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 0
#endif

#include <algorithm>

#include <acl/acl.h>

#include "catlass/arch/arch.hpp"
#include "catlass/catlass.hpp"
#include "catlass/gemm/block/block_mmad.hpp"
#include "catlass/gemm/block/block_swizzle.hpp"
#include "catlass/gemm/dispatch_policy.hpp"
#include "catlass/gemm/gemm_type.hpp"
#include "catlass/layout/layout.hpp"
#include "tla/layout.hpp"

#include "limits.hpp"

namespace ck {

using namespace Catlass;

// A swizzle's direction.
constexpr uint32_t ALONG_M = 0;
constexpr uint32_t ALONG_N = 1;

inline uint8_t* address(const void* data) { return static_cast<uint8_t*>(const_cast<void*>(data)); }

inline GemmCoord shape_of(const ck_call& call) { return GemmCoord{call.m, call.n, call.k}; }

inline uint32_t pieces(uint32_t total, uint32_t size) { return total / size + (total % size != 0); }

template <class Kernel>
__global__ __cube__ void on_cube_cores(typename Kernel::Params params)
{
    Kernel kernel;
    kernel(params);
}

template <class Kernel>
__global__ __mix__(1, 2) void on_all_cores(typename Kernel::Params params, [[maybe_unused]] uint64_t flags)
{
#if CATLASS_ARCH == 2201
    AscendC::SetSyncBaseAddr(flags);
#endif
    Kernel kernel;
    kernel(params);
}

template <class Kernel>
bool start(const typename Kernel::Params& params, uint32_t blocks, void* stream)
{
    on_cube_cores<Kernel><<<blocks, nullptr, stream>>>(params);
    return true;
}

// For a kernel whose cube and vector cores signal each other.
template <class Kernel>
bool start_with_flags(const typename Kernel::Params& params, uint32_t blocks, void* stream)
{
    void* flags = nullptr;
#if CATLASS_ARCH == 2201
    if (aclrtGetHardwareSyncAddr(&flags) != ACL_SUCCESS) {
        return false;
    }
#endif
    on_all_cores<Kernel><<<blocks, nullptr, stream>>>(params, reinterpret_cast<uint64_t>(flags));
    return true;
}

// Bands the longer side of each group, whose rows only the device knows.
template <uint32_t OFFSET>
struct SwizzleEachGroup : Gemm::Block::GemmIdentityBlockSwizzle<OFFSET, ALONG_M> {
    CATLASS_DEVICE SwizzleEachGroup() {}

    CATLASS_DEVICE GemmCoord GetBlockCoord(uint32_t task)
    {
        if (this->problemShape.m() > this->problemShape.n()) {
            return Gemm::Block::GemmIdentityBlockSwizzle<OFFSET, ALONG_M>::GetBlockCoord(task);
        }
        Gemm::Block::GemmIdentityBlockSwizzle<OFFSET, ALONG_N> across(this->problemShape, this->tileMN, this->loopsMN);
        return across.GetBlockCoord(task);
    }
};

// With the unit flag, CATLASS's ping-pong block uses an event id that it never sets.
template <class Block>
struct WithEventId : Block {
    CATLASS_DEVICE WithEventId(Arch::Resource<typename Block::ArchTag>& resource) : Block(resource)
    {
        this->l0CEventList[0] = 0;
    }
};

// CATLASS's grouped kernel counts the rows of C in 64 bits, and its prefetching block in 32.
template <class Block>
struct With32BitRows : Block {
    CATLASS_DEVICE With32BitRows(Arch::Resource<typename Block::ArchTag>& resource) : Block(resource) {}

    template <class TensorA, class TensorB, class TensorC>
    CATLASS_DEVICE void operator()(TensorA& a, TensorB& b, TensorC& c, GemmCoord const& size)
    {
        const uint32_t row = tla::get<0>(c.coord()), column = tla::get<1>(c.coord());
        auto narrowed = tla::MakeTensor(c.data(), c.layout(), tla::MakeCoord(row, column), Arch::PositionGM{});
        Block::operator()(a, b, narrowed, size);
    }
};

}  // namespace ck
