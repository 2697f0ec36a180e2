//! `test`: runs and verifies each recipe at the edges of its own tiles.

use std::path::PathBuf;

use annotate_snippets::Renderer;
use anyhow::Result;
use catlass_runtime::Device;
use serde_json::json;

use crate::check::{self, Config, Plan};
use crate::cli::shape::Shape;
use crate::cli::simulate::{Trial, Workload};
use crate::cli::{Context, Outcome, complain};
use crate::emit::Templates;
use crate::load;
use crate::recipe::Stage;

/// Few cores, so that small shapes already take each core through several tiles.
const CORES: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    let recipes = check::check_each(&arguments.paths, context.soc.as_ref())?;
    let diagnostics = check::diagnostics(&recipes);
    if !diagnostics.is_empty() {
        complain(diagnostics.render(&Renderer::styled()));
    }

    let templates = Templates::built_in()?;
    let (mut text, mut results, mut passed) = (String::new(), Vec::new(), 0);
    for checked in &recipes {
        let name = &checked.name;
        let Some(plan) = checked.resolved.as_ref().filter(|_| checked.diagnostics.is_empty())
        else {
            text += &format!("{name}: rejected\n");
            results.push(super::check::recipe_json(checked));
            continue;
        };
        let shapes = edge_shapes(&plan.config);
        let failures = failures(plan, &templates, &shapes)?;
        failures.iter().for_each(|failure| complain(format!("error: {name} at {failure}")));
        passed += usize::from(failures.is_empty());
        text += &format!(
            "{name}: {} at {} shapes\n",
            if failures.is_empty() { "ok" } else { "FAILED" },
            shapes.len()
        );
        let shapes: Vec<String> = shapes.iter().map(Shape::to_string).collect();
        results.push(json!({"name": name, "ok": failures.is_empty(), "shapes": shapes, "failures": failures}));
    }
    text += &format!("{passed} passed, {} failed\n", recipes.len() - passed);
    let ok = passed == recipes.len();
    Ok(Outcome { ok, text, json: json!({"ok": ok, "recipes": results}) })
}

fn failures(plan: &Plan, templates: &Templates, shapes: &[Shape]) -> Result<Vec<String>> {
    let (recipe, gemm) = (&plan.config.recipe, load::kernel(plan, templates)?);
    let mut npu = Device::with_soc(recipe.soc.clone());
    npu.set_cores(CORES.min(npu.cores()))?;
    let mut failures = Vec::new();
    for (seed, &shape) in (0..).zip(shapes) {
        let mut workload = Workload::new(recipe, shape, &[], &[])?;
        for (value, factor) in workload.scalars.iter_mut().zip([1.5, -0.5]) {
            value.1 = factor;
        }
        let trial = Trial::run(&mut npu, &gemm, &workload, Vec::new(), seed, true)?;
        failures.extend(trial.problems().iter().map(|problem| format!("{shape}: {problem}")));
    }
    Ok(failures)
}

/// Empty and tiny problems; each tile exactly, one short and one over; and problems that take every
/// ring round twice.
fn edge_shapes(Config { l1, l0, stages, .. }: &Config) -> Vec<Shape> {
    let [m, n, k] = *l1;
    let slices = 2 * stages[Stage::L1a].max(stages[Stage::L1b]);
    let turns = 2 * stages[Stage::L0c].max(stages[Stage::Workspace]);
    let mut shapes =
        vec![[0, 5, 3], [5, 0, 3], [3, 5, 0], [1, 1, 1], [1, n + 1, k + 3], [m + 1, 1, 17]];
    for tile in [l0, l1] {
        shapes.extend([tile.map(|size| size - 1), *tile, tile.map(|size| size + 1)]);
    }
    shapes.extend([
        [17, 33, slices * k + 5],
        [turns * m + 7, 2 * n - 9, 24],
        [2 * m + 19, 4 * n + 3, k + l0[2] + 1],
    ]);
    let mut distinct: Vec<Shape> = Vec::new();
    for shape in shapes.into_iter().map(|[m, n, k]| Shape { m, n, k }) {
        if !distinct.contains(&shape) {
            distinct.push(shape);
        }
    }
    distinct
}
