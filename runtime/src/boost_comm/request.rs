//! What a caller asks for: first as descriptions, which routing needs, then with its tensors.

use std::fmt;

use super::{Options, Setting, Signature};
use crate::kernel::Launch;
use crate::{DType, Device, Error, Order, Result, Soc, Step, Tensor, TensorDesc, text};

/// A request for an operator, without values.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The chip.
    pub soc: Soc,
    /// The number of blocks that the kernel may use.
    pub cores: usize,
    /// The operator's inputs, in its own order.
    pub inputs: Vec<TensorDesc>,
    /// The operator's options.
    pub options: Options,
    /// The steps to apply to the operator's result before it is stored.
    pub epilogue: Vec<Step>,
    /// The tensors that those steps read, and the operator's optional ones.
    pub named_inputs: Vec<(String, TensorDesc)>,
    /// The output.
    pub output: TensorDesc,
}

impl Request {
    /// A request with no epilogue, for the dense output that the signature infers.
    pub fn new(
        signature: &Signature,
        soc: &Soc,
        inputs: Vec<TensorDesc>,
        options: Options,
    ) -> Result<Self> {
        Ok(Self {
            soc: soc.clone(),
            cores: soc.cube_cores(),
            output: signature.infer(&inputs, &options)?,
            inputs,
            options,
            epilogue: Vec::new(),
            named_inputs: Vec::new(),
        })
    }

    /// The input of this name.
    pub fn named_input(&self, name: &str) -> Option<&TensorDesc> {
        find(&self.named_inputs, name)
    }

    /// Refuses a request that no kernel could serve because it contradicts itself.
    pub(crate) fn validate(&self, signature: &Signature) -> Result<()> {
        let (inferred, output) = (signature.infer(&self.inputs, &self.options)?, &self.output);
        if inferred.shape() != output.shape() {
            let wanted = inferred.shape();
            return Err(Error::Invalid(format!("the output must be {wanted:?}, not {output}")));
        }
        let others = self.named_inputs.iter().map(|(_, desc)| desc);
        self.inputs
            .iter()
            .chain(others)
            .chain([output])
            .try_for_each(|desc| desc.bytes().map(drop))?;

        signature.check_named_inputs(self)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |desc: &TensorDesc| {
            let unusual = desc.order().filter(|&order| order != Order::RowMajor);
            unusual.map_or_else(|| desc.to_string(), |order| format!("{desc} {order}"))
        };
        write!(
            f,
            "({}) → {}",
            text::list(self.inputs.iter().map(describe)),
            describe(&self.output)
        )?;
        for (name, value) in self.options.iter() {
            write!(f, ", {name} = {value}")?;
        }
        if !self.epilogue.is_empty() {
            write!(f, " with [{}]", text::list(&self.epilogue))?;
        }
        write!(f, " on {}", self.soc.name())
    }
}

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

    /// Puts the result in an existing tensor. Only `c_in` may share its memory, and only wholly.
    #[must_use]
    pub fn output(mut self, tensor: &Tensor) -> Self {
        self.output = Some(tensor.clone());
        self
    }

    /// The input of this name.
    pub fn named_input(&self, name: &str) -> Result<&Tensor> {
        find(&self.named_inputs, name)
            .ok_or_else(|| Error::Invalid(format!("the epilogue needs `{name}`")))
    }

    /// The epilogue's number of this name.
    pub fn scalar_value(&self, name: &str) -> Result<f32> {
        let value = find(&self.scalars, name).copied();
        value.ok_or_else(|| Error::Invalid(format!("the epilogue needs a value for `{name}`")))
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
        let mut request = Request::new(signature, npu.soc(), inputs, self.options.clone())?;
        request.cores = npu.cores();
        request.epilogue = epilogue.to_vec();
        for (name, tensor) in &self.named_inputs {
            if !self.named_input(name)?.is_same_view(tensor) {
                return Err(Error::Invalid(format!("two different tensors are given as `{name}`")));
            }
            request.named_inputs.push((name.clone(), tensor.desc().clone()));
        }
        for (name, value) in &self.scalars {
            if self.scalar_value(name)?.to_bits() != value.to_bits() {
                return Err(Error::Invalid(format!("two different values are given as `{name}`")));
            }
        }
        match (&self.output, dtype) {
            (Some(output), _) => {
                self.refuse_overlap(output)?;
                request.output = output.desc().clone();
            }
            (None, Some(dtype)) => request.output = request.output.dense_as(dtype),
            (None, None) => {}
        }
        request.validate(signature)?;
        Ok(request)
    }

    fn refuse_overlap(&self, output: &Tensor) -> Result<()> {
        let in_place = |name: &str, tensor: &Tensor| name == "c_in" && tensor.is_same_view(output);
        let others = self.named_inputs.iter().filter(|(name, tensor)| !in_place(name, tensor));
        if self
            .inputs
            .iter()
            .chain(others.map(|(_, tensor)| tensor))
            .any(|input| input.overlaps(output))
        {
            return Err(Error::Invalid("the output overlaps an input".into()));
        }
        Ok(())
    }

    /// Allocates the output if need be, and enqueues the launch that `prepare` makes for it.
    /// An output of no elements needs no launch.
    pub(crate) fn enqueue(
        &self,
        npu: &mut Device,
        request: &Request,
        prepare: impl FnOnce(&Tensor) -> Result<Launch>,
    ) -> Result<Tensor> {
        let output = self.output.clone().map_or_else(|| npu.empty(request.output.clone()), Ok)?;
        if output.desc().elements() > 0 {
            npu.launch(prepare(&output)?)?;
        }
        Ok(output)
    }
}

fn find<'a, T>(named: &'a [(String, T)], name: &str) -> Option<&'a T> {
    named.iter().find(|(known, _)| known == name).map(|(_, value)| value)
}
