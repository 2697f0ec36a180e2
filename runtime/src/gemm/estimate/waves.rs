//! The time of tiles that the cores work on side by side.

use catlass_base::{FRACTAL, LINE_BYTES, Soc};

use super::source::{Source, misaligned_share};
use super::{INSTRUCTIONS_PER_MMAD, pieces, softer_max};
use crate::gemm::Spec;
use crate::kernel::SHORT_MMAD;

/// The usual width, in tiles, of a band of the swizzled order.
const BAND: usize = 3;

/// About how many slices apart the readers of a line start when k is shuffled.
const SHUFFLE_GAP: f64 = 2.0;

/// The share of the time for which HBM is busy where pages matter.
const USUAL_LOAD: f64 = 0.7;

/// A problem as a kernel cuts it up. Each pair is for m and n, and so for A and B.
pub(super) struct Grid<'a> {
    pub spec: &'a Spec,
    pub soc: &'a Soc,
    pub cores: usize,
    pub sides: [usize; 2],
    pub k: usize,
    pub sources: [Source<'a>; 2],
    /// A tile that is not at an edge.
    pub tile: [usize; 2],
    /// The tiles along each side of one matrix.
    pub tiles: [usize; 2],
    /// Whether an earlier launch has left A and B in L2.
    pub is_in_l2: bool,
}

/// Tiles that each core has equally many of, or one part of.
#[derive(Clone, Copy)]
pub(super) struct Waves {
    pub tiles: usize,
    /// The largest of them.
    pub tile: [usize; 2],
    /// What a core computes at once: a cell of that tile, over this depth of k.
    pub cell: [usize; 2],
    pub depth: usize,
}

/// What reading one operand costs in some waves, in cycles.
struct Reading {
    /// Of a core's port, for each cell: if all lines hit; for stalls; for misses; and for pages.
    hits: f64,
    stalls: f64,
    misses: f64,
    paging: f64,
    /// Of those last two, what a reader with time to spare takes over.
    spared: f64,
    /// The share of a cell's time in which its readers ask for all that misses.
    burst: f64,
    hbm: f64,
    l2: f64,
}

impl Reading {
    /// While HBM is busy for this share of the time.
    fn port(&self, hbm_load: f64) -> f64 {
        self.hits + self.stalls.max(self.misses + hbm_load * self.paging - self.spared)
    }
}

impl Grid<'_> {
    /// The cycles that the waves take, and the cycles that the pipes need to fill and to drain.
    pub fn cycles(&self, waves: Waves) -> [f64; 2] {
        let (timing, Waves { tiles, cell, depth, .. }) = (self.soc.timing(), waves);
        let (count, slices) = (pieces(tiles, self.cores), pieces(depth, self.spec.l1[2]));
        let [a, b] = self.readings(waves);
        let (cube, store, hbm) = (self.cube(cell, depth), self.store(waves), a.hbm + b.hbm);
        // The load and the waits that it causes depend on each other. One step from a usual load is close enough.
        let hbm_load = hbm / hbm.max(count * cube.max(a.port(USUAL_LOAD) + b.port(USUAL_LOAD)));
        let load = a.port(hbm_load) + b.port(hbm_load);

        let in_turn = load + cube + slices * timing.memory_latency_cycles;
        let stages = if self.spec.overlaps_loads { 2.0 } else { 1.0 };
        // The store overlaps the last multiplication and the next tile's first.
        let each = load.max(cube + store / 2.0).max(in_turn / stages);
        let ends = load.min(cube) / slices + store + 2.0 * timing.memory_latency_cycles;
        let hbm_idle = (a.hbm * (1.0 - a.burst) + b.hbm * (1.0 - b.burst)) / hbm.max(1.0) * each;
        [softer_max(count * each, (hbm + hbm_idle).max(a.l2 + b.l2)), ends]
    }

    /// The size of the last tile along each side.
    fn edge(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.sides[axis] - 1) % self.tile[axis] + 1)
    }

    /// The side that is cut into bands, and the one that each band sweeps there and back.
    fn banded_and_swept(&self) -> [usize; 2] {
        if self.sides[0] > self.sides[1] { [0, 1] } else { [1, 0] }
    }

    /// The largest of the last `count` tiles, which may all lie at an edge.
    pub fn largest_of_last(&self, count: usize) -> [usize; 2] {
        let ([banded, swept], edge, mut tile) = (self.banded_and_swept(), self.edge(), self.tile);
        let (band, width) = ((self.tiles[banded] - 1) / BAND, (self.tiles[banded] - 1) % BAND + 1);
        if width == 1 && count <= self.tiles[swept] {
            tile[banded] = edge[banded];
        }
        if count <= width && band.is_multiple_of(2) {
            tile[swept] = edge[swept];
        }
        tile
    }

    /// Multiplying a cell, and feeding that from L1.
    fn cube(&self, cell: [usize; 2], depth: usize) -> f64 {
        let (spec, timing) = (self.spec, self.soc.timing());
        let [rows, cols] = cell.map(|size| pieces(size, FRACTAL));
        let [down, across] = [0, 1].map(|axis| pieces(cell[axis], spec.l0[axis]));
        let mmads = down * across * pieces(depth, spec.l0[2]);
        let is_short = rows * cols / (down * across) < SHORT_MMAD as f64;
        let settling = if is_short { timing.mmad_latency_cycles } else { 0.0 };
        let per_cycle = self.soc.cube_k_per_cycle(spec.factor()).unwrap_or(1) as f64;
        let multiply = rows * cols * depth as f64 / per_cycle
            + mmads * (timing.mmad_overhead_cycles + settling);
        let strip = (FRACTAL * spec.factor().bytes(depth)) as f64;
        let feed = strip * rows / timing.l0a_bytes_per_cycle
            + strip * cols * down / timing.l0b_bytes_per_cycle
            + 2.0 * mmads * timing.mte1_overhead_cycles;
        // Each operand's load is a loop over the fractals of its shorter side.
        let deep = pieces(spec.l0[2].min(depth), FRACTAL);
        let looped = deep.min(rows / down) + deep.min(cols / across);
        let issue = mmads
            * (INSTRUCTIONS_PER_MMAD * timing.issue_cycles + looped * timing.loop_issue_cycles);
        let in_turn =
            multiply + feed + mmads * (timing.mte1_latency_cycles + timing.mmad_latency_cycles);
        issue.max(if spec.overlaps_feeds { multiply.max(feed) } else { in_turn })
    }

    /// The cycles to store a cell of C, or of partial sums.
    fn store(&self, Waves { cell: [rows, cols], depth, .. }: Waves) -> f64 {
        let (timing, n, is_part) = (self.soc.timing(), self.sides[1], depth < self.k);
        let dtype = if is_part { self.spec.factor().accumulator() } else { self.spec.c.dtype };
        let run = dtype.bytes(cols);
        let misaligned = if is_part || cols == n { 0.0 } else { misaligned_share(dtype.bytes(n)) };
        let shifts = misaligned * pieces(run, LINE_BYTES) * timing.misaligned_store_cycles;
        timing.copy_cycles + rows as f64 * (run as f64 / timing.fixpipe_bytes_per_cycle + shifts)
    }

    /// The tiles along each side that the cores are at work on together.
    fn span(&self, tiles: usize) -> [usize; 2] {
        let ([banded, swept], at_once) = (self.banded_and_swept(), tiles.min(self.cores));
        let mut span = self.tiles;
        span[swept] = span[swept].min(at_once.div_ceil(span[banded].min(BAND)));
        span[banded] = span[banded].min(at_once.div_ceil(span[swept]));
        span
    }

    fn readings(&self, Waves { tiles, tile, cell, depth, .. }: Waves) -> [Reading; 2] {
        let (soc, timing, span) = (self.soc, self.soc.timing(), self.span(tiles));
        let slices = pieces(depth, self.spec.l1[2]);
        let cuts = [0, 1].map(|axis| tile[axis].div_ceil(cell[axis]));
        let edge = self.edge();
        let copies = [0, 1].map(|axis| self.sources[axis].copies(cell[axis], depth));
        let cycles = |bytes: f64, gb_s: f64| bytes / (gb_s * 1e3) * soc.mhz();

        [(0, 1), (1, 0)].map(|(axis, other)| {
            let (source, own) = (&self.sources[axis], copies[axis]);
            // Cells that are narrower than a line also share it with their neighbours.
            let in_line = match source.runs_along_k {
                true => 1,
                false => cuts[axis].min(LINE_BYTES.div_ceil(source.dtype.bytes(cell[axis]))),
            };
            // A strip of A that stays in L1 serves all of a core's tiles along n.
            let keeps_strip = axis == 0 && self.spec.most_k != usize::MAX;
            let reuses =
                if keeps_strip { pieces(tiles, self.cores).min(self.tiles[1] as f64) } else { 1.0 };
            let sharers = (span[other] * cuts[other]) as f64;
            // The share of its lines that no earlier wave has brought into L2.
            let cold = f64::from(!source.is_padded && !self.is_in_l2) * span[other] as f64
                / self.tiles[other] as f64;
            let misses = cold * own.lines * timing.line_miss_cycles;
            // Whichever reader is ahead waits for a miss, so they take turns; fewest do at the edge.
            let payers = sharers * in_line.min(edge[axis].div_ceil(cell[axis])) as f64;
            let (mut share, mut spared) = (1.0 / payers, 0.0);
            if self.spec.shuffles_k {
                // Then they are not in step, and the one in front is first at most slices.
                share = share.max(1.0 - (payers - 1.0) * SHUFFLE_GAP / slices);
            } else if tiles <= self.cores && span[other] == self.tiles[other] {
                // The reader with the small tile at the edge has time to spare for them.
                let head_start = 1.0 - edge[other] as f64 / tile[other] as f64;
                spared = head_start * copies[other].cycles;
            }

            let strips = tiles as f64 / self.tiles[axis] as f64;
            let bytes = strips * source.bytes(self.sides[axis], self.k);
            let rows = source.copies(self.tile[axis], self.k).strided_rows;
            let strided_rows = match source.runs_along_k {
                true => strips * rows * self.sides[axis] as f64 / self.tile[axis] as f64,
                false => tiles as f64 * rows,
            };
            let from_hbm = bytes + strided_rows * timing.strided_row_bytes;
            Reading {
                hits: own.cycles / reuses,
                stalls: own.stalls / reuses,
                misses: share * misses / reuses,
                spared: share * spared / reuses,
                paging: share * cold * own.paging / reuses,
                burst: if self.spec.shuffles_k { share } else { 1.0 },
                hbm: cycles(from_hbm * cold / span[other] as f64, soc.hbm_gb_s()),
                l2: cycles(bytes * cuts[other] as f64 / reuses, soc.l2_gb_s()),
            }
        })
    }
}
