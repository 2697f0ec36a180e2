//! Where a model's files are.

use std::path::{Path, PathBuf};

use crate::hub::Repository;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) enum Source {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    /// It and its configuration. What exists on disk wins over the hub.
    pub fn find(name: &Path) -> Result<(Self, PathBuf)> {
        let source = if name.is_file() {
            let folder = name.parent().unwrap_or(name).to_owned();
            return Ok((Self::Folder(folder), name.to_owned()));
        } else if name.is_dir() {
            Self::Folder(name.to_owned())
        } else {
            let problem = "there is no such folder, and it is not a hub name like `owner/model`";
            let repository = name.to_str().and_then(Repository::named);
            Self::Hub(repository.ok_or_else(|| Error::in_file(name)(problem))?)
        };
        let config = source.needed("config.json")?;
        Ok((source, config))
    }

    /// The first of these files that the model has.
    pub fn first_of(&self, names: &[&str]) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => {
                Ok(names.iter().map(|name| folder.join(name)).find(|path| path.exists()))
            }
            Self::Hub(repository) => repository.first_of(names),
        }
    }

    pub fn needed(&self, name: &str) -> Result<PathBuf> {
        self.first_of(&[name])?.ok_or_else(|| self.lacks(name))
    }

    pub fn lacks(&self, what: &str) -> Error {
        match self {
            Self::Folder(folder) => Error::in_file(&folder.join(what))("the file is missing"),
            Self::Hub(Repository { name, .. }) => Error::Invalid(format!(
                "there is no folder `{name}`, and the hub has no {what} under that name"
            )),
        }
    }
}
