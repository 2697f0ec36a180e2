//! Element types.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, text};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DType {
    /// IEEE single precision.
    F32,
    /// An `f32` that the cube may round to about half precision, to multiply it faster.
    Hf32,
    /// IEEE half precision.
    F16,
    /// bfloat16: the upper half of an `f32`.
    Bf16,
    /// An 8-bit float with four bits of exponent, and no infinity: `float8_e4m3fn`.
    F8e4m3,
    /// An 8-bit float with five bits of exponent: the upper half of an `f16`.
    F8e5m2,
    /// A signed 32-bit integer.
    I32,
    /// A signed 8-bit integer.
    I8,
    /// A signed 4-bit integer. Two share a byte, the first in its low half.
    I4,
}

impl DType {
    /// Every type.
    pub const ALL: &[DType] = &[
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::Hf32,
        Self::F8e4m3,
        Self::F8e5m2,
        Self::I8,
        Self::I4,
        Self::I32,
    ];

    /// The name in recipes, followed by the other names that people know it by.
    pub const fn names(self) -> &'static [&'static str] {
        match self {
            Self::F32 => &["f32", "fp32", "float", "float32", "single"],
            Self::F16 => &["f16", "fp16", "half", "float16"],
            Self::Bf16 => &["bf16", "bfloat16"],
            Self::Hf32 => &["hf32", "hfloat32"],
            Self::F8e4m3 => {
                &["f8e4m3", "fp8e4m3", "fp8e4m3fn", "float8e4m3", "float8e4m3fn", "e4m3"]
            }
            Self::F8e5m2 => &["f8e5m2", "fp8e5m2", "float8e5m2", "e5m2"],
            Self::I32 => &["i32", "int32", "s32"],
            Self::I8 => &["i8", "int8", "s8"],
            Self::I4 => &["i4", "int4", "s4"],
        }
    }

    /// The type that ONNX's `TensorProto.DataType` gives this number, if there is one here.
    pub const fn from_onnx(number: i64) -> Option<Self> {
        Some(match number {
            1 => Self::F32,
            3 => Self::I8,
            6 => Self::I32,
            10 => Self::F16,
            16 => Self::Bf16,
            17 => Self::F8e4m3,
            19 => Self::F8e5m2,
            22 => Self::I4,
            _ => return None,
        })
    }

    /// The width of one element.
    #[inline]
    pub const fn bits(self) -> usize {
        match self {
            Self::F32 | Self::Hf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::F8e4m3 | Self::F8e5m2 | Self::I8 => 8,
            Self::I4 => 4,
        }
    }

    /// The bytes that `count` elements take.
    #[inline]
    pub const fn bytes(self, count: usize) -> usize {
        count.saturating_mul(self.bits()).div_ceil(8)
    }

    /// The elements in one 32-byte block, which the vendor calls C0.
    #[inline]
    pub const fn per_block(self) -> usize {
        1 << (8 - self.bits().trailing_zeros())
    }

    /// The type in which the cube sums products of this type.
    #[inline]
    pub const fn accumulator(self) -> DType {
        if self.is_integer() { Self::I32 } else { Self::F32 }
    }

    /// The type that a product of this type has, unless another is asked for.
    #[inline]
    pub const fn product(self) -> DType {
        if self.bits() == 16 { self } else { self.accumulator() }
    }

    /// Whether it holds whole numbers only.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::I8 | Self::I4)
    }

    /// Whether it is one of the 8-bit floats.
    #[inline]
    pub const fn is_fp8(self) -> bool {
        matches!(self, Self::F8e4m3 | Self::F8e5m2)
    }

    /// The elements in one byte, or 1 if an element takes more.
    #[inline]
    pub const fn per_byte(self) -> usize {
        8_usize.div_ceil(self.bits())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Takes any of [`DType::names`], also as frameworks print it: `torch.bfloat16`, `DT_FLOAT16`,
    /// `<class 'numpy.float32'>`, `cutlass::half_t` or `f16_r`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let quoted = name.split('\'').nth(1).unwrap_or(name);
        let word = quoted.rsplit(['.', ':']).next().unwrap_or(quoted).trim().to_lowercase();
        let bare = ["dt_", "acl_"].iter().find_map(|it| word.strip_prefix(it)).unwrap_or(&word);
        let folded =
            text::fold(["_t", "_r"].iter().find_map(|it| bare.strip_suffix(it)).unwrap_or(bare));
        let found = Self::ALL.iter().find(|dtype| dtype.names().contains(&&*folded));
        found.copied().ok_or_else(|| Error::unknown("type", name, Self::ALL))
    }
}

impl Serialize for DType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for DType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
