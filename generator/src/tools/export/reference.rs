//! An epilogue as the C++ with which `bench` checks results. It is printed from the recipe's formulas,
//! and shares nothing with the kernel.

use catlass_base::epilogue::{Binary, Formula, around_pairing};
use catlass_language::ascendc::literal;
use catlass_runtime::{Step, text};
use serde_json::{Value, json};

use crate::recipe::Recipe;

/// One assignment to `x` for each element-wise step: those before any `swiglu`, and those after it.
pub(super) fn epilogue(recipe: &Recipe) -> Value {
    let steps = around_pairing(&recipe.epilogue).unwrap_or([&recipe.epilogue, &[]]).map(|steps| {
        let element_wise = steps.iter().filter(|it| it.step.is_element_wise());
        Vec::from_iter(element_wise.map(|step| format!("x = {};", expression(&step.formula))))
    });
    let pairing = match recipe.pairing() {
        None => "None",
        Some(Step::Swiglu) => "Halves",
        Some(_) => "Interleaved",
    };
    json!({"pairing": pairing, "steps": steps})
}

fn expression(formula: &Formula) -> String {
    match formula {
        Formula::X => "x".to_owned(),
        Formula::Input(name, _) => input(name),
        Formula::Number(value) => number(*value),
        Formula::Unary(function, argument) => {
            call(&format!("{function:?}"), [expression(argument)])
        }
        Formula::Binary(function, arguments) => {
            binary(*function, arguments.each_ref().map(expression))
        }
        Formula::Step(step, argument) => named_step(step, expression(argument)),
    }
}

fn named_step(step: &Step, x: String) -> String {
    let read = || step.input().map_or_else(String::new, |(name, _)| input(name));
    match *step {
        Step::Bias | Step::Residual => binary(Binary::Add, [x, read()]),
        Step::RowScale | Step::ColScale => binary(Binary::Mul, [x, read()]),
        Step::LinearCombination => {
            let terms = [[input("alpha"), x], [input("beta"), read()]];
            binary(Binary::Add, terms.map(|factors| binary(Binary::Mul, factors)))
        }
        Step::Relu => binary(Binary::Max, [x, number(0.0)]),
        Step::Gelu | Step::GeluTanh | Step::Silu | Step::Sigmoid | Step::Tanh => {
            call(step.name(), [x])
        }
        Step::LeakyRelu(slope) => call(step.name(), [x, number(slope)]),
        Step::Clamp(low, high) => {
            binary(Binary::Min, [binary(Binary::Max, [x, number(low)]), number(high)])
        }
        Step::Scale(factor) => binary(Binary::Mul, [x, number(factor)]),
        Step::Shift(offset) => binary(Binary::Add, [x, number(offset)]),
        Step::Expr { .. } => unreachable!("an `expr` step has a formula of its own"),
        Step::Swiglu | Step::SwigluInterleaved | Step::QuantizeRows => {
            unreachable!("`{step}` is no function of one element")
        }
    }
}

fn binary(function: Binary, arguments: [String; 2]) -> String {
    call(&format!("{function:?}"), arguments)
}

fn call<const N: usize>(function: &str, arguments: [String; N]) -> String {
    format!("{}({})", function.to_lowercase(), text::list(arguments))
}

fn input(name: &str) -> String {
    format!("input({})", literal(name))
}

fn number(value: f32) -> String {
    match value.is_finite() {
        true => format!("exactly({value:?}F)"),
        false => format!("exactly({}HUGE_VAL)", if value < 0.0 { "-" } else { "" }),
    }
}
