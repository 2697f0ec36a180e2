//! The copies out of L1.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use catlass_base::space::BLOCK;
use catlass_base::{FRACTAL, Layout};

use super::convert::{Format, nibble, widen};
use super::simd::{Floats, Fractal, Line, Simd};
use crate::sim::view::Local;
use crate::sim::window::Window;

/// L1 to L0A or L0B, transposing each fractal if the two are contiguous in different directions.
pub(super) fn fractals(simd: impl Simd, target: &mut [u8], to: &Local, l1: &[u8], from: &Local) {
    let target: &mut [Fractal] = cast_slice_mut(&mut target[to.offset as usize..]);
    let source: &[Line] = cast_slice(&l1[from.offset as usize..]);
    let [band_step, strip_step] = to.fractal_steps().map(|bytes| bytes / size_of::<Fractal>());
    let (bands, strips) = (to.lines_and_length()[0].div_ceil(FRACTAL), to.strips());
    let transposes = (from.layout == Layout::Nz) != (to.layout == Layout::Nz);
    let lines = |strip: usize, first: usize| &source[strip * from.pitch as usize / BLOCK + first..];
    let fractal = |strip, first| lines(strip, first).first_chunk().expect("buffers end in slack");
    let square = |strip, first| lines(strip, first).first_chunk().expect("buffers end in slack");

    simd.enter(
        #[inline(always)]
        || {
            for band in 0..bands {
                for strip in 0..strips {
                    let target = &mut target[band * band_step + strip * strip_step];
                    match (transposes, from.dtype.bits()) {
                        (false, _) => *target = *fractal(strip, band * FRACTAL),
                        (true, 16) => {
                            *target = simd.transpose_halves(fractal(band, strip * FRACTAL))
                        }
                        (true, 8) => {
                            *target = transpose_bytes(simd, lines(band / 2, strip * 32), band % 2)
                        }
                        (true, 4) => {
                            *target = transpose_nibbles(lines(band / 4, strip * 64), band % 4)
                        }
                        (true, _) => {
                            // Sixteen lines come from two strips; the last band may have only one.
                            let second = (2 * band + 1).min(from.strips() - 1);
                            let squares = target.as_chunks_mut().0;
                            squares[0] = simd.transpose_square(square(2 * band, strip * 8));
                            squares[1] = simd.transpose_square(square(second, strip * 8));
                        }
                    }
                }
            }
        },
    );
}

/// Transposes the left or right half of 32 lines of bytes.
#[inline(always)]
fn transpose_bytes(simd: impl Simd, lines: &[Line], half: usize) -> Fractal {
    let mut pairs = [[0_u16; FRACTAL]; FRACTAL];
    for (pairs, [even, odd]) in pairs.iter_mut().zip(lines[..2 * FRACTAL].as_chunks().0) {
        let [even, odd] = [even, odd].map(|line| &line.as_chunks::<FRACTAL>().0[half]);
        for (col, pair) in pairs.iter_mut().enumerate() {
            *pair = u16::from_le_bytes([even[col], odd[col]]);
        }
    }
    simd.transpose_halves(&cast(pairs))
}

/// Transposes one quarter of 64 lines of 4-bit elements.
fn transpose_nibbles(lines: &[Line], quarter: usize) -> Fractal {
    std::array::from_fn(|col| {
        let at = |line: usize| nibble(&lines[line], quarter * FRACTAL + col).cast_unsigned() & 0xf;
        std::array::from_fn(|byte| at(2 * byte) | (at(2 * byte + 1) << 4))
    })
}

/// An image in L1 to its patches in L0A.
pub(super) fn patches(
    l0a: &mut [u8],
    to: &Local,
    l1: &[u8],
    from: &Local,
    window: Window,
    [row, col]: [u32; 2],
) {
    let target: &mut [Line] = cast_slice_mut(&mut l0a[to.offset as usize..]);
    let source: &[Line] = cast_slice(&l1[from.offset as usize..]);
    let [band_step, strip_step] = to.fractal_steps().map(|bytes| bytes / BLOCK);
    let width = to.dtype.per_block();
    for index in 0..to.strips() {
        let (strip, lines) = window.sources(row as usize, col as usize + index * width, width);
        for (pixel, line) in lines.take(to.rows()).enumerate() {
            // What is not staged is a hazard.
            let line = line.filter(|&line| line < from.rows() && strip < from.strips());
            target[pixel / FRACTAL * band_step + index * strip_step + pixel % FRACTAL] =
                line.map_or([0; BLOCK], |line| source[strip * from.pitch as usize / BLOCK + line]);
        }
    }
}

/// L1 to the bias table.
pub(super) fn bias(simd: impl Simd, table: &mut [u8], to: &Local, l1: &[u8], from: &Local) {
    let target = &mut table[to.offset as usize..][..to.dtype.bytes(to.cols())];
    let source = &l1[from.offset as usize..];
    if to.dtype == from.dtype {
        return target.copy_from_slice(&source[..target.len()]);
    }
    for (index, bytes) in target.chunks_mut(size_of::<Floats>()).enumerate() {
        let values = widen(simd, from.dtype, &source[from.dtype.bytes(index * FRACTAL)..]);
        Format::new(to.dtype, false).narrow(simd, values, bytes);
    }
}
