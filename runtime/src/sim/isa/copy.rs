//! The copies that keep bytes in their order, and the fill.

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{DType, Pipe, Soc};

use super::{
    Access, Accumulate, Address, Atomic, Axis, Bursts, Declared, Demand, FRACTAL_BYTES, Field,
    Memory, Mnemonic, Number, Run, Stride, U12, U16, Use, fields, rule,
};

/// The largest pitch, in elements, of a copy of several lines to L1.
pub const MAX_PITCH: usize = U16 as usize;

/// The most rows of one copy to or from UB.
pub const MAX_ROWS: usize = U12 as usize;

/// The pipe of a copy between two memories.
#[inline(always)]
pub(super) fn pipe_between(from: Memory, to: Memory) -> Pipe {
    match (from, to) {
        (Memory::Global, _) => Pipe::Mte2,
        (Memory::Ub, Memory::Ub) => Pipe::Vector,
        (Memory::Ub, _) | (_, Memory::Global) => Pipe::Mte3,
        (_, Memory::FixpipeBuffer) => Pipe::Fixpipe,
        _ => Pipe::Mte1,
    }
}

/// Copies bursts of whole blocks. A gap runs from the end of one burst to the start of the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DataCopy {
    /// The target.
    pub to: Address,
    /// The source.
    pub from: Address,
    /// The number of bursts.
    pub block_count: u32,
    /// A burst's length in the source: in 32 B; in 64 B to the bias table; and in 128 B to FB.
    pub block_len: u32,
    /// In 32 B.
    pub src_gap: u32,
    /// In the unit of `block_len`.
    pub dst_gap: u32,
    /// To the bias table: the 16-bit float type that it widens to f32.
    pub widens: Option<DType>,
    /// The atomic mode.
    pub atomic: Accumulate,
    /// The loop that it stands for.
    pub run: Run,
}

impl DataCopy {
    /// Bursts of the source's length. Each is twice as long in the target if the copy widens.
    #[inline(always)]
    pub(crate) fn bursts(&self) -> Bursts {
        let unit = self.to.memory.alignment().max(BLOCK);
        let bytes = self.block_len as usize * unit;
        let to = self.widened(bytes) + self.dst_gap as usize * unit;
        let blocks = Stride::new(self.block_count, to, bytes + self.src_gap as usize * BLOCK);
        let strides = [blocks, self.run.stride(), Stride::ONE];
        Bursts { to: self.to, from: self.from, bytes, strides }
    }

    #[inline(always)]
    pub(crate) fn widened(&self, bytes: usize) -> usize {
        if self.widens.is_some() { 2 * bytes } else { bytes }
    }
}

impl Declared for DataCopy {
    fn name(&self) -> &'static str {
        "DataCopy"
    }

    #[inline(always)]
    fn pipe(&self, _: &Soc) -> Pipe {
        pipe_between(self.from.memory, self.to.memory)
    }

    fn count(&self) -> u32 {
        self.run.count
    }

    fn is_empty(&self) -> bool {
        [self.block_count, self.block_len, self.run.count].contains(&0)
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::DataCopy, Form::Path(self.from.memory, self.to.memory));
        self.atomic.needs(self.to.memory, visit);
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "blockCount": self.block_count, 0..=U12;
            "blockLen": self.block_len, 0..=U16;
            "srcGap": self.src_gap, 0..=U16;
            "dstGap": self.dst_gap, 0..=U16;
        }
    }

    fn rules(&self, soc: &Soc) -> Result<(), String> {
        if let Some(dtype) = self.widens {
            let takes = dtype.bits() == 16 && soc.takes_bias(dtype, DType::F32);
            rule!(takes && self.to.memory == Memory::BiasTable, "this copy cannot widen {dtype}");
        }
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        let bursts = self.bursts();
        visit(bursts.source());
        let target = bursts.target(self.atomic.usage(self.to.memory));
        visit(Access { bytes: self.widened(bursts.bytes), ..target });
    }

    fn demand(&self) -> Demand {
        let (from, to) = (self.from.memory, self.to.memory);
        let gap = match (from, to) {
            (Memory::Global, _) => self.src_gap,
            (_, Memory::Global) => self.dst_gap,
            (Memory::Ub, Memory::L1) => {
                let bursts = self.block_count as usize * self.run.count as usize;
                return Demand::Delivery { bursts, bytes: self.bursts().bytes };
            }
            _ => {
                let bytes = self.widened(self.bursts().source().total_bytes());
                return Demand::Bytes { into: to, bytes, slowdown: 1.0 };
            }
        };
        // In L1 a burst is a strip of fractals: one long run, as good as contiguous.
        Demand::Transfer { by_rows: gap > 0 && from != Memory::L1 && to != Memory::L1 }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.widens.map_or(Ok(()), |dtype| write!(f, ", {dtype} to f32"))?;
        write!(f, "{}", self.atomic)
    }
}

/// What a [`DataCopyPad`] puts around each burst in UB.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Padding {
    /// The bytes before the burst.
    pub left: u32,
    /// The bytes after it. More follow, up to a whole block.
    pub right: u32,
    /// One element, repeated to fill eight bytes. Without it, or with no bytes on either side, the
    /// padding is junk.
    pub value: Option<u64>,
}

/// Copies bursts of any length between global memory and UB, where each takes whole blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DataCopyPad {
    /// The target.
    pub to: Address,
    /// The source.
    pub from: Address,
    /// The number of bursts.
    pub block_count: u32,
    /// A burst's length in bytes.
    pub block_len: u32,
    /// The gap in the source: in bytes in global memory, and in 32 B in UB.
    pub src_stride: u32,
    /// The gap in the target, likewise.
    pub dst_stride: u32,
    /// On the way to UB, the padding.
    pub padding: Padding,
    /// The atomic mode.
    pub atomic: Accumulate,
    /// The loop that it stands for.
    pub run: Run,
}

impl DataCopyPad {
    /// The bytes that a burst takes in UB.
    #[inline(always)]
    pub(crate) fn padded_bytes(&self) -> usize {
        round_up(self.block_len as usize + (self.padding.left + self.padding.right) as usize, BLOCK)
    }

    /// The pattern that the padding gets, if it is not junk.
    pub(crate) fn fills_with(&self) -> Option<u64> {
        self.padding.value.filter(|_| self.padding.left + self.padding.right > 0)
    }

    /// The bursts, each at the start of its padding.
    #[inline(always)]
    pub(crate) fn bursts(&self) -> Bursts {
        let bytes = self.block_len as usize;
        let step = |at: Address, gap: u32| match at.memory {
            Memory::Global => bytes + gap as usize,
            _ => self.padded_bytes() + gap as usize * BLOCK,
        };
        let (to, from) = (step(self.to, self.dst_stride), step(self.from, self.src_stride));
        let strides = [Stride::new(self.block_count, to, from), self.run.stride(), Stride::ONE];
        Bursts { to: self.to, from: self.from, bytes, strides }
    }
}

impl Declared for DataCopyPad {
    fn name(&self) -> &'static str {
        "DataCopyPad"
    }

    #[inline(always)]
    fn pipe(&self, _: &Soc) -> Pipe {
        pipe_between(self.from.memory, self.to.memory)
    }

    fn count(&self) -> u32 {
        self.run.count
    }

    fn is_empty(&self) -> bool {
        [self.block_count, self.block_len, self.run.count].contains(&0)
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::DataCopyPad, Form::Path(self.from.memory, self.to.memory));
        self.atomic.needs(self.to.memory, visit);
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        let most_padding = if self.to.memory == Memory::Ub { BLOCK as u32 } else { 0 };
        fields! { visit;
            "blockCount": self.block_count, 0..=U12;
            "blockLen": self.block_len, 0..=2_097_151;
            "srcStride": self.src_stride, 0..=u32::MAX;
            "dstStride": self.dst_stride, 0..=u32::MAX;
            "leftPadding": self.padding.left, 0..=most_padding;
            "rightPadding": self.padding.right, 0..=most_padding;
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        let Accumulate(mode, number) = self.atomic;
        let is_whole = (self.block_len as usize).is_multiple_of(number.bytes(1));
        let is_plain = mode == Atomic::Off || self.to.memory != Memory::Global;
        rule!(is_plain || is_whole, "an atomic burst holds whole elements of {number}");
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        let bursts = self.bursts();
        visit(bursts.source());
        let bytes = if self.to.memory == Memory::Ub { self.padded_bytes() } else { bursts.bytes };
        visit(Access { bytes, ..bursts.target(self.atomic.usage(self.to.memory)) });
    }

    fn demand(&self) -> Demand {
        Demand::Transfer { by_rows: true }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fills_with().map_or(Ok(()), |value| write!(f, ", paddingValue={value:#x}"))?;
        write!(f, "{}", self.atomic)
    }
}

/// Copies row-major matrices from global memory to L1, where it scatters each row's blocks. It
/// fills a row's last block with zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nd2Nz {
    /// The target.
    pub to: Address,
    /// The source.
    pub from: Address,
    /// The elements' type.
    pub number: Number,
    /// The number of matrices.
    pub nd_num: u32,
    /// The rows of each.
    pub n_value: u32,
    /// The elements in a row.
    pub d_value: u32,
    /// The elements from one matrix of the source to the next.
    pub src_nd_matrix_stride: u32,
    /// The elements from one row of the source to the next.
    pub src_d_value: u32,
    /// In the target, the blocks from one block of a row to its next.
    pub dst_nz_c0_stride: u32,
    /// In the target, the blocks from one row to the next.
    pub dst_nz_n_stride: u32,
    /// In the target, the elements from one matrix to the next.
    pub dst_nz_matrix_stride: u32,
}

impl Nd2Nz {
    /// The rows, each at the place of its first block.
    #[inline(always)]
    pub(crate) fn rows(&self) -> Bursts {
        let bytes = |elements: u32| self.number.bytes(elements as usize);
        let row = self.dst_nz_n_stride as usize * BLOCK;
        let [to, from] = [self.dst_nz_matrix_stride, self.src_nd_matrix_stride].map(bytes);
        let strides = [
            Stride::new(self.n_value, row, bytes(self.src_d_value)),
            Stride::new(self.nd_num, to, from),
            Stride::ONE,
        ];
        Bursts { to: self.to, from: self.from, bytes: bytes(self.d_value), strides }
    }

    /// The bytes from one block of a row to its next.
    #[inline(always)]
    pub(crate) fn strip_bytes(&self) -> usize {
        self.dst_nz_c0_stride as usize * BLOCK
    }

    #[inline(always)]
    pub(crate) fn target(&self) -> Access {
        let rows = self.rows();
        let mut target = Access { bytes: BLOCK, ..rows.target(Use::Write) };
        target.axes[2] = Axis::new(rows.bytes.div_ceil(BLOCK), self.strip_bytes());
        target
    }
}

impl Declared for Nd2Nz {
    fn name(&self) -> &'static str {
        "Nd2Nz"
    }

    #[inline(always)]
    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Mte2
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        [self.nd_num, self.n_value, self.d_value].contains(&0)
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        visit(Mnemonic::Nd2Nz, Form::Path(self.from.memory, self.to.memory));
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        const MOST: u32 = 16384;
        fields! { visit;
            "ndNum": self.nd_num, 0..=U12;
            "nValue": self.n_value, 0..=MOST;
            "dValue": self.d_value, 0..=U16;
            "srcNdMatrixStride": self.src_nd_matrix_stride, 0..=U16;
            "srcDValue": self.src_d_value, 1..=U16;
            "dstNzC0Stride": self.dst_nz_c0_stride, 1..=MOST;
            "dstNzNStride": self.dst_nz_n_stride, 1..=MOST;
            "dstNzMatrixStride": self.dst_nz_matrix_stride, 0..=MOST;
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        visit(self.rows().source());
        visit(self.target());
    }

    fn demand(&self) -> Demand {
        Demand::Transfer { by_rows: true }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)
    }
}

/// Fills bursts of L1, L0A or L0B with a constant. A unit is 32 B in L1, and a fractal in L0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fill {
    /// The target.
    pub to: Address,
    /// The number of bursts.
    pub repeat_times: u32,
    /// The units in each.
    pub block_num: u32,
    /// The units between two.
    pub dst_gap: u32,
    /// One element, repeated to fill four bytes.
    pub value: u32,
}

impl Fill {
    #[inline(always)]
    pub(crate) fn target(&self) -> Access {
        let bytes = |units: u32| units as usize * self.to.memory.alignment();
        let bursts = Axis::new(self.repeat_times as usize, bytes(self.block_num + self.dst_gap));
        Access::new(self.to, bytes(self.block_num), Use::Write).along([bursts])
    }
}

impl Declared for Fill {
    fn name(&self) -> &'static str {
        "Fill"
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        if self.to.memory == Memory::L1 { Pipe::Mte2 } else { Pipe::Mte1 }
    }

    fn count(&self) -> u32 {
        1
    }

    fn is_empty(&self) -> bool {
        self.repeat_times == 0 || self.block_num == 0
    }

    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        let bytes = self.block_num as usize * self.to.memory.alignment();
        let is_plain = self.dst_gap == 0 && bytes == FRACTAL_BYTES;
        let mnemonic = if is_plain { Mnemonic::Fill } else { Mnemonic::FillStrided };
        visit(mnemonic, Form::Place(self.to.memory));
    }

    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "repeatTimes": self.repeat_times, 0..=32767;
            "blockNum": self.block_num, 0..=32767;
            "dstGap": self.dst_gap, 0..=32767;
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        Ok(())
    }

    fn accesses(&self, mut visit: impl FnMut(Access)) {
        visit(self.target());
    }

    fn demand(&self) -> Demand {
        Demand::Bytes { into: self.to.memory, bytes: self.target().total_bytes(), slowdown: 1.0 }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", initValue={:#x}", self.value)
    }
}
