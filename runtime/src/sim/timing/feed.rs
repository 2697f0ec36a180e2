//! The cores' instructions, reduced to what time needs of them.
//!
//! The model changes cores at every transfer, and a core's program does not stay in the host's
//! cache across that. So each program runs far ahead, on another thread if one is free, and leaves
//! a few bytes an instruction.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;

use catlass_base::{Error, Result, Soc};

use super::cost::{self, History, Ledger, Task};
use super::leaning::Spent;
use super::memory::Transfer;
use super::{Answers, Halt};
use crate::sim::isa::{CoreId, Op, PIPES};
use crate::sim::launch::Launch;
use crate::sim::signals::Waiter;
use crate::sim::stream::Stream;

const CHUNK: usize = 2048;

/// Some of one core's instructions. An empty chunk is the end.
#[derive(Default)]
struct Chunk {
    tasks: Vec<Task>,
    ledger: Ledger,
    /// Each `Work::Await` with its index, for the report of a deadlock.
    waits: Vec<(usize, Waiter)>,
    halt: Option<Halt>,
}

/// One core's program.
struct Program {
    stream: Stream,
    history: History,
    reads: usize,
}

impl Program {
    fn of(stream: Stream) -> Self {
        Self { stream, history: History::default(), reads: 0 }
    }
}

impl Chunk {
    fn fill(&mut self, program: &mut Program, soc: &Soc, answers: Answers) {
        let Program { stream, history, reads } = program;
        self.tasks.clear();
        self.waits.clear();
        let core = stream.core;
        while self.tasks.len() < CHUNK {
            let instruction = match stream.peek() {
                Ok(Some(instruction)) => instruction,
                ending => return self.halt = ending.err().map(Halt::Fault),
            };
            if matches!(instruction.op, Op::Await { .. }) {
                self.waits
                    .extend(Waiter::of(core, instruction).map(|wait| (self.tasks.len(), wait)));
            }
            cost::task(instruction, soc, &mut self.ledger, history).push_to(&mut self.tasks);
            if instruction.op.is_answered() {
                let Some(answer) = answers(core, *reads) else {
                    return self.halt = Some(Halt::NeedsValues);
                };
                (stream.answer, *reads) = (answer, *reads + 1);
            }
            stream.advance();
        }
    }
}

enum Source<'a> {
    Here(Program, Answers<'a>),
    /// A thread that fills each chunk that it is sent, for the core of this index among its own.
    Thread {
        orders: Sender<(usize, Chunk)>,
        index: usize,
        filled: Receiver<Chunk>,
    },
}

pub(super) struct Feed<'a> {
    source: Source<'a>,
    chunk: Chunk,
    next: usize,
    /// The transfers of this chunk, after those of earlier ones that have not run yet.
    pub transfers: [VecDeque<Transfer>; PIPES],
    pub spent: Spent,
}

impl<'a> Feed<'a> {
    /// One feed for each of the launch's cores. Their programs run on `threads` threads of
    /// `scope`, or with none on this one. Only then do they get `answers`.
    pub fn open_all<'s>(
        scope: &'s Scope<'s, '_>,
        launch: &'s Arc<Launch>,
        soc: &'s Soc,
        threads: usize,
        answers: Answers<'a>,
    ) -> Result<Vec<Self>> {
        let feed = |source| Self {
            source,
            chunk: Chunk::default(),
            next: 0,
            transfers: Default::default(),
            spent: Spent::default(),
        };
        if threads == 0 {
            return Ok(Stream::open_all(launch, soc)?
                .into_iter()
                .map(|stream| Source::Here(Program::of(stream), answers))
                .map(feed)
                .collect());
        }
        let (cores, mut feeds) = (launch.cores(soc), Vec::new());
        for group in cores.chunks(cores.len().div_ceil(threads).max(1)) {
            let (orders, ordered) = channel();
            let mut outputs = Vec::new();
            for (index, &core) in group.iter().enumerate() {
                let (output, filled) = channel();
                outputs.push((core, output));
                orders.send((index, Chunk::default())).expect("the receiver is still here");
                feeds.push(feed(Source::Thread { orders: orders.clone(), index, filled }));
            }
            let (opened, outcome) = channel();
            let work = move || produce(launch, soc, &outputs, &opened, ordered);
            std::thread::Builder::new()
                .spawn_scoped(scope, work)
                .map_err(|cause| Error::host("a thread", cause))?;
            outcome.recv().unwrap_or(Ok(()))?;
        }
        Ok(feeds)
    }

    #[inline(always)]
    pub fn peek(&mut self, soc: &Soc) -> Result<Option<Task>, Halt> {
        if self.next == self.chunk.tasks.len() {
            self.refill(soc)?;
        }
        Ok(self.chunk.tasks.get(self.next).copied())
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.next += 1;
    }

    /// The cross-core wait that the core has stopped at.
    pub fn waiter(&self) -> Option<Waiter> {
        self.chunk.waits.iter().find(|(index, _)| *index == self.next).map(|&(_, waiter)| waiter)
    }

    #[inline(never)]
    fn refill(&mut self, soc: &Soc) -> Result<(), Halt> {
        self.next = 0;
        match &mut self.source {
            Source::Here(program, answers) => self.chunk.fill(program, soc, *answers),
            Source::Thread { orders, index, filled } => {
                // The thread only ends early if the program panics, which its scope passes on.
                let used = std::mem::replace(&mut self.chunk, filled.recv().unwrap_or_default());
                let _ = orders.send((*index, used));
            }
        }
        for (all, new) in self.transfers.iter_mut().zip(&mut self.chunk.ledger.transfers) {
            all.append(new);
        }
        self.spent += std::mem::take(&mut self.chunk.ledger.spent);
        self.chunk.halt.take().map_or(Ok(()), Err)
    }
}

/// Runs some cores' programs, until their feeds are dropped.
fn produce(
    launch: &Arc<Launch>,
    soc: &Soc,
    outputs: &[(CoreId, Sender<Chunk>)],
    opened: &Sender<Result<()>>,
    orders: Receiver<(usize, Chunk)>,
) {
    let streams =
        outputs.iter().map(|&(core, _)| Stream::open(launch, soc, core).map(Program::of)).collect();
    let mut streams: Vec<Program> = match streams {
        Ok(streams) => streams,
        Err(error) => return drop(opened.send(Err(error))),
    };
    let _ = opened.send(Ok(()));
    for (index, mut chunk) in orders {
        chunk.fill(&mut streams[index], soc, &|_, _| None);
        let _ = outputs[index].1.send(chunk);
    }
}
