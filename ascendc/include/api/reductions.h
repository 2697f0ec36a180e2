// Sums, maxima and minima: of pairs, of blocks, of repeats, and of whole tensors.
#pragma once

#include <cstdint>

#include "api/masks.h"

namespace AscendC {
enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
}  // namespace AscendC

namespace catlass_sim {

enum class Group : uint8_t { Pair, Block, Repeat };

template <typename T>
void Reduce(AscendC::ReduceType type, Group group, const AscendC::LocalTensor<T>& dst,
            const AscendC::LocalTensor<T>& src, int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride,
            int32_t srcRepStride, AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE)
{
    order = type == AscendC::ReduceType::SUM ? AscendC::ReduceOrder::ORDER_ONLY_VALUE : order;
    Compute({Family::Reduce, type, group, order}, NumberOf<T>(), repeats, Operand(dst, 1, dstRepStride),
            Operand(src, srcBlkStride, srcRepStride));
}

// The chip adds up the repeats in a register, which the scalar unit then reads.
template <typename T>
void SumAll(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, uint32_t count)
{
    constexpr int RUNNING = 4;
    const Counted<> counted(count);
    Compute({Family::Reduce, AscendC::ReduceType::SUM, Group::Repeat, RUNNING}, NumberOf<T>(), 1, Operand(dst, 1, 0),
            Operand(src));
    OwnRegisters().lastSum = count > 0 ? BitsOf(dst.GetValue(0)) : 0;
}

// Reduces each repeat into `spare`, and then those results, until one is left. With `wantsIndex`, the
// winning repeat is reduced once more for the place in it. Gives that place in `src`.
template <typename T>
uint32_t ReduceAll(AscendC::ReduceType type, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                   const AscendC::LocalTensor<T>& spare, uint32_t count, bool wantsIndex)
{
    using AscendC::ReduceOrder;
    using Index = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    if (type == AscendC::ReduceType::SUM) {
        SumAll(dst, src, count);
        return 0;
    }
    uint32_t first = 0;
    if (const uint32_t repeats = AscendC::DivCeil(count, LANES<T>); repeats > 1) {
        {
            const Counted<> counted(count);
            Reduce(type, Group::Repeat, spare, src, 1, 1, 1, 8);
        }
        const uint32_t taken = AscendC::AlignUp(repeats, BLOCK_BYTES / sizeof(T));
        first = LANES<T> * ReduceAll(type, dst, spare, spare[taken], repeats, wantsIndex);
        if (!wantsIndex) {
            return 0;
        }
    }
    const Counted<> counted(std::min(LANES<T>, count - first));
    Reduce(type, Group::Repeat, dst, src[first], 1, 1, 1, 8,
           wantsIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE);
    if (!wantsIndex) {
        return 0;
    }
    const auto place = dst.template ReinterpretCast<Index>();
    const uint32_t index = first + place.GetValue(1);
    place.SetValue(1, index);
    return index;
}

// The same for repeats with a mask.
template <typename T>
void ReduceRepeats(AscendC::ReduceType type, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                   const AscendC::LocalTensor<T>& spare, Mask mask, uint32_t repeats, uint32_t stride, bool wantsIndex)
{
    using Index = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    constexpr uint32_t perBlock = BLOCK_BYTES / sizeof(T), most = AscendC::MAX_REPEAT_TIMES / perBlock * perBlock;
    mask.Set();
    for (uint32_t done = 0; done < repeats; done += most) {
        Reduce(type, Group::Repeat, spare[done], src[done * stride * perBlock], std::min(most, repeats - done), 1, 1,
               stride);
    }
    const uint32_t winner =
        ReduceAll(type, dst, spare, spare[AscendC::AlignUp(repeats, perBlock)], repeats, wantsIndex);
    if (wantsIndex) {
        mask.Set();
        Reduce(type, Group::Repeat, dst, src[winner * stride * perBlock], 1, 1, 1, stride,
               AscendC::ReduceOrder::ORDER_VALUE_INDEX);
        const auto place = dst.template ReinterpretCast<Index>();
        place.SetValue(1, winner * LANES<T> + place.GetValue(1));
    }
}

}  // namespace catlass_sim

namespace AscendC {

template <ReduceType type, typename T, typename U = T, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, catlass_sim::Mask mask, int32_t repeatTime,
                  int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    Begin<isSetMask>(site, mask);
    Reduce(type, Group::Repeat, dst, src, repeatTime, dstRepStride, srcBlkStride, srcRepStride, order);
}

#define CATLASS_SIM_REDUCE_GROUPS(name, group)                                                                  \
    template <ReduceType type, typename T, typename U = T, bool isSetMask = true>                               \
    void name(const LocalTensor<T>& dst, const LocalTensor<U>& src, catlass_sim::Mask mask, int32_t repeatTime, \
              int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, CATLASS_SIM_SITE)               \
    {                                                                                                           \
        using namespace catlass_sim;                                                                            \
        Begin<isSetMask>(site, mask);                                                                           \
        Reduce(type, Group::group, dst, src, repeatTime, dstRepStride, srcBlkStride, srcRepStride);             \
    }
CATLASS_SIM_REDUCE_GROUPS(ReduceDataBlock, Block)
CATLASS_SIM_REDUCE_GROUPS(ReducePairElem, Pair)
#undef CATLASS_SIM_REDUCE_GROUPS

// These take the repeats before the mask.
#define CATLASS_SIM_REPEATS_FIRST(name, general, type)                                                          \
    template <typename T, bool isSetMask = true>                                                                \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, catlass_sim::Mask mask, \
              int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, CATLASS_SIM_SITE)               \
    {                                                                                                           \
        general<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride,      \
                                                   srcRepStride, site);                                         \
    }
CATLASS_SIM_REPEATS_FIRST(BlockReduceSum, ReduceDataBlock, SUM)
CATLASS_SIM_REPEATS_FIRST(BlockReduceMax, ReduceDataBlock, MAX)
CATLASS_SIM_REPEATS_FIRST(BlockReduceMin, ReduceDataBlock, MIN)
CATLASS_SIM_REPEATS_FIRST(PairReduceSum, ReducePairElem, SUM)
#undef CATLASS_SIM_REPEATS_FIRST

#define CATLASS_SIM_WHOLE(name, type)                                                                                  \
    template <typename T, bool isSetMask = true>                                                                       \
    void Whole##name(const LocalTensor<T>& dst, const LocalTensor<T>& src, catlass_sim::Mask mask, int32_t repeatTime, \
                     int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,                                 \
                     ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, CATLASS_SIM_SITE)                             \
    {                                                                                                                  \
        ReduceRepeat<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride,        \
                                                        srcRepStride, order, site);                                    \
    }                                                                                                                  \
                                                                                                                       \
    template <typename T, bool isSetMask = true>                                                                       \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& sharedTmpBuffer,             \
              int32_t count, bool calIndex = false, CATLASS_SIM_SITE)                                                  \
    {                                                                                                                  \
        site.Mark();                                                                                                   \
        catlass_sim::ReduceAll(ReduceType::type, dst, src, sharedTmpBuffer, count, calIndex);                          \
    }                                                                                                                  \
                                                                                                                       \
    template <typename T>                                                                                              \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& sharedTmpBuffer,             \
              catlass_sim::Mask mask, int32_t repeatTime, int32_t srcRepStride, bool calIndex = false,                 \
              CATLASS_SIM_SITE)                                                                                        \
    {                                                                                                                  \
        site.Mark();                                                                                                   \
        catlass_sim::ReduceRepeats(ReduceType::type, dst, src, sharedTmpBuffer, mask, repeatTime, srcRepStride,        \
                                   calIndex);                                                                          \
    }
CATLASS_SIM_WHOLE(ReduceSum, SUM)
CATLASS_SIM_WHOLE(ReduceMax, MAX)
CATLASS_SIM_WHOLE(ReduceMin, MIN)
#undef CATLASS_SIM_WHOLE

template <typename T>
T GetReduceRepeatSumSpr()
{
    return catlass_sim::FromBits<T>(catlass_sim::OwnRegisters().lastSum);
}

template <typename T>
T GetAccVal()
{
    return GetReduceRepeatSumSpr<T>();
}

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, int32_t mask,
                     int32_t /*dstBlkStride*/, int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride,
                     CATLASS_SIM_SITE)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride,
                                 ReduceOrder::ORDER_ONLY_VALUE, site);
}

}  // namespace AscendC
