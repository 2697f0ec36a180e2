//! The simulated NPU. It executes instructions, and knows nothing of recipes or operators.
//!
//! A kernel only issues instructions ([`stream`]). Three readers take the same stream: [`hazards`]
//! and [`values`] together, in [`rounds`], and [`timing`] on its own.

pub(crate) mod device;
pub(crate) mod fault;
pub(crate) mod footprint;
mod fp8;
mod hazards;
pub(crate) mod host;
pub(crate) mod indices;
pub mod isa;
pub(crate) mod joint;
pub(crate) mod launch;
mod legality;
pub(crate) mod machine;
pub(crate) mod memory;
mod microscaling;
pub(crate) mod names;
pub(crate) mod order;
mod pool;
pub(crate) mod queue;
mod rounds;
mod signals;
pub(crate) mod stream;
pub(crate) mod tensor;
mod timing;
pub(crate) mod topology;
pub(crate) mod values;
pub(crate) mod view;

pub use device::Device;
pub use fp8::{f8e4m3, f8e5m2};
pub use host::{Element, pack_zn};
pub use machine::Machine;
pub use memory::MemoryUse;
pub use microscaling::{e8m0, f4e2m1};
pub use queue::{Event, Stream};
pub use tensor::Tensor;
pub use values::SimdLevel;
