//! Moves matrices between the host and the device a chunk at a time, as `f32`, so that no whole
//! second copy is ever needed.

use std::ops::Range;

use anyhow::{Result, bail};
use catlass_runtime::{DType, Device, Element, Tensor, bf16, f16};
use half::slice::HalfFloatSliceExt;

const CHUNK: usize = 1 << 18;

/// Views that cover a matrix in row-major order.
pub(super) fn chunks(matrix: &Tensor) -> impl Iterator<Item = Result<Tensor>> {
    let cut = |size: usize, step: usize| {
        (0..size).step_by(step).map(move |start| start..size.min(start + step))
    };
    let (rows, cols) = (matrix.shape()[0], matrix.shape()[1]);
    let view = |rows: &Range<usize>, cols| Ok(matrix.narrow(0, rows.clone())?.narrow(1, cols)?);
    let rows = cut(if cols == 0 { 0 } else { rows }, (CHUNK / cols.max(1)).max(1));
    rows.flat_map(move |rows| cut(cols, CHUNK).map(move |cols| view(&rows, cols)))
}

/// Rounds `values` to the chunk's type, in place too, and stores them.
pub(super) fn store(npu: &mut Device, chunk: &Tensor, values: &mut [f32]) -> Result<()> {
    fn narrowed<T: Element + Default>(
        npu: &mut Device,
        chunk: &Tensor,
        values: &mut [f32],
    ) -> Result<()>
    where
        [T]: HalfFloatSliceExt,
    {
        let mut halves = vec![T::default(); values.len()];
        halves.convert_from_f32_slice(values);
        halves.convert_to_f32_slice(values);
        Ok(npu.write(chunk, &halves)?)
    }
    match chunk.dtype() {
        DType::F32 => Ok(npu.write(chunk, values)?),
        DType::F16 => narrowed::<f16>(npu, chunk, values),
        DType::Bf16 => narrowed::<bf16>(npu, chunk, values),
        other => bail!("cannot store {other}"),
    }
}

/// A chunk's values, which `f32` holds exactly.
pub(super) fn fetch(npu: &mut Device, chunk: &Tensor) -> Result<Vec<f32>> {
    fn widened<T: Element>(npu: &mut Device, chunk: &Tensor) -> Result<Vec<f32>>
    where
        [T]: HalfFloatSliceExt,
    {
        Ok(npu.download::<T>(chunk)?.to_f32_vec())
    }
    match chunk.dtype() {
        DType::F32 => Ok(npu.download(chunk)?),
        DType::F16 => widened::<f16>(npu, chunk),
        DType::Bf16 => widened::<bf16>(npu, chunk),
        other => bail!("cannot fetch {other}"),
    }
}
