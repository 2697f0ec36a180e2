//! The host memory behind the cores' own buffers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use catlass_base::{Result, Soc};
use memmap2::MmapMut;

use crate::sim::isa::Memory;
use crate::sim::pool::host_bytes;

/// Room after each buffer, so that work in whole registers needs no special case at its end.
const SLACK: usize = 3072;

/// One core's buffers, in the order of [`Memory::ALL`]. Those that it lacks are empty.
pub(crate) type CoreMemory<'a> = [&'a mut [u8]; Memory::ALL.len()];

/// All cores' buffers in one mapping, which large pages can back: with small ones, a core's
/// buffers fight for the sets of the host's cache.
pub(crate) struct Arena(MmapMut);

/// The buffers that no core holds: of cube cores, and of vector cores.
///
/// A core takes its buffers when it starts and returns them when it ends, so the next core finds
/// them still in the host's cache. Stale bytes are harmless: they count as undefined.
pub(crate) struct Spare<'a>([Mutex<Vec<CoreMemory<'a>>>; 2]);

/// For each kind of core, how many the chip has, and the bytes of each buffer.
fn kinds(soc: &Soc) -> [(usize, [usize; Memory::ALL.len()]); 2] {
    [false, true].map(|is_vector| {
        let size = |index: usize| match Memory::ALL[index] {
            Memory::Global => 0,
            memory if (memory == Memory::Ub) != is_vector && !soc.is_coupled() => 0,
            memory => soc.bytes_of(memory).next_multiple_of(1024) + SLACK,
        };
        let count = soc.cube_cores() * if is_vector { soc.vectors_per_cube() } else { 1 };
        (count, std::array::from_fn(size))
    })
}

impl Arena {
    pub fn new(soc: &Soc) -> Result<Self> {
        let bytes = kinds(soc).map(|(count, sizes)| count * sizes.iter().sum::<usize>());
        host_bytes(bytes.iter().sum()).map(Self)
    }

    pub fn divide(&mut self, soc: &Soc) -> Spare<'_> {
        let mut rest = &mut self.0[..];
        Spare(kinds(soc).map(|(count, sizes)| {
            let core = |_| sizes.map(|size| rest.split_off_mut(..size).unwrap_or_default());
            Mutex::new((0..count).map(core).collect())
        }))
    }
}

impl<'a> Spare<'a> {
    pub fn of_kind(&self, is_vector: bool) -> MutexGuard<'_, Vec<CoreMemory<'a>>> {
        self.0[usize::from(is_vector)].lock().unwrap_or_else(PoisonError::into_inner)
    }
}
