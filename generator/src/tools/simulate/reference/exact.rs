//! The verifier's own definition of each epilogue step: its textbook formula in `f64`, and how
//! errors pass through it. Nothing here comes from the kernel's lowering.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use catlass_base::epilogue::{Binary, Formula, Step, Unary};

use crate::recipe::EpilogueStep;

/// Gives the value of a tensor or a number by its name, beside one element of C.
pub(super) type Inputs<'a> = &'a dyn Fn(&str) -> f64;

/// A step's value at one point, and what its error bound needs.
pub(super) struct Point {
    pub value: f64,
    /// The step's steepest slope, by which it can magnify an error in `x`.
    pub slope: f64,
    /// A magnitude, besides the value's own, to which the step's roundings are relative.
    pub scale: f64,
    /// Whether the step falls off towards zero for negative `x`, so that underflow is expected.
    pub has_tail: bool,
}

pub(super) fn step(step: &Step, x: f64, input: Inputs) -> Point {
    let y = step.input().map_or(0.0, |(name, _)| input(name));
    let point = |value, slope| Point { value, slope, scale: 0.0, has_tail: false };
    let with_tail = |value, slope, scale| Point { value, slope, scale, has_tail: true };
    let sigmoid = || 1.0 / (1.0 + (-x).exp());
    match *step {
        Step::Bias | Step::Residual => point(x + y, 1.0),
        Step::RowScale | Step::ColScale => point(x * y, y),
        Step::LinearCombination => {
            let (alpha, beta) = (input("alpha"), input("beta"));
            point(alpha * x + if beta == 0.0 { 0.0 } else { beta * y }, alpha)
        }
        Step::Relu => point(binary(Binary::Max, x, 0.0), 1.0),
        Step::Gelu => with_tail(x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0, 1.13, x),
        Step::GeluTanh => {
            let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x.powi(3));
            with_tail(x * (1.0 + inner.tanh()) / 2.0, 1.13, x)
        }
        Step::Silu => with_tail(x * sigmoid(), 1.1, 0.0),
        Step::Sigmoid => with_tail(sigmoid(), 0.25, 0.0),
        Step::Tanh => point(x.tanh(), 1.0),
        Step::LeakyRelu(slope) => {
            point(if x < 0.0 { x * f64::from(slope) } else { x }, slope.abs().max(1.0).into())
        }
        Step::Clamp(low, high) => point(x.clamp(low.into(), high.into()), 1.0),
        Step::Scale(factor) => point(x * f64::from(factor), factor.into()),
        Step::Shift(offset) => point(x + f64::from(offset), 1.0),
        Step::Expr { .. } => unreachable!("an `expr` step is evaluated by its formula"),
        Step::Swiglu | Step::SwigluInterleaved | Step::QuantizeRows | Step::Reference { .. } => {
            unreachable!("`{step}` is no function of one element")
        }
    }
}

pub(super) fn epilogue(steps: &[EpilogueStep], accumulator: f64, input: Inputs) -> f64 {
    steps.iter().fold(accumulator, |x, step| evaluate(&step.formula, x, input))
}

fn evaluate(formula: &Formula, x: f64, input: Inputs) -> f64 {
    let value = |formula| evaluate(formula, x, input);
    match formula {
        Formula::X => x,
        Formula::Fold(..) | Formula::A => unreachable!("a reference is evaluated row by row"),
        Formula::Input(name, _) => input(name),
        Formula::Number(number) => (*number).into(),
        Formula::Unary(function, argument) => unary(*function, value(argument)),
        Formula::Binary(function, arguments) => {
            binary(*function, value(&arguments[0]), value(&arguments[1]))
        }
        Formula::Step(named, argument) => step(named, value(argument), input).value,
    }
}

pub(super) fn unary(function: Unary, x: f64) -> f64 {
    match function {
        Unary::Abs => x.abs(),
        Unary::Exp => x.exp(),
        Unary::Ln => x.ln(),
        Unary::Sqrt => x.sqrt(),
    }
}

pub(super) fn binary(function: Binary, x: f64, y: f64) -> f64 {
    match function {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Div => x / y,
        Binary::Max | Binary::Min if x.is_nan() || y.is_nan() => f64::NAN,
        Binary::Max => x.max(y),
        Binary::Min => x.min(y),
    }
}
