// The ways out of L0C.
#pragma once

#include "copies.h"

namespace ck {

#if CK_IS_950
inline constexpr AscendC::FixpipeConfig TO_ROWS = {AscendC::CO2Layout::ROW_MAJOR, false};
inline constexpr AscendC::FixpipeConfig TO_COLUMNS = {AscendC::CO2Layout::COLUMN_MAJOR, false};
inline constexpr AscendC::FixpipeConfig TO_STRIPS = {AscendC::CO2Layout::NZ, false};
inline constexpr AscendC::FixpipeConfig TO_ROWS_IN_UB = {AscendC::CO2Layout::ROW_MAJOR, true};
#endif

class Fixpipe : public Copies {
public:
    // FIX: L0C to global memory, rounded to its type. It leaves the padding of zN as it is.
    template <TypeId T, Order O, class From>
    CK_DEVICE void fixpipe(Global<T, O> to, From from, Activation activation, UnitFlag unit)
    {
        if constexpr (!STORES<T, From> || O == Order::Nz) {
            CK_REFUSE();
        } else if (!from.is_empty()) {
            use_saturation(saturates);
            begin_store<T>();
            const Drain drain{to.lines() > 1 ? to.pitch() : 1, activation, unit};
            if constexpr (O == Order::Zn) {
                store_strips(to, from, drain);
            } else if (to.order() == Order::RowMajor) {
                store<T, Order::RowMajor>(to.at.start, from, drain);
            } else {
                store<T, Order::ColMajor>(to.at.start, from, drain);
            }
            end_store();
        }
    }

    // FIX: L0C to the UB of one of this block's vector cores, on the 950. It writes whole blocks.
    template <class To, class From>
    CK_DEVICE void send([[maybe_unused]] size_t lane, [[maybe_unused]] To to, From from,
                        [[maybe_unused]] Activation activation, [[maybe_unused]] UnitFlag unit)
    {
        if constexpr (!IS_950 || !ARE_ROWS_IN_UB<To> || !STORES<To::TYPE, From> || To::TYPE != From::TYPE) {
            CK_REFUSE();
        } else if (!from.is_empty()) {
#if CK_IS_950
            using Sums = Element<From::TYPE>;
            auto params = params_of<To::TYPE, TO_ROWS_IN_UB>(from, {to.at.pitch / sizeof(Sums), activation, unit});
            params.nSize = to.padded().cols();
            params.subBlockId = lane != 0;
            AscendC::Fixpipe<Sums, Sums, TO_ROWS_IN_UB>(tensor_of(to), tensor_of(from), params);
#endif
        }
    }

    // Only a coupled core has this path.
    template <class To, class From>
    CK_DEVICE static void unload(To /*to*/, From /*from*/)
    {
        CK_REFUSE();
    }

private:
    struct Drain {
        // In elements between lines, or in blocks between strips.
        size_t pitch;
        Activation activation;
        UnitFlag unit;
    };

    template <TypeId T, class From>
    static constexpr bool STORES = From::SPACE == SpaceId::L0c &&
                                   (From::TYPE == TypeId::I32
                                        ? T == TypeId::I32
                                        : From::TYPE == TypeId::F32 &&
                                              (IS_ONE_OF<IN_UB<T>, TypeId::F32, TypeId::F16, TypeId::Bf16> ||
                                               (IS_950 && T == TypeId::F8e4m3)));

    template <TypeId T>
    static constexpr QuantMode_t ROUNDING = T == TypeId::F16    ? QuantMode_t::F322F16
                                            : T == TypeId::Bf16 ? QuantMode_t::F322BF16
                                                                : QuantMode_t::NoQuant;

    // The fixpipe only stores whole strips as NZ, so a narrower last one goes as rows.
    template <TypeId T, class From>
    CK_DEVICE static void store_strips(Global<T, Order::Zn> to, From from, const Drain& drain)
    {
        const size_t whole = to.cols() / PER_BLOCK<T> * PER_BLOCK<T>, rest = to.cols() - whole;
        if (whole > 0) {
            store<T, Order::Zn>(to.at.start, from.block(0, 0, from.rows(), whole),
                                {to.pitch(), drain.activation, drain.unit});
        }
        if (rest > 0) {
            store<T, Order::RowMajor>(to.block(0, whole, to.rows(), rest).at.start,
                                      from.block(0, whole, from.rows(), rest),
                                      {PER_BLOCK<T>, drain.activation, drain.unit});
        }
    }

    // Ascend C's Fixpipe starts with a barrier and its DataCopy does not, so that is used wherever it can be.
    template <TypeId T, Order O, class From>
    CK_DEVICE static void store([[maybe_unused]] GM_ADDR to, [[maybe_unused]] From from,
                                [[maybe_unused]] const Drain& drain)
    {
        if constexpr (O != Order::ColMajor && BITS<T> >= 16) {
            AscendC::DataCopyCO12DstParams params;
            params.nSize = from.cols();
            params.mSize = from.rows();
            params.srcStride = from.at.pitch / From::LINE_BYTES;
            params.dstStride = drain.pitch;
            params.quantPre = ROUNDING<T>;
            params.reluPre = drain.activation == Activation::Relu ? 1 : 0;
            params.channelSplit = O == Order::Zn && BITS<T> == 32;
            params.nz2ndEn = O == Order::RowMajor;
            params.unitFlag = static_cast<uint8_t>(drain.unit);
            AscendC::SetFixpipeNz2ndFlag(1, 1, 1);
            AscendC::DataCopy(global_at<Element<T>>(to), tensor_of(from), params);
        } else {
#if CK_IS_950
            if constexpr (O == Order::RowMajor) {
                store_as<T, TO_ROWS>(to, from, drain);
            } else if constexpr (O == Order::ColMajor) {
                store_as<T, TO_COLUMNS>(to, from, drain);
            } else {
                store_as<T, TO_STRIPS>(to, from, {drain.pitch * PER_BLOCK<T>, drain.activation, drain.unit});
            }
#else
            CK_REFUSE();
#endif
        }
    }

#if CK_IS_950
    template <TypeId T, const AscendC::FixpipeConfig& CONFIG, class From>
    CK_DEVICE static void store_as(GM_ADDR to, From from, const Drain& drain)
    {
        AscendC::Fixpipe<Element<T>, Element<From::TYPE>, CONFIG>(global_at<Element<T>>(to), tensor_of(from),
                                                                  params_of<T, CONFIG>(from, drain));
    }

    // These count every pitch in elements.
    template <TypeId T, const AscendC::FixpipeConfig& CONFIG, class From>
    CK_DEVICE static AscendC::FixpipeParamsArch3510<CONFIG.format> params_of(From from, const Drain& drain)
    {
        AscendC::FixpipeParamsArch3510<CONFIG.format> params(from.cols(), from.rows(), from.at.pitch / From::LINE_BYTES,
                                                             drain.pitch);
        // It only stores fp8 through a scale.
        params.quantPre = T == TypeId::F8e4m3 ? QuantMode_t::QF322FP8_PRE : ROUNDING<T>;
        params.deqScalar = bits_from<TypeId::F32>(1);
        params.reluEn = drain.activation == Activation::Relu;
        params.unitFlag = static_cast<uint8_t>(drain.unit);
        if constexpr (CONFIG.format == AscendC::CO2Layout::COLUMN_MAJOR) {
            params.params.srcNzC0Stride = 1;
        }
        return params;
    }
#endif
};

}  // namespace ck
