// The element types that the chip has and C++ lacks. They only serve scalar code: the simulator
// computes every instruction.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "simulator/interface.h"

namespace catlass_sim {

// A float of 16 bits, which computes as a float and rounds to nearest even when it is assigned.
template <int mantissaBits>
class ShortFloat {
public:
    ShortFloat() = default;

    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    constexpr ShortFloat(T value) : bits(Narrow(static_cast<float>(value)))
    {
    }

    template <int otherBits>
    constexpr ShortFloat(ShortFloat<otherBits> value) : bits(Narrow(value))
    {
    }

    constexpr ShortFloat operator-() const { return -static_cast<float>(*this); }

    constexpr operator float() const
    {
        const uint32_t sign = (bits & SIGN) << 16U, magnitude = bits & ~SIGN;
        const bool isFinite = magnitude < INFINITE;
        const float unscaled = __builtin_bit_cast(float, sign | magnitude << DROPPED | (isFinite ? 0 : 0x7f800000U));
        return unscaled * __builtin_bit_cast(float, (254 - BIAS) << 23U);
    }

    constexpr ShortFloat& operator+=(float other) { return *this = *this + other; }
    constexpr ShortFloat& operator-=(float other) { return *this = *this - other; }
    constexpr ShortFloat& operator*=(float other) { return *this = *this * other; }
    constexpr ShortFloat& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr uint32_t SIGN = 0x8000, DROPPED = 23 - mantissaBits;
    static constexpr uint32_t INFINITE = SIGN - (1U << mantissaBits), BIAS = INFINITE >> (mantissaBits + 1U);

    static constexpr uint16_t Narrow(float value)
    {
        const auto all = __builtin_bit_cast(uint32_t, value);
        const uint32_t sign = all >> 16U & SIGN, magnitude = all & 0x7fffffffU;
        if (magnitude > 0x7f800000U) {
            return sign | (SIGN - 1);
        }
        const uint32_t exponent = magnitude >> 23U, lowest = 128 - BIAS;
        uint64_t scaled = magnitude - ((lowest - 1) << 23U);
        uint32_t shift = DROPPED;
        if (exponent < lowest && exponent > 0) {
            scaled = (magnitude & 0x7fffffU) | 0x800000U;
            shift += lowest - exponent < 32 ? lowest - exponent : 32;
        } else if (exponent == 0 && lowest > 1) {
            scaled = 0;
        }
        const uint64_t rounded = (scaled + (uint64_t{1} << (shift - 1)) - 1 + (scaled >> shift & 1U)) >> shift;
        return sign | (rounded < INFINITE ? rounded : INFINITE);
    }

    uint16_t bits;
};

// Two of one type give that type, rounded, as on the chip.
#define CATLASS_SIM_OPERATOR(mark)                                                   \
    template <int bits>                                                              \
    constexpr ShortFloat<bits> operator mark(ShortFloat<bits> a, ShortFloat<bits> b) \
    {                                                                                \
        return static_cast<float>(a) mark static_cast<float>(b);                     \
    }
CATLASS_SIM_OPERATOR(+)
CATLASS_SIM_OPERATOR(-)
CATLASS_SIM_OPERATOR(*)
CATLASS_SIM_OPERATOR(/)
#undef CATLASS_SIM_OPERATOR

// Two of these share a byte in a tensor.
struct Nibble {
    constexpr Nibble(int8_t value = 0) : value(value) {}

    int8_t value;
};

template <Number format>
struct ByteFloat {
    uint8_t bits;
};

template <typename T>
constexpr Number NumberOf()
{
    if constexpr (std::is_same_v<T, Nibble>) {
        return Number::I4;
    } else if constexpr (std::is_same_v<T, ByteFloat<Number::F8e4m3>>) {
        return Number::F8e4m3;
    } else if constexpr (std::is_same_v<T, ByteFloat<Number::F8e5m2>>) {
        return Number::F8e5m2;
    } else if constexpr (std::is_same_v<T, ByteFloat<Number::F4e2m1>>) {
        return Number::F4e2m1;
    } else if constexpr (std::is_same_v<T, ByteFloat<Number::E8m0>>) {
        return Number::E8m0;
    } else if constexpr (std::is_same_v<T, ShortFloat<10>>) {
        return Number::F16;
    } else if constexpr (std::is_same_v<T, ShortFloat<7>>) {
        return Number::Bf16;
    } else if constexpr (std::is_same_v<T, float>) {
        return Number::F32;
    } else if constexpr (sizeof(T) == 1) {
        return std::is_signed_v<T> ? Number::I8 : Number::U8;
    } else if constexpr (sizeof(T) == 2) {
        return std::is_signed_v<T> ? Number::I16 : Number::U16;
    } else if constexpr (sizeof(T) == 4) {
        return std::is_signed_v<T> ? Number::I32 : Number::U32;
    } else {
        return Number::I64;
    }
}

template <typename T>
constexpr uint64_t WIDTH = NumberOf<std::remove_cv_t<T>>() == Number::I4
                                   || NumberOf<std::remove_cv_t<T>>() == Number::F4e2m1
                               ? 4
                               : 8 * sizeof(T);

template <typename T>
constexpr uint64_t BytesOf(uint64_t elements)
{
    return elements * WIDTH<T> / 8;
}

template <typename T>
uint64_t BitsOf(T value)
{
    static_assert(sizeof(T) <= sizeof(uint64_t));
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
}

template <typename T>
T FromBits(uint64_t bits)
{
    static_assert(sizeof(T) <= sizeof(uint64_t));
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
}

// An element over and over, to fill eight bytes.
template <typename T>
uint64_t Repeated(T value)
{
    return BitsOf(value) * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * sizeof(T))));
}

// Keeps a parameter out of the deduction of T, so that a scalar converts to its tensor's type.
template <typename T>
using Same = std::enable_if_t<true, T>;

}  // namespace catlass_sim

using half = catlass_sim::ShortFloat<10>;
using bfloat16_t = catlass_sim::ShortFloat<7>;
using float8_e4m3_t = catlass_sim::ByteFloat<catlass_sim::Number::F8e4m3>;
using float8_e5m2_t = catlass_sim::ByteFloat<catlass_sim::Number::F8e5m2>;
using fp8_e4m3fn_t = float8_e4m3_t;
using fp8_e5m2_t = float8_e5m2_t;
using fp4x2_e2m1_t = catlass_sim::ByteFloat<catlass_sim::Number::F4e2m1>;
using fp8_e8m0_t = catlass_sim::ByteFloat<catlass_sim::Number::E8m0>;
using int4b_t = catlass_sim::Nibble;
