//! Sixteen elements at a time between their stored type and `f32`.

use bytemuck::cast;

use super::simd::{Floats, Simd};
use crate::DType;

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
fn first<const N: usize>(bytes: &[u8]) -> &[u8; N] {
    bytes.first_chunk().expect("buffers end in slack")
}

/// The first sixteen elements of `bytes`.
#[inline(always)]
pub(super) fn widen(simd: impl Simd, dtype: DType, bytes: &[u8]) -> Floats {
    match dtype {
        DType::F32 => cast(*first::<64>(bytes)),
        DType::F16 => simd.widen_f16(first(bytes)),
        DType::Bf16 => {
            let halves: [u16; 16] = cast(*first::<32>(bytes));
            lanes(|lane| f32::from_bits(u32::from(halves[lane]) << 16))
        }
    }
}

/// Rounds to nearest even into `bytes`, which may be short of sixteen elements. Overflow gives
/// infinity. Every NaN becomes the same NaN, as hosts disagree on which one arithmetic yields.
#[inline(always)]
pub(super) fn narrow(simd: impl Simd, dtype: DType, values: Floats, bytes: &mut [u8]) {
    const NAN: f32 = f32::from_bits(0x7fc0_0000);
    let values = lanes(|lane| if values[lane].is_nan() { NAN } else { values[lane] });
    match dtype {
        DType::F32 => put::<64>(cast(values), bytes),
        DType::F16 => put(simd.narrow_f16(&values), bytes),
        DType::Bf16 => {
            let round = |bits: u32| (bits.wrapping_add(0x7fff + ((bits >> 16) & 1)) >> 16) as u16;
            put::<32>(cast(lanes(|lane| round(values[lane].to_bits()))), bytes);
        }
    }
}

#[inline(always)]
fn put<const N: usize>(narrowed: [u8; N], bytes: &mut [u8]) {
    match bytes.first_chunk_mut() {
        Some(whole) => *whole = narrowed,
        None => bytes.copy_from_slice(&narrowed[..bytes.len()]),
    }
}
