//! The time reader. It needs no values but those that a scalar unit reads. Times are in cycles of the cores' clock.
//!
//! Inside a core, an instruction's time follows from those before it, so each pipe runs ahead on
//! its own. Only transfers through the shared L2 and HBM must be taken in the order of their start
//! times, and only they pass through the global agenda.

mod banks;
mod cache;
mod core;
mod cost;
mod feed;
mod leaning;
mod memory;
mod phrase;
mod pipe;
mod recorder;
mod rows;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

pub(crate) use self::cache::Cache;
pub(crate) use self::phrase::Phrase;
use catlass_base::{CoreUse, Cost, Pipe, PipeUse, Report, Result, Soc};

use self::core::CoreTimer;
use self::feed::Feed;
use self::memory::SharedMemory;
use self::recorder::Recorder;
use super::fault::Fault;
use super::isa::{CoreId, PIPES, Peers};
use super::launch::Launch;
use super::memory::Allocation;
use super::signals::{Signals, Token, find_deadlock};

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
    /// Start time, core and pipe, from the high bits down. The bits of a positive float sort as the float does.
    transfers: BinaryHeap<Reverse<u128>>,
    signals: Signals<Arrival>,
    signal_cycles: f64,
    /// Cores that may be able to go on.
    woken: Vec<usize>,
    instructions: u64,
}

impl Agenda {
    fn transfer(&mut self, start: f64, core: usize, pipe: usize) {
        self.transfers
            .push(Reverse(u128::from(start.to_bits()) << 64 | (core * PIPES + pipe) as u128));
    }

    fn next_transfer(&mut self) -> Option<(f64, usize, usize)> {
        let Reverse(bits) = self.transfers.pop()?;
        let place = bits as u32 as usize;
        Some((f64::from_bits((bits >> 64) as u64), place / PIPES, place % PIPES))
    }

    fn signal(&mut self, core: usize, peers: Peers, id: u8, sent: f64) {
        let arrival = Arrival(sent + self.signal_cycles);
        if let Some((_, receivers)) = self.signals.send(core, peers, id, arrival) {
            self.woken.extend(receivers);
        }
    }
}

/// Gives the value that a core's scalar unit has read, by the number of its earlier reads. It gives
/// none on a device without values.
pub(crate) type Answers<'a> = &'a dyn Fn(CoreId, usize) -> Option<u64>;

/// Why a launch has no time.
pub(crate) enum Halt {
    Fault(Box<Fault>),
    /// Its program depends on a value that is not known.
    NeedsValues,
}

/// Both give the same times.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// Every instruction is issued, checked, priced and queued.
    Full,
    /// [`Phrase`]s are priced once, and instructions pass by the queues wherever that changes nothing.
    Abridged,
}

/// The launch's times, or what stops it. With `spans`, it has a timeline of at most that many.
pub(crate) fn simulate(
    launch: &Arc<Launch>,
    soc: &Soc,
    allocations: &[Arc<Allocation>],
    cache: &mut Cache,
    spans: Option<usize>,
    answers: Answers,
) -> Result<Result<Report, Halt>> {
    let mut memory = SharedMemory::new(soc, launch, allocations, cache);
    let pace = if spans.is_some() { Pace::Full } else { Pace::Abridged };
    let feeds = Feed::open_all(launch, soc, pace, answers)?;
    let room = spans.map(|spans| spans / feeds.len().max(1));
    let timer = |(index, feed)| CoreTimer::new(index, feed, soc, pace, room.map(Recorder::new));
    let mut cores: Vec<_> = feeds.into_iter().enumerate().map(timer).collect();
    let instructions = match run(launch, soc, &mut cores, &mut memory) {
        Ok(instructions) => instructions,
        Err(halt) => return Ok(Err(halt)),
    };
    let mut report = summarise(launch, soc, &cores, &memory);
    report.instructions = instructions;
    if spans.is_some() {
        let end = last_cycle(&cores);
        let recorders = cores.into_iter().filter_map(CoreTimer::into_recorder).collect();
        let timeline = recorder::timeline(launch, soc, recorders, report.launch_us, end, answers)?;
        report.timeline = Some(Arc::new(timeline));
    }
    Ok(Ok(report))
}

/// Runs the cores to their ends, and counts their instructions.
fn run(
    launch: &Launch,
    soc: &Soc,
    cores: &mut [CoreTimer],
    memory: &mut SharedMemory,
) -> Result<u64, Halt> {
    let timing = soc.timing();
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
        let Some((start, core, pipe)) = agenda.next_transfer() else { break };
        let serve = |transfer: &_| memory.serve(start, transfer);
        cores[core].complete(pipe, start, timing.memory_latency_cycles, serve);
        agenda.woken.push(core);
    }
    find_deadlock(&launch.names, cores.iter().filter_map(|core| core.feed.waiter()))
        .map_err(Halt::Fault)?;
    Ok(agenda.instructions)
}

fn last_cycle(cores: &[CoreTimer]) -> f64 {
    cores.iter().map(CoreTimer::end).fold(0.0, f64::max)
}

fn summarise(launch: &Launch, soc: &Soc, timers: &[CoreTimer], memory: &SharedMemory) -> Report {
    let ids = launch.cores(soc);
    let vectors = ids.iter().filter(|id| id.lane.is_some()).count();
    let cubes = ids.len() - vectors;
    let launch_us = match memory.is_first_launch {
        true => soc.timing().first_launch_us(cubes, vectors),
        false => soc.timing().launch_us(cubes, vectors),
    };
    let time_us = launch_us + last_cycle(timers) / soc.mhz();
    let share = |cycles: f64| if cycles > 0.0 { cycles / soc.mhz() / time_us } else { 0.0 };

    let core = |(timer, id): (&CoreTimer, &CoreId)| {
        let mut core = CoreUse::default();
        (core.block, core.lane) = (id.block, id.lane);
        core.time_us = timer.end() / soc.mhz();
        core.waiting_us = timer.waiting_cycles() / soc.mhz();
        core.busy_us = PipeUse::from_fn(|pipe| timer.busy_cycles(pipe) / soc.mhz());
        core.bytes_read = timer.bytes_moved(Pipe::Mte2);
        core.bytes_written = timer.bytes_moved(Pipe::Mte3) + timer.bytes_moved(Pipe::Fixpipe);
        core
    };
    let mean = |pipe: Pipe, on_vectors: bool| {
        let of_kind = timers.iter().zip(&ids).filter(|(_, id)| id.lane.is_some() == on_vectors);
        let busy: Vec<f64> = of_kind.map(|(timer, _)| timer.busy_cycles(pipe)).collect();
        share(busy.iter().sum::<f64>() / busy.len().max(1) as f64)
    };
    let mut report = Report::default();
    (report.time_us, report.launch_us) = (time_us, launch_us);
    report.pipes = PipeUse::from_fn(|pipe| mean(pipe, false).max(mean(pipe, true)));
    report.cores = timers.iter().zip(&ids).map(core).collect();
    (report.traffic, report.l2_hit) = (memory.traffic, memory.l2_hit());
    let spent = |(timer, core): (&CoreTimer, &CoreUse)| {
        let mut spent = timer.feed.ledger.spent;
        // Only the flags that a core stood still for can have cost it time.
        spent[Cost::Signals] = spent[Cost::Signals].min(core.waiting_us * soc.mhz());
        spent[Cost::MixedLaunch] =
            if cubes > 0 && vectors > 0 { launch_us * soc.mhz() } else { 0.0 };
        spent
    };
    report.unmeasured = leaning::unmeasured(
        soc,
        &Vec::from_iter(timers.iter().zip(&report.cores).map(spent)),
        time_us,
    );
    [report.l2_busy, report.hbm_busy] = memory.busy_cycles().map(share);
    report
}

/// `f64::max` without its care for NaN, which costs more than the rest of a flag's timing.
#[inline(always)]
fn later(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
