//! Spares the time reader the parts of an interpreted program that do the same again.
//!
//! A passage, such as a function that multiplies one slice, only calls the core's own pipes. What it issues follows
//! from the values that it reads and from the core's state. So it runs once for each of those, for all cores.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher};
use std::rc::Rc;

use foldhash::fast::FixedState;

use super::Core;
use super::binding::Value;
use super::core::State;
use crate::sim::isa::Site;
use crate::sim::order::Flags;
use crate::sim::stream::{Issuer, Recording};

/// Bounds the memory of a launch whose passages seldom repeat: its takes, and their instructions.
const MOST_TAKES: usize = 2048;
const MOST_INSTRUCTIONS: usize = 1 << 18;

/// A passage, and the registers that it reads.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    /// Tells it from the program's other passages.
    pub id: u32,
    /// The indices of the registers.
    pub inputs: &'a [u32],
}

/// All that a passage's instructions depend on.
struct Cue {
    passage: u32,
    inputs: Vec<Value>,
    is_vector: bool,
    barriers: [bool; 2],
    flags: Flags,
    state: State,
}

/// One run of a passage.
struct Take {
    cue: Cue,
    recording: Recording,
    barriers: [bool; 2],
    state: State,
}

/// The takes of a launch's passages, by a hash of their inputs.
#[derive(Default)]
struct Book {
    takes: HashMap<u64, Vec<Take>, FixedState>,
    attempts: usize,
    instructions: usize,
}

/// A core's share in its launch's book.
pub(super) struct Reciter {
    book: Rc<RefCell<Book>>,
    /// The take that is being recorded, and its hash.
    pending: Option<(u64, Cue)>,
}

impl Reciter {
    pub fn of(issuer: &Issuer) -> Option<Self> {
        let shared =
            issuer.phrasebook.as_ref()?.get_or_init(|| Rc::new(RefCell::new(Book::default())));
        Some(Self { book: shared.clone().downcast().ok()?, pending: None })
    }
}

/// What the interpreter is to do with a passage.
#[derive(PartialEq, Eq)]
pub enum Recital {
    /// Nothing: its instructions have been issued.
    Done,
    /// Run it.
    Run,
    /// Run it, and then call [`remember`].
    Record,
}

/// Issues a passage's instructions without running it, if they are known.
#[inline]
pub fn recite(
    core: &mut Core,
    Passage { id, inputs }: Passage,
    registers: &[Value],
    place: u32,
) -> Recital {
    let Core { issuer, state, reciter, .. } = core;
    let (Some(Reciter { book, pending: pending @ None }), Some(flags)) = (reciter, issuer.flags())
    else {
        return Recital::Run;
    };
    let inputs = || inputs.iter().map(|&index| &registers[index as usize]);
    let (hash, is_vector, barriers) =
        (hash_of(id, inputs()), issuer.core.lane.is_some(), barriers(issuer));
    let fits = |Take { cue, .. }: &&Take| {
        (cue.passage, cue.is_vector, cue.barriers) == (id, is_vector, barriers)
            && cue.flags == *flags
            && cue.state == *state
            && cue.inputs.iter().eq(inputs())
    };
    let mut book = book.borrow_mut();
    if let Some(take) = book.takes.get(&hash).and_then(|takes| takes.iter().find(fits)) {
        issuer.replay(&take.recording);
        [issuer.adds_vector_barriers, issuer.has_vector_barrier] = take.barriers;
        state.skip_to(&take.state);
        // The reader may go on with another core, which shares the book.
        drop(book);
        issuer.deliver_if_full(Site::Interpreted(place));
        return Recital::Done;
    }
    if book.attempts >= MOST_TAKES || book.instructions >= MOST_INSTRUCTIONS {
        return Recital::Run;
    }
    book.attempts += 1;
    let (inputs, flags, state) = (inputs().copied().collect(), flags.clone(), state.clone());
    *pending = Some((hash, Cue { passage: id, inputs, is_vector, barriers, flags, state }));
    issuer.start_recording();
    Recital::Record
}

/// Keeps what the passage that has just run has issued.
pub fn remember(Core { issuer, state, reciter, .. }: &mut Core) {
    if let Some(Reciter { book, pending }) = reciter
        && let (Some((hash, cue)), Some(recording)) = (pending.take(), issuer.stop_recording())
    {
        let mut book = book.borrow_mut();
        book.instructions += recording.len();
        let take = Take { cue, recording, barriers: barriers(issuer), state: state.clone() };
        book.takes.entry(hash).or_default().push(take);
    }
}

fn barriers(issuer: &Issuer) -> [bool; 2] {
    [issuer.adds_vector_barriers, issuer.has_vector_barrier]
}

/// Of the inputs that tend to differ.
#[inline(always)]
fn hash_of<'a>(passage: u32, inputs: impl Iterator<Item = &'a Value>) -> u64 {
    let mut hasher = FixedState::with_seed(passage.into()).build_hasher();
    for input in inputs {
        match *input {
            Value::Usize(number) => hasher.write_usize(number),
            Value::Bool(truth) => hasher.write_usize(truth.into()),
            Value::Local(local) => [local.offset, local.rows, local.cols]
                .into_iter()
                .for_each(|it| hasher.write_u32(it)),
            Value::Global(global) => hasher.write_usize(global.offset),
            _ => {}
        }
    }
    hasher.finish()
}
