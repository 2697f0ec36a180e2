//! The stages of an operator's call, as errors and profiles name them.

use std::fmt;

/// A stage of an operator call. The variants are in the order in which the stages run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Validates the call, and describes its output.
    Infer,
    /// Picks a kernel.
    Route,
    /// Has the kernel cut the problem up.
    Tile,
    /// Takes the output and scratch tensors from the device's memory.
    Allocate,
    /// Builds the launches, and enqueues them.
    Dispatch,
    /// Runs one launch, when the device synchronises.
    Execute,
    /// Gives back the memory that only that launch still held.
    Free,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: &[Self] = {
        use Stage::*;
        &[Infer, Route, Tile, Allocate, Dispatch, Execute, Free]
    };

    /// The stage's name in spans and errors.
    pub const fn name(self) -> &'static str {
        ["infer", "route", "tile", "allocate", "dispatch", "execute", "free"][self as usize]
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
