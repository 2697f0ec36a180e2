// Joins a CATLASS block and a CATLASS epilogue graph on A2, where sums reach the vector cores through
// global memory. CATLASS's own kernel for graphs keeps all m x n of them there; a recipe asks for a
// ring of a few tiles for each core, which stays in L2.
#pragma once

#include "device.hpp"

#include "catlass/arch/cross_core_sync.hpp"

namespace ck {

template <class BlockMmad, class BlockEpilogue, class Scheduler, uint32_t SLOTS>
class RingMatmul {
public:
    using Sums = typename BlockMmad::ElementC;
    using Bias = typename BlockMmad::ElementBias;

    static constexpr uint32_t TILE_M = BlockMmad::L1_TILE_M;
    static constexpr uint32_t TILE_N = BlockMmad::L1_TILE_N;
    static_assert(2 * SLOTS <= 8, "each slot takes two of the eight flags between cores");

    struct Params {
        GemmCoord shape;
        GM_ADDR a;
        typename BlockMmad::LayoutA layout_a;
        GM_ADDR b;
        typename BlockMmad::LayoutB layout_b;
        GM_ADDR bias;
        GM_ADDR ring;
        typename BlockEpilogue::Params epilogue;
    };

    CATLASS_DEVICE RingMatmul() {}

    template <int32_t CORE_TYPE = g_coreType>
    CATLASS_DEVICE void operator()(Params const& params)
    {
        if constexpr (CORE_TYPE == AscendC::AIC) {
            multiply(params, AscendC::GetBlockIdx());
        } else {
            finish(params, AscendC::GetBlockIdx() / AscendC::GetSubBlockNum());
        }
        AscendC::PipeBarrier<PIPE_ALL>();
    }

private:
    CATLASS_DEVICE void multiply(Params const& params, uint32_t block)
    {
        Scheduler scheduler(params.shape, MakeCoord(TILE_M, TILE_N));
        BlockMmad mmad(resource);
        auto a = in_memory<typename BlockMmad::ElementA>(params.a, params.layout_a);
        auto b = in_memory<typename BlockMmad::ElementB>(params.b, params.layout_b);

        uint32_t turn = 0;
        for (uint32_t task = block; task < scheduler.GetCoreLoops(); task += AscendC::GetBlockNum(), ++turn) {
            const GemmCoord place = scheduler.GetBlockCoord(task);
            const GemmCoord size = scheduler.GetActualBlockShape(place);
            const uint32_t row = place.m() * TILE_M, column = place.n() * TILE_N;
            auto strip_a = tla::GetTile(a, tla::MakeCoord(row, 0u), tla::MakeShape(size.m(), size.k()));
            auto strip_b = tla::GetTile(b, tla::MakeCoord(0u, column), tla::MakeShape(size.k(), size.n()));
            auto sums = slot(params, block, turn, size);

            if (turn >= SLOTS) {
                wait(emptied(turn));
            }
            if constexpr (std::is_void_v<Bias>) {
                mmad(strip_a, strip_b, sums, size);
            } else {
                auto bias = in_memory<Bias>(params.bias, tla::MakeLayout(params.shape.n()));
                mmad(strip_a, strip_b, sums, size, tla::GetTile(bias, tla::MakeCoord(column), tla::MakeShape(size.n())));
            }
            raise<PIPE_FIX>(filled(turn));
        }
        // A flag that stays raised would be seen by the next kernel.
        for (uint32_t open = turn > SLOTS ? turn - SLOTS : 0; open < turn; ++open) {
            wait(emptied(open));
        }
    }

    CATLASS_DEVICE void finish(Params const& params, uint32_t block)
    {
        Scheduler scheduler(params.shape, MakeCoord(TILE_M, TILE_N));
        BlockEpilogue epilogue(resource, params.epilogue);
        const GemmCoord tile(TILE_M, TILE_N, BlockMmad::L1_TILE_K);

        uint32_t turn = 0;
        for (uint32_t task = block; task < scheduler.GetCoreLoops(); task += AscendC::GetBlockNum(), ++turn) {
            const GemmCoord place = scheduler.GetBlockCoord(task);
            const GemmCoord size = scheduler.GetActualBlockShape(place);
            wait(filled(turn));
            epilogue(tile, place, size, slot(params, block, turn, size));
            raise<PIPE_MTE3>(emptied(turn));
        }
    }

    template <class Element, class Layout>
    CATLASS_DEVICE auto in_memory(GM_ADDR data, Layout const& shape)
    {
        AscendC::GlobalTensor<Element> memory;
        memory.SetGlobalBuffer(reinterpret_cast<__gm__ Element*>(data));
        return tla::MakeTensor(memory, shape, Arch::PositionGM{});
    }

    CATLASS_DEVICE auto slot(Params const& params, uint32_t block, uint32_t turn, GemmCoord const& size)
    {
        const uint32_t rows = AscendC::GetBlockNum() * SLOTS * TILE_M;
        auto ring = in_memory<Sums>(params.ring, tla::MakeLayout<Sums, layout::RowMajor>(rows, uint32_t{TILE_N}));
        const uint32_t first = (block * SLOTS + turn % SLOTS) * TILE_M;
        return tla::GetTile(ring, tla::MakeCoord(first, 0u), tla::MakeShape(size.m(), size.n()));
    }

    CATLASS_DEVICE Arch::CrossCoreFlag filled(uint32_t turn) { return Arch::CrossCoreFlag(turn % SLOTS); }
    CATLASS_DEVICE Arch::CrossCoreFlag emptied(uint32_t turn) { return Arch::CrossCoreFlag(SLOTS + turn % SLOTS); }

    // Mode 2 is between a cube core and both of its vector cores.
    template <pipe_t AFTER>
    CATLASS_DEVICE void raise(Arch::CrossCoreFlag flag) { Arch::CrossCoreSetFlag<2, AFTER>(flag); }
    CATLASS_DEVICE void wait(Arch::CrossCoreFlag flag) { Arch::CrossCoreWaitFlag(flag); }

    Arch::Resource<Arch::AtlasA2> resource;
};

} // namespace ck
