//! Turns YAML recipes for Ascend matrix kernels into Rust that runs on a simulated NPU.
//!
//! ```text
//! recipe ─ check ─► plan ─ render ─► Rust ─┬─ write ─► rustc     Builder
//!                                          └─ interpret          load
//! ```
//!
//! [`Builder`] writes source for the compiler, from a `build.rs` or as a crate of its own. `load`
//! runs the same source at once, with no compiler. Both give kernels for `catlass-runtime`.
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `interpret` | `load`, and with it the simulator | yes |
//! | `models` | `load_standard`, which makes kernels for the layers of a language model | yes |
//! | `tools` | The module `tools`: verifying, profiling, tuning, calibrating and exporting | yes |
//! | `cli` | The `catlass-gen` program | yes |
//!
//! A `build.rs` needs none of these, and builds faster with `default-features = false`.

// The lower modules have helpers that only the tools call. The full build reports dead code.
#![cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]

mod builder;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod crate_files;
mod diagnostic;
mod emit;
mod error;
#[cfg(feature = "interpret")]
mod interpret;
#[cfg(feature = "interpret")]
mod load;
mod manifest;
mod recipe;
mod recipes;
#[cfg(feature = "models")]
mod standard;
#[cfg(feature = "tools")]
pub mod tools;

pub use builder::{Builder, Generated};
pub use diagnostic::Diagnostics;
pub use emit::folder::Change;
pub use error::{Error, Result};
#[cfg(feature = "interpret")]
pub use load::{Loaded, load};
#[cfg(feature = "models")]
pub use standard::load_standard;
