//! Fits a chip's timing parameters to measured times.

mod fit;
mod measurement;
mod probe;
mod soc_file;

pub(super) use self::fit::Fitter;
pub(super) use self::measurement::{Measurement, read};
pub(super) use self::soc_file::SocFile;
