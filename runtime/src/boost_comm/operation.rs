//! A framework's handle on an operator.

use std::fmt;

use super::registry::Operator;
use super::{Call, Request, Route, Selection, Setting, router};
use crate::{DType, Device, Error, Result, Step, Tensor};

/// An epilogue [`Step`] together with the tensor and numbers that it needs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Fused<'a> {
    /// Adds one value per column.
    Bias(&'a Tensor),
    /// Adds a matrix.
    Residual(&'a Tensor),
    /// Multiplies by one value per row.
    RowScale(&'a Tensor),
    /// Multiplies by one value per column.
    ColScale(&'a Tensor),
    /// `alpha * x + beta * c_in`.
    LinearCombination {
        /// Multiplies the result so far.
        alpha: f32,
        /// Multiplies `c_in`.
        beta: f32,
        /// Not read when `beta` is zero.
        c_in: &'a Tensor,
    },
    /// [`Step::Relu`].
    Relu,
    /// [`Step::Gelu`].
    Gelu,
    /// [`Step::GeluTanh`].
    GeluTanh,
    /// [`Step::Silu`].
    Silu,
    /// [`Step::Sigmoid`].
    Sigmoid,
    /// [`Step::Tanh`].
    Tanh,
    /// [`Step::LeakyRelu`].
    LeakyRelu(f32),
    /// [`Step::Clamp`].
    Clamp(f32, f32),
    /// [`Step::Scale`].
    Scale(f32),
    /// [`Step::Shift`].
    Shift(f32),
    /// [`Step::expr`]. [`Operation::input`] gives the tensors that it reads.
    Expr(&'a str),
}

impl<'a> Fused<'a> {
    fn split(self) -> (Step, Option<&'a Tensor>, Vec<f32>) {
        let plain = |step| (step, None, Vec::new());
        let reading = |step, tensor| (step, Some(tensor), Vec::new());
        match self {
            Self::Bias(tensor) => reading(Step::Bias, tensor),
            Self::Residual(tensor) => reading(Step::Residual, tensor),
            Self::RowScale(tensor) => reading(Step::RowScale, tensor),
            Self::ColScale(tensor) => reading(Step::ColScale, tensor),
            Self::LinearCombination { alpha, beta, c_in } => {
                (Step::LinearCombination, Some(c_in), vec![alpha, beta])
            }
            Self::Relu => plain(Step::Relu),
            Self::Gelu => plain(Step::Gelu),
            Self::GeluTanh => plain(Step::GeluTanh),
            Self::Silu => plain(Step::Silu),
            Self::Sigmoid => plain(Step::Sigmoid),
            Self::Tanh => plain(Step::Tanh),
            Self::LeakyRelu(slope) => plain(Step::LeakyRelu(slope)),
            Self::Clamp(low, high) => plain(Step::Clamp(low, high)),
            Self::Scale(factor) => plain(Step::Scale(factor)),
            Self::Shift(offset) => plain(Step::Shift(offset)),
            Self::Expr(formula) => plain(Step::expr(formula)),
        }
    }
}

/// An operator and its options. Each call is routed by the tensors that it is given.
#[derive(Clone)]
#[must_use]
pub struct Operation<'r> {
    operator: &'r Operator,
    selection: Selection,
    epilogue: Vec<Step>,
    output_dtype: Option<DType>,
    call: Call,
}

impl<'r> Operation<'r> {
    pub(super) fn new(operator: &'r Operator) -> Self {
        let (selection, call) = Default::default();
        Self { operator, selection, epilogue: Vec::new(), output_dtype: None, call }
    }

    /// Appends steps to the epilogue. Only a kernel with exactly these steps can serve it.
    pub fn epilogue<'t>(mut self, steps: impl IntoIterator<Item = Fused<'t>>) -> Self {
        for (step, tensor, scalars) in steps.into_iter().map(Fused::split) {
            if let (Some((name, _)), Some(tensor)) = (step.input(), tensor) {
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
    pub fn option(mut self, name: &str, value: impl Into<Setting>) -> Self {
        self.call = self.call.option(name, value);
        self
    }

    /// Adds a tensor by name: one that a formula reads, or an optional one of the operator.
    pub fn input(mut self, name: &str, tensor: &Tensor) -> Self {
        self.call = self.call.input(name, tensor);
        self
    }

    /// Asks for an output of this type, not the one that the operator infers.
    pub fn output_dtype(mut self, dtype: DType) -> Self {
        self.output_dtype = Some(dtype);
        self
    }

    /// Puts the result in an existing tensor, as [`Call::output`] does.
    pub fn output(mut self, tensor: &Tensor) -> Self {
        self.call = self.call.output(tensor);
        self
    }

    /// Forces a library; `auto` forces none.
    pub fn backend(mut self, library: &str) -> Self {
        self.selection.backend = Some(library.to_owned());
        self
    }

    /// Forces a kernel by name, for instance to keep the order of its sums the same for every m.
    pub fn variant(mut self, name: &str) -> Self {
        self.selection.variant = Some(name.to_owned());
        self
    }

    /// Requires a version of the forced library, such as `^1.2`.
    pub fn version(mut self, requirement: &str) -> Self {
        self.selection.version = Some(requirement.to_owned());
        self
    }

    /// Which kernel [`Self::call`] would run on these inputs, and why not each of the others.
    pub fn explain(&self, npu: &Device, inputs: &[&Tensor]) -> Result<Route> {
        Ok(self.route(npu, inputs)?.2)
    }

    /// Routes, and enqueues the chosen kernel. The result is there once the device has synchronised.
    pub fn call(&self, npu: &mut Device, inputs: &[&Tensor]) -> Result<Tensor> {
        let (call, request, route) = self.route(npu, inputs)?;
        let Some(chosen) = route.chosen() else { return Err(Error::NoKernel(Box::new(route))) };
        call.enqueue(npu, &request, |output| chosen.kernel.prepare(&request, &call, output))
    }

    fn route(&self, npu: &Device, inputs: &[&Tensor]) -> Result<(Call, Request, Route)> {
        let call = Call { inputs: Call::new(inputs).inputs, ..self.call.clone() };
        let request =
            call.request(npu, &self.operator.signature, &self.epilogue, self.output_dtype)?;
        let route = router::route(self.operator, &request, &self.selection)?;
        Ok((call, request, route))
    }
}

impl fmt::Debug for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct(self.operator.signature.name());
        fields.field("selection", &self.selection).field("epilogue", &self.epilogue).finish()
    }
}
