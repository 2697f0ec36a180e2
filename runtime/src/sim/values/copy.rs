//! The copies from global memory, and those on the way back to it.

use bytemuck::{cast, cast_slice};
use catlass_base::space::BLOCK;
use catlass_base::{DType, FRACTAL, Layout, Order};

use super::convert::{Format, lanes, put};
use super::simd::{Floats, Simd};
use crate::sim::isa::Activation;
use crate::sim::view::{Global, Local};

/// Rows to rows, zN to rows, and fractals to fractals of the same layout.
pub(super) fn copy_in(target: &mut [u8], to: &Local, source: &[u8], from: &Global) {
    let (runs, pitch) = (from.footprint(), to.pitch as usize);
    let target = &mut target[to.offset as usize..];
    for index in 0..runs.count {
        let run = &source[runs.start + index * runs.pitch..][..runs.run];
        if from.order == Order::Zn && to.layout == Layout::Rows {
            for (row, block) in run.chunks_exact(BLOCK).enumerate() {
                target[row * pitch + index * BLOCK..][..BLOCK].copy_from_slice(block);
            }
        } else {
            target[index * pitch..][..runs.run].copy_from_slice(run);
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

/// L0C to rows that lie `pitch` bytes apart.
pub(super) fn drain(
    simd: impl Simd,
    (target, pitch): (&mut [u8], usize),
    format: Format,
    l0c: &[u8],
    from: &Local,
    activation: Activation,
) {
    let sums: &[Floats] = cast_slice(&l0c[from.offset as usize..]);
    let (strip, dtype) = (from.pitch as usize / size_of::<Floats>(), format.dtype);
    let floor = if activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY };
    simd.enter(
        #[inline(always)]
        || {
            for row in 0..from.rows() {
                let bytes = &mut target[row * pitch..][..dtype.bytes(from.cols())];
                for (index, bytes) in bytes.chunks_mut(dtype.bytes(FRACTAL)).enumerate() {
                    let sums = &sums[index * strip + row];
                    if dtype == DType::I32 {
                        let sums: [i32; FRACTAL] = cast(*sums);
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
