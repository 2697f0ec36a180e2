//! The L2 cache that all cores share: least recently used out first.
//!
//! Lines are tracked in patches of 16 rows by one line, so a tile costs a few look-ups, and two
//! copies that cut a matrix differently still meet in the same lines.

use std::ops::Range;

use lru::LruCache;

use crate::npu::footprint::Footprint;
use crate::npu::soc::Soc;

pub(super) const LINE: usize = 512;
const PATCH_ROWS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PatchId {
    allocation: u64,
    pitch: usize,
    /// The offset of its first line.
    start: usize,
}

#[derive(Default)]
struct Patch {
    /// A bit for each row.
    present: u16,
    dirty: u16,
    /// The bytes in each of its lines: fewer than [`LINE`] at a matrix's right edge.
    width: u16,
    /// The launch that the two times belong to.
    launch: u64,
    /// When its lines have come from HBM.
    filled: f64,
    /// When its last reader lets the next one in.
    released: f64,
}

/// What an access found.
#[derive(Default)]
pub(super) struct Lookup {
    pub lines: usize,
    pub missed_lines: usize,
    pub missed_bytes: usize,
    /// Dirty bytes that had to go to HBM to make room.
    pub evicted_bytes: usize,
    pub filled: f64,
    pub released: f64,
}

pub(crate) struct Cache {
    patches: LruCache<PatchId, Patch>,
    capacity: usize,
    used: usize,
    launch: u64,
}

impl Cache {
    pub fn new(soc: &Soc) -> Self {
        let capacity = (soc.l2_bytes() as f64 * soc.0.timing.l2_usable) as usize;
        Self { patches: LruCache::unbounded(), capacity, used: 0, launch: 0 }
    }

    /// Forgets times, which count from the start of a launch, and keeps the contents.
    pub(super) fn begin_launch(&mut self) {
        self.launch += 1;
    }

    /// Brings a footprint's lines into the cache.
    pub(super) fn access(&mut self, allocation: u64, footprint: Footprint, writes: bool) -> Lookup {
        let mut found = Lookup::default();
        for_each_patch(allocation, footprint, |id, rows, width| {
            let patch = self.patches.get_or_insert_mut(id, Patch::default);
            if patch.launch != self.launch {
                (patch.launch, patch.filled, patch.released) = (self.launch, 0.0, 0.0);
            }
            let missing = (rows & !patch.present).count_ones() as usize;
            patch.width = width as u16;
            patch.present |= rows;
            patch.dirty |= if writes { rows } else { 0 };
            found.lines += rows.count_ones() as usize;
            found.missed_lines += missing;
            found.missed_bytes += missing * width;
            found.filled = found.filled.max(patch.filled);
            found.released = found.released.max(patch.released);
        });
        self.used += found.missed_bytes;
        while self.used > self.capacity
            && let Some((_, patch)) = self.patches.pop_lru()
        {
            let bytes = |rows: u16| rows.count_ones() as usize * usize::from(patch.width);
            self.used -= bytes(patch.present);
            found.evicted_bytes += bytes(patch.dirty);
        }
        found
    }

    /// Makes later readers of a footprint wait for this read.
    pub(super) fn occupy(
        &mut self,
        allocation: u64,
        footprint: Footprint,
        filled: f64,
        released: f64,
    ) {
        for_each_patch(allocation, footprint, |id, _, _| {
            if let Some(patch) = self.patches.peek_mut(&id) {
                (patch.filled, patch.released) = (patch.filled.max(filled), released);
            }
        });
    }
}

/// Visits each patch with the rows of it that the footprint touches, and their width.
#[inline(always)]
fn for_each_patch(
    allocation: u64,
    footprint: Footprint,
    mut visit: impl FnMut(PatchId, u16, usize),
) {
    // Rows shorter than a line share lines, so such a matrix is taken as a run of whole lines.
    let pitch = footprint.pitch.max(LINE);
    let [rows, cols] = footprint.rectangle(pitch);
    let below = |row: usize, first: usize| (1_u32 << row.saturating_sub(first).min(PATCH_ROWS)) - 1;
    let from =
        |range: Range<usize>, unit: usize| (range.start / unit * unit..range.end).step_by(unit);
    for first in from(rows.clone(), PATCH_ROWS) {
        let mask = below(rows.end, first) & !below(rows.start, first);
        for col in from(cols.clone(), LINE) {
            let id = PatchId { allocation, pitch, start: first * pitch + col };
            visit(id, mask as u16, LINE.min(pitch - col));
        }
    }
}
