//! The instruction set: what each instruction is, which pipe runs it, and what it touches.

use std::fmt;
use std::panic::Location;

use catlass_base::{Pipe, Space};

use super::view::{Global, Local};
use super::window::Window;

/// One more than the largest `Pipe as usize`, as a power of two.
pub(crate) const PIPES: usize = 8;

/// The most event ids that a chip can have.
pub(crate) const EVENT_IDS: usize = 8;

/// The number of cross-core counters in a core.
pub(crate) const SIGNAL_IDS: usize = 16;

/// The most signals that a cross-core counter holds.
pub(crate) const SIGNAL_DEPTH: usize = 15;

/// The largest pitch, in elements, of a copy of several lines to L1.
pub const MAX_PITCH: usize = 65535;

/// The most rows of one copy to or from UB.
pub const MAX_ROWS: usize = 4095;

/// An `mmad` of fewer fractals of output than this is still writing when the next one starts, so
/// one that accumulates onto it needs a barrier in between.
pub const SHORT_MMAD: usize = 10;

/// The most instructions in one launch.
pub(crate) const MAX_INSTRUCTIONS: u64 = 4_000_000_000;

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

/// What the fixpipe applies on the way out of L0C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    Identity,
    /// `max(x, 0)`.
    Relu,
}

/// What an `mmad` adds its products to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Start {
    Zero,
    Sums,
    Bias(Local),
}

/// A vector instruction's arithmetic on `x`, its first source, and `y`, its second or a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Math {
    Cast,
    Abs,
    Exp,
    Ln,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    /// `x` where it is positive, else `x * y`.
    LeakyRelu,
    /// The target plus `x * y`, rounded once.
    MulAdd,
    /// `y`.
    Fill,
    /// `x` with its rows as columns.
    Transpose,
    /// 1 where the comparison holds, else 0.
    Equal,
    Greater,
    /// The target where `x` is not zero, else `y`.
    Keep,
    /// Each element's column, plus `y`.
    Ramp,
    /// One value for each row of `x`.
    RowSum,
    RowMax,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Matrix(Local),
    Scalar(f32),
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    Set(Flag),
    Wait(Flag),
    /// Drains one pipe, or all of them if it names the scalar unit.
    Barrier(Pipe),
    Signal {
        after: Pipe,
        peers: Peers,
        id: u8,
    },
    Await {
        before: Pipe,
        id: u8,
    },
    CopyIn {
        to: Local,
        from: Global,
    },
    CopyOut {
        to: Global,
        from: Local,
    },
    Clear {
        to: Local,
    },
    Load {
        to: Local,
        from: Local,
    },
    /// The patches of the image in `from`, starting at a row and a column of theirs.
    LoadPatches {
        to: Local,
        from: Local,
        window: Window,
        corner: [u32; 2],
    },
    Mmad {
        to: Local,
        a: Local,
        b: Local,
        start: Start,
        unit: UnitFlag,
    },
    Fixpipe {
        to: Global,
        from: Local,
        activation: Activation,
        unit: UnitFlag,
        saturates: bool,
    },
    /// The fixpipe, to the UB of one of the block's vector cores.
    Send {
        lane: u8,
        to: Local,
        from: Local,
        activation: Activation,
        unit: UnitFlag,
    },
    /// L0C to a coupled core's own UB.
    Unload {
        to: Local,
        from: Local,
    },
    Vector {
        math: Math,
        to: Local,
        x: Source,
        y: Source,
        saturates: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Write,
    /// Reads, then writes.
    Update,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    Local(&'a Local),
    Global(&'a Global),
    /// In the UB of one of the block's vector cores.
    Partner(u8, &'a Local),
}

impl Op {
    #[inline]
    pub fn pipe(&self) -> Pipe {
        match *self {
            Self::Set(flag) => flag.from,
            Self::Wait(flag) => flag.to,
            Self::Barrier(pipe) | Self::Signal { after: pipe, .. } => pipe,
            Self::Await { .. } => Pipe::Scalar,
            Self::CopyIn { .. } | Self::Clear { .. } => Pipe::Mte2,
            Self::CopyOut { .. } => Pipe::Mte3,
            Self::Load { .. } | Self::LoadPatches { .. } => Pipe::Mte1,
            Self::Mmad { .. } => Pipe::Cube,
            Self::Fixpipe { .. } | Self::Send { .. } => Pipe::Fixpipe,
            Self::Vector { .. } | Self::Unload { .. } => Pipe::Vector,
        }
    }

    /// The kernel API's word for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Set(_) => "set",
            Self::Wait(_) => "wait",
            Self::Barrier(_) => "barrier",
            Self::Signal { .. } => "signal",
            Self::Await { .. } => "await",
            Self::CopyIn { .. } => "copy_in",
            Self::CopyOut { .. } => "copy_out",
            Self::Clear { .. } => "clear",
            Self::Load { .. } => "load",
            Self::LoadPatches { .. } => "load_patches",
            Self::Mmad { .. } => "mmad",
            Self::Fixpipe { .. } => "fixpipe",
            Self::Send { .. } => "send",
            Self::Unload { .. } => "unload",
            Self::Vector { .. } => "vector",
        }
    }

    /// Whether it moves or computes data, rather than orders what does.
    pub fn has_data(&self) -> bool {
        use Op::*;
        !matches!(self, Set(_) | Wait(_) | Barrier(_) | Signal { .. } | Await { .. })
    }

    /// Visits everything that the instruction touches, sources first.
    #[inline(always)]
    pub fn operands(&self, mut visit: impl FnMut(Operand, Use)) {
        use Operand::{Global, Local};
        let write_or_update = |updates| if updates { Use::Update } else { Use::Write };
        match self {
            Self::CopyIn { to, from } => {
                visit(Global(from), Use::Read);
                visit(Local(to), Use::Write);
            }
            Self::CopyOut { to, from } | Self::Fixpipe { to, from, .. } => {
                visit(Local(from), Use::Read);
                visit(Global(to), Use::Write);
            }
            Self::Clear { to } => visit(Local(to), Use::Write),
            Self::Send { lane, to, from, .. } => {
                visit(Local(from), Use::Read);
                visit(Operand::Partner(*lane, to), Use::Write);
            }
            Self::Load { to, from }
            | Self::LoadPatches { to, from, .. }
            | Self::Unload { to, from } => {
                visit(Local(from), Use::Read);
                visit(Local(to), Use::Write);
            }
            Self::Mmad { to, a, b, start, .. } => {
                visit(Local(a), Use::Read);
                visit(Local(b), Use::Read);
                if let Start::Bias(bias) = start {
                    visit(Local(bias), Use::Read);
                }
                visit(Local(to), write_or_update(matches!(start, Start::Sums)));
            }
            Self::Vector { math, to, x, y, .. } => {
                for source in [x, y] {
                    if let Source::Matrix(source) = source {
                        visit(Local(source), Use::Read);
                    }
                }
                visit(Local(to), write_or_update(matches!(math, Math::MulAdd | Math::Keep)));
            }
            _ => {}
        }
    }

    /// The part of L0C whose unit flags the instruction obeys, and how.
    #[inline]
    pub fn unit_flag(&self) -> Option<(&Local, UnitFlag)> {
        match self {
            Self::Mmad { to: sums, unit, .. }
            | Self::Fixpipe { from: sums, unit, .. }
            | Self::Send { from: sums, unit, .. } => {
                (*unit != UnitFlag::Off && sums.space == Space::L0c).then_some((sums, *unit))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Matrix(matrix) => write!(f, ", {matrix}"),
            Self::Scalar(value) => write!(f, ", {value:?}"),
            Self::None => Ok(()),
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mode = |saturates: &bool| if *saturates { ", saturating" } else { "" };
        write!(f, "{} ", self.name())?;
        match self {
            Self::Set(flag) => write!(f, "{flag}"),
            Self::Wait(flag) => write!(f, "{flag}"),
            Self::Barrier(pipe) => write!(f, "{pipe}"),
            Self::Signal { after, peers, id } => {
                write!(f, "#{id} to {peers:?} after {after}")
            }
            Self::Await { before, id } => write!(f, "#{id} before {before}"),
            Self::CopyIn { to, from } => write!(f, "{to}, {from}"),
            Self::CopyOut { to, from } => write!(f, "{to}, {from}"),
            Self::Clear { to } => write!(f, "{to}"),
            Self::Load { to, from } => write!(f, "{to}, {from}"),
            Self::Mmad { to, a, b, start, unit } => {
                write!(f, "{to}, {a}, {b}, onto ")?;
                match start {
                    Start::Zero => write!(f, "zero")?,
                    Start::Sums => write!(f, "sums")?,
                    Start::Bias(bias) => write!(f, "{bias}")?,
                }
                write!(f, ", unit flag {unit:?}")
            }
            Self::LoadPatches { to, from, window, corner } => {
                write!(f, "{to}, {from}, from {corner:?} of {window}")
            }
            Self::Fixpipe { to, from, activation, unit, saturates } => {
                write!(f, "{to}, {from}, {activation:?}, unit flag {unit:?}{}", mode(saturates))
            }
            Self::Send { lane, to, from, activation, unit } => {
                write!(f, "to lane {lane} {to}, {from}, {activation:?}, unit flag {unit:?}")
            }
            Self::Unload { to, from } => write!(f, "{to}, {from}"),
            Self::Vector { math, to, x, y, saturates } => {
                write!(f, "{math:?} {to}{x}{y}{}", mode(saturates))
            }
        }
    }
}

/// Returns the `file:line` that an interpreted site stands for. Only a report asks, so the
/// interpreter can put off finding the lines.
pub type Places = dyn Fn(u32) -> String + Send + Sync;

/// The line of kernel source that issued an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Compiled(&'static Location<'static>),
    /// An index into the places that the launch was given.
    Interpreted(u32),
}

impl Site {
    /// The site as `file:line`.
    pub fn describe(self, places: &Places) -> String {
        match self {
            Self::Compiled(at) => format!("{}:{}", at.file(), at.line()),
            Self::Interpreted(index) => places(index),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    pub site: Site,
}

/// One core of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
