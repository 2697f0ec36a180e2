//! The kernels that one call ran and why, as dictionaries that `_profile.py` turns into its
//! classes.

use catlass_runtime::Report;
use catlass_runtime::boost_comm::{self, Choice, Route};
use pyo3::IntoPyObject;

#[derive(IntoPyObject)]
pub(crate) struct Record {
    operator: &'static str,
    request: String,
    kernel: String,
    library: String,
    is_fallback: bool,
    unfused_epilogue: Option<String>,
    route: String,
    candidates: Vec<Candidate>,
    launches: Vec<Launch>,
}

#[derive(IntoPyObject)]
struct Candidate {
    kernel: String,
    library: String,
    rejected: Option<String>,
    outranked: Option<String>,
}

#[derive(IntoPyObject)]
struct Launch {
    name: String,
    simulated_us: f64,
    bound: &'static str,
    blocks: usize,
}

impl Record {
    pub fn new(choice: &Choice, route: &Route, reports: &[Report]) -> Self {
        let candidate = |it: &boost_comm::Candidate| Candidate {
            kernel: it.kernel.name.clone(),
            library: it.kernel.library.clone(),
            rejected: it.rejected.clone(),
            outranked: it.outranked.clone(),
        };
        let launch = |report: &Report| Launch {
            name: report.kernel.clone(),
            simulated_us: report.time_us,
            bound: report.bound(),
            blocks: report.blocks,
        };
        // With an unfused epilogue, the kernel was chosen among the candidates for the bare
        // operator.
        let ranking = route.unfused().first().unwrap_or(route);
        Self {
            operator: choice.kernel().signature.name(),
            request: route.request.clone(),
            kernel: choice.kernel().name.clone(),
            library: choice.kernel().library.clone(),
            is_fallback: choice.is_fallback(),
            unfused_epilogue: choice.unfused_epilogue().map(|kernel| kernel.name.clone()),
            route: route.to_string(),
            candidates: ranking.candidates.iter().map(candidate).collect(),
            launches: reports.iter().map(launch).collect(),
        }
    }
}
