//! Changes to a recipe that would make it faster. Each has passed the checks and been simulated.

use catlass_runtime::boost_comm::Kernel;
use catlass_runtime::{Order, text};
use rayon::prelude::*;
use serde::Serialize;

use super::Profile;
use crate::check::Plan;
use crate::cli::display::micros;
use crate::cli::resolved::resolved;
use crate::cli::shape::{Details, Sizes};
use crate::cli::simulate::Workload;
use crate::emit::Templates;
use crate::load;
use crate::recipe::{
    Along, Depth, M, Mainloop, N, Op, PerStage, Preset, Recipe, Schedule, Stage, Swizzle, name_of,
};

/// A smaller gain is lost in the model's error.
const WORTH_SAYING: f64 = 0.03;
const MOST_SAID: usize = 3;

/// Above this share of the time, the floor leaves too little to gain from one key.
const NEAR_THE_FLOOR: f64 = 0.85;

/// About half a second of simulation.
const QUICK_INSTRUCTIONS: u64 = 8_000_000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Effort {
    /// None
    None,
    /// The likeliest, for about half a second; none if the kernel is near its floor
    Quick,
    /// All
    All,
}

#[derive(Default)]
pub(crate) struct Advice {
    /// The best first.
    pub better: Vec<Suggestion>,
    pub tried: usize,
    untried: usize,
    is_near_floor: bool,
}

#[derive(Serialize)]
pub(crate) struct Suggestion {
    /// A line of YAML that replaces the recipe's key.
    pub change: String,
    pub time_us: f64,
}

impl Profile<'_> {
    pub fn advise(
        &mut self,
        templates: &Templates,
        effort: Effort,
        shape: &Sizes,
        details: &Details,
    ) {
        let time_us = self.report.time_us;
        if effort == Effort::None || time_us == 0.0 {
            return;
        }
        if effort == Effort::Quick && self.floor_us() > NEAR_THE_FLOOR * time_us {
            return self.advice.is_near_floor = true;
        }

        let mut changes = legal_changes(self.plan);
        let affordable = (QUICK_INSTRUCTIONS / self.report.instructions.max(1)).max(2) as usize;
        let kept =
            if effort == Effort::All { changes.len() } else { changes.len().min(affordable) };
        self.advice.untried = changes.drain(kept..).count();

        let scalars = self.workload.scalars.iter().map(|&(name, value)| (name.to_owned(), value));
        let scalars: Vec<_> = scalars.collect();
        let estimate_us = self.gemm.estimate_us(&self.workload.request);
        // A change may not suit the problem or a user's own template, and is then no advice.
        let attempt = |(change, plan): (String, Plan)| {
            let gemm = load::kernel(&plan, templates).ok()?;
            let workload =
                Workload::new(&plan.config.recipe, Some(shape), details, &mut [], &scalars).ok()?;
            // Hopeless tiles are small ones, which also take longest to simulate.
            (gemm.estimate_us(&workload.request) < 1.5 * estimate_us).then_some(())?;
            Some(Suggestion {
                change,
                time_us: self.conditions.time(&gemm, &workload).ok()?.time_us,
            })
        };
        let mut tried: Vec<Suggestion> = changes.into_par_iter().filter_map(attempt).collect();
        self.advice.tried = tried.len();
        tried.retain(|suggestion| suggestion.time_us < (1.0 - WORTH_SAYING) * time_us);
        tried.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
        tried.truncate(MOST_SAID);
        self.advice.better = tried;
    }

    pub(super) fn advice_lines(&self) -> Vec<String> {
        let Advice { better, tried, untried, is_near_floor } = &self.advice;
        let now = micros(self.report.time_us);
        let line = |Suggestion { change, time_us }: &Suggestion| {
            let proviso =
                if change.starts_with("layout") { ", if you pack B beforehand" } else { "" };
            format!("`{change}` would take this from {now} to {} µs{proviso}", micros(*time_us))
        };
        let mut lines: Vec<String> = better.iter().map(line).collect();
        if *is_near_floor {
            lines.push("this is near its floor; `--advice all` tries changes anyway".to_owned());
        }
        if better.is_empty() && *tried > 0 {
            lines.push(format!(
                "none of {tried} single changes gains {:.0} %",
                WORTH_SAYING * 100.0
            ));
        }
        if *untried > 0 {
            lines.push(format!("`--advice all` tries {untried} more"));
        }
        lines
    }
}

/// Those that give another kernel, the likeliest first.
fn legal_changes(plan: &Plan) -> Vec<(String, Plan)> {
    let mut seen = vec![resolved(&plan.config)];
    let legal = changes(plan).into_iter().filter_map(|(change, recipe)| {
        let changed = plan.changed_to(&recipe)?;
        let keys = resolved(&changed.config);
        (!seen.contains(&keys)).then(|| seen.push(keys))?;
        Some((change, changed))
    });
    legal.collect()
}

fn changes(plan: &Plan) -> Vec<(String, Recipe)> {
    let (config, mut all) = (&plan.config, Vec::new());
    let recipe @ Recipe { policy, .. } = &config.recipe;
    let mut add = |change: &str, edit: &dyn Fn(&mut Recipe)| {
        let mut changed = recipe.clone();
        edit(&mut changed);
        all.push((change.to_owned(), changed));
    };
    let stages = |l1, l0| {
        PerStage(Stage::ALL.map(|stage| match stage {
            Stage::L1a | Stage::L1b => Some(l1),
            Stage::L0a | Stage::L0b => Some(l0),
            _ => None,
        }))
    };
    let owns = |role| policy.templates.iter().any(|template| template.role == role);

    add("buffering: double", &|recipe| recipe.sizes.stages = stages(2, 2));
    if !owns("mainloop") {
        add("mainloop: pipelined", &|recipe| recipe.policy.mainloop = Mainloop::Pipelined);
    }
    // Without `l1_a_k: full`, other keys would have other defaults.
    if recipe.sizes.l1_a_k != Some(Depth::Full) {
        for (l1, l0) in other_tiles(plan) {
            add(&format!("tile: {{l1: {l1:?}, l0: {l0:?}}}"), &|Recipe { sizes, .. }| {
                (sizes.l1, sizes.l0, sizes.ub, sizes.l1_a_k) = (Some(l1), Some(l0), None, None);
            });
        }
        let (l1, l0, depth) = (config.l1, config.l0, 2 * config.a_k());
        add(
            &format!("tile: {{l1: {l1:?}, l0: {l0:?}, l1_a_k: {depth}}}"),
            &|Recipe { sizes, .. }| {
                (sizes.l1, sizes.l0, sizes.ub) = (Some(l1), Some(l0), None);
                sizes.l1_a_k = Some(Depth::Of(depth));
            },
        );
    }
    if !owns("prologue") {
        for [prefetch, pad] in [[policy.prefetch, !policy.pad], [!policy.prefetch, policy.pad]] {
            let names = [("prefetch", prefetch), ("pad", pad)].into_iter().filter(|name| name.1);
            let names = text::list(names.map(|(name, _)| name));
            add(&format!("prologue: [{names}]"), &|Recipe { policy, .. }| {
                (policy.prefetch, policy.pad) = (prefetch, pad);
            });
        }
    }
    for (name, schedule) in Schedule::NAMED {
        add(&format!("schedule: {name}"), &|recipe| recipe.policy.schedule = schedule);
    }
    for (offset, along) in [(3, Along::Auto), (8, Along::M), (8, Along::N)] {
        let change =
            format!("swizzle: {{offset: {offset}, along: {}}}", name_of(&Along::NAMED, along));
        add(&change, &|recipe| recipe.policy.swizzle = Some(Swizzle { offset, along }));
    }
    add("unit_flag: true", &|recipe| recipe.sizes.unit_flag = Some(true));
    add("shuffle_k: true", &|recipe| recipe.policy.shuffle_k = true);
    add("buffering: {l1: 3, l0: 2}", &|recipe| recipe.sizes.stages = stages(3, 2));
    if recipe.op != Op::Conv2d {
        let [a, _, c] = recipe.orders;
        add(&format!("layout: {{a: {a}, b: zn, c: {c}}}"), &|recipe| recipe.orders[1] = Order::Zn);
    }
    all
}

/// The L1 and L0 tiles of each preset; and the recipe's own, halved to occupy more cores.
fn other_tiles(plan: &Plan) -> Vec<([usize; 3], [usize; 3])> {
    let of_preset = |(_, preset): (&str, Preset)| {
        let mut recipe = Recipe { preset, ..plan.config.recipe.clone() };
        (recipe.sizes.l1, recipe.sizes.l0, recipe.sizes.l1_a_k) = (None, None, None);
        plan.changed_to(&recipe).map(|plan| (plan.config.l1, plan.config.l0))
    };
    let halved = |axis: usize| {
        let (mut l1, mut l0) = (plan.config.l1, plan.config.l0);
        l1[axis] = l1[axis].div_ceil(2);
        l0[axis] = l0[axis].min(l1[axis]);
        (l1, l0)
    };
    Preset::NAMED.into_iter().filter_map(of_preset).chain([N, M].map(halved)).collect()
}
