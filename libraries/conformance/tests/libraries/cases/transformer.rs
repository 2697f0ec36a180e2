use catlass_runtime::DType;
use catlass_runtime::boost_comm::Operation;
use ndarray::{Array1, s};

use super::{Case, ELEMENTS, reshaped, silu, softmax};
use crate::draw::{Array, Draw, epsilon};

pub fn cache_write(draw: &mut Draw, operation: Operation) -> Case {
    let ([new, d], page) = (draw.sizes(ELEMENTS / 6), draw.pick(&[1, 4, 16]));
    let (batch, heads, width) = (draw.pick(&[1, 3]), 2, new.div_ceil(page) + 2);
    let mut table = Vec::from_iter(0..batch * width);
    draw.random.shuffle(&mut table);
    let lengths = Vec::from_iter((0..batch).map(|_| draw.random.usize(new..=width * page)));
    let (cache, x) = (
        draw.dense(draw.dtype, &[table.len(), heads, page, d], |_| 9.0),
        draw.floats(&[batch, heads, new, d]),
    );
    let mut expected = cache.values;
    for (sequence, row) in ndarray::indices((batch, new)) {
        let token = lengths[sequence] - new + row;
        let block = table[sequence * width + token / page];
        expected.slice_mut(s![block, .., token % page, ..]).assign(&x.values.slice(s![
            sequence,
            ..,
            row,
            ..
        ]));
    }
    let inputs = vec![
        cache.tensor,
        x.tensor,
        draw.indices(&table, &[batch, width]),
        draw.indices(&lengths, &[batch]),
    ];
    Case { operation, inputs, expected, slack: 0.0 }
}

pub fn rope(draw: &mut Draw, operation: Operation) -> Case {
    let ([heads, pairs], [batch, tokens]) =
        (draw.sizes(6000), draw.pick(&[[1, 1], [2, 3], [1, 9]]));
    let (d, is_flat, interleaves) =
        (2 * pairs + draw.pick(&[0, 0, 3]), draw.random.bool(), draw.one_in(3));
    let x = draw.floats(&if is_flat {
        vec![batch, tokens, heads * d]
    } else {
        vec![batch, heads, tokens, d]
    });
    let ids = draw
        .random
        .bool()
        .then(|| draw.tensor(DType::I32, &[batch, tokens], |random| random.u8(..11).into()));
    let [cos, sin] = [(); 2].map(|()| {
        draw.floats(&if ids.is_some() { vec![11, pairs] } else { vec![batch, tokens, pairs] })
    });

    let mut expected = x.values.clone();
    for (sequence, token, head, pair) in ndarray::indices((batch, tokens, heads, pairs)) {
        let [cos, sin] = [&cos, &sin].map(|table| match &ids {
            Some(ids) => table.values[[ids.values[[sequence, token]] as usize, pair]],
            None => table.values[[sequence, token, pair]],
        });
        let places = if interleaves { [2 * pair, 2 * pair + 1] } else { [pair, pairs + pair] };
        let [first, second] = places.map(|at| {
            if is_flat {
                vec![sequence, token, head * d + at]
            } else {
                vec![sequence, head, token, at]
            }
        });
        let (a, b) = (x.values[&first[..]], x.values[&second[..]]);
        (expected[&first[..]], expected[&second[..]]) = (a * cos - b * sin, b * cos + a * sin);
    }
    let operation = operation.option("interleaved", interleaves).option("num_heads", heads);
    let operation =
        operation.option("rotary_embedding_dim", if d > 2 * pairs { 2 * pairs } else { 0 });
    let inputs = [x, cos, sin].into_iter().chain(ids).map(|it| it.tensor).collect();
    Case { operation, inputs, expected, slack: 1e-6 }
}

pub fn moe(draw: &mut Draw, operation: Operation) -> Case {
    let experts = draw.pick(&[1, 4, 9, 70]);
    let [tokens, hidden, inner] = draw.sizes(4_000_000 / experts).map(|size| size.min(600));
    let (k, normalises) = (draw.random.usize(1..=experts.min(4)), draw.random.bool());
    let x = draw.floats(&[tokens, hidden]);
    // Few values, so that there are ties.
    let logits =
        draw.tensor(draw.dtype, &[tokens, experts], |random| f64::from(random.i8(-4..4)) / 2.0);
    let [gate, up, down] = [[inner, hidden], [inner, hidden], [hidden, inner]].map(|[n, k]| {
        draw.tensor(draw.dtype, &[experts, n, k], |random| {
            (random.f64() * 2.0 - 1.0) / (k as f64).sqrt()
        })
    });

    let mut expected = Array::zeros(vec![tokens, hidden]);
    for token in 0..tokens {
        let chances = softmax(&logits.values.slice(s![token, ..]).to_vec());
        let mut order = Vec::from_iter(0..experts);
        order.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        let total =
            if normalises { order[..k].iter().map(|&expert| chances[expert]).sum() } else { 1.0 };
        for &expert in &order[..k] {
            let apply = |weights: &Array, x: &Array1<f64>| weights.slice(s![expert, .., ..]).dot(x);
            let x = x.values.slice(s![token, ..]).to_owned();
            let result =
                apply(&down.values, &(apply(&gate.values, &x).mapv(silu) * apply(&up.values, &x)));
            expected.slice_mut(s![token, ..]).scaled_add(chances[expert] / total, &result);
        }
    }
    let shape = if draw.random.bool() { vec![tokens, hidden] } else { vec![1, tokens, hidden] };
    let inputs =
        vec![x.tensor.reshape(&shape).unwrap(), logits.tensor, gate.tensor, up.tensor, down.tensor];
    let operation = operation.option("k", k).option("normalize_routing_weights", normalises);
    // Each product is rounded to the inputs' type.
    Case {
        operation,
        inputs,
        expected: reshaped(&expected, &shape),
        slack: 8.0 * epsilon(draw.dtype) + 1e-5,
    }
}
