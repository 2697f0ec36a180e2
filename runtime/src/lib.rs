//! What generated kernels compile against: a simulated Ascend NPU, the API that kernels call, and
//! the boost-comm registry that routes a request to a kernel.
//!
//! Kernels run on the simulator, never on a board, and every time reported here is simulated.
//!
//! | Module | For |
//! |---|---|
//! | the crate root | Callers: `Device`, `Machine`, `Tensor`, `Registry` and their reports |
//! | [`kernel`] | Kernels, generated or written by hand |
//! | [`boost_comm`] | Operator libraries, and callers that want a route explained |
//!
//! The simulator needs optimisation to be fast. Add this to the `Cargo.toml` of your workspace:
//!
//! ```toml
//! [profile.dev.package.catlass-runtime]
//! opt-level = 3
//! ```

// Each folder imports only from those before it: catlass-base, sim, kernel, boost_comm, gemm.
// This file alone knows them all, and gives their items the paths that users see.
pub mod boost_comm;
mod gemm;
mod interface;
#[cfg(unix)]
#[doc(hidden)]
pub mod program;
mod sim;

/// What kernels call. Generated kernels use nothing else, and hand-written ones can use the same.
///
/// A kernel is a function that issues instructions to a `Core`. It lays its buffers out as
/// `Slots`, and passes them from pipe to pipe through `Ring`s, which own the flags.
///
/// ```
/// use catlass_runtime::kernel::{DType, Launch, Layout, Pipe, Ring, Slots, Space};
/// use catlass_runtime::{Device, Order, TensorDesc};
///
/// const SLOTS: Slots = Slots::new(Space::Ub, Layout::Rows, DType::F32, 1, 64);
/// const INPUT: Ring = Ring::new(SLOTS, Pipe::Mte2, Pipe::Vector, 0);
/// const OUTPUT: Ring = Ring::new(SLOTS.at(SLOTS.end()), Pipe::Vector, Pipe::Mte3, 0);
///
/// let mut npu = Device::new("Ascend910B2")?;
/// let x = npu.upload(&[1.0_f32, 4.0, 9.0, 16.0], [2, 2])?;
/// let y = npu.empty(TensorDesc::new(DType::F32, [2, 2]))?;
///
/// let mut launch = Launch::new("roots", 1);
/// let source = launch.input("x", &x, Order::RowMajor)?;
/// let target = launch.output("y", &y, Order::RowMajor)?;
/// launch.on_vector(move |core| {
///     core.open(INPUT);
///     core.open(OUTPUT);
///
///     let row = core.acquire(INPUT, 1, 2);
///     core.copy_in(row, source.line(core.lane()));
///     core.publish(row);
///
///     let (row, roots) = (core.take(INPUT), core.acquire(OUTPUT, 1, 2));
///     core.sqrt(roots, row);
///     core.release(row);
///     core.publish(roots);
///
///     let roots = core.take(OUTPUT);
///     core.copy_out(target.line(core.lane()), roots);
///     core.release(roots);
///
///     core.close(INPUT);
///     core.close(OUTPUT);
/// });
/// npu.launch(launch)?;
/// assert_eq!(npu.download::<f32>(&y)?, [1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
pub mod kernel {
    #[path = "mod.rs"]
    mod api;

    pub use self::api::*;

    /// The host side that all GEMM kernels share: a description of a kernel, and from it the support
    /// check, the time estimate and the binding of tensors.
    pub mod gemm {
        pub use crate::gemm::*;
    }
}

pub use boost_comm::{Fused, Registry};
pub use catlass_base::{
    CoreUse, Cost, DType, Error, Extent, Hazard, HazardKind, ImageLayout, Operator, Order, Party,
    PipeUse, Provenance, Report, Result, Soc, Span, Step, TensorDesc, Timeline, Track, Traffic,
};
#[doc(hidden)]
pub use catlass_base::{GENERATED_INTERFACE, calibration, text};
pub use half::{bf16, f16};
pub use sim::{
    Device, Element, Event, Machine, MemoryUse, SimdLevel, Stream, Tensor, e8m0, f4e2m1, f8e4m3,
    f8e5m2, pack_zn,
};
