//! Converts sums on their way out of L0C.

use bytemuck::cast;
use catlass_base::{DType, FRACTAL};

use super::convert::{Format, first, lanes, put};
use super::number;
use super::simd::{Floats, Simd};
use crate::sim::isa::{Activation, Fixpipe, Number, Piece, Rounding, SUMS_LINE, Scale};

/// Writes a piece's elements one after another, in the order of its target's axes.
pub(super) fn pack(
    simd: impl Simd,
    fixpipe: &Fixpipe,
    piece: &Piece,
    l0c: &[u8],
    scales: &[u8],
    packed: &mut [u8],
) {
    let (matrices, rows) = (fixpipe.matrices(), fixpipe.m_size as usize);
    let groups = (piece.first_col..piece.first_col + piece.cols).step_by(piece.width);
    let starts =
        (0..matrices.count).flat_map(|matrix| groups.clone().map(move |col| (matrix, col)));
    let row_bytes = fixpipe.number.bytes(piece.width);
    for ((matrix, col), packed) in starts.zip(packed.chunks_exact_mut(rows * row_bytes)) {
        let sums = &l0c[fixpipe.from as usize + matrix * matrices.step..];
        match (fixpipe.scale, fixpipe.number.dtype()) {
            (Scale::None, Some(dtype)) => {
                convert(simd, fixpipe, dtype, sums, col, packed, row_bytes)
            }
            _ => quantise(fixpipe, sums, scales, col, packed, row_bytes),
        }
    }
}

/// The offset of a sum from the first.
#[inline(always)]
fn place(fixpipe: &Fixpipe, row: usize, col: usize) -> usize {
    col / FRACTAL * fixpipe.strip_bytes() + row * SUMS_LINE + col % FRACTAL * size_of::<f32>()
}

/// A row starts on a strip of L0C, or else ends in the strip where it starts.
fn convert(
    simd: impl Simd,
    fixpipe: &Fixpipe,
    dtype: DType,
    sums: &[u8],
    col: usize,
    packed: &mut [u8],
    row_bytes: usize,
) {
    let (format, strip) = (Format::new(dtype, fixpipe.saturates), fixpipe.strip_bytes());
    let floor = if fixpipe.activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY };
    simd.enter(
        #[inline(always)]
        || {
            for (row, bytes) in packed.chunks_exact_mut(row_bytes).enumerate() {
                let start = place(fixpipe, row, col);
                for (index, bytes) in bytes.chunks_mut(dtype.bytes(FRACTAL)).enumerate() {
                    let sums: Floats = cast(*first::<SUMS_LINE>(&sums[start + index * strip..]));
                    if dtype == DType::I32 {
                        let sums: [i32; FRACTAL] = cast(sums);
                        put::<64>(cast(lanes(|lane| sums[lane].max(floor as i32))), bytes);
                    } else {
                        let values =
                            lanes(|lane| if sums[lane] < floor { floor } else { sums[lane] });
                        format.narrow(simd, values, bytes);
                    }
                }
            }
        },
    );
}

fn quantise(
    fixpipe: &Fixpipe,
    sums: &[u8],
    scales: &[u8],
    first_col: usize,
    packed: &mut [u8],
    row_bytes: usize,
) {
    let bits = fixpipe.number.bits();
    for (row, bytes) in packed.chunks_exact_mut(row_bytes).enumerate() {
        for (index, col) in (first_col..).take(8 * row_bytes / bits).enumerate() {
            let scale = match fixpipe.scale {
                Scale::None => 1.0_f32.to_bits().into(),
                Scale::Scalar(scale) => scale,
                Scale::Columns(offset) => number::get(&scales[offset as usize..], 64, col),
            };
            let sum = u32::from_le_bytes(*first(&sums[place(fixpipe, row, col)..]));
            number::set(bytes, bits, index, scaled(fixpipe, sum, scale));
        }
    }
}

/// [`Scale`] has the meaning of a scale's bits.
fn scaled(fixpipe: &Fixpipe, sum: u32, scale: u64) -> u64 {
    let field = |first: u32, bits: u32| (scale >> first) as u32 & ((1 << bits) - 1);
    let value = match fixpipe.sums {
        Number::I32 if field(36, 1) == 1 => {
            (sum.cast_signed() >> (field(32, 4) + 1)).clamp(i16::MIN.into(), i16::MAX.into()) as f32
        }
        Number::I32 => sum.cast_signed() as f32,
        _ => f32::from_bits(sum),
    };
    let is_cut = fixpipe.activation == Activation::Relu && value < 0.0;
    let value = if is_cut { 0.0 } else { value * f32::from_bits(field(13, 19) << 13) };
    if fixpipe.number.range().is_none() {
        return number::encode(fixpipe.number, value.into(), Rounding::Rint, fixpipe.saturates);
    }
    // The product is first rounded to nine bits, like the offset.
    let offset = (field(37, 9) << 23).cast_signed() >> 23;
    let shifted = (value.round_ties_even() as i32).clamp(-256, 255) + offset;
    let number = if field(46, 1) == 1 { Number::I8 } else { Number::U8 };
    number::encode(number, shifted.into(), Rounding::Rint, true)
}
