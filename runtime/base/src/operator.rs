//! The operators that a recipe can implement.

use super::{ImageLayout, Order};

/// Which operator a GEMM kernel implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// A product of matrices, or a batch of them.
    MatMul,
    /// Several products whose sizes are on the device.
    Grouped,
    /// A convolution of images.
    Conv2d,
    /// The softmax of one product, times a third matrix.
    Attention,
}

impl Operator {
    /// The operator's name in the registry.
    pub const fn name(self) -> &'static str {
        match self {
            Self::MatMul => "MatMul",
            Self::Grouped => "GroupedMatMul",
            Self::Conv2d => "Conv2D",
            Self::Attention => "FlashAttention",
        }
    }

    /// The operator's name for a layout. A convolution uses image layouts, such as `nchw`.
    pub fn order_name(self, order: Order) -> String {
        if self == Self::Conv2d { ImageLayout::of(order).to_string() } else { order.to_string() }
    }
}
