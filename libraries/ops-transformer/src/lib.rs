//! FlashAttention, rotary embeddings, the KV cache, mixtures of experts, and matrix multiplications
//! fused with collectives. Where ONNX has the same operator, the inputs, options and defaults
//! follow ONNX.
//!
//! ```
//! use catlass_runtime::boost_comm::{Options, Selection};
//! use catlass_runtime::{Device, Registry};
//!
//! let (mut registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
//! catlass_ops_transformer::register_all(&mut registry)?;
//!
//! let options = Options::new().with("head_dim", 1).with("is_causal", true);
//! let attention = registry.create_operation("FlashAttention", Selection::new(), options)?;
//! let zeros = npu.upload(&[0.0_f32; 2], [1, 1, 2, 1])?;
//! let values = npu.upload(&[2.0_f32, 4.0], [1, 1, 2, 1])?;
//! let y = attention.call(&mut npu, &[&zeros, &zeros, &values])?;
//! assert_eq!(npu.download::<f32>(&y)?, [2.0, 3.0]);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

mod attention;
mod cache;
mod mc2;
mod moe;
mod rope;

#[allow(dead_code, unused_imports, reason = "they are only included in others, never registered")]
mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use catlass_ops_base::SHIPPED;
use catlass_runtime::{Registry, Result};

/// Registers this crate's kernels as the library `ops-transformer`. On an error, none is
/// registered.
pub fn register_all(registry: &mut Registry) -> Result<()> {
    let kernels = [attention::KERNEL, cache::KERNEL, rope::KERNEL];
    let kernels = kernels
        .into_iter()
        .chain(moe::KERNELS)
        .chain(mc2::KERNELS)
        .map(|kernel| kernel.with_priority(SHIPPED));
    registry.register_op_library_variants("ops-transformer", env!("CARGO_PKG_VERSION"), kernels)
}
