//! boost-comm: the middleware between operator libraries and frameworks.
//!
//! A library registers its kernels once, and a framework asks for an operator once, naming no
//! library. Nothing here knows any operator's arithmetic or any library's name.
//!
//! | To | Use |
//! |---|---|
//! | Write an operator library | [`Signature`], [`Kernel`], [`Tiling`], [`Registry::register_op_library`] |
//! | Call an operator | [`Registry::get_operation`], [`Operation::call`]; or keep a [`Plan`] |
//! | Steer the router, or learn why it chose a kernel | [`Selection`], [`Operation::explain`] |
//! | Cut a problem into tiles | [`TilingStrategy`], [`DataSlice`] |
//! | Share values between operators | [`Context`], [`State`] |
//! | Learn how devices are linked | [`Topology`] |
//! | Time each stage of a call | [`StageProfiler`] |

mod block_pool;
mod call;
mod choice;
mod context;
mod data_slice;
mod dry_run;
mod exchange;
mod fused;
mod kernel;
mod operation;
mod options;
mod plan;
mod profiler;
mod registry;
mod request;
mod router;
mod selection;
mod signature;
mod stage;
mod state;
mod strategy;
mod tiling;
mod unfused;

pub use block_pool::BlockPool;
pub use call::Call;
pub use catlass_base::{Candidate, KernelInfo, Preference, Route, Stage};
pub use choice::Choice;
pub use context::Context;
pub use data_slice::{DataSlice, DataSliceBuilder, Plane};
pub use exchange::Fork;
pub use fused::Fused;
pub use kernel::{Descriptor, Kernel, Library};
pub use operation::Operation;
pub use options::{OptionType, Options, Setting};
pub use plan::Plan;
pub use profiler::{StageProfiler, StageTime};
pub use registry::Registry;
pub use request::Request;
pub use selection::Selection;
pub use signature::{Inference, OpType, Signature};
pub use state::{AMP_LOSS_SCALE, KV_CACHE_BLOCK_POOL, State};
pub use strategy::{Block, TilingStrategy};
pub use tiling::{Dispatch, Operand, Operands, Tiling};
pub use unfused::EPILOGUE;

pub use crate::sim::topology::{Link, LinkType, Path, Rank, Topology};
