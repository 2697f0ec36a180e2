//! Copies into another type, with the axes in another order, or side by side.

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

const CONCAT: Signature = Signature::new("Concat", OpType::Movement, &["a", "b"], infer_concat)
    .variadic()
    .with_options(&[("axis", OptionType::Integer)]);

/// Any type will do that the chip's vector unit has, which their tilings check.
pub(crate) const KERNELS: &[Op] = &[
    Op::new("identity", IDENTITY, cast).checking(|_| Ok(())),
    Op::new("cast", CAST, cast).checking(check_cast),
    Op::new("transpose", TRANSPOSE, transpose).checking(|_| Ok(())),
    Op::new("concat", CONCAT, concat).checking(|_| Ok(())),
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

fn joined_axis(first: &TensorDesc, options: &Options) -> Result<usize, String> {
    axis(options.integer("axis").ok_or("the option `axis` is needed")?, first)
}

fn infer_concat(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let (first, axis) = (&inputs[0], joined_axis(&inputs[0], options)?);
    let mut shape = first.shape().to_vec();
    for x in &inputs[1..] {
        let mut sides = x.shape().iter().zip(first.shape()).enumerate();
        let fits = x.shape().len() == shape.len() && sides.all(|(at, (a, b))| at == axis || a == b);
        if !fits || x.dtype() != first.dtype() {
            return Err(format!("{first} and {x} may only differ in the extent of axis {axis}"));
        }
        shape[axis] = shape[axis].saturating_add(x.shape()[axis]);
    }
    Ok(TensorDesc::new(first.dtype(), shape))
}

fn concat(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let axis = joined_axis(&request.inputs[0], &request.options).map_err(Error::Invalid)?;
    let mut end = 0;
    operands.inputs.iter().try_for_each(|x| {
        end += x.shape()[axis];
        convert(tiling, &operands.output.narrow(axis, end - x.shape()[axis]..end)?, x, None)
    })
}
