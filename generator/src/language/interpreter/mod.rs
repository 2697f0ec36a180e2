//! Runs the typed tree with no compiler.
//!
//! The tree is lowered once to register code, in which every name has become a slot. Calls are
//! inlined, so a core's whole state is one array of registers, with one for each scalar.

mod code;
mod control;
mod lowering;
mod machine;
mod values;

pub(crate) use self::code::{Code, Entry};
pub(super) use self::lowering::evaluate;
pub(crate) use self::lowering::lower;
pub(crate) use self::machine::Machine;
