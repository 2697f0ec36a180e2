//! `catlass_npu._native`: devices, tensors and the registry, for Python.
//!
//! NumPy's rules are all on the Python side, and `python/catlass_npu/_native.pyi` describes this one.
//! Whatever may take long or wait for a device runs without the GIL.

#![cfg(feature = "python")]

mod call;
mod device;
mod epilogue;
mod error;
mod record;
mod registry;
mod startup;
mod tensor;
mod tools;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        call::call,
        device::{Device, socs},
        registry::{load_recipes, operators, set_loss_scale, signature},
        tensor::Tensor,
        tools::run_tool,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
