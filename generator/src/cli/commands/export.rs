//! `export`: recipes to C++ for a real board.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::Change;
use crate::check::Plan;
use crate::cli::{Context, Outcome, complain, report_backups};
use crate::diagnostic::counted;
use crate::tools::export::{self, Project};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The library to write C++ for
    #[arg(long, value_enum, ignore_case = true)]
    to: Library,

    /// The project's folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Where CATLASS cannot express a recipe, export the nearest one that computes the same
    #[arg(long)]
    nearest: bool,

    /// Replace or remove files that you have edited, and replace other files that are in the way
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Library {
    /// A CMake project of CATLASS kernels, with a launcher and a benchmark
    Catlass,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let Arguments { paths, to: Library::Catlass, out, nearest, force } = arguments;
    ensure!(context.templates_folder.is_none(), "--templates holds Rust, which cannot be exported");
    let plans = context.plans(paths, &context.templates()?)?;
    let mut plans: Vec<Plan> = plans.iter().flat_map(export::one_for_each_architecture).collect();
    let mut notes = if *nearest { move_to_nearest(&mut plans) } else { Vec::new() };

    let refusals: Vec<String> = plans.iter().filter_map(export::refusal).collect();
    if !refusals.is_empty() {
        let can_move =
            |plan: &Plan| !export::is_exportable(plan) && export::nearest(plan).is_some();
        let hint = match plans.iter().any(can_move) {
            true => "; --nearest makes the changes that leave the result the same",
            false => "",
        };
        bail!("{}\n\nnothing was written{hint}", refusals.join("\n\nerror: "));
    }

    let project = Project::of(&plans)?;
    let (update, backups) = project.write(out, &context.inputs()?, *force)?;
    notes.extend(project.notes);
    notes.iter().for_each(|note| complain(format!("note: {note}")));

    let (mut text, mut kept, mut changes) = (String::new(), Vec::new(), Vec::new());
    for (name, change) in update.changes {
        let path = out.join(name).display().to_string();
        kept.extend((change != Change::Removed).then(|| path.clone()));
        let word = match change {
            Change::Created => "created",
            Change::Updated => "updated",
            Change::Removed => "removed",
            Change::Unchanged => continue,
        };
        text += &format!("{word:>8} {path}\n");
        changes.push(json!({"path": path, "change": word}));
    }
    let count = counted(kept.len(), "file");
    text += &format!("{} is up to date: {count}, {} changed\n", out.display(), changes.len());
    let backups = report_backups(out, &backups);
    let json =
        json!({"ok": true, "files": kept, "changes": changes, "notes": notes, "backups": backups});
    Ok(Outcome { ok: true, text, json })
}

/// Replaces each plan that has a nearest one, and says what that changes.
fn move_to_nearest(plans: &mut [Plan]) -> Vec<String> {
    let mut notes = Vec::new();
    for plan in plans.iter_mut().filter(|plan| !export::is_exportable(plan)) {
        if let Some(nearest) = export::nearest(plan) {
            let (recipe, changes) = (&plan.config.recipe, export::changes(plan, &nearest));
            let (name, soc) = (&recipe.name, recipe.soc.name());
            notes.push(format!("`{name}` on {soc} is exported with {}", changes.join("; ")));
            *plan = nearest;
        }
    }
    notes
}
