//! Runs the typed tree with no compiler.
//!
//! The tree is lowered once to register code, in which every name has become a slot. Calls are
//! inlined, so a core's whole state is one array of registers, with one for each scalar.

mod code;
mod control;
mod lowering;
mod machine;
mod passages;
mod values;

pub use self::code::{Code, Entry};
pub(crate) use self::lowering::evaluate;
pub use self::lowering::lower;
pub use self::machine::{Machine, Stop};
