//! Runs a launch's hazard checks and values together, in bounded rounds.
//!
//! In a round, each core takes instructions until it must see something that another round
//! commits. Hazards are checked as they are taken, and their values run on worker threads. Workers
//! only read global memory, and log their stores, which commit between rounds in core and program
//! order. So the result never depends on the threads, and a racy kernel is a report, never
//! undefined behaviour.

use std::ops::Range;
use std::sync::Arc;

use catlass_base::{Result, Soc, Space};

use super::fault::Fault;
use super::hazards::Checker;
use super::isa::{Op, Operand, Use};
use super::launch::Launch;
use super::memory::Allocation;
use super::signals::{Waiter, find_deadlock};
use super::stream::Stream;
use super::values::{self, Arena, Arithmetic, CoreMemory, SimdLevel, Spare, StoreLog, Target};

/// What one core may do in a round. Enough to amortise refilling the host's cache with the core's
/// buffers; little enough that 72 cores' logs stay small.
const ROUND_INSTRUCTIONS: usize = 1024;
const ROUND_STORE_BYTES: usize = 512 << 10;

/// What a device keeps between launches, to spare the host fresh pages.
pub(crate) struct Executor {
    pub simd: SimdLevel,
    shares: Vec<Share>,
    arena: Option<Arena>,
}

/// One core's part of a round.
#[derive(Default)]
struct Share {
    ops: Vec<Op>,
    ends: bool,
    log: StoreLog,
}

/// A core during one launch.
struct Runner<'a> {
    share: &'a mut Share,
    memory: Option<CoreMemory<'a>>,
}

impl Executor {
    pub fn new() -> Self {
        Self { simd: SimdLevel::best(), shares: Vec::new(), arena: None }
    }

    /// Runs the launch, and gives its faults.
    pub fn run(
        &mut self,
        launch: &Arc<Launch>,
        soc: &Soc,
        allocations: &[Arc<Allocation>],
    ) -> Result<Vec<Fault>> {
        let mut streams = Stream::open_all(launch, soc)?;
        let mut checker = Checker::new(launch, soc, allocations);
        let arena = self.arena.take().map_or_else(|| Arena::new(soc), Ok)?;
        let spare = self.arena.insert(arena).divide(soc);
        self.shares.resize_with(self.shares.len().max(streams.len()), Share::default);
        let shares = self.shares.iter_mut().take(streams.len());
        let mut runners: Vec<_> = shares.map(|share| Runner { share, memory: None }).collect();
        let arithmetic = Arithmetic { simd: self.simd, hf32_bits: soc.hf32_mantissa_bits() };
        let ending = loop {
            match round(arithmetic, &mut streams, &mut runners, &mut checker, &spare, allocations) {
                Ok(true) => checker.deliver_signals(),
                Ok(false) => {
                    let waiter =
                        |stream: &mut Stream| Waiter::of(stream.core, stream.peek().ok()??);
                    break find_deadlock(streams.iter_mut().filter_map(waiter));
                }
                Err(fault) => break Err(fault),
            }
        };
        Ok(checker.finish(ending))
    }
}

/// Runs one round, and says whether any core moved.
fn round<'a>(
    arithmetic: Arithmetic,
    streams: &mut [Stream],
    runners: &mut [Runner<'a>],
    checker: &mut Checker,
    spare: &Spare<'a>,
    allocations: &[Arc<Allocation>],
) -> Result<bool, Box<Fault>> {
    runners.iter_mut().for_each(|runner| runner.share.log.clear());
    let guards: Vec<_> = allocations.iter().map(|allocation| allocation.values()).collect();
    let global: &[&[u8]] = &guards.iter().map(|values| &values[..]).collect::<Vec<_>>();

    let moved = rayon::in_place_scope(|workers| {
        let mut moved = false;
        for (index, (stream, runner)) in streams.iter_mut().zip(runners.iter_mut()).enumerate() {
            moved |= runner.share.take_from(stream, index, checker)?;
            let is_vector = stream.core.lane.is_some();
            if !runner.share.ops.is_empty() {
                workers.spawn(move |_| runner.execute(arithmetic, global, spare, is_vector));
            }
        }
        Ok(moved)
    });
    drop(guards);
    commit(runners, spare, allocations);
    moved
}

/// Carries out the round's stores, in core and program order.
fn commit<'a>(mut runners: &mut [Runner<'a>], spare: &Spare<'a>, allocations: &[Arc<Allocation>]) {
    // A cube core's vector cores come right after it.
    while let [runner, partners @ ..] = runners {
        for store in runner.share.log.stores() {
            match store.target {
                Target::Global(buffer) => {
                    store.write(&mut allocations[usize::from(buffer)].values_mut())
                }
                Target::Partner(lane) => {
                    let partner = &mut partners[usize::from(lane)];
                    let memory = partner.take_memory(spare, true);
                    store.write(partner.memory.insert(memory)[Space::Ub as usize]);
                }
            }
        }
        runners = partners;
    }
}

impl<'a> Runner<'a> {
    fn take_memory(&mut self, spare: &Spare<'a>, is_vector: bool) -> CoreMemory<'a> {
        let memory = self.memory.take().or_else(|| spare.of_kind(is_vector).pop());
        memory.expect("a launch has no more cores than its chip")
    }

    fn execute(
        &mut self,
        arithmetic: Arithmetic,
        global: &[&[u8]],
        spare: &Spare<'a>,
        is_vector: bool,
    ) {
        let mut memory = self.take_memory(spare, is_vector);
        values::execute(arithmetic, &self.share.ops, &mut memory, global, &mut self.share.log);
        if self.share.ends {
            spare.of_kind(is_vector).push(memory);
        } else {
            self.memory = Some(memory);
        }
    }
}

impl Share {
    /// Takes and checks the core's instructions for this round, and says whether there were any.
    fn take_from(
        &mut self,
        stream: &mut Stream,
        core: usize,
        checker: &mut Checker,
    ) -> Result<bool, Box<Fault>> {
        self.ops.clear();
        let mut stores = Stores::default();
        let mut moved = false;
        while let Some(instruction) = stream.peek()? {
            let op = &instruction.op;
            let full = self.ops.len() >= ROUND_INSTRUCTIONS || stores.bytes >= ROUND_STORE_BYTES;
            if (op.has_data() && (full || !stores.admit(op))) || !checker.step(core, instruction) {
                break;
            }
            if op.has_data() {
                self.ops.push(*op);
            }
            stream.advance();
            moved = true;
        }
        self.ends = stream.peek()?.is_none();
        Ok(moved)
    }
}

/// Where a core has stored in this round.
#[derive(Default)]
struct Stores {
    bytes: usize,
    spans: Vec<(u16, Range<usize>)>,
}

impl Stores {
    /// Notes what `op` stores. Refuses it if it may read a store that is still in the log.
    fn admit(&mut self, op: &Op) -> bool {
        let mut admitted = true;
        op.operands(|operand, usage| {
            let global = match operand {
                Operand::Global(global) => global,
                Operand::Partner(_, local) => return self.bytes += local.footprint().bytes(),
                Operand::Local(_) => return,
            };
            let footprint = global.footprint();
            let (start, end) = (footprint.start, footprint.end());
            let span = self.spans.iter_mut().find(|(buffer, _)| *buffer == global.buffer);
            match (usage, span) {
                (Use::Read, Some((_, span))) => admitted = end <= span.start || span.end <= start,
                (Use::Read, None) => {}
                (_, Some((_, span))) => *span = span.start.min(start)..span.end.max(end),
                (_, None) => self.spans.push((global.buffer, start..end)),
            }
            if usage != Use::Read {
                self.bytes += footprint.bytes();
            }
        });
        admitted
    }
}
