//! The files that a command reads, recognised under any spelling of their paths and through links.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::Templates;
use crate::check::Checked;
use crate::recipe::is_path;
use crate::{Error, Result};

/// A file's identity, which is equal for all paths to it. The file need not exist yet.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    /// Hard links share the device and the inode.
    #[cfg(unix)]
    Inode(u64, u64),
    RealPath(PathBuf),
}

impl FileId {
    pub fn of(path: &Path) -> Result<Self> {
        let real = real_path(path)?;
        #[cfg(unix)]
        if let Ok(metadata) = real.metadata() {
            use std::os::unix::fs::MetadataExt;
            return Ok(Self::Inode(metadata.dev(), metadata.ino()));
        }
        Ok(Self::RealPath(real))
    }
}

/// Each file that a command has read, with the path that it was read by.
pub(crate) struct Inputs(HashMap<FileId, PathBuf>);

impl Inputs {
    /// The recipes and the files that they name, the file of `--soc`, and the user's templates.
    pub fn of(recipes: &[Checked], soc: Option<&str>, templates: &Templates) -> Result<Self> {
        let mut inputs = Self(HashMap::new());
        inputs.add(recipes.iter().flat_map(|checked| &checked.files_read))?;
        inputs.add(soc.filter(|name| is_path(name)))?;
        inputs.add(templates.paths())?;
        Ok(inputs)
    }

    pub fn add(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        for path in paths {
            self.0.insert(FileId::of(path.as_ref())?, path.as_ref().to_owned());
        }
        Ok(())
    }

    /// The input that is the same file as `path`, if there is one.
    pub fn at(&self, path: &Path) -> Result<Option<&Path>> {
        Ok(self.0.get(&FileId::of(path)?).map(PathBuf::as_path))
    }
}

/// The absolute path without links, of a file or folder that need not exist yet.
pub(crate) fn real_path(path: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    let absolute = std::path::absolute(Path::new(".").join(path)).map_err(Error::io(path))?;
    for component in absolute.components() {
        if component == Component::ParentDir {
            real.pop();
        } else {
            real.push(component);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    Ok(real)
}
