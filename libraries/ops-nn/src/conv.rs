//! `Conv2D` for any strides. The generated kernels take NHWC, and other layouts are converted.

use catlass_ops_base::{Op, copy, floats, write_as};
use catlass_runtime::boost_comm::{DataSlice, Operand, Operands, Request, Tiling};
use catlass_runtime::kernel::gemm::CONV2D;
use catlass_runtime::{DType, ImageLayout, Result, TensorDesc};

use crate::kernels::{conv_bf16, conv_f16, conv_f32};

pub(crate) const KERNEL: Op = Op::new("conv2d", CONV2D, tile).checking(check).fallback();

/// From [N, C, H, W] to the order of NHWC in memory, and back.
const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
const CHANNELS_SECOND: [usize; 4] = [0, 3, 1, 2];

fn check(request: &Request) -> Result<(), String> {
    floats(&request.soc, request.tensors())?;
    let dtype = request.output.dtype();
    let other = request.inputs.iter().find(|input| input.dtype() != dtype);
    other.map_or(Ok(()), |other| {
        Err(format!("it takes one type throughout, not {other} for {dtype}"))
    })
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (x, w) = (nhwc(tiling, &operands.inputs[0])?, nhwc(tiling, &operands.inputs[1])?);
    let kernel = match x.dtype() {
        DType::F16 => conv_f16::register::gemm(),
        DType::Bf16 => conv_bf16::register::gemm(),
        _ => conv_f32::register::gemm(),
    };
    let y = operands.output.permute(&CHANNELS_LAST)?;
    let dense = TensorDesc::new(y.dtype(), y.shape());
    write_as(tiling, &y, dense, TensorDesc::is_dense, |tiling, y| {
        let operands = Operands::new(&[&x, &w], &y.permute(&CHANNELS_SECOND)?);
        tiling.include(&kernel, &operands, request.options.clone(), &[])
    })
}

fn nhwc(tiling: &mut Tiling, images: &Operand) -> Result<Operand> {
    if images.permute(&CHANNELS_LAST)?.desc().is_dense() {
        return Ok(images.clone());
    }
    let slice = DataSlice::to_layout(images.desc(), ImageLayout::Nhwc)?.build()?;
    let converted = tiling.scratch(slice.converted().clone());
    copy(tiling, &converted, images).map(|()| converted)
}
