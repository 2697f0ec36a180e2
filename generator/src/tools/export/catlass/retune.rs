//! Moves recipes that CATLASS cannot express to the fastest that it can.

use catlass_runtime::text;

use super::{changes, is_exportable, nearest, refusal};
use crate::check::Plan;
use crate::emit::Templates;
use crate::recipe::{Depth, Preferred, Recipe, Stage};
use crate::tools::candidates::Candidates;
use crate::tools::error::{Result, bail};
use crate::tools::format::micros;
use crate::tools::problems::Problem;
use crate::tools::tune::{self, Job};
use crate::tools::{Conditions, Details, Session};

/// The most of a recipe's preferred ranges that it is tuned for.
const MOST_SHAPES: usize = 4;
/// What stands for m, n and k where a range has no end that a real problem reaches.
const USUAL_SIZES: [usize; 3] = [1024, 4096, 4096];
const LARGEST_SIZE: usize = 1 << 17;

/// Changes the plans as far as is allowed, and says how; or says why some cannot be exported.
pub(in crate::tools::export) fn make_exportable(
    plans: &mut [Plan],
    may_retune: bool,
    session: &Session,
    templates: &Templates,
) -> Result<Vec<String>> {
    let is_refused = |plan: &&Plan| {
        nearest(plan).is_none_or(|nearest| !may_retune && !moves_only_defaults(plan, &nearest))
    };
    let refused = Vec::from_iter(plans.iter().filter(is_refused));
    if !refused.is_empty() {
        let hint = match refused.iter().any(|plan| nearest(plan).is_some()) {
            true => "--nearest makes the changes that leave the result the same, and ",
            false => "",
        };
        let refusals = Vec::from_iter(refused.into_iter().filter_map(refusal)).join("\n\nerror: ");
        bail!("{refusals}\n\nnothing was written; {hint}`--to ascendc` exports a kernel as it is");
    }
    let mut notes = Vec::new();
    for plan in plans.iter_mut().filter(|plan| !is_exportable(plan)) {
        let Some(nearest) = nearest(plan) else { continue };
        let (moved, times) = match moves_only_defaults(plan, &nearest) {
            true => (nearest, String::new()),
            false => retuned(plan, nearest, session, templates)?,
        };
        let (Recipe { name, soc, .. }, changes) = (&plan.config.recipe, changes(plan, &moved, &[]));
        notes.push(format!(
            "`{name}` on {} is exported with {}{times}",
            soc.name(),
            changes.join("; ")
        ));
        *plan = moved;
    }
    Ok(notes)
}

/// Whether two plans differ only in keys of the vector cores that the first leaves to their defaults.
fn moves_only_defaults(plan: &Plan, moved: &Plan) -> bool {
    let sizes = &plan.config.recipe.sizes;
    let stages = [Stage::Ub, Stage::Workspace].into_iter().filter(|&it| sizes.stages[it].is_none());
    let unset =
        Vec::from_iter(stages.map(Stage::path).chain(sizes.ub.is_none().then(|| "tile.ub".into())));
    let is_unset = |change: &String| unset.iter().any(|key| change.starts_with(&format!("{key}:")));
    changes(plan, moved, &[]).iter().all(is_unset)
}

/// Of the nearest plan and the tuner's for each shape, the one that loses least over all shapes. With
/// it come its times and the given plan's.
fn retuned(
    plan: &Plan,
    nearest: Plan,
    session: &Session,
    templates: &Templates,
) -> Result<(Plan, String)> {
    let shapes = shapes_of(plan);
    let job = |draft: &Plan, &shape: &[usize; 3]| {
        Job::new((**draft).clone(), Problem { shape: shape.into(), details: Details::default() })
    };
    let times = |plan: &Plan| -> Result<Vec<f64>> {
        let time = |shape| {
            Ok(job(plan, shape)
                .time(plan, &Candidates::new(templates.clone()), Conditions::default())?
                .time_us)
        };
        shapes.iter().map(time).collect()
    };
    let given = times(plan)?;
    let loss = |times: &[f64]| times.iter().zip(&given).map(|(new, old)| new / old).sum::<f64>();
    let mut best = (times(&nearest)?, nearest.clone());
    for shape in &shapes {
        let winner = tune::fastest_for_catlass(session, &job(&nearest, shape), templates)?;
        if let Some(winner) = winner.filter(is_exportable) {
            let own = times(&winner)?;
            if loss(&own) < loss(&best.0) {
                best = (own, winner);
            }
        }
    }
    let both = shapes.iter().zip(best.0.iter().zip(given)).map(|([m, n, k], (&new, old))| {
        format!("{} µs for the recipe's {} at {m}x{n}x{k}", micros(new), micros(old))
    });
    let times = format!(". Simulated, it takes {}", text::list(both));
    Ok((best.1, times))
}

/// The largest problem in each of the recipe's preferred ranges, or one of a usual size.
fn shapes_of(plan: &Plan) -> Vec<[usize; 3]> {
    let recipe = &plan.config.recipe;
    let shape = |ranges: &Preferred| {
        let mut sizes: [usize; 3] = std::array::from_fn(|axis| match &ranges[axis] {
            Some(range) if *range.end() <= LARGEST_SIZE => *range.end().max(&1),
            Some(range) => USUAL_SIZES[axis].max(*range.start()).min(LARGEST_SIZE),
            None => USUAL_SIZES[axis],
        });
        if let (Some(Depth::Full), [.., k]) = (recipe.sizes.l1_a_k, &mut sizes) {
            *k = plan.config.a_k().min(*k);
        }
        sizes
    };
    match &recipe.registration.prefer[..] {
        [] => vec![shape(&Preferred::default())],
        all => all.iter().take(MOST_SHAPES).map(shape).collect(),
    }
}
