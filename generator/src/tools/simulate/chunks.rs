//! Moves tensors between the host and the device a chunk at a time, as `f64`, which holds every
//! type exactly. So no whole second copy is ever needed.

use anyhow::{Result, bail};
use catlass_runtime::{DType, Device, Element, Tensor, bf16, f8e4m3, f8e5m2, f16};

const CHUNK: usize = 1 << 18;

/// A multiple of the elements in a block of any type.
const WHOLE_BLOCKS: usize = 64;

/// Visits views that cover a tensor, with the last axis fastest.
pub(super) fn for_each_chunk(
    tensor: &Tensor,
    visit: &mut dyn FnMut(&Tensor) -> Result<()>,
) -> Result<()> {
    let (shape, elements) = (tensor.shape(), tensor.desc().elements());
    let Some(axis) = shape.iter().position(|&extent| extent > 1).filter(|_| elements > CHUNK)
    else {
        return if elements == 0 { Ok(()) } else { visit(tensor) };
    };
    let unit = if tensor.narrow(axis, 1..2).is_ok() { 1 } else { WHOLE_BLOCKS };
    let step = (CHUNK / (elements / shape[axis])).max(1).next_multiple_of(unit);
    (0..shape[axis]).step_by(step).try_for_each(|start| {
        let part = tensor.narrow(axis, start..shape[axis].min(start + step))?;
        if step == 1 { for_each_chunk(&part, visit) } else { visit(&part) }
    })
}

/// Rounds `values` to the chunk's type, in place too, and stores them. Integers must fit already.
pub(super) fn store(npu: &mut Device, chunk: &Tensor, values: &mut [f64]) -> Result<()> {
    fn rounded<T: Element + Into<f64>>(
        npu: &mut Device,
        chunk: &Tensor,
        values: &mut [f64],
        round: impl Fn(f64) -> T,
    ) -> Result<()> {
        let stored: Vec<T> = values.iter().map(|&value| round(value)).collect();
        values.iter_mut().zip(&stored).for_each(|(value, &stored)| *value = stored.into());
        Ok(npu.write(chunk, &stored)?)
    }
    match chunk.dtype() {
        DType::F32 | DType::Hf32 => rounded(npu, chunk, values, |value| value as f32),
        DType::F16 => rounded(npu, chunk, values, |value| f16::from_f32(round_to_odd(value))),
        DType::Bf16 => rounded(npu, chunk, values, |value| bf16::from_f32(round_to_odd(value))),
        DType::F8e4m3 => rounded(npu, chunk, values, |value| f8e4m3::from_f32(round_to_odd(value))),
        DType::F8e5m2 => rounded(npu, chunk, values, |value| f8e5m2::from_f32(round_to_odd(value))),
        DType::I32 => rounded(npu, chunk, values, |value| value as i32),
        DType::I8 | DType::I4 => rounded(npu, chunk, values, |value| value as i8),
    }
}

pub(super) fn fetch(npu: &mut Device, chunk: &Tensor) -> Result<Vec<f64>> {
    fn widened<T: Element + Into<f64>>(npu: &mut Device, chunk: &Tensor) -> Result<Vec<f64>> {
        Ok(npu.download::<T>(chunk)?.into_iter().map(Into::into).collect())
    }
    match chunk.dtype() {
        DType::F32 => widened::<f32>(npu, chunk),
        DType::F16 => widened::<f16>(npu, chunk),
        DType::Bf16 => widened::<bf16>(npu, chunk),
        DType::F8e4m3 => widened::<f8e4m3>(npu, chunk),
        DType::F8e5m2 => widened::<f8e5m2>(npu, chunk),
        DType::I32 => widened::<i32>(npu, chunk),
        DType::I8 => widened::<i8>(npu, chunk),
        other => bail!("cannot fetch {other}"),
    }
}

/// After this, rounding to a narrower type gives what rounding the original once would.
fn round_to_odd(exact: f64) -> f32 {
    let nearest = exact as f32;
    match f64::from(nearest).partial_cmp(&exact) {
        _ if nearest.to_bits() & 1 == 1 => nearest,
        Some(std::cmp::Ordering::Less) => nearest.next_up(),
        Some(std::cmp::Ordering::Greater) => nearest.next_down(),
        _ => nearest,
    }
}
