// Short names for the nodes of CATLASS's epilogue graphs, and the few nodes that it lacks.
#pragma once

#include "device.hpp"

#include "catlass/epilogue/block/block_epilogue.hpp"
#include "catlass/epilogue/dispatch_policy.hpp"
#include "catlass/epilogue/fusion/fusion.hpp"
#include "catlass/epilogue/tile/tile_elemwise_gelu.hpp"
#include "catlass/epilogue/tile/tile_elemwise_silu.hpp"
// block_epilogue.hpp includes this one only for the 950.
#include "catlass/epilogue/block/block_epilogue_visitor.hpp"

namespace ck {

namespace Fusion = Epilogue::Fusion;

template <class Element>
using Rows = Catlass::detail::TagToLayout_t<Element, layout::RowMajor>;

template <class Element>
Rows<Element> rows_of(uint32_t rows, uint32_t columns)
{
    return tla::MakeLayout<Element, layout::RowMajor>(rows, columns);
}

template <class Node, class... Inputs>
using Tree = Fusion::TreeVisitor<Node, Inputs...>;

template <template <class> class Operation, class... Inputs>
using Compute = Tree<Fusion::VisitorCompute<Operation, float>, Inputs...>;

template <class Input>
using Widen =
    Tree<Fusion::VisitorCast<float, typename Input::ElementOutput,
                             std::is_integral_v<typename Input::ElementOutput> ? AscendC::RoundMode::CAST_RINT
                                                                               : AscendC::RoundMode::CAST_NONE>,
         Input>;

template <class Element, class Input>
using Round = Tree<Fusion::VisitorCast<Element, float, AscendC::RoundMode::CAST_RINT>, Input>;

template <class Element, class Input>
using Store = Tree<Fusion::VisitorAuxStore<Element, Rows<Element>>, Input>;

template <class Element>
using Matrix = Fusion::VisitorAuxLoad<Element, Rows<Element>>;

// One of CATLASS's tile activations as an operation. They take their length at compile time.
template <template <class, class, uint32_t> class Tile, class ArchTag, uint32_t LENGTH>
struct Activation {
    template <class T>
    struct Of {
        CATLASS_DEVICE void operator()(AscendC::LocalTensor<T>& out, uint32_t, AscendC::LocalTensor<T> const& in) const
        {
            Tile<ArchTag, Gemm::GemmType<T, layout::RowMajor>, LENGTH> tile;
            tile(out, in);
        }
    };
};

// CATLASS's row broadcast, and then the barrier that A2 needs before the copies are read.
template <class Element>
struct PerColumn : Fusion::VisitorRowBroadcast<Element, Rows<Element>> {
    using Base = Fusion::VisitorRowBroadcast<Element, Rows<Element>>;

    CATLASS_HOST_DEVICE PerColumn() {}
    CATLASS_HOST_DEVICE PerColumn(typename Base::Params const& params) : Base(params) {}

    struct Callbacks : Base::Callbacks {
        CATLASS_DEVICE Callbacks(typename Base::Callbacks const& base) : Base::Callbacks(base) {}

        template <Fusion::VisitStage STAGE, class ArchTag, class Piece>
        CATLASS_DEVICE AscendC::LocalTensor<Element> const& visit(Piece const& piece, MatrixCoord const& padded,
                                                                  MatrixCoord const& origin)
        {
            Base::Callbacks::template visit<STAGE, ArchTag>(piece, padded, origin);
            if constexpr (STAGE == Fusion::VisitStage::COMPUTE) {
                AscendC::PipeBarrier<PIPE_V>();
            }
            return this->ubOut;
        }
    };

    template <class ArchTag>
    CATLASS_DEVICE auto get_callbacks(Arch::Resource<ArchTag>& resource, uint32_t& offset, uint32_t length)
    {
        return Callbacks(Base::get_callbacks(resource, offset, length));
    }
};

// Multiplies each row of its input by a number of its own. The base gives it an address and a buffer.
template <class Element>
struct ScaleRows : Matrix<float> {
    using Base = Matrix<float>;

    CATLASS_HOST_DEVICE ScaleRows() {}
    CATLASS_HOST_DEVICE ScaleRows(Base::Params const& params) : Base(params) {}

    struct Callbacks : Base::Callbacks {
        CATLASS_DEVICE Callbacks(Base::Callbacks const& base) : Base::Callbacks(base) {}

        template <Fusion::VisitStage STAGE, class ArchTag, class Piece>
        CATLASS_DEVICE AscendC::LocalTensor<float> const& visit(Piece const&, MatrixCoord const& padded,
                                                                MatrixCoord const& origin,
                                                                AscendC::LocalTensor<float> const& in)
        {
            if constexpr (STAGE == Fusion::VisitStage::COMPUTE) {
                AscendC::GlobalTensor<Element> scales;
                scales.SetGlobalBuffer(reinterpret_cast<__gm__ Element*>(params_ptr->ptr_aux));
                for (uint32_t row = 0; row < padded.row(); ++row) {
                    const uint32_t first = row * padded.column();
                    AscendC::Muls(ubAux[first], in[first], widened(scales.GetValue(origin.row() + row)),
                                  padded.column());
                }
                AscendC::PipeBarrier<PIPE_V>();
            }
            return ubAux;
        }

        CATLASS_DEVICE float widened(Element value)
        {
            if constexpr (std::is_same_v<Element, bfloat16_t>) {
                return AscendC::ToFloat(value);
            } else {
                return static_cast<float>(value);
            }
        }
    };

    template <class ArchTag>
    CATLASS_DEVICE auto get_callbacks(Arch::Resource<ArchTag>& resource, uint32_t& offset, uint32_t length)
    {
        return Callbacks(Base::get_callbacks(resource, offset, length));
    }
};

}  // namespace ck
