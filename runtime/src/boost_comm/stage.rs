//! The stages of an operator's call. Each is a `tracing` span, and names itself in any error.

use catlass_base::{Report, Result, Stage};
use tracing::field::Empty;

use crate::sim::launch::Watcher;

pub(super) const TARGET: &str = "boost_comm";

/// Runs `work` as one stage of an operator's call. `candidate` is `None` until a kernel is chosen.
///
/// The span is named `stage`, and has the target `boost_comm` and the fields `operator`, `candidate`
/// and `stage`. Where the device runs a launch, it also has `simulated_us`.
pub(super) fn during<T>(
    stage: Stage,
    operator: &str,
    candidate: Option<&str>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let span = tracing::info_span!(
        target: TARGET,
        "stage",
        operator,
        candidate = candidate.unwrap_or(""),
        stage = stage.name(),
        simulated_us = Empty,
    );
    span.in_scope(work).map_err(|cause| cause.at_stage(stage, operator, candidate))
}

/// The operator and the chosen kernel that a call's later stages belong to.
pub(super) struct Subject {
    pub operator: &'static str,
    pub candidate: String,
}

impl Subject {
    pub fn during<T>(&self, stage: Stage, work: impl FnOnce() -> Result<T>) -> Result<T> {
        during(stage, self.operator, Some(&self.candidate), work)
    }
}

impl Watcher for Subject {
    fn execute(&self, run: Box<dyn FnOnce() -> Result<Report> + '_>) -> Result<Report> {
        self.during(Stage::Execute, || {
            run().inspect(|report| {
                _ = tracing::Span::current().record("simulated_us", report.time_us)
            })
        })
    }

    fn free(&self, free: Box<dyn FnOnce() + '_>) {
        let work = || {
            free();
            Ok(())
        };
        drop(self.during(Stage::Free, work));
    }
}
