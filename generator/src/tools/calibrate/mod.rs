//! Fits a chip's timing parameters to measured times.

mod fit;
mod measurement;
mod probe;
mod soc_file;

pub(crate) use self::fit::Fitter;
pub(crate) use self::measurement::{Measurement, read};
pub(crate) use self::soc_file::SocFile;
