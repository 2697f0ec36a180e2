// The element-wise vector instructions, over whole matrices.
#pragma once

#include "modes.h"
#include "numbers.h"
#include "rows.h"

namespace ck {

enum class Math : uint8_t {
    Duplicate,
    Copy,
    Abs,
    Exp,
    Ln,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    And,
    Or,
    Adds,
    Muls,
    Maxs,
    Mins,
    LeakyRelu,
    Axpy,
    ShiftLeft,
    ShiftRight,
    CastNone,
    CastRint,
    CastOdd,
};

template <Math OP>
constexpr bool IS_BINARY = OP >= Math::Add&& OP <= Math::Or;

// Whether the chips have an instruction for one of a kernel's own types.
template <Math OP, TypeId T>
constexpr bool COMPUTES = IS_ONE_OF<T, TypeId::F16, TypeId::F32> ||
                          (T == TypeId::I32 && IS_ONE_OF<OP, Math::Add, Math::Sub, Math::Mul, Math::Max, Math::Min,
                                                         Math::Adds, Math::Muls, Math::Maxs, Math::Mins>);

// The elements in one repeat.
template <TypeId TO, TypeId FROM = TO>
constexpr size_t REPEAT_LANES = 8 * REPEAT_BYTES / max(BITS<TO>, BITS<FROM>);

class Arithmetic : public Modes {
protected:
    // The scalar is in the source's type, or for a Duplicate the bits of an element.
    template <Math OP, TypeId TO, TypeId FROM, class Scalar>
    CK_DEVICE static void issue(Blocks to, Blocks x, Blocks y, Scalar scalar, Mask lanes, uint8_t repeats)
    {
        using namespace AscendC;
        using Type = Element<FROM>;
        const auto dst = local_at<Element<TO>>(to.offset);
        const auto src = local_at<Type>(x.offset);
        uint64_t* mask = lanes.words;
        if constexpr (OP == Math::Duplicate) {
            Duplicate(local_at<Unsigned<TO>>(to.offset), static_cast<Unsigned<TO>>(scalar), mask, repeats,
                      to.block_stride, to.repeat_stride);
        } else if constexpr (OP == Math::Copy) {
            Copy(dst, src, mask, repeats,
                 CopyRepeatParams(to.block_stride, x.block_stride, to.repeat_stride, x.repeat_stride));
        } else if constexpr (IS_BINARY<OP>) {
            const auto other = local_at<Type>(y.offset);
            const BinaryRepeatParams strides(to.block_stride, x.block_stride, y.block_stride, to.repeat_stride,
                                             x.repeat_stride, y.repeat_stride);
#define CK_CALL(name, ...)                             \
    if constexpr (OP == Math::name) {                  \
        name(dst, src, __VA_ARGS__, repeats, strides); \
    }
            CK_CALL(Add, other, mask)
            CK_CALL(Sub, other, mask)
            CK_CALL(Mul, other, mask)
            CK_CALL(Div, other, mask)
            CK_CALL(Max, other, mask)
            CK_CALL(Min, other, mask)
            CK_CALL(And, other, mask)
            CK_CALL(Or, other, mask)
        } else {
            const UnaryRepeatParams strides(to.block_stride, x.block_stride, to.repeat_stride, x.repeat_stride);
            CK_CALL(Abs, mask)
            CK_CALL(Exp, mask)
            CK_CALL(Ln, mask)
            CK_CALL(Sqrt, mask)
            CK_CALL(Adds, static_cast<Type>(scalar), mask)
            CK_CALL(Muls, static_cast<Type>(scalar), mask)
            CK_CALL(Maxs, static_cast<Type>(scalar), mask)
            CK_CALL(Mins, static_cast<Type>(scalar), mask)
            CK_CALL(LeakyRelu, static_cast<Type>(scalar), mask)
            CK_CALL(Axpy, static_cast<Type>(scalar), mask)
            CK_CALL(ShiftLeft, static_cast<Type>(scalar), mask)
            CK_CALL(ShiftRight, static_cast<Type>(scalar), mask)
#undef CK_CALL
            if constexpr (OP >= Math::CastNone) {
                constexpr RoundMode mode = OP == Math::CastNone   ? RoundMode::CAST_NONE
                                           : OP == Math::CastRint ? RoundMode::CAST_RINT
                                                                  : RoundMode::CAST_ODD;
                Cast(dst, src, mode, mask, repeats, strides);
            }
        }
    }

    // One kind of instruction over matrices of one shape, and the barrier before its results are used.
    template <Math OP, TypeId TO, TypeId FROM, class Scalar>
    CK_DEVICE void apply(Rows<TO> to, Rows<FROM> x, Rows<FROM> y, Scalar scalar, bool is_saturated)
    {
        if constexpr (OP != Math::Duplicate && OP != Math::Copy) {
            use_saturation(is_saturated);
        }
        flatten(to, x, y);
        const size_t widest = max(to.pitch, max(x.pitch, y.pitch));
        for (size_t part = 0; part < 2; ++part) {
            const Sweep sweep = Sweep::over(to, widest, REPEAT_LANES<TO, FROM>, BITS<TO> == BITS<FROM>, part == 1);
            const Blocks target = sweep.through(to), left = sweep.through(x), right = sweep.through(y);
            for (size_t first = 0; first < sweep.repeats; first += MOST_REPEATS) {
                const uint8_t repeats = min(MOST_REPEATS, sweep.repeats - first);
                for (size_t index = 0; index < sweep.instructions; ++index) {
                    issue<OP, TO, FROM>(target.from(first, index), left.from(first, index), right.from(first, index),
                                        scalar, sweep.mask, repeats);
                }
            }
        }
        AscendC::PipeBarrier<PIPE_V>();
    }

    template <Math OP, TypeId T, class Scalar = int32_t>
    CK_DEVICE void math(Rows<T> to, Rows<T> x, Rows<T> y, Scalar scalar = 0)
    {
        apply<OP>(to, x, y, scalar, saturates);
    }

    template <Math OP, TypeId T>
    CK_DEVICE void with_scalar(Rows<T> to, Rows<T> x, float y)
    {
        if constexpr (IS_INTEGER<T>) {
            math<OP>(to, x, x, truncated<T>(y));
        } else {
            math<OP>(to, x, x, y);
        }
    }

    template <TypeId T>
    CK_DEVICE void duplicate(Rows<T> to, uint32_t bits)
    {
        math<Math::Duplicate>(to, to, to, bits);
    }
};

}  // namespace ck
