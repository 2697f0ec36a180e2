//! Where a model's files are.

use std::path::{Path, PathBuf};

use crate::hub::Repository;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) enum Source {
    Folder(PathBuf),
    Hub(Box<Repository>),
}

impl Source {
    /// Locates a model and its configuration file. A local path takes precedence over a hub name.
    pub fn find(name: &Path) -> Result<(Self, PathBuf)> {
        let source = if name.is_file() {
            let folder = name.parent().unwrap_or(name).to_owned();
            return Ok((Self::Folder(folder), name.to_owned()));
        } else if name.is_dir() {
            Self::Folder(name.to_owned())
        } else {
            let problem = "there is no such folder, and it is not a hub name like `owner/model`";
            let repository = name.to_str().and_then(Repository::named);
            Self::Hub(Box::new(repository.ok_or_else(|| Error::in_file(name)(problem))?))
        };
        let config = source.needed("config.json")?;
        Ok((source, config))
    }

    pub fn optional(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.exists())),
            Self::Hub(repository) => repository.optional(name),
        }
    }

    pub fn needed(&self, name: &str) -> Result<PathBuf> {
        self.first_of(&[name])
    }

    /// Returns the first of these files that the model has, or an error if it has none.
    pub fn first_of(&self, names: &[&str]) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => {
                let found = names.iter().map(|name| folder.join(name)).find(|path| path.exists());
                found.ok_or_else(|| Error::in_file(&folder.join(names[0]))("the file is missing"))
            }
            Self::Hub(repository) => repository.first_of(names),
        }
    }
}
