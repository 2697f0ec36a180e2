//! The hazard reader: races, and cross-core signals that do not pair up.
//!
//! It judges by what the flags guarantee, not by what happened to come first, so a missing flag is
//! reported even when the values come out right.

mod clock;
mod findings;
mod global;
mod local;
mod scalar;

use std::collections::VecDeque;

use catlass_base::{Pipe, Soc};

use self::clock::{Clock, Everyone, Stamp};
pub(crate) use self::findings::Findings;
use self::global::GlobalHistory;
use self::local::LocalHistory;
use self::scalar::ScalarCache;
use super::fault::Fault;
use super::isa::{
    Flag, Instruction, Memory, Op, PIPES, Peers, SIGNAL_DEPTH, SIGNAL_IDS, Scalar, UnitFlag,
};
use super::launch::Launch;
use super::signals::{Signals, Token};

#[derive(Clone)]
struct Signal {
    knows: Everyone,
    sender: Stamp,
}

impl Token for Signal {
    fn merge(&mut self, other: &Self) {
        clock::merge(&mut self.knows, &other.knows);
    }
}

/// One cross-core counter's past, to tell whether it can ever overflow.
#[derive(Default)]
struct Counter {
    received: usize,
    /// The ticks of the waits that no later signal has been compared with.
    waits: VecDeque<u32>,
}

struct CoreState {
    after_cube: usize,
    tick: u32,
    clocks: [Clock; PIPES],
    /// What each flag that is up carries, found through `flag_slots`: a core uses few of them.
    flags: Vec<Clock>,
    flag_slots: [u8; Flag::COUNT],
    buffers: [LocalHistory; Memory::ALL.len()],
    scalar_cache: ScalarCache,
    counters: [Counter; SIGNAL_IDS],
}

impl CoreState {
    fn new(after_cube: usize) -> Self {
        Self {
            after_cube,
            tick: 0,
            clocks: Default::default(),
            flags: Vec::new(),
            flag_slots: [u8::MAX; _],
            buffers: Default::default(),
            scalar_cache: ScalarCache::default(),
            counters: Default::default(),
        }
    }

    fn flag_slot(&mut self, flag: Flag) -> usize {
        let slot = &mut self.flag_slots[flag.index()];
        if *slot == u8::MAX {
            *slot = self.flags.len() as u8;
            self.flags.push(Clock::default());
        }
        usize::from(*slot)
    }

    /// What is known once everything issued to `pipe` so far has finished.
    fn after(&self, pipe: Pipe) -> Clock {
        let mut clock = self.clocks[pipe as usize].clone();
        clock.own[pipe as usize] = self.tick;
        clock
    }
}

pub(crate) struct Checker<'a> {
    launch: &'a Launch,
    cores: Vec<CoreState>,
    global: Vec<GlobalHistory>,
    signals: Signals<Signal>,
    /// Signals of this round. They arrive when its stores have been committed.
    in_flight: Vec<(Peers, u8, Signal)>,
    pub findings: Findings<'a>,
    await_stops_issue: bool,
}

impl<'a> Checker<'a> {
    pub fn new(launch: &'a Launch, soc: &Soc) -> Self {
        let ids = launch.cores(soc);
        Self {
            launch,
            cores: ids.iter().map(|id| CoreState::new(id.after_cube())).collect(),
            global: launch.bindings.iter().map(|_| GlobalHistory::default()).collect(),
            signals: Signals::new(ids.clone()),
            in_flight: Vec::new(),
            findings: Findings::new(launch, ids),
            await_stops_issue: soc.await_stops_issue(),
        }
    }

    /// Checks a core's next instruction. Returns false if it waits for a signal yet to arrive.
    pub fn step(&mut self, index: usize, instruction: &Instruction) -> bool {
        let cores = self.cores.len();
        let core = &mut self.cores[index];
        core.tick += 1;
        let tick = core.tick;
        match instruction.op {
            Op::Set(flag) => {
                let slot = core.flag_slot(flag);
                core.flags[slot] = core.after(flag.from);
            }
            Op::Wait(flag) => {
                let slot = core.flag_slot(flag);
                // What is issued after a wait of the scalar unit starts after it, on any pipe.
                let pipes = if flag.to == Pipe::Scalar {
                    0..PIPES
                } else {
                    flag.to as usize..flag.to as usize + 1
                };
                core.clocks[pipes].iter_mut().for_each(|clock| clock.join(&core.flags[slot]));
            }
            Op::Barrier(Pipe::Scalar) => {
                let mut all = Clock::default();
                core.clocks.iter().for_each(|clock| all.join(clock));
                all.own = [tick; PIPES];
                core.clocks.fill(all);
            }
            Op::Barrier(pipe) => core.clocks[pipe as usize].own[pipe as usize] = tick,
            Op::Signal { after, peers, id } => {
                let knows = core.after(after).to_signal(index, cores);
                let sender = stamp(index, tick, instruction);
                self.in_flight.push((peers, id, Signal { knows, sender }));
            }
            Op::Await { id, before } => {
                let Some(signal) = self.signals.receive(index, id) else { return false };
                core.counters[usize::from(id)].waits.push_back(tick);
                let mut learnt = core.after(Pipe::Scalar);
                learnt.join_signal(index, &signal.knows);
                if self.await_stops_issue || before == Pipe::Scalar {
                    core.clocks.iter_mut().for_each(|clock| clock.join(&learnt));
                } else {
                    core.clocks[before as usize].join(&learnt);
                }
            }
            Op::Scalar(Scalar::Flush(line)) => {
                core.scalar_cache.flush(&mut self.global, line, stamp(index, tick, instruction));
                core.clocks.iter_mut().for_each(|clock| clock.own[Pipe::Scalar as usize] = tick);
            }
            _ => self.check_accesses(index, stamp(index, tick, instruction), &instruction.op),
        }
        true
    }

    fn check_accesses(&mut self, index: usize, now: Stamp, op: &Op) {
        let cube = index.saturating_sub(self.cores[index].after_cube);
        let (before, rest) = self.cores.split_at_mut(index);
        let [CoreState { clocks, buffers, scalar_cache, .. }, after @ ..] = rest else { return };
        let clock = &clocks[now.pipe as usize];
        let is_known = |earlier: &Stamp| {
            clock.knows(index, earlier) || (earlier.core, earlier.tick) == (now.core, now.tick)
        };
        op.accesses(&mut |access| {
            let (at, usage) = (access.at, access.usage);
            let mut report = |conflict: Option<_>| {
                if let Some(conflict) = conflict {
                    self.findings.race(at.memory, at.index, conflict, now, usage);
                }
            };
            if at.memory == Memory::Global {
                let history = &mut self.global[usize::from(at.index)];
                match now.pipe {
                    _ if !self.launch.bindings[usize::from(at.index)].writable => {}
                    Pipe::Scalar => report(scalar_cache.access(history, &access, now, clock)),
                    _ => access
                        .footprints()
                        .for_each(|it| report(history.access(it, usage, now, is_known))),
                }
                return;
            }
            let by_unit_flag = now.has_unit_flag && at.memory == Memory::L0c;
            let follows = |earlier: &Stamp| {
                is_known(earlier)
                    || if earlier.pipe == now.pipe {
                        earlier.keeps_order
                    } else {
                        by_unit_flag && earlier.has_unit_flag
                    }
            };
            let buffers = match at.owner(index, cube).checked_sub(index) {
                Some(0) => &mut *buffers,
                Some(distance) => &mut after[distance - 1].buffers,
                None => &mut before[cube].buffers,
            };
            let history = &mut buffers[at.memory as usize];
            access.footprints().for_each(|it| report(history.access(it, usage, now, follows)));
        });
    }

    /// Lets the signals of the round that has just been committed arrive.
    pub fn deliver_signals(&mut self) {
        for (peers, id, signal) in self.in_flight.drain(..) {
            let sender = usize::from(signal.sender.core);
            let Some((signal, receivers)) = self.signals.send(sender, peers, id, signal) else {
                continue;
            };
            for &receiver in receivers {
                let counter = &mut self.cores[receiver].counters[usize::from(id)];
                counter.received += 1;
                // The counter has room only if the senders know of the wait 15 signals ago.
                let known = signal.knows[receiver][Pipe::Scalar as usize];
                if counter.received > SIGNAL_DEPTH
                    && counter.waits.pop_front().is_none_or(|wait| wait > known)
                {
                    self.findings.unpaired_signal(id.into(), true, signal.sender);
                }
            }
        }
    }

    /// All faults, given how the launch ended.
    pub fn finish(mut self, ending: Result<(), Box<Fault>>) -> Vec<Fault> {
        match ending {
            Err(fault) => self.findings.faults.push(*fault),
            Ok(()) => {
                for (id, signal) in self.signals.leftovers() {
                    self.findings.unpaired_signal(id, false, signal.sender);
                }
            }
        }
        self.findings.faults
    }
}

fn stamp(core: usize, tick: u32, &Instruction { ref op, pipe, site, .. }: &Instruction) -> Stamp {
    let keeps_order = match op {
        Op::Mmad(mmad) => !mmad.is_short(),
        // The vendor's compiler puts the barriers between dependent vector instructions.
        _ => matches!(pipe, Pipe::Vector | Pipe::Scalar),
    };
    let has_unit_flag = op.unit() != UnitFlag::Off;
    Stamp { site, tick, core: core as u16, pipe, keeps_order, has_unit_flag }
}
