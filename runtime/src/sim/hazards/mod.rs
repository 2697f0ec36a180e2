//! The hazard reader: races, uninitialised reads, and cross-core signals that do not pair up.
//!
//! It judges by what the flags guarantee, not by what happened to come first, so a missing flag is
//! reported even when the values come out right.

mod clock;
mod findings;
mod global;
mod local;

use std::collections::VecDeque;
use std::sync::Arc;

use catlass_base::{Pipe, Soc, Space};

use self::clock::{Clock, Conflict, Everyone, Stamp};
use self::findings::Findings;
use self::global::GlobalHistory;
use self::local::LocalHistory;
use super::fault::Fault;
use super::isa::{
    Flag, Instruction, Op, Operand, PIPES, Peers, SHORT_MMAD, SIGNAL_DEPTH, SIGNAL_IDS, Use,
};
use super::launch::Launch;
use super::memory::Allocation;
use super::signals::{Signals, Token};
use super::view::{Global, Local};
use super::window::Window;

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
    tick: u32,
    clocks: [Clock; PIPES],
    /// What each flag that is up carries, found through `flag_slots`: a core uses few of them.
    flags: Vec<Clock>,
    flag_slots: [u8; Flag::COUNT],
    buffers: [LocalHistory; Space::ALL.len()],
    counters: [Counter; SIGNAL_IDS],
}

impl CoreState {
    fn new() -> Self {
        Self {
            tick: 0,
            clocks: Default::default(),
            flags: Vec::new(),
            flag_slots: [u8::MAX; _],
            buffers: Default::default(),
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
    allocations: &'a [Arc<Allocation>],
    cores: Vec<CoreState>,
    global: Vec<GlobalHistory>,
    signals: Signals<Signal>,
    /// Signals of this round. They arrive when its stores have been committed.
    in_flight: Vec<(Peers, u8, Signal)>,
    findings: Findings,
    await_stops_issue: bool,
}

impl<'a> Checker<'a> {
    pub fn new(launch: &'a Launch, soc: &Soc, allocations: &'a [Arc<Allocation>]) -> Self {
        let ids = launch.cores(soc);
        Self {
            launch,
            allocations,
            cores: ids.iter().map(|_| CoreState::new()).collect(),
            global: allocations.iter().map(|_| GlobalHistory::default()).collect(),
            signals: Signals::new(ids.clone()),
            in_flight: Vec::new(),
            findings: Findings::new(ids),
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
                core.clocks[flag.to as usize].join(&core.flags[slot]);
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
                if self.await_stops_issue {
                    core.clocks.iter_mut().for_each(|clock| clock.join(&learnt));
                } else {
                    core.clocks[before as usize].join(&learnt);
                }
            }
            _ => self.check_accesses(index, stamp(index, tick, instruction), &instruction.op),
        }
        true
    }

    fn check_accesses(&mut self, index: usize, now: Stamp, op: &Op) {
        if let Op::LoadPatches { to, from, window, corner } = op
            && !is_staged(to, from, *window, *corner)
        {
            self.findings.unstaged(now);
        }
        // A cube core's vector cores come right after it.
        let [CoreState { clocks, buffers, .. }, partners @ ..] = &mut self.cores[index..] else {
            return;
        };
        let clock = &clocks[now.pipe as usize];
        op.operands(|operand, usage| match operand {
            Operand::Local(local) | Operand::Partner(_, local) => {
                let by_unit_flag = now.has_unit_flag && local.space == Space::L0c;
                let follows = |earlier: &Stamp| {
                    clock.knows(index, earlier)
                        || if earlier.pipe == now.pipe {
                            earlier.keeps_order
                        } else {
                            by_unit_flag && earlier.has_unit_flag
                        }
                };
                let history = match operand {
                    Operand::Partner(lane, _) => {
                        &mut partners[usize::from(lane)].buffers[Space::Ub as usize]
                    }
                    _ => &mut buffers[local.space as usize],
                };
                if let Some(conflict) = history.access(local.footprint(), usage, now, follows) {
                    self.findings.conflict(&local.space, conflict, now, usage);
                }
            }
            Operand::Global(global) => {
                let buffer = usize::from(global.buffer);
                let binding = &self.launch.bindings[buffer];
                let unwritten = track_written(&self.allocations[buffer], global, usage);
                let follows = |earlier: &Stamp| clock.knows(index, earlier);
                let race = binding.writable.then(|| {
                    self.global[buffer].access(global.footprint(), usage != Use::Read, now, follows)
                });
                if let Some(conflict) = race.flatten().or(unwritten) {
                    self.findings.conflict(&binding.name, conflict, now, usage);
                }
            }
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
                    let problem = format!("can be sent more than {SIGNAL_DEPTH} times unanswered");
                    self.findings.unpaired_signal(id.into(), &problem, signal.sender);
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
                    self.findings.unpaired_signal(id, "is never waited for", signal.sender);
                }
            }
        }
        self.findings.faults
    }
}

fn stamp(core: usize, tick: u32, Instruction { op, site }: &Instruction) -> Stamp {
    let keeps_order = match op {
        Op::Mmad { to, .. } => to.fractals() >= SHORT_MMAD,
        // The vendor's compiler puts the barriers between dependent vector instructions.
        _ => op.pipe() == Pipe::Vector,
    };
    let has_unit_flag = op.unit_flag().is_some();
    Stamp { site: *site, tick, core: core as u16, pipe: op.pipe(), keeps_order, has_unit_flag }
}

/// Whether L1 holds every pixel that some patches read.
fn is_staged(to: &Local, from: &Local, window: Window, [row, col]: [u32; 2]) -> bool {
    let width = to.dtype.per_block();
    (0..to.strips()).all(|index| {
        let (strip, lines) = window.sources(row as usize, col as usize + index * width, width);
        lines.take(to.rows()).flatten().all(|line| strip < from.strips() && line < from.rows())
    })
}

/// Notes the bytes that a write initialises, or finds those that a read lacks.
fn track_written(allocation: &Allocation, global: &Global, usage: Use) -> Option<Conflict> {
    let mut written = allocation.written();
    if written.is_complete() {
        return None;
    }
    let mut runs = global.footprint().runs();
    if usage == Use::Write {
        runs.for_each(|run| written.insert(run));
        return None;
    }
    runs.find_map(|run| Some(Conflict::Uninitialised(written.first_gap(run.clone())?..run.end)))
}
