//! An epilogue as the C++ with which `bench` checks results. It is printed from the recipe's formulas,
//! and shares nothing with the kernel.

use catlass_base::epilogue::{Binary, Formula};
use catlass_language::ascendc::literal;
use catlass_runtime::{Step, text};
use serde_json::{Value, json};

use crate::recipe::{Recipe, around_break};

/// The parts of an `Epilogue` in `bench/recipes.hpp`.
pub(super) fn epilogue(recipe: &Recipe) -> Value {
    let steps = around_break(&recipe.epilogue).unwrap_or([&recipe.epilogue, &[]]);
    let [before, mut after] = steps.map(|steps| {
        let element_wise = steps.iter().filter(|it| it.step.is_element_wise());
        Vec::from_iter(element_wise.map(|step| assignment(&step.formula, &[])))
    });
    let own = recipe.reference().map(|it| &it.formula);
    let folds = own.map(Formula::folds).unwrap_or_default();
    let nodes = Vec::from_iter(folds.iter().map(|(node, ..)| *node));
    after.extend(own.map(|formula| assignment(formula, &nodes)));
    let folds = folds.iter().map(|(_, fold, term)| {
        json!({"kind": format!("{fold:?}"), "runs_along_a": term.runs_along_a(), "term": assignment(term, &nodes)})
    });
    let kind = match recipe.pairing() {
        None if own.is_some() => "Reference",
        None => "None",
        Some(Step::Swiglu) => "Halves",
        Some(_) => "Interleaved",
    };
    json!({"kind": kind, "steps": [before, after], "folds": Vec::from_iter(folds), "tolerance": format!("{:?}", recipe.tolerance)})
}

fn assignment(formula: &Formula, folds: &[&Formula]) -> String {
    match expression(formula, folds) {
        same if same == "x" => String::new(),
        value => format!("x = {value};"),
    }
}

/// A fold is read as an input, whose name is its index among `folds`.
fn expression(formula: &Formula, folds: &[&Formula]) -> String {
    let of = |argument| expression(argument, folds);
    match formula {
        Formula::X | Formula::A => "x".to_owned(),
        Formula::Input(name, _) => input(name),
        Formula::Number(value) => number(*value),
        Formula::Unary(function, argument) => call(&format!("{function:?}"), [of(argument)]),
        Formula::Binary(function, arguments) => binary(*function, arguments.each_ref().map(of)),
        Formula::Step(step, argument) => named_step(step, of(argument)),
        Formula::Fold(..) => {
            input(&folds.iter().take_while(|it| **it != formula).count().to_string())
        }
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
        Step::Swiglu | Step::SwigluInterleaved | Step::QuantizeRows | Step::Reference { .. } => {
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
