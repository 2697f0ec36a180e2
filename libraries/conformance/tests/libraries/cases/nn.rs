use catlass_runtime::boost_comm::Operation;
use catlass_runtime::{DType, Fused};
use ndarray::{Array2, ArrayView2, Axis, Ix2, s};

use super::{Case, ELEMENTS, gelu, reshaped, signed};
use crate::draw::{Array, Draw};

const PRODUCTS: usize = 8_000_000;

fn matrix(array: &Array) -> ArrayView2<'_, f64> {
    array.view().into_dimensionality::<Ix2>().unwrap()
}

/// What `f32` sums of this many products of a few units can lose.
fn sum_slack(k: usize) -> f64 {
    5e-7 * k as f64 + 1e-6
}

/// m, n and k, with no matrix too large.
fn product_sizes(draw: &mut Draw, budget: usize) -> [usize; 3] {
    let [m, n, k] = draw.sizes(budget).map(|size| size.min(2100));
    [m, n.min(4 * ELEMENTS / m), if draw.one_in(15) { 0 } else { k.min(4 * ELEMENTS / m.max(n)) }]
}

pub fn matmul(draw: &mut Draw, mut operation: Operation) -> Case {
    let batch = draw.pick(&[&[][..], &[], &[3], &[2, 3]]);
    let [m, n, k] = product_sizes(draw, PRODUCTS / batch.iter().product::<usize>());
    let dtype = if draw.one_in(6) { DType::I8 } else { draw.dtype };
    let [a, b] = [[m, k], [k, n]].map(|sides| {
        let shape = draw.narrower(&[batch, &sides].concat(), 2);
        draw.tensor(dtype, &shape, |random| random.f64() * 4.0 - 2.0)
    });
    if draw.one_in(4) {
        operation = operation.output_dtype(DType::F32);
    }
    let stack = |x: &Array| Array::zeros(&x.shape()[..x.ndim() - 2]);
    let batch = (&stack(&a.values) + &stack(&b.values)).shape().to_vec();
    let (count, whole) =
        (batch.iter().product(), |sides: [usize; 2]| [&batch[..], &sides].concat());
    let each = |x: &Array, sides| {
        reshaped(&x.broadcast(whole(sides)).unwrap().to_owned(), &[count, sides[0], sides[1]])
    };
    let (left, right, mut expected) =
        (each(&a.values, [m, k]), each(&b.values, [k, n]), Array::zeros(vec![count, m, n]));
    for index in 0..count {
        let [left, right] = [&left, &right].map(|x| x.slice(s![index, .., ..]));
        expected.slice_mut(s![index, .., ..]).assign(&left.dot(&right));
    }
    let expected = reshaped(&expected, &whole([m, n]));
    Case { operation, inputs: vec![a.tensor, b.tensor], expected, slack: sum_slack(k) }
}

/// A product of which one side is a vector, or both are.
pub fn with_vectors(draw: &mut Draw, operation: Operation) -> Case {
    let ([_, side, k], batch) = (product_sizes(draw, PRODUCTS), draw.pick(&[&[][..], &[2, 3]]));
    let (shapes, summed) = match draw.random.usize(..3) {
        0 => ([vec![k], vec![k]], 0),
        1 => ([[batch, &[side, k]].concat(), vec![k]], batch.len() + 1),
        _ => ([vec![k], [batch, &[k, side]].concat()], batch.len()),
    };
    let [a, b] = shapes.map(|shape| draw.floats(&shape));
    let left = if b.values.ndim() > 1 { a.values.insert_axis(Axis(1)) } else { a.values };
    let expected = (left * b.values).sum_axis(Axis(summed));
    Case { operation, inputs: vec![a.tensor, b.tensor], expected, slack: sum_slack(k) }
}

pub fn gemm(draw: &mut Draw, operation: Operation) -> Case {
    let ([m, n, k], flips) =
        (product_sizes(draw, PRODUCTS), [draw.random.bool(), draw.random.bool()]);
    let [a, b] = [(flips[0], [m, k]), (flips[1], [k, n])].map(|(flips, [rows, cols])| {
        let given = draw.floats(&if flips { [cols, rows] } else { [rows, cols] });
        (given.tensor, if flips { given.values.reversed_axes() } else { given.values })
    });
    let [alpha, beta] = [draw.pick(&[1.0, -0.25]), draw.pick(&[1.0, 0.5, 0.0])];
    let (mut inputs, mut expected) =
        (vec![a.0, b.0], (matrix(&a.1).dot(&matrix(&b.1)) * alpha).into_dyn());
    if !draw.one_in(3) {
        let shape = draw.narrower(&[m, n], 0);
        let c = draw.tensor(
            draw.dtype,
            &shape,
            |random| if beta == 0.0 { f64::NAN } else { random.f64() },
        );
        expected = if beta == 0.0 { expected } else { expected + c.values * beta };
        inputs.push(c.tensor);
    }
    let operation = operation.option("alpha", alpha).option("beta", beta);
    let operation = operation.option("transA", flips[0]).option("transB", i32::from(flips[1]));
    Case { operation, inputs, expected, slack: sum_slack(k) }
}

pub fn quantised(draw: &mut Draw, operation: Operation) -> Case {
    let [m, n, k] = product_sizes(draw, PRODUCTS);
    let x = draw.dense(draw.dtype, &[m, k], |random| random.f64() - 0.5);
    let weight = draw.dense(DType::I8, &[n, k], |random| random.i8(..).into());
    let scale = draw.dense(DType::F32, &[n], |random| random.f64() / 32.0);
    let expected = matrix(&x.values).dot(&matrix(&weight.values).t()).into_dyn() * scale.values;
    Case {
        operation,
        inputs: vec![x.tensor, weight.tensor, scale.tensor],
        expected,
        slack: sum_slack(k),
    }
}

pub fn conv(draw: &mut Draw, mut operation: Operation) -> Case {
    let (groups, images) = (draw.pick(&[1, 1, 2, 3]), draw.pick(&[1, 2]));
    let [channels, filters] = draw.sizes(2000 / groups).map(|size| size.min(300));
    let [taps, strides, dilations] = [(); 3].map(|()| [(); 2].map(|()| draw.random.usize(1..=3)));
    let reach = |axis: usize| (taps[axis] - 1) * dilations[axis] + 1;
    let image = [0, 1].map(|axis| reach(axis) + draw.random.usize(..14));
    let (x, w) = (
        draw.floats(&[images, groups * channels, image[0], image[1]]),
        draw.floats(&[groups * filters, channels, taps[0], taps[1]]),
    );
    let mode = draw.pick(&["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]);
    let pads = [0, 1, 2, 3].map(|side| {
        let (axis, is_end) = (side % 2, side >= 2);
        let needed = (image[axis].div_ceil(strides[axis]) - 1) * strides[axis] + reach(axis);
        let total = needed.saturating_sub(image[axis]);
        match mode {
            "NOTSET" => draw.random.usize(..3),
            "VALID" => 0,
            _ => (total + usize::from(is_end == (mode == "SAME_UPPER"))) / 2,
        }
    });

    let [rows, cols] = [0, 1]
        .map(|axis| (image[axis] + pads[axis] + pads[axis + 2] - reach(axis)) / strides[axis] + 1);
    let mut expected = Array::zeros(vec![images, groups * filters, rows, cols]);
    for (group, row, col, down, across) in ndarray::indices((groups, rows, cols, taps[0], taps[1]))
    {
        let at = |axis: usize, output: usize, tap: usize| {
            (output * strides[axis] + tap * dilations[axis])
                .checked_sub(pads[axis])
                .filter(|&at| at < image[axis])
        };
        let (Some(y), Some(z)) = (at(0, row, down), at(1, col, across)) else { continue };
        let [read, written] = [channels, filters].map(|size| group * size..(group + 1) * size);
        let weights = w.values.slice(s![written.clone(), .., down, across]);
        let terms: Array2<f64> = x.values.slice(s![.., read, y, z]).dot(&weights.t());
        expected.slice_mut(s![.., written, row, col]).scaled_add(1.0, &terms);
    }
    let mut inputs = vec![x.tensor, w.tensor];
    if draw.random.bool() {
        let bias = draw.floats(&[groups * filters]);
        expected += &reshaped(&bias.values, &[groups * filters, 1, 1]);
        inputs.push(bias.tensor);
    }
    operation = match mode {
        "NOTSET" => operation.option("pads", pads),
        _ => operation.option("auto_pad", mode).option("kernel_shape", taps),
    };
    operation = operation.option("strides", strides).option("dilations", dilations);
    Case {
        operation: operation.option("group", groups),
        inputs,
        expected,
        slack: sum_slack(channels * 9),
    }
}

pub fn epilogue(draw: &mut Draw, operation: Operation) -> Case {
    let shape = draw.shape(2, ELEMENTS);
    let (m, n) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let [x, residual, c_in] = [(); 3].map(|()| draw.floats(&shape));
    let [bias, by_col, by_row] =
        [n, n, m].map(|size| draw.tensor(DType::F32, &[size], |random| random.f64()));
    let scaled = (x.values + bias.values) * by_row.values.insert_axis(Axis(1)) * by_col.values;
    let combined = (scaled.mapv(gelu) + residual.values) * 0.5 - c_in.values * 2.0;
    let expected =
        combined.mapv(|x| (if x < 0.0 { x / 4.0 } else { x }).clamp(-0.5, 3.0) * 2.0 + 1.0);
    let operation = operation.epilogue([
        Fused::Bias(&bias.tensor),
        Fused::RowScale(&by_row.tensor),
        Fused::ColScale(&by_col.tensor),
        Fused::Gelu,
        Fused::Residual(&residual.tensor),
        Fused::LinearCombination { alpha: 0.5, beta: -2.0, c_in: &c_in.tensor },
        Fused::LeakyRelu(0.25),
        Fused::Clamp(-0.5, 3.0),
        Fused::Scale(2.0),
        Fused::Shift(1.0),
    ]);
    Case { operation, inputs: vec![x.tensor], expected, slack: 3e-6 }
}

pub fn softmax(draw: &mut Draw, operation: Operation) -> Case {
    let shape = draw.shape(1, 2 * ELEMENTS);
    let axis = if draw.random.bool() { shape.len() - 1 } else { draw.random.usize(..shape.len()) };
    let x = draw.tensor(draw.dtype, &shape, |random| 100.0 + 8.0 * random.f64());
    let mut expected = x.values;
    for mut lane in expected.lanes_mut(Axis(axis)) {
        let weights = super::softmax(&lane.to_vec());
        lane.assign(&ndarray::Array1::from(weights));
    }
    let slack = 2e-6 * expected.fold(0.0, |most: f64, &it| most.max(it));
    let operation = operation.option("axis", signed(draw, axis, shape.len()));
    Case { operation, inputs: vec![x.tensor], expected, slack }
}

pub fn norm(draw: &mut Draw, operation: Operation, centres: bool) -> Case {
    let shape = draw.shape(1, 2 * ELEMENTS);
    let (axis, epsilon) = (draw.random.usize(..shape.len()), draw.pick(&[1e-2, 0.5]));
    // Far from 0, squares in 16 bits would overflow, and a variance by one pass would cancel.
    let x = draw.tensor(draw.dtype, &shape, |random| 300.0 + 100.0 * random.f64());
    let cols = shape[axis..].iter().product();
    let mut rows = reshaped(&x.values, &[x.values.len() / cols, cols]);
    for mut row in rows.rows_mut() {
        row -= if centres { row.mean().unwrap() } else { 0.0 };
        row /= (row.dot(&row) / cols as f64 + epsilon).sqrt();
    }
    let [scale, bias] = [(); 2].map(|()| {
        let shape = draw.narrower(&shape[axis..], 0);
        draw.floats(&shape)
    });
    let (mut inputs, mut expected) =
        (vec![x.tensor, scale.tensor], reshaped(&rows, &shape) * scale.values);
    if centres && draw.random.bool() {
        expected += &bias.values;
        inputs.push(bias.tensor);
    }
    let operation =
        operation.option("axis", signed(draw, axis, shape.len())).option("epsilon", epsilon);
    let operation = operation.option("stash_type", 1);
    Case { operation, inputs, expected, slack: if cols < 8 { 1e-3 } else { 3e-5 } }
}
