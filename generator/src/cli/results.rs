//! Result files that the user names. Each replaces whatever is at its path, unless that is an input.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::Context;
use crate::emit::inputs::{FileId, Inputs};

impl Context {
    /// Every file that the command has read so far.
    pub(super) fn inputs(&self) -> Result<Inputs> {
        let mut inputs =
            Inputs::of(&self.recipes, self.soc_argument.as_deref(), &self.templates()?)?;
        inputs.add(&self.other_inputs)?;
        Ok(inputs)
    }

    /// Refuses outputs that are inputs, folders or one file twice. Each comes with the option that
    /// names it. Call this after the inputs are read, and before the work.
    pub(super) fn check_outputs<'a>(
        &self,
        outputs: impl IntoIterator<Item = (&'a str, impl AsRef<Path>)>,
    ) -> Result<()> {
        let mut outputs = outputs.into_iter().peekable();
        if outputs.peek().is_none() {
            // Listing the inputs parses the templates again.
            return Ok(());
        }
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
pub(super) fn save(path: &Path, contents: &str) -> Result<()> {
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

/// For an option that names a file to write. Its extension keeps a slip from replacing another kind of file.
pub(super) fn file_ending_in(
    extensions: &'static [&str],
) -> impl Fn(&str) -> Result<PathBuf, String> + Clone + Send + Sync {
    move |text| {
        let extension = Path::new(text).extension().unwrap_or_default();
        match extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            true => Ok(text.into()),
            false => Err(format!("the file's name must end in .{}", extensions[0])),
        }
    }
}
