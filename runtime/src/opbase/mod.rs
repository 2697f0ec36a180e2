//! The vocabulary that every other part shares: types, shapes, epilogue steps and errors.

mod desc;
mod dtype;
mod error;
mod step;
pub mod text;

pub use desc::{Order, TensorDesc};
pub use dtype::DType;
pub use error::{Error, Result};
pub use step::{Extent, Step};
