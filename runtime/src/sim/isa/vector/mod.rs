//! The vector unit's instructions. Each repeat works on 256 bytes of its widest operand, under a mask.

mod lanes;
mod overlap;

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::{Pipe, Soc};

pub(crate) use self::lanes::{Lanes, Part, REPEAT_BYTES, first_lanes, set_lanes};
use super::{
    Access, Declared, Demand, Field, Math, Mnemonic, Number, Reads, Rounding, U8, U16, fields,
    rule, switches,
};

/// Where an operand's blocks lie in UB.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Blocks {
    /// The first block's offset.
    pub offset: u32,
    /// The blocks from one block of a repeat to its next.
    pub block_stride: u32,
    /// The blocks from one repeat to the next. For the target of a reduction, the unit is one
    /// repeat's results.
    pub repeat_stride: u32,
    /// The bytes from one instruction of a run to the next.
    pub step: u32,
}

/// Which elements an instruction works on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    /// In each repeat, those whose bit is set. The low word comes first.
    Bits([u64; 2]),
    /// The first so many, over as many repeats as that takes.
    Count(u32),
}

impl Mask {
    /// The elements whose bit is set.
    #[inline]
    pub const fn of(bits: u128) -> Self {
        Self::Bits([bits as u64, (bits >> 64) as u64])
    }
}

/// What a comparison asks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant is its operator")]
pub enum Relation {
    Lt,
    Gt,
    Eq,
    Le,
    Ge,
    Ne,
}

/// What a selection takes where its bit is clear, and which bits each repeat has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    /// Mode 0: `y`; and every repeat has the same bits.
    SameBits,
    /// Mode 1: the scalar; and each repeat has the next bits.
    Scalar,
    /// Mode 2: `y`; and each repeat has the next bits.
    Each,
}

/// How a reduction combines two elements. It combines neighbours, as a binary tree.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant is its operator")]
pub enum Fold {
    Sum,
    Max,
    Min,
}

/// What a whole repeat's maximum or minimum writes. An index is an integer of the element's width.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant lists its results")]
pub enum Results {
    ValueIndex,
    IndexValue,
    Value,
    Index,
    /// The sum of all repeats so far, added in their order.
    Running,
}

/// The elements that give one result of a reduction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    /// Two neighbours.
    Pair,
    /// A block. One with no element in the mask writes nothing.
    Block,
    /// A repeat.
    Repeat(Results),
}

/// Which elements a `GatherMask` keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    /// 1 and 2 keep the even and the odd ones, 3 to 6 one of every four, and 7 all.
    Fixed(u8),
    /// Those whose bit is set in `y`.
    Bits,
}

/// What a [`Vector`] instruction computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Element by element.
    Math(Math),
    /// Converts `x` to this type. From i32 to f16, it also multiplies by the scalar, an f16.
    Cast(Number, Rounding),
    /// Writes a bit for each element of `x` and `y`, contiguously. It ignores the mask.
    Compare(Relation),
    /// The same, for `x` and the scalar.
    CompareScalar(Relation),
    /// Takes `x` where a bit is set.
    Select {
        /// The mode.
        choice: Choice,
        /// The offset of the bits.
        bits: u32,
        /// The bytes from the bits of one instruction of a run to those of the next.
        step: u32,
    },
    /// Combines groups of elements, and writes the results contiguously.
    Reduce(Fold, Group),
    /// Fills each block with one of eight contiguous elements of `x`. It ignores the mask.
    Brcb,
    /// Takes each element from a table in UB. `x` has its offset in bytes, as contiguous u32.
    Gather {
        /// The table's offset.
        table: u32,
        /// The table's size. The chip has no such field; an offset past it is a hazard.
        bytes: u32,
    },
    /// The same for whole blocks, with eight offsets to a repeat. It ignores the mask.
    Gatherb {
        /// The table's offset.
        table: u32,
        /// The table's size.
        bytes: u32,
    },
    /// Writes the elements of `x` that a pattern keeps, contiguously.
    GatherMask(Pattern),
}

/// A vector instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    /// What it computes.
    pub operation: Operation,
    /// The type of its sources.
    pub number: Number,
    /// The target.
    pub to: Blocks,
    /// The first source.
    pub x: Blocks,
    /// The second source.
    pub y: Blocks,
    /// The bits of a scalar of the sources' type.
    pub scalar: u32,
    /// The mask.
    pub mask: Mask,
    /// The number of repeats, unless the mask is a count.
    pub repeat_times: u32,
    /// How many instructions it stands for.
    pub count: u32,
    /// Whether a result that is too large for a float of 16 or 8 bits becomes the largest, and NaN zero.
    pub saturates: bool,
}

impl Vector {
    #[inline]
    fn mnemonic(&self) -> Mnemonic {
        match self.operation {
            Operation::Math(math) => math.mnemonic(),
            Operation::Cast(_, rounding) => rounding.mnemonic(),
            Operation::Compare(_) => Mnemonic::Compare,
            Operation::CompareScalar(_) => Mnemonic::CompareScalar,
            Operation::Select { choice: Choice::SameBits, .. } => Mnemonic::Select,
            Operation::Select { choice: Choice::Scalar, .. } => Mnemonic::SelectScalar,
            Operation::Select { choice: Choice::Each, .. } => Mnemonic::SelectEach,
            Operation::Reduce(_, Group::Pair) => Mnemonic::PairReduce,
            Operation::Reduce(_, Group::Block) => Mnemonic::BlockReduce,
            Operation::Reduce(_, Group::Repeat(_)) => Mnemonic::WholeReduce,
            Operation::Brcb => Mnemonic::Brcb,
            Operation::Gather { .. } => Mnemonic::Gather,
            Operation::Gatherb { .. } => Mnemonic::Gatherb,
            Operation::GatherMask(_) => Mnemonic::GatherMask,
        }
    }

    /// Whether it takes `x` and `y` as blocks, and whether it takes its scalar.
    #[inline]
    pub(crate) fn takes(&self) -> [bool; 3] {
        match self.operation {
            Operation::Math(math) => match math.reads() {
                Reads::Scalar => [false, false, true],
                Reads::One => [true, false, false],
                Reads::OneAndScalar | Reads::TargetOneAndScalar => [true, false, true],
                Reads::Two | Reads::TargetAndTwo => [true, true, false],
            },
            Operation::Cast(to, _) => {
                [true, false, (self.number, to) == (Number::I32, Number::F16)]
            }
            Operation::CompareScalar(_) | Operation::Select { choice: Choice::Scalar, .. } => {
                [true, false, true]
            }
            Operation::Compare(_) | Operation::Select { .. } => [true, true, false],
            Operation::Reduce(..) | Operation::GatherMask(_) => [true, false, false],
            Operation::Brcb | Operation::Gather { .. } | Operation::Gatherb { .. } => [false; 3],
        }
    }

    fn operation_rules(&self) -> Result<(), String> {
        let (number, is_counted) = (self.number, matches!(self.mask, Mask::Count(_)));
        match self.operation {
            Operation::Math(Math::ShiftLeft | Math::ShiftRight) => rule!(
                self.scalar as usize <= number.bits(),
                "a shift of {number} is by 0 to {} bits",
                number.bits()
            ),
            Operation::Math(_) => rule!([16, 32].contains(&number.bits()), "it has no {number}"),
            Operation::Cast(to, _) if number.bits().min(to.bits()) == 4 => {
                const EVEN: u128 = u128::MAX / 3;
                let mut masks = self.parts().map(|part| part.mask);
                let is_paired = masks.all(|mask| mask & EVEN == (mask >> 1) & EVEN);
                rule!(is_paired, "the mask takes both halves of a byte, or neither");
            }
            Operation::Compare(relation) | Operation::CompareScalar(relation) => rule!(
                number != Number::I32 || relation == Relation::Eq,
                "i32 is only compared for equality"
            ),
            Operation::Reduce(fold, Group::Pair) => {
                rule!(fold == Fold::Sum, "pairs are only added")
            }
            Operation::Reduce(fold, Group::Repeat(Results::Running)) => rule!(
                fold == Fold::Sum && self.to.repeat_stride == 0 && self.count == 1,
                "only a sum runs over the repeats, and into one element"
            ),
            Operation::Reduce(Fold::Sum, Group::Repeat(results)) => {
                rule!(results == Results::Value, "a sum has no index")
            }
            Operation::Brcb => {
                rule!(
                    self.to.block_stride > 0 && !is_counted,
                    "Brcb takes repeats, and no stride of 0"
                )
            }
            Operation::Gatherb { .. } => rule!(!is_counted, "Gatherb takes repeats"),
            Operation::GatherMask(Pattern::Fixed(pattern)) => {
                rule!((1..=7).contains(&pattern), "the fixed patterns are 1 to 7")
            }
            Operation::Cast(..)
            | Operation::Select { .. }
            | Operation::Reduce(..)
            | Operation::Gather { .. }
            | Operation::GatherMask(Pattern::Bits) => {}
        }
        Ok(())
    }
}

impl Declared for Vector {
    fn name(&self) -> &'static str {
        self.mnemonic().word()
    }

    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Vector
    }

    fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.count == 0 || self.parts().next().is_none()
    }

    #[inline]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        let form = match self.operation {
            Operation::Cast(to, _) => Form::Conversion(self.number, to),
            _ => Form::Type(self.number),
        };
        visit(self.mnemonic(), form);
        if let Mask::Count(_) = self.mask {
            visit(Mnemonic::MaskCount, Form::Any);
        }
        if let Operation::Reduce(Fold::Max | Fold::Min, Group::Repeat(results)) = self.operation
            && results != Results::ValueIndex
        {
            visit(Mnemonic::ReduceOrder, Form::Any);
        }
    }

    #[inline]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        let [has_x, has_y, _] = self.takes();
        let [block, repeat] = match self.operation {
            Operation::Math(_) | Operation::Cast(..) | Operation::CompareScalar(_) if !has_y => {
                [U16, U8]
            }
            Operation::Reduce(..) | Operation::Brcb => [U16, U16],
            Operation::Gather { .. } | Operation::Gatherb { .. } | Operation::GatherMask(_) => {
                [U8, U16]
            }
            _ => [U8, U8],
        };
        let most_repeats =
            if matches!(self.operation, Operation::GatherMask(_)) { U16 } else { U8 };
        fields! { visit;
            "repeatTimes": self.repeat_times, 0..=most_repeats;
            "dstBlkStride": self.to.block_stride, 0..=block;
            "dstRepStride": self.to.repeat_stride, 0..=repeat;
        }
        if has_x {
            fields! { visit;
                "src0BlkStride": self.x.block_stride, 0..=block;
                "src0RepStride": self.x.repeat_stride, 0..=repeat;
            }
        }
        if has_y || self.operation == Operation::GatherMask(Pattern::Bits) {
            fields! { visit;
                "src1BlkStride": self.y.block_stride, 0..=U8;
                "src1RepStride": self.y.repeat_stride, 0..=U8;
            }
        }
    }

    fn rules(&self, _: &Soc) -> Result<(), String> {
        let lanes = self.lanes();
        rule!(lanes <= 128, "a repeat has at most 128 elements, so not {}", self.number);
        self.operation_rules()?;
        self.overlap_rule()
    }

    #[inline]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        self.table().into_iter().for_each(&mut visit);
        for part in self.parts() {
            self.sources(part.mask).iter().flatten().for_each(|it| it.accesses(part, &mut visit));
        }
        self.parts().for_each(|part| self.target(part.mask).accesses(part, &mut visit));
    }

    #[inline]
    fn misaligned(&self) -> Option<(usize, usize)> {
        let mut operands = self.sources(1).into_iter().flatten().chain([self.target(1)]);
        operands.find_map(|lanes| Some((lanes.offset, lanes.missed_alignment()?)))
    }

    /// The rates are those of the vendor's table of theoretical performance.
    fn demand(&self) -> Demand {
        const REDUCTION_CYCLES: f64 = 7.0;
        const GATHERED_PER_CYCLE: f64 = 5.0;
        let (repeats, lanes) = (self.parts().map(|it| it.repeats * it.count).sum(), self.lanes());
        let cycles = match self.operation {
            Operation::Math(Math::Exp | Math::Ln | Math::Sqrt | Math::Div) => {
                return Demand::SlowRepeats { repeats, lanes };
            }
            Operation::Reduce(_, Group::Repeat(_)) => REDUCTION_CYCLES,
            Operation::Reduce(_, Group::Block) if self.number == Number::F16 => REDUCTION_CYCLES,
            Operation::Gather { .. } => lanes as f64 / GATHERED_PER_CYCLE,
            _ => 1.0,
        };
        Demand::Repeats(repeats as f64 * cycles)
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {}", self.number)?;
        match self.operation {
            Operation::Cast(to, _) => write!(f, " to {to}")?,
            Operation::Compare(it) | Operation::CompareScalar(it) => write!(f, ", {it:?}")?,
            Operation::Reduce(fold, Group::Repeat(results)) => {
                write!(f, ", {fold:?}, {results:?}")?
            }
            Operation::Reduce(fold, _) => write!(f, ", {fold:?}")?,
            Operation::GatherMask(pattern) => write!(f, ", {pattern:?}")?,
            _ => {}
        }
        if self.takes()[2] {
            write!(f, ", scalar={:#x}", self.scalar)?;
        }
        match self.mask {
            Mask::Count(count) => write!(f, ", count={count}")?,
            Mask::Bits([low, high]) => match u128::from(high) << 64 | u128::from(low) {
                bits if bits & bits.wrapping_add(1) == 0 => {
                    write!(f, ", mask={}", bits.count_ones())?
                }
                bits => write!(f, ", mask={bits:#x}")?,
            },
        }
        switches(f, &[(self.saturates, "saturating")])
    }
}
