//! How times and users' text are written in messages, pages and tables.

use catlass_runtime::{Soc, text};

/// Users' text as a cell that a spreadsheet does not take for a formula.
pub(crate) fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// The label for a time on this chip: "simulated", and why it may be less accurate.
pub(crate) fn simulated(soc: &Soc) -> String {
    text::list(["simulated".to_owned()].into_iter().chain(soc.provenance().caveat()))
}

/// Microseconds, with no more digits than the model can stand behind.
pub(crate) fn micros(us: f64) -> String {
    format!("{us:.*}", if us < 1000.0 { 1 } else { 0 })
}

/// What to say of a time that leans on these costs, after its subject.
pub(crate) fn leaning(unmeasured: &[catlass_runtime::Cost]) -> Option<String> {
    let costs = Vec::from_iter(unmeasured.iter().map(|cost| cost.words())).join("; ");
    (!costs.is_empty()).then(|| format!("leans on costs that no measurement covers: {costs}"))
}
