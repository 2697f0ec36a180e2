//! `route`: which recipe serves a request, and why not the others.

mod request;

use catlass_runtime::boost_comm::{Candidate, Route, Selection};
use catlass_runtime::{DType, Registry};
use serde_json::json;

use super::reader::{Reader, sources};
use super::simulate::Workload;
use super::{Details, RecipeSource, Result, Session, Sizes};
use crate::Loaded;
use crate::check::Plan;

/// The options of [`Session::route`].
///
/// What they leave open takes the usual value (f16, row-major, no epilogue) if a recipe has that,
/// and otherwise the first recipe's value.
#[derive(Clone, Debug, Default)]
pub struct RouteOptions {
    /// What completes the shape.
    pub details: Details,
    /// The types of A, B and C.
    pub dtypes: [Option<DType>; 3],
    /// The layouts of `a`, `b` and `c`, as recipes name them.
    pub layouts: Vec<(String, String)>,
    /// The names of the epilogue's steps.
    pub epilogue: Option<Vec<String>>,
    /// The library that must serve the request.
    pub backend: Option<String>,
    /// The recipe that must serve the request.
    pub variant: Option<String>,
}

/// The result of [`Session::route`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RouteReport {
    /// The router's choice, and its verdict on each recipe.
    pub route: Route,
}

impl serde::Serialize for RouteReport {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let route = &self.route;
        let describe = |candidate: &Candidate| {
            json!({
                "name": candidate.kernel.name,
                "library": candidate.kernel.library,
                "version": candidate.kernel.version,
                "priority": candidate.kernel.priority,
                "rejected": candidate.rejected,
                "outranked": candidate.outranked,
                "estimate_us": candidate.estimate_us,
            })
        };
        let json = json!({
            "ok": route.chosen().is_some(),
            "request": route.request,
            "chosen": route.chosen().map(|chosen| &chosen.name),
            "candidates": route.candidates.iter().map(describe).collect::<Vec<_>>(),
        });
        json.serialize(serializer)
    }
}

impl Session {
    /// Registers recipes and asks the router which of them serves a shape. The session's chip is
    /// the device that asks. Each recipe keeps its own chip.
    pub fn route(
        &self,
        recipes: impl IntoIterator<Item: Into<RecipeSource>>,
        shape: &Sizes,
        options: &RouteOptions,
    ) -> Result<RouteReport> {
        let mut reader = Reader::new(self)?;
        let plans = reader.plans(&sources(recipes), None)?;
        let mut registry = Registry::new();
        Loaded::from_plans(&plans, &reader.templates)?.register(&mut registry)?;

        let recipes = plans.iter().flat_map(Plan::all).map(|plan| &plan.config.recipe);
        let wanted = request::wanted(options, recipes.collect(), self.chip().cloned())?;
        let request = Workload::new(&wanted, Some(shape), &options.details, &mut [], &[])?.request;

        let selection = Selection::new().backend(options.backend.as_deref().unwrap_or("auto"));
        let selection = options.variant.iter().fold(selection, |it, name| it.variant(name));
        Ok(RouteReport {
            route: registry.route(wanted.op.operator().name(), &request, &selection)?,
        })
    }
}
