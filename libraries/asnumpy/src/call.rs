//! One call of an operator, from routing to the end of its last launch.

use std::collections::BTreeMap;

use catlass_runtime::boost_comm::{Operation, Options, Selection, Setting};
use pyo3::prelude::*;

use crate::device::Device;
use crate::epilogue::{self, Argument};
use crate::error::Result;
use crate::record::Record;
use crate::startup::CONTEXT;
use crate::tensor::Tensor;

/// The attributes of `_dispatch.Request`.
#[derive(FromPyObject)]
pub(crate) struct Request {
    operator: String,
    inputs: Vec<Tensor>,
    named_inputs: BTreeMap<String, Tensor>,
    options: BTreeMap<String, Value>,
    epilogue: Vec<(String, Argument)>,
    backend: Option<String>,
    variant: Option<String>,
    dtype: Option<String>,
    out: Option<Tensor>,
}

/// An option's value. The variants are tried in order, and `Flag` comes first because a Python
/// `bool` is also an `int`.
#[derive(FromPyObject)]
enum Value {
    Flag(bool),
    Integer(i64),
    Number(f64),
    Word(String),
    Integers(Vec<i64>),
}

impl From<&Value> for Setting {
    fn from(value: &Value) -> Self {
        match value {
            Value::Flag(flag) => (*flag).into(),
            Value::Integer(integer) => (*integer).into(),
            Value::Number(number) => (*number).into(),
            Value::Word(word) => word[..].into(),
            Value::Integers(integers) => integers[..].into(),
        }
    }
}

impl Request {
    fn operation(&self) -> Result<Operation> {
        let selection = Selection::new().backend(self.backend.as_deref().unwrap_or("auto"));
        let selection = self.variant.iter().fold(selection, |it, variant| it.variant(variant));
        let options = self.options.iter().fold(Options::new(), |it, (name, to)| it.with(name, to));

        let mut operation = CONTEXT.create_operation(&self.operator, selection, options)?;
        for step in &self.epilogue {
            operation = epilogue::add_step(operation, step, &self.named_inputs)?;
        }
        for (name, tensor) in &self.named_inputs {
            operation = operation.input(name, &tensor.view);
        }
        if let Some(dtype) = &self.dtype {
            operation = operation.output_dtype(dtype.parse()?);
        }
        Ok(self.out.iter().fold(operation, |it, out| it.output(&out.view)))
    }
}

/// Runs a request and waits for it, so that a failure is raised in the call and thread that caused
/// it.
#[pyfunction]
pub(crate) fn call(
    py: Python,
    device: &Device,
    request: Request,
    explains: bool,
) -> Result<(Tensor, Option<Record>)> {
    device.with(py, |npu| {
        let (operation, inputs) =
            (request.operation()?, Vec::from_iter(request.inputs.iter().map(|it| &it.view)));
        let plan = operation.plan(npu, &inputs)?;
        let route = explains.then(|| operation.explain(npu, &inputs)).transpose()?;
        let view = plan.run(npu, &inputs)?;
        let reports = npu.synchronize()?;
        let record = route.map(|route| Record::new(plan.choice(), &route, &reports));
        Ok((Tensor { device: device.clone(), view }, record))
    })
}
