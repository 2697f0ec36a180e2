//! Converts Rust errors to Python exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use catlass_runtime::Error;
use catlass_runtime::boost_comm::Stage;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(catlass_npu._errors, NoKernelError);
pyo3::import_exception!(catlass_npu._errors, RecipeError);

/// A Python exception. `?` converts the other crates' errors into it.
pub(crate) struct Failure(PyErr);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_running = matches!(error, Error::Stage { stage: Stage::Execute, .. });
        let message = error.to_string();
        Self(match error.root() {
            Error::DeviceMemory { .. } | Error::Host { .. } => PyMemoryError::new_err(message),
            Error::NoKernel(_) | Error::Unsupported { .. } => NoKernelError::new_err(message),
            Error::Hazards(_) => PyRuntimeError::new_err(message),
            // The only values that a launch checks are indices.
            Error::Invalid(_) if is_running => PyIndexError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    }
}

impl From<catlass_gen::Error> for Failure {
    fn from(error: catlass_gen::Error) -> Self {
        Self(RecipeError::new_err(error.to_string()))
    }
}

/// Runs `work` without the GIL. A panic becomes a `RuntimeError`, which `except Exception` catches.
pub(crate) fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    py.detach(|| {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Err(PyRuntimeError::new_err(format!("a bug in catlass_npu: {text}")).into())
        })
    })
}
