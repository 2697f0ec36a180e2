//! From the fastest policies to the recipes that are written.

use std::collections::BTreeMap;

use catlass_runtime::text;

use super::Tuned;
use super::files::{Folder, Winner};
use super::names::name;
use super::ranges::ranges;
use super::variants::Variant;
use crate::check::Checked;
use crate::tools::Result;
use crate::tools::error::Context;
use crate::tools::format::{micros, simulated};

/// Above a recipe's default, so that inside its ranges a tuned recipe wins whatever is estimated.
const PRIORITY: i32 = 110;

/// A recipe for each m, n and k, so that a later run can replace one without losing the others.
pub(super) fn by_sizes(tuned: &[Tuned], variants: Vec<Variant>) -> Result<Vec<Variant>> {
    let mut split = Vec::new();
    for Variant { choice, serves } in variants {
        let mut twins: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for served @ (job, _) in serves {
            twins.entry(tuned[job].job.sizes()?).or_default().push(served);
        }
        split.extend(twins.into_values().map(|serves| Variant { choice, serves }));
    }
    split.sort_by_key(|variant| variant.serves[0].0);
    Ok(split)
}

pub(super) fn winners(
    Folder { setting, base, .. }: &Folder,
    tuned: &[Tuned],
    variants: &[Variant],
    checked: &Checked,
    is_set: bool,
) -> Result<Vec<Winner>> {
    let mut winners = Vec::new();
    for (variant, prefer) in variants.iter().zip(ranges(tuned, variants, is_set)?) {
        let first = tuned[variant.serves[0].0].job;
        let mut config =
            first.plan(&variant.choice).context("a tuned recipe is not legal")?.config.clone();
        let recipe = &mut config.recipe;
        recipe.name = name(&setting.stem, base, first, is_set.then_some(config.l1));
        recipe.registration.prefer = prefer;
        if !checked.gives("register.priority") {
            recipe.registration.priority = PRIORITY;
        }
        let problem = |&(job, time_us): &(usize, f64)| {
            let (job, soc) = (tuned[job].job, &config.recipe.soc);
            let layers = if job.layers.is_empty() {
                String::new()
            } else {
                format!(" ({})", text::list(&job.layers))
            };
            let note =
                format!("{}{layers}: {} µs {}", job.workload()?, micros(time_us), simulated(soc));
            Ok((setting.problem(job)?, note))
        };
        let problems = variant.serves.iter().map(problem).collect::<Result<_>>()?;
        winners.push(Winner { config, problems });
    }
    Ok(winners)
}
