//! What the commands that simulate share: a recipe's tensors at a shape, their values, the check of
//! the result, and its time.

mod chunks;
mod infer;
mod input;
mod output;
mod reference;
mod stopwatch;
mod trial;
mod workload;

pub(super) use self::input::TensorFile;
pub(super) use self::output::Output;
pub(super) use self::stopwatch::{Cache, Conditions, Roofline, hbm_bytes};
pub(super) use self::trial::Trial;
pub(super) use self::workload::{Files, Workload};
