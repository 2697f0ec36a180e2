//! The process's simulated devices. There is one per chip, shared by all threads under a lock.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use catlass_runtime::{Soc, TensorDesc};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::tensor::Tensor;

static DEVICES: Mutex<Vec<Device>> = Mutex::new(Vec::new());

/// The id of the process that started the simulator's threads.
static PROCESS: OnceLock<u32> = OnceLock::new();

/// A simulated NPU, given by a chip name or the path of a SoC file. Naming the same chip twice
/// gives the same device.
#[pyclass(module = "catlass_npu", frozen, eq, hash)]
#[derive(Clone)]
pub(crate) struct Device {
    soc: Soc,
    npu: Arc<Mutex<catlass_runtime::Device>>,
}

impl Device {
    /// Locks the device and runs `work` on it, both without the GIL.
    pub fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut catlass_runtime::Device) -> Result<T> + Send,
    ) -> Result<T> {
        // A forked child does not inherit the simulator's threads, so a launch would hang.
        if *PROCESS.get_or_init(std::process::id) != std::process::id() {
            let advice = "the simulator cannot run in a fork of a process that has used it; \
                start processes with `spawn` or `forkserver`";
            return Err(PyRuntimeError::new_err(advice).into());
        }
        detached(py, || work(&mut self.npu.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, soc: PathBuf) -> Result<Self> {
        detached(py, || {
            let is_file = soc.extension().is_some() || soc.components().count() > 1;
            let soc =
                if is_file { Soc::from_file(soc) } else { Soc::named(&soc.to_string_lossy()) }?;
            let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(known) = devices.iter().find(|device| device.soc == soc) {
                return Ok(known.clone());
            }
            let npu = Arc::new(Mutex::new(catlass_runtime::Device::with_soc(soc.clone())));
            Ok(devices.push_mut(Self { soc, npu }).clone())
        })
    }

    /// The chip's name.
    #[getter]
    fn name(&self) -> &str {
        self.soc.name()
    }

    /// The size of the device's memory, in bytes.
    #[getter]
    fn memory_capacity(&self) -> u64 {
        self.soc.hbm_bytes()
    }

    /// The device memory in use, in bytes.
    #[getter]
    fn memory_used(&self, py: Python) -> Result<u64> {
        self.with(py, |npu| Ok(npu.memory().used))
    }

    /// The total simulated time of everything the device has run, in microseconds.
    #[getter]
    fn simulated_us(&self, py: Python) -> Result<f64> {
        self.with(py, |npu| Ok(npu.elapsed_us()))
    }

    /// Empties L2, so that the next operator starts cold.
    fn flush_cache(&self, py: Python) -> Result<()> {
        self.with(py, |npu| {
            npu.flush_cache();
            Ok(())
        })
    }

    /// Allocates a dense, uninitialised tensor.
    #[pyo3(name = "_empty")]
    fn empty(&self, py: Python, dtype: &str, shape: Vec<usize>) -> Result<Tensor> {
        let view = self.with(py, |npu| Ok(npu.empty(TensorDesc::new(dtype.parse()?, shape))?))?;
        Ok(Tensor { device: self.clone(), view })
    }

    fn __repr__(&self) -> String {
        format!("Device('{}')", self.name())
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.npu, &other.npu)
    }
}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.npu).hash(hasher);
    }
}

/// Returns the names of the built-in chips.
#[pyfunction]
pub(crate) fn socs() -> Vec<&'static str> {
    Soc::names().collect()
}
