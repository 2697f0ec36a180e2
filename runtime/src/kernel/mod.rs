//! The API that kernels call. Each call is lowered to the chip's own instructions.

mod activations;
#[doc(hidden)]
pub mod binding;
mod copies;
mod core;
mod cube;
mod loads;
mod local;
mod lookups;
mod passage;
mod patches;
mod programs;
mod ring;
mod scalar;
mod scales;
mod vector;
mod window;

pub use catlass_base::isa::SCRATCH_BYTES;
pub use catlass_base::space::{MX_BLOCK, MX_DEPTH};
pub use catlass_base::{DType, FRACTAL, LINE_BYTES, Layout, Order, Pipe, Space};

pub use self::core::Core;
pub use self::local::Local;
pub use self::ring::{Ring, Slots};
pub use self::window::Window;
pub use crate::sim::indices::{Indices, MAX_INDICES};
#[doc(hidden)]
pub use crate::sim::isa;
pub use crate::sim::isa::{
    Activation, Atomic, Flag, MAX_PITCH, MAX_ROWS, Peers, SHORT_MMAD, UnitFlag,
};
pub use crate::sim::launch::Launch;
pub use crate::sim::view::Global;
