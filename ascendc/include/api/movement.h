// The vector calls that fill, copy, gather and transpose.
#pragma once

#include <cstdint>

#include "api/arithmetic.h"

namespace AscendC {

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, catlass_sim::Same<T> scalar, catlass_sim::Mask mask, uint8_t repeatTime,
               uint16_t dstBlockStride, uint8_t dstRepeatStride, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<isSetMask>(site, mask);
    Compute(Math::Duplicate, NumberOf<T>(), repeatTime, Operand(dst, dstBlockStride, dstRepeatStride), {}, {},
            BitsOf(scalar));
}

template <typename T>
void Duplicate(const LocalTensor<T>& dst, catlass_sim::Same<T> scalar, int32_t count, CATLASS_SIM_SITE)
{
    const catlass_sim::Counted<> counted(count);
    Duplicate<T, false>(dst, scalar, MASK_PLACEHOLDER, 1, 1, DEFAULT_REPEAT_STRIDE, site);
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, catlass_sim::Mask mask, uint8_t repeatTime,
          const CopyRepeatParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<isSetMask>(site, mask);
    Compute(Math::Copy, NumberOf<T>(), repeatTime, Operand(dst, params.dstStride, params.dstRepeatSize),
            Operand(src, params.srcStride, params.srcRepeatSize));
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeatTime, const BrcbRepeatParams& params,
          CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    ResetMask();
    Compute(Family::Brcb, NumberOf<T>(), repeatTime, Operand(dst, params.dstBlkStride, params.dstRepStride),
            Operand(src));
}

// The scalar unit writes the first block, and additions double it.
template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, catlass_sim::Same<T> firstValue, uint32_t count, CATLASS_SIM_SITE)
{
    uint32_t done = std::min<uint32_t>(count, ONE_BLK_SIZE / sizeof(T));
    for (uint32_t index = 0; index < done; ++index) {
        dst.SetValue(index, static_cast<T>(firstValue + index), site);
    }
    for (; done < count; done *= 2) {
        Adds(dst[done], dst, static_cast<T>(done), std::min(done, count - done), site);
    }
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, catlass_sim::Same<T> firstValue, uint64_t mask, uint8_t repeatTime,
                    uint16_t dstBlkStride, uint8_t dstRepStride, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Require(dstBlkStride == 1, "the simulator lacks a CreateVecIndex with gaps between blocks");
    for (uint32_t repeat = 0; repeat < repeatTime; ++repeat) {
        CreateVecIndex(dst[repeat * dstRepStride * ONE_BLK_SIZE / sizeof(T)],
                       static_cast<T>(firstValue + repeat * catlass_sim::LANES<T>), mask);
    }
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
            uint32_t srcBaseOffset, catlass_sim::Mask mask, uint8_t repeatTime, uint16_t dstRepStride, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<true>(site, mask);
    Compute({Family::Gather, Operand(src).at + srcBaseOffset, src.GetLength() - srcBaseOffset}, NumberOf<T>(),
            repeatTime, Operand(dst, 1, dstRepStride), Operand(srcOffset));
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
            uint32_t srcBaseOffset, uint32_t count, CATLASS_SIM_SITE)
{
    const catlass_sim::Counted<> counted(count);
    Gather(dst, src, srcOffset, srcBaseOffset, count, 1, DEFAULT_REPEAT_STRIDE, site);
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offset,
             uint8_t repeatTime, const GatherRepeatParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    ResetMask();
    Compute({Family::Gatherb, Operand(src).at, src.GetLength()}, sizeof(T) == 2 ? Number::U16 : Number::U32, repeatTime,
            Operand(dst, params.dstBlkStride, params.dstRepStride), Operand(offset));
}

// The pattern is a number from 1 to 7, or a tensor of bits.
template <typename T, typename Pattern>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const Pattern& src1Pattern, bool reduceMode,
                uint32_t mask, const GatherMaskParams& params, uint64_t& rsvdCnt, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    Require(!reduceMode || params.repeatTimes <= 1, "the simulator lacks a counted GatherMask of several repeats");
    {
        const Counted<> counted(mask);
        if (!reduceMode) {
            SetMaskNorm();
            ResetMask();
        }
        const Blocks source =
            Operand(src0, params.src0BlockStride, reduceMode ? 8 * params.src0BlockStride : params.src0RepeatStride);
        if constexpr (std::is_integral_v<Pattern>) {
            Compute({Family::GatherMask, src1Pattern}, NumberOf<T>(), params.repeatTimes, Operand(dst), source);
        } else {
            Compute(Family::GatherMask, NumberOf<T>(), params.repeatTimes, Operand(dst), source,
                    Operand(src1Pattern, 1, params.src1RepeatStride));
        }
    }
    rsvdCnt = Reaches(Memory::UB) ? Ask(Op::GatheredCount) : 0;
}

template <typename T>
void TransDataTo5HD(const uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE], const uint64_t srcList[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    constexpr Number number = sizeof(T) == 1 ? Number::U8 : sizeof(T) == 2 ? Number::U16 : Number::U32;
    constexpr size_t modes = 6, size = NCHW_CONV_ADDR_LIST_SIZE;
    uint64_t fields[modes + 2 * size] = {
        static_cast<uint64_t>(number), params.dstHighHalf, params.srcHighHalf, params.repeatTimes,
        params.dstRepStride,           params.srcRepStride};
    std::copy_n(srcList, size, std::copy_n(dstList, size, fields + modes));
    if (Reaches(Memory::UB)) {
        catlass_sim_issue(Op::Transpose, fields, std::size(fields));
    }
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE], const TransDataTo5HDParams& params,
                    CATLASS_SIM_SITE)
{
    uint64_t to[NCHW_CONV_ADDR_LIST_SIZE], from[NCHW_CONV_ADDR_LIST_SIZE];
    for (int32_t index = 0; index < NCHW_CONV_ADDR_LIST_SIZE; ++index) {
        to[index] = dstList[index].GetPhyAddr();
        from[index] = srcList[index].GetPhyAddr();
    }
    TransDataTo5HD<T>(to, from, params, site);
}

// One square of 16 by 16.
template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, CATLASS_SIM_SITE)
{
    static_assert(sizeof(T) == 2, "Transpose takes 16-bit types");
    LocalTensor<T> to[BLOCK_CUBE], from[BLOCK_CUBE];
    for (uint32_t row = 0; row < BLOCK_CUBE; ++row) {
        to[row] = dst[row * BLOCK_CUBE];
        from[row] = src[row * BLOCK_CUBE];
    }
    TransDataTo5HD(to, from, {}, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& /*sharedTmpBuffer*/,
               const TransposeParamsExt& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Require(params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16 && sizeof(T) == 2,
                         "the simulator lacks a Transpose between NCHW and NHWC");
    Transpose(dst.template ReinterpretCast<uint16_t>(), src.template ReinterpretCast<uint16_t>());
}

}  // namespace AscendC
