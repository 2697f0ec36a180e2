//! Copies and conversions within UB, by way of the casts that the chip has.

use catlass_base::soc::CastRoute;
use catlass_base::{FRACTAL, Pipe};

use super::rows::Rows;
use super::scalar_bits;
use crate::kernel::{Core, Local};
use crate::sim::isa::Number::{self, F16, F32, I4, I8, I16, U8, U16};
use crate::sim::isa::{Math, Operation, Rounding};

impl Core<'_> {
    /// Converts a source that may be one column.
    pub(super) fn convert_repeated(&mut self, to: Rows, x: Rows) {
        let saturates = self.state.saturates;
        let spread_and_convert = |core: &mut Self, to: Rows, x: Rows| {
            core.with_columns_spread(to, [x], &|core, to, [x]| core.convert(to, x, saturates));
        };
        if x.cols == to.cols || x.number.bits() >= 16 {
            return spread_and_convert(self, to, x);
        }
        // Only wider types can be spread. Bytes that stay what they are pass as integers.
        let (to, x) = if to.number == x.number { (to.as_type(I8), x.as_type(I8)) } else { (to, x) };
        for first in (0..to.rows).step_by(32) {
            let rows = 32.min(to.rows - first);
            self.scoped(|core| {
                let column = core.take_scratch(F16, [rows, 1]);
                core.convert(column, x.block(first, 0, rows, 1), false);
                spread_and_convert(core, to.block(first, 0, rows, to.cols), column);
            });
        }
    }

    /// Converts, rounding to nearest even.
    pub(super) fn convert(&mut self, to: Rows, x: Rows, saturates: bool) {
        if to.number == x.number {
            return self.copy(to, x);
        }
        if x.number.bits() == 4 && !x.cols.is_multiple_of(2) {
            // A cast takes both elements of a byte, and the second must not reach the target.
            let by_bf16 = self.soc().cast_route(x.number, F16) == CastRoute::Through(Number::Bf16);
            let wide = if by_bf16 { Number::Bf16 } else { F16 };
            return self.in_tiles([to, x], wide, 2, &|core, [to, x], wide| {
                let even = |it: Rows| Rows { cols: it.cols.next_multiple_of(2), ..it };
                core.convert(even(wide), even(x), false);
                core.convert(to, wide, saturates);
            });
        }
        let cast = |rounding| Operation::Cast(to.number, rounding);
        match self.soc().cast_route(x.number, to.number) {
            CastRoute::Direct(rounding) => self.apply(cast(rounding), to, &[x], 0, saturates),
            CastRoute::StandIn => self.apply(cast(Rounding::Rint), to, &[x], 0, saturates),
            CastRoute::ByBits if x.number.bits() == 4 => self.widen_fp4(to, x),
            CastRoute::ByBits => self.widen_fp8(to, x, saturates),
            CastRoute::Through(number) => {
                let is_nested = self.soc().cast_route(x.number, number) == CastRoute::ByBits;
                self.in_tiles(
                    [to, x],
                    number,
                    1 + usize::from(is_nested),
                    &|core, [to, x], between| {
                        if x.number == F32 {
                            core.apply(
                                Operation::Cast(number, Rounding::Odd),
                                between,
                                &[x],
                                0,
                                false,
                            );
                        } else {
                            core.convert(between, x, false);
                        }
                        core.convert(to, between, saturates);
                    },
                );
            }
        }
    }

    /// Copies bit for bit.
    pub(super) fn copy(&mut self, to: Rows, x: Rows) {
        let bytes = to.number.bytes(to.cols);
        if to.rows == 0 || bytes == 0 {
            return;
        }
        if !bytes.is_multiple_of(2) {
            // A mask has no bit for a single byte, but a cast takes one, and f16 holds every i8.
            let [to, x] = [to, x].map(|it| Rows { cols: bytes, number: I8, ..it });
            let whole = bytes / I8.per_block() * I8.per_block();
            self.copy(to.block(0, 0, to.rows, whole), x.block(0, 0, to.rows, whole));
            let rest = [to, x].map(|it| it.block(0, whole, to.rows, bytes - whole));
            return self.in_tiles(rest, F16, 1, &|core, [to, x], wide| {
                core.convert(wide, x, false);
                core.convert(to, wide, false);
            });
        }
        let (to, x) = (to.as_halves(), x.as_halves());
        if self.has(Math::Copy, U16) {
            self.math(Math::Copy, to, &[x], 0);
        } else {
            self.math(Math::Or, to, &[x, x], 0);
        }
    }

    /// fp4 to f16, on a chip that has no such cast.
    fn widen_fp4(&mut self, to: Rows, x: Rows) {
        const SIGN_EXPONENT_AND_MANTISSA: u32 = 0x8e00;
        let bits = to.as_type(I16);
        // From 1024 on, f16 counts in ones, so its low four bits are then the code.
        self.convert(to, x.as_type(I4), false);
        self.apply(Operation::Math(Math::Adds), to, &[to], scalar_bits(F16, 1040.0), false);
        self.math(Math::ShiftLeft, bits, &[bits], 12);
        self.math(Math::ShiftRight, bits, &[bits], 3);
        self.scoped(|core| {
            let kept = core.constant(bits, SIGN_EXPONENT_AND_MANTISSA);
            core.math(Math::And, bits, &[bits, kept], 0);
        });
        // The exponent's bias is 14 less.
        self.apply(Operation::Math(Math::Muls), to, &[to], scalar_bits(F16, 16384.0), false);
    }

    /// fp8 to f16, on a chip that has no such cast.
    fn widen_fp8(&mut self, to: Rows, x: Rows, saturates: bool) {
        let in_place = |core: &mut Self, math, matrix: Rows, scalar, saturates| {
            core.apply(Operation::Math(math), matrix, &[matrix], scalar, saturates);
        };
        // From 1024 on, f16 counts in ones, so its low byte is then the code. Shifted up, that is e5m2.
        self.convert(to, x.as_type(U8), false);
        in_place(self, Math::Adds, to, scalar_bits(F16, 1024.0), false);
        in_place(self, Math::ShiftLeft, to.as_type(U16), 8, false);
        if x.number == Number::F8e5m2 {
            if saturates {
                in_place(self, Math::Muls, to, scalar_bits(F16, 1.0), true);
            }
            return;
        }

        // e4m3 has one bit less of exponent, and a bias that is 8 less. Only its NaN carries into the
        // new bit when its last place is raised, and setting that bit makes it a NaN of f16.
        const NEW_BIT: u32 = 0x4000;
        const LAST_PLACE: u32 = 0x80;
        self.scoped(|core| {
            let bits = to.as_type(I16);
            let [others, new] = [0xffff ^ NEW_BIT, NEW_BIT].map(|mask| core.constant(bits, mask));
            in_place(core, Math::ShiftRight, bits, 1, false);
            core.math(Math::And, bits, &[bits, others], 0);
            core.in_tiles([bits, new], I16, 1, &|core, [bits, new], carry| {
                core.math(Math::Adds, carry, &[bits], LAST_PLACE);
                core.math(Math::And, carry, &[carry, new], 0);
                core.math(Math::Or, bits, &[bits, carry], 0);
            });
        });
        in_place(self, Math::Muls, to, scalar_bits(F16, 256.0), saturates);
    }

    /// Zeroes the spare half of each row's last byte, in an i4 matrix that MTE3 is about to read.
    pub(in crate::kernel) fn clear_last_nibbles(&mut self, matrix: Local) {
        self.emit_barrier(Pipe::Scalar);
        let matrix = Rows::of(matrix);
        for first in (0..matrix.rows).step_by(FRACTAL) {
            let [odd, even] = [0, 1].map(|spare| {
                matrix.block(first, 0, FRACTAL.min(matrix.rows - first), matrix.cols + spare)
            });
            self.scoped(|core| {
                let wide = core.take_scratch(F16, [even.rows, even.cols]);
                core.math(Math::Duplicate, wide, &[], 0);
                core.convert(wide.block(0, 0, odd.rows, odd.cols), odd, false);
                core.convert(even, wide, false);
            });
        }
        self.emit_barrier(Pipe::Scalar);
    }
}
