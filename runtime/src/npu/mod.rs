//! The simulated NPU. It executes instructions, and knows nothing of recipes or operators.
//!
//! A kernel only issues instructions ([`stream`]). Three readers take the same stream: [`hazards`]
//! and [`values`] together, in [`rounds`], and [`timing`] on its own.

pub(crate) mod soc;
pub(crate) mod space;

#[cfg(feature = "execute")]
mod bound;
#[cfg(feature = "execute")]
pub(crate) mod device;
#[cfg(feature = "execute")]
mod footprint;
#[cfg(feature = "execute")]
pub(crate) mod hazard;
#[cfg(feature = "execute")]
mod hazards;
#[cfg(feature = "execute")]
pub(crate) mod host;
#[cfg(feature = "execute")]
pub(crate) mod indices;
#[cfg(feature = "execute")]
pub(crate) mod isa;
#[cfg(feature = "execute")]
pub(crate) mod joint;
#[cfg(feature = "execute")]
pub(crate) mod launch;
#[cfg(feature = "execute")]
mod legality;
#[cfg(feature = "execute")]
pub(crate) mod machine;
#[cfg(feature = "execute")]
pub(crate) mod memory;
#[cfg(feature = "execute")]
mod order;
#[cfg(feature = "execute")]
mod pool;
#[cfg(feature = "execute")]
pub(crate) mod queue;
#[cfg(feature = "execute")]
pub(crate) mod report;
#[cfg(feature = "execute")]
mod rounds;
#[cfg(feature = "execute")]
mod signals;
#[cfg(feature = "execute")]
pub(crate) mod stream;
#[cfg(feature = "execute")]
pub(crate) mod tensor;
#[cfg(feature = "execute")]
pub(crate) mod timeline;
#[cfg(feature = "execute")]
mod timing;
#[cfg(feature = "execute")]
pub(crate) mod topology;
#[cfg(feature = "execute")]
pub(crate) mod values;
#[cfg(feature = "execute")]
pub(crate) mod view;
#[cfg(feature = "execute")]
pub(crate) mod window;
