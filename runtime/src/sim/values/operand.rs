//! Widens operands into the 32-bit words that the innermost loop takes.

use bytemuck::cast;
use catlass_base::{DType, FRACTAL};

use super::convert::{first, lanes, nibble, widen};
use super::forwarding::View;
use super::panel::{Band, Row};
use super::simd::{Floats, Fractal, Line, Simd};
use crate::sim::isa::Tiles;

/// What a word holds: one or more neighbours in k.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    Float = 1,
    /// Integers of 16 bits.
    Pair = 2,
    /// Bytes. The host takes A's as unsigned, so they have [`UNSIGNED`] added.
    Quad = 4,
}

/// 128 in each byte.
pub(super) const UNSIGNED: u32 = 0x8080_8080;

impl Word {
    pub fn of(simd: impl Simd, dtype: DType) -> Self {
        match dtype {
            DType::I8 if simd.quads().is_some() => Self::Quad,
            DType::I8 | DType::I4 => Self::Pair,
            DType::F32
            | DType::Hf32
            | DType::F16
            | DType::Bf16
            | DType::F8e4m3
            | DType::F8e5m2
            | DType::F4e2m1 => Self::Float,
            DType::E8m0 | DType::I32 | DType::I64 => unreachable!("no cube multiplies {dtype}"),
        }
    }

    /// The depth of A.
    pub fn count(self, a: &Tiles) -> usize {
        a.depth.div_ceil(self as usize)
    }
}

/// A range of k in words: where it starts in an operand, and where among the widened values.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub from: usize,
    pub to: usize,
    pub depth: usize,
}

/// An operand in L0A or L0B, where a line runs along k; or in global memory.
pub(super) struct Fractals<'a> {
    bytes: &'a [u8],
    view: &'a Tiles,
    /// The bytes from one band to the next, from one of its lines to the next, and from one strip to the next.
    steps: [usize; 3],
    /// Whether `steps[1]` leads along k instead, with each row of elements running across it.
    is_turned: bool,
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
    pub fn new(l0: &'a [u8], view: &'a Tiles, forwarded: Option<View<'a>>, hf32_bits: u32) -> Self {
        let (bytes, steps, is_turned) = match forwarded {
            Some(View { bytes, pitch, is_turned }) => {
                (bytes, [FRACTAL * pitch, pitch, size_of::<Line>()], is_turned)
            }
            None => (&l0[view.offset..], [view.steps[0], size_of::<Line>(), view.steps[1]], false),
        };
        Self { bytes, view, steps, is_turned, hf32_bits }
    }

    #[inline(always)]
    fn line(&self, line: usize, strip: usize) -> &'a Line {
        first(&self.from(line)[strip * self.steps[2]..])
    }

    /// The bytes from the start of a line on.
    #[inline(always)]
    fn from(&self, line: usize) -> &'a [u8] {
        &self.bytes[line / FRACTAL * self.steps[0] + line % FRACTAL * self.steps[1]..]
    }

    #[inline(always)]
    fn at(&self, band: usize, strip: usize) -> Fractal {
        let [band_step, line_step, strip_step] = self.steps;
        let bytes = &self.bytes[band * band_step + strip * strip_step..];
        if line_step == size_of::<Line>() {
            return cast(*first::<{ size_of::<Fractal>() }>(bytes));
        }
        let mut fractal = [[0; _]; _];
        for (index, line) in fractal.iter_mut().enumerate() {
            *line = *first(&bytes[index * line_step..]);
        }
        fractal
    }

    /// Half of a line of i4 as one of i8, or half of one of fp8 or a quarter of one of fp4 as one of f16.
    #[inline(always)]
    fn doubled(&self, simd: impl Simd, line: usize, half: usize) -> Line {
        if self.view.dtype == DType::F4e2m1 {
            let bytes = &self.line(line, half / 4)[half % 4 * 8..];
            return simd.narrow_f16(&widen(simd, DType::F4e2m1, bytes));
        }
        let bytes = &self.line(line, half / 2).as_chunks::<16>().0[half % 2];
        match self.view.dtype {
            DType::I4 => cast(lanes(|byte| [nibble(bytes, 2 * byte), nibble(bytes, 2 * byte + 1)])),
            DType::F8e4m3 => simd.narrow_f16(&widen(simd, DType::F8e4m3, bytes)),
            _ => cast(lanes(|lane| u16::from(bytes[lane]) << 8)),
        }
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
        let word = Word::of(simd, self.view.dtype);
        simd.enter(
            #[inline(always)]
            || match word {
                Word::Quad => self.copy_rows::<UNSIGNED>(rows, part),
                _ if self.view.dtype.bits() == 32 => self.copy_rows::<0>(rows, part),
                _ => by_halves!(self.fill_rows(simd, rows, part)),
            },
        );
        // The last word's further integers lie past k, and zeros take B's with them.
        let (kept, is_last) =
            (self.view.depth % word as usize, part.from + part.depth == word.count(self.view));
        if kept > 0 && is_last {
            let zeros = if word == Word::Quad { UNSIGNED } else { 0 };
            let past = u32::MAX << (kept * 32 / word as usize);
            for last in rows.iter_mut().map(|row| &mut row.0[part.to + part.depth - 1]) {
                *last = f32::from_bits(last.to_bits() & !past | zeros & past);
            }
        }
    }

    #[inline(always)]
    fn copy_rows<const FLIPPED: u32>(&self, rows: &mut [Row], part: Part) {
        for (index, row) in rows.iter_mut().enumerate() {
            let targets =
                &mut row.0.as_chunks_mut::<8>().0[part.to / 8..][..part.depth.div_ceil(8)];
            for (strip, target) in (part.from / 8..).zip(targets) {
                let ([low, high], flipped): ([u128; 2], u128) =
                    (cast(*self.line(index, strip)), cast([FLIPPED; 4]));
                *target = if FLIPPED == 0 {
                    cast(*self.line(index, strip))
                } else {
                    cast([low ^ flipped, high ^ flipped])
                };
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
        for (index, row) in rows.iter_mut().enumerate() {
            let targets =
                &mut row.0.as_chunks_mut().0[part.to / FRACTAL..][..part.depth.div_ceil(FRACTAL)];
            for (strip, target) in (part.from / FRACTAL..).zip(targets) {
                let line = if DOUBLES {
                    self.doubled(simd, index, strip)
                } else {
                    *self.line(index, strip)
                };
                *target = widen(&line);
            }
        }
    }

    pub fn widen_bands(&self, simd: impl Simd, bands: &mut [Band], first: usize, part: Part) {
        simd.enter(
            #[inline(always)]
            || {
                if self.is_turned {
                    return match self.view.dtype {
                        DType::F16 => self.fill_across(
                            bands,
                            first,
                            part,
                            #[inline(always)]
                            |line| simd.widen_f16(line),
                        ),
                        DType::Bf16 => self.fill_across(
                            bands,
                            first,
                            part,
                            #[inline(always)]
                            |line: &Line| widen(simd, DType::Bf16, line),
                        ),
                        _ => self.fill_across::<64>(
                            bands,
                            first,
                            part,
                            #[inline(always)]
                            |&bytes| cast(bytes),
                        ),
                    };
                }
                for (band, Band(target)) in (first..).zip(bands) {
                    let target = &mut target[part.to..];
                    if self.view.dtype.bits() == 32 || Word::of(simd, self.view.dtype) == Word::Quad
                    {
                        self.copy_band(simd, target, band, part);
                    } else {
                        by_halves!(self.fill_band(simd, target, band, part));
                    }
                }
            },
        );
    }

    /// For a B whose rows are already those of the bands. A band has `BYTES` of each.
    #[inline(always)]
    fn fill_across<const BYTES: usize>(
        &self,
        bands: &mut [Band],
        first: usize,
        part: Part,
        widen: impl Fn(&[u8; BYTES]) -> Floats,
    ) {
        for k in 0..part.depth {
            let row = self.bytes[(part.from + k) * self.steps[1] + first * BYTES..].as_chunks().0;
            for (Band(target), bytes) in bands.iter_mut().zip(row) {
                target[part.to + k] = widen(bytes);
            }
        }
        if self.view.dtype == DType::Hf32 {
            for Band(target) in bands {
                self.round_to_hf32(target[part.to..][..part.depth].as_flattened_mut());
            }
        }
    }

    #[inline(always)]
    fn copy_band(&self, simd: impl Simd, target: &mut [Floats], band: usize, part: Part) {
        for strip in 0..part.depth.div_ceil(8) {
            let fractal = self.at(band, part.from / 8 + strip);
            target.as_chunks_mut::<8>().0[strip] = cast(simd.transpose_words(&fractal));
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
            let mut fractal = if DOUBLES { [[0; _]; _] } else { self.at(band, strip) };
            for (line, doubled) in (band * FRACTAL..).zip(&mut fractal).filter(|_| DOUBLES) {
                *doubled = self.doubled(simd, line, strip);
            }
            let lines = simd.transpose_halves(&fractal);
            for (target, line) in target.as_chunks_mut::<FRACTAL>().0[index].iter_mut().zip(&lines)
            {
                *target = widen(line);
            }
        }
    }
}
