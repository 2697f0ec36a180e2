//! A third-party operator. Its author writes shape inference, a support check and a tiling
//! function. A framework then requests the operator by name, and needs to know nothing else about
//! this crate.
//!
//! ```
//! use catlass_runtime::{Device, Registry, f16};
//!
//! let (mut registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
//! custom_quant::register_all(&mut registry)?;
//!
//! let x = npu.upload(&[f16::ONE, f16::ONE], [1, 2])?;
//! let (weight, scale) = (npu.upload(&[3_i8, 5], [1, 2])?, npu.upload(&[0.25_f32], [1])?);
//! let y = registry.get_operation("W8A16Quant")?.call(&mut npu, &[&x, &weight, &scale])?;
//! assert_eq!(npu.download::<f16>(&y)?, [f16::from_f32(2.0)]);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

use catlass_runtime::boost_comm::{
    Kernel, Library, OpType, Operands, Options, Request, Signature, Tiling,
};
use catlass_runtime::{DType, Registry, Result, Step, TensorDesc};

pub mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// `x × weightᵀ`, where each row of the n × k `i8` weight has its own `f32` scale.
pub const W8A16_QUANT: Signature =
    Signature::new("W8A16Quant", OpType::Custom, &["x", "weight", "scale"], infer);

/// Registers the library `custom_quant`.
pub fn register_all(registry: &mut Registry) -> Result<()> {
    registry
        .register_op_library(Library::new("custom_quant", env!("CARGO_PKG_VERSION"))?.with(W8A16))
}

fn infer(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    let (x, weight, scale) = (&inputs[0], &inputs[1], &inputs[2]);
    match (x.shape(), weight.shape()) {
        (&[m, k], &[n, depth]) if k == depth && scale.shape() == [n] => {
            Ok(TensorDesc::new(x.dtype(), [m, n]))
        }
        _ => {
            Err(format!("the inputs must be [m, k], [n, k] and [n], not {x}, {weight} and {scale}"))
        }
    }
}

struct W8A16;

impl Kernel for W8A16 {
    fn name(&self) -> &str {
        "w8a16"
    }

    fn signature(&self) -> Signature {
        W8A16_QUANT
    }

    fn priority(&self) -> i32 {
        2
    }

    /// Tries the tiling, since the generated kernel already checks the chip, types and strides.
    fn supports(&self, request: &Request) -> Result<(), String> {
        Tiling::attempt(self, request)
    }

    fn tile(&self, _: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
        let (x, weight, scale) = (&operands.inputs[0], &operands.inputs[1], &operands.inputs[2]);
        let kernel = match x.dtype() {
            DType::Bf16 => kernels::from_bf16::register::gemm(),
            _ => kernels::from_f16::register::gemm(),
        };
        let product = Operands::new(&[x, &weight.t()], &operands.output).input("col_scale", scale);
        tiling.include(&kernel, &product, Options::new(), &[Step::ColScale])
    }
}
