//! Recipes as a C++ project for a board: the simulated kernels themselves as Ascend C, or CATLASS's.

mod architecture;
pub(crate) mod ascendc;
pub(crate) mod catlass;
mod chips;
mod command;
mod description;
mod project;
mod reference;

pub(crate) use self::architecture::Architecture;
pub use self::command::{ExportOptions, ExportReport, FileChange, Target};
pub(crate) use self::description::parameters;
pub(crate) use self::project::Project;
