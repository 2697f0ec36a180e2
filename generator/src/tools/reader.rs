//! Reads the inputs of one call to a tool, and keeps its outputs from replacing them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use catlass_runtime::Soc;
use catlass_runtime::kernel::gemm::Gemm;

use super::error::{Context, bail, ensure};
use super::{CheckReport, Error, Result, Session};
use crate::check::{self, Checked, Plan};
use crate::emit::Templates;
use crate::emit::inputs::{FileId, Inputs};
use crate::recipes;

/// Where a recipe comes from. Paths and strings convert to [`RecipeSource::Path`].
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(untagged)]
pub enum RecipeSource {
    /// A recipe file, or a folder of them where the tool takes several.
    Path(PathBuf),
    /// A recipe in memory. Paths in it start from the current folder.
    Text {
        /// The recipe's name, unless it has the key `name`.
        name: String,
        /// The recipe, in YAML or JSON.
        yaml: String,
    },
}

impl RecipeSource {
    /// A recipe in memory.
    pub fn text(name: impl Into<String>, yaml: impl Into<String>) -> Self {
        Self::Text { name: name.into(), yaml: yaml.into() }
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => path.is_dir().then_some(path),
            Self::Text { .. } => None,
        }
    }
}

impl<P: AsRef<Path>> From<P> for RecipeSource {
    fn from(path: P) -> Self {
        Self::Path(path.as_ref().to_owned())
    }
}

pub(super) fn sources(all: impl IntoIterator<Item: Into<RecipeSource>>) -> Vec<RecipeSource> {
    all.into_iter().map(Into::into).collect()
}

pub(crate) struct Reader<'a> {
    pub session: &'a Session,
    pub templates: Templates,
    /// Recipes, the files that they name, tables and tensor files.
    pub files_read: Vec<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a Session) -> Result<Self> {
        let templates = Templates::new(session.templates.as_deref())?;
        Ok(Self { session, templates, files_read: Vec::new() })
    }

    /// Checks each recipe on its own, files first. `soc` replaces their chips.
    pub fn check(&mut self, sources: &[RecipeSource], soc: Option<&Soc>) -> Result<Vec<Checked>> {
        let (mut paths, mut from_text) = (Vec::new(), Vec::new());
        for source in sources {
            match source {
                RecipeSource::Path(path) => paths.push(path.clone()),
                RecipeSource::Text { name, yaml } => {
                    let mut checked = check::check_text(name, yaml, soc);
                    // The first entry is the recipe's own file, which does not exist.
                    checked.files_read.remove(0);
                    from_text.push(recipes::with_templates(checked, &self.templates));
                }
            }
        }
        let mut all = recipes::read(&paths, soc, &self.templates)?;
        all.extend(from_text);
        ensure!(!all.is_empty(), "no recipe is given");
        self.files_read.extend(all.iter().flat_map(|checked| checked.files_read.clone()));
        Ok(all)
    }

    /// The plans of recipes that are to be used together, if all of them pass.
    pub fn plans(&mut self, sources: &[RecipeSource], soc: Option<&Soc>) -> Result<Vec<Plan>> {
        let mut checked = self.check(sources, soc)?;
        check::plans(&mut checked).map_err(|_| Error::Rejected(CheckReport::of(&checked).into()))
    }

    /// One recipe on its first chip, and its kernel.
    pub fn kernel(&mut self, source: RecipeSource, soc: Option<&Soc>) -> Result<(Plan, Gemm)> {
        if let Some(folder) = source.folder() {
            bail!("{} is a folder; this command takes one recipe", folder.display());
        }
        let plan = self.plans(&[source], soc)?[0].for_first_chip();
        let gemm = self.session.kernel(&plan, &self.templates)?;
        Ok((plan, gemm))
    }

    /// Every file that has been read so far.
    pub fn inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs::of(&[], self.session.soc_as_written(), &self.templates)?;
        inputs.add(&self.files_read)?;
        Ok(inputs)
    }

    /// Refuses outputs that are inputs, folders or one file twice. Each comes with the option that
    /// names it. Call this after the inputs are read, and before the work.
    pub fn check_outputs<'o>(
        &self,
        outputs: impl IntoIterator<Item = (&'o str, impl AsRef<Path>)>,
    ) -> Result<()> {
        let (inputs, mut options) = (self.inputs()?, HashMap::new());
        for (option, path) in outputs {
            let (path, shown) = (path.as_ref(), path.as_ref().display());
            if let Some(input) = inputs.at(path)? {
                bail!(
                    "{option} {shown} is the input {}, so it is not replaced; name another file",
                    input.display()
                );
            }
            ensure!(!path.is_dir(), "{option} {shown} is a folder; name a file");
            if let Some(first) = options.insert(FileId::of(path)?, option) {
                bail!("{first} and {option} would both write {shown}; name two files");
            }
        }
        Ok(())
    }
}

/// Writes a whole file or none of it, with any folders that it needs.
pub(crate) fn save(path: &Path, contents: &str) -> Result<()> {
    let write = || -> io::Result<File> {
        let parent = path.parent().unwrap_or(path);
        fs::create_dir_all(parent)?;
        // Not `tempfile_in`, whose files only their owner may read.
        let mut draft = tempfile::Builder::new().make_in(parent, |path| File::create_new(path))?;
        draft.write_all(contents.as_bytes())?;
        Ok(draft.persist(path)?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// The extensions that a result file may have, the usual one first. They keep a slip from replacing
/// another kind of file.
#[derive(Clone, Copy)]
pub(crate) struct Extensions(&'static [&'static str]);

impl Extensions {
    pub const PAGE: Self = Self(&["html", "htm"]);
    pub const TRACE: Self = Self(&["json", "trace"]);
    pub const SOC_FILE: Self = Self(&["yaml", "yml"]);
    pub const PLOT: Self = Self(&["svg"]);

    pub fn accept(self, path: impl AsRef<Path>) -> Result<PathBuf, String> {
        let extension = path.as_ref().extension().unwrap_or_default();
        match self.0.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            true => Ok(path.as_ref().to_owned()),
            false => Err(format!("the file's name must end in .{}", self.0[0])),
        }
    }

    pub(super) fn check(self, path: &Option<PathBuf>) -> Result<()> {
        let Some(path) = path else { return Ok(()) };
        self.accept(path).map(drop).map_err(Error::Invalid).context(path.display())
    }
}
