//! The vocabulary of the chips' instruction sets: the words in which a SoC file lists what it has.

use std::fmt;

use crate::space::BLOCK;
use crate::{DType, Space};

/// The bytes at the end of UB that kernel calls use when they take several instructions. Ascend C
/// keeps the same bytes for its own calls.
pub const SCRATCH_BYTES: usize = 8 << 10;

/// Declares an enum whose variants are words of a SoC file.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident: $word:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "each variant is its word")]
        pub enum $name { $($variant,)* }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// How SoC files and reports spell it.
            pub const fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(self.word())
            }
        }
    };
}

words! {
    /// The type of an instruction's elements. There are more of these than tensors can have.
    Number {
        I4: "i4", I8: "i8", U8: "u8", I16: "i16", U16: "u16", I32: "i32", U32: "u32", I64: "i64",
        F8e4m3: "f8e4m3", F8e5m2: "f8e5m2", F16: "f16", Bf16: "bf16", F32: "f32",
        F4e2m1: "f4e2m1", E8m0: "e8m0",
    }
}

impl Number {
    /// How a tensor's type is stored.
    #[inline]
    pub const fn of(dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::F16,
            DType::Bf16 => Self::Bf16,
            DType::F32 | DType::Hf32 => Self::F32,
            DType::F8e4m3 => Self::F8e4m3,
            DType::F8e5m2 => Self::F8e5m2,
            DType::F4e2m1 => Self::F4e2m1,
            DType::E8m0 => Self::E8m0,
            DType::I8 => Self::I8,
            DType::I4 => Self::I4,
            DType::I32 => Self::I32,
            DType::I64 => Self::I64,
        }
    }

    /// The type of a tensor of these, if kernels compute in it.
    #[inline]
    pub const fn dtype(self) -> Option<DType> {
        Some(match self {
            Self::I4 => DType::I4,
            Self::I8 => DType::I8,
            Self::I32 => DType::I32,
            Self::F8e4m3 => DType::F8e4m3,
            Self::F8e5m2 => DType::F8e5m2,
            Self::F4e2m1 => DType::F4e2m1,
            Self::E8m0 => DType::E8m0,
            Self::F16 => DType::F16,
            Self::Bf16 => DType::Bf16,
            Self::F32 => DType::F32,
            Self::U8 | Self::I16 | Self::U16 | Self::U32 | Self::I64 => return None,
        })
    }

    /// The width of one element.
    #[inline]
    pub const fn bits(self) -> usize {
        match self {
            Self::I4 | Self::F4e2m1 => 4,
            Self::I8 | Self::U8 | Self::F8e4m3 | Self::F8e5m2 | Self::E8m0 => 8,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 => 64,
        }
    }

    /// The bytes that `count` elements take.
    #[inline]
    pub const fn bytes(self, count: usize) -> usize {
        (count * self.bits()).div_ceil(8)
    }

    /// The elements in one 32-byte block.
    #[inline]
    pub const fn per_block(self) -> usize {
        (BLOCK * 8) >> self.bits().trailing_zeros()
    }

    /// The least and the greatest value of an integer type, or `None` for a float.
    #[inline]
    pub const fn range(self) -> Option<[i64; 2]> {
        let largest = i64::MAX >> (64 - self.bits());
        match self {
            Self::I4 | Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some([!largest, largest]),
            Self::U8 | Self::U16 | Self::U32 => Some([0, 2 * largest + 1]),
            Self::F4e2m1
            | Self::E8m0
            | Self::F8e4m3
            | Self::F8e5m2
            | Self::F16
            | Self::Bf16
            | Self::F32 => None,
        }
    }
}

words! {
    /// What an address can point into: global memory, or one of a core's own buffers.
    Memory {
        Global: "GM", L1: "L1", L0a: "L0A", L0b: "L0B", L0c: "L0C", BiasTable: "BT",
        FixpipeBuffer: "FB", Ub: "UB", L0aMx: "L0A_MX", L0bMx: "L0B_MX",
    }
}

impl Memory {
    /// The memory that a kernel's buffer is.
    #[inline]
    pub const fn of(space: Space) -> Self {
        match space {
            Space::L1 => Self::L1,
            Space::L0a => Self::L0a,
            Space::L0b => Self::L0b,
            Space::L0c => Self::L0c,
            Space::BiasTable => Self::BiasTable,
            Space::Ub => Self::Ub,
            Space::L0aMx => Self::L0aMx,
            Space::L0bMx => Self::L0bMx,
        }
    }

    /// The bytes that an address is a multiple of, unless its instruction has another rule.
    #[inline]
    pub const fn alignment(self) -> usize {
        match self {
            Self::Global => 1,
            Self::L1 | Self::Ub | Self::L0aMx | Self::L0bMx => BLOCK,
            Self::BiasTable => 64,
            Self::FixpipeBuffer => 128,
            Self::L0a | Self::L0b => 512,
            Self::L0c => 1024,
        }
    }
}

/// One variant of an instruction, which a chip may have or lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A copy from one memory to another, written `GM>L1`.
    Path(Memory, Memory),
    /// Writing one memory.
    Place(Memory),
    /// From one type to another, written `f32>f16`.
    Conversion(Number, Number),
    /// Work on one type.
    Type(Number),
    /// The instruction has no variants. It is written `any`.
    Any,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(from, to) => write!(f, "{from}>{to}"),
            Self::Place(memory) => write!(f, "{memory}"),
            Self::Conversion(from, to) => write!(f, "{from}>{to}"),
            Self::Type(number) => write!(f, "{number}"),
            Self::Any => f.write_str("any"),
        }
    }
}

/// Which kind of [`Form`] an instruction's variants have.
#[derive(Clone, Copy)]
pub(crate) enum Varies {
    ByPath,
    ByPlace,
    ByConversion,
    ByType,
    Never,
}

/// What an element-wise instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    /// Its scalar.
    Scalar,
    /// The source `x`.
    One,
    /// `x` and its scalar.
    OneAndScalar,
    /// The sources `x` and `y`.
    Two,
    /// Its target, `x` and its scalar.
    TargetOneAndScalar,
    /// Its target, `x` and `y`.
    TargetAndTwo,
}

/// Declares each instruction's name and how it varies; and for an element-wise one, what it reads.
macro_rules! mnemonics {
    (
        $($varies:ident: $($name:ident),*;)*
        @math { $($(#[$doc:meta])* $math:ident: $reads:ident,)* }
    ) => {
        words! {
            /// An instruction, or a mode of one, that not every chip has. Most are named as in
            /// Ascend C; `socs/Ascend910B2.yaml` explains the others.
            Mnemonic { $($($name: stringify!($name),)*)* $($math: stringify!($math),)* }
        }

        impl Mnemonic {
            pub(crate) const fn varies(self) -> Varies {
                match self {
                    $($(Self::$name)|* => Varies::$varies,)*
                    $(Self::$math)|* => Varies::ByType,
                }
            }
        }

        /// The arithmetic of an element-wise vector instruction.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Math { $($(#[$doc])* $math,)* }

        impl Math {
            /// Every element-wise instruction.
            pub const ALL: &[Self] = &[$(Self::$math),*];

            /// Its name in a SoC file.
            #[inline]
            pub const fn mnemonic(self) -> Mnemonic {
                match self { $(Self::$math => Mnemonic::$math,)* }
            }

            /// Its operands.
            #[inline]
            pub const fn reads(self) -> Reads {
                match self { $(Self::$math => Reads::$reads,)* }
            }
        }
    };
}

mnemonics! {
    ByPath: DataCopy, DataCopyPad, Nd2Nz, LoadData, LoadDataV2, LoadDataWithTranspose, Load3Dv1,
        Load3Dv2, Fixpipe, Unload, Dn2Nz, LoadDataMx;
    ByPlace: Fill, FillStrided;
    ByConversion: FixpipeScaled, CastNone, CastRint, CastFloor, CastCeil, CastRound, CastTrunc, CastOdd;
    ByType: AtomicAdd, AtomicMax, AtomicMin, Compare, CompareScalar, Select, SelectScalar, SelectEach,
        PairReduce, BlockReduce, WholeReduce, Brcb, Gather, Gatherb, GatherMask, TransDataTo5HD;
    Never: DisableGemv, MmadMx, MaskCount, ReduceOrder;
    @math {
        /// The scalar.
        Duplicate: Scalar,
        /// `x`.
        Copy: One,
        /// `|x|`.
        Abs: One,
        /// `e^x`.
        Exp: One,
        /// `ln x`.
        Ln: One,
        /// `√x`.
        Sqrt: One,
        /// `1 / √x`.
        Rsqrt: One,
        /// `1 / x`.
        Reciprocal: One,
        /// `max(x, 0)`.
        Relu: One,
        /// The inverse of each bit.
        Not: One,
        /// `x + y`.
        Add: Two,
        /// `x - y`.
        Sub: Two,
        /// `x * y`.
        Mul: Two,
        /// `x / y`.
        Div: Two,
        /// The greater.
        Max: Two,
        /// The lesser.
        Min: Two,
        /// The bits that both have.
        And: Two,
        /// The bits that either has.
        Or: Two,
        /// `max(x + y, 0)`.
        AddRelu: Two,
        /// `max(x - y, 0)`.
        SubRelu: Two,
        /// `x` plus the scalar.
        Adds: OneAndScalar,
        /// `x` times the scalar.
        Muls: OneAndScalar,
        /// The greater of `x` and the scalar.
        Maxs: OneAndScalar,
        /// The lesser of `x` and the scalar.
        Mins: OneAndScalar,
        /// `x`, times the scalar where it is negative.
        LeakyRelu: OneAndScalar,
        /// `x` shifted left by the scalar.
        ShiftLeft: OneAndScalar,
        /// `x` shifted right by the scalar. A signed type keeps its sign.
        ShiftRight: OneAndScalar,
        /// The target, plus `x` times the scalar.
        Axpy: TargetOneAndScalar,
        /// The target, plus `x * y`.
        MulAddDst: TargetAndTwo,
        /// `x` times the target, plus `y`.
        FusedMulAdd: TargetAndTwo,
        /// The same, or 0 if that is negative.
        MulAddRelu: TargetAndTwo,
    }
}

/// How a cast rounds a value that its target cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The mode of an exact cast. An inexact one rounds as [`Rint`](Self::Rint) does.
    None,
    /// To the nearest, and a tie to the even one.
    Rint,
    /// Down.
    Floor,
    /// Up.
    Ceil,
    /// To the nearest, and a tie away from zero.
    Round,
    /// Towards zero.
    Trunc,
    /// To the neighbour whose last bit is set. A second rounding then gives what a single one would.
    Odd,
}

impl Rounding {
    /// Every mode.
    pub const ALL: &[Self] =
        &[Self::None, Self::Rint, Self::Floor, Self::Ceil, Self::Round, Self::Trunc, Self::Odd];

    /// The name in a SoC file of the cast that rounds this way.
    #[inline]
    pub const fn mnemonic(self) -> Mnemonic {
        match self {
            Self::None => Mnemonic::CastNone,
            Self::Rint => Mnemonic::CastRint,
            Self::Floor => Mnemonic::CastFloor,
            Self::Ceil => Mnemonic::CastCeil,
            Self::Round => Mnemonic::CastRound,
            Self::Trunc => Mnemonic::CastTrunc,
            Self::Odd => Mnemonic::CastOdd,
        }
    }
}
