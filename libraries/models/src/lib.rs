//! Reads a language model's layers from its Hugging Face `config.json`. The tuner and the model
//! runner both use this crate, so the runner executes exactly the layers that were tuned.

mod architecture;
mod config;
mod experts;
mod family;
pub mod host_memory;
mod hub;
mod linear;
mod product;
mod quantisation;
pub mod safetensors_header;
mod shard;
mod source;
mod span;

pub use architecture::{Activation, Architecture, Attention, Block, Indexer, Latent, Mlp, Norms};
pub use config::Config;
pub use experts::{Experts, Routing};
pub use family::{Family, Feature};
pub use hub::is_plain as is_plain_name;
pub use linear::{Feed, Linear, Role};
pub use product::{Activations, Format, Product, Scales};
pub use quantisation::Quantisation;
pub use shard::Shard;
pub use source::{Source, SourceError};
pub use span::Span;
