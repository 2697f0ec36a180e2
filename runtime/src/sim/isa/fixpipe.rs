//! The way out of L0C, which converts, scales and reorders the sums.

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{FRACTAL, Pipe, Soc};

use super::{
    Access, Accumulate, Address, Axis, Declared, Demand, Field, Memory, Mnemonic, Number,
    SUMS_LINE, U12, U16, UnitFlag, Use, fields, rule, switches,
};

/// What the fixpipe applies on the way out of L0C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    Identity,
    /// `max(x, 0)`.
    Relu,
}

/// The layout that a [`Fixpipe`] writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    /// Row-major matrices.
    Nd {
        /// The number of matrices.
        nd_num: u32,
        /// The fractals from one in L0C to the next.
        src_nd_stride: u32,
        /// The elements from one in the target to the next.
        dst_nd_stride: u32,
    },
    /// Strips of 16 columns, or of 32 if the elements have 8 bits.
    Nz,
    /// Strips of 8 columns of f32: `isChannelSplit`.
    NzSplit,
    /// A column-major matrix.
    Dn,
}

impl Output {
    /// One row-major matrix.
    pub const ROWS: Self = Self::Nd { nd_num: 1, src_nd_stride: 0, dst_nd_stride: 0 };
}

/// What a [`Fixpipe`] multiplies the sums by.
///
/// A scale has 64 bits. Bits 31 to 13 are the upper bits of an f32. If bit 36 is set, an i32 is first
/// shifted right by one more than bits 35 to 32, into an i16. For an 8-bit integer result, bits 45 to 37
/// are an offset to add, and bit 46 says that the result is signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Nothing.
    None,
    /// One scale.
    Scalar(u64),
    /// A scale for each column, from this offset in FB.
    Columns(u32),
}

/// Some columns of the sums, and where they go.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub first_col: usize,
    pub cols: usize,
    /// The columns that are contiguous in the target.
    pub width: usize,
    /// Its axes are the rows, the groups of `width` columns, and the matrices.
    pub target: Access,
}

/// Copies a zN matrix of sums out of L0C. On a coupled core, the vector unit does this, to UB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fixpipe {
    /// The target.
    pub to: Address,
    /// The offset of the sums in L0C.
    pub from: u32,
    /// Their type: f32 or i32.
    pub sums: Number,
    /// The target's type.
    pub number: Number,
    /// The rows.
    pub m_size: u32,
    /// The columns.
    pub n_size: u32,
    /// The rows from one strip of the sums to the next.
    pub src_stride: u32,
    /// The target's pitch: in elements, or for strips in 32 B.
    pub dst_stride: u32,
    /// The target's layout.
    pub output: Output,
    /// The scale.
    pub scale: Scale,
    /// The activation.
    pub activation: Activation,
    /// The unit flag.
    pub unit: UnitFlag,
    /// Whether a float that is too large becomes the largest, and NaN becomes zero.
    pub saturates: bool,
    /// The atomic mode.
    pub atomic: Accumulate,
}

impl Fixpipe {
    /// The matrices in L0C.
    #[inline(always)]
    pub(crate) fn matrices(&self) -> Axis {
        match self.output {
            Output::Nd { nd_num, src_nd_stride, .. } => {
                Axis::new(nd_num as usize, src_nd_stride as usize * FRACTAL * SUMS_LINE)
            }
            Output::Nz | Output::NzSplit | Output::Dn => Axis::ONE,
        }
    }

    #[inline(always)]
    pub(crate) fn strip_bytes(&self) -> usize {
        self.src_stride as usize * SUMS_LINE
    }

    #[inline(always)]
    fn source(&self) -> Access {
        let strips = Axis::new((self.n_size as usize).div_ceil(FRACTAL), self.strip_bytes());
        let at = Address::new(Memory::L0c, self.from as usize);
        let sums = Access::new(at, self.m_size as usize * SUMS_LINE, Use::Read);
        sums.along([strips, self.matrices()]).aligned_to(SUMS_LINE)
    }

    /// The source, to the ends of its fractals.
    #[inline(always)]
    pub(crate) fn whole_fractals(&self) -> Access {
        let (source, fractal) = (self.source(), FRACTAL * SUMS_LINE);
        let into = source.at.offset % fractal;
        let at = Address { offset: source.at.offset - into, ..source.at };
        Access { at, bytes: round_up(into + source.bytes, fractal), ..source }
    }

    /// The target, in one piece; or in two, if its last strip is narrower than the others.
    #[inline(always)]
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Piece> + use<> {
        let (size, m, n) = (self.number.bytes(1), self.m_size as usize, self.n_size as usize);
        let (stride, usage) = (self.dst_stride as usize, self.atomic.usage(self.to.memory));
        let (width, group, matrices) = match self.output {
            Output::Nd { nd_num, dst_nd_stride, .. } => {
                (n, 0, Axis::new(nd_num as usize, dst_nd_stride as usize * size))
            }
            Output::Nz => (FRACTAL.max(self.number.per_block()), stride * BLOCK, Axis::ONE),
            Output::NzSplit => (self.number.per_block(), stride * BLOCK, Axis::ONE),
            Output::Dn => (1, stride * size, Axis::ONE),
        };
        let (to, is_nd) = (self.to, matches!(self.output, Output::Nd { .. }));
        let piece = move |first_col: usize, cols: usize, own_width: usize| {
            let rows = Axis::new(m, if is_nd { stride } else { own_width } * size);
            let at = to.plus(first_col / width * group);
            let target = Access::new(at, own_width * size, usage);
            let target = target.along([rows, Axis::new(cols / own_width, group), matrices]);
            let target = if is_nd { target } else { target.aligned_to(BLOCK) };
            Piece { first_col, cols, width: own_width, target }
        };
        let (whole, rest) = (n / width * width, n % width);
        let main = (whole > 0).then(|| piece(0, whole, width));
        main.into_iter().chain((rest > 0).then(|| piece(whole, rest, rest)))
    }

    fn layout_rules(&self, soc: &Soc) -> Result<(), String> {
        let (number, target, n) = (self.number, self.to.memory, self.n_size as usize);
        match self.output {
            Output::Nd { .. } => rule!(
                target != Memory::Ub || n.is_multiple_of(number.per_block()),
                "rows that go to UB are whole blocks, and nSize is {n}"
            ),
            Output::Nz => rule!(n.is_multiple_of(FRACTAL), "for NZ, nSize is a multiple of 16"),
            Output::NzSplit => rule!(
                number == Number::F32 && n.is_multiple_of(8) && self.unit == UnitFlag::Off,
                "only f32 is split into strips of 8, with an nSize that is a multiple of 8 and no unit flag"
            ),
            Output::Dn => {
                rule!(soc.fixpipe_transposes(), "{} does not store column-major", soc.name())
            }
        }
        // The chip that reaches UB has no such limit on the way to L1.
        let is_free = target != Memory::L1 || soc.fixpipe_reaches_ub();
        rule!(
            is_free || (self.output == Output::Nz && number.bits() <= 16),
            "only NZ of 8 or 16 bits goes to L1"
        );
        Ok(())
    }
}

impl Declared for Fixpipe {
    fn name(&self) -> &'static str {
        if self.to.memory == Memory::Ub && self.to.partner().is_none() {
            "Unload"
        } else {
            "Fixpipe"
        }
    }

    #[inline(always)]
    fn pipe(&self, soc: &Soc) -> Pipe {
        if soc.is_coupled() { Pipe::Vector } else { Pipe::Fixpipe }
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        self.m_size == 0 || self.n_size == 0 || self.matrices().count == 0
    }

    #[inline]
    fn needs(&self, soc: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        let path = Form::Path(Memory::L0c, self.to.memory);
        match self.to.partner() {
            Some(_) if soc.fixpipe_reaches_ub() => {}
            None if self.to.memory == Memory::Ub => visit(Mnemonic::Unload, path),
            _ => visit(Mnemonic::Fixpipe, path),
        }
        if self.scale != Scale::None {
            visit(Mnemonic::FixpipeScaled, Form::Conversion(self.sums, self.number));
        }
        self.atomic.needs(self.to.memory, visit);
    }

    #[inline]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        let most_rows = if matches!(self.output, Output::Nd { .. }) { 8192 } else { U16 };
        fields! { visit;
            "mSize": self.m_size, 0..=most_rows;
            "nSize": self.n_size, 0..=U12;
            "srcStride": self.src_stride, 0..=U16;
            "dstStride": self.dst_stride, 1..=u32::MAX;
        }
        if let Output::Nd { nd_num, src_nd_stride, dst_nd_stride } = self.output {
            fields! { visit;
                "ndNum": nd_num, 0..=U16;
                "srcNdStride": src_nd_stride, 0..=512;
                "dstNdStride": dst_nd_stride, 0..=U16;
            }
        }
    }

    fn rules(&self, soc: &Soc) -> Result<(), String> {
        let Self { sums, number, .. } = *self;
        rule!(matches!(sums, Number::F32 | Number::I32), "L0C holds f32 or i32, not {sums}");
        let converts = sums == number
            || (sums == Number::F32 && number.range().is_none() && soc.fixpipe_converts(number));
        match self.scale {
            Scale::None => rule!(
                converts,
                "the fixpipe of {} cannot turn {sums} into {number} without a scale",
                soc.name()
            ),
            Scale::Scalar(scale) => {
                let factor = f32::from_bits(scale as u32);
                rule!(factor == 0.0 || factor.is_normal(), "a scale cannot be {factor:e}");
            }
            Scale::Columns(_) => {}
        }
        rule!(self.unit == UnitFlag::Off || soc.has_unit_flag(), "{} has no unit flag", soc.name());
        self.layout_rules(soc)
    }

    #[inline]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        visit(self.source());
        if let Scale::Columns(offset) = self.scale {
            let at = Address::new(Memory::FixpipeBuffer, offset as usize);
            visit(Access::new(at, self.n_size as usize * size_of::<u64>(), Use::Read));
        }
        self.pieces().for_each(|piece| visit(piece.target));
    }

    fn demand(&self) -> Demand {
        match self.to.memory {
            Memory::Global => {
                Demand::Transfer { by_rows: matches!(self.output, Output::Nd { .. } | Output::Dn) }
            }
            _ => Demand::Drain { bytes: self.whole_fractals().total_bytes() },
        }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let layout = match self.output {
            Output::Nd { .. } => "ND",
            Output::Nz => "NZ",
            Output::NzSplit => "NZ with isChannelSplit",
            Output::Dn => "DN",
        };
        write!(f, ", {} to {} {layout}", self.sums, self.number)?;
        if let Scale::Scalar(scale) = self.scale {
            write!(f, ", deqScalar={scale:#x}")?;
        }
        let modes =
            [(self.activation == Activation::Relu, "reluEn"), (self.saturates, "saturating")];
        switches(f, &modes)?;
        write!(f, ", unit flag {:?}{}", self.unit, self.atomic)
    }
}
