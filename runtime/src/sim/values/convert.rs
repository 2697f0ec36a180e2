//! Sixteen elements at a time between their stored type and `f32`.

use bytemuck::cast;
use catlass_base::DType;

use super::simd::{Floats, Simd};
use crate::sim::{f4e2m1, f8e4m3, f8e5m2};

/// Applies a function to each lane. Unlike `array::map`, it is sure to inline and so to vectorise.
#[inline(always)]
pub(super) fn lanes<T: Copy + Default>(mut lane: impl FnMut(usize) -> T) -> [T; 16] {
    let mut all = [T::default(); 16];
    for (index, value) in all.iter_mut().enumerate() {
        *value = lane(index);
    }
    all
}

#[inline(always)]
pub(super) fn first<const N: usize>(bytes: &[u8]) -> &[u8; N] {
    bytes.first_chunk().expect("buffers end in slack")
}

/// The element at `index` among 4-bit ones.
#[inline(always)]
pub(crate) fn nibble(bytes: &[u8], index: usize) -> i8 {
    (bytes[index / 2] << (4 - index % 2 * 4)).cast_signed() >> 4
}

/// The first sixteen elements of `bytes`.
#[inline(always)]
pub(super) fn widen(simd: impl Simd, dtype: DType, bytes: &[u8]) -> Floats {
    match dtype {
        DType::F32 | DType::Hf32 => cast(*first::<64>(bytes)),
        DType::F16 => simd.widen_f16(first(bytes)),
        DType::Bf16 => {
            let halves: [u16; 16] = cast(*first::<32>(bytes));
            lanes(|lane| f32::from_bits(u32::from(halves[lane]) << 16))
        }
        DType::F8e4m3 => lanes(|lane| f8e4m3::from_bits(first::<16>(bytes)[lane]).to_f32()),
        DType::F8e5m2 => lanes(|lane| f8e5m2::from_bits(first::<16>(bytes)[lane]).to_f32()),
        DType::I32 => {
            let words: [i32; 16] = cast(*first::<64>(bytes));
            lanes(|lane| words[lane] as f32)
        }
        DType::I8 => lanes(|lane| first::<16>(bytes)[lane].cast_signed().into()),
        DType::I4 => lanes(|lane| nibble(first::<8>(bytes), lane).into()),
        DType::F4e2m1 => lanes(|lane| {
            f4e2m1::from_bits(nibble(first::<8>(bytes), lane).cast_unsigned()).to_f32()
        }),
        DType::E8m0 | DType::I64 => unreachable!("f32 lanes do not hold {dtype}"),
    }
}

/// A type to round to, and what becomes of values that are too large for it.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub dtype: DType,
    /// If they saturate, the largest value.
    pub limit: Option<f32>,
}

impl Format {
    /// `f32` never saturates, and integers always do.
    #[inline(always)]
    pub fn new(dtype: DType, saturates: bool) -> Self {
        let limit = dtype.largest_float().filter(|_| saturates && dtype.bits() < 32);
        Self { dtype, limit }
    }

    /// Rounds to nearest even into `bytes`, which may be short of sixteen elements. Every NaN
    /// becomes the same NaN, as hosts disagree on which one arithmetic yields.
    #[inline(always)]
    pub fn narrow(self, simd: impl Simd, values: Floats, bytes: &mut [u8]) {
        const NAN: f32 = f32::from_bits(0x7fc0_0000);
        let values =
            match self.limit {
                None => lanes(|lane| if values[lane].is_nan() { NAN } else { values[lane] }),
                Some(most) => lanes(|lane| {
                    if values[lane].is_nan() { 0.0 } else { values[lane].max(-most).min(most) }
                }),
            };
        match self.dtype {
            DType::F32 | DType::Hf32 => put::<64>(cast(values), bytes),
            DType::F16 => put(simd.narrow_f16(&values), bytes),
            DType::Bf16 => {
                let round =
                    |bits: u32| (bits.wrapping_add(0x7fff + ((bits >> 16) & 1)) >> 16) as u16;
                put::<32>(cast(lanes(|lane| round(values[lane].to_bits()))), bytes);
            }
            dtype => narrow_by_lanes(dtype, &values, bytes),
        }
    }
}

/// The rarer types stay out of line, to keep the loops of the common ones small.
#[inline(never)]
fn narrow_by_lanes(dtype: DType, values: &Floats, bytes: &mut [u8]) {
    match dtype {
        DType::F8e4m3 => put(values.map(|value| f8e4m3::from_f32(value).to_bits()), bytes),
        DType::F8e5m2 => put(values.map(|value| f8e5m2::from_f32(value).to_bits()), bytes),
        DType::I32 => put::<64>(cast(values.map(|value| value.round_ties_even() as i32)), bytes),
        DType::I8 => put::<16>(cast(values.map(|value| value.round_ties_even() as i8)), bytes),
        DType::F32 | DType::Hf32 | DType::F16 | DType::Bf16 => {
            unreachable!("{dtype} is narrowed in line")
        }
        DType::I4 | DType::F4e2m1 | DType::E8m0 | DType::I64 => {
            unreachable!("f32 lanes are not rounded to {dtype}")
        }
    }
}

#[inline(always)]
pub(super) fn put<const N: usize>(narrowed: [u8; N], bytes: &mut [u8]) {
    match bytes.first_chunk_mut() {
        Some(whole) => *whole = narrowed,
        None => bytes.copy_from_slice(&narrowed[..bytes.len()]),
    }
}
