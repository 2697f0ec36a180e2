//! Handles to tensors in global memory.

use std::ops::Range;
use std::sync::Arc;

use super::footprint::Footprint;
use super::memory::Allocation;
use crate::{DType, Error, Order, Result, TensorDesc};

/// A view of values in a device's memory. Clones and views share the values, and the memory is
/// freed with the last of them.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub(crate) allocation: Arc<Allocation>,
    /// In bytes.
    pub(crate) offset: usize,
    pub(crate) desc: TensorDesc,
}

impl Tensor {
    /// The type, shape and strides.
    pub fn desc(&self) -> &TensorDesc {
        &self.desc
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.desc.dtype()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.desc.shape()
    }

    /// A view with the last two axes swapped. Nothing is copied.
    #[must_use]
    pub fn t(&self) -> Self {
        self.viewed_as(self.desc.t())
    }

    /// A view whose axes are these of ours, in turn. NHWC data becomes [N, C, H, W] by `[0, 3, 1, 2]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape().len();
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            return Err(Error::Invalid(format!(
                "{axes:?} is no order of the axes of {}",
                self.desc
            )));
        }
        Ok(self.viewed_as(self.desc.permuted(axes)))
    }

    /// A view of `f32` values as [`DType::Hf32`], which lets the router pick a kernel that rounds
    /// them. A tensor of another type stays as it is.
    #[must_use]
    pub fn as_hf32(&self) -> Self {
        let dtype = if self.dtype() == DType::F32 { DType::Hf32 } else { self.dtype() };
        self.viewed_as(TensorDesc { dtype, ..self.desc.clone() })
    }

    /// A view of some indices along one axis. Nothing is copied.
    pub fn narrow(&self, axis: usize, indices: Range<usize>) -> Result<Self> {
        let inside = |&extent| indices.start <= indices.end && indices.end <= extent;
        if !self.shape().get(axis).is_some_and(inside) {
            return Err(Error::Invalid(format!("{} has no {indices:?} on axis {axis}", self.desc)));
        }
        let mut view = self.viewed_as(self.desc.with_extent(axis, indices.len()));
        if view.desc.elements() == 0 {
            return Ok(view);
        }
        let unit = if self.desc.blocked == Some(axis) { self.dtype().per_block() } else { 1 };
        let skipped = indices.start / unit * self.desc.strides()[axis];
        let ends_whole = indices.end.is_multiple_of(unit) || indices.end == self.shape()[axis];
        if !(indices.start.is_multiple_of(unit)
            && ends_whole
            && skipped.is_multiple_of(self.dtype().per_byte()))
        {
            let desc = &self.desc;
            return Err(Error::Invalid(format!(
                "{indices:?} on axis {axis} cuts a byte or a block of {desc}"
            )));
        }
        view.offset += self.dtype().bytes(skipped);
        Ok(view)
    }

    pub(crate) fn is_same_view(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && (self.offset, &self.desc) == (other.offset, &other.desc)
    }

    /// Whether the two may share a byte. It is exact for matrices.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.footprint(), other.footprint());
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && !(ours.is_empty() || theirs.is_empty())
            && ours.overlap(&theirs).is_some()
    }

    fn footprint(&self) -> Footprint {
        let (start, bytes) = (self.offset, |count| self.dtype().bytes(count));
        [self.desc.clone(), self.desc.t()]
            .into_iter()
            .find_map(|desc| {
                let pitch = bytes(desc.pitch(Order::RowMajor).filter(|_| desc.shape().len() == 2)?);
                Some(Footprint {
                    start,
                    run: bytes(desc.shape()[1]),
                    count: desc.shape()[0],
                    pitch,
                })
            })
            .unwrap_or_else(|| {
                let run = self.desc.bytes().unwrap_or(0) as usize;
                Footprint { start, run, count: 1, pitch: run }
            })
    }

    pub(crate) fn viewed_as(&self, desc: TensorDesc) -> Self {
        Self { allocation: self.allocation.clone(), offset: self.offset, desc }
    }
}
