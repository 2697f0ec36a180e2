//! `Conv2D` for any strides, with groups and a bias. The generated kernels take NHWC, so other
//! layouts are converted.

use catlass_ops_base::{Op, copy, floats, write_as};
use catlass_runtime::boost_comm::{DataSlice, Operand, Operands, Request, Tiling};
use catlass_runtime::kernel::gemm::{CONV2D, Gemm};
use catlass_runtime::{DType, ImageLayout, Result, Step, TensorDesc};

use crate::epilogue::{self, saturates};
use crate::kernels::*;

pub(crate) const KERNEL: Op = Op::new("conv2d", CONV2D, tile).checking(check).fallback();

/// The permutations from [N, C, H, W] to NHWC order, and back.
const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
const CHANNELS_SECOND: [usize; 4] = [0, 3, 1, 2];

fn check(request: &Request) -> Result<(), String> {
    floats(&request.soc, request.tensors())?;
    let [x, w] = [0, 1].map(|index| request.inputs[index].dtype());
    (x == w)
        .then_some(())
        .ok_or_else(|| format!("it needs x and w of the same type, not {x} and {w}"))
}

/// The generated kernel for these input and output types, if there is one.
fn kernel(dtype: DType, output: DType, has_bias: bool) -> Option<Gemm> {
    use DType::*;
    Some(match (dtype, output, has_bias) {
        (F16, F16, false) => conv_f16::register::gemm(),
        (F16, F16, true) => conv_bias_f16::register::gemm(),
        (F16, F32, false) => conv_f16_to_f32::register::gemm(),
        (Bf16, Bf16, false) => conv_bf16::register::gemm(),
        (Bf16, Bf16, true) => conv_bias_bf16::register::gemm(),
        (Bf16, F32, false) => conv_bf16_to_f32::register::gemm(),
        (F32, F32, false) => conv_f32::register::gemm(),
        (F32, F32, true) => conv_bias_f32::register::gemm(),
        _ => return None,
    })
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (x, w) = (nhwc(tiling, &operands.inputs[0])?, nhwc(tiling, &operands.inputs[1])?);
    let (y, bias) = (operands.output.permute(&CHANNELS_LAST)?, operands.named_input("b"));
    let direct = kernel(x.dtype(), y.dtype(), bias.is_some()).filter(|_| !saturates(request));
    if let Some(kernel) = direct {
        let bias = bias.map(|bias| dense_f32(tiling, bias)).transpose()?;
        let dense = TensorDesc::new(y.dtype(), y.shape());
        return write_as(tiling, &y, dense, TensorDesc::is_dense, |tiling, y| {
            convolve(tiling, request, &kernel, [y, &x, &w], bias.as_ref())
        });
    }

    let kernel = kernel(x.dtype(), DType::F32, false).expect("each float has one that gives f32");
    let accumulator = tiling.scratch(TensorDesc::new(DType::F32, y.shape()));
    convolve(tiling, request, &kernel, [&accumulator, &x, &w], None)?;
    let last =
        bias.into_iter().fold(Operands::new(&[&accumulator], &y), |it, b| it.input("bias", b));
    let steps = Vec::from_iter(bias.map(|_| Step::Bias));
    epilogue::apply("Conv2D", &steps, saturates(request), &last, tiling)
}

/// `y` is indexed as NHWC.
fn convolve(
    tiling: &mut Tiling,
    request: &Request,
    kernel: &Gemm,
    [y, x, w]: [&Operand; 3],
    bias: Option<&Operand>,
) -> Result<()> {
    let operands = Operands::new(&[x, w], &y.permute(&CHANNELS_SECOND)?);
    let operands = bias.into_iter().fold(operands, |it, bias| it.input("bias", bias));
    let epilogue = Vec::from_iter(bias.map(|_| Step::Bias));
    tiling.include(kernel, &operands, request.options.clone().with("saturate", false), &epilogue)
}

fn dense_f32(tiling: &mut Tiling, bias: &Operand) -> Result<Operand> {
    if bias.dtype() == DType::F32 && bias.desc().is_dense() {
        return Ok(bias.clone());
    }
    let widened = tiling.scratch(TensorDesc::new(DType::F32, bias.shape()));
    copy(tiling, &widened, bias).map(|()| widened)
}

fn nhwc(tiling: &mut Tiling, images: &Operand) -> Result<Operand> {
    if images.permute(&CHANNELS_LAST)?.desc().is_dense() {
        return Ok(images.clone());
    }
    let slice = DataSlice::to_layout(images.desc(), ImageLayout::Nhwc)?.build()?;
    let converted = tiling.scratch(slice.converted().clone());
    copy(tiling, &converted, images).map(|()| converted)
}
