//! Any operator, as plain products of matrices.

use std::ops::Range;

use catlass_runtime::Extent;
use ndarray::{Array2, ArrayD, ArrayView2, ArrayView3, ArrayViewD, Axis, CowArray, Ix2, s};

use super::Tensors;
use crate::check::Input;
use crate::recipe::Op;
use crate::tools::shape::lookup;
use crate::tools::simulate::Workload;

type Matrix<'a> = CowArray<'a, f64, Ix2>;

enum Left<'a> {
    Matrix(ArrayView2<'a, f64>),
    /// Channels × rows × columns, with the filter's sides, the output's width, and the options.
    Image {
        image: ArrayView3<'a, f64>,
        filter: [usize; 2],
        width: usize,
        strides: [usize; 2],
        dilations: [usize; 2],
        pads: [usize; 4],
    },
}

pub(super) struct Product<'a> {
    left: Left<'a>,
    pub b: Matrix<'a>,
    /// The rows of `result` that it gives.
    pub rows: Range<usize>,
    pub result: Matrix<'a>,
    /// The second output of `quantize_rows`, as a column.
    pub scales: Option<ArrayView2<'a, f64>>,
    /// The epilogue's. A vector is one row or one column.
    inputs: Vec<(String, Matrix<'a>)>,
}

impl Product<'_> {
    pub fn a(&self, rows: Range<usize>) -> Matrix<'_> {
        match self.left {
            Left::Matrix(a) => a.slice_move(s![rows, ..]).into(),
            Left::Image { image, filter: [height, taps], width, strides, dilations, pads } => {
                let patch = |(row, k): (usize, usize)| {
                    let pixel = rows.start + row;
                    let y = (pixel / width * strides[0] + k / taps % height * dilations[0])
                        .checked_sub(pads[0])?;
                    let x = (pixel % width * strides[1] + k % taps * dilations[1])
                        .checked_sub(pads[1])?;
                    image.get((k / taps / height, y, x)).copied()
                };
                Array2::from_shape_fn((rows.len(), self.b.nrows()), |at| patch(at).unwrap_or(0.0))
                    .into()
            }
        }
    }

    /// An input's value beside an element of C.
    pub fn input(&self, name: &str, row: usize, col: usize) -> f64 {
        lookup(&self.inputs, name).map_or(f64::NAN, |values| {
            values[(row.min(values.nrows() - 1), col.min(values.ncols() - 1))]
        })
    }
}

pub(super) fn of<'a>(
    workload: &Workload,
    inputs: &'a Tensors,
    results: &'a [ArrayD<f64>],
) -> Vec<Product<'a>> {
    let result = &results[0];
    let (recipe, a, b, c) = (workload.recipe, &inputs[0].1, &inputs[1].1, result.shape());
    let groups: Vec<Range<usize>> = workload.groups().collect();
    let channel_groups = workload.request.options.size("group").unwrap_or(1);
    let stack = match recipe.op {
        _ if result.is_empty() => return Vec::new(),
        Op::Gemm | Op::Attention(_) => c[..c.len() - 2].to_vec(),
        Op::Grouped(_) => vec![groups.len()],
        Op::Conv2d => vec![c[0], channel_groups],
    };
    let m = if recipe.op == Op::Conv2d { c[2] * c[3] } else { c[c.len() - 2] };

    let product = |index: usize| {
        let pick = |values: ArrayViewD<'a, f64>| pick(values, &stack, index);
        let (image, group) = (index / channel_groups, index % channel_groups);
        let of_group = |mut values: ArrayViewD<'a, f64>, axis: usize| {
            let size = values.shape()[axis] / channel_groups;
            values.slice_axis_inplace(Axis(axis), (group * size..(group + 1) * size).into());
            values
        };
        let like_c = |values: ArrayViewD<'a, f64>| match recipe.op {
            Op::Conv2d => columns(of_group(values.index_axis_move(Axis(0), image), 0)),
            _ => pick(values).into(),
        };
        let input = |Input { name, extent, .. }| {
            let (_, values) = inputs.iter().find(|(known, _)| *known == name)?;
            let matrix = match (extent, values.shape()) {
                (Extent::Matrix, _) => like_c(values.view()),
                (_, shape) if channel_groups > 1 => {
                    let last = shape.len() - 1;
                    let is_per_row = extent == Extent::PerRow;
                    let values =
                        if is_per_row { values.view() } else { of_group(values.view(), last) };
                    let length = if is_per_row { m } else { values.shape()[last] };
                    let all = Vec::from_iter(values.iter().copied());
                    let own = &all[image * length % all.len()..][..length];
                    let [rows, cols] = extent.dims(length, length);
                    Array2::from_shape_vec((rows, cols), own.to_vec()).ok()?.into()
                }
                (Extent::PerRow, &[.., rows, 1]) if rows == m => pick(values.view()).into(),
                (Extent::PerRow, shape) => {
                    pick(values.view().insert_axis(Axis(shape.len()))).into()
                }
                (Extent::PerColumn, [.., 1, _]) => pick(values.view()).into(),
                (Extent::PerColumn, shape) => {
                    pick(values.view().insert_axis(Axis(shape.len() - 1))).into()
                }
            };
            Some((name.to_owned(), matrix))
        };
        let (left, b, rows) = match recipe.op {
            Op::Grouped(cut) if cut.along_k => {
                let k = groups[index].clone();
                (
                    Left::Matrix(pick(a.view()).slice_move(s![.., k.clone()])),
                    pick(b.view()).slice_move(s![k, ..]).into(),
                    0..m,
                )
            }
            Op::Attention(_) => unreachable!("attention has a reference of its own"),
            Op::Gemm | Op::Grouped(_) => (
                Left::Matrix(pick(a.view())),
                pick(b.view()).into(),
                groups.get(index).cloned().unwrap_or(0..m),
            ),
            Op::Conv2d => {
                let options = &workload.request.options;
                let [strides, dilations] =
                    ["strides", "dilations"].map(|name| options.sizes(name, 1).unwrap_or_default());
                let (depth, filter) = (b.shape()[1], [b.shape()[2], b.shape()[3]]);
                let image = a.slice(s![image, group * depth..(group + 1) * depth, .., ..]);
                let pads = options.sizes("pads", 0).unwrap_or_default();
                (
                    Left::Image { image, filter, width: c[3], strides, dilations, pads },
                    columns(of_group(b.view(), 0)),
                    0..m,
                )
            }
        };
        let inputs = Input::of(recipe, &recipe.epilogue).into_iter().filter_map(input).collect();
        let scales = results.get(1).map(|it| pick(it.view().insert_axis(Axis(it.ndim()))));
        Product { left, b, rows, result: like_c(result.view()), scales, inputs }
    };
    (0..stack.iter().product()).map(product).collect()
}

/// One matrix of a stack that `values` broadcasts to.
fn pick<'a>(
    mut values: ArrayViewD<'a, f64>,
    stack: &[usize],
    mut index: usize,
) -> ArrayView2<'a, f64> {
    for (axis, extent) in (0..values.ndim() - 2).rev().zip(stack.iter().rev()) {
        let at = (index % extent).min(values.shape()[axis] - 1);
        (values, index) = (values.index_axis_move(Axis(axis), at), index / extent);
    }
    values.into_dimensionality().expect("the launch has checked the shapes")
}

/// A column for each index of the first axis.
fn columns(values: ArrayViewD<f64>) -> Matrix {
    let shape = (values.shape()[0], values.len() / values.shape()[0]);
    let rows = match values.clone().into_shape_with_order(shape) {
        Ok(rows) => Matrix::from(rows),
        Err(_) => Array2::from_shape_vec(shape, values.iter().copied().collect())
            .expect("the shape has every element")
            .into(),
    };
    rows.reversed_axes()
}
