//! Epilogues: the steps that follow a product, and their lowering to vector instructions.
//!
//! Generated kernels and the unfused `Epilogue` operator both run this one lowering.

mod formula;
mod lowering;
mod program;
mod step;

pub use self::formula::{Binary, Formula, Unary};
pub use self::program::{Instruction, Opcode, Operand, Program};
pub use self::step::{Extent, Step};
