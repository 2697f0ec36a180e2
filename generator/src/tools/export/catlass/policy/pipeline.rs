//! Rules on schedules, prologues and stages.

use super::Rule;
use crate::check::Config;
use crate::recipe::Stage::{L0a, L0b, L0c, L1a, L1b};
use crate::recipe::{Depth, K, Mainloop, Policy, Schedule};
use crate::tools::export::catlass::design::{
    Design, EVENT_IDS, Family, is_wide_float, stores_directly,
};

pub(super) const RULES: &[Rule] = &[
    Rule {
        keys: &["templates"],
        why: "a template of your own is Rust",
        is_broken: |design| !policy(design).templates.is_empty(),
        repair: |config, _| config.recipe.policy.templates.clear(),
    },
    Rule {
        keys: &["mainloop"],
        why: "CATLASS's blocks always load ahead",
        is_broken: |design| policy(design).mainloop == Mainloop::Simple,
        repair: |config, _| config.recipe.policy.mainloop = Mainloop::Pipelined,
    },
    Rule {
        keys: &["prologue"],
        why: "CATLASS's padding kernels are not exported, so there is no `pad`",
        is_broken: |design| policy(design).pad,
        repair: |config, _| config.recipe.policy.pad = false,
    },
    Rule {
        keys: &["tile.l1_a_k"],
        why: "exported blocks stage A as deep as B",
        is_broken: |Design { config, .. }| {
            config.recipe.sizes.l1_a_k.is_some_and(|depth| depth != Depth::Of(config.l1[K]))
        },
        repair: |config, _| config.recipe.sizes.l1_a_k = None,
    },
    Rule {
        keys: &["schedule"],
        why: "the exported kernels of CATLASS assign tiles round-robin, or split k",
        is_broken: |design| {
            let schedule = policy(design).schedule;
            schedule != Schedule::RoundRobin && !schedule.splits_k()
        },
        repair: deal_in_turn,
    },
    Rule {
        keys: &["schedule"],
        why: "CATLASS's grouped kernels do not split k",
        is_broken: |design| policy(design).schedule.splits_k() && !design.family.reduces(),
        repair: deal_in_turn,
    },
    Rule {
        keys: &["schedule", "epilogue"],
        why: "CATLASS's sum of parts only rounds floats, after at most a bias from the table",
        is_broken: |design| {
            let is_bare = design.vector.is_empty() && stores_directly(&design.config.recipe);
            design.family.reduces() && !is_bare
        },
        repair: deal_in_turn,
    },
    Rule {
        keys: &["buffering"],
        why: "the stages of A and B leave too few event ids for the bias table",
        is_broken: |design @ Design { config, .. }| {
            let needs_table =
                design.family == Family::Graph && !is_wide_float(config.recipe.dtypes[2]);
            let busiest = (config.stages[L1a] + config.stages[L1b] + bias_slots(design))
                .max(config.stages[L0a] + config.stages[L0b] + bias_slots(design).min(1));
            needs_table || busiest > EVENT_IDS
        },
        repair: |config, _| {
            let deepest = [L0a, L0b, L1a, L1b].into_iter().max_by_key(|&at| config.stages[at]);
            let stages = &mut config.stages[deepest.unwrap_or(L1a)];
            *stages = (*stages - 1).max(1);
        },
    },
    Rule {
        keys: &["prologue"],
        why: "CATLASS does not prefetch when it splits k or runs an epilogue graph",
        is_broken: |design| policy(design).prefetch && !design.family.can_prefetch(),
        repair: |config, _| config.recipe.policy.prefetch = false,
    },
    Rule {
        keys: &["prologue", "buffering.l1a", "buffering.l1b"],
        why: "CATLASS prefetches both A and B, which takes two stages of each",
        is_broken: |design| policy(design).prefetch && fewest_l1_stages(design.config) < 2,
        repair: |config, _| config.recipe.policy.prefetch = false,
    },
    Rule {
        keys: &["shuffle_k"],
        why: "only CATLASS's prefetching blocks shuffle k",
        is_broken: |design| policy(design).shuffle_k && !policy(design).prefetch,
        repair: |config, design| {
            let can = design.family.can_prefetch() && fewest_l1_stages(config) > 1;
            (config.recipe.policy.prefetch, config.recipe.policy.shuffle_k) = (can, can);
        },
    },
    Rule {
        keys: &["buffering.l1a", "buffering.l1b"],
        why: "the prefetching block of this kernel has one count of stages for A and B in L1",
        is_broken: |design @ Design { config: Config { stages, .. }, .. }| {
            design.family.is_classic() && policy(design).prefetch && stages[L1a] != stages[L1b]
        },
        repair: |config, _| {
            [config.stages[L1a], config.stages[L1b]] = [fewest_l1_stages(config); 2]
        },
    },
    Rule {
        keys: &["buffering"],
        why: "without `prefetch`, this kernel has two stages of A and B, and one of L0C",
        is_broken: |design| {
            let stages = [L1a, L1b, L0a, L0b, L0c].map(|stage| design.config.stages[stage]);
            design.family.is_classic() && !policy(design).prefetch && stages != [2, 2, 2, 2, 1]
        },
        repair: |config, _| {
            [L1a, L1b, L0a, L0b].into_iter().for_each(|stage| config.stages[stage] = 2);
            config.stages[L0c] = 1;
        },
    },
];

fn policy<'a>(design: &Design<'a>) -> &'a Policy {
    &design.config.recipe.policy
}

fn deal_in_turn(config: &mut Config, _: &Design) {
    config.recipe.policy.schedule = Schedule::RoundRobin;
}

fn fewest_l1_stages(config: &Config) -> usize {
    config.stages[L1a].min(config.stages[L1b])
}

/// The rows of bias that CATLASS keeps in L1, each under an event id.
pub(super) fn bias_slots(design: &Design) -> usize {
    match design.table_bias {
        None => 0,
        Some(_) if policy(design).prefetch => fewest_l1_stages(design.config),
        Some(_) => 1,
    }
}
