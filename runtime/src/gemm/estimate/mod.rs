//! The closed-form estimate of a GEMM kernel's time, cheap enough for every candidate of the router
//! and the tuner. It uses the timing model's parameters, but only to rank: it is never shown as a time.

mod source;
mod waves;

use catlass_base::soc::Timing;
use catlass_base::space::SECTOR_BYTES;
use catlass_base::{FRACTAL, Operator};

use self::source::Source;
use self::waves::{Grid, Waves};
use super::operator::Groups;
use super::spec::Tail;
use super::{Problem, Spec};
use crate::boost_comm::Request;

/// Two loads, one multiplication, and four flags for each of the two operands.
const INSTRUCTIONS_PER_MMAD: f64 = 11.0;

/// The number of pieces of at most `size` in `total`.
fn pieces(total: usize, size: usize) -> f64 {
    total.div_ceil(size) as f64
}

/// Groups as a batch of equal ones, since their sizes are on the device.
fn evenly(spec: &Spec, mut problem: Problem) -> Problem {
    if spec.operator == Operator::Grouped {
        let along_k = Groups::of(&spec.options).along_k;
        let cut = if along_k { &mut problem.k } else { &mut problem.m };
        *cut = cut.div_ceil(problem.matrices.max(1));
    }
    problem
}

/// About the fewest instructions that a launch has.
pub(super) fn instructions(spec: &Spec, problem: Problem) -> f64 {
    let Problem { m, n, k, matrices, .. } = evenly(spec, problem);
    INSTRUCTIONS_PER_MMAD
        * matrices as f64
        * pieces(m, spec.l0[0])
        * pieces(n, spec.l0[1])
        * pieces(k.max(1), spec.l0[2])
}

/// The longer of two limits, and a little more where they are close and get in each other's way.
fn softer_max(a: f64, b: f64) -> f64 {
    (a.powi(8) + b.powi(8)).sqrt().sqrt().sqrt()
}

impl Spec {
    /// The time by which the router and the tuner rank kernels, for a request that the kernel supports.
    /// It does not tell attention kernels apart.
    #[doc(hidden)]
    pub fn estimate_us(&self, request: &Request, is_warm: bool) -> f64 {
        if self.operator == Operator::Attention {
            return request.streaming_us();
        }
        time_us(self, Problem::of(self, request), request, is_warm)
    }

    /// Whether the `pad` prologue would copy A or B.
    #[doc(hidden)]
    pub fn has_slow_pitch(&self, request: &Request) -> bool {
        let Problem { m, n, k, .. } = Problem::of(self, request);
        [(0, m), (1, n)]
            .iter()
            .any(|&(index, side)| Source::new(self, request, index, [side, k]).is_slow)
    }
}

/// The launch, any padding, the full waves of tiles, the last wave as the schedule shares it out,
/// and the adding up of its parts.
fn time_us(spec: &Spec, problem: Problem, request: &Request, is_warm: bool) -> f64 {
    let Problem { m, n, k, matrices, cores, .. } = evenly(spec, problem);
    let [m, n, k, matrices, cores] = [m, n, k, matrices, cores].map(|count| count.max(1));
    let (soc, timing, sides) = (&request.soc, request.soc.timing(), [m, n]);
    let sources = [0, 1].map(|index| Source::new(spec, request, index, [sides[index], k]));
    let area = if spec.tail == Tail::Static {
        cell(sources, sides, (cores / matrices).max(1))
    } else {
        sides
    };
    let per_area = [0, 1].map(|axis| area[axis].div_ceil(spec.l1[axis]));
    let tile = [0, 1].map(|axis| match spec.tail {
        // Every core meets its rectangle's edge, so the mean tile counts, not the largest.
        Tail::Static => area[axis].div_ceil(per_area[axis]),
        Tail::Whole | Tail::SplitK | Tail::StreamK | Tail::Cut => spec.l1[axis].min(sides[axis]),
    });
    let tiles = [0, 1].map(|axis| sides[axis].div_ceil(area[axis]) * per_area[axis]);
    let bytes = matrices as f64 * (sources[0].bytes(m, k) + sources[1].bytes(n, k));
    let is_in_l2 = is_warm && bytes < soc.l2_bytes() as f64 * timing.l2_usable;
    let grid = Grid { spec, soc, cores, sides, k, sources, tile, tiles, is_in_l2 };

    let mut tiles = matrices.saturating_mul(tiles[0]).saturating_mul(tiles[1]);
    if spec.tail == Tail::Static && per_area != [1, 1] {
        // Cores without a rectangle stay idle, so the others' waves take as long as full ones.
        tiles = (per_area[0] * per_area[1]).saturating_mul(matrices.next_multiple_of(cores));
    }
    let (tail, slices) = (tiles % cores, k.div_ceil(spec.l1[2]));
    let full = Waves { tiles: tiles - tail, tile, cell: tile, depth: k };
    let tile = grid.largest_of_last(tail);
    let mut last = Waves { tiles: tail, tile, cell: tile, ..full };
    let sharers = cores / tail.max(1);
    let mut slices_each = slices;
    match spec.tail {
        Tail::Whole | Tail::Static => {}
        Tail::SplitK => slices_each = slices.div_ceil((cores / tiles).min(slices / 2).max(1)),
        Tail::StreamK => slices_each = (tail * slices).div_ceil(cores).max(1),
        Tail::Cut if tail == 0 => {}
        Tail::Cut => last.cell = cell(sources, tile, sharers),
    }
    last.depth = k.min(slices_each * spec.l1[2]);
    let in_order = [full, last].into_iter().filter(|waves| waves.tiles > 0);
    let [steady, ends] = in_order
        .map(|waves| grid.cycles(waves))
        .fold([0.0; 2], |[before, _], [steady, ends]| [before + steady, ends]);

    let blocks = if spec.tail == Tail::Whole { tiles.min(cores) } else { cores };
    let workers = blocks * soc.vectors_per_cube().max(1);
    let padding: f64 = sources.iter().map(|it| it.padding_cycles(soc, matrices, workers)).sum();
    // One signal gathers all cores, and another passes between a cube core and its vector cores.
    let barrier = 2.0 * (timing.signal_us * soc.mhz() + timing.memory_latency_cycles);
    let mut cycles = steady + ends;
    if padding > 0.0 {
        cycles += padding + barrier + timing.memory_latency_cycles;
    }
    if tail > 0 && last.depth < k {
        // Two parts at a time are on their way to a vector core.
        let fetch = timing.copy_cycles + timing.memory_latency_cycles / 2.0;
        cycles += barrier + pieces(slices, slices_each) * fetch;
    }

    let splits_k = matches!(spec.tail, Tail::SplitK | Tail::StreamK);
    let only_pads =
        spec.pads && spec.epilogue.is_empty() && spec.factor() == spec.b.dtype && !splits_k;
    let starts_vectors = splits_k || padding > 0.0 || (spec.uses_vector_cores() && !only_pads);
    let vectors = usize::from(starts_vectors) * blocks * soc.vectors_per_cube();
    let launch_us = if is_warm { Timing::launch_us } else { Timing::first_launch_us };
    launch_us(timing, blocks, vectors) + cycles / soc.mhz()
}

/// The cells that a tile is cut into for this many cores: small, but not so thin that they mostly
/// load. Rows in memory are only cut where a sector starts.
fn cell(sources: [Source; 2], tile: [usize; 2], cores: usize) -> [usize; 2] {
    /// Loading a row of A or a column of B takes about as long as this many elements of C do.
    const LOAD_COST: usize = 64;

    let units = sources.map(|source| match source.runs_along_k {
        true => FRACTAL,
        false => SECTOR_BYTES * 8 / source.dtype.bits(),
    });
    let cut = |axis: usize, count| tile[axis].div_ceil(count).next_multiple_of(units[axis]);
    let most_down = cores.min(tile[0].div_ceil(units[0]));
    let cells = (1..=most_down).map(|down| [cut(0, down), cut(1, cores / down)]);
    let best = cells.min_by_key(|[rows, cols]| rows * cols + LOAD_COST * (rows + cols));
    best.map_or(tile, |best| [0, 1].map(|axis| best[axis].min(tile[axis])))
}
