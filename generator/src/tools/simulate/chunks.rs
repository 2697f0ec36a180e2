//! Moves tensors between the host and the device a chunk at a time, as `f64`, which holds every
//! type exactly. So no whole second copy is ever needed.

use catlass_runtime::{Device, Element, Tensor, for_element};

use crate::tools::error::Result;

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
    fn rounded<T: Element>(npu: &mut Device, chunk: &Tensor, values: &mut [f64]) -> Result<()> {
        let stored: Vec<T> = values.iter().map(|&value| T::nearest(value)).collect();
        values.iter_mut().zip(&stored).for_each(|(value, &stored)| *value = stored.to_f64());
        Ok(npu.write(chunk, &stored)?)
    }
    for_element!(chunk.dtype(), rounded(npu, chunk, values))
}

pub(super) fn fetch(npu: &mut Device, chunk: &Tensor) -> Result<Vec<f64>> {
    fn widened<T: Element>(npu: &mut Device, chunk: &Tensor) -> Result<Vec<f64>> {
        Ok(npu.download::<T>(chunk)?.into_iter().map(T::to_f64).collect())
    }
    for_element!(chunk.dtype(), widened(npu, chunk))
}
