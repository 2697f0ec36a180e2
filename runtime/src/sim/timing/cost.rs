//! What each instruction asks of its pipe, in cycles.

use std::collections::{HashSet, VecDeque};
use std::mem::{Discriminant, discriminant};

use catlass_base::soc::Timing;
use catlass_base::space::SECTOR_BYTES;
use catlass_base::{Cost, FRACTAL, LINE_BYTES, Pipe, Soc};

use super::banks::conflict_cycles;
use super::leaning::Spent;
use super::memory::Transfer;
use super::rows;
use crate::sim::footprint::Footprint;
use crate::sim::isa::{
    Access, Address, Declared, Demand, Instruction, Memory, Nd2Nz, Op, PIPES, Peers, REPEAT_BYTES,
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
    /// The same, once the pipe's earlier instructions have their results.
    AfterBarrier(f32),
    /// The same as `Busy`, for an instruction of a run after its first.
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
    /// Whether it directly follows another of its kind, as in a tight loop.
    pub is_in_loop: bool,
}

impl Task {
    /// Whether shared memory or another core hears of it.
    #[inline(always)]
    pub fn leaves_core(&self) -> bool {
        matches!(self.work, Work::Transfer | Work::Signal(..))
    }

    /// Adds itself to a core's tasks. Each instruction of a run on the vector unit takes a place in its
    /// queue: they are short enough to fill it, which holds up the copies that are issued after them.
    #[inline(always)]
    pub fn push_to(self, tasks: &mut Vec<Self>) {
        match self {
            Self {
                work: work @ (Work::Busy(cycles) | Work::AfterBarrier(cycles)),
                pipe: Pipe::Vector,
                further: 1..,
                ..
            } => {
                let each = cycles / (f32::from(self.further) + 1.0);
                let first = if let Work::Busy(_) = work { Work::Busy } else { Work::AfterBarrier };
                tasks.push(Self { work: first(each), further: 0, ..self });
                let more = Self { work: Work::More(each), further: 0, is_in_loop: true, ..self };
                tasks.extend(std::iter::repeat_n(more, self.further.into()));
            }
            _ => tasks.push(self),
        }
    }
}

/// The lines of global memory in a scalar unit's cache, by allocation and number.
type CachedLines = HashSet<(u16, usize)>;

/// What a core's earlier instructions mean for the time of later ones.
#[derive(Default)]
pub(super) struct History {
    cached: CachedLines,
    last_kind: Option<Discriminant<Op>>,
}

impl History {
    /// Goes on after instructions that left the scalar unit's cache alone.
    pub fn skip_to(&mut self, theirs: &Self) {
        self.last_kind = theirs.last_kind;
    }
}

/// What some instructions ask for beside their places in the pipes.
#[derive(Default)]
pub(super) struct Ledger {
    /// For each pipe, what its `Work::Transfer`s move.
    pub transfers: [VecDeque<Transfer>; PIPES],
    pub spent: Spent,
}

#[inline(always)]
pub(super) fn task(
    instruction: &Instruction,
    soc: &Soc,
    ledger: &mut Ledger,
    History { cached, last_kind }: &mut History,
) -> Task {
    let (pipe, kind) = (instruction.pipe, Some(discriminant(&instruction.op)));
    let is_in_loop = std::mem::replace(last_kind, kind) == kind && !instruction.follows_barrier;
    let plain = |work| Task { work, pipe, unit: UnitFlag::Off, further: 0, is_in_loop: false };
    match &instruction.op {
        Op::Set(flag) => plain(Work::Set(flag.index() as u16)),
        Op::Wait(flag) => plain(Work::Wait(flag.index() as u16)),
        Op::Barrier(_) => plain(Work::Drain),
        Op::Await { id, .. } => {
            ledger.spent[Cost::Signals] += soc.timing().signal_us * soc.mhz();
            plain(Work::Await(*id))
        }
        Op::Signal { peers, id, .. } => plain(Work::Signal(*peers, *id)),
        Op::Scalar(scalar) => plain(Work::Busy(scalar_cycles(scalar, soc.timing(), cached) as f32)),
        _ => data_task(instruction, is_in_loop, soc, ledger),
    }
}

#[inline(never)]
fn data_task(instruction: &Instruction, is_in_loop: bool, soc: &Soc, ledger: &mut Ledger) -> Task {
    let (Instruction { op, pipe, follows_barrier, .. }, timing) = (instruction, soc.timing());
    let (demand, count) =
        with_data!(Op, op, it => (it.demand(), it.count()), _ => (Demand::Step, 1));
    let work = match demand {
        Demand::Transfer { by_rows } => {
            op.accesses(&mut |access| {
                if access.at.memory == Memory::Global {
                    push_transfers(instruction, &access, by_rows, timing, ledger);
                }
            });
            let (start_up, stalls) = match op {
                // Single rows that follow each other pass as the rows of one copy do, but never share a beat.
                Op::Nd2Nz(copy) if copy.n_value == 1 && is_in_loop => {
                    (rows::gap_cycles(rows_of(copy), timing), 0.0)
                }
                Op::Nd2Nz(copy) if copy.n_value > 1 => {
                    (timing.copy_cycles, stall_cycles(copy, timing, &mut ledger.spent))
                }
                _ => (f64::from(count) * timing.copy_cycles, 0.0),
            };
            if let Some(last) = ledger.transfers[*pipe as usize].back_mut() {
                last.port_cycles += start_up;
                (last.stall_cycles, last.is_last) = (stalls, true);
            }
            Work::Transfer
        }
        demand => {
            let mut cycles = busy_cycles(demand, soc);
            match (op, demand) {
                (Op::Vector(vector), _) => {
                    cycles += conflict_cycles(vector, timing.ub_bank_groups as usize) as f64;
                    ledger.spent[Cost::VectorArithmetic] += cycles;
                }
                (Op::Load3d(load), _)
                    if load.down.filter * load.across.filter * load.across.stride > 1 =>
                {
                    ledger.spent[Cost::Im2col] += cycles;
                }
                (_, Demand::Drain { .. }) => ledger.spent[Cost::SumsToUb] += cycles,
                (_, Demand::Delivery { .. }) => ledger.spent[Cost::UbToL1] += cycles,
                _ => {}
            }
            if *follows_barrier {
                Work::AfterBarrier(cycles as f32)
            } else {
                Work::Busy(cycles as f32)
            }
        }
    };
    Task {
        work,
        pipe: *pipe,
        unit: op.unit(),
        further: u16::try_from(count - 1).unwrap_or(u16::MAX),
        is_in_loop,
    }
}

/// Those of its first matrix.
fn rows_of(copy: &Nd2Nz) -> Footprint {
    let [run, pitch] = [copy.d_value, copy.src_d_value].map(|it| copy.number.bytes(it as usize));
    Footprint { start: copy.from.offset, run, count: copy.n_value as usize, pitch }
}

fn stall_cycles(copy: &Nd2Nz, timing: &Timing, spent: &mut Spent) -> f64 {
    let one @ Footprint { run, pitch, .. } = rows_of(copy);
    if run == pitch && run < SECTOR_BYTES && !rows::is_packed(run) {
        spent[Cost::NarrowMatrices] +=
            f64::from(copy.nd_num) * line_by_line(one, timing.load_bytes_per_cycle);
    }
    f64::from(copy.nd_num) * rows::stall_cycles(one, timing)
}

/// What short rows may well cost: a whole line each.
fn line_by_line(rows: Footprint, bytes_per_cycle: f64) -> f64 {
    (rows.count * LINE_BYTES) as f64 / bytes_per_cycle
}

fn push_transfers(
    Instruction { op, pipe, .. }: &Instruction,
    access: &Access,
    by_rows: bool,
    timing: &Timing,
    Ledger { transfers, spent }: &mut Ledger,
) {
    let writes = access.usage != Use::Read;
    let bytes_per_cycle = match pipe {
        Pipe::Fixpipe => timing.fixpipe_bytes_per_cycle,
        _ if writes => timing.store_bytes_per_cycle,
        _ => timing.load_bytes_per_cycle,
    };
    for footprint in access.footprints() {
        let strided = by_rows && !footprint.is_contiguous();
        let rows = match strided {
            true => footprint,
            false => Footprint { run: footprint.bytes(), count: 1, pitch: 0, ..footprint },
        };
        let mut port_cycles = rows.bytes() as f64 / bytes_per_cycle;
        if writes {
            let misaligned = rows::misaligned_store_cycles(rows, timing);
            port_cycles += misaligned;
            spent[Cost::MisalignedStores] += misaligned;
        } else {
            port_cycles += if strided { rows::gap_cycles(rows, timing) } else { 0.0 };
            port_cycles +=
                if let Op::Nd2Nz(_) = op { 0.0 } else { rows::shift_cycles(rows, timing) };
        }
        if strided && rows.run < SECTOR_BYTES {
            let cost = if writes { Cost::ShortStores } else { Cost::ShortReads };
            spent[cost] += line_by_line(rows, bytes_per_cycle);
        }
        if let Use::Atomic(_) = access.usage {
            spent[Cost::Atomics] += port_cycles;
        }
        let (buffer, is_last) = (access.at.index, false);
        transfers[*pipe as usize].push_back(Transfer {
            buffer,
            footprint,
            writes,
            strided,
            is_last,
            port_cycles,
            stall_cycles: 0.0,
        });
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
                Memory::L0a | Memory::L0aMx => {
                    (timing.l0a_bytes_per_cycle, timing.mte1_overhead_cycles)
                }
                Memory::L0b | Memory::L0bMx => {
                    (timing.l0b_bytes_per_cycle, timing.mte1_overhead_cycles)
                }
                Memory::BiasTable | Memory::FixpipeBuffer => {
                    (timing.bias_bytes_per_cycle, timing.mte1_overhead_cycles)
                }
                Memory::Ub => (timing.vector_bytes_per_cycle / timing.vector_slowdown, 0.0),
                Memory::L1 | Memory::L0c | Memory::Global => (timing.load_bytes_per_cycle, 0.0),
            };
            bytes as f64 / bytes_per_cycle * slowdown + overhead
        }
        Demand::Drain { bytes } => bytes as f64 / timing.l0c_bytes_per_cycle,
        Demand::Delivery { bursts, bytes } => {
            bursts as f64 * (bytes as f64 / timing.l0c_bytes_per_cycle).ceil()
        }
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
