//! One core's instructions, reduced to what time needs of them.
//!
//! The model changes cores at every transfer, and a core's program does not stay in the host's
//! cache across that. So each program runs far ahead, and leaves a few bytes an instruction.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use catlass_base::{Pipe, Result, Soc};

use super::cost::{self, History, Ledger, Task, Work};
use super::{Answers, Halt, Pace, Phrase};
use crate::sim::isa::{Op, PIPES};
use crate::sim::launch::Launch;
use crate::sim::signals::Waiter;
use crate::sim::stream::{Phrasebook, Stream};

/// The tasks that a program leaves at a time.
const CHUNK: usize = 2048;
/// The tasks that are left when it runs again, so that the horizon stays beyond any queue.
const RESERVE: usize = 256;

/// A place in the program. Positions count the tasks outside phrases, from the start of the launch.
#[derive(Clone, Copy)]
struct Horizon {
    position: usize,
    /// The tasks that each pipe gets before it, with those of phrases.
    counts: [usize; PIPES],
}

pub(super) struct Feed<'a> {
    position: usize,
    /// The tasks that have been taken from the first phrase.
    in_phrase: usize,
    /// Where the program has to run again.
    refill_at: usize,
    /// The position of the first of `tasks`.
    first: usize,
    tasks: Vec<Task>,
    /// Each with the position of the task that it comes before.
    phrases: VecDeque<(usize, Rc<Phrase>)>,
    /// Each task that leaves the core and is not a load.
    horizons: VecDeque<Horizon>,
    /// The tasks that each pipe has got so far.
    counts: [usize; PIPES],
    pub ledger: Ledger,
    /// Each `Work::Await` with its position, for the report of a deadlock.
    waits: Vec<(usize, Waiter)>,
    stream: Stream,
    history: History,
    reads: usize,
    answers: Answers<'a>,
}

impl<'a> Feed<'a> {
    /// One feed for each of the launch's cores.
    pub fn open_all(
        launch: &Arc<Launch>,
        soc: &Soc,
        pace: Pace,
        answers: Answers<'a>,
    ) -> Result<Vec<Self>> {
        let phrasebook = (pace == Pace::Abridged).then(Phrasebook::default);
        let open = |core| {
            Ok(Self {
                position: 0,
                in_phrase: 0,
                refill_at: 0,
                first: 0,
                tasks: Vec::new(),
                phrases: VecDeque::new(),
                horizons: VecDeque::new(),
                counts: [0; _],
                ledger: Ledger::default(),
                waits: Vec::new(),
                stream: Stream::open(launch, soc, core, phrasebook.clone())?,
                history: History::default(),
                reads: 0,
                answers,
            })
        };
        launch.cores(soc).into_iter().map(open).collect()
    }

    /// Makes sure that there are [`Self::tasks`], unless the program has ended.
    #[inline(always)]
    pub fn top_up(&mut self, soc: &Soc) -> Result<(), Halt> {
        if self.position < self.refill_at { Ok(()) } else { self.refill(soc) }
    }

    /// The next few.
    #[inline(always)]
    pub fn tasks(&self) -> &[Task] {
        match self.phrases.front() {
            Some((before, phrase)) if *before == self.position => &phrase.tasks[self.in_phrase..],
            Some((before, _)) => &self.tasks[self.position - self.first..before - self.first],
            None => &self.tasks[self.position - self.first..],
        }
    }

    /// Moves past some of [`Self::tasks`].
    #[inline(always)]
    pub fn advance(&mut self, tasks: usize) {
        match self.phrases.front() {
            Some((before, phrase)) if *before == self.position => {
                self.in_phrase += tasks;
                if self.in_phrase == phrase.tasks.len() {
                    self.in_phrase = 0;
                    self.phrases.pop_front();
                }
            }
            _ => self.position += tasks,
        }
    }

    /// At least how many tasks a pipe gets, since the launch began, before the core's next store or signal.
    #[inline(always)]
    pub fn count_at_horizon(&self, pipe: usize) -> usize {
        let next = self.horizons.partition_point(|horizon| horizon.position < self.position);
        self.horizons.get(next).map_or(&self.counts, |horizon| &horizon.counts)[pipe]
    }

    /// The cross-core wait that the core has stopped at.
    pub fn waiter(&self) -> Option<Waiter> {
        self.waits
            .iter()
            .find(|(position, _)| *position == self.position)
            .map(|&(_, waiter)| waiter)
    }

    #[inline(never)]
    fn refill(&mut self, soc: &Soc) -> Result<(), Halt> {
        let position = self.position;
        self.tasks.drain(..position - std::mem::replace(&mut self.first, position));
        self.horizons.retain(|horizon| horizon.position >= position);
        self.waits.retain(|wait| wait.0 >= position);
        if self.take(CHUNK, soc)? {
            self.refill_at = self.first + self.tasks.len();
            if self.take(RESERVE, soc)? {
                return Ok(());
            }
        }
        self.refill_at = usize::MAX;
        Ok(())
    }

    /// Takes at least this many tasks from the program, and says whether it had them.
    fn take(&mut self, wanted: usize, soc: &Soc) -> Result<bool, Halt> {
        let Self { stream, tasks, counts, ledger, history, .. } = self;
        let (core, mut taken) = (stream.core, 0);
        while taken < wanted {
            let Some(instruction) = stream.peek().map_err(Halt::Fault)? else { return Ok(false) };
            let (task, known) = (cost::task(instruction, soc, ledger, history), tasks.len());
            let position = self.first + known;
            if matches!(instruction.op, Op::Await { .. }) {
                self.waits.extend(Waiter::of(core, instruction).map(|wait| (position, wait)));
            }
            if task.leaves_core() && !matches!((task.pipe, task.work), (Pipe::Mte2, Work::Transfer))
            {
                self.horizons.push_back(Horizon { position, counts: *counts });
            }
            task.push_to(tasks);
            counts[task.pipe as usize] += tasks.len() - known;
            taken += tasks.len() - known;
            if instruction.op.is_answered() {
                stream.answer = (self.answers)(core, self.reads).ok_or(Halt::NeedsValues)?;
                self.reads += 1;
            }
            if let Some(phrase) = stream.phrase() {
                counts.iter_mut().zip(phrase.counts).for_each(|(count, more)| *count += more);
                taken += phrase.tasks.len();
                ledger.spent += phrase.spent;
                history.skip_to(&phrase.history);
                self.phrases.push_back((self.first + tasks.len(), phrase));
            }
            stream.advance();
        }
        Ok(true)
    }
}
