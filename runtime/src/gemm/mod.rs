//! What all GEMM kernels share on the host: a plain description of one, and from it the support
//! check, the estimate and the binding of tensors. The loops themselves are never here.

pub mod attention;
mod binder;
mod conv;
mod estimate;
mod matrices;
mod operator;
mod padding;
mod scales;
mod spec;
mod support;

use std::fmt;
use std::sync::Arc;

pub use self::attention::AttentionProblem;
pub use self::binder::Binder;
pub use self::conv::CONV2D;
pub use self::operator::{GROUPED_MATMUL, MATMUL, signature};
pub use self::spec::{Ranges, Spec};
use catlass_base::{DType, Error, ImageLayout, Operator, Result, Soc, TensorDesc};

use self::matrices::AsProduct;
use crate::boost_comm::{Call, Kernel, Operands, Preference, Request, Signature, Tiling};
use crate::kernel::{Indices, Launch, Window};
use crate::sim::{Device, Tensor};

/// The sizes that tiling starts from. A convolution has those of the product that it implies, and
/// attention those of q kᵀ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The rows of A and C; the pixels of an output image.
    pub m: usize,
    /// The columns of B and C; the output's channels.
    pub n: usize,
    /// The columns of A, and the rows of B; the filter's taps times the channels in whole blocks.
    pub k: usize,
    /// The number of products: in a batch, of groups, or of images.
    pub matrices: usize,
    /// The number of blocks that the kernel may use.
    pub cores: usize,
    /// The group list, if there is one.
    pub groups: Indices,
    /// The geometry of a convolution.
    pub window: Window,
}

impl Problem {
    /// A batch of `matrices` plain products.
    pub const fn new(matrices: usize, [m, n, k]: [usize; 3], cores: usize) -> Self {
        Self { m, n, k, matrices, cores, groups: Indices::NONE, window: Window::POINT }
    }

    /// The sizes of a well-formed request.
    fn of(spec: &Spec, request: &Request) -> Self {
        if spec.operator == Operator::Attention
            && let Ok(it) = AttentionProblem::of(request)
        {
            return Self::new(
                it.batch.saturating_mul(it.heads),
                [it.queries, it.keys, it.head],
                it.cores,
            );
        }
        let (operator, a) = (spec.operator, request.inputs[0].shape());
        let ([m, n], window) =
            (operator.sides(request), operator.window(request).unwrap_or(Window::POINT));
        let k = match operator {
            Operator::Conv2d => {
                let channels = request.inputs[1].shape()[1];
                channels.next_multiple_of(spec.factor().per_block()).saturating_mul(window.taps())
            }
            _ => a[a.len() - 1],
        };
        let matrices = operator
            .stack(request)
            .iter()
            .fold(1, |count: usize, &extent| count.saturating_mul(extent));
        Self { window, ..Self::new(matrices, [m, n, k], request.cores) }
    }
}

type Prepare = dyn Fn(Binder) -> Result<Launch> + Send + Sync;

/// A GEMM kernel, compiled or interpreted, ready to call or to register.
#[derive(Clone)]
pub struct Gemm {
    /// One build for each kind of chip. They differ in nothing that a caller sees.
    builds: Vec<(Arc<Spec>, Arc<Prepare>)>,
}

impl Gemm {
    /// `prepare` tiles a supported call and gives its launch.
    pub fn new(
        spec: Spec,
        prepare: impl Fn(Binder) -> Result<Launch> + Send + Sync + 'static,
    ) -> Self {
        Self { builds: vec![(Arc::new(spec), Arc::new(prepare))] }
    }

    /// Adds the same kernel as built for other chips. A call runs the first build that its chip can.
    #[must_use]
    pub fn or(mut self, other: Self) -> Self {
        self.builds.extend(other.builds);
        self
    }

    /// The same kernel, whose launches go by another name.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        self.builds.iter_mut().for_each(|(spec, _)| name.clone_into(&mut Arc::make_mut(spec).name));
        self
    }

    /// Enqueues this very kernel, and gives its output. The options that the kernel was built for
    /// need not be given.
    pub fn call(&self, npu: &mut Device, call: &Call) -> Result<Tensor> {
        let (launch, output) = self.plan(npu, call)?;
        if output.desc().elements() > 0 {
            npu.launch(launch)?;
        }
        Ok(output)
    }

    /// The launch that [`Self::call`] would enqueue, and its output: to look at, or to change first.
    pub fn plan(&self, npu: &mut Device, call: &Call) -> Result<(Launch, Tensor)> {
        let (call, request) = self.request(npu, call)?;
        let target = call.target(&self.signature())?.cloned();
        let output = target.map_or_else(|| npu.empty(request.output.clone()), Ok)?;
        if output.desc().elements() == 0 {
            return Ok((Launch::new(self.name(), 0), output));
        }
        let (spec, prepare) = self.build_for(&request.soc);
        Ok((prepare(Binder::new(spec, &request, &call, &output)?)?, output))
    }

    fn spec(&self) -> &Spec {
        &self.builds[0].0
    }

    /// The build for a chip; failing that, the one whose refusal says most.
    fn build_for(&self, soc: &Soc) -> &(Arc<Spec>, Arc<Prepare>) {
        if let [only] = &self.builds[..] {
            return only;
        }
        let misfit = |spec: &Spec| {
            (spec.architecture != soc.architecture(), support::check_chip(spec, soc).is_err())
        };
        self.builds.iter().min_by_key(|(spec, _)| misfit(spec)).unwrap_or(&self.builds[0])
    }

    fn request(&self, npu: &Device, call: &Call) -> Result<(Call, Request)> {
        let spec = self.spec();
        let options = spec.options.iter().chain(call.options.iter());
        let mut call =
            options.fold(call.clone(), |call, (name, value)| call.option(name, value.clone()));
        for (input, operand) in call.inputs.iter_mut().zip([spec.a, spec.b]) {
            if operand.dtype == DType::Hf32 {
                *input = input.as_hf32();
            }
        }

        let mut request = call.request(npu, &self.signature(), &spec.epilogue, None)?;
        let has_vector = spec.operator.vectors(&request).contains(&true);
        request.output = match (&call.output, spec.operator, request.output.shape()) {
            (Some(_), ..) => request.output,
            (None, _, shape) if has_vector => TensorDesc::new(spec.c.dtype, shape),
            (None, Operator::Conv2d, &[n, c, h, w]) => {
                TensorDesc::image(spec.c.dtype, [n, c, h, w], ImageLayout::of(spec.c.order))
            }
            (None, _, shape) => TensorDesc::matrix(spec.c.dtype, shape, spec.c.order, None)?,
        };
        self.supports(&request).map_err(|reason| Error::unsupported(&spec.name, reason))?;
        Ok((call, request))
    }
}

impl Kernel for Gemm {
    fn name(&self) -> &str {
        &self.spec().name
    }

    fn signature(&self) -> Signature {
        signature(self.spec().operator)
    }

    fn supports(&self, request: &Request) -> Result<(), String> {
        support::check(&self.build_for(&request.soc).0, request)
    }

    fn estimate_us(&self, request: &Request) -> f64 {
        self.build_for(&request.soc).0.estimate_us(request, false)
    }

    fn tile(&self, request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
        let (spec, prepare) = self.build_for(&request.soc).clone();
        let (request, operands, tile) = (request.clone(), operands.clone(), spec.l1);
        tiling.launch(&tile, move |dispatch| {
            let (call, output) = dispatch.call(&operands)?;
            prepare(Binder::new(&spec, &request, &call, &output)?)
        });
        Ok(())
    }

    fn fuses(&self) -> bool {
        true
    }

    fn preference(&self, request: &Request) -> Preference {
        let problem = Problem::of(self.spec(), request);
        match &self.spec().prefer[..] {
            [] => Preference::Indifferent,
            ranges if ranges.iter().any(|ranges| ranges.contain(problem)) => Preference::Inside,
            _ => Preference::Outside,
        }
    }

    fn priority(&self) -> i32 {
        self.spec().priority
    }
}

impl fmt::Debug for Gemm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.spec().fmt(f)
    }
}
