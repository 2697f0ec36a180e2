//! Element-wise arithmetic of `i32` and `i8`, which wraps. Both are computed in `i32`.

use catlass_ops_base::{Map, Piece, floats};
use catlass_runtime::boost_comm::{Operands, Request, Tiling};
use catlass_runtime::kernel::{Core, Local};
use catlass_runtime::{DType, Result};

/// Two operands, and what a division needs beside them.
const REGISTERS: usize = 6;

/// Passes tensors that are all floats, or all of one type of integer.
pub(crate) fn floats_or_integers(request: &Request) -> Result<(), String> {
    let dtype = request.inputs[0].dtype();
    if !matches!(dtype, DType::I32 | DType::I8) {
        return floats(&request.soc, request.tensors());
    }
    let other = request.tensors().find(|desc| desc.dtype() != dtype);
    other.map_or(Ok(()), |other| Err(format!("it gives {dtype} from {dtype}, not {other}")))
}

/// `step` changes its first matrix in place, and has the second as scratch.
pub(crate) fn apply(
    name: &'static str,
    operands: &Operands,
    tiling: &mut Tiling,
    step: fn(&mut Core, Local, Local),
) -> Result<()> {
    tile(name, operands, tiling, move |core, piece, x| step(core, x, word(piece, 1)))
}

/// `step` takes each further input into the result so far, in place.
pub(crate) fn combine(
    name: &'static str,
    operands: &Operands,
    tiling: &mut Tiling,
    step: fn(&mut Core, Local, Local, &Piece),
) -> Result<()> {
    let count = operands.inputs.len();
    tile(name, operands, tiling, move |core, piece, a| {
        for input in 1..count {
            let b = load(core, piece, input, 1);
            step(core, a, b, piece);
        }
    })
}

/// `formula` turns the first input into the result.
fn tile(
    name: &'static str,
    operands: &Operands,
    tiling: &mut Tiling,
    formula: impl Fn(&mut Core, &Piece, Local) + Send + Sync + 'static,
) -> Result<()> {
    // Casts go through f32, so that is how i8 comes and goes.
    let is_narrow = operands.output.dtype() == DType::I8;
    let map = Map::of(name, operands).registers(REGISTERS);
    map.in_type(if is_narrow { DType::F32 } else { DType::I32 }).tile(tiling, move |core, piece| {
        let x = load(core, piece, 0, 0);
        formula(core, piece, x);
        if is_narrow { low_byte(core, x, word(piece, 1)) } else { x }
    })
}

fn word(piece: &Piece, register: usize) -> Local {
    piece.register(register).holding(DType::I32)
}

fn load(core: &mut Core, piece: &Piece, input: usize, register: usize) -> Local {
    let (loaded, words) = (piece.load(core, input, register), word(piece, register));
    if loaded != words {
        core.cast(words, loaded);
    }
    words
}

/// As `f32`, for a cast that would otherwise saturate. `x` is small enough to be exact there.
fn low_byte(core: &mut Core, x: Local, scratch: Local) -> Local {
    let [value, turns] = [x, scratch].map(|it| it.holding(DType::F32));
    core.cast(value, x);
    core.add_scalar(turns, value, 0.5);
    core.mul_scalar(turns, turns, 1.0 / 256.0);
    core.cast(scratch, turns);
    core.cast(turns, scratch);
    core.axpy(value, turns, -256.0);
    value
}

/// `a /= b`, towards zero; and 0 where `b` is. The chip only divides floats, so a quotient in `f32` is
/// refined by that of its exact remainder.
pub(crate) fn divide(core: &mut Core, a: Local, b: Local, piece: &Piece) {
    let [rest, product] = [2, 3].map(|register| word(piece, register));
    let [divisor, sign] = [4, 5].map(|register| word(piece, register).holding(DType::F32));
    let ratio = product.holding(DType::F32);
    core.cast(divisor, b);
    core.cast(sign, a);
    core.cast(rest, a);
    core.fill(a, 0.0);
    // The first round is off by up to 2^-22 of the quotient, and the second by less than one.
    for _ in 0..2 {
        core.cast(ratio, rest);
        core.div(ratio, ratio, divisor);
        core.mask(ratio, divisor, 0.0);
        core.cast(product, ratio);
        core.add(a, a, product);
        core.mul(product, product, b);
        core.sub(rest, rest, product);
    }

    // A remainder whose sign is not the dividend's means one step too far from zero. Clamping a whole
    // number gives its sign.
    core.cast(ratio, rest);
    core.mul(sign, sign, ratio);
    core.max_scalar(sign, sign, -1.0);
    core.min_scalar(sign, sign, 0.0);
    core.mul(ratio, ratio, divisor);
    core.max_scalar(ratio, ratio, -1.0);
    core.min_scalar(ratio, ratio, 1.0);
    core.mul(ratio, ratio, sign);
    core.cast(product, ratio);
    core.sub(a, a, product);
}
