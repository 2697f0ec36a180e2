//! Plain copies and fills.

use std::cell::RefCell;

use catlass_base::DType;

use super::convert::{Format, widen};
use super::simd::{Floats, Simd};
use crate::sim::isa::{Access, Bursts, FRACTAL_BYTES};

pub(super) fn bursts(target: &mut [u8], source: &[u8], bursts: &Bursts) {
    let mut copy = |bytes: usize| {
        bursts.for_each(|to, from| target[to..][..bytes].copy_from_slice(&source[from..][..bytes]));
    };
    // A constant length spares each fractal a call.
    if bursts.bytes == FRACTAL_BYTES { copy(FRACTAL_BYTES) } else { copy(bursts.bytes) }
}

/// Copies the bursts to `packed`, one after another.
pub(super) fn pack(packed: &mut [u8], source: &[u8], bursts: &Bursts) {
    let mut places = packed.chunks_exact_mut(bursts.bytes);
    bursts.for_each(|_, from| {
        if let Some(place) = places.next() {
            place.copy_from_slice(&source[from..][..bursts.bytes]);
        }
    });
}

/// Gives `visit` each run of an access in `memory`, with its part of `packed`.
#[inline(always)]
pub(super) fn for_each_packed(
    memory: &mut [u8],
    access: &Access,
    mut packed: &[u8],
    mut visit: impl FnMut(&mut [u8], &[u8]),
) {
    let mut access = *access;
    if access.axes[0].step == access.bytes {
        access.bytes *= std::mem::replace(&mut access.axes[0].count, 1);
    }
    access.for_each_run(|offset| {
        let run;
        (run, packed) = packed.split_at(access.bytes);
        visit(&mut memory[offset..][..access.bytes], run);
    });
}

/// Has `pack` write the runs of an access one after another, and puts each in its place.
pub(super) fn scatter(memory: &mut [u8], access: &Access, pack: impl FnOnce(&mut [u8])) {
    thread_local! {
        static PACKED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    PACKED.with_borrow_mut(|packed| {
        packed.resize(access.total_bytes(), 0);
        pack(packed);
        for_each_packed(memory, access, packed, <[u8]>::copy_from_slice);
    });
}

/// Fills runs of whole blocks with eight repeated bytes.
pub(super) fn fill(memory: &mut [u8], access: &Access, pattern: u64) {
    access.for_each_run(|offset| {
        memory[offset..][..access.bytes].as_chunks_mut().0.fill(pattern.to_le_bytes());
    });
}

/// L1 to the bias table, from a 16-bit float to f32.
pub(super) fn widen_bias(
    simd: impl Simd,
    table: &mut [u8],
    l1: &[u8],
    bursts: &Bursts,
    dtype: DType,
) {
    bursts.for_each(|to, from| {
        let target = table[to..][..2 * bursts.bytes].chunks_mut(size_of::<Floats>());
        for (index, bytes) in target.enumerate() {
            let values = widen(simd, dtype, &l1[from + index * size_of::<Floats>() / 2..]);
            Format::new(DType::F32, false).narrow(simd, values, bytes);
        }
    });
}
