//! One core's pipes, each running as far ahead as it can without hearing from outside the core.

use catlass_base::soc::Timing;
use catlass_base::{Pipe, Soc};

use super::cost::{Task, Work};
use super::feed::Feed;
use super::memory::Transfer;
use super::recorder::Recorder;
use super::{Agenda, Arrival, Halt, later};
use crate::sim::isa::{Flag, PIPES, UnitFlag};

/// The deepest queue that a SoC file may ask for.
const RING: usize = 64;

/// In place of a time, for a flag that is down.
const DOWN: f64 = -1.0;

#[derive(Clone, Copy)]
struct Entry {
    work: Work,
    /// When it was issued; once it has run, when it started.
    time: f64,
    /// With the unit flag: how many hand-overs the other pipe must have made first.
    after_passes: u32,
    unit: UnitFlag,
}

/// The hand-overs of L0C that a pipe has made by the unit flag.
#[derive(Clone, Copy, Default)]
struct Passes {
    issued: u32,
    done: u32,
    /// When the last one released its first block, and its last.
    first_block: f64,
    last_block: f64,
}

struct Queue {
    ring: [Entry; RING],
    issued: usize,
    retired: usize,
    /// Its oldest entry is on the agenda.
    waits_for_memory: bool,
    /// When it can start another instruction.
    free: f64,
    /// When all that it has started has finished.
    done: f64,
    /// From an instruction's last cycle to its result.
    latency: f64,
    busy: f64,
    /// What it has moved to or from global memory.
    bytes: u64,
    passes: Passes,
}

/// The time for which a core has nothing under way. Only a wait for another core makes an
/// instruction start after all earlier ones are done.
#[derive(Default)]
pub(super) struct Waiting {
    cycles: f64,
    all_done: f64,
}

impl Waiting {
    #[inline(always)]
    fn note(&mut self, start: f64, done: f64) {
        self.cycles += later(start - self.all_done, 0.0);
        self.all_done = later(self.all_done, done);
    }

    /// In all, for a core that ends at `end`.
    pub fn cycles_until(&self, end: f64) -> f64 {
        self.cycles + end - self.all_done
    }
}

pub(super) struct CoreTimer<'a> {
    index: usize,
    /// When the scalar unit issued its last instruction.
    now: f64,
    pub feed: Feed<'a>,
    queues: [Queue; PIPES],
    /// A bit for each queue with entries to run.
    active: u32,
    flags: [f64; Flag::COUNT],
    pub waiting: Waiting,
    pub recorder: Option<Box<Recorder>>,
}

impl<'a> CoreTimer<'a> {
    pub fn new(index: usize, feed: Feed<'a>, soc: &Soc, recorder: Option<Recorder>) -> Self {
        let timing = soc.timing();
        let latencies = [
            (Pipe::Mte1, timing.mte1_latency_cycles),
            (Pipe::Cube, timing.mmad_latency_cycles),
            (Pipe::Vector, timing.vector_latency_cycles),
        ];
        let queue = |pipe: usize| Queue {
            ring: [Entry { work: Work::Drain, time: 0.0, after_passes: 0, unit: UnitFlag::Off };
                RING],
            issued: 0,
            retired: 0,
            waits_for_memory: false,
            free: 0.0,
            done: 0.0,
            latency: latencies.iter().find(|(own, _)| *own as usize == pipe).map_or(0.0, |it| it.1),
            busy: 0.0,
            bytes: 0,
            passes: Passes::default(),
        };
        Self {
            index,
            now: 0.0,
            feed,
            queues: std::array::from_fn(queue),
            active: 0,
            flags: [DOWN; _],
            waiting: Waiting::default(),
            recorder: recorder.map(Box::new),
        }
    }

    /// Runs until every pipe waits for shared memory or for another core.
    pub fn advance(&mut self, soc: &Soc, agenda: &mut Agenda) -> Result<(), Halt> {
        loop {
            self.run_pipes(agenda);
            if !self.issue(soc, agenda)? {
                return Ok(());
            }
        }
    }

    /// Issues until a queue is full or a wait stops the scalar unit, and says whether it moved.
    fn issue(&mut self, soc: &Soc, agenda: &mut Agenda) -> Result<bool, Halt> {
        let (depth, &Timing { issue_cycles, loop_issue_cycles, .. }) =
            (soc.queue_depth(), soc.timing());
        let mut count = 0;
        while let Some(task) = self.feed.peek(soc)? {
            let earliest = match (task.pipe, task.work) {
                (Pipe::Scalar, Work::Await(id)) => {
                    agenda.signals.receive(self.index, id).map(|Arrival(at)| at)
                }
                (Pipe::Scalar, Work::Busy(cycles)) => Some(self.now + f64::from(cycles)),
                (Pipe::Scalar, Work::Set(flag)) => {
                    let flag = &mut self.flags[usize::from(flag)];
                    (*flag == DOWN).then(|| std::mem::replace(flag, self.now))
                }
                (Pipe::Scalar, Work::Wait(flag)) => {
                    let raised = std::mem::replace(&mut self.flags[usize::from(flag)], DOWN);
                    (raised != DOWN).then_some(raised)
                }
                (Pipe::Scalar, _) => (self.active == 0).then(|| self.end()),
                (pipe, _) => self.queues[pipe as usize].room(depth),
            };
            let Some(earliest) = earliest else { break };
            self.now = later(
                self.now + if task.is_in_loop { loop_issue_cycles } else { issue_cycles },
                earliest,
            );
            if task.pipe != Pipe::Scalar {
                self.enqueue(task);
            }
            self.feed.advance();
            count += 1;
            if task.further > 0 {
                self.now += f64::from(task.further) * loop_issue_cycles;
                count += u64::from(task.further);
            }
        }
        agenda.instructions += count;
        Ok(count > 0)
    }

    #[inline(always)]
    fn enqueue(&mut self, Task { work, pipe, unit, .. }: Task) {
        let mut after_passes = 0;
        if unit != UnitFlag::Off {
            after_passes = self.queues[partner(pipe as usize)].passes.issued;
            self.queues[pipe as usize].passes.issued += u32::from(unit == UnitFlag::Pass);
        }
        let queue = &mut self.queues[pipe as usize];
        queue.ring[queue.issued % RING] = Entry { work, time: self.now, after_passes, unit };
        queue.issued += 1;
        self.active |= 1 << pipe as u32;
    }

    fn run_pipes(&mut self, agenda: &mut Agenda) {
        let mut progressed = true;
        while std::mem::take(&mut progressed) {
            let mut active = self.active;
            while active != 0 {
                progressed |= self.run_pipe(active.trailing_zeros() as usize, agenda);
                active &= active - 1;
            }
        }
    }

    /// Runs one pipe until it must wait, and says whether it moved.
    #[inline(always)]
    fn run_pipe(&mut self, pipe: usize, agenda: &mut Agenda) -> bool {
        let handed = self.queues[partner(pipe)].passes;
        let queue = &mut self.queues[pipe];
        let first = queue.retired;
        while queue.retired < queue.issued && !queue.waits_for_memory {
            let entry = &mut queue.ring[queue.retired % RING];
            let mut start = later(entry.time, queue.free);
            if entry.unit != UnitFlag::Off {
                if handed.done < entry.after_passes {
                    break;
                }
                start = later(start, handed.first_block);
            }
            match entry.work {
                Work::Set(flag) => {
                    let flag = &mut self.flags[usize::from(flag)];
                    if *flag != DOWN {
                        break;
                    }
                    *flag = later(start, queue.done);
                }
                Work::Wait(flag) => {
                    let raised = std::mem::replace(&mut self.flags[usize::from(flag)], DOWN);
                    if raised == DOWN {
                        break;
                    }
                    start = later(start, raised);
                }
                Work::Drain | Work::Await(_) => start = later(start, queue.done),
                Work::Signal(peers, id) => {
                    agenda.signal(self.index, peers, id, later(start, queue.done))
                }
                work @ (Work::Busy(cycles) | Work::AfterBarrier(cycles) | Work::More(cycles)) => {
                    if let Work::AfterBarrier(_) = work {
                        // The pipe is at work while it drains.
                        queue.busy += later(queue.done - start, 0.0);
                        start = later(start, queue.done);
                    }
                    let end = start + f64::from(cycles);
                    queue.finish(start, end, queue.latency, handed);
                    self.waiting.note(start, queue.done);
                    if let Some(recorder) = &mut self.recorder {
                        match work {
                            Work::More(_) => recorder.extend(pipe, start, end),
                            _ => recorder.record(pipe, start, end),
                        }
                    }
                    continue;
                }
                Work::Transfer => {
                    queue.waits_for_memory = true;
                    agenda.transfer(start, self.index, pipe);
                    break;
                }
            }
            (entry.time, queue.free) = (start, start);
            queue.retired += 1;
        }
        if queue.retired == queue.issued {
            self.active &= !(1 << pipe);
        }
        queue.retired > first
    }

    /// Ends the transfer that `pipe` put on the agenda, at the time that `serve` gives.
    pub fn complete(
        &mut self,
        pipe: usize,
        start: f64,
        latency: f64,
        mut serve: impl FnMut(&Transfer) -> f64,
    ) {
        let handed = self.queues[partner(pipe)].passes;
        let queue = &mut self.queues[pipe];
        let mut end = start;
        while let Some(mut transfer) = self.feed.transfers[pipe].pop_front() {
            transfer.port_cycles += end - start;
            end = serve(&transfer);
            queue.bytes += transfer.footprint.bytes() as u64;
            if transfer.is_last {
                break;
            }
        }
        queue.finish(start, end, latency, handed);
        self.waiting.note(start, queue.done);
        queue.waits_for_memory = false;
        if let Some(recorder) = &mut self.recorder {
            recorder.record(pipe, start, end);
        }
    }

    /// When everything that has run so far has finished.
    pub fn end(&self) -> f64 {
        self.queues.iter().fold(self.now, |end, queue| end.max(queue.done).max(queue.free))
    }

    pub fn busy_cycles(&self, pipe: Pipe) -> f64 {
        self.queues[pipe as usize].busy
    }

    pub fn bytes_moved(&self, pipe: Pipe) -> u64 {
        self.queues[pipe as usize].bytes
    }
}

impl Queue {
    /// When the queue has room for another entry, if that is known yet.
    #[inline(always)]
    fn room(&self, depth: usize) -> Option<f64> {
        let Some(oldest) = self.issued.checked_sub(depth) else { return Some(0.0) };
        (oldest < self.retired).then(|| self.ring[oldest % RING].time)
    }

    /// Retires the oldest entry, which holds the pipe from `start` to `end`.
    #[inline(always)]
    fn finish(&mut self, start: f64, mut end: f64, latency: f64, handed: Passes) {
        let entry = &mut self.ring[self.retired % RING];
        self.busy += end - start;
        if entry.unit != UnitFlag::Off {
            // It follows the other pipe through L0C, block by block, and cannot overtake it.
            end = later(end, handed.last_block);
        }
        if entry.unit == UnitFlag::Pass {
            self.passes.done += 1;
            (self.passes.first_block, self.passes.last_block) =
                (start + self.latency, end + self.latency);
        }
        (entry.time, self.free, self.done) = (start, end, later(self.done, end + latency));
        self.retired += 1;
    }
}

/// The pipe that `pipe` shares the unit flag with.
#[inline(always)]
fn partner(pipe: usize) -> usize {
    if pipe == Pipe::Cube as usize { Pipe::Fixpipe as usize } else { Pipe::Cube as usize }
}
