//! Values as `f32` arithmetic may give them: each is exact, with a bound on how far the kernel's may be off.

use catlass_runtime::Step;

use super::exact::{self, Inputs};
use crate::recipe::{EpilogueStep, Formula, Function};

/// The relative error of one rounding to `f32`, and the least magnitude at which that holds.
pub(super) const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
pub(super) const UNDERFLOW: f64 = f32::MIN_POSITIVE as f64;
pub(super) const OVERFLOW: f64 = f32::MAX as f64;

/// Below this, GELU, SiLU, the sigmoid and the exponential fall off towards zero.
const TAIL: f64 = -2.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bounded {
    pub value: f64,
    /// It is zero beside an infinity or a NaN.
    pub error: f64,
    /// An argument was within its error of a pole, of the edge of a domain or of overflow, so any
    /// result is right.
    pub is_undetermined: bool,
    /// Whether this value, or one that it was computed from, was too large for `f32`.
    pub has_overflowed: bool,
    /// Whether one was too small for `f32`.
    pub has_underflowed: bool,
    /// Whether one was too large for `i32`.
    pub has_wrapped: bool,
    /// Whether one was in the tail of an activation, where results are meant to vanish.
    pub has_faded: bool,
}

impl Bounded {
    pub fn exact(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    /// Whether arithmetic of unlimited range might give another value.
    pub fn has_left_range(self) -> bool {
        self.has_overflowed || self.has_underflowed || self.has_wrapped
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
        let sum = exact::named(step, self.value, input);
        let value = f64::from(if saturates { sum as i32 } else { sum as i64 as i32 });
        Self { value, has_wrapped: self.has_wrapped || value != sum, ..self }
    }

    pub fn after(self, EpilogueStep { step, formula }: &EpilogueStep, input: Inputs) -> Self {
        // An i32 input is rounded as it is converted.
        let input = &|name: &str| f64::from(input(name) as f32);
        match step.formula() {
            Some(_) => self.evaluate(formula, input),
            None => self.named(step, input),
        }
    }

    /// Whether the kernel's value may be zero, or of the other sign.
    fn straddles_zero(self) -> bool {
        self.error > 0.0 && self.value.abs() <= self.error
    }

    fn named(self, step: &Step, input: Inputs) -> Self {
        let (x, y) = (self.value, step.input().map_or(0.0, |(name, _)| input(name)));
        // The steepest slope, and the size to which a few roundings are relative, beside that of
        // the value itself.
        let (slope, scale) = match *step {
            Step::RowScale | Step::ColScale => (y, 0.0),
            Step::LinearCombination => {
                let alpha = Self::exact(input("alpha"));
                let scaled = self.combine(Function::Mul, alpha);
                let added = exact::named(step, 0.0, input);
                return scaled.combine(Function::Add, Self::exact(added).rounded());
            }
            Step::Gelu | Step::GeluTanh => (1.13, x),
            Step::Silu => (1.1, 0.0),
            Step::Sigmoid => (0.25, 0.0),
            Step::LeakyRelu(slope) => (slope.abs().max(1.0).into(), 0.0),
            Step::Scale(factor) => (factor.into(), 0.0),
            _ => (1.0, 0.0),
        };
        let value = exact::named(step, x, input);
        let own =
            8.0 * ROUNDING * value.abs().max(scale.abs()) + UNDERFLOW * x.abs().clamp(1.0, 100.0);
        let is_undetermined =
            self.is_undetermined || (slope.is_infinite() && self.straddles_zero());
        let has_tail = matches!(step, Step::Gelu | Step::GeluTanh | Step::Silu | Step::Sigmoid);
        let has_faded = self.has_faded || (has_tail && x < TAIL);
        Self { is_undetermined, has_faded, ..self }.then(value, slope.abs() * self.error + own)
    }

    fn evaluate(self, formula: &Formula, input: Inputs) -> Self {
        match formula {
            Formula::X => self,
            Formula::Input(name, _) => Self::exact(input(name)),
            Formula::Number(number) => Self::exact((*number).into()),
            Formula::Apply(function, arguments) => {
                let first = self.evaluate(&arguments[0], input);
                let second = arguments.get(1).map_or(first, |it| self.evaluate(it, input));
                first.combine(*function, second)
            }
        }
    }

    /// A function of one argument is given it twice.
    fn combine(self, function: Function, other: Self) -> Self {
        let ((x, dx), (y, dy)) = ((self.value, self.error), (other.value, other.error));
        let activation = |step| self.named(&step, &|_| f64::NAN);
        let of_the_chosen = |is_x: bool| match () {
            () if (x - y).abs() <= dx + dy => dx.max(dy),
            () if is_x => dx,
            () => dy,
        };
        let error = match function {
            Function::Add | Function::Sub => dx + dy,
            Function::Mul | Function::Combine => x.abs() * dy + y.abs() * dx + dx * dy,
            Function::Div => (dx + (x / y).abs() * dy) / (y.abs() - dy),
            Function::Max => of_the_chosen(x > y),
            Function::Min => of_the_chosen(x < y),
            Function::Abs => dx,
            Function::Exp => (x + dx).exp() - x.exp(),
            Function::Ln => dx / (x - dx),
            Function::Sqrt => dx.sqrt().min(dx / x.sqrt()),
            Function::LeakyRelu => return activation(Step::LeakyRelu(y as f32)),
            Function::Gelu => return activation(Step::Gelu),
            Function::GeluTanh => return activation(Step::GeluTanh),
            Function::Silu => return activation(Step::Silu),
            Function::Sigmoid => return activation(Step::Sigmoid),
            Function::Tanh => return activation(Step::Tanh),
        };
        let value = exact::apply(function, x, y);
        let is_singular = match function {
            Function::Div | Function::Ln | Function::Sqrt if y != 0.0 && other.straddles_zero() => {
                true
            }
            Function::Mul if !value.is_finite() => self.straddles_zero() || other.straddles_zero(),
            Function::Div if y == 0.0 => self.straddles_zero(),
            _ => false,
        };
        let exceeds_f64 = function == Function::Exp && x.is_finite() && value.is_infinite();
        let both = Self {
            is_undetermined: is_singular || self.is_undetermined || other.is_undetermined,
            has_overflowed: self.has_overflowed || other.has_overflowed || exceeds_f64,
            has_underflowed: self.has_underflowed || other.has_underflowed,
            has_wrapped: self.has_wrapped || other.has_wrapped,
            has_faded: self.has_faded || other.has_faded || (function == Function::Exp && x < TAIL),
            ..self
        };
        both.then(value, error.abs() + 8.0 * ROUNDING * value.abs() + UNDERFLOW * ROUNDING)
    }
}
