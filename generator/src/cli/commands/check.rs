//! `check`: resolved recipes, their buffers and their diagnostics.

use std::path::PathBuf;

use annotate_snippets::Renderer;
use anyhow::Result;
use catlass_runtime::kernel::Space;
use catlass_runtime::text;
use serde_json::{Map, Value, json};

use crate::check::{self, Checked, Config, Draft, Handover, Route};
use crate::cli::{Context, Outcome, complain, gauge, table};
use crate::diagnostic::Diagnostic;
use crate::recipe::{Depth, OPERANDS, Op, Recipe, Stage};
use crate::tools::resolved::{flow, resolved};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    let mut recipes =
        crate::recipes::read(&arguments.paths, context.soc.as_ref(), &context.templates()?)?;
    check::refuse_name_clashes(&mut recipes);
    let diagnostics = check::diagnostics(&recipes);
    if !diagnostics.is_empty() {
        complain(diagnostics.render(&Renderer::styled()));
    }
    let text = recipes.iter().map(describe).collect::<Vec<_>>().join("---\n");
    Ok(Outcome { ok: diagnostics.is_empty(), text, json: json(&recipes) })
}

/// A YAML document: the resolved recipe, with its buffers as comments.
fn describe(checked: &Checked) -> String {
    let verdict = if checked.diagnostics.is_empty() { "ok" } else { "rejected" };
    let mut text = format!("# {}: {verdict}\n", checked.source.path.escape_debug());
    let Some(plan) = checked.drafts.first() else { return text };
    if checked.diagnostics.is_empty() {
        for (key, value) in resolved(&plan.config) {
            text += &format!("{key}: {}\n", flow(&value));
        }
    }
    for (index, plan) in checked.drafts.iter().enumerate() {
        let Config { recipe: Recipe { soc, .. }, l1, l0, .. } = &plan.config;
        if index > 0 {
            text += &format!("# Also for {}, with L1 {l1:?} and L0 {l0:?}:\n", soc.name());
        }
        let rows = Space::ALL.iter().filter(|&&space| soc.capacity(space) > 0).map(|&space| {
            let (used, capacity) = (plan.buffers.used(space), soc.capacity(space));
            let [used_text, capacity_text] = [used, capacity].map(|bytes| text::size(bytes as u64));
            vec![
                format!("# {space}"),
                gauge(used as f64 / capacity as f64),
                format!("{used_text} of {capacity_text}"),
            ]
        });
        text += &table(rows);
        text.extend(notes(&plan.config).iter().map(|note| format!("# {note}\n")));
    }
    text
}

/// Decisions that cost time, and that the recipe does not show.
fn notes(config: &Config) -> Vec<String> {
    let (recipe, placement, dataflow) = (&config.recipe, config.placement(), config.dataflow());
    let unit = if recipe.soc.is_coupled() { "the vector unit" } else { "the vector cores" };
    let mut notes = Vec::new();
    for (side, name) in OPERANDS[..2].iter().map(|name| name.to_uppercase()).enumerate() {
        notes.extend(match dataflow.routes[side] {
            Route::Direct => None,
            Route::Padded => {
                Some(format!("{name} is first copied by {unit}, if its pitch is slow"))
            }
            Route::Blocked => Some(format!("{name} is first copied into NC1HWC0 by {unit}")),
            Route::Widened => Some(format!(
                "{name} is widened to {} by {unit}, slice by slice",
                dataflow.factors[side]
            )),
        });
    }
    if recipe.sizes.l1_a_k == Some(Depth::Full) && recipe.op != Op::Conv2d {
        notes.push(format!("A's whole strip stays in L1, so k may be at most {}", config.a_k()));
    }
    if recipe.policy.prefetch && config.prefetches() == [false; 2] {
        notes.push("prefetch does nothing, as neither A nor B has a second stage in L1".to_owned());
    }
    notes.extend(
        placement.table_bias.map(|_| "bias starts the sums, from the bias table".to_owned()),
    );
    notes.extend(placement.bias_obstacle.map(|why| format!("bias cannot start the sums: {why}")));
    notes.extend(placement.fixpipe_relu.then(|| "relu runs in the fixpipe".to_owned()));
    if !placement.vector.is_empty() {
        notes.push(format!(
            "on {unit}: {}",
            text::list(placement.vector.iter().map(|step| step.step.name()))
        ));
    } else if check::clamps_f32(recipe) {
        notes.push(format!("C is stored by {unit}, as the fixpipe does not saturate f32"));
    } else if placement.handover != Handover::Direct {
        notes.push(format!("C is stored by {unit}, as no fixpipe gives its type and layout"));
    }
    notes.extend(
        (placement.handover == Handover::Partners)
            .then(|| "sums go straight from L0C to UB".to_owned()),
    );
    notes.extend(
        placement
            .reduces
            .then(|| format!("partial sums are added by {unit}, in {}", dataflow.accumulator)),
    );
    for stage in [Stage::L1a, Stage::L1b, Stage::L0a, Stage::L0b, Stage::Ub] {
        let is_meant = stage == Stage::L1a && recipe.sizes.l1_a_k == Some(Depth::Full);
        if recipe.sizes.stages[stage].is_none() && config.stages[stage] == 1 && !is_meant {
            notes.push(format!(
                "{} has only one stage, to fit; its copies cannot overlap their use",
                stage.name()
            ));
        }
    }
    notes
}

pub(in crate::cli) fn json(recipes: &[Checked]) -> Value {
    let ok = recipes.iter().all(|checked| checked.diagnostics.is_empty());
    json!({"ok": ok, "recipes": recipes.iter().map(recipe_json).collect::<Vec<_>>()})
}

pub(super) fn recipe_json(checked: &Checked) -> Value {
    let diagnostic = |diagnostic: &Diagnostic| {
        let typed = |value: &str| serde_json::from_str(value).unwrap_or_else(|_| json!(value));
        let fix: Map<_, _> =
            diagnostic.fix.iter().map(|(key, value)| (key.clone(), typed(value))).collect();
        let labels =
            diagnostic.labels.iter().map(|(_, label)| label).filter(|label| !label.is_empty());
        json!({
            "code": diagnostic.code.id(),
            "message": diagnostic.message,
            "path": diagnostic.elsewhere.as_ref().unwrap_or(&checked.source).path,
        "line": diagnostic.line(&checked.source),
            "notes": labels.chain(&diagnostic.notes).collect::<Vec<_>>(),
            "help": diagnostic.help,
            "fix": fix,
        })
    };
    let other_chip = |plan: &Draft| json!({"buffers": buffers(plan), "notes": notes(&plan.config), "resolved": resolved(&plan.config)});
    let plan = checked.drafts.first();
    json!({
        "name": checked.name,
        "path": checked.source.path,
        "ok": checked.diagnostics.is_empty(),
        "buffers": plan.map(buffers).unwrap_or_default(),
        "diagnostics": checked.diagnostics.iter().map(diagnostic).collect::<Vec<_>>(),
        "notes": plan.map(|plan| notes(&plan.config)).unwrap_or_default(),
        "resolved": plan.map(|plan| resolved(&plan.config)),
    "other_chips": checked.drafts.iter().skip(1).map(other_chip).collect::<Vec<_>>(),
    })
}

fn buffers(Draft { config, buffers, .. }: &Draft) -> Map<String, Value> {
    let entry = |&space: &Space| {
        (
            key_of(space),
            json!({"used": buffers.used(space), "capacity": config.recipe.soc.capacity(space)}),
        )
    };
    Space::ALL.iter().map(entry).collect()
}

/// A buffer's name in JSON, as in a SoC file.
pub(super) fn key_of(space: Space) -> String {
    if space == Space::BiasTable {
        "bias_table".to_owned()
    } else {
        space.to_string().to_lowercase()
    }
}
