//! The verifier, profiler, tuner, calibrator and exporter.

pub(crate) mod calibrate;
pub(crate) mod chart;
pub(crate) mod export;
#[cfg(fuzzing)]
pub mod fuzz;
pub(crate) mod number;
pub(crate) mod problems;
pub(crate) mod profile;
pub(crate) mod resolved;
pub(crate) mod shape;
pub(crate) mod sheet;
pub(crate) mod simulate;
pub(crate) mod tune;
