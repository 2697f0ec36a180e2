//! Vector steps as a chain of CATLASS's epilogue nodes, each of which owns a piece of UB.

use catlass_runtime::{DType, Step};

use super::design::Design;
use crate::recipe::{M, N};

/// A graph pads the rows of a piece to this many elements.
const ROW_UNIT: usize = 32;

/// Every graph has two sets of buffers.
pub(super) const STAGES: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(super) enum Node<'a> {
    /// Casts i32 accumulators to `f32`.
    Widen,
    /// An epilogue step, with the type of the tensor that it reads, if any.
    Step(&'a Step, Option<DType>),
    /// Casts to C's type.
    Round(DType),
}

pub(super) fn is_f32(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::Hf32)
}

/// How CATLASS computes a step.
#[derive(Clone, Copy)]
pub(super) enum Visitor {
    /// An operation of `Fusion`, on the result so far and on the step's input if it has one.
    Fusion(&'static str),
    /// A tile epilogue, wrapped as a node.
    Tile(&'static str),
    /// Our own node, which scales each row.
    ScaleRows,
}

/// The steps that can be exported. Any other step is refused.
const VISITORS: [(Step, Visitor); 7] = [
    (Step::Bias, Visitor::Fusion("Add")),
    (Step::Residual, Visitor::Fusion("Add")),
    (Step::RowScale, Visitor::ScaleRows),
    (Step::ColScale, Visitor::Fusion("Mul")),
    (Step::Relu, Visitor::Fusion("Relu")),
    (Step::GeluTanh, Visitor::Tile("TileElemWiseGelu")),
    (Step::Silu, Visitor::Tile("TileElemWiseSilu")),
];

pub(super) fn visitor(step: &Step) -> Option<Visitor> {
    VISITORS.iter().find(|(known, _)| known == step).map(|&(_, visitor)| visitor)
}

impl Node<'_> {
    /// The bytes of UB that the node needs for each element of a piece.
    fn bytes(self) -> usize {
        match self {
            Self::Widen | Self::Step(_, None) | Self::Step(Step::RowScale, _) => 4,
            Self::Step(_, Some(input)) if is_f32(input) => 4 + 4,
            Self::Step(_, Some(input)) => input.bytes(1) + 4 + 4,
            Self::Round(dtype) => dtype.bytes(1),
        }
    }
}

pub(super) fn nodes<'a>(design: &Design<'a>) -> Vec<Node<'a>> {
    let c = design.config.recipe.dtypes[2];
    let steps = design.vector.iter().map(|step| {
        Node::Step(&step.step, step.step.input().and_then(|(name, _)| design.input(name)))
    });
    let widen = design.sums().is_integer().then_some(Node::Widen);
    widen.into_iter().chain(steps).chain((!is_f32(c)).then_some(Node::Round(c))).collect()
}

/// The elements from one row of a piece, or of a share of a tile, to the next.
pub(super) fn pitch(design: &Design) -> usize {
    design.config.l1[N].next_multiple_of(ROW_UNIT)
}

pub(super) fn fits_ub(design: &Design) -> bool {
    let architecture = design.architecture;
    // On A2 a node loads the accumulators. On the 950 they arrive in a part of UB that is set aside.
    let (loaded, set_aside) = if architecture.is_a2 { (4, 0) } else { (0, architecture.l0c / 2) };
    let bytes = loaded + nodes(design).into_iter().map(Node::bytes).sum::<usize>();
    set_aside + STAGES * design.config.ub[M] * pitch(design) * bytes <= architecture.ub
}
