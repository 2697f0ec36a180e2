//! Handles to tensors in global memory, and the copies between them and the host.

use std::ops::Range;
use std::sync::Arc;

use half::{bf16, f16};

use super::footprint::Footprint;
use super::memory::Allocation;
use crate::{DType, Error, Order, Result, TensorDesc};

/// A host type that tensors can hold.
pub trait Element: bytemuck::Pod + sealed::Sealed {
    /// Its type on the device.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($host:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $host {}
        impl Element for $host {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(f32 => F32, f16 => F16, bf16 => Bf16);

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

    /// A view of some indices along one axis. Nothing is copied.
    pub fn narrow(&self, axis: usize, indices: Range<usize>) -> Result<Self> {
        let inside = |&extent| indices.start <= indices.end && indices.end <= extent;
        if !self.shape().get(axis).is_some_and(inside) {
            return Err(Error::Invalid(format!("{} has no {indices:?} on axis {axis}", self.desc)));
        }
        let mut view = self.viewed_as(self.desc.with_extent(axis, indices.len()));
        if view.desc.elements() > 0 {
            view.offset += self.dtype().bytes(indices.start * self.desc.strides()[axis]);
        }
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
                let pitch = bytes(desc.pitch(Order::RowMajor)?);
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

    /// Stores `values`, given with the last axis fastest.
    pub(crate) fn scatter<T: Element>(&self, values: &[T]) -> Result<()> {
        self.expect::<T>()?;
        if values.len() != self.desc.elements() {
            let (desc, wanted, given) = (&self.desc, self.desc.elements(), values.len());
            return Err(Error::Invalid(format!("{desc} takes {wanted} values, not {given}")));
        }
        let (mut stored, mut written) = (self.allocation.values_mut(), self.allocation.written());
        let stored: &mut [T] = bytemuck::cast_slice_mut(&mut stored);
        self.for_each_line(|line| {
            if line.host_step == 1 {
                stored[line.stored()].copy_from_slice(&values[line.host..][..line.count]);
            } else {
                let values = values[line.host..].iter().step_by(line.host_step);
                stored[line.stored()].iter_mut().zip(values).for_each(|(to, from)| *to = *from);
            }
            written.insert(line.bytes::<T>());
        });
        Ok(())
    }

    /// The values, with the last axis fastest.
    pub(crate) fn gather<T: Element>(&self) -> Result<Vec<T>> {
        self.expect::<T>()?;
        let (stored, written) = (self.allocation.values(), self.allocation.written());
        let stored: &[T] = bytemuck::cast_slice(&stored);
        let mut values = vec![T::zeroed(); self.desc.elements()];
        let mut gap = None;
        self.for_each_line(|line| {
            gap = gap.or_else(|| written.first_gap(line.bytes::<T>()));
            if line.host_step == 1 {
                values[line.host..][..line.count].copy_from_slice(&stored[line.stored()]);
            } else {
                let values = values[line.host..].iter_mut().step_by(line.host_step);
                values.zip(&stored[line.stored()]).for_each(|(to, from)| *to = *from);
            }
        });
        match gap {
            None => Ok(values),
            Some(byte) => Err(Error::Invalid(format!(
                "nothing has written byte {} of {}",
                byte - self.offset,
                self.desc
            ))),
        }
    }

    fn expect<T: Element>(&self) -> Result<()> {
        if T::DTYPE == self.dtype() {
            return Ok(());
        }
        Err(Error::Invalid(format!("the tensor holds {}, not {}", self.dtype(), T::DTYPE)))
    }

    /// Visits the tensor in runs that are contiguous on the device.
    fn for_each_line(&self, mut visit: impl FnMut(Line)) {
        if self.desc.elements() == 0 {
            return;
        }
        let (shape, strides) = (self.shape(), self.desc.strides());
        let host = TensorDesc::new(self.dtype(), shape);
        let along = (0..shape.len()).rfind(|&axis| strides[axis] == 1 && shape[axis] > 1);
        let (count, host_step) = along.map_or((1, 1), |axis| (shape[axis], host.strides()[axis]));
        for mut number in 0..self.desc.elements() / count {
            let start = self.offset * 8 / self.dtype().bits();
            let mut line = Line { start, count, host: 0, host_step };
            for axis in (0..shape.len()).rev().filter(|&axis| Some(axis) != along) {
                line.start += number % shape[axis] * strides[axis];
                line.host += number % shape[axis] * host.strides()[axis];
                number /= shape[axis];
            }
            visit(line);
        }
    }
}

/// `count` elements from `start` on the device, which lie `host_step` apart from `host` on the host.
struct Line {
    start: usize,
    count: usize,
    host: usize,
    host_step: usize,
}

impl Line {
    fn stored(&self) -> Range<usize> {
        self.start..self.start + self.count
    }

    fn bytes<T>(&self) -> Range<usize> {
        self.start * size_of::<T>()..(self.start + self.count) * size_of::<T>()
    }
}
