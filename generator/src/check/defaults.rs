//! Fills in the keys that a recipe leaves out. Each default shrinks to fit the keys that are given.

use catlass_base::{FRACTAL, LINE_BYTES, Order, Space, Step};

use super::epilogue::{obstacle_to_fixpipe, shares_fit};
use super::tiles::{piece_units, slice_unit, units};
use super::{Buffer, Buffers, Config, Dataflow, Destination, RESERVE, Route, attention};
use crate::recipe::{Depth, K, M, N, Op, PerStage, Preset, Recipe, Sizes, Stage};

/// The fewest lines of a chunk, and its shortest length: whole blocks, transposed or not.
const CHUNK_LINES: usize = 32;
const CHUNK_UNIT: usize = 64;

/// The k whose microscaling scales are loaded together, if L1 has room: 64 bytes of each line.
const SCALE_K: usize = 2048;

/// The vendor's guide keeps the event ids from this one on for its own calls.
pub(crate) const FIRST_RESERVED_EVENT: usize = 6;

pub(super) fn resolve(recipe: &Recipe, sizes: &Sizes) -> Config {
    let recipe = Recipe { sizes: *sizes, ..recipe.clone() };
    if let Some(heads) = recipe.op.attention() {
        return attention::resolve(recipe, heads);
    }
    let mut config = preferred(recipe);
    for space in [Space::L0c, Space::BiasTable, Space::L0a, Space::L0b, Space::L1] {
        shrink_to_fit(&mut config, space, 0);
    }
    deepen_scales(&mut config);
    settle_vector_side(&mut config);
    let reserve = Buffers::of(&config).named(RESERVE).map_or(0, Buffer::bytes);
    if (shrink_to_fit(&mut config, Space::Ub, reserve) && reserve > 0) || takes_detour(&config) {
        // The size of a piece changes no result, so one that is given also makes room for what the
        // recipe has not asked for.
        let given = config.recipe.sizes.ub.take();
        shrink_to_fit(&mut config, Space::Ub, 0);
        config.recipe.sizes.ub = given;
    }
    config
}

/// A preset's m and n, and its depths in L1 and in L0 in bytes.
fn usual_tiles(recipe: &Recipe) -> [usize; 4] {
    let Recipe { soc, orders, .. } = recipe;
    // A coupled core keeps two tiles in L0C, since its vector unit is slow to empty one.
    let sums = soc.capacity(Space::L0c) / 4 / if soc.is_coupled() { 2 } else { 1 };
    let rows = if sums >= 256 * 256 { 256 } else { 128 };
    let is_gemm = recipe.op != Op::Conv2d;
    match recipe.preset {
        // Each vector core keeps its share of a tile's running sums in UB.
        Preset::Square if recipe.k_block().is_some() => {
            [128, if soc.fixpipe_reaches_ub() { 128 } else { 256 }, LINE_BYTES, 128]
        }
        // Loads are fastest where the contiguous direction spans a whole line.
        Preset::Square if is_gemm && orders[..2] == [Order::ColMajor; 2] => {
            [256, rows, LINE_BYTES, 128]
        }
        Preset::Square => [rows, 256, LINE_BYTES, 128],
        Preset::Skinny if is_gemm && orders[1] == Order::RowMajor => [64, 256, LINE_BYTES, 128],
        // Each slot is a round trip of signals, so the ring has more and shallower ones.
        Preset::Skinny if Dataflow::of(recipe).can_deliver_b(recipe) => [128, 128, LINE_BYTES, 256],
        Preset::Skinny => [64, 64, 4 * LINE_BYTES, 512],
        Preset::Wide => [rows / 2, 512, LINE_BYTES / 2, 64],
    }
}

fn preferred(recipe: Recipe) -> Config {
    let Recipe { sizes, soc, .. } = &recipe;
    let dataflow = Dataflow::of(&recipe);
    let depth = |bytes: usize| bytes * 8 / dataflow.factors[0].bits();
    let ([m, n, l1_bytes, l0_bytes], units) = (usual_tiles(&recipe), units(&recipe));
    let usual = [m, n, depth(l1_bytes).min(recipe.k_block().unwrap_or(usize::MAX))];

    // A tile is only cut into blocks that start where a load can.
    let blocks = |axis: usize, l0: usize| {
        if axis == K || l0.is_multiple_of(units[axis]) { (usual[axis] / l0).max(1) } else { 1 }
    };
    let whole_blocks = |l0: [usize; 3]| [M, N, K].map(|axis| blocks(axis, l0[axis]) * l0[axis]);
    let l1 = sizes.l1.unwrap_or_else(|| {
        let [m, n, k] = sizes.l0.map_or(usual, whole_blocks);
        [m, n, k.next_multiple_of(slice_unit(&recipe))]
    });
    let l0 = sizes.l0.unwrap_or([l1[M], l1[N], l1[K].min(depth(l0_bytes))]);

    let stages = PerStage(Stage::ALL.map(|stage| {
        let beside = |other| {
            soc.event_ids().saturating_sub(sizes.stages[other].unwrap_or(soc.event_ids() / 2))
        };
        let room = match stage {
            Stage::L1a if sizes.l1_a_k == Some(Depth::Full) => 1,
            Stage::L1a => beside(Stage::L1b),
            Stage::L1b => beside(Stage::L1a),
            Stage::L0a => beside(Stage::L0b),
            Stage::L0b => beside(Stage::L0a),
            Stage::L0c if soc.is_coupled() => soc.capacity(Space::L0c) / (4 * l1[M] * l1[N]),
            Stage::L0c => 1,
            Stage::Ub | Stage::Workspace => 2,
        };
        // A block of k is over sooner than a signal comes back from the vector cores.
        let is_brief =
            stage == Stage::Workspace && recipe.k_block().is_some() && soc.fixpipe_reaches_ub();
        let is_delivered = stage == Stage::L1b && dataflow.can_deliver_b(&recipe);
        let usual = if is_delivered {
            let bias = usize::from(recipe.steps().next() == Some(&Step::Bias));
            let taken = sizes.stages[Stage::L1a].unwrap_or(2) + bias;
            FIRST_RESERVED_EVENT.min(soc.event_ids()).saturating_sub(taken).clamp(2, 4)
        } else {
            2
        };
        sizes.stages[stage].unwrap_or(if is_brief { 4 } else { room.clamp(1, usual) })
    }));
    let unit_flag = sizes.unit_flag.unwrap_or(soc.has_unit_flag() && stages[Stage::L0c] == 1);
    let lines = match dataflow.has(Route::Transposed) {
        true => dataflow.factors[0].per_block(),
        false if spreads_scales(&recipe) => 2 * CHUNK_LINES,
        false => 0,
    };
    let (ub, chunk) = ([FRACTAL; 2], [CHUNK_LINES.max(lines), depth(LINE_BYTES).max(CHUNK_UNIT)]);
    let mut config = Config { recipe, l1, l0, ub, chunk, scale_slices: 1, stages, unit_flag };
    divide_a_k(&mut config);
    config
}

/// Whether each group's scales are turned into a column. That takes about as long for 64 lines as for 32.
fn spreads_scales(recipe: &Recipe) -> bool {
    recipe.weight_group().is_some() && recipe.orders[1].runs_down()
}

/// Short rows load slowly, so microscaling scales take what L1 has left.
fn deepen_scales(config: &mut Config) {
    if !config.recipe.is_microscaled() || config.recipe.sizes.l1_a_k == Some(Depth::Full) {
        return;
    }
    config.scale_slices = SCALE_K.div_ceil(config.l1[K]);
    while Buffers::of(config).used(Space::L1) > config.recipe.soc.capacity(Space::L1)
        && halve(&mut config.scale_slices, 1)
    {}
}

/// The defaults that follow from the L1 tile.
fn settle_vector_side(config: &mut Config) {
    let (sizes, placement) = (config.recipe.sizes, config.placement());
    let [rows, cols] = if placement.transposes { [64, 128] } else { [32, 256] };
    let share = config.l1[M].div_ceil(config.recipe.soc.vectors_per_cube().max(1));
    let crowds_ub = placement.destination == Destination::Partners
        && !shares_fit(config, config.stages[Stage::Workspace]);
    config.ub = sizes.ub.unwrap_or([share.min(rows), config.l1[N].min(cols)]);
    if crowds_ub {
        drop_stage(config, Stage::Workspace);
    }
    let most = config.recipe.soc.event_ids() / Buffers::of(config).most_ub_rings().max(1);
    if config.stages[Stage::Ub] > most && takes_detour(config) {
        config.stages[Stage::Ub] = most.max(1);
    } else if config.stages[Stage::Ub] > most {
        drop_stage(config, Stage::Ub);
    }
}

/// Whether the vector unit has work only because the chip's copies lack a way.
fn takes_detour(config: &Config) -> bool {
    let (recipe, placement) = (&config.recipe, config.placement());
    let only_stores = placement.vector.is_empty() && !placement.reduces && !recipe.soc.is_coupled();
    config.dataflow().has(Route::Transposed)
        || (only_stores && obstacle_to_fixpipe(recipe).is_some())
}

/// Says whether it fits, but for `uncounted` bytes. If not, the usual values stay: the error then
/// shows familiar numbers.
fn shrink_to_fit(config: &mut Config, space: Space, uncounted: usize) -> bool {
    let fits = |config: &Config| {
        Buffers::of(config).used(space) <= config.recipe.soc.capacity(space) + uncounted
    };
    let mut smaller = config.clone();
    while !fits(&smaller) {
        if !shrink(&mut smaller, space) {
            return false;
        }
    }
    *config = smaller;
    true
}

/// Takes one step towards using less of `space`, and says whether there was one to take. Depth goes
/// first, as it costs least, and the stages of double buffering last.
fn shrink(config: &mut Config, space: Space) -> bool {
    match space {
        Space::L0c => halve_l1_area(config),
        Space::BiasTable => halve_l0(config, N),
        Space::L0a => halve_l0(config, K) || halve_l0(config, M) || drop_stage(config, Stage::L0a),
        Space::L0b => halve_l0(config, K) || halve_l0(config, N) || drop_stage(config, Stage::L0b),
        Space::L1 => {
            // A depth that is given for A stays, so its stages go before B's tile is cut to nothing.
            let is_deep = matches!(config.recipe.sizes.l1_a_k, Some(Depth::Of(_)));
            (config.stages[Stage::L1b] > 2 && drop_stage(config, Stage::L1b))
                || (is_deep && drop_stage(config, Stage::L1a))
                || (is_deep
                    && config.a_k() * config.l1[M] > 4 * config.l1[K] * config.l1[N]
                    && halve_l1(config, M))
                || halve_l1(config, K)
                || halve_l1_area(config)
                || drop_stage(config, Stage::L1a)
                || drop_stage(config, Stage::L1b)
        }
        _ => {
            let (is_free, [rows, cols]) = (config.recipe.sizes.ub.is_none(), piece_units(config));
            (is_free && config.ub[M] > 8 && halve(&mut config.ub[M], rows))
                || halve(&mut config.chunk[1], CHUNK_UNIT)
                || (!config.dataflow().has(Route::Transposed)
                    && halve(&mut config.chunk[0], CHUNK_LINES))
                || (is_free
                    && (halve(&mut config.ub[M], rows)
                        || halve(&mut config.ub[N], cols.max(FRACTAL))))
                || drop_stage(config, Stage::Ub)
        }
    }
}

pub(super) fn halve(size: &mut usize, unit: usize) -> bool {
    let half = (*size / 2).next_multiple_of(unit).max(unit);
    let shrinks = half < *size;
    *size = half.min(*size);
    shrinks
}

fn halve_l0(config: &mut Config, axis: usize) -> bool {
    config.recipe.sizes.l0.is_none() && halve(&mut config.l0[axis], units(&config.recipe)[axis])
}

fn halve_l1(config: &mut Config, axis: usize) -> bool {
    let Sizes { l1: None, l0, .. } = config.recipe.sizes else { return false };
    let block = l0.unwrap_or(units(&config.recipe))[axis];
    let unit = if axis == K { block.next_multiple_of(slice_unit(&config.recipe)) } else { block };
    let shrinks = halve(&mut config.l1[axis], unit);
    divide_a_k(config);
    config.l0[axis] = config.l0[axis].min(config.l1[axis]);
    shrinks
}

/// Makes a default slice divide a depth that is given for A.
fn divide_a_k(config: &mut Config) {
    let Sizes { l1: None, l0, l1_a_k: Some(Depth::Of(a_k)), .. } = config.recipe.sizes else {
        return;
    };
    let unit = units(&config.recipe)[K];
    let mut depths = (l0.map_or(unit, |l0| l0[K])..=config.l1[K]).rev();
    config.l1[K] =
        depths.find(|&k| k.is_multiple_of(unit) && a_k.is_multiple_of(k)).unwrap_or(config.l1[K]);
    config.l0[K] = config.l0[K].min(config.l1[K]);
}

fn halve_l1_area(config: &mut Config) -> bool {
    let longer_first = if config.l1[M] > config.l1[N] { [M, N] } else { [N, M] };
    longer_first.into_iter().any(|axis| halve_l1(config, axis))
}

pub(super) fn drop_stage(config: &mut Config, stage: Stage) -> bool {
    config.recipe.sizes.stages[stage].is_none() && halve(&mut config.stages[stage], 1)
}
