//! Rules on the keys of the vector cores: `tile.ub`, `buffering.ub` and `buffering.workspace`.

use catlass_runtime::kernel::FRACTAL;
use catlass_runtime::{DType, Soc};

use super::Rule;
use super::tiles::half;
use crate::check::Plan;
use crate::recipe::Stage::{Ub, Workspace};
use crate::recipe::{M, N, Schedule};
use crate::tools::export::catlass::design::{Design, Family};
use crate::tools::export::catlass::{Limit, graph};

/// Each slot of a ring takes two of the eight flags between cores.
const MOST_SLOTS: usize = 4;

/// CATLASS adds up parts in 192 KiB of UB, and holds at least 256 bytes of each part at a time.
const MOST_PARTS: usize = (192 << 10) / 256;

/// A vector instruction's stride has 8 bits, and counts blocks of 8 floats.
const WIDEST_PIECE: usize = 255 * 8;

pub(super) const RULES: &[Rule] = &[
    Rule {
        keys: &["schedule"],
        why: "CATLASS has room in UB to add up 768 parts of k",
        is_broken: |design| {
            let schedule = design.config.recipe.policy.schedule;
            matches!(schedule, Schedule::SplitK(Some(parts)) if parts > MOST_PARTS)
        },
        repair: |config, _| config.recipe.policy.schedule = Schedule::SplitK(Some(MOST_PARTS)),
    },
    Rule {
        keys: &["tile.l1", "schedule"],
        why: "to add up a tile's parts, CATLASS divides UB by the number of vector cores, and a row of the tile exceeds that share",
        is_broken: |design @ Design { config, architecture, .. }| {
            design.family == Family::StreamK
                && 4 * config.l1[N] * vector_cores(&config.recipe.soc) > architecture.ub
        },
        repair: |config, _| config.l1[N] = half(config, config.l1[N]),
    },
    Rule {
        keys: &["buffering.workspace"],
        why: "on the 950, CATLASS hands one tile at a time to the vector cores",
        is_broken: |design| is_graph_on_950(design) && design.config.stages[Workspace] != 1,
        repair: |config, _| config.stages[Workspace] = 1,
    },
    Rule {
        keys: &["buffering.workspace"],
        why: "CATLASS's dequantisation has flags between cores for four stages",
        is_broken: |design| {
            design.family == Family::Dequant && design.config.stages[Workspace] > MOST_SLOTS
        },
        repair: |config, _| config.stages[Workspace] = MOST_SLOTS,
    },
    Rule {
        keys: &["tile.l1"],
        why: "with its rows padded to 32, half a tile exceeds the part of UB that CATLASS sets aside for it",
        is_broken: |design| {
            is_graph_on_950(design)
                && 4 * design.config.l1[M] * graph::pitch(design) > design.architecture.l0c
        },
        repair: |config, _| match config.l1[N] {
            FRACTAL => config.l1[M] = half(config, config.l1[M]),
            _ => config.l1[N] -= FRACTAL,
        },
    },
    Rule {
        keys: &["buffering.ub"],
        why: "CATLASS's epilogue graphs have two stages",
        is_broken: |design| {
            design.family == Family::Graph && design.config.stages[Ub] != graph::STAGES
        },
        repair: |config, _| config.stages[Ub] = graph::STAGES,
    },
    Rule {
        keys: &["tile.ub"],
        why: "CATLASS's epilogue graphs work on whole rows of a tile",
        is_broken: |design| {
            design.family == Family::Graph && design.config.ub[N] != design.config.l1[N]
        },
        repair: |config, _| config.ub[N] = config.l1[N],
    },
    Rule {
        keys: &["tile.ub"],
        why: "each node of a CATLASS epilogue graph has two pieces of its own, and together they exceed UB",
        is_broken: |design| design.family == Family::Graph && !graph::fits_ub(design),
        repair: |config, _| match config.ub[M] {
            1 => config.l1[N] = half(config, config.l1[N]),
            _ => config.ub[M] /= 2,
        },
    },
    Rule {
        keys: &["buffering.ub"],
        why: "CATLASS's dequantisation has event ids for two stages",
        is_broken: |design| design.family == Family::Dequant && design.config.stages[Ub] > 2,
        repair: |config, _| config.stages[Ub] = 2,
    },
    Rule {
        keys: &["tile.ub"],
        why: "CATLASS dequantises pieces whose sides are multiples of 16",
        is_broken: |design| {
            design.family == Family::Dequant
                && !design.config.ub.iter().all(|side| side.is_multiple_of(FRACTAL))
        },
        repair: |config, _| config.ub = config.ub.map(|side| side.next_multiple_of(FRACTAL)),
    },
    Rule {
        keys: &["tile.ub"],
        why: "the buffers of CATLASS's dequantisation exceed UB",
        is_broken: |design| design.family == Family::Dequant && !dequantisation_fits(design),
        repair: |config, _| {
            let axis = if config.ub[M] > FRACTAL { M } else { N };
            config.ub[axis] = (config.ub[axis] / 2).next_multiple_of(FRACTAL);
        },
    },
];

fn vector_cores(soc: &Soc) -> usize {
    soc.cube_cores() * soc.vectors_per_cube()
}

fn is_graph_on_950(design: &Design) -> bool {
    design.family == Family::Graph && !design.architecture.is_a2
}

fn dequantisation_fits(design: &Design) -> bool {
    let ([rows, columns], scale) = (design.config.ub, design.input("col_scale"));
    let scales = scale.unwrap_or(DType::F32).bytes(rows + columns);
    let widened = if scale == Some(DType::F32) { 0 } else { 4 * (rows + columns) };
    let staged = design.config.stages[Ub] * (6 * rows * columns + scales);
    columns <= WIDEST_PIECE
        && staged + 8 * rows * columns + widened + 32 * rows <= design.architecture.ub
}

/// These keys have no counterpart in a sum of parts, so only their defaults pass.
pub(super) fn reduction_limit(plan: &Plan, design: &Design) -> Option<Limit> {
    let (config, sizes) = (&plan.config, &plan.config.recipe.sizes);
    if !design.family.reduces() || (sizes.ub.is_none() && sizes.stages[Ub].is_none()) {
        return None;
    }
    let mut unset = config.recipe.clone();
    (unset.sizes.ub, unset.sizes.stages[Ub]) = (None, None);
    let is_default = plan.changed_to(&unset).is_some_and(|usual| {
        (usual.config.ub, usual.config.stages[Ub]) == (config.ub, config.stages[Ub])
    });
    (!is_default).then_some(Limit {
        keys: &["tile.ub", "buffering.ub"],
        why: "CATLASS chooses its own pieces to add up the parts of k, so these cannot be chosen",
    })
}
