//! Where in UB each element of a vector instruction's operands lies.

use catlass_base::space::BLOCK;

use super::{Blocks, Choice, Group, Mask, Operation, Pattern, Results, Vector};
use crate::sim::isa::{Access, Address, Axis, Memory, Reads, Use};

/// The bytes of the widest operand in one repeat.
pub(crate) const REPEAT_BYTES: usize = 256;
const REPEAT_BLOCKS: usize = REPEAT_BYTES / BLOCK;

/// The mask of the first `count` lanes.
#[inline(always)]
pub(crate) const fn first_lanes(count: usize) -> u128 {
    if count >= 128 { u128::MAX } else { (1 << count) - 1 }
}

/// The lanes in a mask, lowest first.
pub(crate) fn set_lanes(mask: u128) -> impl Iterator<Item = usize> {
    let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    masks.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as usize)
}

/// Consecutive repeats under one mask, in each of a run's `count` instructions.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub mask: u128,
    pub first: usize,
    pub repeats: usize,
    pub count: usize,
}

/// One operand of a repeat: elements of `bits` bits, which fill one block after another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Lanes {
    pub offset: usize,
    /// The bytes from one block to the next, from one repeat to the next, and from one
    /// instruction of a run to the next.
    pub block: usize,
    pub repeat: usize,
    pub step: usize,
    pub bits: usize,
    /// The elements that the instruction touches.
    pub mask: u128,
    pub usage: Use,
    alignment: usize,
}

impl Lanes {
    #[inline(always)]
    fn strided(blocks: Blocks, bits: usize, mask: u128, usage: Use) -> Self {
        let [block, repeat] =
            [blocks.block_stride, blocks.repeat_stride].map(|stride| stride as usize * BLOCK);
        let (offset, step) = (blocks.offset as usize, blocks.step as usize);
        Self { offset, block, repeat, step, bits, mask, usage, alignment: BLOCK }
    }

    /// The same elements with no gaps between blocks, and `repeat` bytes from one repeat to the next.
    #[inline(always)]
    fn packed(self, repeat: usize) -> Self {
        Self { block: BLOCK, repeat, ..self }
    }

    pub fn with_mask(self, mask: u128) -> Self {
        Self { mask, ..self }
    }

    /// The offset of a repeat's first block.
    #[inline(always)]
    pub fn start(&self, instruction: usize, repeat: usize) -> usize {
        self.offset + instruction * self.step + repeat * self.repeat
    }

    /// The offset of a byte of a repeat, from its first block.
    #[inline(always)]
    pub fn place(&self, byte: usize) -> usize {
        byte / BLOCK * self.block + byte % BLOCK
    }

    /// The bytes of a repeat, up to the last element in the mask.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        ((128 - self.mask.leading_zeros() as usize) * self.bits).div_ceil(8)
    }

    /// Whether the mask has the first elements, and they are contiguous.
    #[inline(always)]
    pub fn is_one_run(&self) -> bool {
        self.mask & self.mask.wrapping_add(1) == 0 && (self.block == BLOCK || self.bytes() <= BLOCK)
    }

    /// Visits the bytes of a repeat that the mask has, as the first byte of a run, its length, and
    /// the number of consecutive blocks that have the same run.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize, usize)) {
        if self.is_one_run() {
            return visit(0, self.bytes(), 1);
        }
        let (width, blocks) = ((8 * BLOCK / self.bits).min(128), self.bytes().div_ceil(BLOCK));
        let of_block = |block: usize| (self.mask >> (block * width)) & first_lanes(width);
        let mut block = 0;
        while block < blocks {
            let mut lanes = of_block(block);
            let alike = (block..blocks).take_while(|&other| of_block(other) == lanes).count();
            while lanes != 0 {
                let first = lanes.trailing_zeros() as usize;
                let end = first + (lanes >> first).trailing_ones() as usize;
                let (start, stop) = (first * self.bits / 8, (end * self.bits).div_ceil(8));
                visit(block * BLOCK + start, stop - start, alike);
                lanes &= !first_lanes(end);
            }
            block += alike;
        }
    }

    /// Visits what the operand touches in a part.
    #[inline]
    pub fn accesses(&self, part: Part, mut visit: impl FnMut(Access)) {
        let (repeats, run) =
            (Axis::new(part.repeats, self.repeat), Axis::new(part.count, self.step));
        self.for_each_run(|byte, bytes, blocks| {
            let at = Address::new(Memory::Ub, self.start(0, part.first) + self.place(byte));
            let access = Access::new(at, bytes, self.usage).aligned_to(1);
            visit(access.along([Axis::new(blocks, self.block), repeats, run]));
        });
    }

    /// The alignment that the address of some instruction of a run lacks.
    #[inline(always)]
    pub fn missed_alignment(&self) -> Option<usize> {
        ((self.offset | self.step) & (self.alignment - 1) != 0).then_some(self.alignment)
    }
}

impl Vector {
    /// The elements in one repeat.
    #[inline(always)]
    pub(crate) fn lanes(&self) -> usize {
        let target = if let Operation::Cast(to, _) = self.operation { to } else { self.number };
        (8 * REPEAT_BYTES) >> self.number.bits().max(target.bits()).trailing_zeros()
    }

    /// Its repeats. A count gives whole ones, and then one for the rest.
    #[inline(always)]
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        use Operation::{Brcb, Compare, CompareScalar, Gatherb};
        let (lanes, count) = (self.lanes(), self.count as usize);
        let ignores_mask =
            matches!(self.operation, Compare(_) | CompareScalar(_) | Brcb | Gatherb { .. });
        let (mask, repeats, rest) = match self.mask {
            Mask::Bits([low, high]) => {
                (u128::from(high) << 64 | u128::from(low), self.repeat_times as usize, 0)
            }
            Mask::Count(total) => (u128::MAX, total as usize / lanes, total as usize % lanes),
        };
        let mask = if ignores_mask { u128::MAX } else { mask } & first_lanes(lanes);
        let rest = if ignores_mask { 0 } else { first_lanes(rest) };
        let parts = [
            Part { mask, first: 0, repeats, count },
            Part { mask: rest, first: repeats, repeats: 1, count },
        ];
        parts.into_iter().filter(|part| part.mask != 0 && part.repeats > 0)
    }

    /// `x`, `y`, and the bits that choose among their elements.
    #[inline]
    pub(crate) fn sources(&self, mask: u128) -> [Option<Lanes>; 3] {
        let (bits, lanes, [has_x, has_y, _]) = (self.number.bits(), self.lanes(), self.takes());
        let read = |blocks, bits, mask| Lanes::strided(blocks, bits, mask, Use::Read);
        let list = |bits: usize, count: usize, mask: u128| {
            Some(read(self.x, bits, mask & first_lanes(count)).packed(count * bits / 8))
        };
        let x = match self.operation {
            Operation::Brcb => list(bits, REPEAT_BLOCKS, mask),
            Operation::Gather { .. } => list(32, lanes, mask),
            Operation::Gatherb { .. } => list(32, REPEAT_BLOCKS, mask),
            _ => has_x.then(|| read(self.x, bits, mask)),
        };
        let choices = match self.operation {
            Operation::Select { choice, bits: offset, step } => {
                let repeat = if choice == Choice::SameBits { 0 } else { lanes / 8 };
                Some(read(Blocks { offset, step, ..self.y }, 1, mask).packed(repeat))
            }
            Operation::GatherMask(Pattern::Bits) => {
                Some(read(self.y, 1, mask).packed(self.y.repeat_stride as usize * BLOCK))
            }
            _ => None,
        };
        [x, has_y.then(|| read(self.y, bits, mask)), choices]
    }

    /// The target. That of a `GatherMask` is the most that its pattern can keep.
    #[inline]
    pub(crate) fn target(&self, mask: u128) -> Lanes {
        let (bits, lanes) = (self.number.bits(), self.lanes());
        let write = |bits, mask| Lanes::strided(self.to, bits, mask, Use::Write);
        let results = |count: usize, mask: u128| {
            let unit = count * bits / 8;
            let packed = write(bits, mask).packed(self.to.repeat_stride as usize * unit);
            Lanes { alignment: unit.min(BLOCK), ..packed }
        };
        let of_groups = |size: usize| {
            let has_any = |group: &usize| (mask >> (group * size)) & first_lanes(size) != 0;
            results(lanes / size, (0..lanes / size).filter(has_any).map(|group| 1 << group).sum())
        };
        match self.operation {
            Operation::Math(math) => match math.reads() {
                Reads::TargetOneAndScalar | Reads::TargetAndTwo => {
                    Lanes { usage: Use::Update, ..write(bits, mask) }
                }
                Reads::Scalar | Reads::One | Reads::OneAndScalar | Reads::Two => write(bits, mask),
            },
            Operation::Cast(to, _) => write(to.bits(), mask),
            Operation::Compare(_) | Operation::CompareScalar(_) => write(1, mask).packed(lanes / 8),
            Operation::Select { .. } | Operation::Brcb | Operation::Gatherb { .. } => {
                write(bits, mask)
            }
            Operation::Gather { .. } => Lanes { block: BLOCK, ..write(bits, mask) },
            Operation::Reduce(_, Group::Pair) => of_groups(2),
            Operation::Reduce(_, Group::Block) => of_groups(lanes / REPEAT_BLOCKS),
            Operation::Reduce(_, Group::Repeat(Results::Value | Results::Running)) => results(1, 1),
            Operation::Reduce(_, Group::Repeat(Results::Index)) => {
                results(32 / bits, first_lanes(32 / bits))
            }
            Operation::Reduce(_, Group::Repeat(Results::ValueIndex | Results::IndexValue)) => {
                results(2, 3)
            }
            Operation::GatherMask(pattern) => {
                let kept = |mask: u128| (mask & pattern.most()).count_ones() as usize;
                let whole = self.parts().next().map_or(0, |part| kept(part.mask));
                write(bits, first_lanes(kept(mask))).packed(whole * bits / 8)
            }
        }
    }

    /// The table that a gather may read anywhere in.
    #[inline]
    pub(crate) fn table(&self) -> Option<Access> {
        let (Operation::Gather { table, bytes } | Operation::Gatherb { table, bytes }) =
            self.operation
        else {
            return None;
        };
        let table =
            Access::new(Address::new(Memory::Ub, table as usize), bytes as usize, Use::Read);
        Some(table.aligned_to(self.number.bytes(1)))
    }
}

impl Pattern {
    /// The lanes that it may keep.
    pub(crate) fn most(self) -> u128 {
        match self {
            Self::Fixed(pattern @ 1..=2) => (u128::MAX / 0x3) << (pattern - 1),
            Self::Fixed(pattern @ 3..=6) => (u128::MAX / 0xf) << (pattern - 3),
            Self::Fixed(_) | Self::Bits => u128::MAX,
        }
    }
}
