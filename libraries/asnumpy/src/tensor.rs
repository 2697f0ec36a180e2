//! Views of device memory, and the copies to and from the host.

use bytemuck::{PodCastError, try_cast_slice, try_cast_slice_mut};
use catlass_runtime::{Element, for_element};
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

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

    fn write(&self, py: Python, data: PyReadonlyArray1<u8>) -> Result<()> {
        let bytes = data.as_slice().map_err(PyErr::from)?;
        for_element!(self.view.dtype(), Self::write_as(self, py, bytes))
    }

    fn read_into(&self, py: Python, mut room: PyReadwriteArray1<u8>) -> Result<()> {
        let bytes = room.as_slice_mut().map_err(PyErr::from)?;
        for_element!(self.view.dtype(), Self::read_as(self, py, bytes))
    }
}

impl Tensor {
    fn sibling(&self, view: catlass_runtime::Tensor) -> Self {
        Self { device: self.device.clone(), view }
    }

    fn write_as<T: Element>(&self, py: Python, bytes: &[u8]) -> Result<()> {
        // An empty array may have any address.
        let values = if bytes.is_empty() {
            &[]
        } else {
            try_cast_slice::<u8, T>(bytes).map_err(misfit::<T>)?
        };
        self.device.with(py, |npu| Ok(npu.write(&self.view, values)?))
    }

    fn read_as<T: Element>(&self, py: Python, bytes: &mut [u8]) -> Result<()> {
        let values = if bytes.is_empty() {
            &mut []
        } else {
            try_cast_slice_mut::<u8, T>(bytes).map_err(misfit::<T>)?
        };
        self.device.with(py, |npu| Ok(npu.read(&self.view, values)?))
    }
}

fn misfit<T: Element>(cause: PodCastError) -> PyErr {
    PyValueError::new_err(format!("the bytes are no {}: {cause}", T::DTYPE))
}
