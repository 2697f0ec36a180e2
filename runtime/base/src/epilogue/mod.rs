//! Epilogues: the steps that follow a product, and their lowering to vector instructions.
//!
//! Generated kernels and the unfused `Epilogue` operator both run this one lowering.

mod formula;
mod lowering;
mod program;
mod rows;
mod step;

pub use self::formula::{Binary, Fold, Formula, Unary};
pub use self::program::{Instruction, Opcode, Operand, Program};
pub use self::rows::{around_pairing, check_order, is_quantised, n_unit, output_after};
pub use self::step::{Extent, ROW_SCALES, Step};
