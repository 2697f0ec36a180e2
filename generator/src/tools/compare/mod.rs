//! `compare`: what a change to recipes does to their keys, routes and times.

mod differences;

use std::collections::BTreeSet;

use catlass_runtime::Registry;
use catlass_runtime::boost_comm::{Kernel, Selection};
use serde::Serialize;

pub use self::differences::Difference;
use self::differences::differences;
use super::error::Context;
use super::problems::{Operands, Problem};
use super::reader::Reader;
use super::resolved::computation;
use super::simulate::Workload;
use super::{Conditions, Event, Problems, RecipeSource, Result, Session};
use crate::Loaded;
use crate::check::Plan;
use crate::recipe::{Op, Recipe};

/// The options of [`Session::compare`].
#[derive(Clone, Debug, Default)]
pub struct CompareOptions {
    /// The number of cores, and the state of L2.
    pub conditions: Conditions,
    /// A shape fails if it takes this many percent longer, or if no recipe serves it any more.
    pub fail_slower: Option<f64>,
}

/// The result of [`Session::compare`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompareReport {
    /// Whether no shape is too slow.
    pub ok: bool,
    /// The keys and recipes that differ.
    pub changes: Vec<Difference>,
    /// The route and the time of each shape, before and after.
    pub shapes: Vec<ComparedShape>,
    /// Recipes that have changed, and that serve none of the shapes.
    pub untimed: Vec<String>,
}

/// One request before and after a change. A recipe and its time are `None` where nothing serves it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComparedShape {
    /// The shape.
    pub shape: Vec<usize>,
    /// The request in words.
    pub request: String,
    /// Whether the chips' timing parameters were fitted to measurements of them.
    pub calibrated: bool,
    /// Where the timing parameters come from, if a chip is not calibrated.
    #[serde(skip)]
    pub caveat: Option<String>,
    /// The recipe that served the request.
    pub old_recipe: Option<String>,
    /// The recipe that serves it now.
    pub new_recipe: Option<String>,
    /// The simulated time before the change.
    pub old_us: Option<f64>,
    /// The simulated time after the change.
    pub new_us: Option<f64>,
    /// Whether the request exceeds [`CompareOptions::fail_slower`].
    pub too_slow: bool,
}

impl Session {
    /// Compares two recipes, or two folders of them. Two recipes are timed as they are. In folders,
    /// the router picks a recipe for each shape and each kind of request that a changed recipe serves.
    pub fn compare(
        &self,
        old: impl Into<RecipeSource>,
        new: impl Into<RecipeSource>,
        problems: &Problems,
        options: &CompareOptions,
    ) -> Result<CompareReport> {
        let (old, new, mut reader) = (old.into(), new.into(), Reader::new(self)?);
        let routes = old.folder().or(new.folder()).is_some();
        let sides = [Side::read(old, &mut reader)?, Side::read(new, &mut reader)?];
        let changes = differences(&sides, routes);
        let requests = match routes {
            true => kinds(&sides, &changes).into_iter().map(|recipe| [recipe; 2]).collect(),
            false => vec![sides.each_ref().map(|side| &side.plans[0].config.recipe)],
        };
        let shapes = time(self, &sides, &requests, routes, problems, options)?;
        let served = shapes.iter().flat_map(|row| [&row.old_recipe, &row.new_recipe]).flatten();
        let changed: BTreeSet<&String> = changes.iter().map(|it| &it.recipe).collect();
        let untimed = changed.difference(&served.collect()).map(|&name| name.clone()).collect();
        Ok(CompareReport { ok: !shapes.iter().any(|row| row.too_slow), changes, shapes, untimed })
    }
}

/// The recipes before the change, or after it.
struct Side {
    plans: Vec<Plan>,
    kernels: Loaded,
    registry: Registry,
}

impl Side {
    fn read(source: RecipeSource, reader: &mut Reader) -> Result<Self> {
        let plans = reader.plans(&[source], reader.session.chip())?;
        let (kernels, mut registry) =
            (Loaded::from_plans(&plans, &reader.templates)?, Registry::new());
        kernels.register(&mut registry)?;
        Ok(Self { plans, kernels, registry })
    }

    /// The recipe that serves a workload and its time, if any does. Without `routes`, the only one must.
    fn serve(&self, workload: &Workload, routes: bool, conditions: Conditions) -> Result<Served> {
        let operator = workload.recipe.op.operator().name();
        let gemm = if routes {
            let route = self.registry.route(operator, &workload.request, &Selection::default());
            route.ok().and_then(|route| self.kernels.get(&route.chosen()?.name))
        } else {
            self.kernels.iter().next()
        };
        let Some(gemm) = gemm else { return Ok(None) };
        Ok(Some((gemm.name().to_owned(), conditions.in_full(gemm, workload)?.report().time_us)))
    }
}

type Served = Option<(String, f64)>;

/// A recipe for each kind of request that a changed one serves; with no change, for every kind.
fn kinds<'a>(sides: &'a [Side; 2], differences: &[Difference]) -> Vec<&'a Recipe> {
    let plans = sides.iter().flat_map(|side| &side.plans).flat_map(Plan::all);
    let mut seen = Vec::new();
    let is_new_kind = |recipe: &&Recipe| {
        let is_changed = differences.iter().any(|difference| difference.recipe == recipe.name);
        let mut kind = computation(recipe);
        kind.remove("name");
        let is_new = (is_changed || differences.is_empty()) && !seen.contains(&kind);
        seen.extend(is_new.then_some(kind));
        is_new
    };
    plans.map(|plan| &plan.config.recipe).filter(is_new_kind).collect()
}

fn time(
    session: &Session,
    sides: &[Side; 2],
    requests: &[[&Recipe; 2]],
    routes: bool,
    problems: &Problems,
    options: &CompareOptions,
) -> Result<Vec<ComparedShape>> {
    let all = || sides.iter().flat_map(|side| &side.plans).map(|plan| &plan.config.recipe);
    // Beside a product, four sizes with no option of a convolution or of attention are a batch.
    let only_conv = all().all(|recipe| recipe.op == Op::Conv2d);
    let only_attention = all().all(|recipe| recipe.op.attention().is_some());
    let suits = |recipe: &Recipe, Problem { shape, details }: &Problem| match recipe.op {
        _ if !routes || only_conv || only_attention => true,
        Op::Attention(_) => details.kv_heads.is_some(),
        _ if details.kv_heads.is_some() => false,
        Op::Conv2d => details.is_for_conv(),
        Op::Grouped(_) => shape.0.len() == 3 && !details.is_for_conv(),
        Op::Gemm => details.groups.is_none() && !details.is_for_conv(),
    };
    // In folders, a row's types and layouts pick the kinds of request that it is timed as.
    let check = |problem: &Problem, operands: &Operands| {
        if !routes {
            return all().try_for_each(|recipe| problem.check(operands, recipe));
        }
        let verdicts = all().filter(|recipe| suits(recipe, problem)).map(|it| operands.check(it));
        let verdict = verdicts.reduce(|first, next| next.or(first)).unwrap_or(Ok(()));
        verdict.context("the row describes no recipe in either folder")
    };
    let problems = problems.read(session, check)?;
    session.report(Event::Started(requests.len() * problems.len()));
    let mut rows = Vec::new();
    for recipes @ [_, recipe] in requests {
        for (problem, operands) in &problems {
            session.report(Event::StepDone(None));
            if !suits(recipe, problem) || operands.check(recipe).is_err() {
                continue;
            }
            let [old, new] = recipes.map(|recipe| Workload::of(recipe, problem));
            let (old, new) = (old?, new?);
            let (old_recipe, old_us) = sides[0].serve(&old, routes, options.conditions)?.unzip();
            let (new_recipe, new_us) = sides[1].serve(&new, routes, options.conditions)?.unzip();
            let caveat = recipes.iter().find_map(|recipe| recipe.soc.provenance().caveat());
            let is_slower_by = |percent: f64| match (old_us, new_us) {
                (Some(old), Some(new)) => new > old * (1.0 + percent / 100.0),
                (old, _) => old.is_some(),
            };
            rows.push(ComparedShape {
                shape: problem.shape.0.clone(),
                request: match requests.len() {
                    1 => new.to_string(),
                    _ => format!("{new}, as {} on {}", recipe.name, recipe.soc.name()),
                },
                calibrated: caveat.is_none(),
                too_slow: options.fail_slower.is_some_and(is_slower_by),
                caveat,
                old_recipe,
                new_recipe,
                old_us,
                new_us,
            });
        }
    }
    Ok(rows)
}
