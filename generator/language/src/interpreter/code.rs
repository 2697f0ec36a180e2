//! The register code that the subset is lowered to.

use std::collections::HashMap;
use std::ops::Range;

use catlass_runtime::kernel::binding::{Body, Value};

use crate::tree::{Arithmetic, Comparison, Piece, Site};

pub(super) type Register = u32;

/// The register that always holds `()`. It also stands for values that take no register.
pub(super) const UNIT: Register = 0;

/// The most arguments that a function of the kernel API takes.
pub(super) const MAX_ARGUMENTS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Op {
    Copy {
        to: Register,
        from: Register,
        count: u32,
    },
    /// Arithmetic on `usize`, which nearly all of it is.
    Integer {
        op: Arithmetic,
        to: Register,
        a: Register,
        b: Register,
    },
    /// Arithmetic on any other type.
    Arithmetic {
        op: Arithmetic,
        to: Register,
        a: Register,
        b: Register,
    },
    Compare {
        op: Comparison,
        to: Register,
        a: Register,
        b: Register,
    },
    /// `!` of a `bool`, `-` of a number.
    Negate {
        to: Register,
        from: Register,
    },
    Convert {
        cast: fn(&Value) -> Value,
        to: Register,
        from: Register,
    },
    /// The distance of an array's element: `index * width`, if the index is below `length`.
    Offset {
        to: Register,
        index: Register,
        length: u32,
        width: u32,
    },
    ReadAt {
        to: Register,
        base: Register,
        offset: Register,
        count: u32,
    },
    WriteAt {
        base: Register,
        offset: Register,
        from: Register,
        count: u32,
    },
    Jump {
        target: u32,
    },
    JumpIf {
        condition: Register,
        is: bool,
        target: u32,
    },
    /// Puts `cursor` in `item` and adds `step` to it, or leaves the loop once it has reached `end`.
    Next {
        item: Register,
        cursor: Register,
        end: Register,
        step: Register,
        exit: u32,
    },
    /// Steps as `Next` does, for a range that includes its end or counts in `i32`.
    Advance {
        item: Register,
        cursor: Register,
        end: Register,
        step: Register,
        exit: u32,
        is_inclusive: bool,
    },
    Api {
        body: Body,
        to: Register,
        arguments: [Register; MAX_ARGUMENTS],
    },
    Assert {
        condition: Register,
        message: u32,
    },
    /// Stands for the lines from this one to `exit`, which are one of [`Code::passages`].
    Passage {
        index: u32,
        exit: u32,
    },
}

impl Op {
    /// The line that it may jump to.
    pub fn target(&mut self) -> Option<&mut u32> {
        match self {
            Self::Jump { target }
            | Self::JumpIf { target, .. }
            | Self::Next { exit: target, .. }
            | Self::Advance { exit: target, .. }
            | Self::Passage { exit: target, .. } => Some(target),
            Self::Copy { .. }
            | Self::Integer { .. }
            | Self::Arithmetic { .. }
            | Self::Compare { .. }
            | Self::Negate { .. }
            | Self::Convert { .. }
            | Self::Offset { .. }
            | Self::ReadAt { .. }
            | Self::WriteAt { .. }
            | Self::Api { .. }
            | Self::Assert { .. } => None,
        }
    }
}

/// The body of a call that only uses the core's own pipes. The runtime may know what it issues.
pub(super) struct Passage {
    pub lines: Vec<Line>,
    /// The registers that it reads from the lines before it, without those that never change.
    pub inputs: Vec<Register>,
}

#[derive(Clone, Copy)]
pub(super) struct Line {
    pub op: Op,
    /// An index into [`Code::sites`].
    pub place: u32,
}

/// A function that the host can call, with the registers of its arguments and its result.
pub struct Entry {
    pub(super) lines: Vec<Line>,
    /// The registers of each parameter.
    pub parameters: Vec<Range<usize>>,
    /// The registers that hold the result after a call.
    pub result: Range<usize>,
}

/// What the entries of one program share.
pub struct Code {
    /// The registers before anything runs, with every constant in its own.
    pub registers: Vec<Value>,
    /// The first register of each constant that the entries use, by its name. The code does not
    /// depend on their values, unless they give the length of an array.
    pub constants: HashMap<String, usize>,
    pub(super) passages: Vec<Passage>,
    pub(super) messages: Vec<Vec<Piece<Register>>>,
    /// The source positions that a [`Stop`](super::Stop) or an issued instruction refers to by index.
    pub sites: Vec<Site>,
}
