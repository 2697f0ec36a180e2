//! Exact values, each with how far an `f32` computation of it may be off.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use catlass_runtime::{DType, Step};

use crate::cli::simulate::chunks::integer_range;
use crate::recipe::{EpilogueStep, Formula, Function};

/// The relative error of one rounding to `f32`, and its absolute error near zero.
pub(super) const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
pub(super) const UNDERFLOW: f64 = f32::MIN_POSITIVE as f64;

#[derive(Clone, Copy)]
pub(super) struct Bounded {
    pub value: f64,
    pub error: f64,
    /// An argument was within its error of a pole or of the edge of a domain, so any result is right.
    is_undetermined: bool,
}

impl Bounded {
    pub fn new(value: f64, error: f64) -> Self {
        Self { value, error, is_undetermined: false }
    }

    pub fn rounded(self) -> Self {
        Self { error: self.error + ROUNDING * self.value.abs(), ..self }
    }

    /// `input` gives the value of a tensor or a number by its name.
    pub fn after(
        self,
        EpilogueStep { step, formula }: &EpilogueStep,
        input: &dyn Fn(&str) -> f64,
    ) -> Self {
        if step.formula().is_some() {
            self.evaluate(formula, input)
        } else {
            self.named(step, input)
        }
    }

    fn named(self, step: &Step, input: &dyn Fn(&str) -> f64) -> Self {
        let (x, y) = (self.value, step.input().map_or(0.0, |(name, _)| input(name)));
        let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
        // The value; the steepest slope; and the size to which a few roundings are relative,
        // beside that of the value itself.
        let (value, slope, scale) = match *step {
            Step::Bias | Step::Residual => (x + y, 1.0, 0.0),
            Step::RowScale | Step::ColScale => (x * y, y, 0.0),
            Step::LinearCombination => {
                let (alpha, beta) = (input("alpha"), input("beta"));
                (alpha * x + if beta == 0.0 { 0.0 } else { beta * y }, alpha, alpha * x)
            }
            Step::Relu => (if x < 0.0 { 0.0 } else { x }, 1.0, 0.0),
            Step::Gelu => (x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0, 1.13, x),
            Step::GeluTanh => {
                let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x.powi(3));
                (x * (1.0 + inner.tanh()) / 2.0, 1.13, x)
            }
            Step::Silu => (x * sigmoid(x), 1.1, 0.0),
            Step::Sigmoid => (sigmoid(x), 0.25, 0.0),
            Step::Tanh => (x.tanh(), 1.0, 0.0),
            Step::LeakyRelu(slope) => {
                (if x < 0.0 { x * f64::from(slope) } else { x }, slope.abs().max(1.0).into(), 0.0)
            }
            Step::Clamp(low, high) => (x.clamp(low.into(), high.into()), 1.0, 0.0),
            Step::Scale(factor) => (x * f64::from(factor), factor.into(), 0.0),
            Step::Shift(offset) => (x + f64::from(offset), 1.0, 0.0),
            _ => (f64::NAN, 0.0, 0.0),
        };
        let own =
            8.0 * ROUNDING * value.abs().max(scale.abs()) + UNDERFLOW * x.abs().clamp(1.0, 100.0);
        Self { value, error: slope.abs() * self.error + own, ..self }
    }

    fn evaluate(self, formula: &Formula, input: &dyn Fn(&str) -> f64) -> Self {
        let (function, arguments) = match formula {
            Formula::X => return self,
            Formula::Input(name, _) => return Self::new(input(name), 0.0).rounded(),
            Formula::Number(number) => return Self::new((*number).into(), 0.0),
            Formula::Apply(function, arguments) => (function, arguments),
        };
        let a = self.evaluate(&arguments[0], input);
        let b = arguments.get(1).map_or(a, |argument| self.evaluate(argument, input));
        let ((x, dx), (y, dy)) = ((a.value, a.error), (b.value, b.error));
        let either = |pick: fn(f64, f64) -> f64| {
            if x.is_nan() || y.is_nan() { f64::NAN } else { pick(x, y) }
        };
        let (value, error) = match function {
            Function::Add => (x + y, dx + dy),
            Function::Sub => (x - y, dx + dy),
            Function::Mul | Function::Combine => (x * y, x.abs() * dy + y.abs() * dx + dx * dy),
            Function::Div => (x / y, (dx + (x / y).abs() * dy) / (y.abs() - dy)),
            Function::Max => (
                either(f64::max),
                if (x - y).abs() <= dx + dy {
                    dx.max(dy)
                } else if x > y {
                    dx
                } else {
                    dy
                },
            ),
            Function::Min => (
                either(f64::min),
                if (x - y).abs() <= dx + dy {
                    dx.max(dy)
                } else if x < y {
                    dx
                } else {
                    dy
                },
            ),
            Function::Abs => (x.abs(), dx),
            Function::Exp => (x.exp(), x.exp() * dx.exp_m1()),
            Function::Ln => (x.ln(), dx / (x - dx)),
            Function::Sqrt => (x.sqrt(), dx.sqrt().min(dx / x.sqrt())),
            Function::LeakyRelu => return a.named(&Step::LeakyRelu(y as f32), input),
            Function::Gelu => return a.named(&Step::Gelu, input),
            Function::GeluTanh => return a.named(&Step::GeluTanh, input),
            Function::Silu => return a.named(&Step::Silu, input),
            Function::Sigmoid => return a.named(&Step::Sigmoid, input),
            Function::Tanh => return a.named(&Step::Tanh, input),
        };
        let is_singular = matches!(function, Function::Div | Function::Ln | Function::Sqrt)
            && y != 0.0
            && y.abs() <= dy;
        let is_undetermined = is_singular || a.is_undetermined || b.is_undetermined;
        Self {
            value,
            error: error + 8.0 * ROUNDING * value.abs() + UNDERFLOW * ROUNDING,
            is_undetermined,
        }
    }
}

/// How C stores a value.
#[derive(Clone, Copy)]
pub(super) struct Output {
    pub dtype: DType,
    pub saturates: bool,
}

impl Output {
    /// The type's relative precision, its smallest step and its largest value.
    fn limits(self) -> [f64; 3] {
        let float = |mantissa: i32, lowest: i32, largest| {
            [2_f64.powi(-mantissa), 2_f64.powi(lowest - mantissa), largest]
        };
        match self.dtype {
            DType::F16 => float(10, -14, 65504.0),
            DType::Bf16 => float(7, -126, 3.389_531_389_251_535_5e38),
            DType::F8e4m3 => float(3, -6, 448.0),
            DType::F8e5m2 => float(2, -14, 57344.0),
            dtype if dtype.is_integer() => [0.0, 1.0, *integer_range(dtype).end()],
            _ => float(23, -126, f32::MAX.into()),
        }
    }

    /// What a value is before it is rounded.
    pub fn limited(self, value: f64) -> f64 {
        let most = self.limits()[2];
        match self.dtype.is_integer() || (self.saturates && self.dtype != DType::F32) {
            false => value,
            true if value.is_nan() => 0.0,
            true => value.clamp(-most - f64::from(self.dtype.is_integer()), most),
        }
    }

    pub fn tolerance(self, Bounded { value, error, .. }: Bounded) -> f64 {
        let [precision, smallest, _] = self.limits();
        error + ((self.limited(value).abs() + error) * precision).max(smallest) / 2.0
    }

    /// A NaN must be expected, and so must an infinity, if only as an overflow.
    pub fn agrees(self, got: f64, wanted: Bounded) -> bool {
        let (value, [precision, _, most]) = (self.limited(wanted.value), self.limits());
        let may_overflow = |sign: f64| {
            value == wanted.value && sign * value + wanted.error > most && wanted.error.is_finite()
        };
        if wanted.is_undetermined || got == value {
            true
        } else if got.is_nan() {
            value.is_nan()
                || (self.dtype == DType::F8e4m3
                    && (value.is_infinite() || may_overflow(value.signum())))
        } else if got.is_infinite() {
            may_overflow(got.signum()) && !(self.saturates && self.dtype != DType::F32)
        } else {
            // An infinite input leaves no bound, yet a step such as `relu` can still give an exact result.
            let tolerance = Some(self.tolerance(wanted)).filter(|tolerance| tolerance.is_finite());
            value.is_finite() && (got - value).abs() <= tolerance.unwrap_or(value.abs() * precision)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees(got: f64, wanted: f64, dtype: DType, saturates: bool) -> bool {
        Output { dtype, saturates }.agrees(got, Bounded::new(wanted, 0.0))
    }

    #[test]
    fn nan_and_infinity_pass_only_where_they_are_expected() {
        let half = |got, wanted| agrees(got, wanted, DType::F16, false);
        assert!(!half(f64::NAN, 1.0) && !half(1.0, f64::NAN) && half(f64::NAN, f64::NAN));
        assert!(
            !Output { dtype: DType::F16, saturates: false }
                .agrees(f64::NAN, Bounded::new(1.0, f64::INFINITY))
        );
        assert!(!half(f64::INFINITY, 60_000.0) && !half(f64::NEG_INFINITY, 131_072.0));
        assert!(!half(65504.0, 131_072.0) && half(f64::INFINITY, 131_072.0));
        assert!(
            agrees(65504.0, 131_072.0, DType::F16, true)
                && !agrees(f64::INFINITY, 131_072.0, DType::F16, true)
        );
        assert!(
            agrees(f64::NAN, -500.0, DType::F8e4m3, false)
                && !agrees(f64::NAN, 400.0, DType::F8e4m3, false)
        );
    }

    #[test]
    fn one_rounding_passes_and_the_next_value_does_not() {
        assert!(
            agrees(1025.0, 1025.4, DType::F16, false) && !agrees(1026.0, 1025.4, DType::F16, false)
        );
        assert!(!agrees(100_000_001.0, 100_000_000.0, DType::I32, false));
    }
}
