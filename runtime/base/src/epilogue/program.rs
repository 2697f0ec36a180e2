//! An epilogue as vector instructions on one piece of C, and the UB slots that they use.
//!
//! Each value takes the first slot whose own value has had its last use. So most steps work in
//! place, and scratch is only as large as the most demanding step needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::DType;

/// What an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand<'a> {
    /// The piece while it still holds `i32` accumulators.
    Integers,
    /// A piece of `f32`. Slot 0 starts with the accumulators, and the other slots are scratch.
    Slot(usize),
    /// The piece in C's type.
    Out,
    /// An input tensor as it is stored.
    Input(&'a str),
    /// A per-row or per-column input after it has been cast to `f32`.
    Widened(&'a str),
    /// A constant.
    Number(f32),
    /// A number that is given at run time.
    Scalar(&'static str),
}

/// A vector call of the kernel API. It is the `Core` method with this name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Core` documents each")]
pub enum Opcode {
    Cast,
    Fill,
    Equal,
    Mask,
    Abs,
    Exp,
    Ln,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    AddScalar,
    MulScalar,
    MaxScalar,
    MinScalar,
    LeakyRelu,
    Axpy,
    Gelu,
    GeluTanh,
    Silu,
    Sigmoid,
    Tanh,
}

/// One vector call.
#[derive(Debug)]
pub struct Instruction<'a> {
    /// The call.
    pub opcode: Opcode,
    /// Its arguments, the destination first.
    pub operands: Vec<Operand<'a>>,
    /// Whether it only runs when `beta` is not zero.
    pub is_guarded: bool,
}

/// The instructions of an epilogue, as they are being lowered.
pub struct Program<'a> {
    /// The instructions of each step.
    pub steps: Vec<Vec<Instruction<'a>>>,
    /// The inputs that have an [`Operand::Widened`] copy.
    pub widened: BTreeSet<&'a str>,
    dtypes: BTreeMap<&'a str, DType>,
    /// For each slot, the number of uses that its value still has.
    uses: Vec<usize>,
    pub(super) is_guarded: bool,
}

impl<'a> Program<'a> {
    /// An empty program, whose inputs have these types. Any other input is `f32`.
    pub fn new(dtypes: impl IntoIterator<Item = (&'a str, DType)>) -> Self {
        let (steps, widened, is_guarded) = Default::default();
        Self { steps, widened, dtypes: dtypes.into_iter().collect(), uses: vec![0], is_guarded }
    }

    /// The instructions of all steps, in order.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.steps.iter().flatten()
    }

    /// The number of scratch slots that the program needs.
    pub fn scratch(&self) -> usize {
        self.instructions().map(Instruction::last_slot).max().unwrap_or(0)
    }

    /// Starts the instructions of the next step.
    pub fn start_step(&mut self) {
        self.steps.push(Vec::new());
    }

    /// Appends an instruction to the current step.
    pub fn emit(&mut self, opcode: Opcode, operands: impl Into<Vec<Operand<'a>>>) {
        let instruction =
            Instruction { opcode, operands: operands.into(), is_guarded: self.is_guarded };
        self.steps.last_mut().expect("a step has been started").push(instruction);
    }

    pub(super) fn dtype(&self, input: &str) -> DType {
        self.dtypes.get(input).copied().unwrap_or(DType::F32)
    }

    /// Frees every slot but that of `x`, which gets this many uses.
    pub(super) fn keep_only(&mut self, x: Operand, uses: usize) {
        self.uses.fill(0);
        self.add_uses(x, uses);
    }

    /// Keeps a value alive for this many further uses.
    pub(super) fn add_uses(&mut self, value: Operand, uses: usize) {
        if let Operand::Slot(slot) = value {
            self.uses[slot] += uses;
        }
    }

    /// A free slot, for a value with one use.
    pub(super) fn allocate(&mut self) -> Operand<'a> {
        let slot = self.uses.iter().position(|&uses| uses == 0).unwrap_or(self.uses.len());
        self.uses.resize(self.uses.len().max(slot + 1), 0);
        self.uses[slot] = 1;
        Operand::Slot(slot)
    }

    pub(super) fn consume(&mut self, value: Operand) {
        if let Operand::Slot(slot) = value {
            self.uses[slot] -= 1;
        }
    }

    /// Emits an instruction whose destination may be one of its sources, and returns that.
    pub(super) fn compute(&mut self, opcode: Opcode, sources: &[Operand<'a>]) -> Operand<'a> {
        sources.iter().for_each(|&source| self.consume(source));
        let to = self.allocate();
        self.emit(opcode, [&[to], sources].concat());
        to
    }
}

impl Instruction<'_> {
    /// The highest slot among the operands, or 0 if there is none.
    pub fn last_slot(&self) -> usize {
        let slot = |operand: &Operand| if let Operand::Slot(slot) = operand { *slot } else { 0 };
        self.operands.iter().map(slot).max().unwrap_or(0)
    }
}
