// The sum and the maximum of each row.
#pragma once

#include "comparisons.h"

namespace ck {

class Reductions : public Comparisons {
protected:
    // OP is Add or Max. It computes in f32, which keeps a long sum of f16 from overflowing or stalling.
    template <Math OP, TypeId T>
    CK_DEVICE void reduce(Rows<T> to, Rows<T> x)
    {
        if constexpr (T == TypeId::F32) {
            if (x.cols <= FLOATS) {
                return reduce_repeats<OP>(to, x);
            }
        }
        constexpr size_t rows_at_once = 8;
        for (size_t first = 0; first < x.rows; first += rows_at_once) {
            const Scope scope(*this);
            const auto lanes = fold_to_repeats<OP>(x.band(first, rows_at_once));
            const auto column = take_scratch<TypeId::F32>(lanes.rows, 1);
            reduce_repeats<OP>(column, lanes);
            convert(to.band(first, rows_at_once), column, saturates);
        }
    }

private:
    static constexpr size_t FLOATS = REPEAT_LANES<TypeId::F32>;

    // Each row is one repeat.
    template <Math OP>
    CK_DEVICE static void reduce_repeats(Rows<TypeId::F32> to, Rows<TypeId::F32> x)
    {
        using namespace AscendC;
        constexpr ReduceType type = OP == Math::Add ? ReduceType::SUM : ReduceType::MAX;
        for (size_t first = 0; first < x.rows; first += MOST_REPEATS) {
            const auto source = x.band(first, MOST_REPEATS);
            ReduceRepeat<type>(local_at<float>(to.band(first, 1).offset), local_at<float>(source.offset),
                               static_cast<int32_t>(x.cols), source.rows, to.pitch / sizeof(float), 1, x.pitch / BLOCK,
                               ReduceOrder::ORDER_ONLY_VALUE);
        }
        PipeBarrier<PIPE_V>();
    }

    // Combines each row's repeats, lane by lane, into scratch.
    template <Math OP, TypeId T>
    CK_DEVICE Rows<TypeId::F32> fold_to_repeats(Rows<T> x)
    {
        const auto lanes = take_scratch<TypeId::F32>(x.rows, min(x.cols, FLOATS));
        convert(lanes, x.with_cols(lanes.cols), false);
        for (size_t col = FLOATS; col < x.cols; col += FLOATS) {
            const Scope scope(*this);
            const Rows<T> next = x.block(0, col, x.rows, min(FLOATS, x.cols - col));
            const auto so_far = lanes.with_cols(next.cols);
            if constexpr (T == TypeId::F32) {
                math<OP>(so_far, so_far, next);
            } else {
                const auto wide = take_scratch<TypeId::F32>(next.rows, next.cols);
                convert(wide, next, false);
                math<OP>(so_far, so_far, wide);
            }
        }
        return lanes;
    }
};

}  // namespace ck
