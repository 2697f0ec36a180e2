//! The library's one error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use catlass_models::SourceError;

/// The result of a call into the model runner.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model cannot be opened or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file of the model is missing, is malformed, or describes something unsupported.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with the file.
        problem: String,
    },

    /// A file could not be downloaded from the hub.
    #[error("cannot download {url}: {problem}")]
    #[non_exhaustive]
    Download {
        /// The file's URL.
        url: String,
        /// What happened.
        problem: String,
    },

    /// The model, the chip or the host cannot do what is asked.
    #[error("{0}")]
    Invalid(String),

    /// A node of the network has failed.
    #[error(transparent)]
    Graph(#[from] catlass_atb::Error),

    /// An error from the runtime.
    #[error(transparent)]
    Runtime(#[from] catlass_runtime::Error),
}

impl Error {
    /// Returns a closure for `map_err` that attributes a problem to the file at `path`.
    pub(crate) fn in_file<P: Display>(path: &Path) -> impl Fn(P) -> Self {
        move |problem| Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::File { path, problem } => Self::File { path, problem },
            SourceError::Download { url, problem } => Self::Download { url, problem },
            SourceError::NotOnHub { .. } => Self::Invalid(error.to_string()),
        }
    }
}
