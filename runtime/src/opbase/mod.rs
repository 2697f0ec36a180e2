//! The vocabulary that every other part shares: types, shapes, epilogue steps and errors.

mod desc;
mod dtype;
mod error;
#[cfg(feature = "execute")]
pub mod fp8;
mod operator;
#[cfg(feature = "execute")]
mod reshape;
mod step;
pub mod text;
pub mod yaml;

pub use desc::{ImageLayout, Order, TensorDesc};
pub use dtype::DType;
pub use error::{Error, Result};
pub use operator::Operator;
pub use step::{Extent, Step};
