//! `test`: prints a verdict for each recipe.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::options::Code;
use crate::cli::{Outcome, terminal};
use crate::tools::{Session, TestedRecipe};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    code: Code,
}

pub(in crate::cli) fn execute(arguments: &Arguments, session: &Session) -> Result<Outcome> {
    let report = arguments.code.apply_to(session).test(&arguments.paths)?;
    terminal::diagnostics(&report.diagnostics);
    let mut text = String::new();
    for recipe in &report.recipes {
        text += &match recipe {
            TestedRecipe::Rejected(recipe) => format!("{}: rejected\n", recipe.name),
            TestedRecipe::Ran { name, ok: true, shapes, .. } => {
                format!("{name}: ok at {} shapes\n", shapes.len())
            }
            TestedRecipe::Ran { name, shapes, failures, failed_shapes, .. } => {
                failures.iter().for_each(|failure| terminal::error(format!("{name} at {failure}")));
                format!("{name}: FAILED at {failed_shapes} of {} shapes\n", shapes.len())
            }
        };
    }
    let passed = report.recipes.iter().filter(|recipe| recipe.passed()).count();
    text += &format!("{passed} passed, {} failed\n", report.recipes.len() - passed);
    Outcome::new(report.ok, text, &report)
}
