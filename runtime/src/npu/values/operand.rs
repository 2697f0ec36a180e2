//! Widens operands from L0 into the 32-bit words that the innermost loop takes. A word is one
//! `f32`, or two integers of 16 bits that are neighbours in k.

use bytemuck::{cast, cast_slice};

use super::convert::{lanes, nibble, widen};
use super::panel::{Band, Row};
use super::simd::{Floats, Fractal, Line, Simd};
use crate::DType;
use crate::npu::space::FRACTAL;
use crate::npu::view::Local;

/// The depth of A in words.
pub(super) fn words(a: &Local) -> usize {
    a.cols().div_ceil(if a.dtype.is_integer() { 2 } else { 1 })
}

/// A range of k in words: where it starts in an operand, and where among the widened values.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub from: usize,
    pub to: usize,
    pub depth: usize,
}

/// An operand in L0A or L0B. In both, a line runs along k.
pub(super) struct Fractals<'a> {
    fractals: &'a [Fractal],
    view: &'a Local,
    steps: [usize; 2],
    hf32_bits: u32,
}

/// Calls `$fill` with whether the type must first be doubled in width, and with how two bytes then
/// become a word.
macro_rules! by_halves {
    ($self:ident.$fill:ident($simd:ident $(, $argument:expr)*)) => {
        match $self.view.dtype {
            DType::F16 => $self.$fill::<false>($simd, $($argument,)* #[inline(always)] |line| $simd.widen_f16(line)),
            DType::Bf16 => $self.$fill::<false>($simd, $($argument,)* #[inline(always)] |line| widen($simd, DType::Bf16, line)),
            DType::I8 => $self.$fill::<false>($simd, $($argument,)* #[inline(always)] |line| widen_pairs(line)),
            DType::I4 => $self.$fill::<true>($simd, $($argument,)* #[inline(always)] |line| widen_pairs(line)),
            _ => $self.$fill::<true>($simd, $($argument,)* #[inline(always)] |line| $simd.widen_f16(line)),
        }
    };
}

#[inline(always)]
fn widen_pairs(line: &Line) -> Floats {
    let mut wide = [0_i16; 32];
    for (wide, byte) in wide.iter_mut().zip(line) {
        *wide = byte.cast_signed().into();
    }
    cast(wide)
}

impl<'a> Fractals<'a> {
    pub fn new(buffer: &'a [u8], view: &'a Local, hf32_bits: u32) -> Self {
        let steps = view.fractal_steps().map(|bytes| bytes / size_of::<Fractal>());
        Self { fractals: cast_slice(&buffer[view.offset as usize..]), view, steps, hf32_bits }
    }

    #[inline(always)]
    fn at(&self, band: usize, strip: usize) -> &'a Fractal {
        &self.fractals[band * self.steps[0] + strip * self.steps[1]]
    }

    /// Half of a fractal of i4 as one of i8, or half of one of fp8 as one of f16.
    #[inline(always)]
    fn doubled(&self, simd: impl Simd, band: usize, half: usize) -> Fractal {
        let mut doubled = [[0; 32]; FRACTAL];
        for (doubled, line) in doubled.iter_mut().zip(self.at(band, half / 2)) {
            let bytes = &line.as_chunks::<16>().0[half % 2];
            *doubled = match self.view.dtype {
                DType::I4 => {
                    cast(lanes(|byte| [nibble(bytes, 2 * byte), nibble(bytes, 2 * byte + 1)]))
                }
                DType::F8e4m3 => simd.narrow_f16(&widen(simd, DType::F8e4m3, bytes)),
                _ => cast(lanes(|lane| u16::from(bytes[lane]) << 8)),
            };
        }
        doubled
    }

    /// Rounds to nearest even.
    #[inline(always)]
    fn round_to_hf32(&self, values: &mut [f32]) {
        let dropped = 23 - self.hf32_bits;
        for value in values {
            let bits = value.to_bits();
            let rounded = bits.wrapping_add((1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1));
            *value =
                if value.is_nan() { *value } else { f32::from_bits(rounded >> dropped << dropped) };
        }
    }

    pub fn widen_rows(&self, simd: impl Simd, rows: &mut [Row], part: Part) {
        simd.enter(
            #[inline(always)]
            || {
                if self.view.dtype.bits() == 32 {
                    self.copy_rows(rows, part);
                } else {
                    by_halves!(self.fill_rows(simd, rows, part));
                }
            },
        );
        // The last word's second integer lies past k, and zero takes B's with it.
        let is_last = part.from + part.depth == words(self.view);
        if self.view.dtype.is_integer() && self.view.cols() % 2 == 1 && is_last {
            for word in rows.iter_mut().map(|row| &mut row.0[part.to + part.depth - 1]) {
                *word = cast([cast::<_, [i16; 2]>(*word)[0], 0]);
            }
        }
    }

    #[inline(always)]
    fn copy_rows(&self, rows: &mut [Row], part: Part) {
        for (band, rows) in rows.chunks_mut(FRACTAL).enumerate() {
            for strip in 0..part.depth.div_ceil(8) {
                for (row, line) in rows.iter_mut().zip(self.at(band, part.from / 8 + strip)) {
                    row.0.as_chunks_mut::<8>().0[part.to / 8 + strip] = cast(*line);
                }
            }
        }
        if self.view.dtype == DType::Hf32 {
            for row in rows {
                self.round_to_hf32(&mut row.0[part.to..][..part.depth]);
            }
        }
    }

    #[inline(always)]
    fn fill_rows<const DOUBLES: bool>(
        &self,
        simd: impl Simd,
        rows: &mut [Row],
        part: Part,
        widen: impl Fn(&Line) -> Floats,
    ) {
        for (band, rows) in rows.chunks_mut(FRACTAL).enumerate() {
            for index in 0..part.depth.div_ceil(FRACTAL) {
                let strip = part.from / FRACTAL + index;
                let fractal =
                    if DOUBLES { &self.doubled(simd, band, strip) } else { self.at(band, strip) };
                for (row, line) in rows.iter_mut().zip(fractal) {
                    row.0.as_chunks_mut().0[part.to / FRACTAL + index] = widen(line);
                }
            }
        }
    }

    pub fn widen_bands(&self, simd: impl Simd, bands: &mut [Band], first: usize, part: Part) {
        simd.enter(
            #[inline(always)]
            || {
                for (band, Band(target)) in (first..).zip(bands) {
                    let target = &mut target[part.to..];
                    if self.view.dtype.bits() == 32 {
                        self.copy_band(simd, target, band, part);
                    } else {
                        by_halves!(self.fill_band(simd, target, band, part));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn copy_band(&self, simd: impl Simd, target: &mut [Floats], band: usize, part: Part) {
        for strip in 0..part.depth.div_ceil(8) {
            let fractal = self.at(band, part.from / 8 + strip);
            target.as_chunks_mut::<8>().0[strip] = cast(simd.transpose_words(fractal));
        }
        if self.view.dtype == DType::Hf32 {
            self.round_to_hf32(target[..part.depth].as_flattened_mut());
        }
    }

    #[inline(always)]
    fn fill_band<const DOUBLES: bool>(
        &self,
        simd: impl Simd,
        target: &mut [Floats],
        band: usize,
        part: Part,
        widen: impl Fn(&Line) -> Floats,
    ) {
        for index in 0..part.depth.div_ceil(FRACTAL) {
            let strip = part.from / FRACTAL + index;
            let fractal =
                if DOUBLES { &self.doubled(simd, band, strip) } else { self.at(band, strip) };
            let lines = simd.transpose_halves(fractal);
            for (target, line) in target.as_chunks_mut::<FRACTAL>().0[index].iter_mut().zip(&lines)
            {
                *target = widen(line);
            }
        }
    }
}
