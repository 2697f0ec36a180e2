//! `check`: prints resolved recipes, their buffer use and their diagnostics.

use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::text;

use crate::cli::display::{gauge, table};
use crate::cli::{Outcome, terminal};
use crate::tools::resolved::flow;
use crate::tools::{BufferUse, ChipReport, RecipeReport, Session};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, session: &Session) -> Result<Outcome> {
    let report = session.check(&arguments.paths)?;
    terminal::diagnostics(&report.diagnostics);
    let text = report.recipes.iter().map(describe).collect::<Vec<_>>().join("---\n");
    Outcome::new(report.ok, text, &report)
}

/// A YAML document: the resolved recipe, with its buffers as comments.
fn describe(recipe: &RecipeReport) -> String {
    let verdict = if recipe.ok { "ok" } else { "rejected" };
    let mut text = format!("# {}: {verdict}\n", recipe.path.escape_debug());
    let Some(keys) = &recipe.chip.resolved else { return text };
    if recipe.ok {
        text.extend(keys.iter().map(|(key, value)| format!("{key}: {}\n", flow(value))));
    }
    text += &describe_chip(&recipe.chip);
    for chip in &recipe.other_chips {
        text.extend(chip.resolved.iter().map(|keys| {
            let [l1, l0] = ["l1", "l0"].map(|level| flow(&keys["tile"][level]));
            format!("# Also for {}, with L1 {l1} and L0 {l0}:\n", flow(&keys["soc"]))
        }));
        text += &describe_chip(chip);
    }
    text
}

fn describe_chip(chip: &ChipReport) -> String {
    let row = |&BufferUse { space, used, capacity, .. }: &BufferUse| {
        let [used_text, capacity_text] = [used, capacity].map(|bytes| text::size(bytes as u64));
        let share = gauge(used as f64 / capacity as f64);
        vec![format!("# {space}"), share, format!("{used_text} of {capacity_text}")]
    };
    let mut text = table(chip.buffers.iter().filter(|buffer| buffer.capacity > 0).map(row));
    text.extend(chip.notes.iter().map(|note| format!("# {note}\n")));
    text
}
