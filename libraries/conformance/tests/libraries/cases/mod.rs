//! For each operator, a random call and its result by the definition, in `f64`.

mod attention;
mod experts;
mod integer;
mod math;
mod nn;
mod transformer;

use catlass_runtime::Tensor;
use catlass_runtime::boost_comm::Operation;

use crate::draw::{Array, Draw};

/// Enough elements for several pieces of UB.
const ELEMENTS: usize = 60_000;

pub struct Case {
    pub operation: Operation,
    pub inputs: Vec<Tensor>,
    pub expected: Array,
    /// What an element may be off by before its last rounding.
    pub slack: f64,
}

pub fn draw(operator: &str, draw: &mut Draw, operation: Operation) -> Case {
    if draw.one_in(3)
        && let Some(case) = integer::case(operator, draw, operation.clone())
    {
        return case;
    }
    match operator {
        "Add" => math::binary(draw, operation, |a, b| a + b),
        "Sub" => math::binary(draw, operation, |a, b| a - b),
        "Mul" => math::binary(draw, operation, |a, b| a * b),
        "Div" => math::binary(draw, operation, |a, b| a / b),
        "Max" => math::variadic(draw, operation, f64::max),
        "Min" => math::variadic(draw, operation, f64::min),
        "SwiGLU" => math::binary(draw, operation, |gate, up| silu(gate) * up),
        "Abs" => math::unary(draw, operation, f64::abs),
        "Neg" => math::unary(draw, operation, |x| -x),
        "Exp" => math::unary(draw, operation, f64::exp),
        "Log" => math::unary(draw, operation, f64::ln),
        "Sqrt" => math::unary(draw, operation, f64::sqrt),
        "Identity" => math::unary(draw, operation, |x| x),
        "ReLU" => math::unary(draw, operation, |x| x.max(0.0)),
        "SiLU" => math::unary(draw, operation, silu),
        "Sigmoid" => math::unary(draw, operation, sigmoid),
        "Tanh" => math::unary(draw, operation, f64::tanh),
        "GELU" if draw.random.bool() => math::unary(draw, operation, gelu),
        "GELU" => math::unary(draw, operation.option("approximate", "tanh"), gelu_tanh),
        "LossScale" => math::by_loss_scale(draw, operator, |x| x * 48.0),
        "LossUnscale" => math::by_loss_scale(draw, operator, |x| x / 48.0),
        "Cast" => math::cast(draw, operation),
        "Transpose" => math::transpose(draw, operation),
        "Concat" => math::concat(draw, operation),
        "Gather" => math::gather(draw, operation),
        "ReduceSum" => math::reduce(draw, operation, |lane| lane.sum()),
        "ReduceMean" => math::reduce(draw, operation, |lane| lane.sum() / lane.len() as f64),
        "ReduceMax" => {
            math::reduce(draw, operation, |lane| lane.fold(f64::NEG_INFINITY, |a, &b| a.max(b)))
        }
        "ReduceMin" => {
            math::reduce(draw, operation, |lane| lane.fold(f64::INFINITY, |a, &b| a.min(b)))
        }
        "MatMul" if draw.one_in(4) => nn::with_vectors(draw, operation),
        "MatMul" => nn::matmul(draw, operation),
        "Gemm" => nn::gemm(draw, operation),
        "Conv2D" => nn::conv(draw, operation),
        "Epilogue" => nn::epilogue(draw, operation),
        "Softmax" => nn::softmax(draw, operation),
        "LayerNorm" => nn::norm(draw, operation, true),
        "RMSNorm" => nn::norm(draw, operation, false),
        "W8A16Quant" => nn::quantised(draw, operation),
        "FlashAttention" => attention::attention(draw, operation),
        "KvCacheWrite" => transformer::cache_write(draw, operation),
        "RoPE" => transformer::rope(draw, operation),
        "MoE" => transformer::moe(draw, operation),
        "MoEGate" => experts::gate(draw, operation),
        "MoEDispatch" => experts::dispatch(draw, operation),
        "MoECombine" => experts::combine(draw, operation),
        "GroupedMatMul" => experts::products(draw, operation),
        _ => panic!("{operator} has no reference"),
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn silu(x: f64) -> f64 {
    x * sigmoid(x)
}

fn gelu(x: f64) -> f64 {
    x * libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0
}

fn gelu_tanh(x: f64) -> f64 {
    x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()) / 2.0
}

/// A row with no finite element gives zeros.
fn softmax(row: &[f64]) -> Vec<f64> {
    let greatest = row.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = row.iter().map(|x| (x - greatest).exp()).sum();
    row.iter().map(|x| (x - greatest).exp() / total.max(f64::MIN_POSITIVE)).collect()
}

fn reshaped(array: &Array, shape: &[usize]) -> Array {
    array.to_shape(shape).unwrap().into_owned()
}

/// The axis as a caller may write it.
fn signed(draw: &mut Draw, axis: usize, rank: usize) -> i64 {
    axis as i64 - if draw.random.bool() { rank as i64 } else { 0 }
}
