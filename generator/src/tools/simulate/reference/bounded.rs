//! Values as `f32` arithmetic may give them: each is exact, with a bound on how far the kernel's may be off.

use catlass_base::epilogue::{Binary, Formula, Step, Unary};

use super::exact::{self, Inputs, Point};
use crate::recipe::EpilogueStep;

/// The relative error of one rounding to `f32`, and the least magnitude at which that holds.
pub(super) const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
pub(super) const UNDERFLOW: f64 = f32::MIN_POSITIVE as f64;
pub(super) const OVERFLOW: f64 = f32::MAX as f64;

/// Below this, GELU, SiLU, the sigmoid and the exponential fall off towards zero.
const TAIL: f64 = -2.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bounded {
    pub value: f64,
    /// How far the kernel's value may be off. This is zero for an infinity or a NaN.
    pub error: f64,
    /// An argument was within its error of a pole, of the edge of a domain or of overflow, so any
    /// result is right.
    pub is_undetermined: bool,
    /// Whether this value, or one that it was computed from, was too large for `f32`.
    pub has_overflowed: bool,
    /// Whether this value, or one that it was computed from, was too small for `f32`.
    pub has_underflowed: bool,
    /// Whether an integer on the way was too large for `i32`.
    pub has_wrapped: bool,
    /// Whether the cube's integer sum was too large for `i32`.
    pub has_saturated: bool,
    /// Whether a value on the way was in the tail of an activation, where results are meant to
    /// vanish.
    pub has_faded: bool,
}

impl Bounded {
    pub fn exact(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    /// Whether arithmetic of unlimited range might give another value.
    pub fn has_left_range(self) -> bool {
        self.has_overflowed || self.has_underflowed || self.has_wrapped || self.has_saturated
    }

    /// The next value of the same computation, as `f32` holds it.
    pub fn then(self, value: f64, error: f64) -> Self {
        if !value.is_finite() {
            return Self { value, error: 0.0, ..self };
        }
        let magnitude = value.abs();
        if magnitude - error > OVERFLOW {
            let value = f64::INFINITY.copysign(value);
            return Self { value, error: 0.0, has_overflowed: true, ..self };
        }
        let may_overflow = magnitude + error > OVERFLOW && magnitude != OVERFLOW;
        Self {
            value,
            error,
            is_undetermined: self.is_undetermined || may_overflow || error.is_nan(),
            has_overflowed: self.has_overflowed || may_overflow,
            has_underflowed: self.has_underflowed || (value != 0.0 && magnitude < UNDERFLOW),
            ..self
        }
    }

    pub fn rounded(self) -> Self {
        self.then(self.value, self.error + ROUNDING * self.value.abs())
    }

    /// After a step in `i32`, which is exact but for wrapping or saturating.
    pub fn after_in_i32(self, step: &Step, input: Inputs, saturates: bool) -> Self {
        let sum = exact::step(step, self.value, input).value;
        let value = f64::from(if saturates { sum as i32 } else { sum as i64 as i32 });
        Self { value, has_wrapped: self.has_wrapped || value != sum, ..self }
    }

    pub fn after(self, step: &EpilogueStep, input: Inputs) -> Self {
        self.after_formula(&step.formula, input, &[])
    }

    /// The value stands for `x`, or for `a`. `folds` has the value of each fold's node.
    pub fn after_formula(
        self,
        formula: &Formula,
        input: Inputs,
        folds: &[(&Formula, Self)],
    ) -> Self {
        // An i32 input is rounded as it is converted.
        self.evaluate(formula, &|name: &str| f64::from(input(name) as f32), folds)
    }

    /// Whether the kernel's value may be zero, or of the other sign.
    fn straddles_zero(self) -> bool {
        self.error > 0.0 && self.value.abs() <= self.error
    }

    fn evaluate(self, formula: &Formula, input: Inputs, folds: &[(&Formula, Self)]) -> Self {
        let value = |formula| self.evaluate(formula, input, folds);
        match formula {
            Formula::X | Formula::A => self,
            Formula::Fold(..) => {
                let known = folds.iter().find(|(node, _)| std::ptr::eq(*node, formula));
                known.expect("inner folds are evaluated first").1
            }
            Formula::Input(name, _) => Self::exact(input(name)),
            Formula::Number(number) => Self::exact((*number).into()),
            Formula::Unary(function, argument) => value(argument).unary(*function),
            Formula::Binary(function, arguments) => {
                value(&arguments[0]).binary(*function, value(&arguments[1]))
            }
            Formula::Step(step, argument) => value(argument).step(step, input),
        }
    }

    pub fn step(self, step: &Step, input: Inputs) -> Self {
        if *step == Step::LinearCombination {
            // Either product may overflow, or the two may cancel.
            let scaled = self.binary(Binary::Mul, Self::exact(input("alpha")));
            let added = exact::step(step, 0.0, input).value;
            return scaled.binary(Binary::Add, Self::exact(added).rounded());
        }
        let (x, Point { value, slope, scale, has_tail }) =
            (self.value, exact::step(step, self.value, input));
        let own =
            8.0 * ROUNDING * value.abs().max(scale.abs()) + UNDERFLOW * x.abs().clamp(1.0, 100.0);
        let is_undetermined =
            self.is_undetermined || (slope.is_infinite() && self.straddles_zero());
        let has_faded = self.has_faded || (has_tail && x < TAIL);
        Self { is_undetermined, has_faded, ..self }.then(value, slope.abs() * self.error + own)
    }

    fn unary(self, function: Unary) -> Self {
        let (x, dx, value) = (self.value, self.error, exact::unary(function, self.value));
        let near_zero = x != 0.0 && self.straddles_zero();
        let (error, is_singular) = match function {
            Unary::Abs => (dx, false),
            Unary::Exp => ((x + dx).exp() - x.exp(), false),
            Unary::Ln => (dx / (x - dx), near_zero),
            Unary::Sqrt => (dx.sqrt().min(dx / x.sqrt()), near_zero),
        };
        let is_exp = function == Unary::Exp;
        let flagged = Self {
            is_undetermined: self.is_undetermined || is_singular,
            has_overflowed: self.has_overflowed || (is_exp && x.is_finite() && value.is_infinite()),
            has_faded: self.has_faded || (is_exp && x < TAIL),
            ..self
        };
        flagged.after_instruction(value, error)
    }

    pub fn binary(self, function: Binary, other: Self) -> Self {
        let ((x, dx), (y, dy)) = ((self.value, self.error), (other.value, other.error));
        let value = exact::binary(function, x, y);
        let of_the_chosen = |is_x: bool| match () {
            () if (x - y).abs() <= dx + dy => dx.max(dy),
            () if is_x => dx,
            () => dy,
        };
        let (error, is_singular) = match function {
            Binary::Add | Binary::Sub => (dx + dy, false),
            Binary::Mul => (
                x.abs() * dy + y.abs() * dx + dx * dy,
                !value.is_finite() && (self.straddles_zero() || other.straddles_zero()),
            ),
            Binary::Div => (
                (dx + (x / y).abs() * dy) / (y.abs() - dy),
                if y == 0.0 { self.straddles_zero() } else { other.straddles_zero() },
            ),
            Binary::Max => (of_the_chosen(x > y), false),
            Binary::Min => (of_the_chosen(x < y), false),
        };
        let both = Self {
            is_undetermined: is_singular || self.is_undetermined || other.is_undetermined,
            has_overflowed: self.has_overflowed || other.has_overflowed,
            has_underflowed: self.has_underflowed || other.has_underflowed,
            has_wrapped: self.has_wrapped || other.has_wrapped,
            has_saturated: self.has_saturated || other.has_saturated,
            has_faded: self.has_faded || other.has_faded,
            ..self
        };
        both.after_instruction(value, error)
    }

    /// Adds one instruction's own rounding to the error that its arguments cause.
    fn after_instruction(self, value: f64, inherited: f64) -> Self {
        self.then(value, inherited.abs() + 8.0 * ROUNDING * value.abs() + UNDERFLOW * ROUNDING)
    }
}
