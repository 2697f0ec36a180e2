//! Where an instruction comes from: its core, and its line of kernel source.

use std::fmt;
use std::panic::Location;

/// What a report wants a source line for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To label a span of a timeline.
    Label,
    /// To point at a hazard, in a file that the user can open.
    Hazard,
}

/// Returns the `file:line` that an interpreted site stands for. Only a report asks, so the
/// interpreter can put off finding the lines.
pub type Places = dyn Fn(u32, Purpose) -> String + Send + Sync;

/// The line of kernel source that issued an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Compiled(&'static Location<'static>),
    /// An index into the places that the launch was given.
    Interpreted(u32),
}

impl Site {
    /// The site as `file:line`.
    pub fn describe(self, places: &Places, purpose: Purpose) -> String {
        match self {
            Self::Compiled(at) => format!("{}:{}", at.file(), at.line()),
            Self::Interpreted(index) => places(index, purpose),
        }
    }
}

/// One core of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CoreId {
    /// Which group of a cube core and its vector cores.
    pub block: usize,
    /// Which of the group's vector cores; `None` for its cube core.
    pub lane: Option<usize>,
}

impl fmt::Display for CoreId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lane {
            None => write!(f, "cube core {}", self.block),
            Some(lane) => write!(f, "vector core {}.{lane}", self.block),
        }
    }
}

impl CoreId {
    /// How far it comes after its block's cube core, among the cores of a launch that has those.
    pub fn after_cube(self) -> usize {
        self.lane.map_or(0, |lane| lane + 1)
    }
}
