//! A core as its program sees it: who it is, how it synchronises, and what all its calls share.

use std::panic::Location;

use catlass_base::HazardKind::{IllegalField, IllegalPath, Misaligned, OutOfBounds};
use catlass_base::{DType, HazardKind, Pipe, Soc, Space};

use super::Local;
use super::cube::AlignedDepths;
use super::lookups::BOOKMARKS;
use super::passage::Reciter;
use super::ring::Cursors;
use super::vector::Scratch;
use crate::sim::fault::Fault;
use crate::sim::isa::{
    Accumulate, Atomic, DataOp, Declared, Flag, Memory, Number, Op, Peers, SIGNAL_IDS, Scalar,
    Site, narrow_id, with_data,
};
use crate::sim::launch::Launch;
use crate::sim::stream::Issuer;
use crate::sim::view::{Flaw, Global};

/// Ends the launch with a hazard of this kind unless the condition holds.
macro_rules! require {
    ($core:ident, $condition:expr, $kind:expr, $($message:tt)*) => {
        if !$condition {
            std::hint::cold_path();
            $core.refuse($kind, format!($($message)*));
        }
    };
}
pub(super) use require;

/// A cube core or a vector core, as its program sees it.
///
/// Each method queues one or more of the chip's instructions on a pipe, and returns at once. A call
/// of zero size does nothing. One that the core or the chip has no way to do ends the launch with a
/// [`Hazard`](catlass_base::Hazard) that names the caller's line.
pub struct Core<'a> {
    pub(crate) issuer: Issuer<'a>,
    pub(super) state: State,
    pub(super) reciter: Option<Reciter>,
    /// Where the interpreter is, if it is the caller.
    pub(super) place: Option<u32>,
    pub(super) launch: &'a Launch,
    lanes: usize,
    /// The call that is being lowered, and its line.
    call: (&'static str, Site),
    signals_taken: [usize; SIGNAL_IDS],
    pub(super) notes: Vec<usize>,
    pub(super) bookmarks: [usize; BOOKMARKS],
}

/// What a call's instructions depend on, of the calls before it.
#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub cursors: Cursors,
    pub saturates: bool,
    pub microscales: bool,
    atomic: Atomic,
    pub scratch: Scratch,
    pub aligned_depths: AlignedDepths,
}

impl State {
    /// As `clone_from`, whose derived form would allocate.
    #[inline(always)]
    pub fn skip_to(
        &mut self,
        Self { cursors, saturates, microscales, atomic, scratch, aligned_depths }: &Self,
    ) {
        self.cursors.0.clone_from(&cursors.0);
        self.aligned_depths.0.clone_from(&aligned_depths.0);
        (self.saturates, self.microscales) = (*saturates, *microscales);
        (self.atomic, self.scratch) = (*atomic, *scratch);
    }
}

impl<'a> Core<'a> {
    pub(crate) fn new(issuer: Issuer<'a>, launch: &'a Launch, lanes: usize) -> Self {
        Self {
            state: State {
                cursors: Cursors::default(),
                saturates: false,
                microscales: false,
                atomic: Atomic::Off,
                scratch: Scratch::of(issuer.soc()),
                aligned_depths: AlignedDepths::default(),
            },
            reciter: Reciter::of(&issuer),
            issuer,
            place: None,
            launch,
            lanes,
            call: ("", Site::Interpreted(0)),
            signals_taken: [0; _],
            notes: Vec::new(),
            bookmarks: [0; _],
        }
    }

    #[inline(always)]
    pub(super) fn soc(&self) -> &'a Soc {
        self.issuer.soc()
    }

    #[track_caller]
    #[inline(always)]
    pub(super) fn site(&self) -> Site {
        self.place.map_or(Site::Compiled(Location::caller()), Site::Interpreted)
    }

    #[track_caller]
    fn order(&mut self, op: Op) {
        self.issuer.order(op, self.site());
    }

    /// Starts lowering a call. Its instructions and its faults get the caller's line.
    #[track_caller]
    #[inline(always)]
    pub(super) fn begin(&mut self, call: &'static str) {
        self.call = (call, self.site());
    }

    #[inline(always)]
    pub(super) fn emit(&mut self, instruction: impl Declared + Into<Op>) {
        self.issuer.issue(instruction, self.call.1);
    }

    pub(super) fn emit_barrier(&mut self, pipe: Pipe) {
        self.issuer.order(Op::Barrier(pipe), self.call.1);
    }

    #[cold]
    pub(super) fn stop(&mut self, fault: Box<Fault>) -> ! {
        let (core, (call, site)) = (self.issuer.core, self.call);
        self.issuer.stop(fault.by(core, Pipe::Scalar, format!("calls `{call}`"), site))
    }

    #[cold]
    pub(super) fn refuse(&mut self, kind: HazardKind, message: String) -> ! {
        self.stop(Fault::new(kind, message))
    }

    #[cold]
    pub(super) fn refuse_at(&mut self, kind: HazardKind, message: String, local: Local) -> ! {
        let (start, bytes) = (
            local.offset as usize,
            local.layout.bytes(local.space, local.dtype, local.rows(), local.cols()),
        );
        self.stop(
            Fault::new(kind, message)
                .within(Memory::of(local.space), start..start.saturating_add(bytes)),
        )
    }

    /// Refuses a flawed matrix, and says whether it has any element.
    #[inline(always)]
    pub(super) fn admit(&mut self, local: Local) -> bool {
        match local.flaw {
            None => {}
            Some(Flaw::Outside) => self.refuse_at(
                OutOfBounds,
                "it reaches past the slot or matrix it was taken from".into(),
                local,
            ),
            Some(Flaw::InsideFractal) => {
                self.refuse_at(Misaligned, "it starts inside a fractal".into(), local)
            }
        }
        let has_elements = local.rows > 0 && local.cols > 0;
        if local.space == Space::Ub && has_elements {
            self.note_ub(local);
        }
        has_elements
    }

    /// Refuses a flawed matrix in global memory, or a write to an input.
    #[inline(always)]
    pub(super) fn admit_global(&mut self, global: Global, writes: bool) {
        if global.flaw.is_some() || (writes && !global.writable) {
            let binding = self.launch.bindings.get(usize::from(global.buffer));
            let (name, Global { rows, cols, .. }) =
                (binding.map_or("its tensor", |it| &it.name), global);
            let (kind, message) = match global.flaw {
                Some(Flaw::Outside) => {
                    (OutOfBounds, format!("the {rows}×{cols} block reaches past {name}"))
                }
                Some(Flaw::InsideFractal) => {
                    (Misaligned, format!("the block starts inside a byte or a strip of {name}"))
                }
                None => (
                    IllegalPath,
                    format!("{name} is an input of this launch, and cannot be written"),
                ),
            };
            self.refuse(kind, message);
        }
    }

    #[inline(always)]
    pub(super) fn require_path(&mut self, exists: bool, from: Memory, to: Memory) {
        require!(self, exists, IllegalPath, "`{}` has no path from {from} to {to}", self.call.0);
    }

    #[inline(always)]
    pub(super) fn require_shape(&mut self, local: Local, rows: u32, cols: u32) {
        require!(
            self,
            (local.rows, local.cols) == (rows, cols),
            IllegalField,
            "the two shapes differ"
        );
    }

    #[inline(always)]
    pub(super) fn require_type(&mut self, to: DType, from: DType) {
        require!(self, to == from, IllegalField, "a copy cannot convert between {from} and {to}");
    }

    /// The atomic mode of a store of this type.
    pub(super) fn accumulate(&self, dtype: DType) -> Accumulate {
        Accumulate(self.state.atomic, Number::of(dtype))
    }
}

/// Who this core is.
impl Core<'_> {
    /// This core's block, from 0. A cube core and its vector cores share one.
    pub fn block(&self) -> usize {
        self.issuer.core.block
    }

    /// The number of blocks in the launch.
    pub fn blocks(&self) -> usize {
        self.launch.blocks
    }

    /// This core's index among its block's vector cores. It is 0 on a cube core.
    pub fn lane(&self) -> usize {
        self.issuer.core.lane.unwrap_or(0)
    }

    /// The number of vector cores in a block; 1 if the core is coupled.
    pub fn lanes(&self) -> usize {
        self.lanes
    }
}

/// Synchronisation.
impl Core<'_> {
    /// Raises a flag once all earlier work on its source pipe has finished.
    #[track_caller]
    #[inline]
    pub fn set_flag(&mut self, flag: Flag) {
        self.issuer.set_or_wait(flag, true, self.site());
    }

    /// Holds the flag's target pipe until the flag is up, and lowers it.
    #[track_caller]
    #[inline]
    pub fn wait_flag(&mut self, flag: Flag) {
        self.issuer.set_or_wait(flag, false, self.site());
    }

    /// Holds a pipe until its earlier work has finished. [`Pipe::Scalar`] waits for all pipes.
    #[track_caller]
    pub fn barrier(&mut self, pipe: Pipe) {
        self.order(Op::Barrier(pipe));
    }

    /// Adds one to the counter `id` of `peers`, once earlier work on the pipe `after` has finished
    /// here and on every other sender. A counter holds at most 15.
    #[track_caller]
    pub fn signal(&mut self, after: Pipe, peers: Peers, id: usize) {
        let id = narrow_id(id);
        if self.issuer.dropped_signal != Some(id) {
            self.order(Op::Signal { after, peers, id });
        }
    }

    /// Waits until this core's counter `id` is positive, and takes one from it. `before` is the
    /// pipe that needs the wait; on A2 it stops all further issue.
    #[track_caller]
    pub fn await_signal(&mut self, before: Pipe, id: usize) {
        let id = narrow_id(id);
        if self.issuer.dropped_signal != Some(id) {
            self.order(Op::Await { before, id });
        }
        self.signals_taken[usize::from(id) % SIGNAL_IDS] += 1;
    }

    /// How often this core has waited for the cross-core flag `id`. A ring between cores uses this
    /// as its position.
    pub fn signals_taken(&self, id: usize) -> usize {
        self.signals_taken[id % SIGNAL_IDS]
    }
}

/// Modes, which hold until they are set again.
impl Core<'_> {
    /// From now on, a result that is too large for a float of 16 or 8 bits becomes its largest
    /// value, and NaN becomes zero. At first both follow IEEE 754.
    pub fn set_saturation(&mut self, saturates: bool) {
        self.state.saturates = saturates;
    }

    /// From now on, [`copy_out`](Self::copy_out) and [`fixpipe`](Self::fixpipe) combine with what
    /// global memory holds. Such stores need no order among each other, and sums of floats depend on it.
    pub fn set_atomic(&mut self, atomic: Atomic) {
        self.state.atomic = atomic;
    }
}

/// The chip's own instructions, with no lowering in between.
#[doc(hidden)]
impl Core<'_> {
    /// Issues one.
    #[track_caller]
    pub fn issue(&mut self, instruction: impl Into<DataOp>) {
        self.issue_any(instruction.into());
    }

    #[track_caller]
    fn issue_any(&mut self, instruction: DataOp) {
        self.begin("issue");
        match instruction {
            DataOp::Scalar(scalar) => drop(self.ask(scalar)),
            _ => with_data!(DataOp, instruction, it => self.emit(it)),
        }
    }

    /// Issues an access by the scalar unit, and gives the bits that it reads.
    #[track_caller]
    pub fn ask(&mut self, scalar: Scalar) -> u64 {
        let site = self.site();
        if Op::from(scalar).is_answered() {
            return self.issuer.ask(scalar, site);
        }
        self.issuer.issue(scalar, site);
        0
    }
}
