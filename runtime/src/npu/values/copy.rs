//! The copies between global memory and the buffers, and among the buffers.

use bytemuck::{cast_slice, cast_slice_mut};

use super::convert::{lanes, narrow, widen};
use super::simd::{Floats, Fractal, Line, Simd};
use crate::DType;
use crate::npu::isa::Activation;
use crate::npu::space::{BLOCK, FRACTAL, Layout};
use crate::npu::view::{Global, Local};

/// Global memory to L1 or UB.
pub(super) fn copy_in(
    simd: impl Simd,
    target: &mut [u8],
    to: &Local,
    source: &[u8],
    from: &Global,
) {
    let rows = from.footprint();
    let line = |index: usize| &source[rows.start + index * rows.pitch..][..rows.run];
    let (target, pitch) = (&mut target[to.offset as usize..], to.pitch as usize);
    if to.layout == Layout::Rows {
        for index in 0..rows.count {
            target[index * pitch..][..rows.run].copy_from_slice(line(index));
        }
        return;
    }

    // Strips lie a power of two apart and fight for one cache set, so fill whole cache lines.
    const TOGETHER: usize = 4;
    const PREFETCH_LINES: usize = 8;
    let (blocks, strip) = (target.as_chunks_mut::<BLOCK>().0, pitch / BLOCK);
    simd.enter(
        #[inline(always)]
        || {
            let mut first = 0;
            while first + TOGETHER <= rows.count {
                let ahead = first + PREFETCH_LINES;
                for index in ahead..rows.count.min(ahead + TOGETHER) {
                    line(index).iter().step_by(64).for_each(|byte| simd.prefetch(byte));
                }
                let lines = [line(first), line(first + 1), line(first + 2), line(first + 3)];
                scatter_lines::<TOGETHER>(&mut blocks[first..], strip, lines);
                first += TOGETHER;
            }
            for index in first..rows.count {
                scatter_lines(&mut blocks[index..], strip, [line(index)]);
            }
        },
    );
}

/// Deals neighbouring lines out to their strips, and fills their tails with zeros.
#[inline(always)]
fn scatter_lines<const N: usize>(blocks: &mut [Line], strip: usize, lines: [&[u8]; N]) {
    let (whole, tail) = (lines[0].len() / BLOCK, lines[0].len() % BLOCK);
    for index in 0..whole {
        for (block, line) in blocks[index * strip..][..N].iter_mut().zip(lines) {
            *block = line.as_chunks().0[index];
        }
    }
    if tail > 0 {
        for (block, line) in blocks[whole * strip..][..N].iter_mut().zip(lines) {
            *block = [0; BLOCK];
            block[..tail].copy_from_slice(&line[whole * BLOCK..]);
        }
    }
}

/// UB to packed rows.
pub(super) fn copy_out(target: &mut [u8], ub: &[u8], from: &Local) {
    let rows = from.footprint();
    for (index, row) in target.chunks_exact_mut(rows.run).enumerate() {
        row.copy_from_slice(&ub[rows.start + index * rows.pitch..][..rows.run]);
    }
}

/// L1 to L0A or L0B, transposing each fractal if the two are contiguous in different directions.
pub(super) fn load_fractals(
    simd: impl Simd,
    target: &mut [u8],
    to: &Local,
    l1: &[u8],
    from: &Local,
) {
    let target: &mut [Fractal] = cast_slice_mut(&mut target[to.offset as usize..]);
    let source: &[Line] = cast_slice(&l1[from.offset as usize..]);
    let [band_step, strip_step] = to.fractal_steps().map(|bytes| bytes / size_of::<Fractal>());
    let (bands, strips) = (to.lines_and_length()[0].div_ceil(FRACTAL), to.strips());
    let transposes = (from.layout == Layout::Nz) != (to.layout == Layout::Nz);
    let lines = |strip: usize, first: usize| &source[strip * from.pitch as usize / BLOCK + first..];
    let fractal = |strip, first| lines(strip, first).first_chunk().expect("buffers end in slack");

    simd.enter(
        #[inline(always)]
        || {
            for band in 0..bands {
                for strip in 0..strips {
                    let target = &mut target[band * band_step + strip * strip_step];
                    *target = match (transposes, from.dtype.bits()) {
                        (false, _) => *fractal(strip, band * FRACTAL),
                        (true, 16) => simd.transpose_halves(fractal(band, strip * FRACTAL)),
                        (true, _) => {
                            // Sixteen lines come from two strips; the last band may have only one.
                            let second = (2 * band + 1).min(from.strips() - 1);
                            transpose_squares(
                                simd,
                                lines(2 * band, strip * 8),
                                lines(second, strip * 8),
                            )
                        }
                    };
                }
            }
        },
    );
}

/// Transposes two 8 × 8 squares of four-byte elements, and stacks them.
#[inline(always)]
fn transpose_squares(simd: impl Simd, upper: &[Line], lower: &[Line]) -> Fractal {
    let mut stacked = [[0; BLOCK]; FRACTAL];
    stacked[..8].copy_from_slice(&upper[..8]);
    stacked[8..].copy_from_slice(&lower[..8]);
    let side_by_side = simd.transpose_words(&stacked);
    for (index, line) in stacked.iter_mut().enumerate() {
        *line = side_by_side[index % 8 * 2 + index / 8];
    }
    stacked
}

/// L1 to the bias table.
pub(super) fn load_bias(simd: impl Simd, table: &mut [u8], to: &Local, l1: &[u8], from: &Local) {
    let target = &mut table[to.offset as usize..][..to.dtype.bytes(to.cols())];
    for (index, bytes) in target.chunks_mut(size_of::<Floats>()).enumerate() {
        let source = &l1[from.offset as usize + from.dtype.bytes(index * FRACTAL)..];
        narrow(simd, to.dtype, widen(simd, from.dtype, source), bytes);
    }
}

/// L0C to packed rows of `dtype`.
pub(super) fn fixpipe(
    simd: impl Simd,
    target: &mut [u8],
    dtype: DType,
    l0c: &[u8],
    from: &Local,
    activation: Activation,
) {
    let sums: &[Floats] = cast_slice(&l0c[from.offset as usize..]);
    let strip = from.pitch as usize / size_of::<Floats>();
    let floor = if activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY };
    simd.enter(
        #[inline(always)]
        || {
            for (row, bytes) in target.chunks_exact_mut(dtype.bytes(from.cols())).enumerate() {
                for (index, bytes) in bytes.chunks_mut(dtype.bytes(FRACTAL)).enumerate() {
                    let sums = &sums[index * strip + row];
                    let values = lanes(|lane| if sums[lane] < floor { floor } else { sums[lane] });
                    narrow(simd, dtype, values, bytes);
                }
            }
        },
    );
}
