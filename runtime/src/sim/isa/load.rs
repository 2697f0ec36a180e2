//! The 2-D loads, which move whole fractals and may transpose them.

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::soc::square_side;
use catlass_base::space::BLOCK;
use catlass_base::{FRACTAL, Pipe, Soc};

use super::copy::pipe_between;
use super::{
    Access, Address, Axis, Bursts, Declared, Demand, Field, Memory, Mnemonic, Number, Run, Stride,
    U8, U16, Use, fields, rule, switches,
};

/// The bytes of a fractal of A or B.
pub(crate) const FRACTAL_BYTES: usize = FRACTAL * BLOCK;

#[inline(always)]
fn fractals(count: u32) -> usize {
    count as usize * FRACTAL_BYTES
}

/// The step of a source that a loop walks upwards or downwards.
#[inline(always)]
fn source_step(bytes: usize, descends: bool) -> isize {
    if descends { -bytes.cast_signed() } else { bytes.cast_signed() }
}

/// What every transposing load comes down to. A square of narrow elements is several fractals, one
/// below the other; one of 32-bit elements is two, side by side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Squares {
    /// The first fractal of each square. The third stride is unused.
    pub first: Bursts,
    pub bits: usize,
    /// The bytes from one fractal of a square to its next, in the target and in the source.
    pub to_step: usize,
    pub from_step: usize,
}

impl Squares {
    /// The fractals in one square.
    #[inline(always)]
    pub fn fractals(&self) -> usize {
        square_side(self.bits).pow(2) * self.bits / (8 * FRACTAL_BYTES)
    }

    /// The source and the target.
    #[inline(always)]
    pub fn sides(&self) -> [Access; 2] {
        let (mut source, mut target) = (self.first.source(), self.first.target(Use::Write));
        source.axes[2] = Axis::new(self.fractals(), self.from_step);
        target.axes[2] = Axis::new(self.fractals(), self.to_step);
        [source, target]
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        let [source, target] = self.sides();
        visit(source);
        visit(target);
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.first.source().total_bytes() * self.fractals()
    }
}

/// Copies fractals at constant steps. It can transpose each, if its elements have 16 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadData {
    /// The target.
    pub to: Address,
    /// The source.
    pub from: Address,
    /// The elements' type.
    pub number: Number,
    /// The fractals of the source before the first.
    pub start_index: u32,
    /// The number of fractals.
    pub repeat_times: u32,
    /// The fractals from the start of one in the source to the start of the next.
    pub src_stride: u32,
    /// The fractals between two in the target.
    pub dst_gap: u32,
    /// Whether it transposes each fractal.
    pub if_transpose: bool,
    /// Whether it walks the source downwards, which the vendor calls `addrMode`.
    pub descends: bool,
    /// The loop that it stands for.
    pub run: Run,
}

impl LoadData {
    #[inline(always)]
    pub(crate) fn bursts(&self) -> Bursts {
        let repeats = Stride {
            count: self.repeat_times as usize,
            to: fractals(self.dst_gap) + FRACTAL_BYTES,
            from: source_step(fractals(self.src_stride), self.descends),
        };
        let from = self.from.plus(fractals(self.start_index));
        let strides = [repeats, self.run.stride(), Stride::ONE];
        Bursts { to: self.to, from, bytes: FRACTAL_BYTES, strides }
    }

    /// The fractals as squares, if it transposes.
    #[inline(always)]
    pub(crate) fn squares(&self) -> Option<Squares> {
        self.if_transpose.then(|| Squares {
            first: self.bursts(),
            bits: 16,
            to_step: 0,
            from_step: 0,
        })
    }
}

impl Declared for LoadData {
    fn name(&self) -> &'static str {
        "LoadData"
    }

    #[inline(always)]
    fn pipe(&self, _: &Soc) -> Pipe {
        pipe_between(self.from.memory, self.to.memory)
    }

    fn count(&self) -> u32 {
        self.run.count
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.repeat_times == 0 || self.run.count == 0
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::LoadData, Form::Path(self.from.memory, self.to.memory));
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "startIndex": self.start_index, 0..=U16;
            "repeatTimes": self.repeat_times, 0..=U8;
            "srcStride": self.src_stride, 0..=U16;
            "dstGap": self.dst_gap, 0..=U16;
        }
    }

    #[inline(always)]
    fn rules(&self, _: &Soc) -> Result<(), String> {
        let (number, is_from_l1) = (self.number, self.from.memory == Memory::L1);
        rule!(
            !self.if_transpose || (number.bits() == 16 && is_from_l1),
            "LoadData only transposes 16-bit types out of L1, and this is {number} out of {}",
            self.from.memory
        );
        rule!(number != Number::I4 || is_from_l1, "LoadData only moves i4 out of L1");
        rule!(!self.descends || self.to.memory == Memory::L1, "addrMode is only for GM to L1");
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        let bursts = self.bursts();
        visit(bursts.source());
        visit(bursts.target(Use::Write));
    }

    #[inline(always)]
    fn demand(&self) -> Demand {
        if self.from.memory == Memory::Global {
            return Demand::Transfer { by_rows: false };
        }
        let bytes = fractals(self.repeat_times) * self.run.count as usize;
        Demand::Bytes { into: self.to.memory, bytes, slowdown: 1.0 }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)?;
        switches(f, &[(self.if_transpose, "ifTranspose"), (self.descends, "addrMode=1")])
    }
}

/// Transposes squares from L1 to L0A or L0B. The fractals of a square follow each other in L1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadDataWithTranspose {
    /// The target.
    pub to: Address,
    /// The source.
    pub from: Address,
    /// The elements' type. A square has 64 × 64 of 4 bits, 32 × 32 of 8 bits, or else 16 × 16.
    pub number: Number,
    /// The squares of the source before the first.
    pub start_index: u32,
    /// The number of squares.
    pub repeat_times: u32,
    /// The squares from the start of one in the source to the start of the next.
    pub src_stride: u32,
    /// In the target, the fractals between the first of one square and the first of the next.
    pub dst_gap: u32,
    /// In the target, the fractals between two of one square.
    pub dst_frac_gap: u32,
    /// Whether it walks the source downwards, which the vendor calls `addrMode`.
    pub descends: bool,
    /// The loop that it stands for.
    pub run: Run,
}

impl LoadDataWithTranspose {
    #[inline(always)]
    pub(crate) fn squares(&self) -> Squares {
        let bits = self.number.bits();
        let square = self.number.bytes(square_side(bits).pow(2));
        let repeats = Stride {
            count: self.repeat_times as usize,
            to: fractals(self.dst_gap) + FRACTAL_BYTES,
            from: source_step(self.src_stride as usize * square, self.descends),
        };
        let from = self.from.plus(self.start_index as usize * square);
        let strides = [repeats, self.run.stride(), Stride::ONE];
        let first = Bursts { to: self.to, from, bytes: FRACTAL_BYTES, strides };
        let to_step = fractals(self.dst_frac_gap) + FRACTAL_BYTES;
        Squares { first, bits, to_step, from_step: FRACTAL_BYTES }
    }
}

impl Declared for LoadDataWithTranspose {
    fn name(&self) -> &'static str {
        "LoadDataWithTranspose"
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Mte1
    }

    fn count(&self) -> u32 {
        self.run.count
    }

    fn is_empty(&self) -> bool {
        self.repeat_times == 0 || self.run.count == 0
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::LoadDataWithTranspose, Form::Path(self.from.memory, self.to.memory));
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "startIndex": self.start_index, 0..=U16;
            "repeatTimes": self.repeat_times, 0..=U8;
            "srcStride": self.src_stride, 0..=U16;
            "dstGap": self.dst_gap, 0..=U16;
            "dstFracGap": self.dst_frac_gap, 0..=U16;
        }
    }

    #[inline(always)]
    fn rules(&self, _: &Soc) -> Result<(), String> {
        let (number, target) = (self.number, self.to.memory);
        let transposes = number.bits() <= 32 && (number != Number::I4 || target == Memory::L0b);
        rule!(transposes, "no load transposes {number} into {target}");
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, visit: impl FnMut(Access)) {
        self.squares().accesses(visit);
    }

    #[inline(always)]
    fn demand(&self) -> Demand {
        Demand::Bytes { into: self.to.memory, bytes: self.squares().bytes(), slowdown: 1.0 }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)?;
        switches(f, &[(self.descends, "addrMode=1")])
    }
}

/// Copies a rectangle of a zN matrix from L1 to L0A or L0B, and can transpose it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadDataV2 {
    /// The target.
    pub to: Address,
    /// The source.
    pub from: Address,
    /// The elements' type.
    pub number: Number,
    /// The fractals above the rectangle.
    pub m_start_position: u32,
    /// The strips to its left.
    pub k_start_position: u32,
    /// Its height in fractals.
    pub m_step: u32,
    /// Its width in strips.
    pub k_step: u32,
    /// The fractals from one strip of the source to the next.
    pub src_stride: u32,
    /// The fractals from one strip of the target to the next.
    pub dst_stride: u32,
    /// Whether it transposes the rectangle.
    pub if_transpose: bool,
}

impl LoadDataV2 {
    #[inline(always)]
    pub(crate) fn bursts(&self) -> Bursts {
        let (to_strip, from_strip) = (fractals(self.dst_stride), fractals(self.src_stride));
        let skipped = self.k_start_position as usize * from_strip + fractals(self.m_start_position);
        let strides = [Stride::new(self.k_step, to_strip, from_strip), Stride::ONE, Stride::ONE];
        Bursts { to: self.to, from: self.from.plus(skipped), bytes: fractals(self.m_step), strides }
    }

    /// The height of a square in fractals, and its width in strips.
    #[inline(always)]
    fn square(&self) -> [u32; 2] {
        let side = square_side(self.number.bits());
        [side / FRACTAL, side / self.number.per_block()].map(|count| count as u32)
    }

    /// The rectangle as squares, if it transposes.
    #[inline(always)]
    pub(crate) fn squares(&self) -> Option<Squares> {
        self.if_transpose.then(|| {
            let (to_strip, from_strip) = (fractals(self.dst_stride), fractals(self.src_stride));
            let [high, wide] = self.square();
            let strides = [
                Stride::new(self.k_step / wide, fractals(high), wide as usize * from_strip),
                Stride::new(self.m_step / high, wide as usize * to_strip, fractals(high)),
                Stride::ONE,
            ];
            let [to_step, from_step] =
                if wide > 1 { [to_strip, from_strip] } else { [FRACTAL_BYTES; 2] };
            let first = Bursts { bytes: FRACTAL_BYTES, strides, ..self.bursts() };
            Squares { first, bits: self.number.bits(), to_step, from_step }
        })
    }
}

impl Declared for LoadDataV2 {
    fn name(&self) -> &'static str {
        "LoadDataV2"
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Mte1
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        self.m_step == 0 || self.k_step == 0
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::LoadDataV2, Form::Path(self.from.memory, self.to.memory));
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "mStartPosition": self.m_start_position, 0..=U16;
            "kStartPosition": self.k_start_position, 0..=U16;
            "mStep": self.m_step, 0..=U8;
            "kStep": self.k_step, 0..=U8;
            "srcStride": self.src_stride, 0..=U16;
            "dstStride": self.dst_stride, 0..=U16;
        }
    }

    #[inline(always)]
    fn rules(&self, _: &Soc) -> Result<(), String> {
        rule!(self.number.bits() <= 32, "no load moves {}", self.number);
        let [high, wide] = if self.if_transpose { self.square() } else { [1, 1] };
        rule!(
            self.m_step.is_multiple_of(high) && self.k_step.is_multiple_of(wide),
            "to transpose {}, mStep is a multiple of {high} and kStep of {wide}",
            self.number
        );
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        if let Some(squares) = self.squares() {
            return squares.accesses(visit);
        }
        visit(self.bursts().source());
        visit(self.bursts().target(Use::Write));
    }

    #[inline(always)]
    fn demand(&self) -> Demand {
        let bytes = fractals(self.m_step) * self.k_step as usize;
        Demand::Bytes { into: self.to.memory, bytes, slowdown: 1.0 }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)?;
        switches(f, &[(self.if_transpose, "ifTranspose")])
    }
}
