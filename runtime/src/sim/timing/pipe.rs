//! One pipe of a core: its queue, and when it is free.

use super::cost::Work;
use super::later;
use crate::sim::isa::UnitFlag;

/// The deepest queue that a SoC file may ask for.
const RING: usize = 64;

/// An instruction that has been issued.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub work: Work,
    pub issued_at: f64,
    /// With the unit flag: how many hand-overs the other pipe must have made first.
    pub after_passes: u32,
    pub unit: UnitFlag,
}

/// The hand-overs of L0C that a pipe has made by the unit flag.
#[derive(Clone, Copy, Default)]
pub(super) struct Passes {
    pub issued: u32,
    pub done: u32,
    /// When the last one released its first block, and its last.
    pub first_block: f64,
    pub last_block: f64,
}

pub(super) struct Queue {
    pub issued: usize,
    pub retired: usize,
    /// Its oldest entry is on the agenda.
    pub waits_for_memory: bool,
    /// When it can start another instruction.
    pub free: f64,
    /// When all that it has started has finished.
    pub done: f64,
    /// From an instruction's last cycle to its result.
    latency: f64,
    pub busy: f64,
    /// What it has moved to or from global memory.
    pub bytes: u64,
    pub passes: Passes,
    /// When each of the latest instructions started.
    starts: [f64; RING],
    /// Those that could not start as they were issued.
    entries: Box<[Entry; RING]>,
}

impl Queue {
    pub fn new(latency: f64) -> Self {
        let entry =
            Entry { work: Work::Drain, issued_at: 0.0, after_passes: 0, unit: UnitFlag::Off };
        Self {
            issued: 0,
            retired: 0,
            waits_for_memory: false,
            free: 0.0,
            done: 0.0,
            latency,
            busy: 0.0,
            bytes: 0,
            passes: Passes::default(),
            starts: [0.0; _],
            entries: Box::new([entry; _]),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.retired == self.issued
    }

    /// When the queue has room for another entry, if that is known yet.
    #[inline(always)]
    pub fn room(&self, depth: usize) -> Option<f64> {
        // Before the first `depth` instructions, this finds the zeros that the ring starts with.
        (self.issued - self.retired < depth)
            .then(|| self.starts[self.issued.wrapping_sub(depth) % RING])
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Entry) {
        self.entries[self.issued % RING] = entry;
        self.issued += 1;
    }

    #[inline(always)]
    pub fn oldest(&self) -> Entry {
        self.entries[self.retired % RING]
    }

    /// Retires the oldest instruction, which takes no time.
    #[inline(always)]
    pub fn pass(&mut self, start: f64) {
        (self.starts[self.retired % RING], self.free) = (start, start);
        self.retired += 1;
    }

    /// Retires the oldest instruction, which holds the pipe from `start` to `end`. The other pipe
    /// has left L0C at `last_block`.
    #[inline(always)]
    pub fn finish(
        &mut self,
        [start, mut end]: [f64; 2],
        latency: f64,
        unit: UnitFlag,
        last_block: f64,
    ) {
        self.busy += end - start;
        if unit != UnitFlag::Off {
            // It follows the other pipe through L0C, block by block, and cannot overtake it.
            end = later(end, last_block);
        }
        if unit == UnitFlag::Pass {
            self.passes.done += 1;
            (self.passes.first_block, self.passes.last_block) =
                (start + self.latency, end + self.latency);
        }
        self.pass(start);
        (self.free, self.done) = (end, later(self.done, end + latency));
    }

    #[inline(always)]
    pub fn latency(&self) -> f64 {
        self.latency
    }
}
