//! Views of device memory, and the copies to and from the host.

use bytemuck::{cast_slice, try_cast_slice};
use catlass_runtime::{Element, for_element};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyTuple};

use crate::device::Device;
use crate::error::Result;

/// Calls a method for the host's type of the tensor's elements. Each 4-bit one has a byte there.
#[pyclass(module = "catlass_npu._native", frozen, from_py_object)]
#[derive(Clone)]
pub(crate) struct Tensor {
    #[pyo3(get)]
    pub device: Device,
    pub view: catlass_runtime::Tensor,
}

#[pymethods]
impl Tensor {
    #[getter]
    fn dtype(&self) -> &'static str {
        self.view.dtype().names()[0]
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.view.shape())
    }

    #[getter]
    fn is_dense(&self) -> bool {
        self.view.desc().is_dense()
    }

    fn permute(&self, axes: Vec<usize>) -> Result<Self> {
        Ok(self.sibling(self.view.permute(&axes)?))
    }

    /// `None` if the strides allow no view.
    fn reshape(&self, shape: Vec<usize>) -> Option<Self> {
        self.view.reshape(shape).ok().map(|view| self.sibling(view))
    }

    fn broadcast_to(&self, shape: Vec<usize>) -> Result<Self> {
        Ok(self.sibling(self.view.broadcast_to(shape)?))
    }

    fn slice(&self, axis: usize, start: usize, stop: usize, step: usize) -> Result<Self> {
        let part = self.view.narrow(axis, start..stop)?;
        Ok(self.sibling(if step == 1 { part } else { part.step_by(axis, step)? }))
    }

    fn as_hf32(&self) -> Self {
        self.sibling(self.view.as_hf32())
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.view.overlaps(&other.view)
    }

    fn is_same_view(&self, other: &Self) -> bool {
        self.view.is_same_view(&other.view)
    }

    /// Takes `bytes` because no other thread can change those while the GIL is released.
    fn write(&self, py: Python, data: &[u8]) -> Result<()> {
        for_element!(self.view.dtype(), Self::write_as(self, py, data))
    }

    fn read<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyByteArray>> {
        for_element!(self.view.dtype(), Self::read_as(self, py))
    }
}

impl Tensor {
    fn sibling(&self, view: catlass_runtime::Tensor) -> Self {
        Self { device: self.device.clone(), view }
    }

    fn write_as<T: Element>(&self, py: Python, data: &[u8]) -> Result<()> {
        let values = try_cast_slice::<u8, T>(data).map_err(|cause| {
            PyValueError::new_err(format!("the bytes are no {}: {cause}", T::DTYPE))
        })?;
        self.device.with(py, |npu| Ok(npu.write(&self.view, values)?))
    }

    fn read_as<'py, T: Element>(&self, py: Python<'py>) -> Result<Bound<'py, PyByteArray>> {
        // A broadcast view may stand for more than the host holds, and a failed allocation would abort.
        let desc = self.view.desc();
        Vec::<T>::new()
            .try_reserve_exact(desc.elements())
            .map_err(|_| PyMemoryError::new_err(format!("the host has no room for {desc}")))?;
        let values = self.device.with(py, |npu| Ok(npu.download::<T>(&self.view)?))?;
        let bytes: &[u8] = cast_slice(&values);
        Ok(PyByteArray::new_with(py, bytes.len(), |room| {
            room.copy_from_slice(bytes);
            Ok(())
        })?)
    }
}
