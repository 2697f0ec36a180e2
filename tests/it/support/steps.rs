//! The epilogue's steps, by their definitions.

use serde_json::Value;
use test_recipes::FORMULAS;

pub const ALPHA: f64 = 2.0;
pub const BETA: f64 = -0.5;

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn gelu(x: f64) -> f64 {
    x * (1.0 + libm::erf(x / 2.0_f64.sqrt())) / 2.0
}

/// The result of a step, and whether `f32` gives it exactly on small integers.
pub fn apply(step: &Value, x: f64, input: impl Fn(&str) -> f64) -> (f64, bool) {
    let (name, argument) = match step.as_object().and_then(|map| map.iter().next()) {
        Some((name, argument)) => (argument.as_str().unwrap_or(name), argument),
        None => (step.as_str().unwrap(), step),
    };
    let number = |value: &Value| value.as_f64().unwrap();
    let leaky = |slope| if x < 0.0 { x * slope } else { x };
    let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x);
    match name {
        "bias" | "residual" => (x + input(name), true),
        "row_scale" | "col_scale" => (x * input(name), true),
        "linear_combination" => (ALPHA * x + BETA * input("c_in"), true),
        "relu" => (x.max(0.0), true),
        "leaky_relu" => (leaky(number(argument)), true),
        "clamp" => (x.clamp(number(&argument[0]), number(&argument[1])), true),
        "scale" => (x * number(argument), true),
        "shift" => (x + number(argument), true),
        "gelu" => (gelu(x), false),
        "gelu_tanh" => (x * (1.0 + inner.tanh()) / 2.0, false),
        "silu" => (x * sigmoid(x), false),
        "sigmoid" => (sigmoid(x), false),
        "tanh" => (x.tanh(), false),
        _ => match FORMULAS.iter().position(|formula| *formula == name) {
            Some(0) => (x * sigmoid(1.702 * x) * input("gate"), false),
            Some(1) => (
                x.clamp(-4.0, 4.0) * (2.0 - input("rows")) / 4.0 + input("gate").max(input("cols"))
                    - x.min(1.0),
                true,
            ),
            Some(2) => (
                (-x.abs()).exp().ln_1p()
                    + 1.0 / input("gate").hypot(1.0) / 3.0
                    + x.tanh() * gelu(input("cols")),
                false,
            ),
            Some(3) => (input("gate"), true),
            Some(_) => (1.5 - x + leaky(0.25), true),
            None => panic!("the reference lacks `{name}`"),
        },
    }
}
