//! The L2 cache that all cores share: least recently used out first.
//!
//! Lines are tracked in patches of 128 rows by one line, so a tile costs a look-up or two, and two
//! copies that cut a matrix differently still meet in the same lines.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use catlass_base::{LINE_BYTES, Soc};
use foldhash::fast::FixedState;

use super::later;
use crate::sim::footprint::Footprint;
const PATCH_ROWS: usize = u128::BITS as usize;

/// The rows that share their times. No tile is lower.
const BAND_ROWS: usize = 16;

/// An allocation, and the bytes between the rows of the tensor that it was made for.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub allocation: u64,
    pub pitch: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PatchId {
    allocation: u64,
    pitch: usize,
    /// The offset of its first line.
    start: usize,
}

/// What a reader of some lines has to wait for.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    /// When they have come from HBM.
    pub filled: f64,
    /// When their last reader lets the next one in.
    pub released: f64,
}

impl Times {
    fn delay_to(&mut self, other: Self) {
        self.filled = later(self.filled, other.filled);
        self.released = later(self.released, other.released);
    }
}

/// Most look-ups end before `bands`, and so touch little of the host's memory.
#[derive(Default)]
#[repr(C)]
struct Patch {
    /// A bit for each row.
    present: u128,
    dirty: u128,
    /// The bytes in each of its lines: fewer than [`LINE_BYTES`] at a matrix's right edge.
    width: usize,
    /// The launch that the times belong to.
    launch: u64,
    /// The number of the look-up that last found it.
    used_at: u64,
    /// The latest of the times.
    settled: f64,
    bands: [Times; PATCH_ROWS / BAND_ROWS],
}

impl Patch {
    fn bands(&mut self, rows: &Range<usize>) -> &mut [Times] {
        &mut self.bands[rows.start / BAND_ROWS..rows.end.div_ceil(BAND_ROWS)]
    }
}

/// What an access found.
#[derive(Default)]
pub(super) struct Lookup {
    pub lines: usize,
    pub missed_lines: usize,
    /// Those that another reader may have asked for.
    pub shared_lines: usize,
    pub missed_bytes: usize,
    /// Dirty bytes that had to go to HBM to make room.
    pub evicted_bytes: usize,
    pub times: Times,
}

pub(crate) struct Cache {
    patches: HashMap<PatchId, Patch, FixedState>,
    lookups: u64,
    /// The patches as they were last sorted, the next to go last. One that has been used since no longer counts.
    oldest: Vec<(u64, PatchId)>,
    capacity: usize,
    used: usize,
    launch: u64,
    /// Those that have been launched since it was emptied.
    kernels: HashSet<String>,
}

impl Cache {
    pub fn new(soc: &Soc) -> Self {
        let capacity = (soc.l2_bytes() as f64 * soc.timing().l2_usable) as usize;
        Self {
            patches: HashMap::default(),
            lookups: 0,
            oldest: Vec::new(),
            capacity,
            used: 0,
            launch: 0,
            kernels: HashSet::new(),
        }
    }

    /// Forgets times, which count from the start of a launch, and keeps the contents. Says whether the kernel is new.
    pub(super) fn begin_launch(&mut self, kernel: &str) -> bool {
        self.launch += 1;
        !self.kernels.contains(kernel) && self.kernels.insert(kernel.to_owned())
    }

    /// Brings a footprint's lines into the cache.
    pub(super) fn access(
        &mut self,
        now: f64,
        region: Region,
        footprint: Footprint,
        writes: bool,
    ) -> Lookup {
        let mut found = Lookup::default();
        for_each_patch(region, footprint, |id, rows, width| {
            let patch = self.patch(id);
            let mask = (u128::MAX >> (PATCH_ROWS - rows.len())) << rows.start;
            let missing = (mask & !patch.present).count_ones() as usize;
            patch.width = width;
            patch.present |= mask;
            patch.dirty |= if writes { mask } else { 0 };
            found.lines += rows.len();
            found.missed_lines += missing;
            found.missed_bytes += missing * width;
            // A band's times are of the rows that are present, and not of their neighbours.
            if missing < rows.len() && patch.settled > now {
                patch.bands(&rows).iter().for_each(|&band| found.times.delay_to(band));
            }
        });
        found.shared_lines = found.lines - found.missed_lines;
        self.used += found.missed_bytes;
        while self.used > self.capacity
            && let Some(patch) = self.evict()
        {
            let bytes = |rows: u128| rows.count_ones() as usize * patch.width;
            self.used -= bytes(patch.present);
            found.evicted_bytes += bytes(patch.dirty);
        }
        found
    }

    /// Takes a footprint straight to or from HBM. Readers of the same lines still queue.
    pub(super) fn bypass(&mut self, region: Region, footprint: Footprint, writes: bool) -> Lookup {
        let mut found = Lookup::default();
        for_each_patch(region, footprint, |id, rows, _| {
            found.lines += rows.len();
            self.patch(id).bands(&rows).iter().for_each(|&band| found.times.delay_to(band));
        });
        (found.missed_lines, found.shared_lines) = (found.lines, found.lines);
        *if writes { &mut found.evicted_bytes } else { &mut found.missed_bytes } =
            footprint.bytes();
        found
    }

    #[inline(always)]
    fn patch(&mut self, id: PatchId) -> &mut Patch {
        let patch = self.patches.entry(id).or_default();
        self.lookups += 1;
        patch.used_at = self.lookups;
        if patch.launch != self.launch {
            (patch.launch, patch.settled, patch.bands) = (self.launch, 0.0, Default::default());
        }
        patch
    }

    /// Takes out the least recently used patch. Sorting them now and then costs less than keeping them in order.
    fn evict(&mut self) -> Option<Patch> {
        loop {
            if self.oldest.is_empty() {
                self.oldest.extend(self.patches.iter().map(|(&id, patch)| (patch.used_at, id)));
                self.oldest.sort_unstable_by_key(|&(used_at, _)| Reverse(used_at));
            }
            let (used_at, id) = self.oldest.pop()?;
            if let Entry::Occupied(found) = self.patches.entry(id)
                && found.get().used_at == used_at
            {
                return Some(found.remove());
            }
        }
    }

    /// Makes later readers of a footprint wait for this read.
    pub(super) fn occupy(&mut self, region: Region, footprint: Footprint, until: Times) {
        for_each_patch(region, footprint, |id, rows, _| {
            if let Some(patch) = self.patches.get_mut(&id) {
                patch.bands(&rows).iter_mut().for_each(|band| band.delay_to(until));
                patch.settled = later(patch.settled, later(until.filled, until.released));
            }
        });
    }
}

/// Visits each patch with the rows of it that the footprint touches, and their width.
#[inline(always)]
fn for_each_patch(
    Region { allocation, pitch: home }: Region,
    footprint: Footprint,
    mut visit: impl FnMut(PatchId, Range<usize>, usize),
) {
    // Rows shorter than a line share lines, so such a matrix is taken as a run of whole lines.
    let own = if footprint.count == 1 { 0 } else { footprint.pitch }.max(LINE_BYTES);
    let is_run = footprint.is_contiguous() || footprint.pitch < LINE_BYTES;
    let Some(pitch) = home.map(|home| home.max(LINE_BYTES)).filter(|&home| home != own && is_run)
    else {
        return patches_of(allocation, own, footprint.rectangle(own), &mut visit);
    };
    // A run through a tensor's rows meets the lines that copies of its tiles have left.
    let Range { mut start, end } = footprint.span();
    while start < end {
        let (row, col) = (start / pitch, start % pitch);
        let (rows, width) = if col == 0 && end - start >= pitch {
            ((end - start) / pitch, pitch)
        } else {
            (1, (pitch - col).min(end - start))
        };
        patches_of(allocation, pitch, [row..row + rows, col..col + width], &mut visit);
        start += rows * width;
    }
}

#[inline(always)]
fn patches_of(
    allocation: u64,
    pitch: usize,
    [rows, cols]: [Range<usize>; 2],
    visit: &mut impl FnMut(PatchId, Range<usize>, usize),
) {
    for first in (rows.start / PATCH_ROWS..rows.end.div_ceil(PATCH_ROWS)).map(|at| at * PATCH_ROWS)
    {
        let within = rows.start.saturating_sub(first)..PATCH_ROWS.min(rows.end - first);
        for col in
            (cols.start / LINE_BYTES..cols.end.div_ceil(LINE_BYTES)).map(|at| at * LINE_BYTES)
        {
            let id = PatchId { allocation, pitch, start: first * pitch + col };
            visit(id, within.clone(), LINE_BYTES.min(pitch - col));
        }
    }
}
