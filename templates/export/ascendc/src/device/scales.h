// The way of microscaling scales to the 950's cube. Two neighbours along k move as one 16-bit element.
#pragma once

#include "tensors.h"

namespace ck {

class Scales {
public:
    // From now on, the cube multiplies each 32 elements along k by their scale.
    CK_DEVICE void set_microscaling(bool is_on) { microscales = is_on; }

#if CK_IS_950
    // MTE2: to a zN matrix in L1, with a row for each pair and a column for each line of `from`.
    template <class To, Order O>
    CK_DEVICE static void copy_scales(To to, Global<TypeId::E8m0, O> from)
    {
        if (to.is_empty()) {
            return;
        }
        AscendC::Dn2NzParams params;
        params.dnNum = 1;
        params.nValue = to.rows();
        params.dValue = to.cols();
        params.srcDValue = (from.lines() > 1 ? from.pitch() : from.length()) / 2;
        params.dstNzC0Stride = to.at.pitch / BLOCK;
        params.dstNzNStride = 1;
        AscendC::DataCopy(local_at<half, SpaceId::L1>(to.at.offset), global_at<half>(from.at.start), params);
    }

    // MTE1: to the place in L0A_MX or L0B_MX that goes with an operand. With no steps, the operand itself stays.
    template <class Operand, class From>
    CK_DEVICE static void load_scales(Operand operand, From from)
    {
        if (from.is_empty()) {
            return;
        }
        AscendC::LoadData2DMxParams params;
        params.xStep = div_ceil(from.cols(), FRACTAL);
        params.yStep = from.rows();
        params.srcStride = from.at.pitch / BLOCK;
        params.dstStride = from.rows();
        AscendC::LoadData(tensor_of(operand), local_at<Element<Operand::TYPE>, SpaceId::L1>(0),
                          local_at<fp8_e8m0_t, SpaceId::L1>(from.at.offset), AscendC::LoadData2DParamsV2(), params);
    }
#endif

protected:
    bool microscales = false;
};

}  // namespace ck
