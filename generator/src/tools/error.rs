//! The tools' error type, and the shorthand for making one.

use std::fmt;

use super::CheckReport;

/// The result of a tool.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tool gave no report. `Debug` prints what `Display` does, so `unwrap` shows the message.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A recipe breaks a rule. The report is the one that [`check`](super::Session::check) gives.
    #[error("{}", .0.diagnostics)]
    Rejected(Box<CheckReport>),

    /// A template or the simulator failed, or an output could not be written.
    #[error(transparent)]
    Generator(#[from] crate::Error),

    /// An option is not valid, or an input cannot be used. The message names options as the command line spells them.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// Puts `context` in front of the message. Diagnostics already say where they are from.
    pub(super) fn context(self, context: impl fmt::Display) -> Self {
        match self {
            Self::Rejected(_) => self,
            Self::Generator(_) | Self::Invalid(_) => Self::Invalid(format!("{context}: {self}")),
        }
    }
}

impl From<catlass_base::Error> for Error {
    fn from(error: catlass_base::Error) -> Self {
        Self::Generator(error.into())
    }
}

/// Callers get only the message of a dependency's error, so that its type stays out of our API.
macro_rules! from_messages {
    ($($source:ty),* $(,)?) => {$(
        #[doc(hidden)]
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::invalid(error)
            }
        }
    )*};
}

from_messages!(
    csv::Error,
    ndarray::ShapeError,
    safetensors::SafeTensorError,
    serde_json::Error,
    std::io::Error,
    tera::Error,
);

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Says what was being done when something failed or was missing.
pub(super) trait Context<T>: Sized {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T>;

    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.with_context(|| context)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::invalid(context()))
    }
}

macro_rules! invalid {
    ($($message:tt)+) => { $crate::tools::Error::Invalid(format!($($message)+)) };
}

macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::tools::error::invalid!($($message)+)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::tools::error::bail!($($message)+),
        }
    };
}

pub(crate) use {bail, ensure, invalid};
