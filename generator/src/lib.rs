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
//! | `cli` | The `catlass-gen` program | yes |
//!
//! A `build.rs` needs neither, and builds faster with `default-features = false`.

mod builder;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod crate_files;
mod diagnostic;
mod emit;
mod error;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod host_memory;
#[cfg(feature = "interpret")]
mod interpret;
#[cfg(feature = "interpret")]
mod language;
#[cfg(feature = "interpret")]
mod load;
mod manifest;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod model;
mod recipe;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod safetensors_header;

pub use builder::{Builder, Generated};
pub use diagnostic::Diagnostics;
pub use emit::folder::Change;
pub use error::{Error, Result};
#[cfg(feature = "interpret")]
pub use load::{Loaded, load};
