//! The copies between global memory and the buffers, and among the buffers.

use bytemuck::{cast_slice, cast_slice_mut};

use super::convert::{lanes, narrow, widen};
use super::simd::{Floats, Fractal, Line, Simd};
use crate::DType;
use crate::npu::isa::Activation;
use crate::npu::space::{BLOCK, FRACTAL, Layout};
use crate::npu::view::{Global, Local};

/// Global memory to plain rows in L1 or UB.
pub(super) fn copy_rows_in(target: &mut [u8], to: &Local, source: &[u8], from: &Global) {
    let rows = from.footprint();
    for index in 0..rows.count {
        let row = &source[rows.start + index * rows.pitch..][..rows.run];
        target[to.offset as usize + index * to.pitch as usize..][..rows.run].copy_from_slice(row);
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
