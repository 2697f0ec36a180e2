//! The generator's front door, for `build.rs` and for the command line.

use std::env;
use std::path::{Path, PathBuf};

use crate::emit::folder::{self, Change, Output, Update};
use crate::emit::frame::{self, Files};
use crate::emit::inputs::Inputs;
use crate::emit::{self, Templates};
use crate::{Error, Result, check, crate_files, manifest, recipe};

/// Generates Rust from recipes.
///
/// In a `build.rs`, this writes `kernels.rs` into `OUT_DIR`, and tells cargo what it read:
///
/// ```no_run
/// fn main() -> catlass_gen::Result<()> {
///     catlass_gen::Builder::new().recipes("recipes").generate()?;
///     Ok(())
/// }
/// ```
///
/// Anywhere, it can write a whole crate:
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let builder = catlass_gen::Builder::new().recipes("recipes/gemm_f16_f16.yaml").out_dir(&folder);
/// builder.generate()?;
/// assert!(folder.path().join("src/gemm_f16_f16/kernel.rs").exists() && builder.check()?.is_fresh());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    recipes: Vec<PathBuf>,
    out_dir: Option<PathBuf>,
    soc: Option<String>,
    templates: Option<PathBuf>,
    runtime: Option<String>,
    crate_name: Option<String>,
    force: bool,
}

/// The files of an output folder, and what generating does to each.
#[derive(Clone, Debug)]
pub struct Generated {
    folder: PathBuf,
    changes: Vec<(PathBuf, Change)>,
    edited: Vec<PathBuf>,
    backups: Vec<PathBuf>,
}

impl Generated {
    /// The output folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Each file's path from that folder, in order.
    pub fn files(&self) -> impl Iterator<Item = (&Path, Change)> {
        self.changes.iter().map(|(path, change)| (path.as_path(), *change))
    }

    /// After [`Builder::check`], the edited files that would stop [`Builder::generate`].
    pub fn edited(&self) -> &[PathBuf] {
        &self.edited
    }

    /// After [`Builder::generate`], the copies that it kept of an earlier release's files. Those
    /// have no checksum, so they may hold edits.
    pub fn backups(&self) -> &[PathBuf] {
        &self.backups
    }

    /// Whether the folder was already right.
    pub fn is_fresh(&self) -> bool {
        self.files().all(|(_, change)| change == Change::Unchanged)
    }
}

impl Builder {
    /// A builder that reads `recipes/` unless it is given other paths.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a recipe, or a folder of them.
    pub fn recipes(mut self, path: impl AsRef<Path>) -> Self {
        self.recipes.push(path.as_ref().to_owned());
        self
    }

    /// Writes a whole crate into this folder, not one file into `OUT_DIR`.
    pub fn out_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.out_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Overrides every recipe's chip, with a name or the path of a SoC file.
    pub fn soc(mut self, name_or_file: impl Into<String>) -> Self {
        self.soc = Some(name_or_file.into());
        self
    }

    /// Replaces each built-in template that this folder has a file of the same name for, such as
    /// `mainloop/pipelined.rs.tera`.
    pub fn templates(mut self, folder: impl AsRef<Path>) -> Self {
        self.templates = Some(folder.as_ref().to_owned());
        self
    }

    /// Where a whole crate finds `catlass-runtime`: a folder or a git URL. Later runs keep it.
    /// At first it is the source that this generator was built from.
    pub fn runtime(mut self, folder_or_url: impl Into<String>) -> Self {
        self.runtime = Some(folder_or_url.into());
        self
    }

    /// The name of a whole crate. Later runs keep it. At first it is `catlass-kernels`.
    pub fn crate_name(mut self, name: impl Into<String>) -> Self {
        self.crate_name = Some(name.into());
        self
    }

    /// Whether a whole crate replaces files that have been edited, or that the generator did not
    /// write, as `--force` does. Otherwise they are an [`Error::ForeignFile`].
    pub fn force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// Checks the recipes and, if all pass, brings the output up to date.
    pub fn generate(&self) -> Result<Generated> {
        let (folder, files, inputs) = self.render()?;
        let output = Output::open(&folder)?;
        let update = match self.out_dir {
            Some(_) => crate_files::propose(&folder, &files, &inputs, self.force)?.approve()?,
            None => Update::unguarded(&folder, files)?,
        };
        let backups = output.apply(&update)?;
        if let Some(note) =
            folder::describe_backups(&folder, &backups).filter(|_| is_build_script())
        {
            tell_cargo("warning", note);
        }
        Ok(Generated { folder, changes: update.changes, edited: Vec::new(), backups })
    }

    /// What [`Self::generate`] would do. Nothing is written.
    pub fn check(&self) -> Result<Generated> {
        let (folder, files, inputs) = self.render()?;
        let (update, edited) = match self.out_dir {
            Some(_) => crate_files::propose(&folder, &files, &inputs, self.force)?.preview()?,
            None => (Update::unguarded(&folder, files)?, Vec::new()),
        };
        Ok(Generated { folder, changes: update.changes, edited, backups: Vec::new() })
    }

    fn render(&self) -> Result<(PathBuf, Files, Inputs)> {
        let paths =
            if self.recipes.is_empty() { vec!["recipes".into()] } else { self.recipes.clone() };
        let soc =
            self.soc.as_deref().map(|name| recipe::find_soc(name, Path::new(""))).transpose()?;
        let templates = Templates::new(self.templates.as_deref())?;
        let mut recipes = crate::recipes::read(&paths, soc.as_ref(), &templates)?;
        if is_build_script() {
            let soc_file = self.soc.iter().filter(|name| recipe::is_path(name)).map(PathBuf::from);
            let read = recipes.iter().flat_map(|checked| checked.files_read.clone());
            for path in paths
                .iter()
                .chain(&self.templates)
                .filter(|path| path.is_dir())
                .cloned()
                .chain(read)
                .chain(soc_file)
            {
                tell_cargo("rerun-if-changed", path.display());
            }
        }

        let plans = check::plans(&mut recipes)?;
        let mut modules =
            plans.iter().map(|plan| emit::render(plan, &templates)).collect::<Result<Vec<_>>>()?;
        modules.sort_by(|a, b| a.name.cmp(&b.name));

        let inputs = Inputs::of(&recipes, self.soc.as_deref(), &templates)?;
        Ok(match &self.out_dir {
            Some(folder) => {
                let manifest =
                    manifest::resolve(folder, self.crate_name.as_deref(), self.runtime.as_deref())?;
                (folder.clone(), frame::whole_crate(&modules, &manifest, &templates)?, inputs)
            }
            None => {
                let unset = || {
                    Error::Usage(
                        "OUT_DIR is not set; outside a build script, call `out_dir`".into(),
                    )
                };
                (
                    env::var_os("OUT_DIR").ok_or_else(unset)?.into(),
                    frame::single_file(&modules, &templates)?,
                    inputs,
                )
            }
        })
    }
}

/// A line break in the value would start another instruction.
fn tell_cargo(instruction: &str, value: impl ToString) {
    println!("cargo::{instruction}={}", value.to_string().replace(['\n', '\r'], "?"));
}

/// Cargo sets `OUT_DIR` for `cargo run` too, but this only for build scripts.
fn is_build_script() -> bool {
    env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
}
