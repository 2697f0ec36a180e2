//! A launch: the programs for a number of cores, and the memory that they may touch.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use catlass_base::{DType, Error, Order, Report, Result, Soc, TensorDesc};

use super::indices::{Entries, Indices, List, MAX_INDICES};
use super::isa::{CoreId, Flag, Op, narrow_id};
use super::memory::Allocation;
use super::names::Names;
use super::stream::{Issuer, Stream};
use super::tensor::{Tensor, row_pitch};
use super::view::Global;

/// What the cores of a launch run. The simulator sees only the instructions that it issues.
pub(crate) trait Programs: Any + Send + Sync {
    fn has_cube(&self) -> bool;
    fn has_vector(&self) -> bool;
    /// Issues all the instructions of the issuer's core, and hands the issuer back.
    fn run<'a>(&self, issuer: Issuer<'a>, launch: &'a Launch, soc: &Soc) -> Issuer<'a>;
}

/// Whoever has enqueued a launch, and wants to see it run.
pub(crate) trait Watcher: Send + Sync {
    fn execute(&self, run: Box<dyn FnOnce() -> Result<Report> + '_>) -> Result<Report>;
    fn free(&self, free: Box<dyn FnOnce() + '_>);
}

/// One allocation as a launch sees it.
#[derive(Clone)]
pub(crate) struct Binding {
    /// How reports refer to it.
    pub name: String,
    pub bytes: usize,
    /// That of the first tensor that is bound to it.
    pub pitch: Option<usize>,
    pub writable: bool,
    pub bypasses_l2: bool,
    /// `None` for a workspace, which exists only while the launch runs.
    pub allocation: Option<Arc<Allocation>>,
}

/// A kernel and its tensors, ready for [`Device::launch`](crate::sim::Device::launch).
///
/// A block is a cube core and the vector cores beside it. Each core of each block runs the program
/// for its kind; a coupled core runs one and then the other. Given the same values from `Core::read`,
/// a program must issue the same instructions every time it is called, because the simulator calls it
/// once for values and hazards and once for time.
#[derive(Clone)]
pub struct Launch {
    pub(crate) name: String,
    pub(crate) blocks: usize,
    /// The most vector cores that it uses in one block, and in all.
    pub(crate) most_vector_cores: [usize; 2],
    /// Whether undefined bytes stay so in global memory, where they otherwise count as reported.
    pub(crate) keeps_undefined: bool,
    pub(crate) bindings: Vec<Binding>,
    /// For each stack of matrices, the extent and the stride in bytes of each axis.
    pub(crate) stacks: Vec<Vec<[usize; 2]>>,
    pub(crate) lists: Vec<List>,
    pub(crate) dropped_flag: Option<Flag>,
    pub(crate) dropped_signal: Option<u8>,
    /// The files and lines of an interpreted kernel.
    pub(crate) places: Arc<super::isa::Places>,
    pub(crate) names: Names,
    pub(crate) watcher: Option<Arc<dyn Watcher>>,
    /// Every view that it is given, and whether it writes there.
    pub(super) views: Vec<(Tensor, bool)>,
    pub(crate) programs: Option<Arc<dyn Programs>>,
}

impl Launch {
    /// A launch on `blocks` blocks, with no tensors and no programs yet.
    pub fn new(name: impl Into<String>, blocks: usize) -> Self {
        Self {
            name: name.into(),
            blocks,
            most_vector_cores: [usize::MAX; 2],
            keeps_undefined: false,
            bindings: Vec::new(),
            stacks: Vec::new(),
            lists: Vec::new(),
            dropped_flag: None,
            dropped_signal: None,
            places: Arc::new(|_, _| String::new()),
            names: Names::default(),
            watcher: None,
            views: Vec::new(),
            programs: None,
        }
    }

    /// Lets the programs read a matrix stored in `order`. A vector counts as one row, and a tensor of
    /// more axes as a stack of matrices, for `Core::matrix`.
    pub fn input(&mut self, name: &str, tensor: &Tensor, order: Order) -> Result<Global> {
        self.bind(name, tensor, order, false)
    }

    /// Binds a tensor that the kernel both reads and writes.
    pub fn output(&mut self, name: &str, tensor: &Tensor, order: Order) -> Result<Global> {
        self.bind(name, tensor, order, true)
    }

    /// A row-major scratch matrix that exists while the launch runs, and starts uninitialised.
    pub fn workspace(&mut self, dtype: DType, rows: usize, cols: usize) -> Result<Global> {
        self.workspace_of(&TensorDesc::new(dtype, [rows, cols]), Order::RowMajor)
    }

    pub(crate) fn workspace_of(&mut self, desc: &TensorDesc, order: Order) -> Result<Global> {
        let (name, bytes) = ("the workspace".to_owned(), desc.bytes()? as usize);
        let view = self.view(&name, desc, order, self.bindings.len())?;
        self.bindings.push(Binding {
            name,
            bytes,
            pitch: row_pitch(desc),
            writable: true,
            bypasses_l2: false,
            allocation: None,
        });
        Ok(Global { writable: true, ..view })
    }

    /// Takes this launch's copies of a tensor straight to or from HBM. Data that is used once then
    /// pushes nothing else out of L2.
    pub fn bypass_l2(&mut self, tensor: Global) {
        if let Some(binding) = self.bindings.get_mut(usize::from(tensor.buffer)) {
            binding.bypasses_l2 = true;
        }
    }

    /// Lets the programs steer by an `i32` or `i64` tensor. It is read as the launch starts, and the launch
    /// fails if `check` refuses it. A device that only keeps time may not know the values, and then
    /// uses `stand_in`.
    pub fn indices(
        &mut self,
        name: &str,
        tensor: &Tensor,
        stand_in: Vec<usize>,
        check: impl Fn(&[usize]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Indices {
        self.views.push((tensor.clone(), false));
        let (name, tensor, check) = (name.to_owned(), tensor.clone(), Arc::new(check));
        self.lists.push(List { name, tensor, values: stand_in, entries: Entries::Counts, check });
        Indices(self.lists.len() - 1)
    }

    /// Binds an index tensor whose entries are positions along an axis of `extent`. A negative
    /// entry counts from the end.
    pub fn positions(&mut self, name: &str, tensor: &Tensor, extent: usize) -> Result<Indices> {
        self.places(name, tensor, extent, Entries::Positions(extent))
    }

    /// Binds an index tensor in which an entry is only checked when a program reads it, so any number can mark one as
    /// unused. None counts from the end.
    pub fn table(&mut self, name: &str, tensor: &Tensor, extent: usize) -> Result<Indices> {
        self.places(name, tensor, extent, Entries::Table(extent))
    }

    fn places(
        &mut self,
        name: &str,
        tensor: &Tensor,
        extent: usize,
        entries: Entries,
    ) -> Result<Indices> {
        let count = tensor.desc.elements();
        if count > MAX_INDICES {
            return Err(Error::Invalid(format!(
                "`{name}` has {count} entries, and may have {MAX_INDICES}"
            )));
        }
        let list =
            self.indices(name, tensor, (0..count).map(|at| at % extent.max(1)).collect(), |_| {
                Ok(())
            });
        self.lists[list.0].entries = entries;
        Ok(list)
    }

    /// The allocations of the launch's tensors. One may appear more than once.
    pub(crate) fn allocations(&self) -> impl Iterator<Item = &Arc<Allocation>> {
        self.views.iter().map(|(tensor, _)| &tensor.allocation)
    }

    /// The axes of the stack that `first` is the first matrix of.
    pub(crate) fn stack_of(&self, first: Global) -> &[[usize; 2]] {
        self.stacks.get(usize::from(first.stack).wrapping_sub(1)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn matrices(&self, first: Global) -> usize {
        self.stack_of(first).iter().map(|[extent, _]| extent).product()
    }

    /// The bytes of device memory that the launch's workspaces take.
    pub fn workspace_bytes(&self) -> u64 {
        let workspaces = self.bindings.iter().filter(|binding| binding.allocation.is_none());
        workspaces.map(|binding| binding.bytes as u64).sum()
    }

    /// Every instruction of every core, a line each, up to the first that is illegal or whose result
    /// the program reads. The wording is for people, and may change. Meant for small launches.
    pub fn listing(&self, soc: &Soc) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        self.for_each_op(soc, |core, op| lines.push(format!("{core}: {op}")))?;
        Ok(lines)
    }

    /// The flags that the programs set, in a fixed order.
    pub fn flags(&self, soc: &Soc) -> Result<Vec<Flag>> {
        let mut flags = BTreeSet::new();
        self.for_each_op(soc, |_, op| {
            if let Op::Set(flag) = op {
                flags.insert(*flag);
            }
        })?;
        Ok(flags.into_iter().collect())
    }

    /// The same launch with every set of `flag` and every wait for it left out. If that runs with
    /// no hazard, the kernel does not need the flag on this shape.
    #[must_use]
    pub fn without_flag(&self, flag: Flag) -> Self {
        Self { dropped_flag: Some(flag), ..self.clone() }
    }

    /// Drops the cross-core signal `id`, to show whether the kernel needs it.
    #[must_use]
    pub fn without_signal(&self, id: usize) -> Self {
        Self { dropped_signal: Some(narrow_id(id)), ..self.clone() }
    }

    fn for_each_op(&self, soc: &Soc, mut visit: impl FnMut(CoreId, &Op)) -> Result<()> {
        let mut launch = self.clone();
        launch.lists.iter_mut().try_for_each(|list| list.read(false).map(drop))?;
        for mut stream in Stream::open_all(&Arc::new(launch), soc)? {
            let core = stream.core;
            while let Ok(Some(instruction)) = stream.peek() {
                visit(core, &instruction.op);
                if instruction.op.is_answered() {
                    break;
                }
                stream.advance();
            }
        }
        Ok(())
    }

    fn bind(
        &mut self,
        name: &str,
        tensor: &Tensor,
        order: Order,
        writable: bool,
    ) -> Result<Global> {
        let name = format!("tensor `{name}`");
        let is_same = |binding: &Binding| {
            binding.allocation.as_ref().is_some_and(|ours| Arc::ptr_eq(ours, &tensor.allocation))
        };
        let index = self.bindings.iter().position(is_same).unwrap_or(self.bindings.len());
        let view = self.view(&name, &tensor.desc.as_row(), order, index)?;
        if index == self.bindings.len() {
            let (bytes, allocation) = (tensor.allocation.bytes, Some(tensor.allocation.clone()));
            let (pitch, bypasses_l2) = (tensor.pitch, false);
            self.bindings.push(Binding { name, bytes, pitch, writable, bypasses_l2, allocation });
        }
        self.bindings[index].writable |= writable;
        self.views.push((tensor.clone(), writable));
        Ok(Global { offset: tensor.offset, writable, ..view })
    }

    /// The cores that have a program, block by block.
    pub(crate) fn cores(&self, soc: &Soc) -> Vec<CoreId> {
        let block = |block| self.lanes(soc).map(move |lane| CoreId { block, lane });
        let mut vectors = 0..self.most_vector_cores[1];
        let is_used = |core: &CoreId| core.lane.is_none() || vectors.next().is_some();
        (0..self.blocks).flat_map(block).filter(is_used).collect()
    }

    /// The cores of one block.
    pub(crate) fn lanes(&self, soc: &Soc) -> impl Iterator<Item = Option<usize>> {
        let has_cube = self.programs.as_ref().is_some_and(|programs| programs.has_cube());
        let has_vector = self.programs.as_ref().is_some_and(|programs| programs.has_vector());
        let vectors =
            if has_vector { soc.vectors_per_cube().min(self.most_vector_cores[0]) } else { 0 };
        let on_cube = has_cube || (has_vector && soc.is_coupled());
        on_cube.then_some(None).into_iter().chain((0..vectors).map(Some))
    }

    fn view(
        &mut self,
        name: &str,
        desc: &TensorDesc,
        order: Order,
        buffer: usize,
    ) -> Result<Global> {
        let invalid = |problem: String| Error::Invalid(format!("{name} ({desc}) {problem}"));
        let pitch = desc.pitch(order).ok_or_else(|| invalid(format!("is not a {order} matrix")))?;
        let (stack, sides) = desc.shape().split_at(desc.shape().len() - 2);
        let extent = |axis: usize| {
            u32::try_from(sides[axis])
                .map_err(|_| invalid(format!("has more than {} rows or columns", u32::MAX)))
        };
        let number =
            |index| u16::try_from(index).map_err(|_| invalid("is one tensor too many".into()));

        // One matrix repeated is just that matrix.
        let axes = stack.iter().zip(desc.strides());
        let axes: Vec<_> =
            axes.map(|(&extent, &stride)| [extent, desc.dtype().bytes(stride)]).collect();
        let is_stack = axes.iter().any(|&[extent, stride]| extent > 1 && stride > 0);
        self.stacks.extend(is_stack.then_some(axes));
        Ok(Global {
            offset: 0,
            pitch,
            rows: extent(0)?,
            cols: extent(1)?,
            buffer: number(buffer)?,
            stack: if is_stack { number(self.stacks.len())? } else { 0 },
            dtype: desc.dtype(),
            order,
            writable: false,
            flaw: None,
        })
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, blocks, .. } = self;
        f.debug_struct("Launch").field("name", name).field("blocks", blocks).finish_non_exhaustive()
    }
}
