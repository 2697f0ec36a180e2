use catlass_runtime::boost_comm::Operation;
use catlass_runtime::{DType, Tensor};
use ndarray::{Array1, Axis, concatenate, s};

use super::{Case, reshaped, softmax};
use crate::draw::{Array, Draw, epsilon};

#[derive(Clone, Copy, PartialEq)]
enum Cache {
    None,
    Past,
    Lengths,
    Paged,
}

/// From [batch, heads, tokens, d] to [batch, tokens, hidden].
fn side_by_side(x: &Array) -> Array {
    let &[batch, heads, tokens, d] = x.shape() else { unreachable!() };
    reshaped(&x.clone().permuted_axes(vec![0, 2, 1, 3]), &[batch, tokens, heads * d])
}

/// A tensor, and its values by head.
fn heads(
    draw: &mut Draw,
    shape @ [batch, heads, tokens, d]: [usize; 4],
    is_flat: bool,
) -> (Tensor, Array) {
    let given = draw.floats(&if is_flat { vec![batch, tokens, heads * d] } else { shape.to_vec() });
    let by_head =
        || reshaped(&given.values, &[batch, tokens, heads, d]).permuted_axes(vec![0, 2, 1, 3]);
    let values = if is_flat { by_head() } else { given.values.clone() };
    (given.tensor, values)
}

pub fn attention(draw: &mut Draw, mut operation: Operation) -> Case {
    let (batch, kv_heads, group) =
        (draw.pick(&[1, 1, 3]), draw.pick(&[1, 2]), draw.pick(&[1, 1, 3, 8]));
    let depth = draw.pick(&[1, 8, 20, 64, 64, 128, 192, 520]);
    let width = draw.pick(&[depth, depth, 3, 136]).min(300);
    let budget = 40_000_000 / (batch * kv_heads * group * (depth + width + 64));
    let mut keys = draw.size(budget.min(1600));
    let queries = if draw.one_in(4) { 1 } else { draw.size((budget / keys).min(300)) };
    let cache = draw.pick(&[Cache::None, Cache::None, Cache::Past, Cache::Lengths, Cache::Paged]);
    let is_flat = cache != Cache::Paged && draw.one_in(3);

    let (page, mut table) = (draw.pick(&[1, 16, 50, 200]), Vec::new());
    let [(k, mut k_values), (v, mut v_values)] = [depth, width].map(|d| match cache {
        Cache::Paged => heads(draw, [batch * keys.div_ceil(page), kv_heads, page, d], false),
        _ => heads(draw, [batch, kv_heads, keys, d], is_flat),
    });
    let (q, q_values) = heads(draw, [batch, kv_heads * group, queries, depth], is_flat);
    let mut past = 0;
    if cache == Cache::Past {
        past = draw.size(200);
        keys += past;
        for (name, values, d) in
            [("past_key", &mut k_values, depth), ("past_value", &mut v_values, width)]
        {
            let given = draw.floats(&[batch, kv_heads, past, d]);
            *values = concatenate![Axis(2), given.values, *values];
            operation = operation.input(name, &given.tensor);
        }
    }
    if cache == Cache::Paged {
        table.extend(0..k.shape()[0]);
        draw.random.shuffle(&mut table);
        operation =
            operation.input("block_table", &draw.indices(&table, &[batch, table.len() / batch]));
        keys = keys.next_multiple_of(page);
        for values in [&mut k_values, &mut v_values] {
            let d = values.shape()[3];
            let pages =
                reshaped(&values.select(Axis(0), &table), &[batch, keys / page, kv_heads, page, d]);
            *values =
                reshaped(&pages.permuted_axes(vec![0, 2, 1, 3, 4]), &[batch, kv_heads, keys, d]);
        }
    }
    let has_lengths = matches!(cache, Cache::Lengths | Cache::Paged);
    let mut length = || {
        [0, keys, keys, draw.random.usize(..=keys), draw.random.usize(..=keys)]
            [draw.random.usize(..5)]
    };
    let lengths = Vec::from_iter((0..batch).map(|_| if has_lengths { length() } else { keys }));
    if has_lengths {
        operation = operation.input("nonpad_kv_seqlen", &draw.indices(&lengths, &[batch]));
    }

    let scores = [batch, kv_heads * group, queries, keys];
    let mut bias = Array::zeros(&scores[..]);
    if draw.one_in(3) {
        let (mut shape, dtype) =
            (draw.narrower(&scores, 0), draw.pick(&[DType::I8, draw.dtype, DType::F32]));
        let mut covered = keys;
        if let Some(last @ 3..) = shape.last_mut().filter(|_| draw.random.bool()) {
            covered = draw.random.usize(2..keys);
            *last = covered;
        }
        let mask = draw.tensor(dtype, &shape, |random| random.f64() * 4.0 - 1.0);
        let adds = |it: f64| {
            if dtype != DType::I8 {
                it
            } else if it == 0.0 {
                f64::NEG_INFINITY
            } else {
                0.0
            }
        };
        bias.slice_mut(s![.., .., .., ..covered]).assign(&mask.values.mapv(adds));
        bias.slice_mut(s![.., .., .., covered..]).fill(f64::NEG_INFINITY);
        operation = operation.input("attn_mask", &mask.tensor);
    }
    let (is_causal, cap, scale) =
        (draw.random.bool(), draw.pick(&[0.0, 0.0, 3.0]), draw.pick(&[None, Some(0.125)]));
    operation = scale.into_iter().fold(operation, |it, scale| it.option("scale", scale));
    operation =
        operation.option("is_causal", is_causal).option("softcap", cap).option("head_dim", depth);

    if draw.one_in(5) {
        operation = operation.option("softmax_precision", 1).option("qk_matmul_output_mode", 3);
        operation = operation.output_dtype(draw.pick(&[DType::F32, DType::F16]));
    }

    let mut expected = Array::zeros(vec![batch, kv_heads * group, queries, width]);
    for (sequence, head) in ndarray::indices((batch, kv_heads * group)) {
        let [k, v] = [&k_values, &v_values].map(|it| it.slice(s![sequence, head / group, .., ..]));
        let scores = q_values.slice(s![sequence, head, .., ..]).dot(&k.t())
            * scale.unwrap_or((depth as f64).powf(-0.5));
        let mut scores = if cap > 0.0 { scores.mapv(|x| cap * (x / cap).tanh()) } else { scores };
        scores += &bias.slice(s![sequence, head, .., ..]);
        let before =
            if has_lengths { lengths[sequence] as isize - queries as isize } else { past as isize };
        for (query, mut row) in scores.rows_mut().into_iter().enumerate() {
            let sees = |key: usize| {
                key < lengths[sequence] && !(is_causal && key as isize > before + query as isize)
            };
            let seen = row
                .iter()
                .enumerate()
                .map(|(key, &x)| if sees(key) { x } else { f64::NEG_INFINITY });
            let weights = softmax(&Vec::from_iter(seen));
            row.assign(&Array1::from(weights));
        }
        expected.slice_mut(s![sequence, head, .., ..]).assign(&scores.dot(&v));
    }
    let expected = if is_flat { side_by_side(&expected) } else { expected };
    // The weights are rounded to the inputs' type, and no value is above 2.
    Case { operation, inputs: vec![q, k, v], expected, slack: 2.0 * epsilon(draw.dtype) + 2e-5 }
}
