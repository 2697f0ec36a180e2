//! `test`: runs and verifies each recipe at the edges of its own tiles.

use std::path::PathBuf;

use annotate_snippets::Renderer;
use anyhow::Result;
use catlass_runtime::Device;
use serde_json::json;

use crate::check::{self, Config, Plan};
use crate::cli::shape::{Details, Sizes};
use crate::cli::simulate::{Trial, Workload};
use crate::cli::{Context, Outcome, complain};
use crate::emit::Templates;
use crate::load;
use crate::recipe::{Depth, K, M, Op, Stage};

/// Few cores, so that small shapes already take each core through several tiles.
const CORES: usize = 2;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    let templates = context.templates()?;
    let recipes = check::check_each(&arguments.paths, context.soc.as_ref(), &templates)?;
    let diagnostics = check::diagnostics(&recipes);
    if !diagnostics.is_empty() {
        complain(diagnostics.render(&Renderer::styled()));
    }

    let (mut text, mut results, mut passed) = (String::new(), Vec::new(), 0);
    for checked in &recipes {
        let name = &checked.name;
        let Some(plan) = checked.resolved.as_ref().filter(|_| checked.diagnostics.is_empty())
        else {
            text += &format!("{name}: rejected\n");
            results.push(super::check::recipe_json(checked));
            continue;
        };
        let (shapes, failures) = try_edges(plan, &templates)?;
        failures.iter().for_each(|failure| complain(format!("error: {name} at {failure}")));
        passed += usize::from(failures.is_empty());
        text += &format!(
            "{name}: {} at {} shapes\n",
            if failures.is_empty() { "ok" } else { "FAILED" },
            shapes.len()
        );
        results.push(json!({"name": name, "ok": failures.is_empty(), "shapes": shapes, "failures": failures}));
    }
    text += &format!("{passed} passed, {} failed\n", recipes.len() - passed);
    let ok = passed == recipes.len();
    Ok(Outcome { ok, text, json: json!({"ok": ok, "recipes": results}) })
}

/// A shape, and what completes it.
type Problem = (Sizes, Details);

/// The problems that ran, and what went wrong on them.
fn try_edges(plan: &Plan, templates: &Templates) -> Result<(Vec<String>, Vec<String>)> {
    let (mut tried, mut failures) = (Vec::new(), Vec::new());
    for plan in plan.builds() {
        let (recipe, gemm) = (
            &plan.config.recipe,
            load::kernel(&Plan { others: Vec::new(), ..plan.clone() }, templates)?,
        );
        let mut npu = Device::with_soc(recipe.soc.clone());
        npu.set_cores(CORES.min(npu.cores()))?;
        let scalars: Vec<_> =
            recipe.scalars().iter().map(|&name| name.to_owned()).zip([1.5, -0.5]).collect();
        for (seed, (shape, details)) in (0..).zip(edge_problems(&plan.config)) {
            let workload = Workload::new(recipe, Some(&shape), &details, &mut [], &scalars)?;
            let trial = Trial::run(&mut npu, &gemm, &workload, &mut [], seed, true)?;
            failures.extend(
                trial
                    .problems()
                    .iter()
                    .map(|problem| format!("{workload} on {}: {problem}", recipe.soc.name())),
            );
            tried.push(workload.to_string());
        }
    }
    Ok((tried, failures))
}

fn edge_problems(config: &Config) -> Vec<Problem> {
    let plain = |shape: &[usize]| (Sizes(shape.to_vec()), Details::default());
    let ([m, n, k], shapes) = (config.l1, edge_shapes(config));
    match config.recipe.op {
        Op::Gemm => shapes
            .iter()
            .map(|shape| plain(shape))
            .chain([plain(&[3, m + 5, n + 7, k - 1])])
            .collect(),
        Op::Grouped(groups) => {
            // Empty groups first, last and in between; and sizes that keep 4-bit elements on bytes.
            let cut = |shape: &[usize; 3]| {
                let extent = shape[if groups.along_k { K } else { M }];
                let first = extent / 6 * 2;
                (
                    plain(shape).0,
                    Details {
                        groups: Some(Sizes(vec![0, first, 0, extent - first, 0])),
                        ..Details::default()
                    },
                )
            };
            shapes
                .iter()
                .map(cut)
                .chain([(
                    plain(&[5, 7, 6]).0,
                    Details { groups: Some(Sizes(vec![0; 3])), ..Details::default() },
                )])
                .collect()
        }
        Op::Conv2d => {
            let problem = |images: [usize; 4],
                           filter: [usize; 3],
                           stride: &[usize],
                           padding: &[usize],
                           dilation: &[usize]| {
                let [filter, stride, padding, dilation] = [&filter[..], stride, padding, dilation]
                    .map(|sizes| Some(Sizes(sizes.to_vec())));
                (
                    plain(&images).0,
                    Details { filter, stride, padding, dilation, ..Details::default() },
                )
            };
            vec![
                problem([0, 3, 4, 4], [5, 3, 3], &[1], &[0], &[1]),
                problem([1, 1, 1, 1], [1, 1, 1], &[1], &[0], &[1]),
                problem([1, 2 * k + 3, 5, m / 4 + 1], [n + 1, 1, 1], &[1], &[0], &[1]),
                problem([2, k / 4 + 1, 13, m / 8 + 3], [n - 1, 3, 3], &[1], &[1], &[1]),
                problem([1, 3, 37, 41], [17, 7, 7], &[2], &[3], &[1]),
                problem([3, 19, 11, 14], [9, 2, 3], &[3, 2], &[4, 0, 1, 5], &[2, 3]),
                problem([1, 5, 4, 40 * m + 1], [3, 3, 3], &[2], &[1], &[1]),
            ]
        }
    }
}

/// Empty and tiny problems; each tile exactly, one short and one over; and problems that take every
/// ring round twice.
fn edge_shapes(config @ Config { l1, l0, stages, .. }: &Config) -> Vec<[usize; 3]> {
    let [m, n, k] = *l1;
    let depth = 2 * (stages[Stage::L1a] * config.a_k()).max(stages[Stage::L1b] * k);
    let turns = 2 * stages[Stage::L0c].max(stages[Stage::Workspace]);
    let mut shapes =
        vec![[0, 5, 3], [5, 0, 3], [3, 5, 0], [1, 1, 1], [1, n + 1, k + 3], [m + 1, 1, 17]];
    for tile in [l0, l1] {
        shapes.extend([tile.map(|size| size - 1), *tile, tile.map(|size| size + 1)]);
    }
    shapes.extend([
        [17, 33, depth + 5],
        [turns * m + 7, 2 * n - 9, 24],
        [2 * m + 19, 4 * n + 3, k + l0[2] + 1],
    ]);

    let most_k =
        if config.recipe.sizes.l1_a_k == Some(Depth::Full) { config.a_k() } else { 100_000 };
    let mut distinct = Vec::new();
    for shape in shapes.into_iter().map(|[m, n, k]| [m, n, k.min(most_k)]) {
        if !distinct.contains(&shape) {
            distinct.push(shape);
        }
    }
    distinct
}
