//! Arithmetic, reductions and data movement. The operators' inputs, options and defaults follow
//! ONNX.
//!
//! ```
//! use catlass_runtime::{Device, Registry};
//!
//! let (mut registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
//! catlass_ops_math::register_all(&mut registry)?;
//!
//! let x = npu.upload(&[1.0_f32, 2.0, 3.0, 4.0], [2, 2])?;
//! let sums = registry.get_operation("ReduceSum")?.option("axes", [-1]).call(&mut npu, &[&x])?;
//! assert_eq!(npu.download::<f32>(&sums)?, [3.0, 7.0]);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

mod arithmetic;
mod gather;
mod integer;
mod movement;
mod reduce;

use catlass_ops_base::SHIPPED;
use catlass_runtime::{Registry, Result};

/// Registers this crate's kernels as the library `ops-math`. On an error, none is registered.
pub fn register_all(registry: &mut Registry) -> Result<()> {
    let kernels = [arithmetic::KERNELS, movement::KERNELS, reduce::KERNELS, &[gather::KERNEL]];
    let kernels = kernels.concat().into_iter().map(|kernel| kernel.with_priority(SHIPPED));
    registry.register_op_library_variants("ops-math", env!("CARGO_PKG_VERSION"), kernels)
}
