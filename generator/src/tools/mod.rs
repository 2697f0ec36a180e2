//! The checker, verifier, profiler, tuner, calibrator and exporter, as a library.
//!
//! Each command of `catlass-gen` that works on recipes is a method of [`Session`]. It takes the
//! command's options as a struct, and returns a typed report. Serialising a report gives what the
//! command prints with `--json`. Nothing here prints, and every time is simulated.
//!
//! ```
//! use catlass_gen::tools::{Effort, ProfileOptions, RecipeSource, Session};
//!
//! let session = Session::new().soc("Ascend910B2")?;
//! let options = ProfileOptions { advice: Effort::None, ..Default::default() };
//! for rows in [64, 128] {
//!     let yaml = format!("{{dtype: f16, tile: {{l1: [{rows}, 256, 256]}}}}");
//!     let recipe = RecipeSource::text("sweep", yaml);
//!     let report = session.profile(recipe, &[512, 512, 1024].into(), &options)?;
//!     let profile = &report.shapes[0];
//!     assert!(profile.time_us > profile.floor_us);
//! }
//! # Ok::<(), catlass_gen::tools::Error>(())
//! ```
//!
//! Later releases may add fields to the option structs, so end their literals with
//! `..Default::default()`.

#[cfg(unix)]
mod ascendc;
mod calibrate;
mod candidates;
mod chart;
pub(crate) mod check;
mod compare;
mod error;
mod export;
pub(crate) mod format;
#[cfg(fuzzing)]
pub mod fuzz;
mod number;
mod problems;
pub(crate) mod profile;
pub(crate) mod reader;
pub(crate) mod resolved;
mod route;
mod run;
mod schema;
mod session;
pub(crate) mod shape;
mod sheet;
mod simulate;
mod summary;
mod test;
pub(crate) mod tune;

#[cfg(unix)]
pub use self::ascendc::{KernelLaunch, SimulateOptions, SimulateReport};
pub use self::calibrate::{
    CalibrateOptions, CalibratedRow, CalibrationReport, ErrorSummary, FittedParameter,
};
pub use self::check::{BufferUse, CheckReport, ChipReport, Finding, RecipeReport};
pub use self::compare::{CompareOptions, CompareReport, ComparedShape, Difference};
pub use self::error::{Error, Result};
pub use self::export::{ExportOptions, ExportReport, FileChange, Target};
pub use self::problems::Problems;
pub use self::profile::{
    Bandwidth, Effort, ProfileOptions, ProfileReport, ShapeProfile, Suggestion, WrittenFile,
};
pub use self::reader::RecipeSource;
pub use self::route::{RouteOptions, RouteReport};
pub use self::run::{RunOptions, RunReport};
pub use self::schema::schema;
pub use self::session::{Event, Session, Via};
pub use self::shape::{Details, Sizes};
pub use self::simulate::{Cache, Conditions, LostValues, Mismatch};
pub use self::summary::ProblemSummary;
pub use self::test::{TestReport, TestedRecipe};
pub use self::tune::{
    ModelLayout, PassTimes, Ranked, Remarks, SkippedRows, TuneOptions, TuneReport, TuneWorkload,
    TunedShape, Untuned, WorkloadReport, WorkloadShape,
};
