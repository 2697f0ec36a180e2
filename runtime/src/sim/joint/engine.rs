//! The values of a copy engine, which moves dense tensors and can add as it stores.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use catlass_base::DType;
use half::{bf16, f16};

use crate::sim::Tensor;

/// The two may be one allocation, so bytes pass through a buffer of this size.
const BURST: usize = 1 << 16;

pub(super) fn copy(to: &Tensor, from: &Tensor, adds: bool) {
    let (bytes, mut buffer) = (from.dtype().bytes(from.desc.elements()), Vec::<u32>::new());
    buffer.resize(bytes.min(BURST).div_ceil(size_of::<u32>()), 0);
    for start in (0..bytes).step_by(BURST) {
        let burst: &mut [u8] = &mut cast_slice_mut(&mut buffer)[..BURST.min(bytes - start)];
        burst.copy_from_slice(&from.allocation.values()[from.offset + start..][..burst.len()]);
        let target = &mut to.allocation.values_mut()[to.offset + start..][..burst.len()];
        // Hosts disagree on which NaN a sum yields.
        let sum =
            |a: f32, b: f32| if (a + b).is_nan() { f32::from_bits(0x7fc0_0000) } else { a + b };
        match from.dtype() {
            _ if !adds => target.copy_from_slice(burst),
            DType::F16 => add(target, burst, |a: f16, b| f16::from_f32(sum(a.into(), b.into()))),
            DType::Bf16 => add(target, burst, |a: bf16, b| bf16::from_f32(sum(a.into(), b.into()))),
            DType::I32 => add(target, burst, i32::wrapping_add),
            DType::F32 | DType::Hf32 => add(target, burst, sum),
            other => unreachable!("no legal transfer adds {other}"),
        }
    }
    to.allocation.written().insert(to.offset..to.offset + bytes);
}

fn add<T: Pod>(target: &mut [u8], terms: &[u8], sum: impl Fn(T, T) -> T) {
    let pairs = cast_slice_mut(target).iter_mut().zip(cast_slice(terms));
    pairs.for_each(|(total, term): (&mut T, &T)| *total = sum(*total, *term));
}
