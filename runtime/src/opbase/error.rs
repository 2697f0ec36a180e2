//! The runtime's one error type.

use std::fmt::Display;

use super::text;

/// The result of a call into the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call into the runtime failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name that nothing answers to.
    #[error("unknown {what} `{name}`; {}", hint(name, known))]
    #[non_exhaustive]
    Unknown {
        /// What was looked for: `SoC`, `type`, `operator`, `backend`, `option` and so on.
        what: &'static str,
        /// The name as it was given.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },

    /// A SoC file that cannot be read, or that describes no possible chip.
    #[error("{file}: {problem}")]
    #[non_exhaustive]
    SocFile {
        /// The file's path.
        file: String,
        /// What is wrong with it.
        problem: String,
    },

    /// A request that is malformed, whichever kernel might serve it.
    #[error("{0}")]
    Invalid(String),

    /// A well-formed request that the kernel called cannot serve.
    #[error("{kernel} cannot run this: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The kernel's name.
        kernel: String,
        /// The first rule that the request fails.
        reason: String,
    },

    /// The chip's memory is full.
    #[error(
        "out of device memory: {} more is needed, and {soc} has {} free of {}",
        text::size(*needed), text::size(*free), text::size(*capacity)
    )]
    #[non_exhaustive]
    DeviceMemory {
        /// The chip's name.
        soc: String,
        /// The bytes asked for.
        needed: u64,
        /// The bytes not in use.
        free: u64,
        /// The bytes in all.
        capacity: u64,
    },

    /// The host refused memory or a thread to the simulator.
    #[error("the host cannot provide {what}: {cause}")]
    #[non_exhaustive]
    Host {
        /// What was asked for.
        what: String,
        /// The operating system's answer.
        cause: String,
    },

    /// A library that conflicts with itself or with one already registered.
    #[error("{0}")]
    Registration(String),

    /// No registered kernel serves a request. The route holds every rejection.
    #[cfg(feature = "execute")]
    #[error("{0}")]
    NoKernel(Box<crate::boost_comm::Route>),

    /// A launch had hazards, so its output is not to be trusted. The report lists them.
    #[cfg(feature = "execute")]
    #[error("{}", .0.describe_hazards())]
    Hazards(Box<crate::Report>),
}

impl Error {
    pub(crate) fn unknown<T: Display>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = T>,
    ) -> Self {
        let known = known.into_iter().map(|name| name.to_string()).collect();
        Self::Unknown { what, name: name.to_owned(), known }
    }
}

fn hint(name: &str, known: &[String]) -> String {
    let all = text::list(known);
    match text::closest(name, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`? Known: {all}"),
        None if known.is_empty() => "none is registered".to_owned(),
        None => format!("known: {all}"),
    }
}
