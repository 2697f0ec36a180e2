//! Runs generated source with no compiler.
//!
//! Kernel and tiling code keeps to a small subset of Rust (`docs/kernels.md`). It is type-checked
//! and lowered once to register code, in which every name has become a slot. Calls are inlined, so a
//! core's whole state is one array of registers.

mod calls;
mod code;
mod expression;
mod function;
mod gemm;
mod items;
mod machine;
mod operators;
mod statement;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use self::gemm::GemmProgram;
