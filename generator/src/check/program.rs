//! Compiles an epilogue's steps into vector instructions on one piece.
//!
//! Each value takes the first slot of UB whose own value has had its last use, so most steps work
//! in place, and scratch is only as large as the deepest moment of the deepest step.

use std::collections::BTreeSet;

use catlass_base::{DType, Extent, Step};

use super::epilogue::{clamps_f32, clamps_i32};
use super::{Config, Input};
use crate::recipe::{Formula, Function};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand<'a> {
    /// The piece while it still holds integers.
    Integers,
    /// A piece of `f32`. The sums are in the first, and the rest are scratch.
    Slot(usize),
    Out,
    /// An input as it is stored, and a vector among them once widened to `f32`.
    Input(&'a str),
    Widened(&'a str),
    Number(f32),
    /// A number given at run time.
    Scalar(&'static str),
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    /// A method of the core.
    pub name: &'static str,
    /// The target first.
    pub operands: Vec<Operand<'a>>,
    /// Whether it only runs when `beta` is not zero.
    pub is_guarded: bool,
}

#[derive(Default)]
pub(crate) struct Program<'a> {
    /// The instructions of each step.
    pub steps: Vec<Vec<Instruction<'a>>>,
    pub widened: BTreeSet<&'a str>,
    inputs: Vec<Input<'a>>,
    /// For each slot, the uses that its value still has.
    uses: Vec<usize>,
    is_guarded: bool,
}

impl<'a> Program<'a> {
    pub fn of(config: &'a Config) -> Self {
        let (recipe, steps) = (&config.recipe, config.placement().vector);
        let mut program =
            Self { inputs: Input::of(recipe, steps), uses: vec![0], ..Self::default() };
        let mut x = if config.dataflow().accumulator.is_integer() {
            Operand::Integers
        } else {
            Operand::Slot(0)
        };
        for step in steps {
            program.steps.push(Vec::new());
            // Integers stay exact for as long as the steps allow.
            match (x, &step.step) {
                (Operand::Integers, Step::Relu) => {
                    program.emit("max_scalar", [x, x, Operand::Number(0.0)])
                }
                (Operand::Integers, Step::Bias) if program.dtype("bias") == DType::I32 => {
                    if clamps_i32(recipe) {
                        program.make_room_for(Operand::Input("bias"));
                    }
                    program.emit("add", [x, x, Operand::Input("bias")]);
                }
                _ => {
                    x = program.as_floats(x);
                    x = program.step(&step.formula, x);
                }
            }
        }

        if clamps_f32(recipe) {
            program.steps.push(Vec::new());
            x = program.as_floats(x);
            program.saturate(x);
        }

        let c = recipe.dtypes[2];
        let last = program.steps.last_mut().and_then(|step| step.last_mut());
        let is_stored_as_is = c == if x == Operand::Integers { DType::I32 } else { DType::F32 };
        match last.filter(|last| is_stored_as_is && last.operands[0] == x && !last.is_guarded) {
            Some(last) => last.operands[0] = Operand::Out,
            None => {
                program.steps.push(Vec::new());
                let x = if is_stored_as_is { x } else { program.as_floats(x) };
                program.emit("cast", [Operand::Out, x]);
            }
        }
        program
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.steps.iter().flatten()
    }

    /// The pieces of scratch that it needs.
    pub fn scratch(&self) -> usize {
        let operands = self.instructions().flat_map(|instruction| &instruction.operands);
        operands
            .map(|operand| if let Operand::Slot(slot) = operand { *slot } else { 0 })
            .max()
            .unwrap_or(0)
    }

    fn dtype(&self, name: &str) -> DType {
        self.inputs.iter().find(|input| input.name == name).map_or(DType::F32, |input| input.dtype)
    }

    fn emit(&mut self, name: &'static str, operands: impl Into<Vec<Operand<'a>>>) {
        let instruction =
            Instruction { name, operands: operands.into(), is_guarded: self.is_guarded };
        if let Some(step) = self.steps.last_mut() {
            step.push(instruction);
        }
    }

    fn as_floats(&mut self, x: Operand<'a>) -> Operand<'a> {
        if x != Operand::Integers {
            return x;
        }
        self.emit("cast", [Operand::Slot(0), x]);
        Operand::Slot(0)
    }

    /// Turns NaN into zero, and an infinity into the largest `f32`. The output's slot holds the mask.
    fn saturate(&mut self, x: Operand<'a>) {
        use Operand::{Number, Out};
        self.emit("equal", [Out, x, x]);
        self.emit("mask", [x, Out, Number(0.0)]);
        self.emit("max_scalar", [x, x, Number(f32::MIN)]);
        self.emit("min_scalar", [x, x, Number(f32::MAX)]);
    }

    /// Clamps i32 accumulators so that adding `bias` cannot wrap: from below to MIN − min(bias, 0),
    /// and from above to MAX − max(bias, 0). The output's slot holds each bound.
    fn make_room_for(&mut self, bias: Operand<'a>) {
        use Operand::{Integers, Number, Out};
        let subtract_from_min = |program: &mut Self, part| {
            program.emit(part, [Out, bias, Number(0.0)]);
            program.emit("mul_scalar", [Out, Out, Number(-1.0)]);
            program.emit("add_scalar", [Out, Out, Number(i32::MIN as f32)]);
        };
        subtract_from_min(self, "min_scalar");
        self.emit("max", [Integers, Integers, Out]);

        // A scalar operand is an f32, which cannot hold MAX. MIN − 1 wraps to it.
        subtract_from_min(self, "max_scalar");
        self.emit("add_scalar", [Out, Out, Number(-1.0)]);
        self.emit("min", [Integers, Integers, Out]);
    }

    /// A free slot, for a value with one use.
    fn allocate(&mut self) -> Operand<'a> {
        let slot = self.uses.iter().position(|&uses| uses == 0).unwrap_or(self.uses.len());
        self.uses.resize(self.uses.len().max(slot + 1), 0);
        self.uses[slot] = 1;
        Operand::Slot(slot)
    }

    fn consume(&mut self, operand: Operand) {
        if let Operand::Slot(slot) = operand {
            self.uses[slot] -= 1;
        }
    }

    /// An instruction whose target may be one of its sources.
    fn compute(&mut self, name: &'static str, sources: &[Operand<'a>]) -> Operand<'a> {
        sources.iter().for_each(|&source| self.consume(source));
        let to = self.allocate();
        self.emit(name, [&[to], sources].concat());
        to
    }

    fn step(&mut self, formula: &'a Formula, x: Operand<'a>) -> Operand<'a> {
        self.uses.fill(0);
        if let Operand::Slot(slot) = x {
            self.uses[slot] =
                formula.leaves().into_iter().filter(|leaf| **leaf == Formula::X).count();
        }
        match self.evaluate(formula, x) {
            result @ Operand::Slot(_) => result,
            number @ Operand::Number(_) => self.compute("fill", &[number]),
            input => self.compute("cast", &[input]),
        }
    }

    fn evaluate(&mut self, formula: &'a Formula, x: Operand<'a>) -> Operand<'a> {
        match formula {
            Formula::X => x,
            Formula::Number(number) => Operand::Number(*number),
            Formula::Input(name, _) if self.dtype(name) == DType::F32 => Operand::Input(name),
            Formula::Input(name, Extent::Matrix) => self.compute("cast", &[Operand::Input(name)]),
            Formula::Input(name, _) => {
                if self.widened.insert(name) {
                    self.emit("cast", [Operand::Widened(name), Operand::Input(name)]);
                }
                Operand::Widened(name)
            }
            Formula::Apply(Function::Combine, arguments) => {
                let to = self.compute("mul_scalar", &[x, Operand::Scalar("alpha")]);
                self.is_guarded = true;
                let y = self.evaluate(&arguments[1], x);
                self.emit("axpy", [to, y, Operand::Scalar("beta")]);
                self.is_guarded = false;
                to
            }
            Formula::Apply(function, arguments) => {
                // The larger side goes first, while fewer slots are held.
                let mut order: Vec<usize> = (0..arguments.len()).collect();
                order.sort_by_key(|&index| std::cmp::Reverse(arguments[index].leaves().len()));
                let mut values = vec![x; arguments.len()];
                order
                    .into_iter()
                    .for_each(|index| values[index] = self.evaluate(&arguments[index], x));
                match values[..] {
                    [a, b] => self.binary(*function, a, b),
                    _ => self.unary(*function, values[0]),
                }
            }
        }
    }

    /// Only some instructions take a number, and only as their second source.
    fn as_matrix(&mut self, operand: Operand<'a>) -> Operand<'a> {
        if matches!(operand, Operand::Number(_)) {
            self.compute("fill", &[operand])
        } else {
            operand
        }
    }

    fn unary(&mut self, function: Function, x: Operand<'a>) -> Operand<'a> {
        let x = self.as_matrix(x);
        let (name, scratch) = match function {
            Function::Abs => ("abs", 0),
            Function::Exp => ("exp", 0),
            Function::Ln => ("ln", 0),
            Function::Sqrt => ("sqrt", 0),
            Function::Gelu => ("gelu", 2),
            Function::GeluTanh => ("gelu_tanh", 1),
            Function::Silu => ("silu", 1),
            Function::Sigmoid => ("sigmoid", 1),
            _ => ("tanh", 2),
        };
        let scratch: Vec<Operand> = (0..scratch).map(|_| self.allocate()).collect();
        self.consume(x);
        let to = self.allocate();
        self.emit(name, [&[to, x], &scratch[..]].concat());
        scratch.into_iter().for_each(|slot| self.consume(slot));
        to
    }

    fn binary(&mut self, function: Function, a: Operand<'a>, b: Operand<'a>) -> Operand<'a> {
        use Function::*;
        use Operand::Number;
        let has_exact_reciprocal =
            |number: f32| number.to_bits() << 9 == 0 && number.recip().is_normal();
        let (function, a, b) = match (function, a, b) {
            (Sub, _, Number(number)) => (Add, a, Number(-number)),
            (Sub, Number(_), _) => (Add, self.binary(Mul, b, Number(-1.0)), a),
            (Div, _, Number(number)) if has_exact_reciprocal(number) => {
                (Mul, a, Number(number.recip()))
            }
            (Div, _, Number(_)) => (Div, a, self.as_matrix(b)),
            (Add | Mul | Max | Min, Number(_), _) => (function, b, a),
            _ => (function, a, b),
        };
        let [with_matrix, with_number] = match function {
            Add => ["add", "add_scalar"],
            Sub => ["sub"; 2],
            Mul => ["mul", "mul_scalar"],
            Div => ["div"; 2],
            Max => ["max", "max_scalar"],
            Min => ["min", "min_scalar"],
            _ => ["leaky_relu"; 2],
        };
        let a = self.as_matrix(a);
        self.compute(if matches!(b, Number(_)) { with_number } else { with_matrix }, &[a, b])
    }
}
