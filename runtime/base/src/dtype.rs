//! Element types.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, text};

/// Each line gives a type's variant, its width, its largest finite value if it is a float, its
/// number in ONNX, and its names. To add a type, start here: the compiler then points at the rest.
macro_rules! dtypes {
    ($($(#[$doc:meta])* $variant:ident: $bits:literal, $largest:expr, $onnx:expr, $names:expr;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum DType {
            $($(#[$doc])* $variant,)*
        }

        impl DType {
            /// Every type.
            pub const ALL: &[DType] = &[$(Self::$variant),*];

            /// The type's name in recipes, followed by its other common names.
            pub const fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &$names,)*
                }
            }

            /// The width of one element.
            #[inline]
            pub const fn bits(self) -> usize {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }

            /// The largest finite value of a float type, or `None` for an integer type.
            #[inline]
            pub const fn largest_float(self) -> Option<f32> {
                match self {
                    $(Self::$variant => $largest,)*
                }
            }

            /// The type that has this number in ONNX's `TensorProto.DataType`, if there is one.
            pub const fn from_onnx(number: i64) -> Option<Self> {
                $(if let Some::<i64>(own) = $onnx && own == number {
                    return Some(Self::$variant);
                })*
                None
            }
        }
    };
}

dtypes! {
    /// IEEE half precision.
    F16: 16, Some(65504.0), Some(10), ["f16", "fp16", "half", "float16"];
    /// bfloat16: the upper half of an `f32`.
    Bf16: 16, Some(f32::from_bits(0x7f7f_0000)), Some(16), ["bf16", "bfloat16"];
    /// IEEE single precision.
    F32: 32, Some(f32::MAX), Some(1), ["f32", "fp32", "float", "float32", "single"];
    /// An `f32` that the cube may round to about half precision, to multiply it faster.
    Hf32: 32, Some(f32::MAX), None, ["hf32", "hfloat32"];
    /// An 8-bit float with four bits of exponent, and no infinity: `float8_e4m3fn`.
    F8e4m3: 8, Some(448.0), Some(17),
        ["f8e4m3", "fp8e4m3", "fp8e4m3fn", "float8e4m3", "float8e4m3fn", "e4m3"];
    /// An 8-bit float with five bits of exponent: the upper half of an `f16`.
    F8e5m2: 8, Some(57344.0), Some(19), ["f8e5m2", "fp8e5m2", "float8e5m2", "e5m2"];
    /// A signed 8-bit integer.
    I8: 8, None, Some(3), ["i8", "int8", "s8"];
    /// A signed 4-bit integer. Two share a byte, the first in its low half.
    I4: 4, None, Some(22), ["i4", "int4", "s4"];
    /// A signed 32-bit integer.
    I32: 32, None, Some(6), ["i32", "int32", "s32"];
    /// A 4-bit float with two bits of exponent, and neither infinity nor NaN. Two share a byte, as `i4` does.
    F4e2m1: 4, Some(6.0), None, ["f4e2m1", "fp4", "fp4e2m1", "float4e2m1", "float4e2m1fn", "e2m1"];
    /// A power of two in 8 bits. It only serves as the scale of a microscaling (MX) block.
    E8m0: 8, Some(f32::from_bits(0x7f00_0000)), None,
        ["e8m0", "f8e8m0", "fp8e8m0", "float8e8m0", "float8e8m0fnu", "ue8m0"];
    /// A signed 64-bit integer. It only serves as an index, such as an entry of a group list.
    I64: 64, None, None, ["i64", "int64", "s64"];
}

impl DType {
    /// The types that kernels compute in: all but `i64`.
    pub const COMPUTED: &[DType] = Self::ALL.split_last().unwrap().1;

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

    /// The type in which the cube accumulates products of this type.
    #[inline]
    pub const fn accumulator(self) -> DType {
        if self.is_integer() { Self::I32 } else { Self::F32 }
    }

    /// The type that a product of this type has, unless another is asked for.
    #[inline]
    pub const fn product(self) -> DType {
        if self.bits() == 16 { self } else { self.accumulator() }
    }

    /// Whether the type holds whole numbers only.
    #[inline]
    pub const fn is_integer(self) -> bool {
        self.largest_float().is_none()
    }

    /// Whether the type is one of the 8-bit floats.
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
