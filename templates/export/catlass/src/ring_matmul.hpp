// Joins a CATLASS block and a CATLASS epilogue graph on A2, where sums reach the vector cores through
// global memory. CATLASS's own kernel for graphs keeps all m x n of them there; a recipe asks for a
// ring of a few tiles for each core, which stays in L2.
#pragma once

#include "device.hpp"

#include "catlass/arch/resource.hpp"

namespace ck {

// A flag between cores counts, and slots are used in order, so one flag each way serves the whole ring.
constexpr uint16_t SLOT_FILLED = 0, SLOT_FREE = 1;

// Copies whose store waits for a free slot. The block thus multiplies while the ring is still full.
template <class Copies>
struct IntoRing : Copies {
    template <class TensorC>
    struct CopyL0CToGm {
        template <class TensorSums, class... UnitFlag>
        CATLASS_DEVICE void operator()(TensorC const& slot, TensorSums const& sums, UnitFlag... unit_flag)
        {
            AscendC::CrossCoreWaitFlag(SLOT_FREE);
            typename Copies::template CopyL0CToGm<TensorC> store;
            store(slot, sums, unit_flag...);
        }
    };
};

template <class BlockMmad, class BlockEpilogue, class Scheduler, uint32_t SLOTS>
class RingMatmul {
public:
    using Sums = typename BlockMmad::ElementC;
    using Bias = typename BlockMmad::ElementBias;

    static constexpr uint32_t TILE_M = BlockMmad::L1_TILE_M;
    static constexpr uint32_t TILE_N = BlockMmad::L1_TILE_N;
    static_assert(SLOTS < 16, "a flag between cores counts to 15");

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

            if constexpr (std::is_void_v<Bias>) {
                mmad(strip_a, strip_b, sums, size);
            } else {
                auto bias = in_memory<Bias>(params.bias, tla::MakeLayout(params.shape.n()));
                mmad(strip_a, strip_b, sums, size,
                     tla::GetTile(bias, tla::MakeCoord(column), tla::MakeShape(size.n())));
            }
            raise<PIPE_FIX>(SLOT_FILLED);
        }
    }

    CATLASS_DEVICE void finish(Params const& params, uint32_t block)
    {
        Scheduler scheduler(params.shape, MakeCoord(TILE_M, TILE_N));
        BlockEpilogue epilogue(resource, params.epilogue);
        const GemmCoord tile(TILE_M, TILE_N, BlockMmad::L1_TILE_K);

        for (uint32_t turn = 0; turn < SLOTS; ++turn) {
            offer_slot(scheduler, block, turn);
        }
        uint32_t turn = 0;
        for (uint32_t task = block; task < scheduler.GetCoreLoops(); task += AscendC::GetBlockNum(), ++turn) {
            const GemmCoord place = scheduler.GetBlockCoord(task);
            const GemmCoord size = scheduler.GetActualBlockShape(place);
            AscendC::CrossCoreWaitFlag(SLOT_FILLED);
            epilogue(tile, place, size, slot(params, block, turn, size));
            offer_slot(scheduler, block, turn + SLOTS);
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

    // Only for a turn that comes: the next kernel would see a flag that stays raised.
    CATLASS_DEVICE void offer_slot(Scheduler const& scheduler, uint32_t block, uint32_t turn)
    {
        if (block + turn * AscendC::GetBlockNum() < scheduler.GetCoreLoops()) {
            raise<PIPE_MTE3>(SLOT_FREE);
        }
    }

    // Mode 2 is between a cube core and both of its vector cores.
    template <pipe_t AFTER>
    CATLASS_DEVICE void raise(uint16_t flag)
    {
        AscendC::CrossCoreSetFlag<2, AFTER>(flag);
    }

    Arch::Resource<Arch::AtlasA2> resource;
};

}  // namespace ck
