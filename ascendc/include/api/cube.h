// Loads into L0, and the multiplication.
#pragma once

#include <cstdint>

#include "api/parameters.h"
#include "api/tensors.h"

namespace AscendC {

template <typename T, template <typename> class Source>
void LoadData(const LocalTensor<T>& dst, const Source<T>& src, const LoadData2DParams& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Move(catlass_sim::Op::LoadData, dst.Address(), src.Address(), catlass_sim::NumberOf<T>(),
                      params.startIndex, params.repeatTimes, params.srcStride, params.dstGap, params.ifTranspose,
                      params.addrMode);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParamsV2& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Move(catlass_sim::Op::LoadDataV2, dst.Address(), src.Address(), catlass_sim::NumberOf<T>(),
                      params.mStartPosition, params.kStartPosition, params.mStep, params.kStep, params.srcStride,
                      params.dstStride, params.ifTranspose);
}

// An operand and its microscaling scales, which go to a sixteenth of its address in L0A_MX or L0B_MX.
template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& srcMx,
              const LoadData2DParamsV2& params, const LoadData2DMxParams& mxParams, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    if (params.mStep != 0 && params.kStep != 0) {
        LoadData(dst, src, params, site);
    }
    const Address scales{dst.Address().memory == Memory::L0A ? Memory::L0A_MX : Memory::L0B_MX, dst.Address().at / 16};
    Move(Op::LoadDataMx, scales, srcMx.Address(), mxParams.xStartPosition, mxParams.yStartPosition, mxParams.xStep,
         mxParams.yStep, mxParams.srcStride, mxParams.dstStride);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Move(catlass_sim::Op::LoadDataWithTranspose, dst.Address(), src.Address(), catlass_sim::NumberOf<T>(),
                      params.startIndex, params.repeatTimes, params.srcStride, params.dstGap, params.dstFracGap,
                      params.addrMode);
}

CATLASS_SIM_LACKS(LoadDataWithSparse)

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct IsResetLoad3dConfig {
    bool isSetFMatrix;
    bool isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG = {true, true};

inline void SetFmatrix(uint16_t l1H, uint16_t l1W, const uint8_t padList[PAD_SIZE], FmatrixMode mode)
{
    catlass_sim::OwnRegisters().featureMaps[static_cast<size_t>(mode)] = {
        l1H, l1W, {padList[0], padList[1], padList[2], padList[3]}};
}

inline void Load3DSetFMatrixCal(uint16_t l1H, uint16_t l1W, const uint8_t padList[PAD_SIZE])
{
    SetFmatrix(l1H, l1W, padList, FmatrixMode::FMATRIX_LEFT);
}

template <typename T>
void SetLoadDataPaddingValue(T padValue)
{
    catlass_sim::OwnRegisters().imagePadding = catlass_sim::Repeated(padValue);
}

struct LoadDataRepeatParam {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1;
    uint8_t repeatMode = 0;
};

inline void SetLoadDataRepeat(const LoadDataRepeatParam& params, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Require(params.repeatTime == 1, "the simulator lacks repeats of the 3-D load");
}

inline void SetLoadDataBoundary(uint32_t boundaryValue, CATLASS_SIM_SITE)
{
    site.Mark();
    catlass_sim::Require(boundaryValue == 0, "the simulator lacks a boundary for the 3-D load");
}

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params,
              CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    Require(!params.enSmallK, "the simulator lacks enSmallK");
    if (config.isSetFMatrix) {
        SetFmatrix(params.l1H, params.l1W, params.padList, static_cast<FmatrixMode>(params.fMatrixCtrl));
    }
    if (config.isSetPadding) {
        SetLoadDataPaddingValue(params.padValue);
    }
    const FeatureMap& image = OwnRegisters().featureMaps[params.fMatrixCtrl ? 1 : 0];
    Move(Op::Load3d, dst.Address(), src.Address(), NumberOf<T>(), image.height, image.padding[2], image.padding[3],
         params.filterH + 256 * params.filterSizeH, params.strideH, params.dilationFilterH, image.width,
         image.padding[0], image.padding[1], params.filterW + 256 * params.filterSizeW, params.strideW,
         params.dilationFilterW, params.channelSize, params.mStartPt, params.kStartPt, params.mExtension,
         params.kExtension, params.enTranspose, OwnRegisters().imagePadding);
}

inline constexpr IsResetLoad3dConfig KEEPS_LOAD3D_REGISTERS = {false, false};

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& params,
              CATLASS_SIM_SITE)
{
    const auto extent = [&](uint32_t index) { return static_cast<uint16_t>(params.extConfig >> 16 * index); };
    const auto filter = [&](uint32_t index) { return static_cast<uint8_t>(params.filterConfig >> 8 * index); };
    const uint8_t unused[PAD_SIZE] = {};
    const LoadData3DParamsV2<T> unpacked(unused, 0, 0, params.channelSize, extent(0), extent(1), extent(2), extent(3),
                                         filter(0), filter(1), filter(2), filter(3), filter(4), filter(5),
                                         params.enTranspose, params.enSmallK, {}, params.filterSizeW,
                                         params.filterSizeH, params.fMatrixCtrl);
    LoadData<T, KEEPS_LOAD3D_REGISTERS>(dst, src, unpacked, site);
}

template <typename T, typename U = T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    if (Reaches(dst.Address().memory)) {
        Issue(Op::Fill, dst.Address().memory, dst.Address().at, params.repeatTimes, params.blockNum, params.dstGap,
              static_cast<uint32_t>(Repeated(params.initValue)));
    }
}

template <typename T, typename U = T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& params, CATLASS_SIM_SITE)
{
    Fill(dst, params, site);
}

enum class HF32Mode : uint8_t { DISABLE, ENABLE };

inline void SetHF32Mode(bool isOn) { catlass_sim::OwnRegisters().multipliesInHf32 = isOn; }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }

// It picks the order in which the cube goes through the fractals of C, which changes no value.
inline void SetMMLayoutTransform(bool /*isRowsFirst*/) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

template <typename T, typename U, typename S, typename V, bool isMicroscaled = false>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter, const LocalTensor<V>& bias,
          const MmadParams& params, CATLASS_SIM_SITE)
{
    using namespace catlass_sim;
    site.Mark();
    const Address sums = dst.Address(), a = fm.Address(), b = filter.Address();
    Require(sums.memory == Memory::L0C && a.memory == Memory::L0A && b.memory == Memory::L0B,
            "Mmad takes tensors in CO1, A2 and B2", Fault::IllegalPath);
    if (Reaches(Memory::L0C)) {
        Issue(Op::Mmad, sums.at, a.at, b.at, NumberOf<U>(), NumberOf<S>(), OwnRegisters().multipliesInHf32, params.m,
              params.n, params.k, params.cmatrixInitVal && !params.isBias, bias.Address().memory == Memory::BT,
              bias.Address().at, params.unitFlag, params.kDirectionAlign, params.disableGemv, isMicroscaled);
    }
}

template <typename T, typename U, typename S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter, const MmadParams& params,
          CATLASS_SIM_SITE)
{
    Mmad(dst, fm, filter, params.cmatrixSource ? LocalTensor<T>(TPosition::C2, 0, params.n) : dst, params, site);
}

template <typename T, typename U, typename S, typename V>
void MmadMx(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
            const LocalTensor<V>& bias, const MmadParams& params, CATLASS_SIM_SITE)
{
    Mmad<T, U, S, V, true>(dst, fm, filter, bias, params, site);
}

template <typename T, typename U, typename S>
void MmadMx(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter, const MmadParams& params,
            CATLASS_SIM_SITE)
{
    MmadMx(dst, fm, filter, params.cmatrixSource ? LocalTensor<T>(TPosition::C2, 0, params.n) : dst, params, site);
}

}  // namespace AscendC
