//! Element types.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, text};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DType {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// bfloat16: the upper half of an `f32`.
    Bf16,
}

impl DType {
    /// Every type.
    pub const ALL: &[DType] = &[Self::F16, Self::Bf16, Self::F32];

    /// The name in recipes, followed by the other names that people know it by.
    pub const fn names(self) -> &'static [&'static str] {
        match self {
            Self::F32 => &["f32", "fp32", "float", "float32", "single"],
            Self::F16 => &["f16", "fp16", "half", "float16"],
            Self::Bf16 => &["bf16", "bfloat16"],
        }
    }

    /// The width of one element.
    pub const fn bits(self) -> usize {
        match self {
            Self::F32 => 32,
            Self::F16 | Self::Bf16 => 16,
        }
    }

    /// The bytes that `count` elements take.
    pub const fn bytes(self, count: usize) -> usize {
        count.saturating_mul(self.bits()).div_ceil(8)
    }

    /// The elements in one 32-byte block, which the vendor calls C0.
    pub const fn per_block(self) -> usize {
        1 << (8 - self.bits().trailing_zeros())
    }

    /// The type in which the cube sums products of this type.
    pub const fn accumulator(self) -> DType {
        Self::F32
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let folded = text::fold(name);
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
