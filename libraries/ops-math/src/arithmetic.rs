//! Element-wise arithmetic, in `f32` with one rounding.

use catlass_ops_base::{Map, Op, broadcast, same_shape};
use catlass_runtime::Result;
use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, OpType, Operands, Signature, Tiling};

macro_rules! binary {
    ($operator:literal, $method:ident) => {
        Op::new(
            stringify!($method),
            Signature::new($operator, OpType::Elementwise, &["a", "b"], broadcast).in_place(),
            |_, operands, tiling| {
                Map::of($operator, operands).tile(tiling, |core, piece| {
                    let (a, b) = (piece.load(core, 0, 0), piece.load(core, 1, 1));
                    core.$method(a, a, b);
                    a
                })
            },
        )
    };
}

macro_rules! unary {
    ($operator:literal, $name:literal, $method:ident $(, $number:expr)?) => {
        Op::new($name, unary($operator), |_, operands, tiling| {
            Map::of($operator, operands).tile(tiling, |core, piece| {
                let x = piece.load(core, 0, 0);
                core.$method(x, x $(, $number)?);
                x
            })
        })
    };
}

pub(crate) const KERNELS: &[Op] = &[
    binary!("Add", add),
    binary!("Sub", sub),
    binary!("Mul", mul),
    binary!("Div", div),
    binary!("Max", max),
    binary!("Min", min),
    unary!("Abs", "abs", abs),
    unary!("Neg", "neg", mul_scalar, -1.0),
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

/// Multiplies by a function of the context's loss scale, as that is at each run.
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
