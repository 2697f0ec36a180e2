//! The epilogue's steps by their textbook definitions, in `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use catlass_runtime::Step;

use crate::recipe::{EpilogueStep, Formula, Function};

/// Gives the value of a tensor or a number by its name, beside one element of C.
pub(super) type Inputs<'a> = &'a dyn Fn(&str) -> f64;

pub(super) fn epilogue(steps: &[EpilogueStep], sum: f64, input: Inputs) -> f64 {
    steps.iter().fold(sum, |x, EpilogueStep { step, formula }| match step.formula() {
        Some(_) => evaluate(formula, x, input),
        None => named(step, x, input),
    })
}

/// Any step but `expr`.
pub(super) fn named(step: &Step, x: f64, input: Inputs) -> f64 {
    let y = step.input().map_or(0.0, |(name, _)| input(name));
    match *step {
        Step::Bias | Step::Residual => x + y,
        Step::RowScale | Step::ColScale => x * y,
        Step::LinearCombination => {
            let beta = input("beta");
            input("alpha") * x + if beta == 0.0 { 0.0 } else { beta * y }
        }
        Step::Relu => apply(Function::Max, x, 0.0),
        Step::Gelu => apply(Function::Gelu, x, x),
        Step::GeluTanh => apply(Function::GeluTanh, x, x),
        Step::Silu => apply(Function::Silu, x, x),
        Step::Sigmoid => apply(Function::Sigmoid, x, x),
        Step::Tanh => x.tanh(),
        Step::LeakyRelu(slope) => apply(Function::LeakyRelu, x, slope.into()),
        Step::Clamp(low, high) => x.clamp(low.into(), high.into()),
        Step::Scale(factor) => x * f64::from(factor),
        Step::Shift(offset) => x + f64::from(offset),
        _ => f64::NAN,
    }
}

fn evaluate(formula: &Formula, x: f64, input: Inputs) -> f64 {
    match formula {
        Formula::X => x,
        Formula::Input(name, _) => input(name),
        Formula::Number(number) => (*number).into(),
        Formula::Apply(function, arguments) => {
            let first = evaluate(&arguments[0], x, input);
            apply(*function, first, arguments.get(1).map_or(first, |it| evaluate(it, x, input)))
        }
    }
}

/// A function of one argument ignores `y`.
pub(super) fn apply(function: Function, x: f64, y: f64) -> f64 {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    match function {
        Function::Add => x + y,
        Function::Sub => x - y,
        Function::Mul | Function::Combine => x * y,
        Function::Div => x / y,
        Function::Max | Function::Min if x.is_nan() || y.is_nan() => f64::NAN,
        Function::Max => x.max(y),
        Function::Min => x.min(y),
        Function::Abs => x.abs(),
        Function::Exp => x.exp(),
        Function::Ln => x.ln(),
        Function::Sqrt => x.sqrt(),
        Function::LeakyRelu if x < 0.0 => x * y,
        Function::LeakyRelu => x,
        Function::Gelu => x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0,
        Function::GeluTanh => {
            let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x.powi(3));
            x * (1.0 + inner.tanh()) / 2.0
        }
        Function::Silu => x * sigmoid(x),
        Function::Sigmoid => sigmoid(x),
        Function::Tanh => x.tanh(),
    }
}
