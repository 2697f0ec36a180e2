//! Copies into another type, or with the axes in another order.

use catlass_ops_base::{Map, Op, axis, copy, same_shape, unpack};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling,
};
use catlass_runtime::kernel::{Core, Local};
use catlass_runtime::{DType, Error, Result, TensorDesc};

const IDENTITY: Signature =
    Signature::new("Identity", OpType::Movement, &["x"], same_shape).in_place();

const CAST: Signature = Signature::new("Cast", OpType::Elementwise, &["x"], infer_cast)
    .with_options(&[("to", OptionType::DType), ("saturate", OptionType::Flag)]);

const TRANSPOSE: Signature = Signature::new("Transpose", OpType::Movement, &["x"], infer_transpose)
    .with_options(&[("perm", OptionType::Integers)]);

/// Any type will do that the chip's vector unit has, which their tilings check.
pub(crate) const KERNELS: &[Op] = &[
    Op::new("identity", IDENTITY, cast).checking(|_| Ok(())),
    Op::new("cast", CAST, cast).checking(check_cast),
    Op::new("transpose", TRANSPOSE, transpose).checking(|_| Ok(())),
];

fn infer_cast(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let to = options.dtype("to").ok_or("the option `to` is needed")?;
    Ok(TensorDesc::new(to, inputs[0].shape()))
}

fn check_cast(request: &Request) -> Result<(), String> {
    let (to, output) = (infer_cast(&request.inputs, &request.options)?.dtype(), &request.output);
    (to == output.dtype())
        .then_some(())
        .ok_or_else(|| format!("`to` is {to}, and the output {output}"))
}

fn cast(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    convert(tiling, &operands.output, &operands.inputs[0], request.options.flag("saturate"))
}

fn convert(tiling: &mut Tiling, y: &Operand, x: &Operand, saturates: Option<bool>) -> Result<()> {
    if x.dtype() == y.dtype() {
        return copy(tiling, y, x);
    }
    if x.dtype() == DType::I4 {
        return unpack(tiling, y, x);
    }
    let truncates = y.dtype().is_integer() && !x.dtype().is_integer();
    // As in ONNX, only fp8 has the choice. The chip's own saturation would turn NaN into zero.
    let largest =
        y.dtype().largest_float().filter(|_| y.dtype().is_fp8() && saturates != Some(false));
    let map = Map::new("Cast", y, std::slice::from_ref(x)).registers(if truncates { 4 } else { 1 });
    map.tile(tiling, move |core, piece| {
        let x = piece.load(core, 0, 0);
        if truncates {
            truncate(core, x, [1, 2, 3].map(|index| piece.register(index)));
        }
        if let Some(largest) = largest {
            core.max_scalar(x, x, -largest);
            core.min_scalar(x, x, largest);
        }
        x
    })
}

/// Towards zero, from an instruction that rounds to nearest.
fn truncate(core: &mut Core, x: Local, [size, nearest, scratch]: [Local; 3]) {
    core.abs(size, x);
    core.cast(scratch.holding(DType::I32), size);
    core.cast(nearest, scratch.holding(DType::I32));
    core.greater(scratch, nearest, size);
    core.sub(nearest, nearest, scratch);

    // The sign is 1 where x is its own size, and else -1.
    core.equal(x, x, size);
    core.mul_scalar(x, x, 2.0);
    core.add_scalar(x, x, -1.0);
    core.mul(x, x, nearest);
}

/// By default the axes are reversed.
fn permutation(x: &TensorDesc, options: &Options) -> Result<Vec<usize>, String> {
    match options.integers("perm") {
        Some(given) => given.iter().map(|&given| axis(given, x)).collect(),
        None => Ok((0..x.shape().len()).rev().collect()),
    }
}

fn infer_transpose(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let view = inputs[0].permute(&permutation(&inputs[0], options)?);
    same_shape(&[view.map_err(|error| error.to_string())?], options)
}

fn transpose(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let axes = permutation(&request.inputs[0], &request.options).map_err(Error::Invalid)?;
    convert(tiling, &operands.output, &operands.inputs[0].permute(&axes)?, None)
}
