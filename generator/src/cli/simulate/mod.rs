//! What the commands that simulate share: a recipe's tensors at a shape, their values, the check of
//! the result, and its time.

mod chunks;
mod edges;
mod fill;
mod infer;
mod input;
mod loss;
mod npy;
mod output;
mod range;
mod reference;
mod stopwatch;
mod trial;
mod workload;

pub(super) use self::edges::{Edges, Tried};
pub(super) use self::input::TensorFile;
pub(super) use self::output::Output;
pub(super) use self::stopwatch::{Cache, Conditions, Roofline, hbm_bytes};
pub(super) use self::trial::{Trial, Verify};
pub(super) use self::workload::{Files, Workload};
