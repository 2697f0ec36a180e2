//! Rules on the cube's tiles, by CATLASS's arithmetic and its capacities.

use catlass_runtime::kernel::FRACTAL;

use super::Rule;
use super::pipeline::bias_slots;
use crate::check::Config;
use crate::recipe::Stage::{L0a, L0b, L0c, L1a, L1b};
use crate::recipe::{K, M, N, Stage};
use crate::tools::export::catlass::design::{Design, L0_BYTES, L1_BYTES};

pub(super) const RULES: &[Rule] = &[
    Rule {
        keys: &["tile.l1", "tile.l0"],
        why: "CATLASS does not pad its buffers, so each side of a tile is a multiple of 16 elements and of 32 bytes",
        is_broken: |Design { config, .. }| {
            !config.l1.iter().chain([&config.l0[K]]).all(|size| size.is_multiple_of(unit(config)))
        },
        repair: |config, _| {
            let unit = unit(config);
            let round = |size: usize| (size / unit).max(1) * unit;
            (config.l1, config.l0) = (config.l1.map(round), config.l0.map(round));
        },
    },
    Rule {
        keys: &["tile.l0"],
        why: "CATLASS's L0 tile has the m and n of its L1 tile",
        is_broken: |design| design.config.l0[..K] != design.config.l1[..K],
        repair: |config, _| config.l0 = [config.l1[M], config.l1[N], config.l0[K]],
    },
    Rule {
        keys: &["tile.l1"],
        why: "the tile's accumulators exceed CATLASS's L0C",
        is_broken: |Design { config, architecture, .. }| {
            4 * config.l1[M] * config.l1[N] * config.stages[L0c] > architecture.l0c
        },
        repair: |config, _| halve_longer_side(config),
    },
    Rule {
        keys: &["tile.l1"],
        why: "CATLASS holds the bias of the tile's whole width in the bias table, which is too small",
        is_broken: |design| {
            design.table_bias.is_some() && 4 * design.config.l1[N] > design.architecture.bias_table
        },
        repair: |config, _| config.l1[N] = half(config, config.l1[N]),
    },
    Rule {
        keys: &["tile.l0"],
        why: "the stages of A exceed CATLASS's L0A",
        is_broken: |design| exceeds_l0(design.config, M, L0a),
        repair: |config, _| shrink_l0(config, M),
    },
    Rule {
        keys: &["tile.l0"],
        why: "the stages of B exceed CATLASS's L0B",
        is_broken: |design| exceeds_l0(design.config, N, L0b),
        repair: |config, _| shrink_l0(config, N),
    },
    Rule {
        keys: &["tile.l1"],
        why: "the stages of A, B and any bias exceed CATLASS's L1",
        is_broken: |design @ Design { config: Config { recipe, l1, stages, .. }, .. }| {
            let operands =
                recipe.dtypes[0].bytes(l1[K] * (l1[M] * stages[L1a] + l1[N] * stages[L1b]));
            let bias = design.table_bias.map_or(0, |dtype| dtype.bytes(l1[N] * bias_slots(design)));
            operands + bias > L1_BYTES
        },
        repair: |config, _| {
            if config.l1[K] == unit(config) {
                halve_longer_side(config);
            }
            config.l1[K] = half(config, config.l1[K]);
            config.l0[K] = config.l0[K].min(config.l1[K]);
        },
    },
];

fn unit(config: &Config) -> usize {
    FRACTAL.max(config.recipe.dtypes[0].per_block())
}

pub(super) fn half(config: &Config, size: usize) -> usize {
    (size / 2).next_multiple_of(unit(config))
}

fn halve_longer_side(config: &mut Config) {
    let axis = if config.l1[M] > config.l1[N] { M } else { N };
    config.l1[axis] = half(config, config.l1[axis]);
}

fn exceeds_l0(config: &Config, axis: usize, stage: Stage) -> bool {
    config.recipe.dtypes[0].bytes(config.l0[axis] * config.l0[K] * config.stages[stage]) > L0_BYTES
}

/// Depth goes first, as it costs least.
fn shrink_l0(config: &mut Config, axis: usize) {
    if config.l0[K] > unit(config) {
        config.l0[K] = half(config, config.l0[K]);
    } else {
        config.l1[axis] = half(config, config.l1[axis]);
    }
}
