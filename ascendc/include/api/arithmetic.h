// The element-wise vector calls. Each has a form with a mask and repeats, and one with a count.
#pragma once

#include <cstdint>

#include "api/masks.h"

namespace catlass_sim {

template <typename T, typename U>
void Unary(Operation operation, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src, uint8_t repeats,
           const AscendC::UnaryRepeatParams& strides, uint64_t scalar = 0, Number number = NumberOf<U>())
{
    Compute(operation, number, repeats, Operand(dst, strides.dstBlkStride, strides.dstRepStride),
            Operand(src, strides.srcBlkStride, strides.srcRepStride), {}, scalar);
}

template <typename T, typename U>
void Binary(Operation operation, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src0,
            const AscendC::LocalTensor<U>& src1, uint8_t repeats, const AscendC::BinaryRepeatParams& strides,
            uint64_t scalar = 0)
{
    Compute(operation, NumberOf<U>(), repeats, Operand(dst, strides.dstBlkStride, strides.dstRepStride),
            Operand(src0, strides.src0BlkStride, strides.src0RepStride),
            Operand(src1, strides.src1BlkStride, strides.src1RepStride), scalar);
}

}  // namespace catlass_sim

namespace AscendC {

#define CATLASS_SIM_UNARY(name)                                                                                 \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, catlass_sim::Mask mask, uint8_t repeatTime, \
              const UnaryRepeatParams& params, CATLASS_SIM_SITE)                                                \
    {                                                                                                           \
        catlass_sim::Begin<isSetMask>(site, mask);                                                              \
        catlass_sim::Unary(catlass_sim::Math::name, dst, src, repeatTime, params);                              \
    }                                                                                                           \
                                                                                                                \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, CATLASS_SIM_SITE)            \
    {                                                                                                           \
        const catlass_sim::Counted<isSetMask> counted(count);                                                   \
        name<T, false>(dst, src, MASK_PLACEHOLDER, 1, {}, site);                                                \
    }
CATLASS_SIM_UNARY(Abs)
CATLASS_SIM_UNARY(Exp)
CATLASS_SIM_UNARY(Ln)
CATLASS_SIM_UNARY(Sqrt)
CATLASS_SIM_UNARY(Rsqrt)
CATLASS_SIM_UNARY(Reciprocal)
CATLASS_SIM_UNARY(Relu)
CATLASS_SIM_UNARY(Not)
#undef CATLASS_SIM_UNARY

#define CATLASS_SIM_BINARY(name, math)                                                                          \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,                \
              catlass_sim::Mask mask, uint8_t repeatTime, const BinaryRepeatParams& params, CATLASS_SIM_SITE)   \
    {                                                                                                           \
        catlass_sim::Begin<isSetMask>(site, mask);                                                              \
        catlass_sim::Binary(catlass_sim::Math::math, dst, src0, src1, repeatTime, params);                      \
    }                                                                                                           \
                                                                                                                \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, int32_t count, \
              CATLASS_SIM_SITE)                                                                                 \
    {                                                                                                           \
        const catlass_sim::Counted<isSetMask> counted(count);                                                   \
        name<T, false>(dst, src0, src1, MASK_PLACEHOLDER, 1, {}, site);                                         \
    }
CATLASS_SIM_BINARY(Add, Add)
CATLASS_SIM_BINARY(Sub, Sub)
CATLASS_SIM_BINARY(Mul, Mul)
CATLASS_SIM_BINARY(Div, Div)
CATLASS_SIM_BINARY(Max, Max)
CATLASS_SIM_BINARY(Min, Min)
CATLASS_SIM_BINARY(And, And)
CATLASS_SIM_BINARY(Or, Or)
CATLASS_SIM_BINARY(AddRelu, AddRelu)
CATLASS_SIM_BINARY(SubRelu, SubRelu)
CATLASS_SIM_BINARY(FusedMulAdd, FusedMulAdd)
CATLASS_SIM_BINARY(MulAddRelu, MulAddRelu)
CATLASS_SIM_BINARY(FusedMulAddRelu, MulAddRelu)
#undef CATLASS_SIM_BINARY

#define CATLASS_SIM_WITH_SCALAR(name)                                                                           \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, catlass_sim::Same<T> scalar,                \
              catlass_sim::Mask mask, uint8_t repeatTime, const UnaryRepeatParams& params, CATLASS_SIM_SITE)    \
    {                                                                                                           \
        catlass_sim::Begin<isSetMask>(site, mask);                                                              \
        catlass_sim::Unary(catlass_sim::Math::name, dst, src, repeatTime, params, catlass_sim::BitsOf(scalar)); \
    }                                                                                                           \
                                                                                                                \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, catlass_sim::Same<T> scalar, int32_t count, \
              CATLASS_SIM_SITE)                                                                                 \
    {                                                                                                           \
        const catlass_sim::Counted<isSetMask> counted(count);                                                   \
        name<T, false>(dst, src, scalar, MASK_PLACEHOLDER, 1, {}, site);                                        \
    }
CATLASS_SIM_WITH_SCALAR(Adds)
CATLASS_SIM_WITH_SCALAR(Muls)
CATLASS_SIM_WITH_SCALAR(Maxs)
CATLASS_SIM_WITH_SCALAR(Mins)
CATLASS_SIM_WITH_SCALAR(LeakyRelu)
CATLASS_SIM_WITH_SCALAR(ShiftLeft)
CATLASS_SIM_WITH_SCALAR(ShiftRight)
#undef CATLASS_SIM_WITH_SCALAR

template <typename T, typename U, bool isSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, catlass_sim::Same<U> scalar, catlass_sim::Mask mask,
          uint8_t repeatTime, const UnaryRepeatParams& params, CATLASS_SIM_SITE)
{
    static_assert(std::is_same_v<T, U>, "the simulator lacks an Axpy of two types");
    catlass_sim::Begin<isSetMask>(site, mask);
    catlass_sim::Unary(catlass_sim::Math::Axpy, dst, src, repeatTime, params, catlass_sim::BitsOf(scalar));
}

template <typename T, typename U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, catlass_sim::Same<U> scalar, int32_t count,
          CATLASS_SIM_SITE)
{
    const catlass_sim::Counted<> counted(count);
    Axpy<T, U, false>(dst, src, scalar, MASK_PLACEHOLDER, 1, {}, site);
}

template <typename T, typename U, bool isSetMask = true>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
               catlass_sim::Mask mask, uint8_t repeatTime, const BinaryRepeatParams& params, CATLASS_SIM_SITE)
{
    catlass_sim::Begin<isSetMask>(site, mask);
    catlass_sim::Require(std::is_same_v<T, U>, "the simulator lacks a MulAddDst of two types");
    catlass_sim::Binary(catlass_sim::Math::MulAddDst, dst, src0, src1, repeatTime, params);
}

template <typename T, typename U>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, int32_t count,
               CATLASS_SIM_SITE)
{
    const catlass_sim::Counted<> counted(count);
    MulAddDst<T, U, false>(dst, src0, src1, MASK_PLACEHOLDER, 1, {}, site);
}

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };

inline void SetDeqScale(half scale) { catlass_sim::OwnRegisters().castScale = catlass_sim::BitsOf(scale); }

template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode roundMode, catlass_sim::Mask mask,
          uint8_t repeatTime, const UnaryRepeatParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<isSetMask>(site, mask);
    Unary({Family::Cast, NumberOf<T>(), roundMode}, dst, src, repeatTime, params, OwnRegisters().castScale);
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode roundMode, uint32_t count, CATLASS_SIM_SITE)
{
    using catlass_sim::WIDTH;
    constexpr uint64_t wider = std::max(WIDTH<T>, WIDTH<U>);
    const catlass_sim::Counted<> counted(count);
    Cast<T, U, false>(dst, src, roundMode, MASK_PLACEHOLDER, 1, {1, 1, 8 * WIDTH<T> / wider, 8 * WIDTH<U> / wider},
                      site);
}

}  // namespace AscendC
