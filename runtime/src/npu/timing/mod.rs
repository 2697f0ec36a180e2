//! The time reader. It needs no values. Times are in cycles of the cores' clock.
//!
//! Inside a core, an instruction's time follows from those before it, so each pipe runs ahead on
//! its own. Only transfers through the shared L2 and HBM must be taken in the order of their start
//! times, and only they pass through the global agenda.

mod cache;
mod core;
mod cost;
mod feed;
mod memory;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

pub(crate) use self::cache::Cache;
use self::core::CoreTimer;
use self::feed::Feed;
use self::memory::SharedMemory;
use super::hazard::Fault;
use super::isa::Peers;
use super::launch::Launch;
use super::memory::Allocation;
use super::report::{PipeUse, Report};
use super::signals::{Signals, Token, find_deadlock};
use super::soc::Soc;
use super::space::Pipe;
use crate::Result;

/// When a signal reaches its receivers.
#[derive(Clone, Copy)]
struct Arrival(f64);

impl Token for Arrival {
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.max(other.0);
    }
}

/// What cores ask of the world outside them.
struct Agenda {
    /// Start time, core and pipe. The bits of a positive float sort as the float does.
    transfers: BinaryHeap<Reverse<(u64, u16, u8)>>,
    signals: Signals<Arrival>,
    signal_cycles: f64,
    /// Cores that may be able to go on.
    woken: Vec<usize>,
    instructions: u64,
}

impl Agenda {
    fn transfer(&mut self, start: f64, core: usize, pipe: usize) {
        self.transfers.push(Reverse((start.to_bits(), core as u16, pipe as u8)));
    }

    fn signal(&mut self, core: usize, peers: Peers, id: u8, sent: f64) {
        let arrival = Arrival(sent + self.signal_cycles);
        if let Some((_, receivers)) = self.signals.send(core, peers, id, arrival) {
            self.woken.extend(receivers);
        }
    }
}

/// The launch's times, or the fault that stops it. It may use `spare_threads` beside this one.
pub(crate) fn simulate(
    launch: &Arc<Launch>,
    soc: &Soc,
    allocations: &[Arc<Allocation>],
    cache: &mut Cache,
    spare_threads: usize,
) -> Result<Result<Report, Box<Fault>>> {
    /// A launch with smaller tensors is over before threads have started.
    const WORTH_THREADS: usize = 16 << 20;
    /// More could not be kept busy.
    const MOST_THREADS: usize = 4;

    let bytes: usize = launch.bindings.iter().map(|binding| binding.bytes).sum();
    let threads = if bytes < WORTH_THREADS { 0 } else { spare_threads.min(MOST_THREADS) };
    std::thread::scope(|scope| {
        let feeds = Feed::open_all(scope, launch, soc, threads)?;
        Ok(run(launch, soc, feeds, SharedMemory::new(soc, allocations, cache)))
    })
}

fn run(
    launch: &Launch,
    soc: &Soc,
    feeds: Vec<Feed>,
    mut memory: SharedMemory,
) -> Result<Report, Box<Fault>> {
    let timing = &soc.0.timing;
    let mut cores: Vec<_> =
        (0..).zip(feeds).map(|(index, feed)| CoreTimer::new(index, feed, soc)).collect();
    let mut agenda = Agenda {
        transfers: BinaryHeap::new(),
        signals: Signals::new(launch.cores(soc)),
        signal_cycles: timing.signal_us * soc.mhz(),
        woken: (0..cores.len()).rev().collect(),
        instructions: 0,
    };
    loop {
        while let Some(core) = agenda.woken.pop() {
            cores[core].advance(soc, &mut agenda)?;
        }
        let Some(Reverse((start, core, pipe))) = agenda.transfers.pop() else { break };
        let (start, core) = (f64::from_bits(start), usize::from(core));
        let serve = |transfer: &_| memory.serve(start, transfer);
        cores[core].complete(pipe.into(), start, timing.memory_latency_cycles, serve);
        agenda.woken.push(core);
    }
    find_deadlock(cores.iter().filter_map(|core| core.feed.waiter()))?;

    let launch_us =
        timing.launch_us + if launch.is_mixed(soc) { timing.vector_launch_us } else { 0.0 };
    let cycles = launch_us * soc.mhz() + cores.iter().map(CoreTimer::end).fold(0.0, f64::max);
    let share = |busy: f64| if busy > 0.0 { busy / cycles } else { 0.0 };
    let mean = |pipe: Pipe, on_vectors: bool| {
        let timers = cores
            .iter()
            .zip(launch.cores(soc))
            .filter(|(_, id)| id.lane.is_some() == on_vectors || soc.is_coupled());
        let busy: Vec<f64> = timers.map(|(core, _)| core.busy_cycles(pipe)).collect();
        share(busy.iter().sum::<f64>() / busy.len().max(1) as f64)
    };
    Ok(Report {
        time_us: cycles / soc.mhz(),
        launch_us,
        pipes: PipeUse {
            cube: mean(Pipe::Cube, false),
            vector: mean(Pipe::Vector, true),
            mte1: mean(Pipe::Mte1, false),
            mte2: mean(Pipe::Mte2, false).max(mean(Pipe::Mte2, true)),
            mte3: mean(Pipe::Mte3, true),
            fixpipe: mean(Pipe::Fixpipe, false),
        },
        l2_hit: memory.l2_hit(),
        hbm_busy: share(memory.hbm_busy_cycles()),
        instructions: agenda.instructions,
        ..Report::default()
    })
}

/// `f64::max` without its care for NaN, which costs more than the rest of a flag's timing.
#[inline(always)]
fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
