//! The steps of a mixture of experts, each on its own.

use catlass_runtime::boost_comm::Operation;
use catlass_runtime::{DType, TensorDesc};
use ndarray::{Axis, s};

use super::{Case, softmax};
use crate::draw::{Array, Draw, epsilon};

/// The tokens, the hidden size, the experts and k.
fn sizes(draw: &mut Draw) -> [usize; 4] {
    let ([tokens, hidden], experts) = (draw.sizes(20_000), draw.pick(&[1, 4, 70]));
    [tokens.min(600), hidden, experts, draw.random.usize(1..=experts.min(4))]
}

/// Each choice's expert, and the choices in the order of their experts.
fn choices(draw: &mut Draw, count: usize, experts: usize) -> [Vec<usize>; 2] {
    let chosen = Vec::from_iter((0..count).map(|_| draw.random.usize(..experts)));
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|&choice| chosen[choice]);
    [chosen, order]
}

pub fn gate(draw: &mut Draw, operation: Operation) -> Case {
    let [tokens, _, experts, k] = sizes(draw);
    let (logits, mut expected) = (draw.floats(&[tokens, experts]), Array::zeros(vec![tokens, k]));
    for token in 0..tokens {
        let mut chances = softmax(&logits.values.slice(s![token, ..]).to_vec());
        chances.sort_by(|a, b| b.total_cmp(a));
        expected.slice_mut(s![token, ..]).assign(&ndarray::aview1(&chances[..k]));
    }
    let chosen = draw.npu.empty(TensorDesc::new(DType::I32, [tokens, k])).unwrap();
    Case { operation, inputs: vec![logits.tensor, chosen], expected, slack: 1e-5 }
}

pub fn dispatch(draw: &mut Draw, operation: Operation) -> Case {
    let [tokens, hidden, experts, k] = sizes(draw);
    let (x, [chosen, order]) = (draw.floats(&[tokens, hidden]), choices(draw, tokens * k, experts));
    let rows = draw.pick(&[tokens * k, tokens.div_ceil(2)]);
    let expected =
        x.values.select(Axis(0), &Vec::from_iter(order[..rows].iter().map(|choice| choice / k)));
    let list = draw.npu.empty(TensorDesc::new(DType::I32, [experts])).unwrap();
    let inputs = vec![x.tensor, draw.indices(&chosen, &[tokens, k]), list];
    Case { operation: operation.option("rows", rows), inputs, expected, slack: 0.0 }
}

pub fn combine(draw: &mut Draw, operation: Operation) -> Case {
    let [tokens, hidden, experts, k] = sizes(draw);
    let (rows, [chosen, order]) =
        (draw.pick(&[tokens * k, tokens.div_ceil(2)]), choices(draw, tokens * k, experts));
    let (results, weights) = (draw.floats(&[rows, hidden]), draw.floats(&[tokens, k]));
    let mut expected = Array::zeros(vec![tokens, hidden]);
    for (row, choice) in order[..rows].iter().enumerate() {
        let weight = weights.values[[choice / k, choice % k]];
        expected
            .slice_mut(s![choice / k, ..])
            .scaled_add(weight, &results.values.slice(s![row, ..]));
    }
    let inputs = vec![results.tensor, draw.indices(&chosen, &[tokens, k]), weights.tensor];
    Case { operation: operation.option("num_experts", experts), inputs, expected, slack: 1e-5 }
}

pub fn products(draw: &mut Draw, operation: Operation) -> Case {
    let ([m, n, k], groups) = (draw.sizes(1_000_000).map(|size| size.min(600)), draw.pick(&[1, 5]));
    let (a, b) = (draw.floats(&[m, k]), draw.floats(&[groups, k, n]));
    let mut ends = Vec::from_iter((1..groups).map(|_| draw.random.usize(..=m)).chain([m]));
    ends.sort_unstable();
    let mut expected = Array::zeros(vec![m, n]);
    for (group, &end) in ends.iter().enumerate() {
        let rows = group.checked_sub(1).map_or(0, |earlier| ends[earlier])..end;
        let product = a.values.slice(s![rows.clone(), ..]).dot(&b.values.slice(s![group, .., ..]));
        expected.slice_mut(s![rows, ..]).assign(&product);
    }
    let inputs = vec![a.tensor, b.tensor, draw.indices(&ends, &[groups])];
    Case { operation, inputs, expected, slack: 8.0 * k as f64 * epsilon(DType::F32) }
}
