//! Element-wise arithmetic. Floats are computed in `f32` and rounded once; integers are exact.

use catlass_ops_base::{Map, Op, broadcast, same_shape};
use catlass_runtime::Result;
use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, OpType, Operands, Request, Signature, Tiling};

use crate::integer::{self, floats_or_integers};

/// Defines a kernel that folds its inputs left to right: floats with the instruction `$method`,
/// integers with `$exactly`.
macro_rules! combining {
    ($signature:expr, $method:ident) => {
        combining!($signature, $method, |core, a, b, _| core.$method(a, a, b))
    };
    ($signature:expr, $method:ident, $exactly:expr) => {
        Op::new(stringify!($method), $signature, |_, operands, tiling| {
            let (name, count) = ($signature.name(), operands.inputs.len());
            if operands.output.dtype().is_integer() {
                return integer::combine(name, operands, tiling, $exactly);
            }
            Map::of(name, operands).registers(2).tile(tiling, move |core, piece| {
                let a = piece.load(core, 0, 0);
                for input in 1..count {
                    let b = piece.load(core, input, 1);
                    core.$method(a, a, b);
                }
                a
            })
        })
        .checking(floats_or_integers)
    };
}

macro_rules! unary {
    ($operator:literal, $name:literal, $method:ident) => {
        Op::new($name, unary($operator), |_, operands, tiling| {
            Map::of($operator, operands).tile(tiling, |core, piece| {
                let x = piece.load(core, 0, 0);
                core.$method(x, x);
                x
            })
        })
    };
}

pub(crate) const KERNELS: &[Op] = &[
    combining!(binary("Add"), add),
    combining!(binary("Sub"), sub),
    combining!(binary("Mul"), mul),
    combining!(binary("Div"), div, integer::divide),
    combining!(binary("Max").variadic(), max),
    combining!(binary("Min").variadic(), min),
    Op::new("abs", unary("Abs"), abs).checking(floats_or_integers),
    Op::new("neg", unary("Neg"), neg).checking(floats_or_integers),
    unary!("Exp", "exp", exp),
    unary!("Log", "log", ln),
    unary!("Sqrt", "sqrt", sqrt),
    Op::new("loss_scale", unary("LossScale"), |_, operands, tiling| {
        by_loss_scale("LossScale", operands, tiling, |scale| scale)
    }),
    Op::new("loss_unscale", unary("LossUnscale"), |_, operands, tiling| {
        by_loss_scale("LossUnscale", operands, tiling, f32::recip)
    }),
];

const fn unary(name: &'static str) -> Signature {
    Signature::new(name, OpType::Elementwise, &["x"], same_shape).in_place()
}

const fn binary(name: &'static str) -> Signature {
    Signature::new(name, OpType::Elementwise, &["a", "b"], broadcast).in_place()
}

fn abs(_: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    if operands.output.dtype().is_integer() {
        return integer::apply("Abs", operands, tiling, |core, x, negated| {
            core.mul_scalar(negated, x, -1.0);
            core.max(x, x, negated);
        });
    }
    Map::of("Abs", operands).tile(tiling, |core, piece| {
        let x = piece.load(core, 0, 0);
        core.abs(x, x);
        x
    })
}

fn neg(_: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    if operands.output.dtype().is_integer() {
        return integer::apply("Neg", operands, tiling, |core, x, _| core.mul_scalar(x, x, -1.0));
    }
    Map::of("Neg", operands).tile(tiling, |core, piece| {
        let x = piece.load(core, 0, 0);
        core.mul_scalar(x, x, -1.0);
        x
    })
}

/// Multiplies by `factor(scale)`, where `scale` is the context's loss scale at the time of each
/// run.
fn by_loss_scale(
    name: &'static str,
    operands: &Operands,
    tiling: &mut Tiling,
    factor: fn(f32) -> f32,
) -> Result<()> {
    Map::of(name, operands).tile_with(
        tiling,
        move |dispatch| Ok(dispatch.shared(AMP_LOSS_SCALE)?.map_or(1.0, |scale| factor(*scale))),
        |core, piece, &factor| {
            let x = piece.load(core, 0, 0);
            core.mul_scalar(x, x, factor);
            x
        },
    )
}
