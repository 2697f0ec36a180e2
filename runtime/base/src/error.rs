//! The runtime's one error type.

use std::fmt::Display;

use super::{Report, Route, Stage, text};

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

    /// A cluster file that cannot be read, or that describes no connected graph.
    #[error("{file}: {problem}")]
    #[non_exhaustive]
    ClusterFile {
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

    /// A kernel whose scalar unit reads values was launched on a device that only keeps time.
    #[error(
        "the program of {kernel} depends on values that it reads, so only a device with values can time it"
    )]
    #[non_exhaustive]
    NeedsValues {
        /// The kernel's name.
        kernel: String,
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
    #[error("{0}")]
    NoKernel(Box<Route>),

    /// Shared state that is read or written as another type than it has.
    #[error("the state `{name}` is of type {holds}, not {wanted}")]
    #[non_exhaustive]
    WrongType {
        /// The state's name.
        name: String,
        /// The name of its type.
        holds: &'static str,
        /// That of the other type.
        wanted: &'static str,
    },

    /// Any of the others, in an operator's call. [`Self::root`] gives it.
    #[error("{operator}{}, at {stage}: {cause}", candidate.as_ref().map_or(String::new(), |name| format!(" by {name}")))]
    #[non_exhaustive]
    Stage {
        /// The operator.
        operator: String,
        /// The kernel, once one is chosen.
        candidate: Option<String>,
        /// How far the call had got.
        stage: Stage,
        /// What went wrong.
        cause: Box<Error>,
    },

    /// A launch had hazards, so its output is not to be trusted. The report lists them.
    #[error("{}", .0.describe_hazards())]
    Hazards(Box<Report>),
}

impl Error {
    /// What went wrong, without the operator and the stage where it did.
    pub fn root(&self) -> &Self {
        if let Self::Stage { cause, .. } = self { cause } else { self }
    }
}

/// Constructors for our own crates. Users cannot build these variants, so they may gain fields.
#[doc(hidden)]
impl Error {
    pub fn unknown<T: Display>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = T>,
    ) -> Self {
        let known = known.into_iter().map(|name| name.to_string()).collect();
        Self::Unknown { what, name: name.to_owned(), known }
    }

    pub fn cluster_file(file: String, problem: String) -> Self {
        Self::ClusterFile { file, problem }
    }

    pub fn unsupported(kernel: &str, reason: String) -> Self {
        Self::Unsupported { kernel: kernel.to_owned(), reason }
    }

    pub fn needs_values(kernel: &str) -> Self {
        Self::NeedsValues { kernel: kernel.to_owned() }
    }

    pub fn device_memory(soc: &str, needed: u64, free: u64, capacity: u64) -> Self {
        Self::DeviceMemory { soc: soc.to_owned(), needed, free, capacity }
    }

    pub fn host(what: impl Display, cause: impl Display) -> Self {
        Self::Host { what: what.to_string(), cause: cause.to_string() }
    }

    pub fn wrong_type(name: &str, holds: &'static str, wanted: &'static str) -> Self {
        Self::WrongType { name: name.to_owned(), holds, wanted }
    }

    /// Names the call that failed. An error that already names one is kept as it is: freeing memory
    /// may run earlier launches, and their failures belong to their own calls.
    pub fn at_stage(self, stage: Stage, operator: &str, candidate: Option<&str>) -> Self {
        if matches!(self, Self::Stage { .. }) {
            return self;
        }
        let (operator, candidate) = (operator.to_owned(), candidate.map(str::to_owned));
        Self::Stage { operator, candidate, stage, cause: Box::new(self) }
    }
}

fn hint(name: &str, known: &[String]) -> String {
    let all = text::list(known);
    match text::closest(name, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`? Known: {all}"),
        None if known.is_empty() => "there is none".to_owned(),
        None => format!("known: {all}"),
    }
}
