//! From steps and formulas to vector instructions. This is the kernel's definition of each step.

use super::Binary::{Add, Div, Max, Min, Mul, Sub};
use super::Operand::Number;
use super::{Binary, Extent, Formula, Opcode, Operand, Program, Step, Unary};
use crate::DType;

impl<'a> Program<'a> {
    /// Appends a formula's instructions to the current step, and returns the slot of its result.
    pub fn lower(&mut self, formula: &'a Formula, x: Operand<'a>) -> Operand<'a> {
        self.keep_only(x, formula.nodes().into_iter().filter(|node| **node == Formula::X).count());
        match self.evaluate(formula, x) {
            result @ Operand::Slot(_) => result,
            number @ Number(_) => self.compute(Opcode::Fill, &[number]),
            input => self.compute(Opcode::Cast, &[input]),
        }
    }

    /// Does what [`lower`](Self::lower) does, for a step alone. Returns `None` for `expr`, whose
    /// formula must first be parsed, and for a step that is not element-wise.
    pub fn lower_step(&mut self, step: &Step, x: Operand<'a>) -> Option<Operand<'a>> {
        self.keep_only(x, 1);
        self.apply(step, x)
    }

    /// `x` has one use left. A step that reads `x` more often calls `add_uses` first.
    fn apply(&mut self, step: &Step, x: Operand<'a>) -> Option<Operand<'a>> {
        let input =
            |program: &mut Self| step.input().map(|(name, extent)| program.input(name, extent));
        Some(match *step {
            Step::Bias | Step::Residual => {
                let addend = input(self)?;
                self.binary(Add, x, addend)
            }
            Step::RowScale | Step::ColScale => {
                let factor = input(self)?;
                self.binary(Mul, x, factor)
            }
            Step::LinearCombination => {
                let to = self.compute(Opcode::MulScalar, &[x, Operand::Scalar("alpha")]);
                self.is_guarded = true;
                let c_in = input(self)?;
                self.emit(Opcode::Axpy, [to, c_in, Operand::Scalar("beta")]);
                self.is_guarded = false;
                to
            }
            Step::Relu => self.binary(Max, x, Number(0.0)),
            Step::Gelu => self.unary(Opcode::Gelu, x, 2),
            Step::GeluTanh => self.unary(Opcode::GeluTanh, x, 1),
            Step::Silu => self.unary(Opcode::Silu, x, 1),
            Step::Sigmoid => self.unary(Opcode::Sigmoid, x, 1),
            Step::Tanh => self.unary(Opcode::Tanh, x, 2),
            Step::LeakyRelu(slope) => {
                let x = self.filled(x);
                self.compute(Opcode::LeakyRelu, &[x, Number(slope)])
            }
            Step::Clamp(low, high) => {
                let raised = self.binary(Max, x, Number(low));
                self.binary(Min, raised, Number(high))
            }
            Step::Scale(factor) => self.binary(Mul, x, Number(factor)),
            Step::Shift(offset) => self.binary(Add, x, Number(offset)),
            Step::Swiglu
            | Step::SwigluInterleaved
            | Step::QuantizeRows
            | Step::Expr(_)
            | Step::Reference(_) => {
                return None;
            }
        })
    }

    fn evaluate(&mut self, formula: &'a Formula, x: Operand<'a>) -> Operand<'a> {
        match formula {
            Formula::X => x,
            Formula::Fold(..) | Formula::A => unreachable!("a reference is not lowered"),
            Formula::Number(number) => Number(*number),
            Formula::Input(name, extent) => self.input(name, *extent),
            Formula::Step(step, argument) => {
                let argument = self.evaluate(argument, x);
                self.apply(step, argument).expect("a formula holds only plain, element-wise steps")
            }
            Formula::Unary(function, argument) => {
                let opcode = match function {
                    Unary::Abs => Opcode::Abs,
                    Unary::Exp => Opcode::Exp,
                    Unary::Ln => Opcode::Ln,
                    Unary::Sqrt => Opcode::Sqrt,
                };
                let argument = self.evaluate(argument, x);
                self.unary(opcode, argument, 0)
            }
            Formula::Binary(function, arguments) => {
                // The larger side goes first, while fewer slots are held.
                let first = usize::from(arguments[1].leaf_count() > arguments[0].leaf_count());
                let mut values = [x; 2];
                for side in [first, 1 - first] {
                    values[side] = self.evaluate(&arguments[side], x);
                }
                self.binary(*function, values[0], values[1])
            }
        }
    }

    /// An input as `f32`. A vector is cast once, and a matrix each time that it is read.
    fn input(&mut self, name: &'a str, extent: Extent) -> Operand<'a> {
        let stored = Operand::Input(name);
        match extent {
            _ if self.dtype(name) == DType::F32 => stored,
            Extent::Matrix => self.compute(Opcode::Cast, &[stored]),
            Extent::PerRow | Extent::PerColumn => {
                if self.widened.insert(name) {
                    self.emit(Opcode::Cast, [Operand::Widened(name), stored]);
                }
                Operand::Widened(name)
            }
        }
    }

    /// Puts a number in a slot. Only some instructions take a number, and only as their second source.
    fn filled(&mut self, operand: Operand<'a>) -> Operand<'a> {
        if matches!(operand, Number(_)) { self.compute(Opcode::Fill, &[operand]) } else { operand }
    }

    /// A call that takes a destination, a source and this many slots of scratch.
    fn unary(&mut self, opcode: Opcode, x: Operand<'a>, scratch: usize) -> Operand<'a> {
        let x = self.filled(x);
        let scratch: Vec<Operand> = (0..scratch).map(|_| self.allocate()).collect();
        self.consume(x);
        let to = self.allocate();
        self.emit(opcode, [&[to, x], &scratch[..]].concat());
        scratch.into_iter().for_each(|slot| self.consume(slot));
        to
    }

    fn binary(&mut self, function: Binary, a: Operand<'a>, b: Operand<'a>) -> Operand<'a> {
        let has_exact_reciprocal =
            |number: f32| number.to_bits() << 9 == 0 && number.recip().is_normal();
        // The vector unit neither subtracts nor divides with a number as an operand.
        let (function, a, b) = match (function, a, b) {
            (Sub, _, Number(number)) => (Add, a, Number(-number)),
            (Sub, Number(_), _) => (Add, self.binary(Mul, b, Number(-1.0)), a),
            (Div, _, Number(number)) if has_exact_reciprocal(number) => {
                (Mul, a, Number(number.recip()))
            }
            (Div, _, Number(_)) => (Div, a, self.filled(b)),
            (Add | Mul | Max | Min, Number(_), _) => (function, b, a),
            unchanged => unchanged,
        };
        let opcode = match (function, matches!(b, Number(_))) {
            (Add, false) => Opcode::Add,
            (Add, true) => Opcode::AddScalar,
            (Mul, false) => Opcode::Mul,
            (Mul, true) => Opcode::MulScalar,
            (Max, false) => Opcode::Max,
            (Max, true) => Opcode::MaxScalar,
            (Min, false) => Opcode::Min,
            (Min, true) => Opcode::MinScalar,
            (Sub, _) => Opcode::Sub,
            (Div, _) => Opcode::Div,
        };
        let a = self.filled(a);
        self.compute(opcode, &[a, b])
    }
}
