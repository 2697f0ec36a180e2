//! Single elements of any type, rounded in any mode. Common cases have faster paths elsewhere.

use half::{bf16, f16};

use crate::sim::isa::{Number, Rounding};
use crate::sim::{e8m0, f4e2m1, f8e4m3, f8e5m2};

/// The bits of element `index`, among elements of this width.
#[inline]
pub(crate) fn get(bytes: &[u8], bits: usize, index: usize) -> u64 {
    let (start, mut word) = (index * bits / 8, [0; 8]);
    if bits < 8 {
        return u64::from(bytes[start]) >> (index * bits % 8) & ((1 << bits) - 1);
    }
    word[..bits / 8].copy_from_slice(&bytes[start..][..bits / 8]);
    u64::from_le_bytes(word)
}

/// Stores the low bits of `value` as element `index`.
#[inline]
pub(crate) fn set(bytes: &mut [u8], bits: usize, index: usize, value: u64) {
    let start = index * bits / 8;
    if bits < 8 {
        let (shift, mask) = (index * bits % 8, (1_u8 << bits) - 1);
        bytes[start] = bytes[start] & !(mask << shift) | (value as u8 & mask) << shift;
    } else {
        bytes[start..][..bits / 8].copy_from_slice(&value.to_le_bytes()[..bits / 8]);
    }
}

/// The value of an integer's bits.
#[inline]
pub(crate) fn integer(number: Number, raw: u64) -> i64 {
    let unused = 64 - number.bits();
    match number.range() {
        Some([0, _]) => ((raw << unused) >> unused).cast_signed(),
        _ => (raw << unused).cast_signed() >> unused,
    }
}

/// The value of an element's bits. An i64 that is too long is rounded to odd, which leaves any later
/// rounding right.
pub(crate) fn decode(number: Number, raw: u64) -> f64 {
    match number {
        Number::F32 => f32::from_bits(raw as u32).into(),
        Number::F16 => f16::from_bits(raw as u16).to_f64(),
        Number::Bf16 => bf16::from_bits(raw as u16).to_f64(),
        Number::F8e4m3 => f8e4m3::from_bits(raw as u8).to_f32().into(),
        Number::F8e5m2 => f8e5m2::from_bits(raw as u8).to_f32().into(),
        Number::F4e2m1 => f4e2m1::from_bits(raw as u8).into(),
        Number::E8m0 => e8m0::from_bits(raw as u8).into(),
        Number::I4 | Number::I8 | Number::U8 | Number::I16 | Number::U16 => {
            integer(number, raw) as f64
        }
        Number::I32 | Number::U32 | Number::I64 => {
            let (value, size) = (integer(number, raw), integer(number, raw).unsigned_abs());
            let dropped = (64 - f64::MANTISSA_DIGITS).saturating_sub(size.leading_zeros());
            let sticky = u64::from(size & ((1 << dropped) - 1) != 0);
            (((size >> dropped | sticky) << dropped) as f64).copysign(value as f64)
        }
    }
}

/// The whole number that a value rounds to.
pub(super) fn round(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::None | Rounding::Rint => value.round_ties_even(),
        Rounding::Floor => value.floor(),
        Rounding::Ceil => value.ceil(),
        Rounding::Round => value.round(),
        Rounding::Trunc => value.trunc(),
        Rounding::Odd if value == value.trunc() => value,
        Rounding::Odd => 2.0 * (value / 2.0).floor() + 1.0,
    }
}

/// The bits of a value in a type. An integer always saturates, and an f32 never does.
pub(crate) fn encode(number: Number, value: f64, rounding: Rounding, saturates: bool) -> u64 {
    let (mantissa_bits, least_exponent) = match number {
        Number::F32 => (23, -126),
        Number::F16 => (10, -14),
        Number::Bf16 => (7, -126),
        Number::F8e4m3 => (3, -6),
        Number::F8e5m2 => (2, -14),
        _ => {
            let [least, most] = number.range().unwrap_or_default();
            return (round(value, rounding) as i64).clamp(least, most).cast_unsigned();
        }
    };
    let exponent = ((value.to_bits() >> 52 & 0x7ff) as i64 - 1023).max(least_exponent);
    let step = f64::from_bits(((exponent - mantissa_bits + 1023) as u64) << 52);
    let rounded = if value.is_finite() { round(value / step, rounding) * step } else { value };

    let largest = number.dtype().and_then(|dtype| dtype.largest_float()).unwrap_or(f32::MAX);
    let saturates = saturates && number != Number::F32;
    let stays_finite = match rounding {
        Rounding::None | Rounding::Rint | Rounding::Round => false,
        Rounding::Floor => value > 0.0,
        Rounding::Ceil => value < 0.0,
        Rounding::Trunc | Rounding::Odd => true,
    };
    let result = match rounded {
        _ if rounded.is_nan() && saturates => 0.0,
        _ if rounded.is_nan() => f32::from_bits(0x7fc0_0000),
        _ if rounded.abs() <= largest.into() => rounded as f32,
        _ if saturates || (stays_finite && value.is_finite()) => largest.copysign(rounded as f32),
        _ => f32::INFINITY.copysign(rounded as f32),
    };
    match number {
        Number::F16 => f16::from_f32(result).to_bits().into(),
        Number::Bf16 => (result.to_bits() >> 16).into(),
        Number::F8e4m3 => f8e4m3::from_f32(result).to_bits().into(),
        Number::F8e5m2 => f8e5m2::from_f32(result).to_bits().into(),
        _ => result.to_bits().into(),
    }
}
