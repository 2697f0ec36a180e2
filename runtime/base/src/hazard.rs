//! What the simulator reports about a faulty kernel.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::space::Pipe;

/// The families of faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HazardKind {
    /// Two accesses to the same bytes, one of them a write, that nothing orders.
    Race,
    /// An access past a buffer, a slot or a tensor.
    OutOfBounds,
    /// An address that the buffer does not allow.
    Misaligned,
    /// Data that nothing has written reaches global memory or the scalar unit.
    Uninitialised,
    /// A copy, pipe or pair of pipes that the core does not have.
    IllegalPath,
    /// A size, pitch, type, layout or id that the instruction cannot take.
    IllegalField,
    /// A flag set twice, or left set at the end; or a cross-core counter that can overflow.
    UnpairedFlag,
    /// A wait that nothing will end.
    Deadlock,
    /// An interpreted kernel overflowed or failed an assertion, or a launch ran past its limit.
    Aborted,
}

impl fmt::Display for HazardKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "race",
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned",
            Self::Uninitialised => "uninitialised read",
            Self::IllegalPath => "illegal path",
            Self::IllegalField => "illegal field",
            Self::UnpairedFlag => "unpaired flag",
            Self::Deadlock => "deadlock",
            Self::Aborted => "aborted",
        })
    }
}

/// One fault in a kernel. Repeats from the same source lines are reported once.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Hazard {
    /// The family of the fault.
    pub kind: HazardKind,
    /// What is wrong.
    pub message: String,
    /// The buffer, such as `L0A` or ``tensor `c` ``, if the fault is about one.
    pub buffer: Option<String>,
    /// What the kernel calls that part of the buffer, such as ``slot 1 of `L1_A` ``.
    pub slot: Option<String>,
    /// The first bytes of that buffer that are affected.
    pub bytes: Option<Range<usize>>,
    /// The instructions involved: two for a race, and each waiter for a deadlock.
    pub parties: Vec<Party>,
    /// Which of the launch's allocations uninitialised bytes are stored to.
    #[doc(hidden)]
    #[serde(skip)]
    pub spoils: Option<u16>,
}

/// An instruction involved in a [`Hazard`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Party {
    /// The core that issued the instruction, such as `cube core 3`; or the device, for a step of a
    /// collective.
    pub core: String,
    /// The pipe that runs the instruction, if a core runs it.
    pub pipe: Option<Pipe>,
    /// What the instruction does.
    pub action: String,
    /// The file and line that issued the instruction.
    pub source: String,
}

impl Hazard {
    /// A hazard that is not about a buffer.
    #[doc(hidden)]
    pub fn new(kind: HazardKind, message: String, parties: Vec<Party>) -> Self {
        Self { kind, message, buffer: None, slot: None, bytes: None, parties, spoils: None }
    }
}

impl Party {
    #[doc(hidden)]
    pub fn new(core: String, pipe: Option<Pipe>, action: String, source: String) -> Self {
        Self { core, pipe, action, source }
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let (Some(buffer), Some(bytes)) = (&self.buffer, &self.bytes) {
            write!(f, " in {buffer}, bytes {bytes:?}")?;
        }
        if let Some(slot) = &self.slot {
            write!(f, " ({slot})")?;
        }
        write!(f, ": {}", self.message)?;
        for Party { core, pipe, action, source } in &self.parties {
            let pipe = pipe.map_or(String::new(), |pipe| format!("{pipe} of "));
            write!(f, "\n  {source}: {pipe}{core}: {action}")?;
        }
        Ok(())
    }
}
