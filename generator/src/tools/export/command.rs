//! `export`: its options, its steps and its report.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::project::one_for_each_architecture;
use super::{ascendc, catlass};
use crate::Change;
use crate::check::Plan;
use crate::tools::error::ensure;
use crate::tools::reader::{Reader, sources};
use crate::tools::summary::{lossy_path, lossy_paths};
use crate::tools::{RecipeSource, Result, Session};

/// The kernels in the CMake project that [`Session::export`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// The simulated kernels themselves, translated to Ascend C.
    #[default]
    Ascendc,
    /// The kernels of CATLASS that the recipes describe.
    Catlass,
}

/// The options of [`Session::export`]. Start from [`ExportOptions::new`].
#[derive(Clone, Debug, Deserialize)]
pub struct ExportOptions {
    /// The kind of project.
    pub to: Target,
    /// The project's folder.
    pub out: PathBuf,
    /// Where CATLASS cannot express a recipe, exports the fastest one that computes the same.
    pub nearest: bool,
    /// Replaces or removes edited files, and replaces other files that are in the way.
    pub force: bool,
}

impl ExportOptions {
    /// Exports the recipes exactly as they are, and keeps edited files.
    pub fn new(to: Target, out: impl Into<PathBuf>) -> Self {
        Self { to, out: out.into(), nearest: false, force: false }
    }
}

/// The result of [`Session::export`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    ok: bool,
    /// Every file of the project.
    #[serde(serialize_with = "lossy_paths")]
    pub files: Vec<PathBuf>,
    /// The files that were created, updated or removed.
    pub changes: Vec<FileChange>,
    /// Where an exported kernel differs from its recipe, from its simulation or from the vendor's advice.
    pub notes: Vec<String>,
    /// Copies of replaced files that might have been edited.
    #[serde(serialize_with = "lossy_paths")]
    pub backups: Vec<PathBuf>,
}

/// What happened to one file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// The file.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// What happened to it.
    pub change: Change,
}

impl Session {
    /// Writes recipes as a C++ project for a real board. If any recipe cannot be exported, nothing
    /// is written.
    pub fn export(
        &self,
        recipes: impl IntoIterator<Item: Into<RecipeSource>>,
        options: &ExportOptions,
    ) -> Result<ExportReport> {
        let ExportOptions { to, out, nearest, force } = options;
        let mut reader = Reader::new(self)?;
        let plans = reader.plans(&sources(recipes), self.chip())?;
        let mut plans: Vec<Plan> = plans.iter().flat_map(one_for_each_architecture).collect();
        let (mut notes, project) = match to {
            Target::Ascendc => (Vec::new(), ascendc::project(&plans, &reader.templates)?),
            Target::Catlass => {
                ensure!(
                    self.templates.is_none(),
                    "--templates holds Rust, which cannot be exported to CATLASS; `--to ascendc` translates it"
                );
                let notes =
                    catlass::make_exportable(&mut plans, *nearest, self, &reader.templates)?;
                (notes, catlass::project(&plans)?)
            }
        };
        let (update, backups) = project.write(out, &reader.inputs()?, *force)?;
        notes.extend(project.notes);

        let (mut files, mut changes) = (Vec::new(), Vec::new());
        for (name, change) in update.changes {
            let path = out.join(name);
            files.extend((change != Change::Removed).then(|| path.clone()));
            changes.extend((change != Change::Unchanged).then_some(FileChange { path, change }));
        }
        Ok(ExportReport { ok: true, files, changes, notes, backups })
    }
}
