// Copies and conversions within UB, by way of the casts that the chip has.
#pragma once

#include "scratch.h"

namespace ck {

class Casts : public Scratch {
protected:
    // Rounds to nearest even.
    template <TypeId TO, TypeId FROM>
    CK_DEVICE void convert(Rows<TO> to, Rows<FROM> x, bool is_saturated)
    {
        if constexpr (TO == FROM) {
            copy(to, x);
        } else {
            if constexpr (BITS<FROM> == 4) {
                if (x.cols % 2 != 0) {
                    return convert_odd_nibbles(to, x, is_saturated);
                }
            }
            convert_by_route(to, x, is_saturated);
        }
    }

    // Copies bit for bit.
    template <TypeId T>
    CK_DEVICE void copy(Rows<T> to, Rows<T> x)
    {
        const size_t bytes = bytes_of<T>(to.cols), even = bytes % 2 == 0 ? bytes : bytes / BLOCK * BLOCK;
        if (to.rows > 0 && even > 0) {
            const auto source = x.template as<TypeId::U16>().with_cols(even / 2);
            math<Math::Copy>(to.template as<TypeId::U16>().with_cols(even / 2), source, source);
        }
        if constexpr (BITS<T> < 16) {
            // A mask has no bit for a single byte, but a cast takes one, and f16 holds every i8.
            convert_through<TypeId::F16>(to.template as<TypeId::I8>().block(0, even, to.rows, bytes - even),
                                         x.template as<TypeId::I8>().block(0, even, to.rows, bytes - even), false);
        }
    }

    // Zeroes the spare half of each row's last byte, in an i4 matrix that MTE3 is about to read.
    template <TypeId T>
    CK_DEVICE void clear_last_nibbles(Rows<T> matrix)
    {
        AscendC::PipeBarrier<PIPE_ALL>();
        for (size_t first = 0; first < matrix.rows; first += FRACTAL) {
            const Scope scope(*this);
            const Rows<T> odd = matrix.band(first, FRACTAL), even = odd.with_cols(odd.cols + 1);
            const auto wide = take_scratch<TypeId::F16>(even.rows, even.cols);
            duplicate(wide, 0);
            convert(wide.with_cols(odd.cols), odd, false);
            convert(even, wide, false);
        }
        AscendC::PipeBarrier<PIPE_ALL>();
    }

private:
    template <TypeId TO, TypeId FROM>
    CK_DEVICE void convert_by_route(Rows<TO> to, Rows<FROM> x, bool is_saturated)
    {
        constexpr Route route = route_of(FROM, TO);
        if constexpr (route == Route::CastNone) {
            apply<Math::CastNone>(to, x, x, 0, is_saturated);
        } else if constexpr (route == Route::CastRint) {
            apply<Math::CastRint>(to, x, x, 0, is_saturated);
        } else if constexpr (route == Route::ThroughF16) {
            convert_through<TypeId::F16>(to, x, is_saturated);
        } else if constexpr (route == Route::ThroughBf16) {
            convert_through<TypeId::Bf16>(to, x, is_saturated);
        } else if constexpr (route == Route::ThroughF32) {
            convert_through<TypeId::F32>(to, x, is_saturated);
        } else if constexpr (route == Route::ByBits && BITS<FROM> == 4) {
            widen_fp4(to, x);
        } else if constexpr (route == Route::ByBits) {
            widen_fp8(to, x, is_saturated);
        } else {
            CK_REFUSE();
        }
    }

    template <TypeId BETWEEN, TypeId TO, TypeId FROM>
    CK_DEVICE void convert_through(Rows<TO> to, Rows<FROM> x, bool is_saturated)
    {
        constexpr size_t shares = route_of(FROM, BETWEEN) == Route::ByBits ? 2 : 1;
        for (Tiles tiles = tiles_of<BETWEEN>(to, x, shares); tiles.has_more(); tiles.advance()) {
            const Scope scope(*this);
            const Rows<FROM> source = tiles.of(x);
            const Rows<BETWEEN> between = take_scratch<BETWEEN>(source.rows, source.cols);
            if constexpr (FROM == TypeId::F32) {
                // Rounding to odd keeps the second rounding right.
                apply<Math::CastOdd>(between, source, source, 0, false);
            } else {
                convert_by_route(between, source, false);
            }
            convert_by_route(tiles.of(to), between, is_saturated);
        }
    }

    // A cast takes both elements of a byte, and the second must not reach the target.
    template <TypeId TO, TypeId FROM>
    CK_DEVICE void convert_odd_nibbles(Rows<TO> to, Rows<FROM> x, bool is_saturated)
    {
        constexpr TypeId WIDE = route_of(FROM, TypeId::F16) == Route::ThroughBf16 ? TypeId::Bf16 : TypeId::F16;
        for (Tiles tiles = tiles_of<WIDE>(to, x, 2); tiles.has_more(); tiles.advance()) {
            const Scope scope(*this);
            const auto source = tiles.of(x);
            const auto wide = take_scratch<WIDE>(source.rows, source.cols);
            const size_t even = next_multiple_of(source.cols, 2);
            convert_by_route(wide.with_cols(even), source.with_cols(even), false);
            convert(tiles.of(to), wide, is_saturated);
        }
    }

    template <TypeId TO, TypeId FROM>
    CK_DEVICE void widen_fp4(Rows<TO> to, Rows<FROM> x)
    {
        constexpr uint32_t sign_exponent_and_mantissa = 0x8e00;
        const auto bits = to.template as<TypeId::I16>();
        // From 1024 on, f16 counts in ones, so its low four bits are then the code.
        convert_by_route(to, x.template as<TypeId::I4>(), false);
        apply<Math::Adds>(to, to, to, 1040.0F, false);
        math<Math::ShiftLeft>(bits, bits, bits, 12);
        math<Math::ShiftRight>(bits, bits, bits, 3);
        const Scope scope(*this);
        math<Math::And>(bits, bits, constant(bits, sign_exponent_and_mantissa));
        // The exponent's bias is 14 less.
        apply<Math::Muls>(to, to, to, 16384.0F, false);
    }

    template <TypeId TO, TypeId FROM>
    CK_DEVICE void widen_fp8(Rows<TO> to, Rows<FROM> x, bool is_saturated)
    {
        // From 1024 on, f16 counts in ones, so its low byte is then the code. Shifted up, that is e5m2.
        const auto code = to.template as<TypeId::U16>();
        convert_by_route(to, x.template as<TypeId::U8>(), false);
        apply<Math::Adds>(to, to, to, 1024.0F, false);
        apply<Math::ShiftLeft>(code, code, code, 8, false);
        if constexpr (FROM == TypeId::F8e4m3) {
            narrow_exponent(to.template as<TypeId::I16>());
            apply<Math::Muls>(to, to, to, 256.0F, is_saturated);
        } else if (is_saturated) {
            apply<Math::Muls>(to, to, to, 1.0F, true);
        }
    }

    // e4m3 has one bit less of exponent. Only its NaN carries into the new bit when its last place is raised,
    // and setting that bit makes it a NaN of f16.
    template <TypeId T>
    CK_DEVICE void narrow_exponent(Rows<T> bits)
    {
        constexpr uint32_t new_bit = 0x4000, last_place = 0x80;
        const Scope scope(*this);
        const Rows<T> others = constant(bits, UINT16_MAX ^ new_bit);
        Rows<T> only = constant(bits, new_bit);
        apply<Math::ShiftRight>(bits, bits, bits, 1, false);
        math<Math::And>(bits, bits, others);
        for (Tiles tiles = tiles_of<T>(bits, only, 1); tiles.has_more(); tiles.advance()) {
            const Scope inner(*this);
            const Rows<T> part = tiles.of(bits), carry = take_scratch<T>(part.rows, part.cols);
            math<Math::Adds>(carry, part, part, last_place);
            math<Math::And>(carry, carry, tiles.of(only));
            math<Math::Or>(part, part, carry);
        }
    }
};

}  // namespace ck
