//! The time that a copy to or from global memory takes, given everything that came before it.

use std::sync::Arc;

use catlass_base::soc::Timing;
use catlass_base::{Soc, Traffic};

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
    /// And for the rows that stall it.
    pub stall_cycles: f64,
}

/// A link that serves requests one at a time, first come first served.
#[derive(Default)]
struct Link {
    bytes_per_cycle: f64,
    free: f64,
    busy: f64,
}

impl Link {
    /// The share of the launch so far for which it has been busy.
    fn load(&self, now: f64) -> f64 {
        self.busy / self.free.max(now).max(1.0)
    }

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
    pub is_first_launch: bool,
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
        let is_first_launch = cache.begin_launch(&launch.name);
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
            is_first_launch,
            traffic: Traffic::default(),
        }
    }

    /// When a transfer that starts at `now` lets go of its pipe. Its data lands one latency later.
    pub fn serve(&mut self, now: f64, transfer: &Transfer) -> f64 {
        let Transfer { footprint, writes, strided, port_cycles, stall_cycles, .. } = *transfer;
        let (region, bypasses) = self.buffers[usize::from(transfer.buffer)];
        let found = match bypasses {
            true => self.cache.bypass(region, footprint, writes),
            false => self.cache.access(now, region, footprint, writes),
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
        // Only the readers that fetch a line take turns. Those that find it in L2 are served side by side.
        let mut released = now;
        if missed > 0.0 {
            let queue = (found.times.released - now).max(0.0) * found.shared_lines as f64 / lines;
            released = now + queue + missed * timing.same_line_cycles;
            self.cache.occupy(region, footprint, Times { filled, released });
        }

        self.traffic.read += bytes as u64;
        self.traffic.from_hbm += found.missed_bytes as u64;
        self.hit_bytes += bytes as f64 * (1.0 - missed / lines);
        let paging =
            if strided { timing.paging_cycles(footprint.pitch) * self.hbm.load(now) } else { 0.0 };
        // A stall passes while the port waits for lines.
        let own = port_cycles + stall_cycles.max(missed * (timing.line_miss_cycles + paging));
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
