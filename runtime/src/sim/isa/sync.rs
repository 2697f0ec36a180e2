//! What orders instructions: flags, barriers, cross-core signals and the unit flag.

use std::fmt;

use catlass_base::Pipe;

/// One more than the largest `Pipe as usize`, as a power of two.
pub(crate) const PIPES: usize = 8;

/// The most event ids that a chip can have.
pub(crate) const EVENT_IDS: usize = 8;

/// The number of cross-core counters in a core.
pub(crate) const SIGNAL_IDS: usize = 16;

/// The most signals that a cross-core counter holds.
pub(crate) const SIGNAL_DEPTH: usize = 15;

/// A one-bit flag that one pipe sets and another pipe of the same core waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flag {
    pub(crate) from: Pipe,
    pub(crate) to: Pipe,
    pub(crate) id: u8,
}

impl Flag {
    pub(crate) const COUNT: usize = PIPES * PIPES * EVENT_IDS;

    /// The flag with this event id from one pipe to another.
    pub const fn new(from: Pipe, to: Pipe, id: usize) -> Self {
        Self { from, to, id: narrow_id(id) }
    }

    pub(crate) const fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, id: self.id }
    }

    /// A distinct number below [`Self::COUNT`] for each legal flag.
    pub(crate) const fn index(self) -> usize {
        (self.from as usize * PIPES + self.to as usize) * EVENT_IDS + self.id as usize % EVENT_IDS
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}→{} #{}", self.from, self.to, self.id)
    }
}

/// Ids too large to store stay too large to be legal.
pub(crate) const fn narrow_id(id: usize) -> u8 {
    if id > u8::MAX as usize { u8::MAX } else { id as u8 }
}

/// Who takes part in a cross-core signal. It arrives once every sender has sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Peers {
    /// From a cube core to its vector cores, or from all of those to it.
    Partners,
    /// Among the vector cores of one cube core.
    Siblings,
    /// Among all cube cores, or among all vector cores. Coupled cores have only this, as a barrier
    /// through global memory.
    All,
}

/// How an instruction uses the full/empty bit that each 512 bytes of L0C carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnitFlag {
    /// Ignores the bits.
    Off,
    /// Waits for its turn (`mmad` for empty, the fixpipe for full) and keeps it.
    Hold,
    /// Waits for its turn, and hands each block over as it finishes with it.
    Pass,
}
