//! Chooses attention's tile sizes from the chip's buffer capacities.

use catlass_runtime::boost_comm::{Tiling, TilingStrategy};
use catlass_runtime::kernel::{FRACTAL, Space};
use catlass_runtime::{DType, Error, Result};

use super::{cube, vector};

/// Two accumulator tiles with this side fill L0C on A2.
const LONGEST_SIDE: usize = 128;

/// Below this side, reading k and v again for each task costs more than a second accumulator saves.
const SHORT_SIDE: usize = 64;

/// With fewer chunks per step, cross-core signals and accumulator rescaling would cost noticeable
/// time.
const CHUNKS_IN_A_STEP: usize = 4;

/// No chip's buffers can hold a tile for a wider head.
const WIDEST_HEAD: usize = 4095;

#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub dtype: DType,
    pub output: DType,
    pub batch: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub queries: usize,
    /// The most keys in one sequence.
    pub keys: usize,
    /// The number of keys that the mask covers.
    pub unmasked: usize,
    /// The number of keys before the first query. Unused when per-sequence lengths are given.
    pub past: usize,
    /// `depth` is the head width of q and k; `width` is the head width of v.
    pub depth: usize,
    pub width: usize,
    pub has_mask: bool,
    pub is_causal: bool,
    pub scale: f32,
    pub softcap: Option<f32>,
}

#[derive(Clone, Copy)]
pub(super) struct Tiles {
    /// The tasks, over three axes: the KV heads of all sequences, the query heads that share each
    /// KV head, and the queries. A task with few queries takes several query heads, so that they
    /// read k and v only once.
    pub tasks: TilingStrategy<3>,
    pub blocks: usize,
    /// The most rows in a task, and the keys that L1 stages at once.
    pub side: usize,
    /// The keys in a step.
    pub step: usize,
    pub cube: cube::Buffers,
    pub vector: vector::Buffers,
}

impl Tiles {
    pub fn new(problem: Problem, tiling: &Tiling) -> Result<Self> {
        let (soc, Problem { depth, width, queries, .. }) = (tiling.soc(), problem);
        let too_wide = || {
            Error::Invalid(format!(
                "heads of {depth} and {width} elements do not fit the buffers of {}",
                soc.name()
            ))
        };
        (depth.max(width) <= WIDEST_HEAD).then_some(()).ok_or_else(too_wide)?;
        let has_room = DType::F32.bytes(2 * SHORT_SIDE * width) <= soc.capacity(Space::L0c);
        let accumulators = if has_room { 2 } else { 1 };
        let for_cube = |side, depth| {
            cube::Buffers::new(problem, [side, depth], accumulators, soc.l0a_layout())
        };
        let for_vector = |side: usize, piece| {
            vector::Buffers::new(
                problem,
                side.div_ceil(soc.vectors_per_cube()),
                [piece, CHUNKS_IN_A_STEP * side],
            )
        };
        let fit = |sizes: TilingStrategy<1>,
                   spaces: &[Space],
                   used: &dyn Fn(usize, Space) -> usize| {
            let within = |sizes: TilingStrategy<1>, &space| {
                let room =
                    if space == Space::Ub { soc.ub_below_scratch() } else { soc.capacity(space) };
                sizes.within(room, |[size]| used(size, space))
            };
            spaces
                .iter()
                .try_fold(sizes, within)
                .map(|sizes| sizes.tile()[0])
                .map_err(|_| too_wide())
        };

        // The side comes first, beside the least depth and piece that are worth having.
        let sides = TilingStrategy::new([LONGEST_SIDE]).for_cube();
        let side = fit(
            sides,
            &[Space::L1, Space::L0a, Space::L0b, Space::L0c, Space::Ub],
            &|side, space| match space {
                Space::Ub => for_vector(side, 4).bytes,
                _ => for_cube(side, FRACTAL).used(space),
            },
        )?;
        let deepest = fit(sides, &[Space::L0a, Space::L0b], &|depth, space| {
            for_cube(side, depth).used(space)
        })?;
        let piece = fit(TilingStrategy::new([FRACTAL]), &[Space::Ub], &|piece, _| {
            for_vector(side, piece).bytes
        })?;

        let shape = [problem.batch * problem.kv_heads, problem.heads / problem.kv_heads, queries];
        let tasks = TilingStrategy::new(shape)
            .at_most([1, side / queries, side])
            .among(tiling.cores(), FRACTAL);
        let blocks = tasks.blocks().min(tiling.cores());
        Ok(Self {
            tasks,
            blocks,
            side,
            step: CHUNKS_IN_A_STEP * side,
            cube: for_cube(side, deepest),
            vector: for_vector(side, piece),
        })
    }

    /// The number of rows in the largest task.
    pub fn rows(&self) -> usize {
        self.tasks.tile().iter().product()
    }
}
