//! What all GEMM kernels share on the host: a plain description of one, and from it the support
//! check, the estimate and the binding of tensors. The loops themselves are never here.

mod estimate;
mod spec;
mod support;

use std::fmt;
use std::sync::Arc;

pub use self::spec::{Ranges, Spec};
use super::{Global, Launch};
use crate::boost_comm::{Call, Kernel, Preference, Request, Signature};
use crate::{DType, Device, Error, Extent, Order, Result, Tensor, TensorDesc};

/// `MatMul(a, b)`: an m × k matrix times a k × n one. The output has `a`'s type by default.
pub const MATMUL: Signature = Signature::new("MatMul", &["a", "b"], |inputs| {
    let [a, b] = inputs else { return Err("it takes two inputs".into()) };
    match (a.shape(), b.shape()) {
        (&[m, k], &[rows, n]) if k == rows => Ok(TensorDesc::new(a.dtype(), [m, n])),
        (&[m, k], &[rows, n]) => {
            Err(format!("A is {m}×{k}, so B needs {k} rows, but it is {rows}×{n}"))
        }
        _ => Err(format!("A and B must be matrices, not {a} and {b}")),
    }
});

/// The sizes that tiling starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The rows of A and C.
    pub m: usize,
    /// The columns of B and C.
    pub n: usize,
    /// The columns of A, and the rows of B.
    pub k: usize,
    /// The number of blocks that the kernel may use.
    pub cores: usize,
}

impl Problem {
    /// The sizes of a well-formed `MatMul` request.
    fn of(request: &Request) -> Self {
        let (a, b) = (request.inputs[0].shape(), request.inputs[1].shape());
        Self { m: a[0], n: b[1], k: a[1], cores: request.cores }
    }
}

/// Turns a call's tensors into a kernel's arguments, and gathers them into its launch.
pub struct Binder<'a> {
    spec: &'a Spec,
    problem: Problem,
    call: &'a Call,
    output: &'a Tensor,
    launch: Launch,
}

impl Binder<'_> {
    /// The sizes of the call.
    pub fn problem(&self) -> Problem {
        self.problem
    }

    /// `a`, `b`, `c` or one of the epilogue's inputs. A vector is one row, or one column if it has
    /// a value per row.
    pub fn tensor(&mut self, name: &str) -> Result<Global> {
        let Spec { a, b, c, .. } = self.spec;
        match name {
            "a" => self.launch.input(name, &self.call.inputs[0], a.order),
            "b" => self.launch.input(name, &self.call.inputs[1], b.order),
            "c" => self.launch.output(name, self.output, c.order),
            _ => {
                let tensor = self.call.epilogue_input(name)?;
                let matrix = tensor.viewed_as(as_matrix(tensor.desc(), self.spec.extent_of(name)));
                self.launch.input(name, &matrix, Order::RowMajor)
            }
        }
    }

    /// One of the epilogue's numbers.
    pub fn scalar(&self, name: &str) -> Result<f32> {
        self.call.scalar_value(name)
    }

    /// A scratch matrix for the launch.
    pub fn workspace(&mut self, dtype: DType, rows: usize, cols: usize) -> Result<Global> {
        self.launch.workspace(dtype, rows, cols)
    }

    /// The launch on `blocks` blocks, which still needs its programs.
    pub fn finish(mut self, blocks: usize) -> Launch {
        self.launch.blocks = blocks;
        self.launch
    }
}

fn as_matrix(desc: &TensorDesc, extent: Option<Extent>) -> TensorDesc {
    match (desc.shape(), extent) {
        ([_], Some(Extent::PerRow)) => desc.as_row().t(),
        _ => desc.as_row(),
    }
}

type Prepare = dyn Fn(Binder) -> Result<Launch> + Send + Sync;

/// A GEMM kernel, compiled or interpreted, ready to call or to register.
#[derive(Clone)]
pub struct Gemm {
    spec: Arc<Spec>,
    prepare: Arc<Prepare>,
}

impl Gemm {
    /// `prepare` tiles a supported call and gives its launch.
    pub fn new(
        spec: Spec,
        prepare: impl Fn(Binder) -> Result<Launch> + Send + Sync + 'static,
    ) -> Self {
        Self { spec: Arc::new(spec), prepare: Arc::new(prepare) }
    }

    /// Enqueues this very kernel, and gives its output.
    pub fn call(&self, npu: &mut Device, call: &Call) -> Result<Tensor> {
        let request = self.request(npu, call)?;
        call.enqueue(npu, &request, |output| self.prepare(&request, call, output))
    }

    /// The launch that [`Self::call`] would enqueue, and its output: to look at, or to change first.
    pub fn plan(&self, npu: &mut Device, call: &Call) -> Result<(Launch, Tensor)> {
        let request = self.request(npu, call)?;
        let output = call.output.clone().map_or_else(|| npu.empty(request.output.clone()), Ok)?;
        Ok((self.prepare(&request, call, &output)?, output))
    }

    fn request(&self, npu: &Device, call: &Call) -> Result<Request> {
        let request = call.request(npu, &MATMUL, &self.spec.epilogue, Some(self.spec.c.dtype))?;
        let unsupported = |reason| Error::Unsupported { kernel: self.spec.name.clone(), reason };
        self.supports(&request).map_err(unsupported)?;
        Ok(request)
    }
}

impl Kernel for Gemm {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn signature(&self) -> Signature {
        MATMUL
    }

    fn supports(&self, request: &Request) -> Result<(), String> {
        support::check(&self.spec, request)
    }

    fn estimate_us(&self, request: &Request) -> f64 {
        estimate::time_us(&self.spec, Problem::of(request), &request.soc)
    }

    fn prepare(&self, request: &Request, call: &Call, output: &Tensor) -> Result<Launch> {
        let launch = Launch::new(&self.spec.name, 0);
        (self.prepare)(Binder {
            spec: &self.spec,
            problem: Problem::of(request),
            call,
            output,
            launch,
        })
    }

    fn preference(&self, request: &Request) -> Preference {
        let problem = Problem::of(request);
        match &self.spec.prefer[..] {
            [] => Preference::Indifferent,
            ranges if ranges.iter().any(|ranges| ranges.contain(problem)) => Preference::Inside,
            _ => Preference::Outside,
        }
    }

    fn priority(&self) -> i32 {
        self.spec.priority
    }
}

impl fmt::Debug for Gemm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.spec.fmt(f)
    }
}
