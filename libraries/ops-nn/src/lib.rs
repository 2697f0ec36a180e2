//! Generic matrix multiplications and convolutions, normalisations and activations. The operators'
//! inputs, options and defaults follow ONNX.
//!
//! ```
//! use catlass_runtime::{Device, Fused, Registry};
//!
//! let (mut registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
//! catlass_ops_nn::register_all(&mut registry)?;
//!
//! let x = npu.upload(&[1.0_f32, -2.0], [2, 1])?;
//! let matmul = registry.get_operation("MatMul")?.epilogue([Fused::Relu]);
//! let y = matmul.call(&mut npu, &[&x, &x.t()])?;
//! assert_eq!(npu.download::<f32>(&y)?, [1.0, 0.0, 0.0, 4.0]);
//! assert_eq!(registry.fallbacks(), 1);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

mod activation;
mod conv;
mod epilogue;
mod gemm;
mod matmul;
mod normalise;
mod rows;
mod widen;

#[allow(dead_code, unused_imports, reason = "they are only included in others, never registered")]
mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use catlass_ops_base::SHIPPED;
use catlass_runtime::boost_comm::Library;
use catlass_runtime::{Registry, Result};

/// Registers this crate's kernels as the library `ops-nn`. On an error, none is registered.
pub fn register_all(registry: &mut Registry) -> Result<()> {
    let products = [matmul::KERNEL, gemm::KERNEL, conv::KERNEL, epilogue::KERNEL];
    let kernels = [&products, activation::KERNELS, normalise::KERNELS].concat();
    let kernels = kernels.into_iter().map(|kernel| kernel.with_priority(SHIPPED));
    registry
        .register_op_library(Library::new("ops-nn", env!("CARGO_PKG_VERSION"))?.with_all(kernels))
}
