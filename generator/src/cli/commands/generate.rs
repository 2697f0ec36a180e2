//! `generate`: recipes to a crate.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::{Outcome, terminal};
use crate::diagnostic::counted;
use crate::tools::{self, Session};
use crate::{Builder, Change, Error};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,

    /// The crate's folder
    #[arg(long, value_name = "DIR", default_value = "generated")]
    out: PathBuf,

    /// Write nothing, and fail if the crate is out of date
    #[arg(long)]
    check: bool,

    /// Replace or remove files that you have edited, and replace other files that are in the way
    #[arg(long)]
    force: bool,

    /// Where the crate finds catlass-runtime; later runs keep it [default: this program's source]
    #[arg(long, value_name = "DIR|GIT_URL")]
    runtime: Option<String>,

    /// The crate's name; later runs keep it [default: catlass-kernels]
    #[arg(long, value_name = "NAME")]
    crate_name: Option<String>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, session: &Session) -> Result<Outcome> {
    let mut builder =
        arguments.paths.iter().fold(Builder::new(), Builder::recipes).out_dir(&arguments.out);
    builder = builder.force(arguments.force);
    builder = session.soc_as_written().into_iter().fold(builder, Builder::soc);
    builder = session.templates.iter().fold(builder, Builder::templates);
    builder = arguments.runtime.iter().fold(builder, Builder::runtime);
    builder = arguments.crate_name.iter().fold(builder, Builder::crate_name);

    let generated = if arguments.check { builder.check() } else { builder.generate() };
    if let Err(Error::Rejected(_)) = generated {
        // Checking them again gives the JSON that `check` would.
        let report = session.check(&arguments.paths)?;
        if !report.ok {
            return Err(tools::Error::Rejected(report.into()).into());
        }
    }
    let generated = generated?;

    let word = |change: Change| match (change, arguments.check) {
        (_, false) | (Change::Unchanged, true) => change.to_string(),
        (Change::Created, true) => "missing".to_owned(),
        (Change::Updated, true) => "stale".to_owned(),
        (Change::Removed, true) => "orphaned".to_owned(),
    };
    let files: Vec<(String, Change)> = generated
        .files()
        .map(|(path, change)| (generated.folder().join(path).display().to_string(), change))
        .collect();
    let changed: Vec<_> = files.iter().filter(|(_, change)| *change != Change::Unchanged).collect();
    let kept: Vec<_> = files
        .iter()
        .filter(|(_, change)| *change != Change::Removed)
        .map(|(path, _)| path)
        .collect();

    let (folder, ok) = (arguments.out.display(), !arguments.check || generated.is_fresh());
    let mut text: String =
        changed.iter().map(|(path, change)| format!("{:>8} {path}\n", word(*change))).collect();
    if ok {
        text += &format!(
            "{folder} is up to date: {}, {} changed\n",
            counted(kept.len(), "file"),
            changed.len()
        );
    } else {
        terminal::error(format!(
            "{folder} is out of date; run `catlass-gen generate` without `--check`"
        ));
        for path in generated.edited() {
            terminal::note(format!(
                "{} has been edited; only `--force` discards that",
                path.display()
            ));
        }
    }
    let changes: Vec<_> = changed
        .iter()
        .map(|(path, change)| json!({"path": path, "change": word(*change)}))
        .collect();
    terminal::backups(generated.folder(), generated.backups());
    let backups = Vec::from_iter(generated.backups().iter().map(|path| path.to_string_lossy()));
    let json = json!({"ok": ok, "files": kept, "changes": changes, "backups": backups});
    Ok(Outcome { ok, text, json })
}
