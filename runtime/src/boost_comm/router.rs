//! Filters an operator's kernels, then ranks them. Choosing and explaining are the same function.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use semver::{Version, VersionReq};

use super::registry::{Entry, Operator};
use super::{Kernel, Preference, Request};
use crate::{Error, Result, text};

/// Narrows the kernels that may serve a request. It bypasses no rule, and never falls back.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only this library. `auto` is the same as none.
    pub backend: Option<String>,
    /// Only kernels of this name.
    pub variant: Option<String>,
    /// Only versions of `backend` that meet this Cargo-style requirement, such as `^1.2`.
    pub version: Option<String>,
}

/// One kernel's standing for a request.
#[derive(Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// The variant's name.
    pub name: String,
    /// Its library.
    pub library: String,
    /// Its library's version.
    pub version: String,
    /// Its priority.
    pub priority: i32,
    /// The first rule that it fails; `None` if it can serve the request.
    pub rejected: Option<String>,
    /// Whether the request is of the sizes that it prefers, unless it is rejected.
    pub preference: Option<Preference>,
    /// Its estimate of its simulated time, unless it is rejected.
    pub estimate_us: Option<f64>,
    /// Why it ranks below the chosen kernel, if it is neither that nor rejected.
    pub outranked: Option<&'static str>,
    pub(super) kernel: Arc<dyn Kernel>,
}

/// An operator's kernels for one request: those that can serve it, best first, then the rest.
#[derive(Clone)]
#[non_exhaustive]
pub struct Route {
    /// The operator and the request, in words.
    pub request: String,
    /// Every kernel of the operator.
    pub candidates: Vec<Candidate>,
    /// When the selection leaves no kernel: the libraries that could serve the request.
    pub other_backends: Vec<String>,
}

impl Route {
    /// The kernel that runs.
    pub fn chosen(&self) -> Option<&Candidate> {
        self.candidates.first().filter(|candidate| candidate.rejected.is_none())
    }
}

pub(super) fn route(
    operator: &Operator,
    request: &Request,
    selection: &Selection,
) -> Result<Route> {
    let filter = Filter::new(&operator.entries, selection)?;
    let mut candidates: Vec<Candidate> = Vec::with_capacity(operator.entries.len());
    // Backwards, each variant's versions come newest first.
    let mut newest: Option<&Entry> = None;
    for entry in operator.entries.iter().rev() {
        let verdict = filter.admits(entry).and_then(|()| entry.kernel.supports(request));
        let verdict = verdict.and_then(|()| match newest {
            Some(newer)
                if newer.library == entry.library && newer.kernel.name() == entry.kernel.name() =>
            {
                Err(format!("version {} is newer", newer.version))
            }
            _ => Ok(()),
        });
        let accepted = verdict.is_ok();
        if accepted {
            newest = Some(entry);
        }
        candidates.push(Candidate {
            name: entry.kernel.name().to_owned(),
            library: entry.library.clone(),
            version: entry.version.to_string(),
            priority: entry.kernel.priority(),
            rejected: verdict.err(),
            preference: accepted.then(|| entry.kernel.preference(request)),
            estimate_us: accepted.then(|| entry.kernel.estimate_us(request)),
            outranked: None,
            kernel: entry.kernel.clone(),
        });
    }

    // The sort is stable, so ties stay in the order of their names.
    candidates.reverse();
    candidates.sort_by(|a, b| compare(a, b).0);
    if let [chosen, others @ ..] = &mut candidates[..] {
        for other in others.iter_mut().filter(|other| other.rejected.is_none()) {
            other.outranked = Some(compare(chosen, other).1);
        }
    }

    let mut other_backends = BTreeSet::new();
    if newest.is_none() {
        let able = operator.entries.iter().filter(|entry| entry.kernel.supports(request).is_ok());
        other_backends.extend(able.map(|entry| entry.library.clone()));
    }
    let request = format!("{}{request}", operator.signature.name());
    Ok(Route { request, candidates, other_backends: other_backends.into_iter().collect() })
}

/// Which of two candidates comes first, and what counts against the other.
fn compare(a: &Candidate, b: &Candidate) -> (std::cmp::Ordering, &'static str) {
    let has =
        |preference| a.preference.eq(&Some(preference)).cmp(&b.preference.eq(&Some(preference)));
    let (Some(a_us), Some(b_us)) = (a.estimate_us, b.estimate_us) else {
        return (a.rejected.is_some().cmp(&b.rejected.is_some()), "it is rejected");
    };
    let rules = [
        (has(Preference::Outside), "the shape is outside its preferred range"),
        (Reverse(a.priority).cmp(&Reverse(b.priority)), "its priority is lower"),
        (has(Preference::Indifferent), "it declares no preferred range"),
        (a_us.total_cmp(&b_us), "its estimated time is longer"),
    ];
    let tie = (std::cmp::Ordering::Equal, "it ties, and its name sorts later");
    rules.into_iter().find(|(order, _)| order.is_ne()).unwrap_or(tie)
}

/// A selection whose names are known to exist.
struct Filter<'a> {
    backend: Option<&'a str>,
    variant: Option<&'a str>,
    version: Option<VersionReq>,
}

impl<'a> Filter<'a> {
    fn new(entries: &[Entry], selection: &'a Selection) -> Result<Self> {
        let backend = selection.backend.as_deref().filter(|&name| name != "auto");
        let variant = selection.variant.as_deref();
        let exists = |what, name: Option<&str>, of: fn(&Entry) -> &str| match name {
            Some(name) if !entries.iter().any(|entry| of(entry) == name) => {
                Err(Error::unknown(what, name, entries.iter().map(of).collect::<BTreeSet<_>>()))
            }
            _ => Ok(()),
        };
        exists("backend", backend, |entry| &entry.library)?;
        exists("variant", variant, |entry| entry.kernel.name())?;

        let version = selection.version.as_deref().map(|text| {
            let invalid =
                |problem| Error::Invalid(format!("the version requirement `{text}` {problem}"));
            if backend.is_none() {
                return Err(invalid(
                    "needs a backend: libraries' versions are not comparable".to_owned(),
                ));
            }
            VersionReq::parse(text).map_err(|cause| invalid(format!("is malformed: {cause}")))
        });
        Ok(Self { backend, variant, version: version.transpose()? })
    }

    fn admits(&self, entry: &Entry) -> Result<(), String> {
        if let Some(backend) = self.backend.filter(|&backend| backend != entry.library) {
            return Err(format!("the backend `{backend}` is forced"));
        }
        if let Some(variant) = self.variant.filter(|&variant| variant != entry.kernel.name()) {
            return Err(format!("the variant `{variant}` is forced"));
        }
        let version: &Version = &entry.version;
        match &self.version {
            Some(wanted) if !wanted.matches(version) => {
                Err(format!("{version} does not meet {wanted}"))
            }
            None if !version.pre.is_empty() => {
                Err(format!("{version} is a pre-release, and none is asked for"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.chosen() {
            Some(chosen) => write!(f, "{} serves {}", chosen.name, self.request)?,
            None => write!(f, "no kernel serves {}", self.request)?,
        }
        for candidate in &self.candidates {
            write!(f, "\n  {candidate}")?;
        }
        if !self.other_backends.is_empty() {
            write!(
                f,
                "\nwithout the selection, these would: {}",
                text::list(&self.other_backends)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({} {}): ", self.name, self.library, self.version)?;
        match (&self.rejected, self.outranked) {
            (Some(reason), _) => write!(f, "rejected: {reason}"),
            (None, Some(reason)) => write!(f, "could run, but {reason}"),
            (None, None) => write!(f, "chosen"),
        }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
