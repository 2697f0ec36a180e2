//! `test`: runs and verifies each recipe at the edges of its own tiles, and on all of its chip's cores.

use catlass_runtime::{Soc, text};
use serde::Serialize;

use super::reader::{Reader, sources};
use super::simulate::{Edges, Tried};
use super::{RecipeReport, RecipeSource, Result, Session};
use crate::Diagnostics;
use crate::check::{self, Checked, Plan};
use crate::emit::Templates;
use crate::recipe::Recipe;

/// The result of [`Session::test`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TestReport {
    /// Whether every recipe passed.
    pub ok: bool,
    /// Each recipe.
    pub recipes: Vec<TestedRecipe>,
    /// The errors of the rejected recipes.
    #[serde(skip)]
    pub diagnostics: Diagnostics,
}

/// How one recipe fared in [`Session::test`].
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum TestedRecipe {
    /// The recipe breaks a rule, so it did not run.
    Rejected(RecipeReport),
    /// The recipe ran.
    #[non_exhaustive]
    Ran {
        /// The recipe's name.
        name: String,
        /// Whether it had no hazard and no wrong value at any shape.
        ok: bool,
        /// The shapes at which it ran.
        shapes: Vec<String>,
        /// Each hazard or wrong value, with its shape and chip.
        failures: Vec<String>,
        /// The number of shapes that have a failure.
        #[serde(skip)]
        failed_shapes: usize,
    },
}

impl TestedRecipe {
    /// Whether the recipe is legal, and right at every shape.
    pub fn passed(&self) -> bool {
        matches!(self, Self::Ran { ok: true, .. })
    }

    fn of(session: &Session, checked: &Checked, templates: &Templates) -> Result<Self> {
        let Some(plan) = checked.plan() else {
            return Ok(Self::Rejected(RecipeReport::of(checked)));
        };
        let (tried, mut failures) = (try_edges(session, &plan, templates)?, Vec::new());
        for (chip, Tried { shape, cores, faults }) in &tried {
            let place = format!("{shape} on {} of {chip}", text::count(*cores, "core"));
            failures.extend(faults.iter().map(|fault| format!("{place}: {fault}")));
        }
        Ok(Self::Ran {
            name: checked.name.clone(),
            ok: failures.is_empty(),
            failed_shapes: tried.iter().filter(|(_, it)| !it.faults.is_empty()).count(),
            shapes: tried.into_iter().map(|(_, it)| it.shape).collect(),
            failures,
        })
    }
}

impl Session {
    /// Runs and verifies each recipe at the shapes where tiled kernels go wrong: just under, at and
    /// just over its tile sizes, and with work for every core of its chip.
    pub fn test(&self, recipes: impl IntoIterator<Item: Into<RecipeSource>>) -> Result<TestReport> {
        let mut reader = Reader::new(self)?;
        let checked = reader.check(&sources(recipes), self.chip())?;
        let recipes =
            checked.iter().map(|checked| TestedRecipe::of(self, checked, &reader.templates));
        let recipes = recipes.collect::<Result<Vec<_>>>()?;
        let ok = recipes.iter().all(TestedRecipe::passed);
        Ok(TestReport { ok, recipes, diagnostics: check::diagnostics(&checked) })
    }
}

/// Runs each build at the edges of its tiles, and on the whole of each chip that it serves.
fn try_edges(
    session: &Session,
    plan: &Plan,
    templates: &Templates,
) -> Result<Vec<(String, Tried)>> {
    let (mut all, builds) = (Vec::new(), plan.builds());
    let mut chips: Vec<&Soc> = plan.all().map(|plan| &plan.config.recipe.soc).collect();
    for build in builds {
        let config = &build.config;
        let gemm = session.kernel(&build.for_first_chip(), templates)?;
        let served = chips.extract_if(.., |soc| build.runs_on(soc));
        let whole_chips = served.map(|soc| (soc, Edges::of_chip(config, soc.cube_cores())));
        for (soc, edges) in
            [(&config.recipe.soc, Edges::of_tiles(config))].into_iter().chain(whole_chips)
        {
            let recipe = Recipe { soc: soc.clone(), ..config.recipe.clone() };
            all.extend(
                edges.run(&recipe, &gemm)?.into_iter().map(|it| (soc.name().to_owned(), it)),
            );
        }
    }
    Ok(all)
}
