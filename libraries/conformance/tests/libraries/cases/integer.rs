//! The operators that also take integers. Their results are exact.

use catlass_runtime::boost_comm::Operation;
use catlass_runtime::{DType, TensorDesc};
use ndarray::Axis;

use super::{Case, ELEMENTS, math};
use crate::draw::{Array, Draw, Given};

pub fn case(operator: &str, draw: &mut Draw, operation: Operation) -> Option<Case> {
    let dtype = draw.pick(&[DType::I32, DType::I32, DType::I8]);
    let mut each = |count, function| elementwise(draw, operation.clone(), dtype, count, function);
    Some(match operator {
        "Add" => each(2, |it| it[0] + it[1]),
        "Sub" => each(2, |it| it[0] - it[1]),
        "Mul" => each(2, |it| it[0] * it[1]),
        "Div" => each(2, |it| it[0].checked_div(it[1]).unwrap_or(0)),
        "Max" => each(3, |it| it[0].max(it[1]).max(it[2])),
        "Min" => each(3, |it| it[0].min(it[1]).min(it[2])),
        "Abs" => each(1, |it| it[0].abs()),
        "Neg" => each(1, |it| -it[0]),
        "ReduceSum" => reduce(draw, operation, DType::I32, |a, b| a + b),
        "ReduceMax" => reduce(draw, operation, dtype, i64::max),
        "ReduceMin" => reduce(draw, operation, dtype, i64::min),
        "Cast" if draw.npu.soc().vector_reads(DType::I4) => from_i4(draw, operation),
        _ => return None,
    })
}

fn wrap(dtype: DType, value: i64) -> f64 {
    if dtype == DType::I8 { f64::from(value as i8) } else { f64::from(value as i32) }
}

/// Of every magnitude, and often the extremes.
fn integers(draw: &mut Draw, dtype: DType, shape: &[usize]) -> Given {
    let half = 1_i64 << (dtype.bits() - 1);
    draw.tensor(dtype, shape, |random| match random.usize(..12) {
        0 => -half as f64,
        1 => (half - 1) as f64,
        _ => (random.i64(-half..half) >> random.usize(..dtype.bits())) as f64,
    })
}

fn elementwise(
    draw: &mut Draw,
    operation: Operation,
    dtype: DType,
    count: usize,
    function: fn(&[i64]) -> i64,
) -> Case {
    let shape = draw.shape(0, ELEMENTS);
    let given = Vec::from_iter((0..count).map(|_| {
        let shape = draw.narrower(&shape, 0);
        integers(draw, dtype, &shape)
    }));
    let expected = math::zipped(&given, |values| {
        wrap(dtype, function(&Vec::from_iter(values.iter().map(|&value| value as i64))))
    });
    Case {
        operation,
        inputs: given.into_iter().map(|it| it.tensor).collect(),
        expected,
        slack: 0.0,
    }
}

fn reduce(draw: &mut Draw, operation: Operation, dtype: DType, fold: fn(i64, i64) -> i64) -> Case {
    let shape = draw.shape(1, ELEMENTS);
    let x = integers(draw, dtype, &shape);
    let axes = Vec::from_iter((0..shape.len()).filter(|_| draw.random.bool()));
    let mut expected = x.values;
    for axis in (0..shape.len()).rev().filter(|axis| axes.is_empty() || axes.contains(axis)) {
        expected = expected.map_axis(Axis(axis), |lane| {
            wrap(dtype, lane.iter().map(|&value| value as i64).reduce(fold).unwrap())
        });
    }
    let operation = operation.option("axes", &axes[..]).option("keepdims", false);
    Case { operation, inputs: vec![x.tensor], expected, slack: 0.0 }
}

fn from_i4(draw: &mut Draw, operation: Operation) -> Case {
    let (shape, to) = (draw.shape(0, ELEMENTS), draw.pick(&[draw.dtype, DType::I8, DType::I32]));
    let values = Vec::from_iter((0..shape.iter().product()).map(|_: usize| draw.random.i8(-8..8)));
    let x = draw.npu.upload_as(&values, TensorDesc::new(DType::I4, &shape)).unwrap();
    let expected = Array::from_shape_vec(shape, values.into_iter().map(f64::from).collect());
    let operation = operation.option("to", to);
    Case { operation, inputs: vec![x], expected: expected.unwrap(), slack: 0.0 }
}
