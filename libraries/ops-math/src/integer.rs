//! Wrapping element-wise arithmetic on `i32` and `i8`. Both are computed in `i32`.

use catlass_ops_base::{Map, Piece, floats};
use catlass_runtime::boost_comm::{Operands, Request, Tiling};
use catlass_runtime::kernel::{Core, Local};
use catlass_runtime::{DType, Result};

/// Two operands, plus four temporaries for division.
const REGISTERS: usize = 6;

/// Accepts a request whose tensors are all floats, or all of the same integer type.
pub(crate) fn floats_or_integers(request: &Request) -> Result<(), String> {
    let dtype = request.inputs[0].dtype();
    if !matches!(dtype, DType::I32 | DType::I8) {
        return floats(&request.soc, request.tensors());
    }
    let other = request.tensors().find(|desc| desc.dtype() != dtype);
    other.map_or(Ok(()), |other| Err(format!("it needs every tensor to be {dtype}, not {other}")))
}

/// Tiles a unary operator. `step` updates its first matrix in place, and may use the second as
/// scratch.
pub(crate) fn apply(
    name: &'static str,
    operands: &Operands,
    tiling: &mut Tiling,
    step: fn(&mut Core, Local, Local),
) -> Result<()> {
    tile(name, operands, tiling, move |core, piece, x| step(core, x, word(piece, 1)))
}

/// Tiles an operator of several inputs. `step` combines each further input into the running result,
/// in place.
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

/// Tiles an integer operator. `formula` overwrites the loaded first input with the result.
fn tile(
    name: &'static str,
    operands: &Operands,
    tiling: &mut Tiling,
    formula: impl Fn(&mut Core, &Piece, Local) + Send + Sync + 'static,
) -> Result<()> {
    // Casts go through f32, so i8 is loaded and stored as f32.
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

/// Wraps `x` to the range of `i8` and returns it as `f32`; a plain cast would saturate instead. `x`
/// is small enough to be exact in `f32`.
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

/// Computes `a /= b`, rounding towards zero, with 0 where `b` is 0. The chip only divides floats,
/// so the `f32` quotient is refined by dividing its exact remainder again.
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

    // If the remainder's sign differs from the dividend's, the quotient is one too far from zero.
    // Clamping an integer to [-1, 1] gives its sign.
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
