//! Fits a chip's timing parameters to measured times.

mod fit;
mod measurement;
mod probe;

pub(super) use self::fit::Fitter;
pub(super) use self::measurement::{Measurement, read};
