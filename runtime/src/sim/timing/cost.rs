//! What each instruction asks of its pipe, in cycles.

use std::collections::{HashSet, VecDeque};

use catlass_base::soc::Timing;
use catlass_base::{FRACTAL, Pipe, Soc};

use super::memory::{Transfer, request_cycles};
use crate::sim::isa::{
    Access, Address, Declared, Demand, Instruction, Memory, Op, PIPES, Peers, REPEAT_BYTES,
    SCALAR_LINE, Scalar, UnitFlag, Use, with_data,
};

#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Set(u16),
    Wait(u16),
    Drain,
    Signal(Peers, u8),
    Await(u8),
    /// Holds the pipe for some cycles.
    Busy(f32),
    /// The same, for an instruction of a run after its first.
    More(f32),
    /// Holds the pipe for as long as shared memory says.
    Transfer,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub work: Work,
    pub pipe: Pipe,
    pub unit: UnitFlag,
    /// The instructions of its run after the first.
    pub further: u16,
}

impl Task {
    /// Adds itself to a core's tasks. Each instruction of a run on the vector unit takes a place in its
    /// queue: they are short enough to fill it, which holds up the copies that are issued after them.
    #[inline(always)]
    pub fn push_to(self, tasks: &mut Vec<Self>) {
        match self {
            Self { work: Work::Busy(cycles), pipe: Pipe::Vector, further: 1.., .. } => {
                let each = cycles / (f32::from(self.further) + 1.0);
                tasks.push(Self { work: Work::Busy(each), further: 0, ..self });
                let more = Self { work: Work::More(each), further: 0, ..self };
                tasks.extend(std::iter::repeat_n(more, self.further.into()));
            }
            _ => tasks.push(self),
        }
    }
}

/// The lines of global memory in a scalar unit's cache, by allocation and number.
pub(super) type CachedLines = HashSet<(u16, usize)>;

/// What the instruction moves through shared memory goes to its pipe's `transfers`.
#[inline(always)]
pub(super) fn task(
    instruction: &Instruction,
    soc: &Soc,
    transfers: &mut [VecDeque<Transfer>; PIPES],
    cached: &mut CachedLines,
) -> Task {
    let pipe = instruction.pipe;
    let plain = |work| Task { work, pipe, unit: UnitFlag::Off, further: 0 };
    match &instruction.op {
        Op::Set(flag) => plain(Work::Set(flag.index() as u16)),
        Op::Wait(flag) => plain(Work::Wait(flag.index() as u16)),
        Op::Barrier(_) => plain(Work::Drain),
        Op::Await { id, .. } => plain(Work::Await(*id)),
        Op::Signal { peers, id, .. } => plain(Work::Signal(*peers, *id)),
        Op::Scalar(scalar) => plain(Work::Busy(scalar_cycles(scalar, soc.timing(), cached) as f32)),
        op => data_task(op, pipe, soc, &mut transfers[pipe as usize]),
    }
}

#[inline(never)]
fn data_task(op: &Op, pipe: Pipe, soc: &Soc, transfers: &mut VecDeque<Transfer>) -> Task {
    let (demand, count) =
        with_data!(Op, op, it => (it.demand(), it.count()), _ => (Demand::Step, 1));
    let work = match demand {
        Demand::Transfer { by_rows } => {
            op.accesses(&mut |access| {
                if access.at.memory == Memory::Global {
                    push_transfers(&access, by_rows, pipe, soc.timing(), transfers);
                }
            });
            if let Some(last) = transfers.back_mut() {
                last.port_cycles += f64::from(count) * soc.timing().copy_cycles;
                last.is_last = true;
            }
            Work::Transfer
        }
        demand => Work::Busy(busy_cycles(demand, soc) as f32),
    };
    Task { work, pipe, unit: op.unit(), further: u16::try_from(count - 1).unwrap_or(u16::MAX) }
}

fn push_transfers(
    access: &Access,
    by_rows: bool,
    pipe: Pipe,
    timing: &Timing,
    transfers: &mut VecDeque<Transfer>,
) {
    let writes = access.usage != Use::Read;
    let bytes_per_cycle = match pipe {
        Pipe::Fixpipe => timing.fixpipe_bytes_per_cycle,
        _ if writes => timing.store_bytes_per_cycle,
        _ => timing.load_bytes_per_cycle,
    };
    for footprint in access.footprints() {
        let strided = by_rows && !footprint.is_contiguous();
        let port_cycles = footprint.bytes() as f64 / bytes_per_cycle
            + request_cycles(footprint, strided, writes, timing);
        let (buffer, is_last) = (access.at.index, false);
        transfers.push_back(Transfer { buffer, footprint, writes, strided, is_last, port_cycles });
    }
}

/// A run pays its pipe's start-up once, as each instruction starts while the last is still running.
#[inline(always)]
fn busy_cycles(demand: Demand, soc: &Soc) -> f64 {
    let timing = soc.timing();
    let repeat = REPEAT_BYTES as f64 / timing.vector_bytes_per_cycle;
    match demand {
        Demand::Bytes { into, bytes, slowdown } => {
            let (bytes_per_cycle, overhead) = match into {
                Memory::L0a => (timing.l0a_bytes_per_cycle, timing.mte1_overhead_cycles),
                Memory::L0b => (timing.l0b_bytes_per_cycle, timing.mte1_overhead_cycles),
                Memory::BiasTable | Memory::FixpipeBuffer => {
                    (timing.bias_bytes_per_cycle, timing.mte1_overhead_cycles)
                }
                Memory::Ub => (timing.vector_bytes_per_cycle / timing.vector_slowdown, 0.0),
                Memory::L1 | Memory::L0c | Memory::Global => (timing.load_bytes_per_cycle, 0.0),
            };
            bytes as f64 / bytes_per_cycle * slowdown + overhead
        }
        Demand::Drain { bytes } => bytes as f64 / timing.l0c_bytes_per_cycle,
        Demand::Products { fractals, depth, dtype } => {
            let per_cycle = soc.cube_k_per_cycle(dtype).unwrap_or(FRACTAL) as f64;
            (fractals * depth) as f64 / per_cycle + timing.mmad_overhead_cycles
        }
        Demand::Repeats(repeats) => repeats * repeat * timing.vector_slowdown,
        Demand::SlowRepeats { repeats, lanes } => {
            let each = (lanes as f64 / timing.vector_slow_lanes).max(repeat);
            repeats as f64 * each * timing.vector_slowdown
        }
        Demand::Transfer { .. } | Demand::Step => 0.0,
    }
}

/// The scalar unit waits out the memory's latency for a line that its cache lacks.
#[cold]
fn scalar_cycles(scalar: &Scalar, timing: &Timing, cached: &mut CachedLines) -> f64 {
    let line = |at: Address| (at.index, at.offset / SCALAR_LINE);
    match scalar {
        Scalar::Flush(Some(at)) => drop(cached.remove(&line(*at))),
        Scalar::Flush(None) => cached.clear(),
        Scalar::Read { .. } | Scalar::Write { .. } | Scalar::GatheredCount => {}
    }
    let global = scalar.access().filter(|access| access.at.memory == Memory::Global);
    if global.is_some_and(|it| cached.insert(line(it.at))) {
        timing.memory_latency_cycles
    } else {
        0.0
    }
}
