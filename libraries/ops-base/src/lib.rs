//! Building blocks shared by the operator libraries. Your own library may use them too, though it
//! only needs `catlass-runtime`.
//!
//! An element-wise operator is a signature and a formula:
//!
//! ```
//! use catlass_ops_base::{Map, Op, same_shape};
//! use catlass_runtime::boost_comm::{OpType, Signature};
//! use catlass_runtime::{Device, Registry};
//!
//! const SQUARE: Signature = Signature::new("Square", OpType::Elementwise, &["x"], same_shape);
//! let square = Op::new("square", SQUARE, |_, operands, tiling| {
//!     Map::of("square", operands).tile(tiling, |core, piece| {
//!         let x = piece.load(core, 0, 0);
//!         core.mul(x, x, x);
//!         x
//!     })
//! });
//!
//! let (registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
//! registry.register_op_library_variants("mine", "0.1.0", [square])?;
//! let x = npu.upload(&[1.0_f32, -3.0], [2])?;
//! let y = registry.get_operation("Square")?.call(&mut npu, &[&x])?;
//! assert_eq!(npu.download::<f32>(&y)?, [1.0, 9.0]);
//! # Ok::<(), catlass_runtime::Error>(())
//! ```

mod fold;
mod infer;
mod map;
mod op;
mod ub;
mod unpack;
mod views;
mod workers;

pub use infer::{axis, broadcast, same_shape};
pub use map::{Map, Piece};
pub use op::{Op, floats};
// Only for the shipped libraries.
#[doc(hidden)]
pub use {
    fold::Fold,
    infer::check_precision,
    op::SHIPPED,
    ub::{CopyRing, Ports, Ub},
    unpack::unpack,
    views::{copy, is_row_major, read_as, write_as},
    workers::Workers,
};
