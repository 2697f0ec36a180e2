//! The `GroupedMatMul` for experts that no recipe serves.

use catlass_ops_base::{Op, floats, is_row_major, read_as};
use catlass_runtime::boost_comm::{Operands, Request, Tiling};
use catlass_runtime::kernel::gemm::GROUPED_MATMUL;
use catlass_runtime::{DType, Result};

use crate::kernels::{experts_bf16, experts_f16, experts_f32};

pub(super) const KERNEL: Op = Op::new("grouped_matmul", GROUPED_MATMUL, tile)
    .checking(|request| floats(&request.soc, request.inputs[..2].iter().chain([&request.output])))
    .fallback();

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (mut operands, [x, weights]) =
        (operands.clone(), [&operands.inputs[0], &operands.inputs[1].t()]);
    let kernel = match x.dtype() {
        DType::F16 => experts_f16::register::gemm(),
        DType::Bf16 => experts_bf16::register::gemm(),
        _ => experts_f32::register::gemm(),
    };
    operands.inputs[0] = read_as(tiling, x, x.shape(), is_row_major)?;
    operands.inputs[1] = read_as(tiling, weights, weights.shape(), is_row_major)?.t();
    tiling.include(&kernel, &operands, request.options.clone(), &[])
}
