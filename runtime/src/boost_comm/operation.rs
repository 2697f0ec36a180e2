//! A framework's handle on an operator.

use catlass_base::{DType, Result, Step};

use super::stage::during;
use super::{Call, Context, Fused, Plan, Request, Route, Selection, Setting, Stage};
use crate::sim::{Device, Tensor};

/// An operator and its options. Each call is routed by the tensors that it is given, among the kernels
/// that are registered then.
#[derive(Clone, Debug)]
#[must_use]
pub struct Operation {
    context: Context,
    operator: &'static str,
    selection: Selection,
    epilogue: Vec<Step>,
    output_dtype: Option<DType>,
    call: Call,
}

impl Operation {
    pub(super) fn new(context: Context, operator: &'static str) -> Self {
        let (selection, epilogue, output_dtype, call) = Default::default();
        Self { context, operator, selection, epilogue, output_dtype, call }
    }

    /// Appends steps to the epilogue. If no kernel fuses exactly these, they run
    /// [on their own](super::EPILOGUE).
    pub fn epilogue<'t>(mut self, steps: impl IntoIterator<Item = Fused<'t>>) -> Self {
        for (step, tensor, scalars) in steps.into_iter().map(Fused::split) {
            if let (Some(name), Some(tensor)) = (step.tensor(), tensor) {
                self.call = self.call.input(name, tensor);
            }
            for (name, value) in step.scalars().iter().zip(scalars) {
                self.call = self.call.scalar(name, value);
            }
            self.epilogue.push(step);
        }
        self
    }

    /// Sets one of the operator's options.
    pub fn option(self, name: &str, value: impl Into<Setting>) -> Self {
        Self { call: self.call.option(name, value), ..self }
    }

    /// Adds a tensor by name: an optional one of the operator, or one that a formula reads.
    pub fn input(self, name: &str, tensor: &Tensor) -> Self {
        Self { call: self.call.input(name, tensor), ..self }
    }

    /// Asks for an output of this type, not the one that the operator infers.
    pub fn output_dtype(self, dtype: DType) -> Self {
        Self { output_dtype: Some(dtype), ..self }
    }

    /// Puts the result in an existing tensor, as [`Call::output`] does.
    pub fn output(self, tensor: &Tensor) -> Self {
        Self { call: self.call.output(tensor), ..self }
    }

    /// Replaces the whole selection.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Forces a library, as [`Selection::backend`] does.
    pub fn backend(self, library: &str) -> Self {
        Self { selection: self.selection.backend(library), ..self }
    }

    /// Which kernel [`Self::call`] would run on these inputs, and why not each of the others.
    pub fn explain(&self, npu: &Device, inputs: &[&Tensor]) -> Result<Route> {
        let Self { context, operator, selection, .. } = self;
        let (_, request) = self.infer(npu, inputs)?;
        during(Stage::Route, operator, None, || {
            context.registry().route(operator, &request, selection)
        })
    }

    /// Routes and tiles, for any number of runs on tensors like these.
    pub fn plan(&self, npu: &Device, inputs: &[&Tensor]) -> Result<Plan> {
        let (_, request) = self.infer(npu, inputs)?;
        let mut plan = self.context.plan(self.operator, &request, &self.selection)?;
        plan.given = self.call.clone();
        Ok(plan)
    }

    /// Routes, and enqueues the chosen kernel. The result is there once the device has synchronised.
    /// Inputs beyond the operator's own are its named ones, in their order.
    pub fn call(&self, npu: &mut Device, inputs: &[&Tensor]) -> Result<Tensor> {
        let (call, request) = self.infer(npu, inputs)?;
        let plan = self.context.plan(self.operator, &request, &self.selection)?;
        plan.enqueue(npu, &call, call.target(&plan.choice().kernel().signature)?)
    }

    fn infer(&self, npu: &Device, inputs: &[&Tensor]) -> Result<(Call, Request)> {
        during(Stage::Infer, self.operator, None, || {
            let signature = self.context.registry().signature(self.operator)?;
            let call = self.call.with_inputs(&signature, inputs);
            let request = call.request(npu, &signature, &self.epilogue, self.output_dtype)?;
            Ok((call, request))
        })
    }
}
