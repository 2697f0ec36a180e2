//! One core's pipes, each running as far ahead as it can without hearing from outside the core.

use catlass_base::soc::Timing;
use catlass_base::{Pipe, Soc};

use super::cost::{Task, Work};
use super::feed::Feed;
use super::memory::Transfer;
use super::pipe::{Entry, Queue};
use super::recorder::Recorder;
use super::{Agenda, Arrival, Halt, Pace, later};
use crate::sim::isa::{Flag, PIPES, UnitFlag};

/// In place of a time, for a flag that is down.
const DOWN: f64 = -1.0;

/// The time for which a core has nothing under way. Only a wait for another core makes an
/// instruction start after all earlier ones are done.
#[derive(Default)]
struct Waiting {
    cycles: f64,
    all_done: f64,
}

impl Waiting {
    #[inline(always)]
    fn note(&mut self, start: f64, done: f64) {
        self.cycles += later(start - self.all_done, 0.0);
        self.all_done = later(self.all_done, done);
    }
}

pub(super) struct CoreTimer<'a> {
    /// When the scalar unit issued its last instruction.
    now: f64,
    pace: Pace,
    pub feed: Feed<'a>,
    pipes: Pipes,
}

struct Pipes {
    core: usize,
    /// A bit for each queue with entries to run.
    active: u32,
    waiting: Waiting,
    recorder: Option<Box<Recorder>>,
    queues: [Queue; PIPES],
    flags: [f64; Flag::COUNT],
}

impl<'a> CoreTimer<'a> {
    pub fn new(
        core: usize,
        feed: Feed<'a>,
        soc: &Soc,
        pace: Pace,
        recorder: Option<Recorder>,
    ) -> Self {
        let timing = soc.timing();
        let latencies = [
            (Pipe::Mte1, timing.mte1_latency_cycles),
            (Pipe::Cube, timing.mmad_latency_cycles),
            (Pipe::Vector, timing.vector_latency_cycles),
        ];
        let queue = |pipe: usize| {
            Queue::new(
                latencies.iter().find(|(own, _)| *own as usize == pipe).map_or(0.0, |it| it.1),
            )
        };
        let pipes = Pipes {
            core,
            active: 0,
            waiting: Waiting::default(),
            recorder: recorder.map(Box::new),
            queues: std::array::from_fn(queue),
            flags: [DOWN; _],
        };
        Self { now: 0.0, pace, feed, pipes }
    }

    /// Runs until every pipe waits for shared memory or for another core.
    pub fn advance(&mut self, soc: &Soc, agenda: &mut Agenda) -> Result<(), Halt> {
        loop {
            self.pipes.run(agenda);
            self.feed.top_up(soc)?;
            let passed = self.pace == Pace::Abridged && self.pass_queues(soc, agenda);
            if !passed && !self.issue(soc, agenda) {
                return Ok(());
            }
        }
    }

    /// Runs instructions as they are issued, for as long as none has to wait in a queue but a load.
    /// Says whether there were any.
    #[inline(never)]
    fn pass_queues(&mut self, soc: &Soc, agenda: &mut Agenda) -> bool {
        let (depth, timing, pipes) = (soc.queue_depth(), soc.timing(), &mut self.pipes);
        let (mut now, mut instructions) = (self.now, 0);
        loop {
            let (tasks, mut passed) = (self.feed.tasks(), 0);
            for task in tasks {
                let pipe = task.pipe as usize;
                let queue = &pipes.queues[pipe];
                let Some(room) = queue.room(depth) else { break };
                let entry = pipes.entry(task, later(now + issue_cycles(task, timing), room));
                if task.pipe == Pipe::Mte2 {
                    pipes.enqueue(pipe, entry);
                } else if task.pipe != Pipe::Scalar
                    && queue.is_empty()
                    && !task.leaves_core()
                    && pipes.start(pipe, entry, agenda)
                {
                    pipes.queues[pipe].issued += 1;
                    pipes.count_pass(pipe, task.unit);
                } else {
                    break;
                }
                (now, passed) = (entry.issued_at, passed + 1);
                if task.further > 0 {
                    now += f64::from(task.further) * timing.loop_issue_cycles;
                    instructions += u64::from(task.further);
                }
            }
            let goes_on = passed == tasks.len() && passed > 0;
            self.feed.advance(passed);
            instructions += passed as u64;
            if !goes_on {
                (self.now, agenda.instructions) = (now, agenda.instructions + instructions);
                return instructions > 0;
            }
        }
    }

    /// Whether issue can pause until the core's pending load has been served, so that the instructions
    /// for this pipe need not queue. The agenda must not miss anything meanwhile: later loads come after
    /// that one, and the pipe's queue would be full before any store or signal was issued.
    #[inline(always)]
    fn can_pause(&self, pipe: Pipe, depth: usize) -> bool {
        let queues = &self.pipes.queues;
        self.pace == Pace::Abridged
            && pipe != Pipe::Scalar
            && queues[Pipe::Mte2 as usize].waits_for_memory
            && self.feed.count_at_horizon(pipe as usize) > queues[pipe as usize].retired + depth
    }

    /// Issues until a queue is full or a wait stops the scalar unit, and says whether it moved.
    fn issue(&mut self, soc: &Soc, agenda: &mut Agenda) -> bool {
        let (depth, timing) = (soc.queue_depth(), soc.timing());
        if self
            .feed
            .tasks()
            .first()
            .map(|task| task.pipe)
            .is_none_or(|pipe| self.can_pause(pipe, depth))
        {
            return false;
        }
        let (mut tasks, pipes) = (0, &mut self.pipes);
        for task in self.feed.tasks() {
            let earliest = match (task.pipe, task.work) {
                (Pipe::Scalar, Work::Await(id)) => {
                    agenda.signals.receive(pipes.core, id).map(|Arrival(at)| at)
                }
                (Pipe::Scalar, Work::Busy(cycles)) => Some(self.now + f64::from(cycles)),
                (Pipe::Scalar, Work::Set(flag)) => {
                    let flag = &mut pipes.flags[usize::from(flag)];
                    (*flag == DOWN).then(|| std::mem::replace(flag, self.now))
                }
                (Pipe::Scalar, Work::Wait(flag)) => {
                    let raised = std::mem::replace(&mut pipes.flags[usize::from(flag)], DOWN);
                    (raised != DOWN).then_some(raised)
                }
                (Pipe::Scalar, _) => (pipes.active == 0).then(|| pipes.end(self.now)),
                (pipe, _) => pipes.queues[pipe as usize].room(depth),
            };
            let Some(earliest) = earliest else { break };
            self.now = later(self.now + issue_cycles(task, timing), earliest);
            if task.pipe != Pipe::Scalar {
                pipes.enqueue(task.pipe as usize, pipes.entry(task, self.now));
            }
            if task.further > 0 {
                self.now += f64::from(task.further) * timing.loop_issue_cycles;
            }
            agenda.instructions += 1 + u64::from(task.further);
            tasks += 1;
        }
        self.feed.advance(tasks);
        tasks > 0
    }

    /// Ends the transfer that `pipe` put on the agenda, at the time that `serve` gives.
    pub fn complete(
        &mut self,
        pipe: usize,
        start: f64,
        latency: f64,
        mut serve: impl FnMut(&Transfer) -> f64,
    ) {
        let mut end = start;
        while let Some(mut transfer) = self.feed.ledger.transfers[pipe].pop_front() {
            transfer.port_cycles += end - start;
            end = serve(&transfer);
            self.pipes.queues[pipe].bytes += transfer.footprint.bytes() as u64;
            if transfer.is_last {
                break;
            }
        }
        let queue = &mut self.pipes.queues[pipe];
        queue.waits_for_memory = false;
        let unit = queue.oldest().unit;
        self.pipes.finish(pipe, [start, end], latency, unit);
        if let Some(recorder) = &mut self.pipes.recorder {
            recorder.record(pipe, start, end);
        }
    }

    /// When everything that has run so far has finished.
    pub fn end(&self) -> f64 {
        self.pipes.end(self.now)
    }

    pub fn waiting_cycles(&self) -> f64 {
        let Waiting { cycles, all_done } = self.pipes.waiting;
        cycles + self.end() - all_done
    }

    pub fn busy_cycles(&self, pipe: Pipe) -> f64 {
        self.pipes.queues[pipe as usize].busy
    }

    pub fn bytes_moved(&self, pipe: Pipe) -> u64 {
        self.pipes.queues[pipe as usize].bytes
    }

    pub fn into_recorder(self) -> Option<Recorder> {
        self.pipes.recorder.map(|recorder| *recorder)
    }
}

impl Pipes {
    #[inline(always)]
    fn entry(&self, &Task { work, pipe, unit, .. }: &Task, issued_at: f64) -> Entry {
        let after_passes = self.queues[partner(pipe as usize)].passes.issued;
        Entry { work, issued_at, after_passes, unit }
    }

    #[inline(always)]
    fn count_pass(&mut self, pipe: usize, unit: UnitFlag) {
        if unit == UnitFlag::Pass {
            self.queues[pipe].passes.issued += 1;
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, pipe: usize, entry: Entry) {
        self.count_pass(pipe, entry.unit);
        self.queues[pipe].push(entry);
        self.active |= 1 << pipe;
    }

    fn run(&mut self, agenda: &mut Agenda) {
        let mut progressed = true;
        while std::mem::take(&mut progressed) {
            let mut active = self.active;
            while active != 0 {
                progressed |= self.run_pipe(active.trailing_zeros() as usize % PIPES, agenda);
                active &= active - 1;
            }
        }
    }

    /// Runs one pipe until it must wait, and says whether it moved.
    #[inline(always)]
    fn run_pipe(&mut self, pipe: usize, agenda: &mut Agenda) -> bool {
        let first = self.queues[pipe].retired;
        loop {
            let queue = &self.queues[pipe];
            if queue.is_empty() {
                self.active &= !(1 << pipe);
                break;
            }
            if queue.waits_for_memory || !self.start(pipe, queue.oldest(), agenda) {
                break;
            }
        }
        self.queues[pipe].retired > first
    }

    /// Starts a pipe's oldest instruction if it can, and says whether that has retired.
    #[inline(always)]
    fn start(&mut self, pipe: usize, entry: Entry, agenda: &mut Agenda) -> bool {
        let mut start = later(entry.issued_at, self.queues[pipe].free);
        if entry.unit != UnitFlag::Off {
            let handed = &self.queues[partner(pipe)].passes;
            if handed.done < entry.after_passes {
                return false;
            }
            start = later(start, handed.first_block);
        }
        let queue = &mut self.queues[pipe];
        match entry.work {
            Work::Set(flag) => {
                let flag = &mut self.flags[usize::from(flag) % Flag::COUNT];
                if *flag != DOWN {
                    return false;
                }
                *flag = later(start, queue.done);
            }
            Work::Wait(flag) => {
                let raised =
                    std::mem::replace(&mut self.flags[usize::from(flag) % Flag::COUNT], DOWN);
                if raised == DOWN {
                    return false;
                }
                start = later(start, raised);
            }
            Work::Drain | Work::Await(_) => start = later(start, queue.done),
            Work::Signal(peers, id) => {
                agenda.signal(self.core, peers, id, later(start, queue.done))
            }
            work @ (Work::Busy(cycles) | Work::AfterBarrier(cycles) | Work::More(cycles)) => {
                if let Work::AfterBarrier(_) = work {
                    // The pipe is at work while it drains.
                    queue.busy += later(queue.done - start, 0.0);
                    start = later(start, queue.done);
                }
                let (end, latency) = (start + f64::from(cycles), queue.latency());
                self.finish(pipe, [start, end], latency, entry.unit);
                if let Some(recorder) = &mut self.recorder {
                    match work {
                        Work::More(_) => recorder.extend(pipe, start, end),
                        _ => recorder.record(pipe, start, end),
                    }
                }
                return true;
            }
            Work::Transfer => {
                queue.waits_for_memory = true;
                agenda.transfer(start, self.core, pipe);
                return false;
            }
        }
        queue.pass(start);
        true
    }

    #[inline(always)]
    fn finish(&mut self, pipe: usize, span: [f64; 2], latency: f64, unit: UnitFlag) {
        let last_block = self.queues[partner(pipe)].passes.last_block;
        self.queues[pipe].finish(span, latency, unit, last_block);
        self.waiting.note(span[0], self.queues[pipe].done);
    }

    fn end(&self, now: f64) -> f64 {
        self.queues.iter().fold(now, |end, queue| end.max(queue.done).max(queue.free))
    }
}

#[inline(always)]
fn issue_cycles(task: &Task, timing: &Timing) -> f64 {
    if task.is_in_loop { timing.loop_issue_cycles } else { timing.issue_cycles }
}

/// The pipe that `pipe` shares the unit flag with.
#[inline(always)]
fn partner(pipe: usize) -> usize {
    if pipe == Pipe::Cube as usize { Pipe::Fixpipe as usize } else { Pipe::Cube as usize }
}
