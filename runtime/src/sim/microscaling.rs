//! The two types that only microscaling has, as host values: a 4-bit float, and a power of two.

use super::fp8::as_their_values;

/// A value of [`DType::F4e2m1`](catlass_base::DType::F4e2m1), in the low half of a byte.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
#[allow(non_camel_case_types, reason = "it stands beside `f16` and `f32`")]
pub struct f4e2m1(u8);

impl f4e2m1 {
    const MAGNITUDES: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    const SIGN: u8 = 8;

    /// The nearest value, with ties to even. A number that is too large becomes ±6, and NaN becomes zero.
    pub fn from_f32(value: f32) -> Self {
        let passes = |below: &usize| {
            let middle = Self::MAGNITUDES[*below].midpoint(Self::MAGNITUDES[below + 1]);
            value.abs() > middle || (value.abs() == middle && below % 2 == 1)
        };
        let code = (0..Self::MAGNITUDES.len() - 1).take_while(passes).count() as u8;
        Self(code | if value.is_sign_negative() { Self::SIGN } else { 0 })
    }

    /// The value as an `f32`, which is exact.
    #[inline]
    pub fn to_f32(self) -> f32 {
        let magnitude = Self::MAGNITUDES[usize::from(self.0 % Self::SIGN)];
        if self.0 & Self::SIGN == 0 { magnitude } else { -magnitude }
    }

    /// The value with the low four bits as its encoding.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits & 0xf)
    }

    /// The encoding.
    pub const fn to_bits(self) -> u8 {
        self.0
    }
}

/// A value of [`DType::E8m0`](catlass_base::DType::E8m0): 2 to the power of its bits less 127, or NaN for 255.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
#[allow(non_camel_case_types, reason = "it stands beside `f16` and `f32`")]
pub struct e8m0(u8);

impl e8m0 {
    /// The nearest power of two, with ties upwards. Zero becomes 2⁻¹²⁷; a number that is negative or too large, NaN.
    pub fn from_f32(value: f32) -> Self {
        const HALF_STEP: u32 = 1 << 22;
        if value < 0.0 || !value.is_finite() {
            Self(u8::MAX)
        } else if value < 0.75 * f32::MIN_POSITIVE {
            Self(0)
        } else {
            Self(((value.to_bits() + HALF_STEP) >> 23) as u8)
        }
    }

    /// The value as an `f32`, which is exact.
    #[inline]
    pub fn to_f32(self) -> f32 {
        match self.0 {
            0 => f32::MIN_POSITIVE / 2.0,
            u8::MAX => f32::NAN,
            exponent => f32::from_bits(u32::from(exponent) << 23),
        }
    }

    /// The value with this encoding.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    /// The encoding.
    pub const fn to_bits(self) -> u8 {
        self.0
    }
}

as_their_values!(f4e2m1, e8m0);
