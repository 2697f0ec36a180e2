//! The subset of Rust that catlass-gen's kernel and tiling code is written in (`docs/kernels.md`).
//!
//! ```text
//! syntax ─ check ─► typed tree ─┬─ interpreter ─► register code
//!                               └─ ascendc ─────► C++
//! ```
//!
//! [`check`] applies every rule of the language, and rustc compiles whatever it accepts with the
//! same meaning. A reader of the [`tree`] can therefore take every name, type and borrow as valid.
//!
//! This crate is a part of `catlass-gen`, and its API may change in any release.

pub mod ascendc;
mod check;
pub mod interpreter;
mod operators;
pub mod tree;
mod types;

pub use self::check::{File, check};
use self::tree::Site;
pub use self::types::{Field, Number, Struct, Type};

/// The result of checking or lowering a program.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Why a program is not accepted.
#[derive(Debug)]
pub struct Refusal {
    /// Where the fault is.
    pub site: Site,
    /// What is wrong there.
    pub problem: String,
}

fn refuse<T>(site: Site, problem: impl Into<String>) -> Result<T> {
    Err(Refusal { site, problem: problem.into() })
}

/// The most scalars in a kernel. Each core has a copy of them all.
const MAX_SCALARS: usize = 1 << 16;
/// How deep calls, constants and types may nest. The limit protects the checker's stack.
const MAX_NESTING: usize = 64;
/// How deep expressions may nest, with the functions that they call. The limit protects the stack.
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
