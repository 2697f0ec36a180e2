//! Where a model's files are.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::Quantisation;
use crate::hub::Repository;

pub(crate) type Result<T, E = SourceError> = std::result::Result<T, E>;

/// Why a model's file cannot be had.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages show each field")]
pub enum SourceError {
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("cannot download {url}: {problem}")]
    Download { url: String, problem: String },
    #[error("there is no folder `{name}`, and the hub has no {file} under that name")]
    NotOnHub { name: String, file: String },
}

impl SourceError {
    pub(crate) fn in_file<P: Display>(path: &Path) -> impl Fn(P) -> Self {
        move |problem| Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// A model's folder, or its repository on the hub.
#[derive(Debug)]
pub struct Source(Place);

#[derive(Debug)]
enum Place {
    Folder(PathBuf),
    Hub(Box<Repository>),
}

impl Source {
    /// Locates a model and its configuration file. A local path takes precedence over a hub name.
    pub fn find(name: &Path) -> Result<(Self, PathBuf)> {
        let source = Self(if name.is_dir() {
            Place::Folder(name.to_owned())
        } else if name.exists() {
            let folder = name.parent().unwrap_or(name).to_owned();
            return Ok((Self(Place::Folder(folder)), name.to_owned()));
        } else {
            let problem =
                "there is no such folder or file, and it is not a hub name like `owner/model`";
            let repository = name.to_str().and_then(Repository::named);
            Place::Hub(Box::new(repository.ok_or_else(|| SourceError::in_file(name)(problem))?))
        });
        let config = source.needed("config.json")?;
        Ok((source, config))
    }

    /// Brings any quantiser's files beside the configuration, where [`Config::quantisation`](crate::Config::quantisation)
    /// looks for them.
    pub fn fetch_side_files(&self) -> Result<()> {
        Quantisation::side_files().try_for_each(|name| self.optional(&name).map(drop))
    }

    /// Returns the path of a file that the model may lack.
    pub fn optional(&self, name: &str) -> Result<Option<PathBuf>> {
        match &self.0 {
            Place::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.exists())),
            Place::Hub(repository) => repository.optional(name),
        }
    }

    /// Returns the path of a file that the model must have.
    pub fn needed(&self, name: &str) -> Result<PathBuf> {
        self.first_of(&[name])
    }

    /// Returns the first of these files that the model has, or an error if it has none.
    pub fn first_of(&self, names: &[&str]) -> Result<PathBuf> {
        match &self.0 {
            Place::Folder(folder) => {
                let found = names.iter().map(|name| folder.join(name)).find(|path| path.exists());
                found.ok_or_else(|| {
                    SourceError::in_file(&folder.join(names[0]))("the file is missing")
                })
            }
            Place::Hub(repository) => repository.first_of(names),
        }
    }
}
