//! Handles to tensors in global memory.

use std::ops::Range;
use std::sync::Arc;

use catlass_base::{DType, Error, Order, Result, TensorDesc};

use super::footprint::Footprint;
use super::memory::Allocation;

/// A view of values in a device's memory. Clones and views share the values, and the memory is
/// freed with the last of them.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub(crate) allocation: Arc<Allocation>,
    /// In bytes.
    pub(crate) offset: usize,
    pub(crate) desc: TensorDesc,
    /// The bytes between the rows of the tensor that it is a view of. The model of L2 files lines by it.
    pub(super) pitch: Option<usize>,
}

impl Tensor {
    pub(super) fn new(allocation: Arc<Allocation>, offset: usize, desc: TensorDesc) -> Self {
        Self { allocation, offset, pitch: row_pitch(&desc), desc }
    }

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
        Ok(self.viewed_as(self.desc.permute(axes)?))
    }

    /// A view of the same elements in the same order, in another shape. It fails where the strides do
    /// not allow one.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.viewed_as(self.desc.reshape(shape)?))
    }

    /// A view that repeats elements to fill a shape, by NumPy's rule.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.viewed_as(self.desc.broadcast_to(shape)?))
    }

    /// A view of every `step`th index along one axis.
    pub fn step_by(&self, axis: usize, step: usize) -> Result<Self> {
        Ok(self.viewed_as(self.desc.step_by(axis, step)?))
    }

    /// A view of `f32` values as [`DType::Hf32`], which lets the router pick a kernel that rounds
    /// them. A tensor of another type stays as it is.
    #[must_use]
    pub fn as_hf32(&self) -> Self {
        self.viewed_as(self.desc.as_hf32())
    }

    /// A view of some indices along one axis. Nothing is copied.
    pub fn narrow(&self, axis: usize, indices: Range<usize>) -> Result<Self> {
        let (desc, skipped) = self.desc.narrow(axis, indices)?;
        Ok(Self { offset: self.offset + skipped, ..self.viewed_as(desc) })
    }

    /// A view of any type and strides, from `offset` bytes after our first element. It must start on
    /// one of its own elements, and end no later than we do.
    pub fn view_at(&self, offset: usize, desc: TensorDesc) -> Result<Self> {
        let end = desc.bytes()?.saturating_add(offset as u64);
        if desc.elements() > 0 && end > self.desc.bytes()? {
            return Err(Error::Invalid(format!("the view {desc} reaches past its tensor")));
        }
        let offset = if desc.elements() > 0 { self.offset + offset } else { 0 };
        if !offset.is_multiple_of(desc.dtype().bytes(1)) {
            return Err(Error::Invalid(format!("the view {desc} starts inside an element")));
        }
        Ok(Self { offset, ..self.viewed_as(desc) })
    }

    /// The same memory, for another tensor that is no larger and that will overwrite this one.
    pub fn reuse_as(&self, desc: TensorDesc) -> Result<Self> {
        Ok(Self { pitch: row_pitch(&desc), ..self.view_at(0, desc)? })
    }

    /// Whether the two are the same elements of the same memory, in the same shape.
    pub fn is_same_view(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.offset == other.offset
            && self.desc.is_like(&other.desc)
    }

    /// Whether the two may share a byte. It is exact for matrices.
    pub fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation) && {
            let (ours, theirs) = (self.footprint(), other.footprint());
            !(ours.is_empty() || theirs.is_empty()) && ours.overlap(&theirs).is_some()
        }
    }

    pub(super) fn footprint(&self) -> Footprint {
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
        Self { allocation: self.allocation.clone(), offset: self.offset, desc, pitch: self.pitch }
    }
}

/// In bytes; a strip counts as a row. A long vector is given rows, since a patch of L2 for each of its lines would be slow.
pub(super) fn row_pitch(desc: &TensorDesc) -> Option<usize> {
    const LONG_VECTOR: usize = 1 << 20;
    const ITS_ROW: usize = 1 << 13;
    if let Some(axis) = desc.blocked_axis() {
        return Some(desc.dtype().bytes(desc.strides()[axis]));
    }
    let axes = desc.shape().iter().zip(desc.strides());
    let pitch = axes
        .filter(|&(&extent, &stride)| extent > 1 && stride > 1)
        .map(|(_, &stride)| stride)
        .min();
    let pitch = pitch.or((desc.elements() > LONG_VECTOR).then_some(ITS_ROW));
    pitch.map(|pitch| desc.dtype().bytes(pitch))
}
