// Comparisons, and Select.
#pragma once

#include <cstdint>

#include "api/arithmetic.h"
#include "api/movement.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode,
             catlass_sim::Mask mask, uint8_t repeatTime, const BinaryRepeatParams& params, CATLASS_SIM_SITE)
{
    catlass_sim::Begin<isSetMask>(site, mask);
    catlass_sim::Binary({catlass_sim::Family::Compare, cmpMode}, dst, src0, src1, repeatTime, params);
}

template <typename T, typename U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode,
             uint32_t count, CATLASS_SIM_SITE)
{
    const catlass_sim::Counted<> counted(count);
    Compare<T, U, false>(dst, src0, src1, cmpMode, MASK_PLACEHOLDER, 1, {}, site);
}

#define CATLASS_SIM_COMPARE_SCALAR(name)                                                                          \
    template <typename T, typename U, bool isSetMask = true>                                                      \
    void name(const LocalTensor<U>& dst, const LocalTensor<T>& src, catlass_sim::Same<T> scalar, CMPMODE cmpMode, \
              catlass_sim::Mask mask, uint8_t repeatTime, const UnaryRepeatParams& params, CATLASS_SIM_SITE)      \
    {                                                                                                             \
        using namespace catlass_sim;                                                                              \
        Begin<isSetMask>(site, mask);                                                                             \
        Unary({Family::CompareScalar, cmpMode}, dst, src, repeatTime, params, BitsOf(scalar));                    \
    }                                                                                                             \
                                                                                                                  \
    template <typename T, typename U>                                                                             \
    void name(const LocalTensor<U>& dst, const LocalTensor<T>& src, catlass_sim::Same<T> scalar, CMPMODE cmpMode, \
              uint32_t count, CATLASS_SIM_SITE)                                                                   \
    {                                                                                                             \
        const catlass_sim::Counted<> counted(count);                                                              \
        name<T, U, false>(dst, src, scalar, cmpMode, MASK_PLACEHOLDER, 1, {}, site);                              \
    }
CATLASS_SIM_COMPARE_SCALAR(Compares)
CATLASS_SIM_COMPARE_SCALAR(CompareScalar)
#undef CATLASS_SIM_COMPARE_SCALAR

// The simulator has no register for a comparison's result, so that lies in the vendor's reserve of UB.
template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode, catlass_sim::Mask mask,
             const BinaryRepeatParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    const LocalTensor<uint16_t> bits(TPosition::VECCALC, catlass_sim_chip()->BytesOf(Memory::UB) - 8192, 16);
    const Registers before = OwnRegisters();
    Duplicate(bits, 0, bits.GetSize(), site);
    OwnRegisters() = before;
    OwnRegisters().comparison = bits.GetPhyAddr();
    Compare<T, uint16_t, isSetMask>(bits, src0, src1, cmpMode, mask, 1, params, site);
}

template <typename T>
void SetCmpMask(const LocalTensor<T>& src)
{
    catlass_sim::OwnRegisters().comparison = src.GetPhyAddr();
}

template <typename T>
void GetCmpMask(const LocalTensor<T>& dst, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    const Counted<> counted(128 / 16);
    Compute(Math::Copy, Number::U16, 1, Operand(dst), {OwnRegisters().comparison});
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE selMode, catlass_sim::Mask mask, uint8_t repeatTime,
            const BinaryRepeatParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<isSetMask>(site, mask);
    Require(selMode != SELMODE::VSEL_TENSOR_SCALAR_MODE, "this mode of Select takes a scalar");
    Binary({Family::Select, selMode, Operand(selMask).at}, dst, src0, src1, repeatTime, params);
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            catlass_sim::Same<T> src1, SELMODE selMode, catlass_sim::Mask mask, uint8_t repeatTime,
            const BinaryRepeatParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<isSetMask>(site, mask);
    Require(selMode == SELMODE::VSEL_TENSOR_SCALAR_MODE, "this mode of Select takes two tensors");
    Binary({Family::Select, selMode, Operand(selMask).at}, dst, src0, src0, repeatTime, params, BitsOf(src1));
}

template <typename T, typename U, typename Other>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0, const Other& src1,
            SELMODE selMode, uint32_t count, CATLASS_SIM_SITE)
{
    const catlass_sim::Counted<> counted(count);
    Select<T, U, false>(dst, selMask, src0, src1, selMode, MASK_PLACEHOLDER, 1, {}, site);
}

template <typename T, SELMODE selMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, uint8_t repeatTime,
            const BinaryRepeatParams& params, CATLASS_SIM_SITE)
{
    static_assert(selMode == SELMODE::VSEL_CMPMASK_SPR, "the simulator lacks the other modes without a selMask");
    const LocalTensor<uint8_t> bits(TPosition::VECCALC, catlass_sim::OwnRegisters().comparison, 16);
    Select<T, uint8_t, false>(dst, bits, src0, src1, selMode, MASK_PLACEHOLDER, repeatTime, params, site);
}

}  // namespace AscendC
