//! When each pipe of each core was at work.

use std::ops::Range;

use super::space::Pipe;

/// One launch in simulated time, as `Device::record_timelines`
/// asks for it: the whole launch in coarse intervals, and its start instruction by instruction.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// A track for each pipe that did any work, core by core, in the order in which data passes the
    /// pipes.
    pub tracks: Vec<Track>,
    /// The time at which the cores start, which is also the start of the first interval.
    pub start_us: f64,
    /// The length of an interval.
    pub interval_us: f64,
    /// Instructions that start from this time on have no span. `None` if all have one.
    pub cut_us: Option<f64>,
}

/// One pipe of one core.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Track {
    /// The core's block.
    pub block: usize,
    /// The core's index among its block's vector cores, or `None` for the cube core.
    pub lane: Option<usize>,
    /// The pipe.
    pub pipe: Pipe,
    /// The pipe's copies and computations, in order. Flags take no time, so they have no spans.
    pub spans: Vec<Span>,
    /// How busy the pipe was in each interval, from 0 to 1.
    pub busy: Vec<f64>,
}

/// The time for which one instruction holds its pipe.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// When the instruction starts, measured from the launch.
    pub start_us: f64,
    /// When the instruction ends, measured from the launch.
    pub end_us: f64,
    /// The kind of instruction, such as `copy_in`.
    pub name: &'static str,
    /// The instruction with its operands. The wording is for people, and may change.
    pub instruction: String,
    /// The file and line that issued the instruction.
    pub source: String,
}

impl Track {
    #[doc(hidden)]
    pub fn new(
        block: usize,
        lane: Option<usize>,
        pipe: Pipe,
        spans: Vec<Span>,
        busy: Vec<f64>,
    ) -> Self {
        Self { block, lane, pipe, spans, busy }
    }
}

impl Span {
    #[doc(hidden)]
    pub fn new(us: Range<f64>, name: &'static str, instruction: String, source: String) -> Self {
        Self { start_us: us.start, end_us: us.end, name, instruction, source }
    }
}
