// CATLASS's TLA blocks are written for both chips, but its set of TLA copies for A2 has no path for
// a bias, and lacks the name by which the prefetching block stores. This fills both in from the
// copies that CATLASS does have.
#pragma once

#include "device.hpp"

namespace ck {

// Wraps a copy of CATLASS's older interface. Those move whole blocks, so the length is rounded up.
template <class Element, AscendC::TPosition FROM, class ElementTo, AscendC::TPosition TO,
          template <class, class, class> class Copy>
struct VectorCopy {
    template <class TensorTo, class TensorFrom>
    CATLASS_DEVICE void operator()(TensorTo const& to, TensorFrom const& from)
    {
        using From = Gemm::GemmType<Element, layout::VectorLayout, FROM>;
        using To = Gemm::GemmType<ElementTo, layout::VectorLayout, TO>;
        const uint32_t length = tla::get<0>(from.originShape());
        const layout::VectorLayout whole_blocks(RoundUp<BYTE_PER_BLK / sizeof(Element)>(length));
        Copy<Arch::AtlasA2, From, To> copy;
        copy(to.data()[to.layout()(to.coord())], from.data()[from.layout()(from.coord())], whole_blocks, whole_blocks);
    }
};

template <class Copies, class Bias>
struct A2Copies : Copies {
    using Position = AscendC::TPosition;
    using Sums = typename Copies::ElementAccumulator;

    template <class TensorBias>
    using CopyGmToL1Bias = VectorCopy<Bias, Position::GM, Bias, Position::A1, Gemm::Tile::CopyGmToL1>;
    using CopyL1ToBT = VectorCopy<Bias, Position::A1, Sums, Position::C2, Gemm::Tile::CopyL1ToBT>;

    template <class TensorC>
    using CopyL0CToDst = typename Copies::template CopyL0CToGm<TensorC>;
};

}  // namespace ck
