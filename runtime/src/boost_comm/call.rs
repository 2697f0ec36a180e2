//! The tensors and numbers that a caller gives an operator.

use catlass_base::epilogue::output_after;
use catlass_base::{DType, Error, Result, Step};

use super::request::{MOST_ALIGNMENT, find};
use super::{Options, Request, Setting, Signature};
use crate::sim::{Device, Tensor};

/// The tensors and numbers of one call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// The operator's inputs, in its own order.
    pub inputs: Vec<Tensor>,
    /// The operator's options.
    pub options: Options,
    /// The tensors that the epilogue reads, and the operator's optional ones.
    pub named_inputs: Vec<(String, Tensor)>,
    /// The numbers that the epilogue is given, by name.
    pub scalars: Vec<(String, f32)>,
    /// Where the result goes. Without one, a dense tensor is allocated.
    pub output: Option<Tensor>,
}

impl Call {
    /// A call with the operator's own inputs.
    pub fn new(inputs: &[&Tensor]) -> Self {
        Self { inputs: inputs.iter().map(|&tensor| tensor.clone()).collect(), ..Self::default() }
    }

    /// Sets one of the operator's options.
    #[must_use]
    pub fn option(mut self, name: &str, value: impl Into<Setting>) -> Self {
        self.options = self.options.with(name, value);
        self
    }

    /// Adds a tensor by name, if there is one.
    #[must_use]
    pub fn optional_input(self, name: &str, tensor: Option<&Tensor>) -> Self {
        tensor.into_iter().fold(self, |call, tensor| call.input(name, tensor))
    }

    /// Adds a tensor by name: one that the epilogue reads, or an optional one of the operator.
    #[must_use]
    pub fn input(mut self, name: &str, tensor: &Tensor) -> Self {
        self.named_inputs.push((name.to_owned(), tensor.clone()));
        self
    }

    /// Adds a number that the epilogue is given.
    #[must_use]
    pub fn scalar(mut self, name: &str, value: f32) -> Self {
        self.scalars.push((name.to_owned(), value));
        self
    }

    /// Puts the result in an existing tensor. It may be the very view that `c_in` is, or an input
    /// of an [in-place](Signature::in_place) operator, and may share no byte with any other.
    #[must_use]
    pub fn output(mut self, tensor: &Tensor) -> Self {
        self.output = Some(tensor.clone());
        self
    }

    /// The input of this name.
    pub fn named_input(&self, name: &str) -> Result<&Tensor> {
        find(&self.named_inputs, name)
            .ok_or_else(|| Error::Invalid(format!("the input `{name}` is needed")))
    }

    /// The epilogue's number of this name.
    pub fn scalar_value(&self, name: &str) -> Result<f32> {
        let value = find(&self.scalars, name).copied();
        value.ok_or_else(|| Error::Invalid(format!("the epilogue needs a value for `{name}`")))
    }

    /// With these inputs. Any beyond the operator's own are its named ones, in their order.
    pub(super) fn with_inputs(&self, signature: &Signature, inputs: &[&Tensor]) -> Self {
        let own = signature.inputs().len();
        let fits = (own..=own + signature.named_inputs.len()).contains(&inputs.len());
        let (own, named) = inputs.split_at(if fits { own } else { inputs.len() });
        let mut call = Self { inputs: Self::new(own).inputs, ..self.clone() };
        call.named_inputs
            .retain(|(name, _)| !signature.named_inputs[..named.len()].contains(&&**name));
        let named = signature.named_inputs.iter().zip(named);
        named.fold(call, |call, (name, tensor)| call.input(name, tensor))
    }

    /// Describes and validates the call. `dtype` is that of an output yet to be allocated.
    pub(crate) fn request(
        &self,
        npu: &Device,
        signature: &Signature,
        epilogue: &[Step],
        dtype: Option<DType>,
    ) -> Result<Request> {
        let inputs = self.inputs.iter().map(|tensor| tensor.desc().clone()).collect();
        let options = signature.options_among(npu.rank().count(), self.options.clone());
        let mut request = Request::new(signature, npu.soc(), inputs, options)?;
        request.rank = npu.rank().clone();
        (request.cores, request.alignment) = (npu.cores(), self.alignment());
        request.epilogue = epilogue.to_vec();
        request.output = output_after(epilogue, request.output).map_err(Error::Invalid)?;
        for (name, tensor) in &self.named_inputs {
            if request.named_input(name).is_none() {
                request.named_inputs.push((name.clone(), tensor.desc().clone()));
            }
        }
        match (self.target(signature)?, dtype) {
            (Some(output), Some(dtype)) if output.dtype() != dtype => {
                let given = output.desc();
                return Err(Error::Invalid(format!("the output is {given}, and is to be {dtype}")));
            }
            (Some(output), _) => request.output = output.desc().clone(),
            (None, Some(dtype)) => request.output = request.output.dense_as(dtype),
            (None, None) => {}
        }
        request.validate(signature)?;
        Ok(request)
    }

    pub(super) fn alignment(&self) -> usize {
        let named = self.named_inputs.iter().map(|(_, tensor)| tensor);
        let tensors = self.inputs.iter().chain(named).chain(&self.output);
        1 << tensors.fold(MOST_ALIGNMENT, |bits, tensor| bits | tensor.offset).trailing_zeros()
    }

    /// The existing tensor that the result goes to, if the call does not contradict itself.
    pub(crate) fn target(&self, signature: &Signature) -> Result<Option<&Tensor>> {
        self.refuse_ambiguity()?;
        let updated = self.inputs.first().filter(|_| signature.updates_first_input);
        let Some(output) = self.output.as_ref().or(updated) else { return Ok(None) };
        if updated.is_some_and(|updated| !updated.is_same_view(output)) {
            return Err(Error::Invalid(format!("the output of {signature} is its first input")));
        }
        let own = self.inputs.iter().skip(updated.iter().len());
        let named =
            self.named_inputs.iter().map(|(name, tensor)| (tensor, name == signature.accumulator));
        let clashes = |(input, may_be_output): (&Tensor, bool)| {
            input.overlaps(output) && !(may_be_output && input.is_same_view(output))
        };
        if own.map(|input| (input, signature.is_in_place)).chain(named).any(clashes) {
            return Err(Error::Invalid("the output overlaps an input".into()));
        }
        Ok(Some(output))
    }

    fn refuse_ambiguity(&self) -> Result<()> {
        for (name, tensor) in &self.named_inputs {
            if !self.named_input(name)?.is_same_view(tensor) {
                return Err(Error::Invalid(format!("two different tensors are given as `{name}`")));
            }
        }
        for (name, value) in &self.scalars {
            if self.scalar_value(name)?.to_bits() != value.to_bits() {
                return Err(Error::Invalid(format!("two different values are given as `{name}`")));
            }
        }
        Ok(())
    }
}
