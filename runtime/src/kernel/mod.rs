//! What kernels call. Generated kernels use nothing else, and hand-written ones can use the same.
//!
//! A kernel is a function that issues instructions to a `Core`. It lays its buffers out as
//! `Slots`, and passes them from pipe to pipe through `Ring`s, which own the flags.
//!
//! ```
//! use catlass_runtime::kernel::{DType, Launch, Layout, Pipe, Ring, Slots, Space};
//! use catlass_runtime::{Device, Order, TensorDesc};
//!
//! const SLOTS: Slots = Slots::new(Space::Ub, Layout::Rows, DType::F32, 1, 64);
//! const INPUT: Ring = Ring::new(SLOTS, Pipe::Mte2, Pipe::Vector, 0);
//! const OUTPUT: Ring = Ring::new(SLOTS.at(SLOTS.end()), Pipe::Vector, Pipe::Mte3, 0);
//!
//! let mut npu = Device::new("Ascend910B2")?;
//! let x = npu.upload(&[1.0_f32, 4.0, 9.0, 16.0], [2, 2])?;
//! let y = npu.empty(TensorDesc::new(DType::F32, [2, 2]))?;
//!
//! let mut launch = Launch::new("roots", 1);
//! let source = launch.input("x", &x, Order::RowMajor)?;
//! let target = launch.output("y", &y, Order::RowMajor)?;
//! launch.on_vector(move |core| {
//!     core.open(INPUT);
//!     core.open(OUTPUT);
//!
//!     let row = core.acquire(INPUT, 1, 2);
//!     core.copy_in(row, source.line(core.lane()));
//!     core.publish(row);
//!
//!     let (row, roots) = (core.take(INPUT), core.acquire(OUTPUT, 1, 2));
//!     core.sqrt(roots, row);
//!     core.release(row);
//!     core.publish(roots);
//!
//!     let roots = core.take(OUTPUT);
//!     core.copy_out(target.line(core.lane()), roots);
//!     core.release(roots);
//!
//!     core.close(INPUT);
//!     core.close(OUTPUT);
//! });
//! npu.launch(launch)?;
//! assert_eq!(npu.download::<f32>(&y)?, [1.0, 2.0, 3.0, 4.0]);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

#[cfg(feature = "execute")]
mod activations;
#[cfg(feature = "execute")]
#[doc(hidden)]
pub mod binding;
#[cfg(feature = "execute")]
mod core;
#[cfg(feature = "execute")]
pub mod gemm;
#[cfg(feature = "execute")]
mod ring;
#[cfg(feature = "execute")]
mod scalar;

pub use crate::npu::space::{FRACTAL, LINE_BYTES, Layout, Pipe, Space};
pub use crate::{DType, Order};

#[cfg(feature = "execute")]
pub use {
    self::core::Core,
    self::ring::{Ring, Slots},
    crate::npu::indices::{Indices, MAX_INDICES},
    crate::npu::isa::{Activation, Flag, MAX_PITCH, MAX_ROWS, Peers, SHORT_MMAD, UnitFlag},
    crate::npu::launch::Launch,
    crate::npu::view::{Global, Local},
    crate::npu::window::Window,
};
