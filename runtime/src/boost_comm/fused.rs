//! The steps of an epilogue, as a caller gives them.

use catlass_base::Step;

use crate::sim::Tensor;

/// An epilogue [`Step`] together with the tensor and numbers that it needs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Fused<'a> {
    /// Adds one value per column.
    Bias(&'a Tensor),
    /// Adds a matrix.
    Residual(&'a Tensor),
    /// Multiplies by one value per row.
    RowScale(&'a Tensor),
    /// Multiplies by one value per column.
    ColScale(&'a Tensor),
    /// `alpha * x + beta * c_in`.
    LinearCombination {
        /// Multiplies the result so far.
        alpha: f32,
        /// Multiplies `c_in`.
        beta: f32,
        /// Not read when `beta` is zero.
        c_in: &'a Tensor,
    },
    /// [`Step::Relu`].
    Relu,
    /// [`Step::Gelu`].
    Gelu,
    /// [`Step::GeluTanh`].
    GeluTanh,
    /// [`Step::Silu`].
    Silu,
    /// [`Step::Sigmoid`].
    Sigmoid,
    /// [`Step::Tanh`].
    Tanh,
    /// [`Step::LeakyRelu`].
    LeakyRelu(f32),
    /// [`Step::Clamp`].
    Clamp(f32, f32),
    /// [`Step::Scale`].
    Scale(f32),
    /// [`Step::Shift`].
    Shift(f32),
    /// [`Step::Swiglu`].
    Swiglu,
    /// [`Step::SwigluInterleaved`].
    SwigluInterleaved,
    /// [`Step::QuantizeRows`], with the tensor that gets the scales: one f32 for each row.
    QuantizeRows(&'a Tensor),
    /// [`Step::expr`]. [`Operation::input`](super::Operation::input) gives the tensors that it reads.
    Expr(&'a str),
    /// [`Step::reference`], whose tensors are given in the same way.
    Reference(&'a str),
}

impl<'a> Fused<'a> {
    /// A step with [its tensor](Step::tensor) and its run-time numbers, or `None` if they do not fit
    /// the step. This is for callers that have steps by name, from [`Step::named`].
    pub fn new(step: &'a Step, input: Option<&'a Tensor>, scalars: &[f32]) -> Option<Self> {
        (scalars.len() == step.scalars().len()).then_some(())?;
        Some(match *step {
            Step::Bias => Self::Bias(input?),
            Step::Residual => Self::Residual(input?),
            Step::RowScale => Self::RowScale(input?),
            Step::ColScale => Self::ColScale(input?),
            Step::LinearCombination => {
                Self::LinearCombination { alpha: scalars[0], beta: scalars[1], c_in: input? }
            }
            Step::Relu => Self::Relu,
            Step::Gelu => Self::Gelu,
            Step::GeluTanh => Self::GeluTanh,
            Step::Silu => Self::Silu,
            Step::Sigmoid => Self::Sigmoid,
            Step::Tanh => Self::Tanh,
            Step::LeakyRelu(slope) => Self::LeakyRelu(slope),
            Step::Clamp(low, high) => Self::Clamp(low, high),
            Step::Scale(factor) => Self::Scale(factor),
            Step::Shift(offset) => Self::Shift(offset),
            Step::Swiglu => Self::Swiglu,
            Step::SwigluInterleaved => Self::SwigluInterleaved,
            Step::QuantizeRows => Self::QuantizeRows(input?),
            Step::Expr { .. } => Self::Expr(step.formula()?),
            Step::Reference { .. } => Self::Reference(step.formula()?),
        })
    }

    pub(super) fn split(self) -> (Step, Option<&'a Tensor>, Vec<f32>) {
        let plain = |step| (step, None, Vec::new());
        let reading = |step, tensor| (step, Some(tensor), Vec::new());
        match self {
            Self::Bias(tensor) => reading(Step::Bias, tensor),
            Self::Residual(tensor) => reading(Step::Residual, tensor),
            Self::RowScale(tensor) => reading(Step::RowScale, tensor),
            Self::ColScale(tensor) => reading(Step::ColScale, tensor),
            Self::LinearCombination { alpha, beta, c_in } => {
                (Step::LinearCombination, Some(c_in), vec![alpha, beta])
            }
            Self::Relu => plain(Step::Relu),
            Self::Gelu => plain(Step::Gelu),
            Self::GeluTanh => plain(Step::GeluTanh),
            Self::Silu => plain(Step::Silu),
            Self::Sigmoid => plain(Step::Sigmoid),
            Self::Tanh => plain(Step::Tanh),
            Self::LeakyRelu(slope) => plain(Step::LeakyRelu(slope)),
            Self::Clamp(low, high) => plain(Step::Clamp(low, high)),
            Self::Scale(factor) => plain(Step::Scale(factor)),
            Self::Shift(offset) => plain(Step::Shift(offset)),
            Self::Swiglu => plain(Step::Swiglu),
            Self::SwigluInterleaved => plain(Step::SwigluInterleaved),
            Self::QuantizeRows(scales) => reading(Step::QuantizeRows, scales),
            Self::Expr(formula) => plain(Step::expr(formula)),
            Self::Reference(formula) => plain(Step::reference(formula)),
        }
    }
}
