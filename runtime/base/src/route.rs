//! The router's explanation of a choice. It is plain data, so that an error can carry it.

use std::fmt;

use crate::text;

/// How a request stands to the sizes that a kernel says it is best for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preference {
    /// The request's sizes are inside one of the kernel's ranges.
    Inside,
    /// The kernel names none.
    Indifferent,
    /// The kernel declares ranges, and the request's sizes are outside all of them.
    Outside,
}

/// A registered kernel, as a [`Route`] names it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The kernel's name within its library.
    pub name: String,
    /// The library that supplies the kernel.
    pub library: String,
    /// The library's version.
    pub version: String,
    /// The kernel's priority. The higher one wins.
    pub priority: i32,
    /// Whether this is a generic kernel that stands in for specialised ones.
    pub is_fallback: bool,
}

impl fmt::Display for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({} {})", self.name, self.library, self.version)
    }
}

/// The router's verdict on one kernel, for one request.
#[derive(Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// The kernel.
    pub kernel: KernelInfo,
    /// The first rule that the kernel fails, or `None` if it can serve the request.
    pub rejected: Option<String>,
    /// Whether the request is of the sizes that it prefers.
    pub preference: Preference,
    /// The estimated time by which the kernel is ranked, or `None` if it is rejected.
    pub estimate_us: Option<f64>,
    /// Why the kernel ranks below the winner. `None` for the winner and for rejected kernels.
    pub outranked: Option<String>,
}

impl Candidate {
    /// A candidate that the router has not judged yet.
    #[doc(hidden)]
    pub fn new(kernel: KernelInfo, preference: Preference) -> Self {
        Self { kernel, preference, rejected: None, estimate_us: None, outranked: None }
    }
}

/// An operator's kernels for one request: the kernels that can serve it, best first, and then the rejected ones.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Route {
    /// The operator and the request, in words.
    pub request: String,
    /// Every kernel of the operator.
    pub candidates: Vec<Candidate>,
    #[doc(hidden)]
    pub unfused: Option<Box<[Route; 2]>>,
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
    pub fn chosen(&self) -> Option<&KernelInfo> {
        match self.unfused.as_deref() {
            Some([operator, epilogue]) => epilogue.chosen().and(operator.chosen()),
            None => self.candidates.first().filter(|it| it.rejected.is_none()).map(|it| &it.kernel),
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
