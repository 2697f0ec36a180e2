//! The chip's instructions, with the fields, units and limits that the vendor documents.
//!
//! Each is declared once, by `Declared`: its name, the forms of it that a chip must have, its
//! fields, the bytes that it touches and what it asks of its pipe. Legality, hazards, time and
//! listings all read that. An instruction with a `count` or a [`Run`] stands for a loop of itself at
//! constant address steps, which keeps such a loop one step for the host.

mod access;
mod atomic;
mod copy;
mod fixpipe;
mod load;
mod mmad;
mod patches;
mod scalar;
mod scales;
mod site;
mod sync;
mod transpose;
mod vector;

use std::fmt;

pub use catlass_base::isa::{Form, Math, Memory, Mnemonic, Number, Reads, Rounding};
use catlass_base::{DType, Pipe, Soc};

pub(crate) use self::access::{Access, Axis, Bursts, Stride, Use};
pub use self::access::{Address, Run};
pub use self::atomic::{Accumulate, Atomic};
pub use self::copy::{DataCopy, DataCopyPad, Fill, MAX_PITCH, MAX_ROWS, Nd2Nz, Padding};
pub(crate) use self::fixpipe::Piece;
pub use self::fixpipe::{Activation, Fixpipe, Output, Scale};
pub(crate) use self::load::{FRACTAL_BYTES, Squares};
pub use self::load::{LoadData, LoadDataV2, LoadDataWithTranspose};
pub use self::mmad::{Mmad, SHORT_MMAD, Start};
pub(crate) use self::mmad::{SUMS_LINE, Tiles};
pub use self::patches::{Load3d, Sweep};
pub(crate) use self::scalar::SCALAR_LINE;
pub use self::scalar::Scalar;
pub use self::scales::{Dn2Nz, LoadDataMx};
pub(crate) use self::site::{CoreId, Site};
pub use self::site::{Places, Purpose};
pub(crate) use self::sync::{EVENT_IDS, PIPES, SIGNAL_DEPTH, SIGNAL_IDS, narrow_id};
pub use self::sync::{Flag, Peers, UnitFlag};
pub use self::transpose::Transpose;
pub use self::vector::{
    Blocks, Choice, Fold, Group, Mask, Operation, Pattern, Relation, Results, Vector,
};
pub(crate) use self::vector::{Lanes, Part, REPEAT_BYTES, first_lanes, set_lanes};

/// The most instructions in one launch.
pub(crate) const MAX_INSTRUCTIONS: u64 = 4_000_000_000;

/// One field of an instruction, under the vendor's name, and the range that it must lie in.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub name: &'static str,
    pub value: u32,
    pub range: [u32; 2],
}

/// The largest values of fields of 8, 12 and 16 bits.
const U8: u32 = 255;
const U12: u32 = 4095;
const U16: u32 = 65535;

/// Visits fields, each given as its name, its value and its range.
macro_rules! fields {
    ($visit:ident; $($name:literal: $value:expr, $least:literal..=$most:expr;)*) => {{
        $($visit($crate::sim::isa::Field { name: $name, value: $value, range: [$least, $most] });)*
    }};
}
use fields;

/// Breaks a rule of [`Declared::rules`] unless the condition holds.
macro_rules! rule {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            std::hint::cold_path();
            return Err(format!($($message)*));
        }
    };
}
use rule;

/// What an instruction asks of its pipe, which the timing model turns into cycles.
#[derive(Clone, Copy)]
pub(crate) enum Demand {
    /// Its access to global memory. With `by_rows`, each row is a request of its own.
    Transfer { by_rows: bool },
    /// Bytes that it writes inside the core, at `1 / slowdown` of the path's rate.
    Bytes { into: Memory, bytes: usize, slowdown: f64 },
    /// Bytes that it takes out of L0C to another of the block's buffers.
    Drain { bytes: usize },
    /// Bursts of so many bytes each, from UB to the L1 of the block's cube core.
    Delivery { bursts: usize, bytes: usize },
    /// Fractals of sums, each of products this deep.
    Products { fractals: usize, depth: usize, dtype: DType },
    /// Cycles of the vector unit at its full rate.
    Repeats(f64),
    /// Repeats of the vector unit's slower arithmetic, each of so many elements.
    SlowRepeats { repeats: usize, lanes: usize },
    /// One step of the scalar unit.
    Step,
}

/// All that the simulator knows of an instruction, except the values that it computes.
pub(crate) trait Declared: Copy {
    /// The vendor's name.
    fn name(&self) -> &'static str;

    fn pipe(&self, soc: &Soc) -> Pipe;

    /// How many of the chip's instructions it stands for.
    fn count(&self) -> u32;

    /// Whether a count or a length is zero, so that it does nothing.
    fn is_empty(&self) -> bool;

    /// Visits what the chip must have.
    fn needs(&self, soc: &Soc, visit: impl FnMut(Mnemonic, Form));

    fn fields(&self, visit: impl FnMut(Field));

    /// The rules beyond the fields' ranges, which already hold.
    fn rules(&self, soc: &Soc) -> Result<(), String>;

    /// Visits the bytes that it touches, sources first.
    fn accesses(&self, visit: impl FnMut(Access));

    /// An offset in UB that lacks an alignment which its accesses do not show, and that alignment.
    fn misaligned(&self) -> Option<(usize, usize)> {
        None
    }

    fn demand(&self) -> Demand;

    /// Its modes and types, each after a comma.
    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result;

    /// Whether each field holds its value.
    #[inline(always)]
    fn fits(&self) -> bool {
        let mut fits = true;
        self.fields(
            #[inline(always)]
            |Field { value, range: [least, most], .. }| fits &= least <= value && value <= most,
        );
        fits
    }
}

/// Declares [`Op`] with a variant for each instruction that moves or computes data.
macro_rules! ops {
    ($dollar:tt $($name:ident),*) => {
        /// Any instruction.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum Op {
            Set(Flag),
            Wait(Flag),
            /// Drains one pipe, or all of them if it names the scalar unit.
            Barrier(Pipe),
            Signal { after: Pipe, peers: Peers, id: u8 },
            Await { before: Pipe, id: u8 },
            $($name($name),)*
        }

        /// An instruction that moves or computes data.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[allow(missing_docs, reason = "each variant is its type")]
        pub enum DataOp { $($name($name),)* }

        $(
            impl From<$name> for Op {
                #[inline(always)]
                fn from(instruction: $name) -> Self {
                    Self::$name(instruction)
                }
            }

            impl From<$name> for DataOp {
                fn from(instruction: $name) -> Self {
                    Self::$name(instruction)
                }
            }
        )*

        /// Evaluates `$body` on the instruction inside an [`Op`] or a [`DataOp`].
        macro_rules! with_data {
            ($owner:ident, $op:expr, $it:ident => $body:expr $dollar(, $other:pat => $otherwise:expr)*) => {
                match $op {
                    $($owner::$name($it) => $body,)*
                    $dollar($other => $otherwise,)*
                }
            };
        }
        pub(crate) use with_data;
    };
}

ops!($ DataCopy, DataCopyPad, Nd2Nz, Dn2Nz, Fill, LoadData, LoadDataV2, LoadDataWithTranspose, LoadDataMx,
    Load3d, Mmad, Fixpipe, Vector, Transpose, Scalar);

impl Op {
    pub fn of(instruction: DataOp) -> Self {
        with_data!(DataOp, instruction, it => it.into())
    }

    /// Whether it moves or computes data, rather than orders what does.
    #[inline]
    pub fn has_data(&self) -> bool {
        use Op::{Await, Barrier, Set, Signal, Wait};
        !matches!(self, Set(_) | Wait(_) | Barrier(_) | Signal { .. } | Await { .. })
    }

    pub fn name(&self) -> &'static str {
        with_data!(Op, self, it => it.name(),
            Op::Set(_) => "SetFlag",
            Op::Wait(_) => "WaitFlag",
            Op::Barrier(_) => "PipeBarrier",
            Op::Signal { .. } => "CrossCoreSetFlag",
            Op::Await { .. } => "CrossCoreWaitFlag")
    }

    #[inline(always)]
    pub fn accesses(&self, visit: &mut dyn FnMut(Access)) {
        with_data!(Op, self, it => it.accesses(visit), _ => {})
    }

    /// How it uses the unit flag.
    #[inline(always)]
    pub fn unit(&self) -> UnitFlag {
        match self {
            Self::Mmad(Mmad { unit, .. }) | Self::Fixpipe(Fixpipe { unit, .. }) => *unit,
            _ => UnitFlag::Off,
        }
    }

    /// The part of L0C whose unit flags it obeys.
    pub fn units(&self) -> Option<Access> {
        match self {
            Self::Mmad(mmad) => Some(mmad.sums()),
            Self::Fixpipe(fixpipe) => Some(fixpipe.whole_fractals()),
            _ => None,
        }
    }

    /// Whether the program needs its result to go on.
    #[inline]
    pub fn is_answered(&self) -> bool {
        matches!(self, Self::Scalar(Scalar::Read { .. } | Scalar::GatheredCount))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        with_data!(Op, self, it => describe(it, f),
            Op::Set(flag) | Op::Wait(flag) => write!(f, " {flag}"),
            Op::Barrier(Pipe::Scalar) => write!(f, " ALL"),
            Op::Barrier(pipe) => write!(f, " {pipe}"),
            Op::Signal { after, peers, id } => write!(f, " #{id} to {peers:?} after {after}"),
            Op::Await { before, id } => write!(f, " #{id} before {before}"))
    }
}

/// As in ` ×8 L0A+0 ← L1+0, repeatTimes=4, srcStride=8`. Fields that are zero are left out.
fn describe(instruction: &impl Declared, f: &mut fmt::Formatter) -> fmt::Result {
    let (mut target, mut sources, mut fields) = (None, Vec::new(), String::new());
    instruction.accesses(|Access { at, usage, .. }| match usage {
        Use::Read => sources.push(at.to_string()),
        Use::Write | Use::Update | Use::Atomic(_) => drop(target.get_or_insert(at)),
    });
    instruction.fields(|Field { name, value, .. }| {
        if value != 0 {
            fields += &format!(", {name}={value}");
        }
    });
    if instruction.count() > 1 {
        write!(f, " ×{}", instruction.count())?;
    }
    if let Some(target) = target {
        write!(f, " {target}")?;
    }
    if !sources.is_empty() {
        write!(f, " ← {}", sources.join(", "))?;
    }
    f.write_str(&fields)?;
    instruction.modes(f)
}

/// Writes `, word` for each mode that is on.
fn switches(f: &mut fmt::Formatter, modes: &[(bool, &str)]) -> fmt::Result {
    modes.iter().filter(|(is_on, _)| *is_on).try_for_each(|(_, word)| write!(f, ", {word}"))
}

/// An instruction as a core has issued it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    pub pipe: Pipe,
    /// Whether a `PipeBarrier` of the vector unit comes before it. Only time depends on that.
    pub follows_barrier: bool,
    pub site: Site,
}
