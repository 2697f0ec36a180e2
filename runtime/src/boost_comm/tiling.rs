//! What a kernel makes of a request before there are tensors: scratch memory, and launches.

use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use catlass_base::{DType, Error, Result, Soc, Step, TensorDesc};

use super::request::find;
use super::{Call, Choice, Kernel, Options, Rank, Registry, Request, Signature, State, unfused};
use crate::kernel::Launch;
use crate::sim::Tensor;
use crate::sim::joint::{self, Action};

/// A view of a tensor that a launch will be given: one of the call's, or scratch.
#[derive(Clone, Debug)]
pub struct Operand {
    /// The operand's index among the request's tensors, which are followed by the scratch tensors.
    tensor: usize,
    /// In bytes.
    offset: usize,
    desc: TensorDesc,
}

impl Operand {
    /// The type, shape and strides.
    pub fn desc(&self) -> &TensorDesc {
        &self.desc
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.desc.dtype()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.desc.shape()
    }

    /// The memory from the same first element on, as `desc` describes it.
    #[must_use]
    pub fn view(&self, desc: TensorDesc) -> Self {
        Self { desc, ..*self }
    }

    /// The view that [`Tensor::view_at`] gives. Its bounds are only checked when a launch is built.
    #[must_use]
    pub fn view_at(&self, offset: usize, desc: TensorDesc) -> Self {
        Self { desc, offset: self.offset.saturating_add(offset), ..*self }
    }

    /// The view that [`Tensor::t`] gives.
    #[must_use]
    pub fn t(&self) -> Self {
        self.view(self.desc.t())
    }

    /// The view that [`Tensor::permute`] gives.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        Ok(self.view(self.desc.permute(axes)?))
    }

    /// The view that [`Tensor::reshape`] gives.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.view(self.desc.reshape(shape)?))
    }

    /// The view that [`Tensor::broadcast_to`] gives.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.view(self.desc.broadcast_to(shape)?))
    }

    /// The view that [`Tensor::narrow`] gives.
    pub fn narrow(&self, axis: usize, indices: Range<usize>) -> Result<Self> {
        let (desc, skipped) = self.desc.narrow(axis, indices)?;
        Ok(Self { desc, offset: self.offset + skipped, ..*self })
    }
}

/// The tensors of one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Operands {
    /// The operator's inputs, in its own order.
    pub inputs: Vec<Operand>,
    /// The inputs that are given by name.
    pub named_inputs: Vec<(String, Operand)>,
    /// The output.
    pub output: Operand,
}

impl Operands {
    /// Inputs and an output, for [`Tiling::include`].
    pub fn new(inputs: &[&Operand], output: &Operand) -> Self {
        let inputs = inputs.iter().map(|&input| input.clone()).collect();
        Self { inputs, named_inputs: Vec::new(), output: output.clone() }
    }

    /// Adds an input by name.
    #[must_use]
    pub fn input(mut self, name: &str, input: &Operand) -> Self {
        self.named_inputs.push((name.to_owned(), input.clone()));
        self
    }

    /// The input of this name.
    pub fn named_input(&self, name: &str) -> Option<&Operand> {
        find(&self.named_inputs, name)
    }
}

type Build = dyn Fn(&Dispatch) -> Result<Launch> + Send + Sync;
pub(super) type Planned = Action<Box<Build>, Operand>;

/// The launches that serve a request, in their order. A [`Plan`](super::Plan) keeps one, and runs it
/// on any tensors that fit.
pub struct Tiling {
    soc: Soc,
    cores: usize,
    rank: Rank,
    registry: Registry,
    /// How many routed kernels are including one another.
    depth: usize,
    /// The number of the request's own tensors.
    given: usize,
    pub(super) scratch: Vec<TensorDesc>,
    pub(super) steps: Vec<joint::Step<Box<Build>, Operand>>,
    /// The steps that the next one follows.
    pub(super) front: Vec<usize>,
    pub(super) tiles: Vec<Vec<usize>>,
}

impl Tiling {
    /// What `fill` makes of a request. An empty output needs no launch.
    pub(super) fn of(
        request: &Request,
        registry: Registry,
        fill: impl FnOnce(&Operands, &mut Self) -> Result<()>,
    ) -> Result<Self> {
        let operand =
            |(desc, tensor): (&TensorDesc, _)| Operand { tensor, offset: 0, desc: desc.clone() };
        let mut all = request.tensors().zip(0..).map(operand);
        let names = request.named_inputs.iter().map(|(name, _)| name.clone());
        let operands = Operands {
            inputs: all.by_ref().take(request.inputs.len()).collect(),
            named_inputs: names.zip(all.by_ref()).collect(),
            output: all.next().expect("a request has an output"),
        };
        let mut tiling = Self {
            soc: request.soc.clone(),
            cores: request.cores,
            rank: request.rank.clone(),
            registry,
            depth: 0,
            given: operands.output.tensor + 1,
            scratch: Vec::new(),
            steps: Vec::new(),
            front: Vec::new(),
            tiles: Vec::new(),
        };
        if request.output.elements() > 0 {
            fill(&operands, &mut tiling)?;
        }
        Ok(tiling)
    }

    /// Whether a kernel's [`Kernel::tile`] succeeds: a support check for one that
    /// [includes](Self::include) others, whose rules it would otherwise have to repeat.
    pub fn attempt(kernel: &dyn Kernel, request: &Request) -> Result<(), String> {
        let tiled = Self::of(request, Registry::new(), |operands, tiling| {
            kernel.tile(request, operands, tiling)
        });
        tiled.map(drop).map_err(|error| error.to_string())
    }

    /// The chip.
    pub fn soc(&self) -> &Soc {
        &self.soc
    }

    /// The number of blocks that a launch may use.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The device's rank in its machine.
    pub fn rank(&self) -> &Rank {
        &self.rank
    }

    /// The registry that has routed the request, for a kernel that leaves a part of its work to
    /// [the router's choice](Self::include_choice). In an [attempt](Self::attempt), it is empty.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// A tensor that passes from one launch to later ones. Each run allocates it, and frees it after
    /// the last launch that uses it.
    pub fn scratch(&mut self, desc: TensorDesc) -> Operand {
        self.scratch.push(desc.clone());
        Operand { tensor: self.given + self.scratch.len() - 1, offset: 0, desc }
    }

    /// Appends a launch, which `build` makes at each run. `tile` has the sizes that it cuts its work
    /// into, for [`Plan::tiles`](super::Plan::tiles).
    #[track_caller]
    pub fn launch(
        &mut self,
        tile: &[usize],
        build: impl Fn(&Dispatch) -> Result<Launch> + Send + Sync + 'static,
    ) {
        self.tiles.push(tile.to_vec());
        self.push(Action::Launch(Box::new(build)));
    }

    #[track_caller]
    pub(super) fn push(&mut self, action: Planned) {
        let after = std::mem::replace(&mut self.front, vec![self.steps.len()]);
        self.steps.push(joint::Step { action, after, source: Location::caller() });
    }

    /// Appends the launches of another kernel, or fails with its reason for refusing.
    pub fn include(
        &mut self,
        kernel: &dyn Kernel,
        operands: &Operands,
        options: Options,
        epilogue: &[Step],
    ) -> Result<()> {
        let request = self.request(&kernel.signature(), operands, options, epilogue)?;
        let refusal = |reason| Error::unsupported(kernel.name(), reason);
        if !epilogue.is_empty() && !kernel.fuses() {
            return Err(refusal("it fuses no epilogue".into()));
        }
        kernel.supports(&request).map_err(refusal)?;
        if request.output.elements() > 0 { kernel.tile(&request, operands, self) } else { Ok(()) }
    }

    /// The request that an operator would get for these operands.
    pub fn request(
        &self,
        signature: &Signature,
        operands: &Operands,
        options: Options,
        epilogue: &[Step],
    ) -> Result<Request> {
        let desc = |operand: &Operand| operand.desc.clone();
        let named = operands.named_inputs.iter().map(|(name, input)| (name.clone(), desc(input)));
        let inputs = operands.inputs.iter().map(desc).collect();
        let options = signature.options_among(self.rank.count(), options);
        let request = Request {
            rank: self.rank.clone(),
            cores: self.cores,
            epilogue: epilogue.to_vec(),
            named_inputs: named.collect(),
            output: desc(&operands.output),
            alignment: 1,
            ..Request::new(signature, &self.soc, inputs, options)?
        };
        request.validate(signature).map(|()| request)
    }

    /// Appends the launches of what a router has chosen for the operands' [request](Self::request).
    pub fn include_choice(
        &mut self,
        choice: &Choice,
        request: &Request,
        operands: &Operands,
    ) -> Result<()> {
        const DEEPEST: usize = 32;
        if self.depth == DEEPEST {
            return Err(Error::Invalid(format!("{choice} includes itself, or is {DEEPEST} deep")));
        } else if request.output.elements() == 0 {
            return Ok(());
        }
        let kernel = choice.kernel();
        self.depth += 1;
        let tiled = match choice.unfused_epilogue() {
            None => kernel.kernel.tile(request, operands, self),
            Some(epilogue) => unfused::tile([kernel, epilogue], request, operands, self),
        };
        self.depth -= 1;
        tiled
    }
}

impl fmt::Debug for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { scratch, tiles, .. } = self;
        f.debug_struct("Tiling").field("scratch", scratch).field("tiles", tiles).finish()
    }
}

/// The tensors and numbers of one run.
#[derive(Debug)]
pub struct Dispatch<'a> {
    pub(super) tensors: &'a [Tensor],
    pub(super) call: &'a Call,
    pub(super) state: Option<&'a State>,
}

impl Dispatch<'_> {
    /// The tensor that an operand stands for.
    pub fn tensor(&self, Operand { tensor, offset, desc }: &Operand) -> Result<Tensor> {
        let foreign = || Error::Invalid(format!("the operand {desc} belongs to another tiling"));
        self.tensors.get(*tensor).ok_or_else(foreign)?.view_at(*offset, desc.clone())
    }

    /// The epilogue's number of this name.
    pub fn scalar(&self, name: &str) -> Result<f32> {
        self.call.scalar_value(name)
    }

    /// A value of the context's [`State`], as it is now. It is `None` when the launch is only built to
    /// learn its workspace or its time, which must not depend on state.
    pub fn shared<T: Send + Sync + 'static>(&self, name: &str) -> Result<Option<Arc<T>>> {
        self.state.map(|state| state.get(name)).transpose()
    }

    /// The operands as a call, and its output.
    pub(crate) fn call(&self, operands: &Operands) -> Result<(Call, Tensor)> {
        let named = |(name, input): &(String, _)| Ok((name.clone(), self.tensor(input)?));
        let call = Call {
            inputs: operands
                .inputs
                .iter()
                .map(|input| self.tensor(input))
                .collect::<Result<_>>()?,
            named_inputs: operands.named_inputs.iter().map(named).collect::<Result<_>>()?,
            scalars: self.call.scalars.clone(),
            ..Call::default()
        };
        Ok((call, self.tensor(&operands.output)?))
    }
}
