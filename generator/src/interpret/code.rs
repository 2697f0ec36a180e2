//! The register code that the subset is lowered to.

use std::sync::Arc;

use catlass_runtime::kernel::binding::{Body, Value};

use super::types::Place;

pub(super) type Register = u32;

/// The most arguments that a function of the kernel API takes.
pub(super) const MAX_ARGUMENTS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    DivCeil,
    NextMultipleOf,
    SaturatingSub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    IsMultipleOf,
}

#[derive(Clone, Copy)]
pub(super) enum Op {
    Copy {
        to: Register,
        from: Register,
        count: u32,
    },
    Integer {
        op: Arithmetic,
        to: Register,
        a: Register,
        b: Register,
    },
    Float {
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
    /// `!` of a `bool`, `-` of an `f32`.
    Negate {
        to: Register,
        from: Register,
    },
    /// `usize` to `f32`, and `f32` or `bool` to `usize`.
    Convert {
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
    Api {
        body: Body,
        to: Register,
        arguments: [Register; MAX_ARGUMENTS],
    },
    Assert {
        condition: Register,
        message: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Line {
    pub op: Op,
    /// An index into [`Program::places`].
    pub place: u32,
}

/// A function that the host can call: where it puts the arguments and finds the result.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub function: u32,
    pub parameters: Vec<Place>,
    pub result: Place,
}

#[derive(Default)]
pub(super) struct Program {
    pub functions: Vec<Vec<Line>>,
    /// The registers before anything runs, with every constant in its own.
    pub registers: Vec<Value>,
    pub messages: Vec<String>,
    /// `file:line`.
    pub places: Arc<[String]>,
}
