//! The API that kernels call. Each call becomes instructions of the simulator.

mod activations;
#[doc(hidden)]
pub mod binding;
mod core;
mod programs;
mod ring;
mod scalar;

pub use catlass_base::{DType, FRACTAL, LINE_BYTES, Layout, Order, Pipe, Space};

pub use self::core::Core;
pub use self::ring::{Ring, Slots};
pub use crate::sim::indices::{Indices, MAX_INDICES};
pub use crate::sim::isa::{Activation, Flag, MAX_PITCH, MAX_ROWS, Peers, SHORT_MMAD, UnitFlag};
pub use crate::sim::launch::Launch;
pub use crate::sim::view::{Global, Local};
pub use crate::sim::window::Window;
