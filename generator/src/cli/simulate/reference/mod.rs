//! The CPU reference. It shares nothing with the simulator: the product is ndarray's, in `f64`,
//! and the steps are their textbook definitions.
//!
//! There is no fixed tolerance. Each element carries a bound on what `f32` arithmetic can lose on
//! the way to it, and the result must lie within that, plus its own one rounding.

mod bounded;
mod products;

use std::fmt;

use catlass_runtime::{DType, Step};
use ndarray::{ArrayD, ArrayView1, s};
use rayon::prelude::*;
use serde::Serialize;

use self::bounded::{Bounded, Output, ROUNDING, UNDERFLOW};
use self::products::Product;
use super::Workload;
use crate::check::Input;

/// The edge of the blocks that each thread works on.
const BLOCK: usize = 512;

#[derive(Debug, Default)]
pub(crate) struct Comparison {
    /// The largest finite difference.
    pub max_error: f64,
    pub mismatch: Option<Mismatch>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Mismatch {
    /// Which product of a batch, group or image, if there are several.
    matrix: Option<usize>,
    row: usize,
    col: usize,
    got: f64,
    wanted: f64,
    tolerance: f64,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { matrix, row, col, got, wanted, tolerance } = self;
        let of = matrix.map_or_else(String::new, |matrix| format!(" of product {matrix}"));
        write!(f, "C[{row}, {col}]{of} is {got}, and should be {wanted} ± {tolerance:.1e}")
    }
}

/// `inputs` are the workload's, with the values that the device has.
pub(super) fn compare(
    workload: &Workload,
    mut inputs: Vec<(&str, ArrayD<f64>)>,
    result: &ArrayD<f64>,
) -> Comparison {
    products::prepare_operands(workload, &mut inputs);
    let products = products::of(workload, &inputs, result);
    let mut corners = Vec::new();
    for (index, product) in products.iter().enumerate() {
        let tops = product.rows.clone().step_by(BLOCK);
        corners.extend(tops.flat_map(|top| {
            (0..product.b.ncols()).step_by(BLOCK).map(move |left| (index, top, left))
        }));
    }
    let compare = |(index, top, left): (usize, _, _)| {
        compare_block(workload, &products[index], (products.len() > 1).then_some(index), top, left)
    };
    corners.into_par_iter().map(compare).reduce(Comparison::default, |a, b| Comparison {
        max_error: a.max_error.max(b.max_error),
        mismatch: a.mismatch.or(b.mismatch),
    })
}

fn compare_block(
    workload: &Workload,
    product: &Product,
    matrix: Option<usize>,
    top: usize,
    left: usize,
) -> Comparison {
    let recipe = workload.recipe;
    let a = product.a(top..product.rows.end.min(top + BLOCK));
    let b = product.b.slice(s![.., left..product.b.ncols().min(left + BLOCK)]);
    let a_squares: Vec<f64> = a.rows().into_iter().map(|row| row.dot(&row)).collect();
    let b_squares = b
        .rows()
        .into_iter()
        .fold(ndarray::Array1::<f64>::zeros(b.ncols()), |sums, row| sums + row.mapv(|x| x * x));

    // Integers stay exact through a bias of their own type, and through ReLU.
    let are_integers = recipe.dtypes[0].is_integer();
    let has_integer_bias = Input::of(recipe, &recipe.epilogue)
        .iter()
        .any(|input| (input.name, input.dtype) == ("bias", DType::I32));
    let is_exact = |step: &&Step| {
        are_integers && (**step == Step::Relu || (**step == Step::Bias && has_integer_bias))
    };
    let exact_steps = recipe.steps().take_while(is_exact).count();

    let mut comparison = Comparison::default();
    let (k, output) =
        (a.ncols() as f64, Output { dtype: recipe.dtypes[2], saturates: recipe.saturates });
    let starts_at_bias = recipe.steps().next() == Some(&Step::Bias);
    for ((i, j), &value) in a.dot(&b).indexed_iter() {
        let (row, col) = (top + i, left + j);
        let input = |name: &str| {
            workload.scalar(name).map_or_else(|| product.input(name, row, col), f64::from)
        };
        let finish = |error: f64| {
            let mut x = Bounded::new(
                value,
                if are_integers { 0.0 } else { error + k * UNDERFLOW * ROUNDING },
            );
            for (index, step) in recipe.epilogue.iter().enumerate() {
                if are_integers && index == exact_steps {
                    x = x.rounded();
                }
                x = x.after(step, &input);
                x.error *= f64::from(index >= exact_steps);
            }
            if recipe.dtypes[2] == DType::I32 { x } else { x.rounded() }
        };

        // Roundings usually cancel, and grow as √k. Only where that bound fails is it worth
        // walking the sum for the strict one.
        let (got, start) =
            (product.result[(row, col)], if starts_at_bias { input("bias").abs() } else { 0.0 });
        let largest_sum = f64::sqrt(a_squares[i] * b_squares[j]) + start;
        let mut wanted = finish(ROUNDING * k.sqrt() * largest_sum);
        if !output.agrees(got, wanted) {
            wanted = finish(ROUNDING * total_of_partial_sums(a.row(i), b.column(j), start));
            if !output.agrees(got, wanted) {
                let tolerance = output.tolerance(wanted);
                comparison.mismatch =
                    Some(Mismatch { matrix, row, col, got, wanted: wanted.value, tolerance });
                return comparison;
            }
        }
        let difference = (got - output.limited(wanted.value)).abs();
        comparison.max_error =
            comparison.max_error.max(if difference.is_finite() { difference } else { 0.0 });
    }
    comparison
}

/// Each addition rounds its own result, so this times [`ROUNDING`] bounds a sum's error, to first order.
fn total_of_partial_sums(a: ArrayView1<f64>, b: ArrayView1<f64>, start: f64) -> f64 {
    let partial_sums = a.iter().zip(b).scan(0.0, |sum: &mut f64, (&a, &b)| {
        *sum += a * b;
        Some(sum.abs() + start)
    });
    partial_sums.sum()
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::cli::shape::{Details, Sizes};

    #[test]
    fn one_product_dropped_from_a_long_sum_is_found() {
        let plan =
            crate::check::check_file("recipes/gemm_f32_f32.yaml".as_ref(), None).resolved.unwrap();
        let workload = Workload::new(
            &plan.config.recipe,
            Some(&Sizes(vec![2, 3, 8192])),
            &Details::default(),
            &mut [],
            &[],
        )
        .unwrap();
        let a = Array2::from_shape_fn((2, 8192), |(_, k)| if k % 3 == 0 { 1.0 } else { -0.5 });
        let b = Array2::from_elem((8192, 3), 0.25);
        let mut result = a.dot(&b).into_dyn();
        let inputs = vec![("a", a.into_dyn()), ("b", b.into_dyn())];
        assert!(compare(&workload, inputs.clone(), &result).mismatch.is_none());
        result[[1, 2]] += 0.125;
        let mismatch = compare(&workload, inputs, &result).mismatch.unwrap();
        assert_eq!((mismatch.row, mismatch.col), (1, 2));
    }
}
