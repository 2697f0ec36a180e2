//! Attention's defaults, buffers and rules.
//!
//! `tile.l1` is the rows of a task, the keys of a chunk in L1, and the keys of a step. `tile.l0` is those rows,
//! the columns of v in one `mmad`, and its depth.

mod buffers;
mod rules;

use catlass_base::{FRACTAL, LINE_BYTES, Space};

pub(super) use self::buffers::of as buffers;
pub(crate) use self::buffers::sum_columns;
pub(super) use self::rules::check;
use super::defaults::{drop_stage, halve};
use super::{Buffers, Config};
use crate::recipe::{Attention, K, M, N, PerStage, Recipe, Stage};

/// Two square accumulators with this side fill L0C on A2.
const SIDE: usize = 128;

/// With fewer chunks in a step, signals between cores and rescaling the output take noticeable time.
const CHUNKS_IN_STEP: usize = 4;

/// The rows of a piece that are usual, that are worth smaller tasks, and that the kernel needs.
const PIECE_ROWS: [usize; 3] = [16, 4, 2];

/// The defaults with the largest tasks that fit. If none does, the error shows the smallest.
pub(super) fn resolve(recipe: Recipe, attention: Attention) -> Config {
    let Recipe { sizes, dtypes: [dtype, ..], .. } = recipe;
    let given = sizes.l1.or(sizes.l0).map(|tile| tile[M]);
    let mut rows = given.unwrap_or(SIDE);
    loop {
        let is_last = given.is_some() || rows == FRACTAL;
        let l1 =
            sizes.l1.unwrap_or([rows, SIDE, CHUNKS_IN_STEP * SIDE * 16 / dtype.bits().max(16)]);
        let columns = attention.value_head.next_multiple_of(FRACTAL);
        let stages = Stage::ALL.map(|stage| {
            sizes.stages[stage].unwrap_or(if stage == Stage::Workspace { 3 } else { 2 })
        });
        let mut config = Config {
            l1,
            l0: sizes.l0.unwrap_or([l1[M], SIDE.min(columns), SIDE]),
            ub: sizes.ub.unwrap_or([PIECE_ROWS[0], l1[K].max(columns)]),
            chunk: [
                attention.head.next_multiple_of(FRACTAL).min(LINE_BYTES * 8 / dtype.bits().max(16)),
                0,
            ],
            scale_slices: 1,
            stages: PerStage(stages),
            unit_flag: false,
            recipe: recipe.clone(),
        };
        let spaces = [Space::L0c, Space::L0a, Space::L0b, Space::L1, Space::Ub];
        let fits = spaces.map(|space| shrink_to_fit(&mut config, space, is_last));
        if is_last || !fits.contains(&false) {
            return config;
        }
        rows /= 2;
    }
}

fn shrink_to_fit(config: &mut Config, space: Space, is_last: bool) -> bool {
    while Buffers::of(config).used(space) > config.recipe.soc.capacity(space) {
        let sizes = config.recipe.sizes;
        let halves_l0 = |config: &mut Config, axis: usize| {
            sizes.l0.is_none() && halve(&mut config.l0[axis], FRACTAL)
        };
        let shrinks = match space {
            Space::L0c => is_last && drop_stage(config, Stage::L0c),
            Space::L0a | Space::L0b => halves_l0(config, K),
            Space::L1 => {
                drop_stage(config, Stage::L1a)
                    || halve(&mut config.chunk[0], SIDE / 2)
                    || (is_last && (halves_l0(config, N) || drop_stage(config, Stage::L1b)))
            }
            _ => {
                let least = PIECE_ROWS[if is_last { 2 } else { 1 }];
                let shrinks = sizes.ub.is_none() && config.ub[M] > least;
                config.ub[M] /= 1 + usize::from(shrinks);
                shrinks
            }
        };
        if !shrinks {
            return false;
        }
    }
    true
}
