//! The subset of Rust that kernel and tiling code keeps to (`docs/kernels.md`).
//!
//! ```text
//! syntax ─ check ─► typed tree ─ interpreter ─► register code
//! ```
//!
//! What [`check`] accepts, rustc compiles with the same meaning. So all rules of the language are
//! applied there, and a reader of the tree can take every name, type and borrow as valid.

mod check;
pub(crate) mod interpreter;
mod operators;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
mod types;

pub(crate) use self::check::{File, check};
pub(crate) use self::types::Type;

/// The most scalars in a kernel. Each core has a copy of them all.
const MAX_SCALARS: usize = 1 << 16;
/// How deep calls, constants and types may nest. This limit and the next protect the stack.
const MAX_NESTING: usize = 64;
/// How deep expressions may nest, with the functions that they call.
const MAX_DEPTH: usize = 256;

fn too_many_scalars() -> String {
    format!("a kernel may hold {MAX_SCALARS} scalars in all")
}

fn nested_too_deep() -> String {
    format!("calls, constants and types may nest {MAX_NESTING} deep")
}

fn expression_too_deep() -> String {
    format!("expressions may nest {MAX_DEPTH} deep, with the functions that they call")
}
