use catlass_runtime::DType;
use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, Context, Operation};
use ndarray::{ArrayView1, Axis, Zip};

use super::{Case, ELEMENTS, reshaped, signed};
use crate::draw::{Array, Draw, Given, round};

pub fn unary(draw: &mut Draw, operation: Operation, function: fn(f64) -> f64) -> Case {
    let shape = draw.shape(0, ELEMENTS);
    let x = draw.floats(&shape);
    Case { operation, expected: x.values.mapv(function), inputs: vec![x.tensor], slack: 2e-6 }
}

pub fn by_loss_scale(draw: &mut Draw, operator: &str, function: fn(f64) -> f64) -> Case {
    let context = Context::new(&crate::registry());
    context.state().set(AMP_LOSS_SCALE, 48.0_f32).unwrap();
    unary(draw, context.get_operation(operator).unwrap(), function)
}

pub fn binary(draw: &mut Draw, operation: Operation, function: fn(f64, f64) -> f64) -> Case {
    let shape = draw.shape(0, ELEMENTS);
    let [a, b] = [(); 2].map(|()| {
        let shape = draw.narrower(&shape, 0);
        draw.tensor(draw.dtype, &shape, |random| {
            (random.f64() + 0.5) * [-1.0, 1.0][random.usize(..2)]
        })
    });
    let zeros = &a.values * &b.values * 0.0;
    let expected = Zip::from(&(&zeros + &a.values))
        .and(&(&zeros + &b.values))
        .map_collect(|&a, &b| function(a, b));
    Case { operation, inputs: vec![a.tensor, b.tensor], expected, slack: 1e-6 }
}

/// A function of each element of all the tensors, which broadcast.
pub fn zipped(given: &[Given], function: impl Fn(&[f64]) -> f64) -> Array {
    let zeros =
        given.iter().fold(Array::zeros(vec![]), |all, it| all + Array::zeros(it.values.dim()));
    let all = Vec::from_iter(given.iter().map(|it| &zeros + &it.values));
    Array::from_shape_fn(zeros.dim(), |at| function(&Vec::from_iter(all.iter().map(|it| it[&at]))))
}

pub fn variadic(draw: &mut Draw, operation: Operation, function: fn(f64, f64) -> f64) -> Case {
    let shape = draw.shape(0, ELEMENTS);
    let given = Vec::from_iter((0..draw.pick(&[1, 2, 2, 3, 7])).map(|_| {
        let shape = draw.narrower(&shape, 0);
        draw.floats(&shape)
    }));
    let expected = zipped(&given, |values| values.iter().copied().reduce(function).unwrap());
    Case {
        operation,
        inputs: given.into_iter().map(|it| it.tensor).collect(),
        expected,
        slack: 0.0,
    }
}

pub fn cast(draw: &mut Draw, operation: Operation) -> Case {
    let (shape, other) =
        (draw.shape(0, ELEMENTS), draw.pick(&[DType::F32, DType::F16, DType::I32, DType::I8]));
    let [from, to] = if draw.random.bool() { [draw.dtype, other] } else { [other, draw.dtype] };
    let x = draw.tensor(from, &shape, |random| f64::from(random.i32(-800..800)) / 8.0);
    let number = (0..32).find(|&number| DType::from_onnx(number) == Some(to)).unwrap();
    let operation = match draw.random.bool() {
        true => operation.option("to", number),
        false => operation.option("to", to.names()[0]),
    };
    Case {
        operation,
        expected: x.values.mapv(|x| round(to, x)),
        inputs: vec![x.tensor],
        slack: 0.0,
    }
}

pub fn transpose(draw: &mut Draw, mut operation: Operation) -> Case {
    let (shape, dtype) =
        (draw.shape(1, ELEMENTS), draw.pick(&[draw.dtype, draw.dtype, DType::I32, DType::I8]));
    let reach = if dtype == DType::I32 { 2e9 } else { 100.0 };
    let (x, mut axes) = (
        draw.tensor(dtype, &shape, |random| random.f64() * reach),
        Vec::from_iter((0..shape.len()).rev()),
    );
    if !draw.one_in(4) {
        draw.random.shuffle(&mut axes);
        operation = operation.option("perm", &axes[..]);
    }
    Case { operation, expected: x.values.permuted_axes(axes), inputs: vec![x.tensor], slack: 0.0 }
}

pub fn concat(draw: &mut Draw, operation: Operation) -> Case {
    let mut shape = draw.shape(1, ELEMENTS / 4);
    let axis = draw.random.usize(..shape.len());
    let parts = Vec::from_iter((0..draw.random.usize(1..=3)).map(|_| {
        let part = draw.floats(&shape);
        shape[axis] = draw.pick(&[0, 1, shape[axis]]);
        part
    }));
    let views = Vec::from_iter(parts.iter().map(|part| part.values.view()));
    let expected = ndarray::concatenate(Axis(axis), &views).unwrap();
    let operation = operation.option("axis", signed(draw, axis, shape.len()));
    Case {
        operation,
        inputs: parts.into_iter().map(|part| part.tensor).collect(),
        expected,
        slack: 0.0,
    }
}

pub fn gather(draw: &mut Draw, operation: Operation) -> Case {
    let shape = draw.shape(1, ELEMENTS / 4);
    let (data, axis) = (draw.floats(&shape), draw.random.usize(..shape.len()));
    let many = [draw.size(ELEMENTS * shape[axis] / data.values.len())];
    let (extent, picks) =
        (shape[axis] as i32, draw.pick(&[&[][..], &[1], &[5], &[2, 3], &many, &many]));
    let indices = draw.tensor(DType::I32, picks, |random| random.i32(-extent..extent).into());
    let places = Vec::from_iter(
        indices.values.iter().map(|&index| (index as i32).rem_euclid(extent) as usize),
    );
    let expected = reshaped(
        &data.values.select(Axis(axis), &places),
        &[&shape[..axis], picks, &shape[axis + 1..]].concat(),
    );
    let operation = operation.option("axis", signed(draw, axis, shape.len()));
    Case { operation, inputs: vec![data.tensor, indices.tensor], expected, slack: 0.0 }
}

pub fn reduce(draw: &mut Draw, operation: Operation, function: fn(ArrayView1<f64>) -> f64) -> Case {
    let mut shape = draw.shape(1, 3 * ELEMENTS);
    shape[0] *= usize::from(!draw.one_in(15));
    let x = draw.floats(&shape);
    let (axes, keeps) =
        (Vec::from_iter((0..shape.len()).filter(|_| draw.random.bool())), draw.random.bool());
    let given = Vec::from_iter(axes.iter().map(|&axis| signed(draw, axis, shape.len())));
    let mut expected = x.values;
    for axis in (0..shape.len()).rev().filter(|axis| axes.is_empty() || axes.contains(axis)) {
        expected = expected.map_axis(Axis(axis), function);
        expected = if keeps { expected.insert_axis(Axis(axis)) } else { expected };
    }
    let terms = x.tensor.desc().elements() / expected.len().max(1);
    let operation = operation.option("axes", &given[..]).option("keepdims", keeps);
    Case { operation, inputs: vec![x.tensor], expected, slack: 3e-6 * (terms as f64).sqrt() }
}
