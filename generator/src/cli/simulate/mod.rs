//! What `run`, `test`, `profile` and `route` share: a recipe's tensors at a shape, their values,
//! and the check of the result.

mod chunks;
mod infer;
mod input;
mod output;
mod reference;
mod trial;
mod workload;

pub(super) use self::input::TensorFile;
pub(super) use self::output::Output;
pub(super) use self::trial::Trial;
pub(super) use self::workload::{Files, Workload};
