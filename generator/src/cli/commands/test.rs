//! `test`: runs and verifies each recipe at the edges of its own tiles, and on all of its chip's cores.

use std::path::PathBuf;

use annotate_snippets::Renderer;
use anyhow::Result;
use catlass_runtime::{Soc, text};
use serde_json::json;

use crate::check::{self, Plan};
use crate::cli::{Context, Outcome, complain};
use crate::emit::Templates;
use crate::load;
use crate::recipe::Recipe;
use crate::tools::simulate::{Edges, Tried};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    let templates = context.templates()?;
    let recipes = crate::recipes::read(&arguments.paths, context.soc.as_ref(), &templates)?;
    let diagnostics = check::diagnostics(&recipes);
    if !diagnostics.is_empty() {
        complain(diagnostics.render(&Renderer::styled()));
    }

    let (mut text, mut results, mut passed) = (String::new(), Vec::new(), 0);
    for checked in &recipes {
        let name = &checked.name;
        let Some(plan) = &checked.plan() else {
            text += &format!("{name}: rejected\n");
            results.push(super::check::recipe_json(checked));
            continue;
        };
        let tried = try_edges(plan, &templates)?;
        let mut failures = Vec::new();
        for (chip, Tried { shape, cores, faults }) in &tried {
            let place = format!("{shape} on {} of {chip}", text::count(*cores, "core"));
            failures.extend(faults.iter().map(|fault| format!("{place}: {fault}")));
        }
        failures.iter().for_each(|failure| complain(format!("error: {name} at {failure}")));
        let shapes: Vec<&str> = tried.iter().map(|(_, it)| it.shape.as_str()).collect();
        text += &match tried.iter().filter(|(_, it)| !it.faults.is_empty()).count() {
            0 => format!("{name}: ok at {} shapes\n", shapes.len()),
            failed => format!("{name}: FAILED at {failed} of {} shapes\n", shapes.len()),
        };
        passed += usize::from(failures.is_empty());
        results.push(json!({"name": name, "ok": failures.is_empty(), "shapes": shapes, "failures": failures}));
    }
    text += &format!("{passed} passed, {} failed\n", recipes.len() - passed);
    let ok = passed == recipes.len();
    Ok(Outcome { ok, text, json: json!({"ok": ok, "recipes": results}) })
}

/// Runs each build at the edges of its tiles, and on the whole of each chip that it serves.
fn try_edges(plan: &Plan, templates: &Templates) -> Result<Vec<(String, Tried)>> {
    let (mut all, builds) = (Vec::new(), plan.builds());
    let mut chips: Vec<&Soc> = plan.all().map(|plan| &plan.config.recipe.soc).collect();
    for build in builds {
        let config = &build.config;
        let gemm = load::kernel(&build.for_first_chip(), templates)?;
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
