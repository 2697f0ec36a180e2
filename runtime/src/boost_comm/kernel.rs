//! The trait that an operator library implements, and the types with which it registers kernels.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use catlass_base::{Error, KernelInfo, Preference, Result};
use semver::Version;

use super::{OpType, Operands, Request, Signature, Tiling};

/// One variant of an operator. The registry only shows it well-formed requests, and each answer must
/// depend on the request alone, since answers are cached.
pub trait Kernel: Send + Sync {
    /// The variant's name, unique among its library's kernels for the operator.
    fn name(&self) -> &str;

    /// The operator that the kernel implements.
    fn signature(&self) -> Signature;

    /// Succeeds if the kernel can serve the request. The error is the first rule that the request
    /// fails.
    fn supports(&self, request: &Request) -> Result<(), String>;

    /// Cuts up a supported request whose output is not empty, and adds its launches to `tiling`.
    fn tile(&self, request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()>;

    /// A cheap, closed-form estimate of its simulated time on a supported request.
    fn estimate_us(&self, request: &Request) -> f64 {
        request.streaming_us()
    }

    /// Whether a request is of the sizes that it is meant for. It is asked before [`Self::supports`].
    fn preference(&self, _request: &Request) -> Preference {
        Preference::Indifferent
    }

    /// Higher wins. Generated kernels have 100 unless their recipe says otherwise.
    fn priority(&self) -> i32 {
        10
    }

    /// Whether it is shown requests that have an epilogue, which it must then apply or refuse.
    fn fuses(&self) -> bool {
        false
    }

    /// Whether it is a generic kernel that stands in for specialists. Its calls are counted, and a
    /// caller can forbid them.
    fn is_fallback(&self) -> bool {
        false
    }
}

/// A kernel, as the registry knows it.
#[non_exhaustive]
pub struct Descriptor {
    /// The variant's name.
    pub name: String,
    /// The family of the kernel's operator.
    pub op_type: OpType,
    /// The kernel's operator.
    pub signature: Signature,
    /// The name of the kernel's library.
    pub library: String,
    /// The version of the kernel's library.
    pub version: String,
    /// Higher wins.
    pub priority: i32,
    /// Whether the kernel is a [fallback](Kernel::is_fallback).
    pub is_fallback: bool,
    pub(super) fuses: bool,
    pub(super) semver: Version,
    pub(super) kernel: Box<dyn Kernel>,
    pub(super) fallbacks: AtomicU64,
}

impl Descriptor {
    /// The number of calls that the kernel has served as a fallback, or with an unfused epilogue.
    pub fn fallbacks(&self) -> u64 {
        self.fallbacks.load(Ordering::Relaxed)
    }

    pub(super) fn info(&self) -> KernelInfo {
        let mut info = KernelInfo::default();
        info.name.clone_from(&self.name);
        info.library.clone_from(&self.library);
        info.version.clone_from(&self.version);
        (info.priority, info.is_fallback) = (self.priority, self.is_fallback);
        info
    }

    /// Equal for the versions of one kernel.
    pub(super) fn variant(&self) -> (&str, &str) {
        (&self.library, &self.name)
    }

    pub(super) fn identity(&self) -> ((&str, &str), &Version) {
        (self.variant(), &self.semver)
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({} {})", self.name, self.library, self.version)
    }
}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {self}", self.signature)
    }
}

/// One version of a library, with its kernels.
#[derive(Debug)]
pub struct Library {
    name: String,
    version: Version,
    pub(super) kernels: Vec<Arc<Descriptor>>,
}

impl Library {
    /// An empty library. `version` is a semantic version, such as `1.2.0`.
    pub fn new(name: &str, version: &str) -> Result<Self> {
        if name == "auto" {
            return Err(Error::Registration("no library can be named `auto`".into()));
        }
        let version = Version::parse(version).map_err(|problem| {
            Error::Registration(format!("library `{name}` has the version `{version}`: {problem}"))
        })?;
        Ok(Self { name: name.to_owned(), version, kernels: Vec::new() })
    }

    /// Adds a kernel.
    #[must_use]
    pub fn with(mut self, kernel: impl Kernel + 'static) -> Self {
        let signature = kernel.signature();
        self.kernels.push(Arc::new(Descriptor {
            name: kernel.name().to_owned(),
            op_type: signature.op_type(),
            signature,
            library: self.name.clone(),
            version: self.version.to_string(),
            priority: kernel.priority(),
            is_fallback: kernel.is_fallback(),
            fuses: kernel.fuses(),
            semver: self.version.clone(),
            kernel: Box::new(kernel),
            fallbacks: AtomicU64::new(0),
        }));
        self
    }

    /// Adds several of one type.
    #[must_use]
    pub fn with_all(self, kernels: impl IntoIterator<Item = impl Kernel + 'static>) -> Self {
        kernels.into_iter().fold(self, Self::with)
    }
}
