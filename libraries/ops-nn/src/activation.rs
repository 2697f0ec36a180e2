//! Activations, in `f32` with one rounding.

use catlass_ops_base::{Map, Op, broadcast, same_shape};
use catlass_runtime::boost_comm::{OpType, Operands, OptionType, Signature, Tiling};
use catlass_runtime::{Result, Step};

use crate::epilogue;

const GELU: Signature =
    unary("GELU").with_options(&[("approximate", OptionType::OneOf(&["none", "tanh"]))]);

/// `silu(gate) * up`.
const SWIGLU: Signature =
    Signature::new("SwiGLU", OpType::Elementwise, &["gate", "up"], broadcast).in_place();

pub(crate) const KERNELS: &[Op] = &[
    Op::new("relu", unary("ReLU"), |_, operands, tiling| {
        tile("ReLU", Step::Relu, operands, tiling)
    }),
    Op::new("silu", unary("SiLU"), |_, operands, tiling| {
        tile("SiLU", Step::Silu, operands, tiling)
    }),
    Op::new("tanh", unary("Tanh"), |_, operands, tiling| {
        tile("Tanh", Step::Tanh, operands, tiling)
    }),
    Op::new("sigmoid", unary("Sigmoid"), |_, operands, tiling| {
        tile("Sigmoid", Step::Sigmoid, operands, tiling)
    }),
    Op::new("gelu", GELU, |request, operands, tiling| {
        let by_tanh = request.options.word("approximate") == Some("tanh");
        tile("GELU", if by_tanh { Step::GeluTanh } else { Step::Gelu }, operands, tiling)
    }),
    Op::new("swiglu", SWIGLU, |_, operands, tiling| {
        Map::of("SwiGLU", operands).tile(tiling, |core, piece| {
            let gate = piece.load(core, 0, 0);
            core.silu(gate, gate, piece.register(1));
            let up = piece.load(core, 1, 1);
            core.mul(gate, gate, up);
            gate
        })
    }),
];

const fn unary(name: &'static str) -> Signature {
    Signature::new(name, OpType::Elementwise, &["x"], same_shape).in_place()
}

fn tile(name: &'static str, step: Step, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    epilogue::apply(name, &[step], false, operands, tiling)
}
