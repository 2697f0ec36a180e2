//! The library's one error type.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::Diagnostics;

/// The result of a call into the generator.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the generator failed. `Debug` prints what `Display` does, so that `?` or `unwrap` in a
/// `build.rs` shows the diagnostics as the command line would.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One or more recipes are rejected. Nothing was written.
    #[error("{0}")]
    Rejected(Diagnostics),

    /// A file or folder cannot be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The operating system's answer.
        cause: std::io::Error,
    },

    /// The output would replace or remove files that have been edited, that the generator did not
    /// write, or that are its inputs. Nothing was written.
    #[error("{explanation}")]
    #[non_exhaustive]
    ForeignFile {
        /// The first of the files.
        path: PathBuf,
        /// Every such file, why it is in the way, and what to do.
        explanation: String,
    },

    /// A template does not render, or what it renders is not in the kernel subset of Rust.
    #[error("{place}: {problem}")]
    #[non_exhaustive]
    Template {
        /// The file, and the line if it is known.
        place: String,
        /// What is wrong there.
        problem: String,
    },

    /// The generator is asked for something that it cannot do.
    #[error("{0}")]
    Usage(String),

    /// An error from the runtime.
    #[error(transparent)]
    Runtime(#[from] catlass_base::Error),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if matches!(self, Self::Rejected(_)) {
            writeln!(f)?;
        }
        fmt::Display::fmt(self, f)
    }
}
