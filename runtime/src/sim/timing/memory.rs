//! The time that a copy to or from global memory takes, given everything that came before it.

use std::sync::Arc;

use catlass_base::soc::Timing;
use catlass_base::space::SECTOR_BYTES;
use catlass_base::{LINE_BYTES, Soc, Traffic};

use super::cache::{Cache, Region, Times};
use crate::sim::footprint::Footprint;
use crate::sim::launch::Launch;
use crate::sim::memory::Allocation;

#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub buffer: u16,
    pub footprint: Footprint,
    pub writes: bool,
    pub strided: bool,
    /// Whether it ends its instruction. One with gaps along several axes is several transfers.
    pub is_last: bool,
    /// How long the core's own port takes for it, if every line hits and no other core is reading.
    pub port_cycles: f64,
}

/// A link that serves requests one at a time, first come first served.
#[derive(Default)]
struct Link {
    bytes_per_cycle: f64,
    free: f64,
    busy: f64,
}

impl Link {
    /// When `bytes` that are asked for at `now` have passed.
    fn pass(&mut self, now: f64, bytes: f64) -> f64 {
        if bytes == 0.0 {
            return now;
        }
        let cycles = bytes / self.bytes_per_cycle;
        self.busy += cycles;
        self.free = self.free.max(now) + cycles;
        self.free
    }
}

/// L2 and HBM. Transfers must come in the order of their start times.
pub(super) struct SharedMemory<'a> {
    timing: &'a Timing,
    /// For each of the launch's buffers, its allocation and whether it bypasses L2.
    buffers: Vec<(Region, bool)>,
    cache: &'a mut Cache,
    l2: Link,
    hbm: Link,
    hit_bytes: f64,
    pub traffic: Traffic,
}

impl<'a> SharedMemory<'a> {
    pub fn new(
        soc: &'a Soc,
        launch: &Launch,
        allocations: &[Arc<Allocation>],
        cache: &'a mut Cache,
    ) -> Self {
        let link = |gb_s: f64| Link { bytes_per_cycle: gb_s * 1e3 / soc.mhz(), ..Link::default() };
        let buffers = allocations.iter().zip(&launch.bindings);
        cache.begin_launch();
        Self {
            timing: soc.timing(),
            buffers: buffers
                .map(|(memory, binding)| {
                    (Region { allocation: memory.id, pitch: binding.pitch }, binding.bypasses_l2)
                })
                .collect(),
            cache,
            l2: link(soc.l2_gb_s()),
            hbm: link(soc.hbm_gb_s()),
            hit_bytes: 0.0,
            traffic: Traffic::default(),
        }
    }

    /// When a transfer that starts at `now` lets go of its pipe. Its data lands one latency later.
    pub fn serve(&mut self, now: f64, transfer: &Transfer) -> f64 {
        let Transfer { footprint, writes, strided, port_cycles, .. } = *transfer;
        let (region, bypasses) = self.buffers[usize::from(transfer.buffer)];
        let found = match bypasses {
            true => self.cache.bypass(region, footprint, writes),
            false => self.cache.access(region, footprint, writes),
        };
        let bytes = footprint.bytes();
        let through_l2 = self.l2.pass(now, bytes as f64);
        let evicted = self.hbm.pass(now, found.evicted_bytes as f64);
        self.traffic.to_hbm += found.evicted_bytes as u64;
        if writes {
            self.traffic.written += bytes as u64;
            return (now + port_cycles).max(through_l2).max(evicted);
        }

        let (timing, missed) = (self.timing, found.missed_lines as f64);
        // Each row that misses opens another page of HBM.
        let jumps = if strided { footprint.count.min(found.missed_lines) } else { 0 };
        let wasted = jumps as f64 * timing.strided_row_bytes;
        let filled = self.hbm.pass(now, found.missed_bytes as f64 + wasted);
        let lines = found.lines as f64;
        let released = now.max(found.times.released) + lines * timing.same_line_cycles;
        self.cache.occupy(region, footprint, Times { filled, released });

        self.traffic.read += bytes as u64;
        self.traffic.from_hbm += found.missed_bytes as u64;
        self.hit_bytes += bytes as f64 * (1.0 - missed / lines);
        let own = port_cycles + missed * timing.line_miss_cycles;
        (now + own).max(through_l2).max(filled).max(found.times.filled).max(released)
    }

    pub fn l2_hit(&self) -> f64 {
        self.hit_bytes / self.traffic.read.max(1) as f64
    }

    /// How long L2 and HBM have been busy.
    pub fn busy_cycles(&self) -> [f64; 2] {
        [self.l2.busy, self.hbm.busy]
    }
}

/// The cycles that a core's port spends on a copy because of where its rows lie among
/// the cache's lines.
pub(super) fn request_cycles(
    footprint: Footprint,
    strided: bool,
    writes: bool,
    timing: &Timing,
) -> f64 {
    let Footprint { start, run, count, pitch } = match strided {
        true => footprint,
        false => Footprint { run: footprint.bytes(), count: 1, pitch: 0, ..footprint },
    };
    // The places of the rows within a line repeat, and one period stands for all.
    let period = (LINE_BYTES >> pitch.trailing_zeros().min(LINE_BYTES.ilog2())).min(count);
    let (mut misaligned, mut split) = (0, 0);
    for place in (0..period).map(|row| (start + row * pitch) % LINE_BYTES) {
        misaligned += usize::from(!place.is_multiple_of(SECTOR_BYTES));
        split += usize::from(place > 0 && place + run > LINE_BYTES);
    }
    let rows = |in_period: usize| (in_period * count) as f64 / period as f64;
    let lines_per_row = run.div_ceil(LINE_BYTES) as f64;

    let shift = if writes { timing.misaligned_store_cycles } else { timing.misaligned_load_cycles };
    let cycles = rows(misaligned) * lines_per_row * shift;
    if writes || !strided {
        return cycles;
    }
    let per_row = timing.row_cycles + timing.aliasing_cycles(pitch);
    cycles + count as f64 * per_row + rows(split) * timing.split_row_cycles
}
