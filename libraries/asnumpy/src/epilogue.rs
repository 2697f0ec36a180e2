//! The steps of an epilogue, by the names that recipes give them.

use std::collections::BTreeMap;

use catlass_runtime::Fused;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::tensor::Tensor;

const FORMS: &str = "bias, residual, row_scale, col_scale, relu, gelu, gelu_tanh, silu, sigmoid, tanh, \
    {leaky_relu: slope}, {clamp: [low, high]}, {scale: factor}, {shift: offset}, \
    {linear_combination: [alpha, beta]}, {expr: formula}";

#[derive(FromPyObject)]
pub(crate) enum Argument {
    Formula(String),
    Numbers(Vec<f32>),
}

/// A step, with the tensor that it reads from among `named`.
pub(crate) fn step<'a>(
    (name, argument): &'a (String, Argument),
    named: &'a BTreeMap<String, Tensor>,
) -> PyResult<Fused<'a>> {
    let input = |input: &str| {
        let missing = || format!("the step `{name}` needs the input `{input}`");
        named.get(input).map(|it| &it.view).ok_or_else(|| PyValueError::new_err(missing()))
    };
    let unknown = || PyValueError::new_err(format!("`{name}` is none of the steps {FORMS}"));
    let numbers = match argument {
        Argument::Formula(formula) if name == "expr" => return Ok(Fused::Expr(formula)),
        Argument::Formula(_) => return Err(unknown()),
        Argument::Numbers(numbers) => &numbers[..],
    };
    Ok(match (name.as_str(), numbers) {
        ("bias", []) => Fused::Bias(input(name)?),
        ("residual", []) => Fused::Residual(input(name)?),
        ("row_scale", []) => Fused::RowScale(input(name)?),
        ("col_scale", []) => Fused::ColScale(input(name)?),
        ("linear_combination", &[alpha, beta]) => {
            Fused::LinearCombination { alpha, beta, c_in: input("c_in")? }
        }
        ("relu", []) => Fused::Relu,
        ("gelu", []) => Fused::Gelu,
        ("gelu_tanh", []) => Fused::GeluTanh,
        ("silu", []) => Fused::Silu,
        ("sigmoid", []) => Fused::Sigmoid,
        ("tanh", []) => Fused::Tanh,
        ("leaky_relu", &[slope]) => Fused::LeakyRelu(slope),
        ("clamp", &[low, high]) => Fused::Clamp(low, high),
        ("scale", &[factor]) => Fused::Scale(factor),
        ("shift", &[offset]) => Fused::Shift(offset),
        _ => return Err(unknown()),
    })
}
