//! Fills in the keys that a recipe leaves out. Each default shrinks to fit the keys that are given.

use catlass_runtime::Order;
use catlass_runtime::kernel::{FRACTAL, Space};

use super::{Buffers, Config};
use crate::recipe::{K, M, N, PerStage, Recipe, Sizes, Stage};

/// The depth of the usual tiles in bytes: one cache line in L1, a quarter of it in L0.
const L1_DEPTH_BYTES: usize = 512;
const L0_DEPTH_BYTES: usize = 128;

pub(super) fn resolve(recipe: &Recipe, sizes: &Sizes) -> Config {
    let mut config = preferred(Recipe { sizes: *sizes, ..recipe.clone() });
    for space in [Space::L0c, Space::BiasTable, Space::L0a, Space::L0b, Space::L1, Space::Ub] {
        // If nothing makes it fit, keep the usual values: the error then shows familiar numbers.
        let fits = |config: &Config| Buffers::of(config).used(space) <= recipe.soc.capacity(space);
        let mut smaller = config.clone();
        while !fits(&smaller) && shrink(&mut smaller, space) {}
        if fits(&smaller) {
            config = smaller;
        }
    }
    config
}

/// The sizes that each axis of a tile is a multiple of.
pub(super) fn units(recipe: &Recipe) -> [usize; 3] {
    [FRACTAL, FRACTAL, recipe.dtypes[0].per_block()]
}

fn preferred(recipe: Recipe) -> Config {
    let Recipe { sizes, soc, .. } = &recipe;
    let depth = |bytes: usize| bytes * 8 / recipe.dtypes[0].bits();
    // With both operands column-major, m is the contiguous direction that should span a line.
    let [m, n] = if recipe.orders[..2] == [Order::ColMajor; 2] { [256, 128] } else { [128, 256] };
    let usual = [m, n, depth(L1_DEPTH_BYTES)];

    let whole_blocks =
        |l0: [usize; 3]| [M, N, K].map(|axis| (usual[axis] / l0[axis]).max(1) * l0[axis]);
    let l1 = sizes.l1.or(sizes.l0.map(whole_blocks)).unwrap_or(usual);
    let l0 = sizes.l0.unwrap_or([l1[M], l1[N], l1[K].min(depth(L0_DEPTH_BYTES))]);
    let ub = sizes.ub.unwrap_or([l1[M].div_ceil(soc.vectors_per_cube()).min(32), l1[N].min(256)]);

    let stages = PerStage(Stage::ALL.map(|stage| {
        let beside = |other| {
            soc.event_ids().saturating_sub(sizes.stages[other].unwrap_or(soc.event_ids() / 2))
        };
        let room = match stage {
            Stage::L1a => beside(Stage::L1b),
            Stage::L1b => beside(Stage::L1a),
            Stage::L0a => beside(Stage::L0b),
            Stage::L0b => beside(Stage::L0a),
            Stage::L0c => 1,
            Stage::Ub | Stage::Workspace => 2,
        };
        sizes.stages[stage].unwrap_or(room.clamp(1, 2))
    }));
    let unit_flag = sizes.unit_flag.unwrap_or(soc.has_unit_flag() && stages[Stage::L0c] == 1);
    Config { recipe, l1, l0, ub, stages, unit_flag }
}

/// Takes one step towards using less of `space`, and says whether there was one to take. Depth goes
/// first, as it costs least, and stages last.
fn shrink(config: &mut Config, space: Space) -> bool {
    match space {
        Space::L0c => halve_l1_area(config),
        Space::BiasTable => halve_l0(config, N),
        Space::L0a => halve_l0(config, K) || halve_l0(config, M) || drop_stage(config, Stage::L0a),
        Space::L0b => halve_l0(config, K) || halve_l0(config, N) || drop_stage(config, Stage::L0b),
        Space::L1 => {
            halve_l1(config, K)
                || halve_l1_area(config)
                || drop_stage(config, Stage::L1a)
                || drop_stage(config, Stage::L1b)
        }
        _ => {
            let free = config.recipe.sizes.ub.is_none();
            (free && (halve(&mut config.ub[M], 1) || halve(&mut config.ub[N], FRACTAL)))
                || drop_stage(config, Stage::Ub)
        }
    }
}

fn halve(size: &mut usize, unit: usize) -> bool {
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
    let shrinks = halve(&mut config.l1[axis], l0.unwrap_or(units(&config.recipe))[axis]);
    config.l0[axis] = config.l0[axis].min(config.l1[axis]);
    shrinks
}

fn halve_l1_area(config: &mut Config) -> bool {
    let longer_first = if config.l1[M] > config.l1[N] { [M, N] } else { [N, M] };
    longer_first.into_iter().any(|axis| halve_l1(config, axis))
}

fn drop_stage(config: &mut Config, stage: Stage) -> bool {
    config.recipe.sizes.stages[stage].is_none() && halve(&mut config.stages[stage], 1)
}
