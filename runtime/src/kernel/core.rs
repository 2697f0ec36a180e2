//! The instructions that a kernel can issue.

use std::panic::Location;

use catlass_base::Pipe;

use super::ring::Cursors;
use crate::sim::isa::{
    Activation, Flag, Math, Op, Peers, SIGNAL_IDS, Site, Source, Start, UnitFlag, narrow_id,
};
use crate::sim::launch::Launch;
use crate::sim::stream::Issuer;
use crate::sim::view::{Global, Local, saturate};
use crate::sim::window::Window;

/// A cube core or a vector core, as its program sees it.
///
/// Each method queues an instruction on a pipe and returns at once. An instruction of zero size
/// does nothing. One that the core or the chip does not have ends the launch with a
/// [`Hazard`](catlass_base::Hazard) that names the caller's line.
pub struct Core<'a> {
    pub(crate) issuer: Issuer<'a>,
    pub(super) cursors: Cursors,
    /// Where the interpreter is, if it is the caller.
    pub(super) place: Option<u32>,
    pub(super) launch: &'a Launch,
    lanes: usize,
    saturates: bool,
    signals_taken: [usize; SIGNAL_IDS],
    pub(super) notes: Vec<usize>,
}

impl<'a> Core<'a> {
    pub(crate) fn new(issuer: Issuer<'a>, launch: &'a Launch, lanes: usize) -> Self {
        let (cursors, signals_taken, notes) = Default::default();
        Self { issuer, cursors, place: None, launch, lanes, saturates: false, signals_taken, notes }
    }

    #[track_caller]
    #[inline(always)]
    pub(super) fn site(&self) -> Site {
        self.place.map_or(Site::Compiled(Location::caller()), Site::Interpreted)
    }

    #[track_caller]
    #[inline(always)]
    fn issue(&mut self, op: Op) {
        self.issuer.issue(op, self.site());
    }

    #[track_caller]
    fn compute(&mut self, math: Math, to: Local, x: Source, y: Source) {
        self.issue(Op::Vector { math, to, x, y, saturates: self.saturates });
    }
}

/// Who this core is.
impl Core<'_> {
    /// This core's block, from 0. A cube core and its vector cores share one.
    pub fn block(&self) -> usize {
        self.issuer.core.block
    }

    /// The number of blocks in the launch.
    pub fn blocks(&self) -> usize {
        self.launch.blocks
    }

    /// This core's index among its block's vector cores. It is 0 on a cube core.
    pub fn lane(&self) -> usize {
        self.issuer.core.lane.unwrap_or(0)
    }

    /// The number of vector cores in a block; 1 if the core is coupled.
    pub fn lanes(&self) -> usize {
        self.lanes
    }
}

/// Synchronisation.
impl Core<'_> {
    /// Raises a flag once all earlier work on its source pipe has finished.
    #[track_caller]
    #[inline]
    pub fn set_flag(&mut self, flag: Flag) {
        self.issuer.set_or_wait(flag, true, self.site());
    }

    /// Holds the flag's target pipe until the flag is up, and lowers it.
    #[track_caller]
    #[inline]
    pub fn wait_flag(&mut self, flag: Flag) {
        self.issuer.set_or_wait(flag, false, self.site());
    }

    /// Holds a pipe until its earlier work has finished. [`Pipe::Scalar`] waits for all pipes.
    #[track_caller]
    pub fn barrier(&mut self, pipe: Pipe) {
        self.issue(Op::Barrier(pipe));
    }

    /// Adds one to the counter `id` of `peers`, once earlier work on the pipe `after` has finished
    /// here and on every other sender. A counter holds at most 15.
    #[track_caller]
    pub fn signal(&mut self, after: Pipe, peers: Peers, id: usize) {
        let id = narrow_id(id);
        if self.issuer.dropped_signal != Some(id) {
            self.issue(Op::Signal { after, peers, id });
        }
    }

    /// Waits until this core's counter `id` is positive, and takes one from it. `before` is the
    /// pipe that needs the wait; on A2 it stops all further issue.
    #[track_caller]
    pub fn await_signal(&mut self, before: Pipe, id: usize) {
        let id = narrow_id(id);
        if self.issuer.dropped_signal != Some(id) {
            self.issue(Op::Await { before, id });
        }
        self.signals_taken[usize::from(id) % SIGNAL_IDS] += 1;
    }

    /// How often this core has waited for the cross-core flag `id`. A ring between cores uses this
    /// as its position.
    pub fn signals_taken(&self, id: usize) -> usize {
        self.signals_taken[id % SIGNAL_IDS]
    }
}

/// Copies and multiplication.
impl Core<'_> {
    /// MTE2: global memory to L1 or UB. In L1, row-major and zN become zN, and column-major and nZ
    /// become nZ. The lines of a plain matrix may be at most [`MAX_PITCH`](super::MAX_PITCH) apart.
    #[track_caller]
    pub fn copy_in(&mut self, to: Local, from: Global) {
        self.issue(Op::CopyIn { to, from });
    }

    /// MTE3: UB to global memory. The last strip of zN is padded with zeros.
    #[track_caller]
    pub fn copy_out(&mut self, to: Global, from: Local) {
        self.issue(Op::CopyOut { to, from });
    }

    /// MTE2: fills a matrix in L1 with zeros.
    #[track_caller]
    pub fn clear(&mut self, to: Local) {
        self.issue(Op::Clear { to });
    }

    /// MTE1: L1 to L0A or L0B, transposing fractals where the layouts ask for it; or one row to
    /// the bias table, which may widen f16.
    #[track_caller]
    pub fn load(&mut self, to: Local, from: Local) {
        self.issue(Op::Load { to, from });
    }

    /// MTE1: the [patches](Window) of the image in `from`, starting at their `row` and `col`, to L0A.
    #[track_caller]
    pub fn load_patches(&mut self, to: Local, from: Local, window: Window, row: usize, col: usize) {
        self.issue(Op::LoadPatches { to, from, window, corner: [row, col].map(saturate) });
    }

    /// M: `to = a × b`, or `to += a × b`.
    #[track_caller]
    pub fn mmad(&mut self, to: Local, a: Local, b: Local, accumulate: bool, unit: UnitFlag) {
        let start = if accumulate { Start::Sums } else { Start::Zero };
        self.issue(Op::Mmad { to, a, b, start, unit });
    }

    /// M: `to = bias + a × b`, with a row from the bias table.
    #[track_caller]
    pub fn mmad_onto(&mut self, to: Local, a: Local, b: Local, bias: Local, unit: UnitFlag) {
        self.issue(Op::Mmad { to, a, b, start: Start::Bias(bias), unit });
    }

    /// FIX: L0C to global memory, rounded to its type.
    #[track_caller]
    pub fn fixpipe(&mut self, to: Global, from: Local, activation: Activation, unit: UnitFlag) {
        self.issue(Op::Fixpipe { to, from, activation, unit, saturates: self.saturates });
    }

    /// FIX: L0C to the UB of one of this block's vector cores, on a chip that has the path.
    #[track_caller]
    pub fn send(
        &mut self,
        lane: usize,
        to: Local,
        from: Local,
        activation: Activation,
        unit: UnitFlag,
    ) {
        self.issue(Op::Send { lane: narrow_id(lane), to, from, activation, unit });
    }

    /// V: L0C to UB, on a coupled core.
    #[track_caller]
    pub fn unload(&mut self, to: Local, from: Local) {
        self.issue(Op::Unload { to, from });
    }

    /// From now on, a result that is too large for a float of 16 or 8 bits becomes its largest
    /// value, and NaN becomes zero. At first both follow IEEE 754.
    pub fn set_saturation(&mut self, saturates: bool) {
        self.saturates = saturates;
    }
}

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $math:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Local, x: Local) {
            self.compute(Math::$math, to, Source::Matrix(x), Source::None);
        }
    )*};
}

macro_rules! binary {
    ($y:ty as $source:ident; $($(#[$doc:meta])* $name:ident: $math:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Local, x: Local, y: $y) {
            self.compute(Math::$math, to, Source::Matrix(x), Source::$source(y));
        }
    )*};
}

/// The vector unit, element by element in UB. A source of one row or one column is repeated. It
/// must be the target itself or share no byte with it. Types must agree, except in a cast.
/// It computes in `f32` and `f16`; and `add`, `sub`, `mul`, `max`, `min` and `fill` in `i32` too, which wraps.
impl Core<'_> {
    unary! {
        /// Converts to or from `f32`, rounding to nearest even, or widens 8 or 4 bits to `f16`;
        /// between equal types, copies.
        cast: Cast,
        /// `|x|`.
        abs: Abs,
        /// `e^x`.
        exp: Exp,
        /// The natural logarithm.
        ln: Ln,
        /// `√x`.
        sqrt: Sqrt,
        /// `x` with its rows as columns. It shares no byte with the target.
        transpose: Transpose,
        /// The sum of each row of `x`, to a target of one column. It is seven times slower than `add`.
        row_sum: RowSum,
        /// Writes the greatest value of each row, or NaN if the row has one.
        row_max: RowMax,
    }

    binary! {
        Local as Matrix;
        /// `x + y`.
        add: Add,
        /// `x - y`.
        sub: Sub,
        /// `x * y`.
        mul: Mul,
        /// `x / y`.
        div: Div,
        /// The greater, or NaN if either is.
        max: Max,
        /// The lesser, or NaN if either is.
        min: Min,
        /// 1 where `x == y`, else 0.
        equal: Equal,
        /// 1 where `x > y`, else 0.
        greater: Greater,
    }

    binary! {
        f32 as Scalar;
        /// `x + y`.
        add_scalar: Add,
        /// `x * y`.
        mul_scalar: Mul,
        /// The greater, or NaN if either is.
        max_scalar: Max,
        /// The lesser, or NaN if either is.
        min_scalar: Min,
        /// `x` where it is positive, else `x * y`.
        leaky_relu: LeakyRelu,
        /// `to += x * y`, rounded once.
        axpy: MulAdd,
        /// Sets `to` to `y` where `x` is zero, whatever it held, and leaves the rest.
        mask: Keep,
    }

    /// Sets each row to `first`, `first + 1` and so on.
    #[track_caller]
    pub fn ramp(&mut self, to: Local, first: f32) {
        self.compute(Math::Ramp, to, Source::None, Source::Scalar(first));
    }

    /// Sets every element to `value`.
    #[track_caller]
    pub fn fill(&mut self, to: Local, value: f32) {
        self.compute(Math::Fill, to, Source::None, Source::Scalar(value));
    }
}
