//! Runs a Hugging Face language model on the simulated NPU. Each transformer block is a graph of
//! registry operators, so the registered kernels determine the model's outputs and its simulated
//! time.
//!
//! ```no_run
//! use catlass_infer::{Model, Session, Setup};
//! use catlass_runtime::{Registry, Soc};
//!
//! let mut registry = Registry::new();
//! catlass_ops_math::register_all(&mut registry)?;
//! catlass_ops_nn::register_all(&mut registry)?;
//! catlass_ops_transformer::register_all(&mut registry)?;
//!
//! let model = Model::open("HuggingFaceTB/SmolLM2-135M")?;
//! let tokenizer = model.tokenizer()?;
//! let prompt = tokenizer.encode("The largest planet is")?;
//! let setup = Setup::new(Soc::named("Ascend910B2")?);
//! let mut session = Session::load(&model, &registry, &setup, prompt.len())?;
//!
//! let pass = session.feed(&prompt)?;
//! let (next, _) = pass.best(1)[0];
//! println!("{:?} after {:.0} simulated µs", tokenizer.stream(&prompt)?.push(next)?, pass.costs.time_us());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
mod costs;
mod error;
mod estimate;
mod memory;
mod model;
mod network;
mod places;
mod rank;
mod rotary;
mod session;
mod setup;
mod tokenizer;

pub use costs::{Cost, Costs};
pub use error::{Error, Result};
pub use estimate::{Estimate, estimate};
pub use memory::Memory;
pub use model::Model;
pub use session::{Pass, Session};
pub use setup::Setup;
pub use tokenizer::{TextStream, Tokenizer};
