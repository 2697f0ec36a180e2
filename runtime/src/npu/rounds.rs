//! Runs a launch's hazard checks and values together, in bounded rounds.
//!
//! In a round, each core takes instructions until it must see something that another round
//! commits. Hazards are checked as they are taken, and their values run on worker threads. Workers
//! only read global memory, and log their stores, which commit between rounds in core and program
//! order. So the result never depends on the threads, and a racy kernel is a report, never
//! undefined behaviour.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::hazard::Fault;
use super::hazards::Checker;
use super::isa::{Op, Operand, Use};
use super::launch::Launch;
use super::memory::Allocation;
use super::signals::find_deadlock;
use super::soc::Soc;
use super::stream::Stream;
use super::values::{self, CoreMemory, SimdLevel, StoreLog};
use crate::Result;

/// What one core may do in a round. Enough to amortise refilling the host's cache with the core's
/// buffers; little enough that 72 cores' logs stay small.
const ROUND_INSTRUCTIONS: usize = 1024;
const ROUND_STORE_BYTES: usize = 512 << 10;

/// What a device keeps between launches, to spare the host fresh pages.
pub(crate) struct Executor {
    pub simd: SimdLevel,
    shares: Vec<Share>,
    /// A core takes its buffers when it starts and returns them when it ends, so the next core
    /// finds them still in the host's cache. Stale bytes are harmless: reading them is a hazard.
    spare_memory: Mutex<Vec<CoreMemory>>,
}

/// One core's part of a round.
#[derive(Default)]
struct Share {
    ops: Vec<Op>,
    ends: bool,
    log: StoreLog,
    memory: Option<CoreMemory>,
    failure: Option<crate::Error>,
}

impl Executor {
    pub fn new() -> Self {
        Self { simd: SimdLevel::best(), shares: Vec::new(), spare_memory: Mutex::default() }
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
        if self.shares.len() < streams.len() {
            self.shares.resize_with(streams.len(), Share::default);
        }
        let ending = loop {
            match self.round(&mut streams, &mut checker, soc, allocations)? {
                Ok(true) => checker.deliver_signals(),
                Ok(false) => break find_deadlock(&mut streams),
                Err(fault) => break Err(fault),
            }
        };
        let spare = self.spare_memory.get_mut().unwrap_or_else(PoisonError::into_inner);
        spare.extend(self.shares.iter_mut().filter_map(|share| share.memory.take()));
        Ok(checker.finish(ending))
    }

    /// Runs one round, and says whether any core moved.
    fn round(
        &mut self,
        streams: &mut [Stream],
        checker: &mut Checker,
        soc: &Soc,
        allocations: &[Arc<Allocation>],
    ) -> Result<Result<bool, Box<Fault>>> {
        let (simd, spare_memory) = (self.simd, &self.spare_memory);
        self.shares.iter_mut().for_each(|share| share.log.clear());
        let guards: Vec<_> = allocations.iter().map(|allocation| allocation.values()).collect();
        let global: &[&[u8]] = &guards.iter().map(|values| &values[..]).collect::<Vec<_>>();

        let moved = rayon::in_place_scope(|workers| {
            let mut moved = false;
            for (index, (stream, share)) in streams.iter_mut().zip(&mut self.shares).enumerate() {
                moved |= share.take_from(stream, index, checker)?;
                if !share.ops.is_empty() {
                    workers.spawn(move |_| {
                        share.failure = share.execute(simd, global, soc, spare_memory).err();
                    });
                }
            }
            Ok(moved)
        });
        drop(guards);

        for share in &mut self.shares {
            share.failure.take().map_or(Ok(()), Err)?;
            share.log.commit(allocations);
        }
        Ok(moved)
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

    fn execute(
        &mut self,
        simd: SimdLevel,
        global: &[&[u8]],
        soc: &Soc,
        spare_memory: &Mutex<Vec<CoreMemory>>,
    ) -> Result<()> {
        let spare = || spare_memory.lock().unwrap_or_else(PoisonError::into_inner);
        let memory = self.memory.take().or_else(|| spare().pop());
        let mut memory = memory.map_or_else(|| CoreMemory::new(soc), Ok)?;
        values::execute(simd, &self.ops, &mut memory, global, &mut self.log);
        if self.ends {
            spare().push(memory);
        } else {
            self.memory = Some(memory);
        }
        Ok(())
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
            let Operand::Global(global) = operand else { return };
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
