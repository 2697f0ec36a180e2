//! Closed-form figures for a GEMM kernel, cheap enough to compute for every candidate of every
//! request. They use the timing model's parameters, but only to rank: no report shows them as time.

mod source;
mod waves;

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

/// From a cold cache: the launch, any padding, the full waves of tiles, the last wave as the
/// schedule shares it out, and the adding up of its parts.
pub(super) fn time_us(spec: &Spec, problem: Problem, request: &Request) -> f64 {
    let Problem { m, n, k, matrices, cores, .. } = evenly(spec, problem);
    let [m, n, k, matrices, cores] = [m, n, k, matrices, cores].map(|count| count.max(1));
    let (soc, timing, sides) = (&request.soc, request.soc.timing(), [m, n]);
    let sources = [0, 1].map(|index| Source::new(spec, request, index, [sides[index], k]));
    let tile = [0, 1].map(|axis| spec.l1[axis].min(sides[axis]));
    let tiles = [0, 1].map(|axis| sides[axis].div_ceil(tile[axis]));
    let grid = Grid { spec, soc, cores, sides, k, sources, tile, tiles };

    let tiles = matrices.saturating_mul(tiles[0]).saturating_mul(tiles[1]);
    let (tail, slices) = (tiles % cores, k.div_ceil(spec.l1[2]));
    let full = Waves { tiles: tiles - tail, tile, cell: tile, depth: k, are_first: true };
    let tile = grid.largest_of_last(tail);
    let mut last = Waves { tiles: tail, tile, cell: tile, are_first: full.tiles == 0, ..full };
    let sharers = cores / tail.max(1);
    let mut slices_each = slices;
    match spec.tail {
        Tail::Whole => {}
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

    let only_pads = spec.pads
        && spec.epilogue.is_empty()
        && spec.factor() == spec.b.dtype
        && [Tail::Whole, Tail::Cut].contains(&spec.tail);
    let starts_vectors = spec.uses_vector_cores() && (padding > 0.0 || !only_pads);
    let vectors = usize::from(starts_vectors) * blocks * soc.vectors_per_cube();
    timing.launch_us(blocks, vectors) + cycles / soc.mhz()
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
