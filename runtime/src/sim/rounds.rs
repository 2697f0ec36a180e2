//! Runs a launch's hazard checks and values together, in bounded rounds.
//!
//! In a round, each core takes instructions until it must see something that another round
//! commits. Hazards are checked as they are taken, and their values run on worker threads. Workers
//! only read global memory, and log their stores, which commit between rounds in core and program
//! order. So the result never depends on the threads, and a racy kernel is a report, never
//! undefined behaviour.

use std::ops::Range;
use std::sync::Arc;

use catlass_base::{Result, Soc};

use super::fault::Fault;
use super::hazards::{Checker, Findings};
use super::isa::{Atomic, CoreId, Instruction, Memory, Op, Use};
use super::launch::Launch;
use super::memory::Allocation;
use super::signals::{Waiter, find_deadlock};
use super::stream::Stream;
use super::values::{
    self, Arena, Arithmetic, CoreMemory, CoreValues, Entry, SimdLevel, Spare, Stored,
};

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

/// What running a launch with values gives.
pub(crate) struct Outcome {
    pub faults: Vec<Fault>,
    /// For each core, the values that its scalar unit has read.
    pub answers: Vec<Vec<u64>>,
}

/// One core's part of a round.
#[derive(Default)]
struct Share {
    instructions: Vec<Instruction>,
    ends: bool,
    values: CoreValues,
}

/// A core during one launch.
struct Runner<'a> {
    share: &'a mut Share,
    core: CoreId,
    memory: Option<CoreMemory<'a>>,
    answers: Vec<u64>,
}

/// What all cores share in a round.
#[derive(Clone, Copy)]
struct Common<'r, 'a> {
    arithmetic: Arithmetic,
    global: &'r [Stored<'r>],
    spare: &'r Spare<'a>,
}

impl Executor {
    pub fn new() -> Self {
        Self { simd: SimdLevel::best(), shares: Vec::new(), arena: None }
    }

    pub fn run(
        &mut self,
        launch: &Arc<Launch>,
        soc: &Soc,
        allocations: &[Arc<Allocation>],
    ) -> Result<Outcome> {
        let mut streams = Stream::open_all(launch, soc)?;
        let mut checker = Checker::new(launch, soc);
        let arena = self.arena.take().map_or_else(|| Arena::new(soc), Ok)?;
        let spare = self.arena.insert(arena).divide(soc);
        self.shares.resize_with(self.shares.len().max(streams.len()), Share::default);
        let mut runners = Vec::with_capacity(streams.len());
        for (index, (share, stream)) in self.shares.iter_mut().zip(&streams).enumerate() {
            share.values.reset(index);
            runners.push(Runner { share, core: stream.core, memory: None, answers: Vec::new() });
        }
        let (hf32_bits, l0a) = (soc.hf32_mantissa_bits(), soc.l0a_layout());
        let arithmetic = Arithmetic { simd: self.simd, hf32_bits, l0a };
        let ending = loop {
            match round(arithmetic, &mut streams, &mut runners, &mut checker, &spare, allocations) {
                Ok(true) => checker.deliver_signals(),
                Ok(false) => {
                    let waiter =
                        |stream: &mut Stream| Waiter::of(stream.core, stream.peek().ok()??);
                    break find_deadlock(&launch.names, streams.iter_mut().filter_map(waiter));
                }
                Err(fault) => break Err(fault),
            }
        };
        let answers = runners.into_iter().map(|runner| runner.answers).collect();
        Ok(Outcome { faults: checker.finish(ending), answers })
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
    runners.iter_mut().for_each(|runner| runner.share.values.log.clear());
    let guards: Vec<_> = allocations.iter().map(|it| (it.values(), it.written())).collect();
    let global: Vec<_> = guards.iter().map(|(bytes, written)| Stored { bytes, written }).collect();
    let common = Common { arithmetic, global: &global, spare };

    let moved = rayon::in_place_scope(|workers| {
        let mut moved = false;
        for (index, (stream, runner)) in streams.iter_mut().zip(runners.iter_mut()).enumerate() {
            moved |= runner.take_from(stream, index, checker, common)?;
            if !runner.share.instructions.is_empty() {
                workers.spawn(move |_| runner.execute(common));
            }
        }
        Ok(moved)
    });
    drop(guards);
    commit(runners, spare, allocations, &mut checker.findings);
    moved
}

/// Carries out the round's stores, in core and program order.
fn commit<'a>(
    runners: &mut [Runner<'a>],
    spare: &Spare<'a>,
    allocations: &[Arc<Allocation>],
    findings: &mut Findings,
) {
    for core in 0..runners.len() {
        let cube = core.saturating_sub(runners[core].core.after_cube());
        let values = &mut runners[core].share.values;
        values.complaints.drain(..).for_each(|complaint| findings.complaint(core, complaint));
        let log = std::mem::take(&mut values.log);
        for entry in &log.entries {
            let store = match entry {
                Entry::Store(store) => store,
                Entry::Undefined { at, bytes, source } => {
                    let shadow = &mut runners[at.owner(core, cube)].share.values.shadow;
                    shadow.receive_undefined(at.memory, bytes.clone(), source);
                    continue;
                }
                Entry::UndefinedGlobal(index, bytes) => {
                    if findings.keeps_undefined() {
                        allocations[usize::from(*index)].written().remove(bytes.clone());
                    }
                    continue;
                }
            };
            let at = store.target.at;
            if at.is_foreign() {
                let partner = &mut runners[at.owner(core, cube)];
                let memory = partner.take_memory(spare);
                log.write(store, partner.memory.insert(memory)[at.memory as usize]);
                partner.share.values.shadow.define(&store.target);
                continue;
            }
            let allocation = &allocations[usize::from(at.index)];
            log.write(store, &mut allocation.values_mut());
            let mut written = allocation.written();
            let runs = store.target.footprints().flat_map(|footprint| footprint.runs());
            for run in runs.take(if written.is_complete() { 0 } else { usize::MAX }) {
                if store.atomic.0 != Atomic::Off
                    && let Some(gap) = written.gaps(run.clone()).next()
                {
                    findings.fresh_atomic(core, store.pipe, store.site, at.index, gap);
                }
                written.insert(run);
            }
        }
        runners[core].share.values.log = log;
    }
}

impl<'a> Runner<'a> {
    fn take_memory(&mut self, spare: &Spare<'a>) -> CoreMemory<'a> {
        let memory = self.memory.take().or_else(|| spare.of_kind(self.core.lane.is_some()).pop());
        memory.expect("a launch has no more cores than its chip")
    }

    fn execute(&mut self, Common { arithmetic, global, spare }: Common<'_, 'a>) {
        let mut memory = self.take_memory(spare);
        let Share { instructions, ends, values } = self.share;
        values::execute(arithmetic, (instructions, *ends), &mut memory, global, values);
        if *ends {
            spare.of_kind(self.core.lane.is_some()).push(memory);
        } else {
            self.memory = Some(memory);
        }
    }

    /// Takes and checks the core's instructions for this round, and says whether there were any.
    /// Those up to a read by the scalar unit run at once, as the program needs its value.
    fn take_from(
        &mut self,
        stream: &mut Stream,
        core: usize,
        checker: &mut Checker,
        common: Common<'_, 'a>,
    ) -> Result<bool, Box<Fault>> {
        self.share.instructions.clear();
        self.share.ends = false;
        let (mut stores, mut taken, mut moved) = (Stores::default(), 0, false);
        while let Some(instruction) = stream.peek()? {
            let (op, has_data) = (&instruction.op, instruction.op.has_data());
            let full = taken >= ROUND_INSTRUCTIONS || stores.bytes >= ROUND_STORE_BYTES;
            if (has_data && (full || !stores.admit(op))) || !checker.step(core, instruction) {
                break;
            }
            if has_data {
                self.share.instructions.push(*instruction);
                taken += 1;
            }
            if op.is_answered() {
                self.execute(common);
                self.share.instructions.clear();
                stream.answer = *self.answers.push_mut(self.share.values.answer);
            }
            stream.advance();
            moved = true;
        }
        self.share.ends = stream.peek()?.is_none();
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
        op.accesses(&mut |access| {
            let (at, reads) = (access.at, access.usage == Use::Read);
            if !reads && (at.memory == Memory::Global || at.is_foreign()) {
                self.bytes += access.total_bytes();
            }
            if at.memory != Memory::Global {
                return;
            }
            let (start, end) = (at.offset, access.end());
            match (reads, self.spans.iter_mut().find(|(index, _)| *index == at.index)) {
                (true, Some((_, span))) => admitted &= end <= span.start || span.end <= start,
                (true, None) => {}
                (false, Some((_, span))) => *span = span.start.min(start)..span.end.max(end),
                (false, None) => self.spans.push((at.index, start..end)),
            }
        });
        admitted
    }
}
