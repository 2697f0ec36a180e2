// The vector unit's calls, on matrices in UB. A source of one row or one column is repeated.
#pragma once

#include "reductions.h"

namespace ck {

// Whether the vector unit can take these matrices.
template <class... Matrices>
constexpr bool ARE_ROWS_IN_UB = ((Matrices::SPACE == SpaceId::Ub && Matrices::LAYOUT == LayoutId::Rows) && ...);

template <class To, class... Sources>
constexpr bool ARE_ALIKE = ARE_ROWS_IN_UB<To, Sources...> && ((Sources::TYPE == To::TYPE) && ...);

class VectorUnit : public Reductions {
public:
#define CK_UNARY(name, op)              \
    template <class To, class X>        \
    CK_DEVICE void name(To to, X x)     \
    {                                   \
        compute<Math::op>(to, x, x, 0); \
    }
#define CK_BINARY(name, op)               \
    template <class To, class X, class Y> \
    CK_DEVICE void name(To to, X x, Y y)  \
    {                                     \
        compute<Math::op>(to, x, y, 0);   \
    }
#define CK_WITH_SCALAR(name, op)             \
    template <class To, class X>             \
    CK_DEVICE void name(To to, X x, float y) \
    {                                        \
        compute<Math::op>(to, x, x, y);      \
    }
    CK_UNARY(abs, Abs)
    CK_UNARY(exp, Exp)
    CK_UNARY(ln, Ln)
    CK_UNARY(sqrt, Sqrt)
    CK_BINARY(add, Add)
    CK_BINARY(sub, Sub)
    CK_BINARY(mul, Mul)
    CK_BINARY(div, Div)
    CK_BINARY(max, Max)
    CK_BINARY(min, Min)
    CK_WITH_SCALAR(add_scalar, Adds)
    CK_WITH_SCALAR(mul_scalar, Muls)
    CK_WITH_SCALAR(max_scalar, Maxs)
    CK_WITH_SCALAR(min_scalar, Mins)
    CK_WITH_SCALAR(leaky_relu, LeakyRelu)
    CK_WITH_SCALAR(axpy, Axpy)
#undef CK_UNARY
#undef CK_BINARY
#undef CK_WITH_SCALAR

    // Converts, rounding to nearest even. Between equal types, it copies.
    template <class To, class X>
    CK_DEVICE void cast(To to, X x)
    {
        if constexpr (!ARE_ROWS_IN_UB<To, X>) {
            CK_REFUSE();
        } else if (!to.is_empty() && !x.is_empty()) {
            if constexpr (BITS<X::TYPE> >= 16) {
                spread_and_convert(rows_of(to), repeated_for(to, x));
            } else if (x.cols() == to.cols()) {
                convert(rows_of(to), repeated_for(to, x), saturates);
            } else if constexpr (To::TYPE == X::TYPE && BITS<X::TYPE> == 8) {
                // Bytes that stay what they are pass as integers.
                spread_bytes(rows_of(to).template as<TypeId::I8>(), repeated_for(to, x).template as<TypeId::I8>());
            } else {
                spread_bytes(rows_of(to), repeated_for(to, x));
            }
        }
    }

    // 1 where the relation holds, else 0.
    template <class To, class X, class Y>
    CK_DEVICE void equal(To to, X x, Y y)
    {
        indicate<AscendC::CMPMODE::EQ>(to, x, y);
    }

    template <class To, class X, class Y>
    CK_DEVICE void greater(To to, X x, Y y)
    {
        indicate<AscendC::CMPMODE::GT>(to, x, y);
    }

    // Sets `to` to `y` where `x` is zero, and leaves the rest.
    template <class To, class X>
    CK_DEVICE void mask(To to, X x, float y)
    {
        if constexpr (!ARE_ALIKE<To, X> || !IS_FLOAT<To>) {
            CK_REFUSE();
        } else {
            for (Bands bands = bands_of(to, x, x); bands.has_more(); bands.advance()) {
                const Scope scope(*this);
                const auto target = bands.of(rows_of(to)), source = spread(bands.of(repeated_for(to, x)), to.cols());
                const auto zero = constant(target, 0), value = constant(target, bits_from<To::TYPE>(y));
                choose<AscendC::CMPMODE::EQ>(target, source, zero, value, target);
            }
        }
    }

    template <class To, class X>
    CK_DEVICE void transpose(To to, X x)
    {
        if constexpr (!ARE_ALIKE<To, X>) {
            CK_REFUSE();
        } else if constexpr (To::TYPE == TypeId::I4) {
            transpose_nibbles(rows_of(to), rows_of(x));
        } else {
            transpose_rows(rows_of(to), rows_of(x));
        }
    }

    template <class To, class X>
    CK_DEVICE void row_sum(To to, X x)
    {
        reduce_rows<Math::Add>(to, x);
    }

    template <class To, class X>
    CK_DEVICE void row_max(To to, X x)
    {
        reduce_rows<Math::Max>(to, x);
    }

    // Sets each row to `first`, `first + 1` and so on.
    template <class To>
    CK_DEVICE void ramp(To to, float first)
    {
        if constexpr (!ARE_ROWS_IN_UB<To> || !COMPUTES<Math::Adds, IN_UB<To::TYPE>>) {
            CK_REFUSE();
        } else if (!to.is_empty()) {
            const auto all = rows_of(to), others = all.band(1, all.rows);
            count_up(all.band(0, 1), first);
            copy(others, {all.offset, 0, others.rows, all.cols, false});
        }
    }

    template <class To>
    CK_DEVICE void fill(To to, float value)
    {
        constexpr size_t bits = BITS<To::TYPE>;
        if constexpr (!ARE_ROWS_IN_UB<To>) {
            CK_REFUSE();
        } else if constexpr (bits >= 16) {
            duplicate(rows_of(to), bits_from<To::TYPE>(value));
        } else {
            CK_ASSERT(to.is_empty() || to.cols() * bits % 16 == 0, "a row is an even number of bytes");
            const uint32_t pair = bits_from<To::TYPE>(value) * (UINT16_MAX / ((1U << bits) - 1));
            duplicate(rows_of(to).template as<TypeId::U16>(), pair);
        }
    }

private:
    template <class Matrix>
    static constexpr bool IS_FLOAT = IS_ONE_OF<IN_UB<Matrix::TYPE>, TypeId::F16, TypeId::F32>;

    // The rows that a call takes at a time: all, unless a column has to be spread.
    struct Bands {
        CK_DEVICE bool has_more() const { return first < rows; }
        CK_DEVICE void advance() { first += most; }

        template <TypeId T>
        CK_DEVICE Rows<T> of(Rows<T> matrix) const
        {
            return matrix.band(first, most);
        }

        size_t rows, most, first;
    };

    // A source with its one row repeated for each of the target's.
    template <class To, class X>
    CK_DEVICE static auto repeated_for(To to, X x)
    {
        auto source = rows_of(x);
        if (source.rows < to.rows()) {
            source.pitch = 0;
            source.rows = to.rows();
        }
        return source;
    }

    template <class To, class X, class Y>
    CK_DEVICE static Bands bands_of(To to, X x, Y y)
    {
        const bool has_columns = is_column(repeated_for(to, x), to.cols()) || is_column(repeated_for(to, y), to.cols());
        const size_t rows = to.is_empty() || x.is_empty() || y.is_empty() ? 0 : to.rows();
        return {rows, has_columns ? SPREAD_ROWS : rows, 0};
    }

    template <Math OP, class To, class X, class Y>
    CK_DEVICE void compute(To to, X x, Y y, float scalar)
    {
        if constexpr (!ARE_ALIKE<To, X, Y> || !COMPUTES<OP, IN_UB<To::TYPE>>) {
            CK_REFUSE();
        } else {
            for (Bands bands = bands_of(to, x, y); bands.has_more(); bands.advance()) {
                const Scope scope(*this);
                const auto target = bands.of(rows_of(to)), left = spread(bands.of(repeated_for(to, x)), to.cols());
                if constexpr (IS_BINARY<OP>) {
                    math<OP>(target, left, spread(bands.of(repeated_for(to, y)), to.cols()));
                } else {
                    with_scalar<OP>(target, left, scalar);
                }
            }
        }
    }

    template <AscendC::CMPMODE RELATION, class To, class X, class Y>
    CK_DEVICE void indicate(To to, X x, Y y)
    {
        if constexpr (!ARE_ALIKE<To, X, Y> || !IS_FLOAT<To>) {
            CK_REFUSE();
        } else {
            for (Bands bands = bands_of(to, x, y); bands.has_more(); bands.advance()) {
                const Scope scope(*this);
                const auto target = bands.of(rows_of(to)), left = spread(bands.of(repeated_for(to, x)), to.cols());
                const auto right = spread(bands.of(repeated_for(to, y)), to.cols());
                const auto one = constant(target, bits_from<To::TYPE>(1)), zero = constant(target, 0);
                choose<RELATION>(target, left, right, one, zero);
            }
        }
    }

    template <Math OP, class To, class X>
    CK_DEVICE void reduce_rows(To to, X x)
    {
        if constexpr (!ARE_ALIKE<To, X> || !IS_FLOAT<To>) {
            CK_REFUSE();
        } else if (!x.is_empty()) {
            reduce<OP>(rows_of(to), rows_of(x));
        }
    }

    template <TypeId TO, TypeId FROM>
    CK_DEVICE void spread_and_convert(Rows<TO> to, Rows<FROM> x)
    {
        for (Bands bands{to.rows, is_column(x, to.cols) ? SPREAD_ROWS : to.rows, 0}; bands.has_more();
             bands.advance()) {
            const Scope scope(*this);
            convert(bands.of(to), spread(bands.of(x), to.cols), saturates);
        }
    }

    // Only wider types can be spread.
    template <TypeId TO, TypeId FROM>
    CK_DEVICE void spread_bytes(Rows<TO> to, Rows<FROM> x)
    {
        for (Bands bands{to.rows, SPREAD_ROWS / 2, 0}; bands.has_more(); bands.advance()) {
            const Scope scope(*this);
            const auto column = take_scratch<TypeId::F16>(bands.of(x).rows, 1);
            convert(column, bands.of(x), false);
            spread_and_convert(bands.of(to), column);
        }
    }

    // Within a repeat, each bit of a lane's number is one masked addition. Then the row doubles.
    template <TypeId T>
    CK_DEVICE void count_up(Rows<T> row, float first)
    {
        size_t done = ck::min(row.cols, REPEAT_LANES<T>);
        duplicate(row.with_cols(done), 0);
        use_saturation(false);
        for (size_t bit = 1; bit < done; bit *= 2) {
            Mask lanes{};
            for (size_t lane = 0; lane < done; ++lane) {
                lanes.add((lane & bit) != 0 ? 1 : 0, lane);
            }
            const Blocks start{row.offset, 1, 0, 0};
            issue<Math::Adds, T, T>(start, start, start, to_float(bit), lanes, 1);
            AscendC::PipeBarrier<PIPE_V>();
        }
        for (; done < row.cols; done *= 2) {
            const size_t more = ck::min(done, row.cols - done);
            with_scalar<Math::Adds>(row.block(0, done, 1, more), row.with_cols(more), to_float(done));
        }
        with_scalar<Math::Adds>(row, row, first);
    }
};

}  // namespace ck
