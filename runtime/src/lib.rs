//! What generated kernels compile against: a simulated Ascend NPU, the API that kernels call, and
//! the boost-comm registry that routes a request to a kernel.
//!
//! Kernels run on the simulator, never on a board, and every time reported here is simulated.
//!
//! | Module | For |
//! |---|---|
//! | the crate root | Callers: `Device`, `Machine`, `Tensor`, `Registry` and their reports |
//! | [`kernel`] | Kernels, generated or written by hand |
//! | `boost_comm` | Operator libraries, and callers that want a route explained |
//!
//! The simulator needs optimisation to be fast. Add this to the `Cargo.toml` of your workspace:
//!
//! ```toml
//! [profile.dev.package.catlass-runtime]
//! opt-level = 3
//! ```

#[cfg(feature = "execute")]
pub mod boost_comm;
pub mod kernel;
mod npu;
mod opbase;

#[doc(hidden)]
pub use npu::soc::calibration;
pub use npu::soc::{Provenance, Soc};
pub use opbase::{DType, Error, Extent, ImageLayout, Operator, Order, Result, Step, TensorDesc};
#[doc(hidden)]
pub use opbase::{text, yaml};

#[cfg(feature = "execute")]
pub use {
    boost_comm::{Fused, Registry},
    half::{bf16, f16},
    npu::device::Device,
    npu::hazard::{Hazard, HazardKind, Party},
    npu::host::{Element, pack_zn},
    npu::machine::Machine,
    npu::memory::MemoryUse,
    npu::queue::{Event, Stream},
    npu::report::{CoreUse, PipeUse, Report, Traffic},
    npu::tensor::Tensor,
    npu::timeline::{Span, Timeline, Track},
    npu::values::SimdLevel,
    opbase::fp8::{f8e4m3, f8e5m2},
};
