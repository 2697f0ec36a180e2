//! The stages of an operator's call. Each is a `tracing` span, and names itself in any error.

use std::fmt;

use tracing::field::Empty;

use crate::npu::launch::Watcher;
use crate::{Error, Report, Result};

pub(super) const TARGET: &str = "boost_comm";

/// One stage of the lifecycle, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Validates the call, and describes its output.
    Infer,
    /// Picks a kernel.
    Route,
    /// Has the kernel cut the problem up.
    Tile,
    /// Takes the output and scratch tensors from the device's memory.
    Allocate,
    /// Builds the launches, and enqueues them.
    Dispatch,
    /// Runs one launch, when the device synchronises.
    Execute,
    /// Gives back the memory that only that launch still held.
    Free,
}

impl Stage {
    pub(super) const ALL: [Self; 7] = {
        use Stage::*;
        [Infer, Route, Tile, Allocate, Dispatch, Execute, Free]
    };

    /// Its name in spans and errors.
    pub const fn name(self) -> &'static str {
        ["infer", "route", "tile", "allocate", "dispatch", "execute", "free"][self as usize]
    }

    /// Does `work` as this stage of an operator. `candidate` is empty until one is chosen.
    ///
    /// The span is named `stage`, and has the target `boost_comm` and the fields `operator`, `candidate`
    /// and `stage`. Where the device runs a launch, it also has `simulated_us`.
    pub fn during<T>(
        self,
        operator: &str,
        candidate: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let stage = self.name();
        let span = tracing::info_span!(target: TARGET, "stage", operator, candidate, stage, simulated_us = Empty);
        span.in_scope(work).map_err(|cause| match cause {
            // Making room may run earlier launches, whose failures are their own.
            Error::Stage { .. } => cause,
            _ => Error::Stage {
                operator: operator.to_owned(),
                candidate: (!candidate.is_empty()).then(|| candidate.to_owned()),
                stage: self,
                cause: Box::new(cause),
            },
        })
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Whose stages they are.
pub(super) struct Subject {
    pub operator: &'static str,
    pub candidate: String,
}

impl Subject {
    pub fn during<T>(&self, stage: Stage, work: impl FnOnce() -> Result<T>) -> Result<T> {
        stage.during(self.operator, &self.candidate, work)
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
