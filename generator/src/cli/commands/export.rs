//! `export`: prints the files that were written.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::{Outcome, terminal};
use crate::diagnostic::counted;
use crate::tools::{ExportOptions, FileChange, Session, Target};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The kind of kernels
    #[arg(long, value_enum, default_value_t = Library::Ascendc, ignore_case = true)]
    to: Library,

    /// The project's folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Where CATLASS cannot express a recipe, tune and export one that computes the same
    #[arg(long)]
    nearest: bool,

    /// Replace or remove files that you have edited, and replace other files that are in the way
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Library {
    /// The simulated kernels themselves, translated to Ascend C
    Ascendc,
    /// The kernels of CATLASS that the recipes describe
    Catlass,
}

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { paths, to, out, nearest, force } = arguments;
    let to = match to {
        Library::Ascendc => Target::Ascendc,
        Library::Catlass => Target::Catlass,
    };
    let options = ExportOptions { to, out, nearest, force };
    let report = session.export(paths, &options)?;
    report.notes.iter().for_each(terminal::note);
    terminal::backups(&options.out, &report.backups);

    let line =
        |FileChange { path, change }: &FileChange| format!("{change:>8} {}\n", path.display());
    let mut text: String = report.changes.iter().map(line).collect();
    let (files, changed) = (counted(report.files.len(), "file"), report.changes.len());
    text += &format!("{} is up to date: {files}, {changed} changed\n", options.out.display());
    Outcome::new(true, text, &report)
}
