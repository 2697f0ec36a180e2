//! One core's stores outside itself in a round.

use std::ops::Range;

use catlass_base::Pipe;

use super::definedness::Source;
use super::{copy, number};
use crate::sim::isa::{Access, Accumulate, Address, Atomic, Instruction, Number, Rounding, Site};

/// A store to global memory, or to a buffer of another of the block's cores.
pub(crate) struct Store {
    pub target: Access,
    pub atomic: Accumulate,
    pub pipe: Pipe,
    pub site: Site,
    /// Where its runs lie in the log, one after another.
    packed: Range<usize>,
}

pub(crate) enum Entry {
    Store(Store),
    /// Bytes that an earlier entry has stored in another core's buffer, and that are undefined.
    Undefined {
        at: Address,
        bytes: Range<usize>,
        source: Source,
    },
    /// The same in one of the launch's allocations.
    UndefinedGlobal(u16, Range<usize>),
}

#[derive(Default)]
pub(crate) struct StoreLog {
    pub entries: Vec<Entry>,
    /// Only ever grows, which spares clearing it.
    bytes: Vec<u8>,
    used: usize,
}

impl StoreLog {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.used = 0;
    }

    /// Room for the runs of `target`, one after another.
    pub(super) fn store(
        &mut self,
        target: Access,
        atomic: Accumulate,
        by: &Instruction,
    ) -> &mut [u8] {
        let packed = self.used..self.used + target.total_bytes();
        self.used = packed.end;
        self.bytes.resize(self.bytes.len().max(self.used), 0);
        let Instruction { pipe, site, .. } = *by;
        self.entries.push(Entry::Store(Store {
            target,
            atomic,
            pipe,
            site,
            packed: packed.clone(),
        }));
        &mut self.bytes[packed]
    }

    /// Carries out one of its stores.
    pub fn write(&self, store: &Store, memory: &mut [u8]) {
        let packed = &self.bytes[store.packed.clone()];
        if store.atomic.0 == Atomic::Off || store.target.at.is_foreign() {
            copy::for_each_packed(memory, &store.target, packed, <[u8]>::copy_from_slice);
        } else {
            let combine = |stored: &mut [u8], new: &[u8]| accumulate(store.atomic, stored, new);
            copy::for_each_packed(memory, &store.target, packed, combine);
        }
    }
}

/// A sum of integers wraps.
fn accumulate(Accumulate(mode, number): Accumulate, stored: &mut [u8], new: &[u8]) {
    if (mode, number) == (Atomic::Add, Number::F32) {
        for (stored, new) in stored.as_chunks_mut().0.iter_mut().zip(new.as_chunks().0) {
            let sum = f32::from_le_bytes(*stored) + f32::from_le_bytes(*new);
            *stored = if sum.is_nan() { 0x7fc0_0000 } else { sum.to_bits() }.to_le_bytes();
        }
        return;
    }
    let bits = number.bits();
    for index in 0..8 * new.len() / bits {
        let raw = [&*stored, new].map(|bytes| number::get(bytes, bits, index));
        let [old, new] = raw.map(|raw| number::decode(number, raw));
        let result = match mode {
            Atomic::Add if number.range().is_some() => raw[0].wrapping_add(raw[1]),
            Atomic::Add => number::encode(number, old + new, Rounding::Rint, false),
            Atomic::Max => raw[usize::from(new > old || new.is_nan())],
            Atomic::Min => raw[usize::from(new < old || new.is_nan())],
            Atomic::Off => raw[1],
        };
        number::set(stored, bits, index, result);
    }
}
