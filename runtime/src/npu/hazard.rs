//! What the simulator reports about a faulty kernel.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::isa::{CoreId, Site};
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
    /// A read of bytes that nothing has written.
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
    /// The first bytes of that buffer that are affected.
    pub bytes: Option<Range<usize>>,
    /// The instructions involved: two for a race, and each waiter for a deadlock.
    pub parties: Vec<Party>,
}

/// An instruction involved in a [`Hazard`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Party {
    /// The core that issued it, such as `cube core 3`; or the device, for a step of a collective.
    pub core: String,
    /// The pipe that runs it, if a core does.
    pub pipe: Option<Pipe>,
    /// What it does.
    pub action: String,
    /// The file and line that issued it.
    pub source: String,
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let (Some(buffer), Some(bytes)) = (&self.buffer, &self.bytes) {
            write!(f, " in {buffer}, bytes {bytes:?}")?;
        }
        write!(f, ": {}", self.message)?;
        for Party { core, pipe, action, source } in &self.parties {
            let pipe = pipe.map_or(String::new(), |pipe| format!("{pipe} of "));
            write!(f, "\n  {source}: {pipe}{core}: {action}")?;
        }
        Ok(())
    }
}

/// A hazard whose source lines have not been looked up yet.
#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: HazardKind,
    message: String,
    place: Option<(String, Range<usize>)>,
    parties: Vec<(CoreId, Pipe, String, Site)>,
}

impl Fault {
    pub fn new(kind: HazardKind, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { kind, message: message.into(), place: None, parties: Vec::new() })
    }

    pub fn at(mut self: Box<Self>, buffer: impl ToString, bytes: Range<usize>) -> Box<Self> {
        self.place = Some((buffer.to_string(), bytes));
        self
    }

    pub fn by(
        mut self: Box<Self>,
        core: CoreId,
        pipe: Pipe,
        action: impl ToString,
        site: Site,
    ) -> Box<Self> {
        self.parties.push((core, pipe, action.to_string(), site));
        self
    }

    /// Looks up interpreted sites in `places`.
    pub fn into_hazard(self, places: &[String]) -> Hazard {
        let party = |(core, pipe, action, site): (CoreId, _, _, Site)| Party {
            core: core.to_string(),
            pipe: Some(pipe),
            action,
            source: site.describe(places),
        };
        let (buffer, bytes) = self.place.unzip();
        let parties = self.parties.into_iter().map(party).collect();
        Hazard { kind: self.kind, message: self.message, buffer, bytes, parties }
    }
}
