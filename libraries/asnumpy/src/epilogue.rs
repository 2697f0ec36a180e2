//! The steps of an epilogue, by the names that recipes give them.

use std::collections::BTreeMap;

use catlass_runtime::boost_comm::Operation;
use catlass_runtime::{Fused, Step, text};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::tensor::Tensor;

#[derive(FromPyObject)]
pub(crate) enum Argument {
    Formula(String),
    Numbers(Vec<f32>),
}

/// Adds a step to an operation, with the tensor that the step reads from among `named`.
pub(crate) fn add_step(
    operation: Operation,
    (name, argument): &(String, Argument),
    named: &BTreeMap<String, Tensor>,
) -> PyResult<Operation> {
    // A step takes either constants or run-time numbers, and Python writes both the same way.
    let found = match argument {
        Argument::Formula(word) if name == "swiglu" => match &**word {
            "halves" => Some((Step::Swiglu, &[][..])),
            "interleaved" => Some((Step::SwigluInterleaved, &[][..])),
            _ => None,
        },
        Argument::Formula(formula) if name == "reference" => {
            Some((Step::reference(formula), &[][..]))
        }
        Argument::Formula(formula) => (name == "expr").then(|| (Step::expr(formula), &[][..])),
        Argument::Numbers(numbers) => match Step::named(name, numbers) {
            Some(step) => Some((step, &[][..])),
            None => Step::named(name, &[]).map(|step| (step, &numbers[..])),
        },
    };
    let (step, scalars) = found.ok_or_else(|| unknown(name))?;
    let input = step.tensor().map(|input| {
        let missing = || format!("the step `{name}` needs the input `{input}`");
        named.get(input).map(|it| &it.view).ok_or_else(|| PyValueError::new_err(missing()))
    });
    let fused = Fused::new(&step, input.transpose()?, scalars).ok_or_else(|| unknown(name))?;
    Ok(operation.epilogue([fused]))
}

fn unknown(name: &str) -> PyErr {
    let form = |step: &Step| match step.scalars() {
        [] => step.to_string(),
        scalars => format!("{{{}: [{}]}}", step.name(), text::list(scalars)),
    };
    let forms = text::list(Step::ALL.iter().map(form));
    PyValueError::new_err(format!("`{name}` is none of the steps {forms}, {{expr: formula}}"))
}
