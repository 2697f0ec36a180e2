//! One core's instructions, produced on demand.
//!
//! A large launch has tens of millions of instructions, so none is recorded whole. Each core's
//! program is a coroutine that pauses whenever it has issued a batch. What it issues depends only on
//! the values that its scalar unit reads, so with those every reader can simply run it again.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use catlass_base::{Error, HazardKind, Pipe, Result, Soc};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::fault::Fault;
use super::isa::{CoreId, Declared, Flag, Instruction, MAX_INSTRUCTIONS, Op, Scalar, Site};
use super::launch::Launch;
use super::legality::Rules;
use super::order::{Flags, FlagsLeft, Sequencer};
use super::timing::Phrase;

/// Small enough that the batches of all cores stay in the host's cache.
const BATCH: usize = 24;
/// Each value that a scalar unit reads is kept until the launch has been timed.
const MAX_READS: u64 = 1 << 27;
/// About the longest recording.
const MAX_RECORDED: usize = 4096;
const STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// Mapping 72 fresh stacks takes longer than a small launch does.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
struct Batch {
    instructions: Vec<Instruction>,
    /// Each with the index of the instruction that it follows.
    phrases: VecDeque<(usize, Rc<Phrase>)>,
}

/// Where the programs of some cores keep what they have issued, for a reader that takes [`Phrase`]s.
pub(crate) type Phrasebook = Rc<OnceCell<Rc<dyn Any>>>;

/// Instructions that a core has issued. Any core with the same flags may issue them again, unchecked.
pub(crate) struct Recording {
    /// Its time depends on the instruction before it, so it is no part of the phrase.
    first: Instruction,
    rest: Rc<Phrase>,
    leaves: FlagsLeft,
}

impl Recording {
    pub fn len(&self) -> usize {
        1 + self.rest.len()
    }
}

/// A recording under way.
struct Tape {
    delivered: Vec<Instruction>,
    /// Where it goes on in the batch.
    start: usize,
}

/// An empty batch, and the value of the read that ended the last one.
type Request = (Batch, u64);

/// A batch, and the fault that ends the stream after it.
type Delivery = (Batch, Option<Box<Fault>>);

/// The writing end: checks and orders what a program issues.
pub(crate) struct Issuer<'a> {
    pub core: CoreId,
    rules: Rules<'a>,
    sequencer: Sequencer<'a>,
    batch: Batch,
    pub phrasebook: Option<Phrasebook>,
    tape: Option<Tape>,
    reader: &'a Yielder<Request, Delivery>,
    dropped_flag: Option<Flag>,
    pub dropped_signal: Option<u8>,
    /// Whether a barrier follows each vector instruction, and whether one has come since the last.
    pub adds_vector_barriers: bool,
    pub has_vector_barrier: bool,
    /// This core's shares of the launch's limits.
    budget: u64,
    reads_left: u64,
    answer: u64,
}

impl<'a> Issuer<'a> {
    #[inline(always)]
    pub fn soc(&self) -> &'a Soc {
        self.rules.soc
    }

    #[inline(always)]
    pub fn set_or_wait(&mut self, flag: Flag, sets: bool, site: Site) {
        let op = if sets { Op::Set } else { Op::Wait };
        if self.dropped_flag == Some(flag) {
            return;
        }
        // Most instructions are flags that can go straight through, and this spares them a copy.
        if self.batch.instructions.len() + 1 < BATCH
            && self.rules.has_flag(flag)
            && self.sequencer.pass_flag(flag, sets, site)
        {
            let pipe = if sets { flag.from } else { flag.to };
            let instruction = || Instruction { op: op(flag), pipe, follows_barrier: false, site };
            self.batch.instructions.extend(std::iter::once_with(instruction));
        } else {
            self.order(op(flag), site);
        }
    }

    /// Issues an instruction that orders others.
    #[inline(never)]
    pub fn order(&mut self, op: Op, site: Site) {
        match self.rules.check_order(&op) {
            Ok(pipe) => self.push(Instruction { op, pipe, follows_barrier: false, site }),
            Err(fault) => self.stop(fault.by(self.core, Pipe::Scalar, op, site)),
        }
    }

    /// Issues an instruction that moves or computes data, unless it is empty.
    #[inline(always)]
    pub fn issue(&mut self, instruction: impl Declared + Into<Op>, site: Site) {
        if instruction.is_empty() {
            return;
        }
        let pipe = instruction.pipe(self.soc());
        let follows_barrier = pipe == Pipe::Vector
            && std::mem::replace(&mut self.has_vector_barrier, self.adds_vector_barriers);
        match self.rules.check(&instruction) {
            Ok(()) => {
                self.push(Instruction { op: instruction.into(), pipe, follows_barrier, site })
            }
            Err(fault) => self.stop(fault.by(self.core, pipe, instruction.name(), site)),
        }
    }

    /// Issues a read by the scalar unit, and waits for its value.
    pub fn ask(&mut self, read: Scalar, site: Site) -> u64 {
        match self.reads_left.checked_sub(1) {
            Some(left) => self.reads_left = left,
            None => {
                let message = format!("the scalar units of a launch may read {MAX_READS} values");
                self.abort(HazardKind::Aborted, message, site)
            }
        }
        self.issue(read, site);
        if !self.batch.instructions.is_empty() {
            self.deliver(site);
        }
        self.answer
    }

    #[inline(always)]
    fn push(&mut self, instruction: Instruction) {
        if let Err(fault) = self.sequencer.push(instruction, &mut self.batch.instructions) {
            self.stop(fault);
        }
        self.deliver_if_full(instruction.site);
    }

    #[inline(never)]
    fn deliver(&mut self, site: Site) {
        let Batch { instructions, phrases } = &self.batch;
        self.tape.take_if(|tape| tape.delivered.len() > MAX_RECORDED);
        if let Some(Tape { delivered, start }) = &mut self.tape {
            delivered.extend(&instructions[std::mem::take(start)..]);
        }
        let count = instructions.len() + phrases.iter().map(|(_, it)| it.len()).sum::<usize>();
        match self.budget.checked_sub(count as u64) {
            Some(left) => self.budget = left,
            None => {
                let message = format!("a launch may issue {MAX_INSTRUCTIONS} instructions");
                self.abort(HazardKind::Aborted, message, site)
            }
        }
        (self.batch, self.answer) = self.reader.suspend((std::mem::take(&mut self.batch), None));
    }

    /// Ends the launch for a fault in the program itself.
    #[cold]
    pub fn abort(&mut self, kind: HazardKind, message: String, site: Site) -> ! {
        self.stop(Fault::new(kind, message).by(self.core, Pipe::Scalar, "stops here", site))
    }

    #[cold]
    pub fn stop(&mut self, fault: Box<Fault>) -> ! {
        self.reader.suspend((std::mem::take(&mut self.batch), Some(fault)));
        unreachable!("a stream is never resumed after a fault; dropping it unwinds the program")
    }
}

/// Recordings.
impl Issuer<'_> {
    /// The core's flags, unless an instruction is held back.
    #[inline(always)]
    pub fn flags(&self) -> Option<&Flags> {
        self.sequencer.settled()
    }

    pub fn start_recording(&mut self) {
        self.tape = Some(Tape { delivered: Vec::new(), start: self.batch.instructions.len() });
    }

    /// What has been issued since the start, if it can be issued again.
    pub fn stop_recording(&mut self) -> Option<Recording> {
        let Tape { delivered: mut all, start } = self.tape.take()?;
        all.extend(&self.batch.instructions[start..]);
        Some(Recording {
            first: *all.first()?,
            rest: Rc::new(Phrase::after_first(&all, self.soc())?),
            leaves: self.sequencer.left_by(&all)?,
        })
    }

    #[inline(always)]
    pub fn replay(&mut self, Recording { first, rest, leaves }: &Recording) {
        self.sequencer.skip_to(leaves);
        self.batch.phrases.push_back((self.batch.instructions.len(), rest.clone()));
        self.batch.instructions.push(*first);
    }

    /// Lets the reader run, if the batch is full.
    #[inline(always)]
    pub fn deliver_if_full(&mut self, site: Site) {
        if self.batch.instructions.len() >= BATCH {
            self.deliver(site);
        }
    }
}

/// The reading end.
pub(crate) struct Stream {
    pub core: CoreId,
    program: Option<Coroutine<Request, Delivery, Delivery>>,
    batch: Batch,
    next: usize,
    /// The value of the read that [`Self::peek`] gave last. Its reader sets it before peeking again.
    pub answer: u64,
    fault: Option<Box<Fault>>,
}

impl Stream {
    /// One stream for each of the launch's cores, in the order of [`Launch::cores`].
    pub fn open_all(launch: &Arc<Launch>, soc: &Soc) -> Result<Vec<Self>> {
        launch.cores(soc).into_iter().map(|core| Self::open(launch, soc, core, None)).collect()
    }

    /// With a phrasebook, the reader must also take each [`Self::phrase`].
    pub fn open(
        launch: &Arc<Launch>,
        soc: &Soc,
        core: CoreId,
        phrasebook: Option<Phrasebook>,
    ) -> Result<Self> {
        let cores = (launch.blocks * launch.lanes(soc).count()) as u64;
        let (launch, soc) = (launch.clone(), soc.clone());
        let stack =
            STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|cause| Error::host("a stack", cause))?;
        let program =
            Coroutine::with_stack(stack, move |reader: &Yielder<_, _>, (batch, answer)| {
                let issuer = Issuer {
                    core,
                    rules: Rules::new(&soc, &launch, core),
                    sequencer: Sequencer::new(core, &soc, &launch.names),
                    batch,
                    phrasebook,
                    tape: None,
                    reader,
                    dropped_flag: launch.dropped_flag,
                    dropped_signal: launch.dropped_signal,
                    adds_vector_barriers: true,
                    has_vector_barrier: false,
                    budget: MAX_INSTRUCTIONS / cores,
                    reads_left: MAX_READS / cores,
                    answer,
                };
                let Issuer { batch, sequencer, .. } = match &launch.programs {
                    Some(programs) => programs.run(issuer, &launch, &soc),
                    None => issuer,
                };
                (batch, sequencer.finish().err())
            });
        let batch = Batch { instructions: Vec::with_capacity(BATCH), phrases: VecDeque::new() };
        Ok(Self { core, program: Some(program), batch, next: 0, answer: 0, fault: None })
    }

    /// The next instruction, or `None` at the end.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<&Instruction>, Box<Fault>> {
        if self.next == self.batch.instructions.len() {
            self.refill()?;
        }
        Ok(self.batch.instructions.get(self.next))
    }

    /// The instructions that follow the one that [`Self::peek`] gave, if they are a phrase.
    #[inline]
    pub fn phrase(&mut self) -> Option<Rc<Phrase>> {
        self.batch.phrases.pop_front_if(|(after, _)| *after == self.next).map(|(_, phrase)| phrase)
    }

    /// Moves past the instruction that [`Self::peek`] gave.
    #[inline]
    pub fn advance(&mut self) {
        self.next += 1;
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<(), Box<Fault>> {
        self.batch.instructions.clear();
        self.next = 0;
        if let Some(program) = &mut self.program {
            let resumed = program.resume((std::mem::take(&mut self.batch), self.answer));
            let (CoroutineResult::Yield(delivery) | CoroutineResult::Return(delivery)) = resumed;
            (self.batch, self.fault) = delivery;
            if let Some(ended) =
                self.program.take_if(|program| program.done() || self.fault.is_some())
                && ended.done()
            {
                STACKS.with_borrow_mut(|stacks| stacks.push(ended.into_stack()));
            }
        }
        self.fault.take_if(|_| self.batch.instructions.is_empty()).map_or(Ok(()), Err)
    }
}
