//! The descriptions that `catlass-gen` and `catlass-runtime` share: element types, shapes, epilogue
//! steps, chips, and the error type with the reports that it carries.
//!
//! This crate has no simulator, so a `build.rs` that generates kernels compiles quickly. Do not
//! depend on it directly: `catlass-runtime` re-exports everything that is public API.

mod bound;
mod desc;
mod dtype;
pub mod epilogue;
mod error;
mod hazard;
pub mod isa;
mod operator;
mod report;
mod reshape;
mod route;
pub mod soc;
pub mod space;
mod stage;
pub mod text;
mod timeline;
pub mod yaml;

pub use desc::{ImageLayout, Order, TensorDesc};
pub use dtype::DType;
pub use epilogue::{Extent, Step};
pub use error::{Error, Result};
pub use hazard::{Hazard, HazardKind, Party};
pub use operator::Operator;
pub use report::{CoreUse, PipeUse, Report, Traffic};
pub use route::{Candidate, KernelInfo, Preference, Route};
pub use soc::{Cost, Provenance, Soc, calibration};
pub use space::{FRACTAL, LINE_BYTES, Layout, Pipe, Space};
pub use stage::Stage;
pub use timeline::{Span, Timeline, Track};

/// The version of the interface between generated code and the runtime. Raise it whenever code that
/// was generated earlier would no longer build, or would compute something else.
pub const GENERATED_INTERFACE: u32 = 2;
