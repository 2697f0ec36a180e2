// The ways out of L0C.
#pragma once

#include <cstdint>

#include "api/copies.h"
#include "api/sync.h"

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

inline void SetFixpipePreQuantFlag(uint64_t config) { catlass_sim::OwnRegisters().fixpipeScale = config; }

inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint32_t dstNdStride)
{
    uint32_t* matrices = catlass_sim::OwnRegisters().fixpipeMatrices;
    matrices[0] = ndNum;
    matrices[1] = srcNdStride;
    matrices[2] = dstNdStride;
}

template <typename T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& preData, bool /*isUnitFlag*/ = false)
{
    static_assert(!setRelu, "the simulator lacks a ReLU with a slope for each column");
    catlass_sim::OwnRegisters().fixpipeScales = preData.Address().at;
}

}  // namespace AscendC

namespace catlass_sim {

constexpr bool HasScaleForEachColumn(QuantMode_t mode)
{
    return mode == VDEQF16 || mode == VQF322B8_PRE || mode == VREQ8;
}

template <typename T, typename U>
constexpr bool Converts(QuantMode_t mode)
{
    constexpr bool fromFloat = std::is_same_v<U, float>;
    switch (mode) {
        case F322F16: return fromFloat && std::is_same_v<T, half>;
        case F322BF16: return fromFloat && std::is_same_v<T, bfloat16_t>;
        case DEQF16:
        case VDEQF16: return !fromFloat && std::is_same_v<T, half>;
        case QF322B8_PRE:
        case VQF322B8_PRE: return fromFloat && sizeof(T) == 1;
        case QF322FP8_PRE: return fromFloat && std::is_same_v<T, fp8_e4m3fn_t>;
        case REQ8:
        case VREQ8: return !fromFloat && sizeof(T) == 1;
        case NoQuant: break;
    }
    return std::is_same_v<T, U>;
}

template <typename T, typename U>
void Drain(Address to, Address from, const AscendC::DataCopyCO12DstParams& params, AscendC::CO2Layout layout,
           uint8_t lane = 0)
{
    Require(from.memory == Memory::L0C, "the fixpipe reads a tensor in CO1", Fault::IllegalPath);
    Require(Converts<T, U>(params.quantPre), "quantPre does not turn the source's type into the target's");
    Require(params.reluPre <= 1, "the simulator lacks a ReLU with a slope");
    const Registers& registers = OwnRegisters();
    const bool perColumn = HasScaleForEachColumn(params.quantPre);
    Store(Op::Fixpipe, to, from, NumberOf<U>(), NumberOf<T>(), params.mSize, params.nSize, params.srcStride,
          params.dstStride, layout, params.channelSplit, registers.fixpipeMatrices[0], registers.fixpipeMatrices[1],
          registers.fixpipeMatrices[2], params.quantPre > F322BF16, perColumn,
          perColumn ? registers.fixpipeScales : registers.fixpipeScale, params.reluPre, params.unitFlag,
          registers.saturates, lane);
}

}  // namespace catlass_sim

namespace AscendC {

template <typename T, typename U, template <typename> class Target>
void DataCopy(const Target<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Drain<T, U>(dst.Address(), src.Address(), params,
                             params.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Target>
void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params, CATLASS_SIM_SITE)
{
    // The vendor's call starts with this barrier, and its DataCopy does not.
    PipeBarrier<PIPE_FIX>(site);
    SetFixpipeNz2ndFlag(params.ndNum, params.srcNdStride, params.dstNdStride);
    SetFixpipePreQuantFlag(params.deqScalar);
    DataCopyCO12DstParams copy(params.nSize, params.mSize, params.dstStride, params.srcStride, params.quantPre,
                               params.reluEn, params.isChannelSplit, false);
    copy.unitFlag = params.unitFlag;
    catlass_sim::Drain<T, U>(dst.Address(), src.Address(), copy, config.format);
}

struct Nz2NdParams {
    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint32_t dstNdStride = 0;
};

struct Nz2DnParams {
    uint16_t dnNum = 1;
    uint16_t srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;
};

// The 950's parameters. Its strides count elements, also between strips, and rows of L0C between matrices.
template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
    FixpipeParamsArch3510() = default;

    FixpipeParamsArch3510(uint16_t nSize, uint16_t mSize, uint16_t srcStride, uint32_t dstStride)
        : nSize(nSize), mSize(mSize), srcStride(srcStride), dstStride(dstStride)
    {
    }

    uint16_t nSize = 0;
    uint16_t mSize = 0;
    uint16_t srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    uint8_t dualDstCtl = 0;
    bool subBlockId = false;
    std::conditional_t<format == CO2Layout::COLUMN_MAJOR, Nz2DnParams, Nz2NdParams> params;
    bool isChannelSplit = false;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<format>;

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Target>
void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const FixpipeParamsArch3510<config.format>& params,
             CATLASS_SIM_SITE)
{
    using catlass_sim::Require;
    PipeBarrier<PIPE_FIX>(site);
    Require(params.dualDstCtl == 0, "the simulator lacks a Fixpipe to both vector cores at once");
    if constexpr (config.format == CO2Layout::COLUMN_MAJOR) {
        Require(params.params.dnNum == 1 && params.params.srcNzC0Stride == 1,
                "the simulator has only a column-major Fixpipe with dnNum and srcNzC0Stride at 1");
    } else {
        Require(params.params.srcNdStride % BLOCK_CUBE == 0,
                "the simulator lacks matrices that start inside a fractal");
        SetFixpipeNz2ndFlag(params.params.ndNum, params.params.srcNdStride / BLOCK_CUBE, params.params.dstNdStride);
    }
    SetFixpipePreQuantFlag(params.deqScalar);
    const uint32_t dstStride = params.dstStride / (config.format == CO2Layout::NZ ? ONE_BLK_SIZE / sizeof(T) : 1);
    DataCopyCO12DstParams copy(params.nSize, params.mSize, dstStride, params.srcStride, params.quantPre, params.reluEn,
                               params.isChannelSplit, false);
    copy.unitFlag = params.unitFlag;
    catlass_sim::Drain<T, U>(dst.Address(), src.Address(), copy, config.format, params.subBlockId);
}

// The scales are in L1, and first go to the start of the fixpipe's own buffer.
template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename S = uint64_t,
          template <typename> class Target, typename Params>
void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& cbufWorkspace, const Params& params,
             CATLASS_SIM_SITE)
{
    if (catlass_sim::HasScaleForEachColumn(params.quantPre)) {
        const LocalTensor<S> scales(TPosition::C2PIPE2GM, 0, params.nSize);
        PipeBarrier<PIPE_FIX>(site);
        DataCopy(scales, cbufWorkspace, AlignUp(params.nSize, BLOCK_CUBE));
        SetFixPipeConfig(scales);
    }
    Fixpipe<T, U, config>(dst, src, params, site);
}

}  // namespace AscendC
