//! The time that a copy to or from global memory takes, given everything that came before it.

use std::sync::Arc;

use super::cache::{Cache, LINE, Times};
use crate::npu::footprint::Footprint;
use crate::npu::memory::Allocation;
use crate::npu::soc::{Soc, Timing};

/// Rows that start off a multiple of this cost extra.
const ROW_ALIGNMENT: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub buffer: u16,
    pub footprint: Footprint,
    pub writes: bool,
    pub strided: bool,
    /// How long the core's own port takes for the bytes.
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
    allocations: &'a [Arc<Allocation>],
    cache: &'a mut Cache,
    l2: Link,
    hbm: Link,
    read_bytes: f64,
    hit_bytes: f64,
}

impl<'a> SharedMemory<'a> {
    pub fn new(soc: &'a Soc, allocations: &'a [Arc<Allocation>], cache: &'a mut Cache) -> Self {
        let timing = &soc.0.timing;
        let link = |gb_s: f64| Link { bytes_per_cycle: gb_s * 1e3 / soc.mhz(), ..Link::default() };
        cache.begin_launch();
        let (l2, hbm) = (link(timing.l2_gb_s), link(timing.hbm_gb_s));
        Self { timing, allocations, cache, l2, hbm, read_bytes: 0.0, hit_bytes: 0.0 }
    }

    /// When a transfer that starts at `now` lets go of its pipe. Its data lands one latency later.
    pub fn serve(&mut self, now: f64, transfer: &Transfer) -> f64 {
        let Transfer { footprint, writes, strided, port_cycles, .. } = *transfer;
        let timing = self.timing;
        let allocation = self.allocations[usize::from(transfer.buffer)].id;
        let found = self.cache.access(allocation, footprint, writes);

        let bytes = footprint.bytes() as f64;
        let requests = if strided {
            footprint.count * footprint.run.div_ceil(LINE)
        } else {
            footprint.bytes().div_ceil(LINE)
        } as f64;
        let row_starts = footprint.start | if strided { footprint.pitch } else { 0 };
        let misaligned = if row_starts.is_multiple_of(ROW_ALIGNMENT) { 0.0 } else { requests };
        let through_l2 = self.l2.pass(now, bytes);
        let evicted = self.hbm.pass(now, found.evicted_bytes as f64);
        if writes {
            let own = port_cycles + misaligned * timing.misaligned_store_cycles;
            return (now + own).max(through_l2).max(evicted);
        }

        let missed = found.missed_lines as f64;
        let if_strided = |cost: f64| if strided { cost } else { 0.0 };
        let own = port_cycles
            + if_strided(requests * timing.line_request_cycles)
            + missed * timing.line_miss_cycles
            + misaligned * timing.misaligned_load_cycles;
        let wasted = if_strided(missed * timing.strided_line_bytes);
        let filled = self.hbm.pass(now, found.missed_bytes as f64 + wasted);
        let released = now.max(found.times.released) + found.lines as f64 * timing.same_line_cycles;
        self.cache.occupy(allocation, footprint, Times { filled, released });

        self.read_bytes += bytes;
        self.hit_bytes += bytes * (1.0 - missed / found.lines as f64);
        (now + own).max(through_l2).max(filled).max(found.times.filled).max(released)
    }

    pub fn l2_hit(&self) -> f64 {
        if self.read_bytes > 0.0 { self.hit_bytes / self.read_bytes } else { 0.0 }
    }

    pub fn hbm_busy_cycles(&self) -> f64 {
        self.hbm.busy
    }
}
