// DataCopy and DataCopyPad, except out of L0C.
#pragma once

#include <cstdint>
#include <vector>

#include "api/parameters.h"
#include "api/tensors.h"

namespace catlass_sim {

template <typename To, typename From>
void CopyUnits(Address to, Address from, Bursts bursts, Site site)
{
    site.Mark();
    const bool isBias = to.memory == Memory::BT;
    Require(WIDTH<To> == WIDTH<From> || isBias, "only the copy to the bias table converts its elements");
    CopyBlocks(to, from, bursts, isBias && WIDTH<From> == 16 ? NumberOf<From>() : Number::F32);
}

// The bias table takes units of 64 bytes. The 950's call counts them in blocks of 32.
template <typename To, typename From>
void CopyTensor(Address to, Address from, const AscendC::DataCopyParams& params, Site site)
{
    site.Mark();
    const uint32_t perUnit = to.memory == Memory::BT && catlass_sim_chip()->architecture == 3510 ? 2 : 1;
    Require(params.blockLen % perUnit == 0 && params.dstGap % perUnit == 0,
            "on the 950, blockLen and dstGap of a copy to the bias table are even");
    CopyUnits<To, From>(to, from,
                        {params.blockCount, params.blockLen / perUnit, params.srcGap, params.dstGap / perUnit}, site);
}

// The vendor's count is rounded down to whole units.
template <typename T>
void CopyElements(Address to, Address from, uint32_t count, Site site)
{
    const uint32_t unit = to.memory == Memory::BT ? 64 : to.memory == Memory::FB ? 128 : BLOCK_BYTES;
    CopyUnits<T, T>(to, from, {1, static_cast<uint16_t>(BytesOf<T>(count) / unit), 0, 0}, site);
}

template <typename Params>
Bursts BurstsOf(const Params& params)
{
    return {params.blockCount, params.blockLen, params.srcStride, params.dstStride};
}

// The element at which each burst of a slice starts.
inline std::vector<uint64_t> BurstStarts(const AscendC::SliceInfo* axes, uint32_t count, uint32_t burstElements)
{
    std::vector<uint64_t> starts = {0};
    for (uint32_t axis = count; axis-- > 0;) {
        const AscendC::SliceInfo& slice = axes[axis];
        std::vector<uint64_t> inner;
        for (const uint64_t outer : starts) {
            for (uint64_t at = slice.startIndex; at <= slice.endIndex;
                 at += slice.stride + (axis == 0 ? burstElements : 1)) {
                inner.push_back(outer * slice.shapeValue + at);
            }
        }
        starts = inner;
    }
    return starts;
}

}  // namespace catlass_sim

namespace AscendC {

#define CATLASS_SIM_DATA_COPY(Target, Source)                                                                 \
    template <typename T, typename U>                                                                         \
    void DataCopy(const Target<T>& dst, const Source<U>& src, const DataCopyParams& params, CATLASS_SIM_SITE) \
    {                                                                                                         \
        catlass_sim::CopyTensor<T, U>(dst.Address(), src.Address(), params, site);                            \
    }                                                                                                         \
                                                                                                              \
    template <typename T>                                                                                     \
    void DataCopy(const Target<T>& dst, const Source<T>& src, uint32_t count, CATLASS_SIM_SITE)               \
    {                                                                                                         \
        catlass_sim::CopyElements<T>(dst.Address(), src.Address(), count, site);                              \
    }
CATLASS_SIM_DATA_COPY(LocalTensor, GlobalTensor)
CATLASS_SIM_DATA_COPY(GlobalTensor, LocalTensor)
CATLASS_SIM_DATA_COPY(LocalTensor, LocalTensor)
#undef CATLASS_SIM_DATA_COPY

template <typename T, template <typename> class Target, template <typename> class Source>
void DataCopy(const Target<T>& dst, const Source<T>& src, const SliceInfo dstSliceInfo[],
              const SliceInfo srcSliceInfo[], uint32_t dimValue = 1, CATLASS_SIM_SITE)
{
    site.Mark();
    const uint32_t burst = srcSliceInfo[0].burstLen * ONE_BLK_SIZE / sizeof(T);
    catlass_sim::Require(burst > 0, "a slice's burstLen is 0");
    const auto to = catlass_sim::BurstStarts(dstSliceInfo, dimValue, burst);
    const auto from = catlass_sim::BurstStarts(srcSliceInfo, dimValue, burst);
    catlass_sim::Require(to.size() == from.size(), "the two slices differ in size");
    for (size_t index = 0; index < to.size(); ++index) {
        DataCopy(dst[to[index]], src[from[index]], burst);
    }
}

template <typename T, TPosition position = TPosition::MAX>
void SetPadValue(T paddingValue)
{
    catlass_sim::OwnRegisters().hasCopyPadding = true;
    catlass_sim::OwnRegisters().copyPadding = catlass_sim::Repeated(paddingValue);
}

template <typename T, typename U = T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                 const DataCopyPadExtParams<U>& padParams, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    if (padParams.isPad) {
        // Both halves of a byte of i4 get the value.
        SetPadValue(WIDTH<U> == 4 ? FromBits<U>((BitsOf(padParams.paddingValue) & 0xfU) * 0x11U)
                                  : padParams.paddingValue);
    }
    CopyBytes(dst.Address(), src.Address(), BurstsOf(params), BytesOf<T>(padParams.leftPadding),
              BytesOf<T>(padParams.rightPadding));
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                 const DataCopyPadParams& padParams, CATLASS_SIM_SITE)
{
    const DataCopyPadExtParams<T> padding(padParams.isPad, padParams.leftPadding, padParams.rightPadding,
                                          catlass_sim::FromBits<T>(padParams.paddingValue));
    DataCopyPad(dst, src, {params.blockCount, params.blockLen, params.srcGap, params.dstGap, 0}, padding, site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params,
                 CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::CopyBytes(dst.Address(), src.Address(), catlass_sim::BurstsOf(params));
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::CopyBytes(dst.Address(), src.Address(), catlass_sim::BurstsOf(params));
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Move(catlass_sim::Op::Dn2Nz, dst.Address(), src.Address(), catlass_sim::NumberOf<T>(), params.dnNum,
                      params.nValue, params.dValue, params.srcDnMatrixStride, params.srcDValue, params.dstNzC0Stride,
                      params.dstNzNStride, params.dstNzMatrixStride);
}

// Only L1 has an instruction for this. Into UB, each strip is a copy of its own.
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    if (dst.Address().memory != Memory::UB) {
        // The instruction has no 4-bit form, so the vendor's call counts such elements in bytes.
        const Number number = WIDTH<T> == 4 ? Number::I8 : NumberOf<T>();
        Move(Op::Nd2Nz, dst.Address(), src.Address(), number, params.ndNum, params.nValue, params.dValue,
             params.srcNdMatrixStride, params.srcDValue, params.dstNzC0Stride, params.dstNzNStride,
             params.dstNzMatrixStride);
        return;
    }
    constexpr uint32_t width = 8 * BLOCK_BYTES / WIDTH<T>;
    for (uint32_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (uint32_t first = 0; first < params.dValue; first += width) {
            const uint32_t cols = std::min(width, params.dValue - first);
            const DataCopyExtParams strip(params.nValue, BytesOf<T>(cols), BytesOf<T>(params.srcDValue - cols),
                                          params.dstNzNStride - 1, 0);
            DataCopyPad(dst[matrix * params.dstNzMatrixStride + first * params.dstNzC0Stride],
                        src[matrix * params.srcNdMatrixStride + first], strip,
                        DataCopyPadExtParams<T>(true, 0, width - cols, {}));
        }
    }
}

// Strips of 16 columns in UB become rows.
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& params, CATLASS_SIM_SITE)
{
    constexpr uint32_t width = BLOCK_CUBE;
    for (uint32_t matrix = 0; matrix < params.ndNum; ++matrix) {
        for (uint32_t first = 0; first < params.dValue; first += width) {
            const DataCopyExtParams strip(params.nValue, width * sizeof(T), 0, (params.dstDStride - width) * sizeof(T),
                                          0);
            DataCopyPad(dst[matrix * params.dstNdMatrixStride + first],
                        src[matrix * params.srcNdMatrixStride * width * width + first * params.srcNStride], strip,
                        site);
        }
    }
}

}  // namespace AscendC
