// Multiplications.
#pragma once

#include "fixpipe.h"
#include "patches.h"
#include "scales.h"

namespace ck {

class Cube : public Fixpipe, public PatchLoads, public Scales {
public:
    // M: to = a × b, or to += a × b.
    template <class To, class A, class B>
    CK_DEVICE void mmad(To to, A a, B b, bool accumulate, UnitFlag unit)
    {
        if constexpr (!MULTIPLIES<To, A, B>) {
            CK_REFUSE();
        } else if (!to.is_empty() && !a.is_empty()) {
            multiply<A::TYPE>(tensor_of(to), tensor_of(a), tensor_of(b), prepare_mmad(to, a, !accumulate, unit));
        }
    }

    // M: to = bias + a × b, with a row from the bias table.
    template <class To, class A, class B, class Bias>
    CK_DEVICE void mmad_onto(To to, A a, B b, Bias bias, UnitFlag unit)
    {
        if constexpr (!MULTIPLIES<To, A, B> || Bias::SPACE != SpaceId::BiasTable || Bias::TYPE != To::TYPE) {
            CK_REFUSE();
        } else if (!to.is_empty() && !a.is_empty()) {
            multiply<A::TYPE>(tensor_of(to), tensor_of(a), tensor_of(b), tensor_of(bias),
                              prepare_mmad(to, a, false, unit));
        }
    }

private:
    template <TypeId T>
    static constexpr bool IS_FP8 = IS_ONE_OF<T, TypeId::F8e4m3, TypeId::F8e5m2>;

    template <class To, class A, class B>
    static constexpr bool MULTIPLIES = To::SPACE == SpaceId::L0c&& A::SPACE == SpaceId::L0a&& B::SPACE ==
                                           SpaceId::L0b&& To::TYPE ==
                                           (IS_INTEGER<A::TYPE> ? TypeId::I32 : TypeId::F32) &&
                                       (IS_FP8<A::TYPE> ? IS_950 && IS_FP8<B::TYPE>
                                                        : A::TYPE == B::TYPE && A::TYPE != TypeId::I32 &&
                                                              !(IS_950 && A::TYPE == TypeId::I4));

    // fp4 is always microscaled, and fp8 may be.
    template <TypeId T, class... Arguments>
    CK_DEVICE void multiply(const Arguments&... arguments) const
    {
#if CK_IS_950
        if constexpr (IS_FP8<T> || T == TypeId::F4e2m1) {
            if (microscales) {
                return AscendC::MmadMx(arguments...);
            }
        }
#endif
        if constexpr (T == TypeId::F4e2m1) {
            CK_REFUSE();
        } else {
            AscendC::Mmad(arguments...);
        }
    }

    template <class To, class A>
    CK_DEVICE AscendC::MmadParams prepare_mmad(To to, A a, bool starts_from_zero, UnitFlag unit)
    {
        if constexpr (BITS<A::TYPE> == 32) {
            use_hf32(A::TYPE == TypeId::Hf32);
        }
        // One row would switch to GEMV mode. And the chip counts only whole fractals when it decides whether the
        // next multiplication can overtake this one, where kernels count all.
        const size_t m = to.rows() == 1 ? FRACTAL : to.rows(), n = to.cols();
        const bool rounds_up = (m / FRACTAL) * (n / FRACTAL) < SHORT_MMAD && to.fractals() >= SHORT_MMAD;
        AscendC::MmadParams params;
        params.m = rounds_up ? next_multiple_of(m, FRACTAL) : m;
        params.n = rounds_up ? next_multiple_of(n, FRACTAL) : n;
        params.k = a.cols();
        params.cmatrixInitVal = starts_from_zero;
        params.unitFlag = static_cast<uint8_t>(unit);
        params.kDirectionAlign = has_rounded_depth(a);
        return params;
    }
};

}  // namespace ck
