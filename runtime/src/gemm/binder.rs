//! From the tensors of a supported call to a kernel's arguments.

use catlass_base::{DType, Error, Operator, Order, Result, TensorDesc};

use super::operator::Groups;
use super::padding::Lines;
use super::{AttentionProblem, Problem, Spec};
use crate::boost_comm::{Call, Request};
use crate::kernel::{Global, Launch};
use crate::sim::Tensor;

/// Turns a call's tensors into a kernel's arguments, and gathers them into its launch.
pub struct Binder<'a> {
    spec: &'a Spec,
    request: &'a Request,
    call: &'a Call,
    output: &'a Tensor,
    problem: Problem,
    launch: Launch,
}

impl<'a> Binder<'a> {
    pub(super) fn new(
        spec: &'a Spec,
        request: &'a Request,
        call: &'a Call,
        output: &'a Tensor,
    ) -> Result<Self> {
        let (mut problem, mut launch) = (Problem::of(spec, request), Launch::new(&spec.name, 0));
        if spec.operator == Operator::Grouped {
            let list = GroupList::new(spec, problem, Groups::of(&request.options));
            let stand_in = list.even_split(problem.matrices);
            problem.groups =
                launch.indices("group_list", &call.inputs[2], stand_in, move |entries| {
                    list.check(entries)
                });
        }
        Ok(Self { spec, request, call, output, problem, launch })
    }

    /// The sizes of the call.
    pub fn problem(&self) -> Problem {
        self.problem
    }

    /// The sizes and options of a call of attention. This binds its lists.
    pub fn attention(&mut self) -> Result<AttentionProblem> {
        AttentionProblem::of(self.request)?.bind(self.request, self.call, &mut self.launch)
    }

    /// The request that the call makes.
    #[doc(hidden)]
    pub fn request(&self) -> &Request {
        self.request
    }

    /// `a`, `b`, `c` or a named input, as a stack of matrices. A vector is one row, or one column if
    /// it has a value per row.
    pub fn tensor(&mut self, name: &str) -> Result<Global> {
        let tensor = match name {
            "a" => &self.call.inputs[0],
            "b" => &self.call.inputs[1],
            "c" => self.output,
            "v" if self.spec.operator == Operator::Attention => &self.call.inputs[2],
            _ => self.call.named_input(name)?,
        };
        let (view, order) = self.spec.view(self.request, name).map_err(Error::Invalid)?;
        if name == "c" || self.spec.writes(name) {
            self.launch.output(name, &tensor.viewed_as(view), order)
        } else {
            self.launch.input(name, &tensor.viewed_as(view), order)
        }
    }

    /// Binds an optional tensor. If the call lacks it, the result is a matrix with no rows.
    pub fn optional_tensor(&mut self, name: &str) -> Result<Global> {
        if self.call.named_input(name).is_ok() {
            self.tensor(name)
        } else {
            self.workspace(DType::F32, [0, 0])
        }
    }

    /// A run-time number of the epilogue, such as `alpha`.
    pub fn scalar(&self, name: &str) -> Result<f32> {
        self.call.scalar_value(name)
    }

    /// A scratch matrix for the launch.
    pub fn workspace(&mut self, dtype: DType, [rows, cols]: [usize; 2]) -> Result<Global> {
        self.launch.workspace(dtype, rows, cols)
    }

    /// Room for a copy of `given` whose lines load fast; or `given` itself, if its own do.
    pub fn padded(&mut self, given: Global) -> Result<Global> {
        let ([count, length], start) = (given.lines_and_length(), given.footprint().start);
        let lines = Lines { dtype: given.dtype, count, length, pitch: given.pitch, start };
        match lines.faster_pitch(self.request.soc.timing()) {
            Some(pitch) => self.copy_of(given, given.dtype, given.order, pitch),
            None => Ok(given),
        }
    }

    /// Room for a copy of `given` in `dtype`, as dense zN matrices.
    pub fn blocked(&mut self, given: Global, dtype: DType) -> Result<Global> {
        self.copy_of(given, dtype, Order::Zn, given.rows())
    }

    /// Room for a copy of `given` in the other order, for a chip whose loads cannot transpose it.
    pub fn transposed(&mut self, given: Global) -> Result<Global> {
        let order = if given.order.runs_down() { Order::RowMajor } else { Order::ColMajor };
        let [length, count] = given.lines_and_length();
        let pitch = length.max(1).next_multiple_of(given.dtype.per_block());
        let lines = Lines { dtype: given.dtype, count, length, pitch, start: 0 };
        let pitch = lines.faster_pitch(self.request.soc.timing()).unwrap_or(pitch);
        self.copy_of(given, given.dtype, order, pitch)
    }

    fn copy_of(
        &mut self,
        given: Global,
        dtype: DType,
        order: Order,
        pitch: usize,
    ) -> Result<Global> {
        let shape = [self.launch.matrices(given), given.rows(), given.cols()];
        self.launch.workspace_of(&TensorDesc::matrix(dtype, shape, order, Some(pitch))?, order)
    }

    /// The launch on `blocks` blocks, which still needs its programs.
    pub fn finish(mut self, blocks: usize) -> Launch {
        self.launch.blocks = blocks;
        self.launch
    }
}

/// What a group list must be like.
#[derive(Clone, Copy)]
struct GroupList {
    axis: &'static str,
    extent: usize,
    has_counts: bool,
    /// Groups start on whole bytes.
    unit: usize,
}

impl GroupList {
    fn new(spec: &Spec, problem: Problem, Groups { along_k, has_counts }: Groups) -> Self {
        let unit = |operand: super::spec::Operand, order| {
            if operand.order == order { operand.dtype.per_byte() } else { 1 }
        };
        if along_k {
            // An A of i4 reaches L1 row-major, however it is stored.
            let unit = spec.a.dtype.per_byte().max(unit(spec.b, Order::ColMajor));
            Self { axis: "k", extent: problem.k, has_counts, unit }
        } else {
            Self { axis: "m", extent: problem.m, has_counts, unit: unit(spec.a, Order::ColMajor) }
        }
    }

    fn even_split(self, groups: usize) -> Vec<usize> {
        let end = |group: usize| {
            (self.extent * group / groups).next_multiple_of(self.unit).min(self.extent)
        };
        (0..groups)
            .map(|group| end(group + 1) - if self.has_counts { end(group) } else { 0 })
            .collect()
    }

    fn check(self, entries: &[usize]) -> Result<(), String> {
        let Self { axis, extent, .. } = self;
        let mut start = 0;
        for (group, &entry) in entries.iter().enumerate() {
            let end = if self.has_counts { entry.saturating_add(start) } else { entry };
            if end < start {
                return Err(format!(
                    "it decreases from {start} to {end} at group {group}, but a cumulative list holds each group's end"
                ));
            } else if end > extent {
                return Err(format!(
                    "group {group} ends at {end}, past the end of {axis} = {extent}"
                ));
            } else if end > start && !start.is_multiple_of(self.unit) {
                return Err(format!(
                    "group {group} starts at {axis} = {start}, inside a byte of 4-bit elements"
                ));
            }
            start = end;
        }
        Ok(())
    }
}
