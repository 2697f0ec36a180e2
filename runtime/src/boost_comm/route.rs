//! The router's answers.

use std::fmt;
use std::sync::Arc;

use super::{Descriptor, Preference};
use crate::text;

/// What serves a request. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Choice {
    pub(super) kernel: Arc<Descriptor>,
    pub(super) epilogue: Option<Arc<Descriptor>>,
    pub(super) is_fallback: bool,
}

impl Choice {
    /// The operator's kernel.
    pub fn kernel(&self) -> &Descriptor {
        &self.kernel
    }

    /// The kernel that applies the epilogue afterwards, if that is not fused.
    pub fn unfused_epilogue(&self) -> Option<&Descriptor> {
        self.epilogue.as_deref()
    }

    /// Whether the kernel is a fallback, or no kernel fuses an epilogue that was to be fused.
    pub fn is_fallback(&self) -> bool {
        self.is_fallback
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.kernel.fmt(f)?;
        self.epilogue.iter().try_for_each(|epilogue| write!(f, " then {epilogue}"))
    }
}

/// One kernel's standing for a request.
#[derive(Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// The kernel.
    pub kernel: Arc<Descriptor>,
    /// The first rule that it fails; `None` if it can serve the request.
    pub rejected: Option<String>,
    /// Whether the request is of the sizes that it prefers.
    pub preference: Preference,
    /// The simulated time that it is ranked by, unless it is rejected.
    pub estimate_us: Option<f64>,
    /// Why it ranks below the first, if it is neither that nor rejected.
    pub outranked: Option<String>,
}

/// An operator's kernels for one request: those that can serve it, best first, then the rest.
#[derive(Clone)]
#[non_exhaustive]
pub struct Route {
    /// The operator and the request, in words.
    pub request: String,
    /// Every kernel of the operator.
    pub candidates: Vec<Candidate>,
    pub(super) unfused: Option<Box<[Route; 2]>>,
    /// When the selection leaves no kernel: the libraries that could serve the request.
    pub other_backends: Vec<String>,
}

impl Route {
    /// If no kernel fuses the epilogue, and it may run on its own: the route of the operator without
    /// it, and then the epilogue's. Otherwise none.
    pub fn unfused(&self) -> &[Route] {
        self.unfused.as_deref().map_or(&[], |routes| routes)
    }

    /// The kernel that runs the operator, with its epilogue or before it.
    pub fn chosen(&self) -> Option<&Descriptor> {
        match self.unfused.as_deref() {
            Some([operator, epilogue]) => epilogue.chosen().and(operator.chosen()),
            None => {
                self.candidates.first().filter(|it| it.rejected.is_none()).map(|it| &*it.kernel)
            }
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.chosen(), &self.unfused) {
            (Some(chosen), None) => write!(f, "{} serves {}", chosen.name, self.request)?,
            (Some(_), Some(_)) => write!(f, "no kernel fuses {}", self.request)?,
            (None, _) => write!(f, "no kernel serves {}", self.request)?,
        }
        self.candidates.iter().try_for_each(|candidate| write!(f, "\n  {candidate}"))?;
        if let Some([operator, epilogue]) = self.unfused.as_deref() {
            write!(f, "\nunfused, {operator}\nand then {epilogue}")?;
        }
        if !self.other_backends.is_empty() {
            let others = text::list(&self.other_backends);
            write!(f, "\nwithout the selection, these would: {others}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.rejected, &self.outranked) {
            (Some(reason), _) => write!(f, "{}: rejected: {reason}", self.kernel),
            (None, Some(reason)) => write!(f, "{}: could run, but {reason}", self.kernel),
            (None, None) => write!(f, "{}: chosen", self.kernel),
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
