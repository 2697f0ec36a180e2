// Elements as bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "catlass_kernels.h"

// An integer has no bits of exponent.
struct Format {
    bool is_integer() const { return exponent_bits == 0; }
    // e4m3 gives up infinity for one more octave.
    bool has_infinity() const { return exponent_bits > 4; }
    int bias() const { return (1 << (exponent_bits - 1)) - 1; }
    uint32_t all_ones() const { return UINT32_MAX >> (32 - bits); }

    double largest() const
    {
        if (is_integer()) {
            return std::ldexp(1, bits - 1) - 1;
        }
        return has_infinity() ? std::ldexp(2 - std::ldexp(1, -fraction_bits), bias()) : 448;
    }

    // The distance between neighbours near `value`.
    double spacing(double value) const
    {
        return is_integer() ? 1 : std::ldexp(std::max(std::fabs(value), std::ldexp(1, 1 - bias())), -fraction_bits);
    }

    // Only for zero, or a normal number that needs no rounding.
    uint32_t encode(double value) const
    {
        if (is_integer() || value == 0) {
            return static_cast<uint32_t>(static_cast<int32_t>(value)) & all_ones();
        }
        int exponent = 0;
        const double fraction = 2 * std::frexp(std::fabs(value), &exponent) - 1;
        const uint32_t sign = value < 0 ? 1U << exponent_bits : 0, biased = exponent - 1 + bias();
        return (sign | biased) << fraction_bits | static_cast<uint32_t>(std::ldexp(fraction, fraction_bits));
    }

    // An infinity is as wrong as a NaN here.
    double decode(uint32_t code) const
    {
        if (is_integer()) {
            return static_cast<int32_t>(code << (32 - bits)) >> (32 - bits);
        }
        const int biased = static_cast<int>(code >> fraction_bits) & ((1 << exponent_bits) - 1);
        const double fraction = std::ldexp(code & ((1U << fraction_bits) - 1), -fraction_bits);
        const double size = std::ldexp(fraction + (biased != 0 ? 1 : 0), std::max(biased, 1) - bias());
        return size > largest() ? NAN : code >> (bits - 1) != 0 ? -size : size;
    }

    // The two halves of a byte may hold one element each. A store only sets bits.
    void store(std::vector<uint8_t>& memory, size_t place, uint32_t code) const
    {
        if (bits == 4) {
            memory[place / 2] |= code << (place % 2 * 4);
        } else {
            std::memcpy(&memory[place * bits / 8], &code, bits / 8);
        }
    }

    uint32_t load(const std::vector<uint8_t>& memory, size_t place) const
    {
        uint32_t code = 0;
        std::memcpy(&code, &memory[place * bits / 8], (bits + 7) / 8);
        return code >> (place * bits % 8) & all_ones();
    }

    int bits, exponent_bits, fraction_bits;
};

inline Format format_of(ck_dtype dtype)
{
    switch (dtype) {
        case CK_F16: return {16, 5, 10};
        case CK_BF16: return {16, 8, 7};
        case CK_F8E4M3: return {8, 4, 3};
        case CK_F8E5M2: return {8, 5, 2};
        case CK_F4E2M1: return {4, 2, 1};
        case CK_E8M0: return {8, 8, 0};
        case CK_I4: return {4, 0, 0};
        case CK_I8: return {8, 0, 0};
        case CK_I32: return {32, 0, 0};
        case CK_F32:
        case CK_HF32: break;
    }
    return {32, 8, 23};
}
