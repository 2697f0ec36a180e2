//! What the tools that simulate share: a recipe's tensors at a shape, their values, the check of
//! the result, and its time.

mod attention;
mod chunks;
mod edges;
mod fill;
mod infer;
mod input;
mod loss;
mod npy;
mod output;
mod periods;
mod range;
mod reference;
mod steady;
mod stopwatch;
mod trial;
mod workload;

pub(crate) use self::edges::{Edges, Tried, columns_for};
pub(crate) use self::input::TensorFile;
pub use self::loss::LostValues;
pub(crate) use self::output::Output;
pub use self::reference::Mismatch;
pub(crate) use self::steady::Timing;
pub use self::stopwatch::{Cache, Conditions};
pub(crate) use self::stopwatch::{Roofline, hbm_bytes};
pub(crate) use self::trial::{Trial, Verify};
pub(crate) use self::workload::{Files, Workload};
