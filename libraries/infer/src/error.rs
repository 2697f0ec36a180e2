//! The library's one error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of a call into the model runner.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model cannot be opened or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of the model's files is missing or broken, or describes what cannot be run.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },

    /// The hub has not given a file.
    #[error("cannot download {url}: {problem}")]
    #[non_exhaustive]
    Download {
        /// The file's address.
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
    /// For `map_err`.
    pub(crate) fn in_file<P: Display>(path: &Path) -> impl Fn(P) -> Self {
        move |problem| Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}
