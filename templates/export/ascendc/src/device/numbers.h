// Single elements as bits, for the types that the scalar unit does not compute in.
#pragma once

#include "tags.h"

namespace ck {

template <TypeId T>
constexpr bool IS_INTEGER = IS_ONE_OF<T, TypeId::I4, TypeId::I8, TypeId::I32>;

// A float of 16 or 8 bits.
template <TypeId T>
struct ShortFloat {
    static constexpr uint32_t MANTISSA = T == TypeId::F16 ? 10 : T == TypeId::Bf16 ? 7 : T == TypeId::F8e4m3 ? 3 : 2;
    static constexpr uint32_t SIGN = 1U << (BITS<T> - 1), NOT_A_NUMBER = SIGN - 1,
                              BIAS = NOT_A_NUMBER >> (MANTISSA + 1);
    // e4m3 has no infinity, and overflows to NaN.
    static constexpr uint32_t OVERFLOWED = T == TypeId::F8e4m3 ? NOT_A_NUMBER : SIGN - (1U << MANTISSA);
};

constexpr uint32_t F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7f800000;

// Rounds to nearest even.
template <TypeId T>
CK_HOST_DEVICE constexpr uint32_t short_float_bits(float value)
{
    using Format = ShortFloat<T>;
    const auto bits = __builtin_bit_cast(uint32_t, value);
    const uint32_t sign = bits >> 31U != 0 ? Format::SIGN : 0, magnitude = bits & INT32_MAX;
    if (magnitude > F32_INFINITY) {
        return Format::NOT_A_NUMBER;
    }
    // The exponent of the least normal number, as f32 has it. Below that, the leading one joins the mantissa.
    constexpr size_t lowest = F32_BIAS + 1 - Format::BIAS;
    const size_t exponent = max(magnitude >> F32_MANTISSA, 1);
    const uint64_t scaled = magnitude - ((min(exponent, lowest) - 1) << F32_MANTISSA);
    const size_t shift = F32_MANTISSA - Format::MANTISSA + min(saturating_sub(lowest, exponent), 32);
    const uint64_t rounded = (scaled + (uint64_t{1} << (shift - 1)) - 1 + (scaled >> shift & 1U)) >> shift;
    return sign | min(rounded, Format::OVERFLOWED);
}

// Rounds towards zero, and saturates.
template <TypeId T>
CK_HOST_DEVICE constexpr int32_t truncated(float value)
{
    constexpr size_t limit = size_t{1} << (BITS<T> - 1);
    return value < 0 ? -static_cast<int64_t>(min(to_size(-value), limit)) : min(to_size(value), limit - 1);
}

template <TypeId T>
CK_HOST_DEVICE constexpr uint32_t bits_from(float value)
{
    if constexpr (IS_INTEGER<T>) {
        return static_cast<uint32_t>(truncated<T>(value)) & (UINT32_MAX >> (32 - BITS<T>));
    } else if constexpr (BITS<T> == 32) {
        return __builtin_bit_cast(uint32_t, value);
    } else {
        return short_float_bits<T>(value);
    }
}

template <TypeId T>
CK_HOST_DEVICE constexpr float value_from(uint32_t bits)
{
    if constexpr (IS_INTEGER<T>) {
        return static_cast<float>(static_cast<int32_t>(bits << (32 - BITS<T>)) >> (32 - BITS<T>));
    } else if constexpr (BITS<T> == 32) {
        return __builtin_bit_cast(float, bits);
    } else {
        using Format = ShortFloat<T>;
        const uint32_t sign = bits >= Format::SIGN ? 1U << 31U : 0, magnitude = bits & Format::NOT_A_NUMBER;
        const uint32_t unscaled = sign | magnitude << (F32_MANTISSA - Format::MANTISSA) |
                                  (magnitude >= Format::OVERFLOWED ? F32_INFINITY : 0);
        return __builtin_bit_cast(float, unscaled) *
               __builtin_bit_cast(float, (2 * F32_BIAS - Format::BIAS) << F32_MANTISSA);
    }
}

}  // namespace ck
