//! What a caller asks of the router, beyond the request.

use std::collections::BTreeSet;
use std::sync::Arc;

use catlass_base::{Error, Result};
use semver::VersionReq;

use super::Descriptor;

/// Narrows the kernels that may serve a request, or changes how they are ranked. It bypasses no rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Selection {
    pub(super) backend: Option<String>,
    pub(super) variant: Option<String>,
    pub(super) version: Option<String>,
    pub(super) forbids_fusion: bool,
    pub(super) forbids_fallback: bool,
    pub(super) wants_fastest: bool,
    pub(super) workspace_limit: Option<u64>,
}

impl Selection {
    /// Any kernel of any library, with fusion and fallbacks allowed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this library; `auto` is any. If it cannot serve a request, no other does.
    pub fn backend(self, library: &str) -> Self {
        Self { backend: (library != "auto").then(|| library.to_owned()), ..self }
    }

    /// Only kernels of this name, for instance to keep the order of accumulation the same for every m.
    pub fn variant(self, name: &str) -> Self {
        Self { variant: Some(name.to_owned()), ..self }
    }

    /// Only versions of the backend that meet a Cargo-style requirement, such as `^1.2`.
    pub fn version(self, requirement: &str) -> Self {
        Self { version: Some(requirement.to_owned()), ..self }
    }

    /// With `false`, an epilogue always runs [on its own](super::EPILOGUE), after the operator.
    pub fn enable_fusion(self, is_enabled: bool) -> Self {
        Self { forbids_fusion: !is_enabled, ..self }
    }

    /// With `false`, a request fails rather than go to a [fallback](super::Kernel::is_fallback), or
    /// run unfused.
    pub fn allow_fallback(self, is_allowed: bool) -> Self {
        Self { forbids_fallback: !is_allowed, ..self }
    }

    /// Ranks by simulated time alone. Each new request then simulates every kernel that can serve it.
    pub fn fastest(self) -> Self {
        Self { wants_fastest: true, ..self }
    }

    /// Only kernels that need no more device memory than this, beside their inputs and output.
    pub fn workspace_limit(self, bytes: u64) -> Self {
        Self { workspace_limit: Some(bytes), ..self }
    }

    /// With no library or variant forced.
    pub(super) fn unforced(&self) -> Self {
        Self { backend: None, variant: None, version: None, ..self.clone() }
    }

    pub(super) fn filter(&self, kernels: &[Arc<Descriptor>]) -> Result<Filter<'_>> {
        let exists = |what, name: &Option<String>, of: fn(&Descriptor) -> &str| {
            let known = kernels.iter().map(|kernel| of(kernel));
            match name {
                Some(name) if !known.clone().any(|known| known == name) => {
                    Err(Error::unknown(what, name, BTreeSet::from_iter(known)))
                }
                _ => Ok(()),
            }
        };
        exists("backend", &self.backend, |kernel| &kernel.library)?;
        exists("variant", &self.variant, |kernel| &kernel.name)?;

        let version = self.version.as_deref().map(|text| {
            let invalid =
                |problem| Error::Invalid(format!("the version requirement `{text}` {problem}"));
            if self.backend.is_none() {
                return Err(invalid(
                    "needs a backend: libraries' versions are not comparable".into(),
                ));
            }
            VersionReq::parse(text).map_err(|cause| invalid(format!("is malformed: {cause}")))
        });
        Ok(Filter { selection: self, version: version.transpose()? })
    }
}

/// A selection whose names are known to exist.
pub(super) struct Filter<'a> {
    pub selection: &'a Selection,
    version: Option<VersionReq>,
}

impl Filter<'_> {
    pub fn admits(&self, kernel: &Descriptor) -> Result<(), String> {
        let (Selection { backend, variant, forbids_fallback, .. }, version) =
            (self.selection, &kernel.semver);
        if let Some(backend) = backend.as_ref().filter(|&name| *name != kernel.library) {
            return Err(format!("the backend `{backend}` is forced"));
        }
        if let Some(variant) = variant.as_ref().filter(|&name| *name != kernel.name) {
            return Err(format!("the variant `{variant}` is forced"));
        }
        match &self.version {
            Some(wanted) if !wanted.matches(version) => {
                Err(format!("{version} does not meet {wanted}"))
            }
            None if !version.pre.is_empty() => {
                Err(format!("{version} is a pre-release, and none is asked for"))
            }
            _ if *forbids_fallback && self.is_fallback(kernel) => {
                Err("it is a fallback, and those are forbidden".into())
            }
            _ => Ok(()),
        }
    }

    /// A forced kernel is what the caller asked for, so it never counts as a fallback.
    pub fn is_fallback(&self, kernel: &Descriptor) -> bool {
        kernel.is_fallback && self.selection.backend.is_none() && self.selection.variant.is_none()
    }
}
