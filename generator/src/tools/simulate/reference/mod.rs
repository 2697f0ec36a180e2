//! The CPU reference. It shares nothing with the simulator: the product is ndarray's, in `f64`,
//! and the steps are their textbook definitions.
//!
//! It answers two questions. Does the kernel do what its recipe says? For that there is no fixed
//! tolerance: each element carries a bound on what `f32` arithmetic can lose on the way to it, and
//! the result must lie within that, plus its own one rounding. And how far is the result from exact
//! arithmetic on the inputs as they were given? That is measured, and not judged.

mod bounded;
mod element;
mod exact;
mod operands;
mod products;
mod stored;
mod tallies;

use std::fmt;

use ndarray::{ArcArray, Array1, ArrayD, IxDyn, s};
use rayon::prelude::*;
use serde::Serialize;

use self::element::{Arithmetic, Sum};
use self::operands::OperandTallies;
use self::products::Product;
use self::stored::distance;
use self::tallies::ResultTallies;
use super::Workload;

/// The edge of the blocks that each thread works on.
const BLOCK: usize = 512;

/// A copy shares the values until one of them is changed.
pub(super) type Values = ArcArray<f64, IxDyn>;

/// A workload's inputs, by name and in its order.
type Tensors<'a> = [(&'a str, Values)];

#[derive(Debug, Default)]
pub(crate) struct Comparison {
    /// The largest finite difference from what the recipe's arithmetic gives on the stored inputs.
    pub max_error: f64,
    pub mismatch: Option<Mismatch>,
    /// The largest difference from exact arithmetic on the inputs as given, which may be infinite.
    /// Beside a mismatch it means nothing, as the comparison stops there.
    pub end_to_end_error: f64,
    /// The largest finite magnitude that exact arithmetic gives.
    pub largest_value: f64,
    pub(super) operands: OperandTallies,
    pub(super) results: ResultTallies,
}

/// The first element of C that differs from the reference by more than rounding explains.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// Which product of a batch, group or image, if there are several.
    pub matrix: Option<usize>,
    /// The element's row.
    pub row: usize,
    /// The element's column.
    pub col: usize,
    /// The kernel's value.
    pub got: f64,
    /// The reference's value.
    pub wanted: f64,
    /// The largest difference that rounding explains.
    pub tolerance: f64,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { matrix, row, col, got, wanted, tolerance } = self;
        let of = matrix.map_or_else(String::new, |matrix| format!(" of product {matrix}"));
        write!(f, "C[{row}, {col}]{of} is {got}, and should be {wanted} ± {tolerance:.1e}")
    }
}

impl Comparison {
    fn plus(self, other: Self) -> Self {
        Self {
            max_error: self.max_error.max(other.max_error),
            mismatch: self.mismatch.or(other.mismatch),
            end_to_end_error: self.end_to_end_error.max(other.end_to_end_error),
            largest_value: self.largest_value.max(other.largest_value),
            operands: self.operands,
            results: self.results.plus(other.results),
        }
    }
}

/// `stored` has the inputs as the device holds them, and `given` as they were before their casts.
/// Without `given`, the end-to-end error is against the operands that the cube multiplies.
pub(super) fn compare(
    workload: &Workload,
    mut stored: Vec<(&str, Values)>,
    mut given: Option<Vec<(&str, Values)>>,
    result: &ArrayD<f64>,
) -> Comparison {
    let recipe = workload.recipe;
    let operands = operands::as_multiplied(recipe, &mut stored);
    given.iter_mut().for_each(|given| operands::as_meant(recipe, given));
    let given = given.as_ref().unwrap_or(&stored);
    let differs: Vec<bool> = stored
        .iter()
        .zip(given)
        .map(|((_, ours), (_, theirs))| ours.as_ptr() != theirs.as_ptr())
        .collect();
    let rounded = Rounded { operands: differs[..2].contains(&true), any: differs.contains(&true) };

    let products = products::of(workload, &stored, result);
    let of_given = rounded.any.then(|| products::of(workload, given, result));
    let exact = of_given.as_ref().unwrap_or(&products);
    let mut corners = Vec::new();
    for (index, product) in products.iter().enumerate() {
        let tops = product.rows.clone().step_by(BLOCK);
        corners.extend(tops.flat_map(|top| {
            (0..product.b.ncols()).step_by(BLOCK).map(move |left| (index, [top, left]))
        }));
    }
    let compare = |(index, corner): (usize, _)| {
        let matrix = (products.len() > 1).then_some(index);
        compare_block(workload, [&products[index], &exact[index]], rounded, matrix, corner)
    };
    let all = corners.into_par_iter().map(compare).reduce(Comparison::default, Comparison::plus);
    Comparison { operands, ..all }
}

/// Which inputs the kernel has with other values than exact arithmetic does.
#[derive(Clone, Copy)]
struct Rounded {
    operands: bool,
    any: bool,
}

fn compare_block(
    workload: &Workload,
    [product, exact]: [&Product; 2],
    rounded: Rounded,
    matrix: Option<usize>,
    [top, left]: [usize; 2],
) -> Comparison {
    let (recipe, arithmetic) = (workload.recipe, Arithmetic::of(workload.recipe));
    let rows = top..product.rows.end.min(top + BLOCK);
    let cols = s![.., left..product.b.ncols().min(left + BLOCK)];
    let (a, b) = (product.a(rows.clone()), product.b.slice(cols));
    let a_squares: Vec<f64> = a.rows().into_iter().map(|row| row.dot(&row)).collect();
    let b_squares = b
        .rows()
        .into_iter()
        .fold(Array1::<f64>::zeros(b.ncols()), |sums, row| sums + row.mapv(|x| x * x));
    let exact_sums = rounded.operands.then(|| exact.a(rows).dot(&exact.b.slice(cols)));

    let (mut comparison, stored) = (Comparison::default(), arithmetic.stored);
    for ((i, j), &value) in a.dot(&b).indexed_iter() {
        let (row, col) = (top + i, left + j);
        let input_of = |product: &Product, name: &str| {
            workload.scalar(name).map_or_else(|| product.input(name, row, col), f64::from)
        };
        let (got, input) = (product.result[(row, col)], &|name: &str| input_of(product, name));
        let bound = f64::sqrt(a_squares[i] * b_squares[j]);
        let sum = Sum { value, bound, factors: [a.row(i), b.column(j)] };
        let wanted = arithmetic.judge(got, &sum, input).unwrap_or_else(|missed| {
            let (wanted, tolerance) = (stored.limited(missed.value), stored.tolerance(missed));
            comparison.mismatch.get_or_insert(Mismatch {
                matrix,
                row,
                col,
                got,
                wanted,
                tolerance,
            });
            missed
        });
        let difference = (got - stored.limited(wanted.value)).abs();
        if difference.is_finite() {
            comparison.max_error = comparison.max_error.max(difference);
        }
        if comparison.mismatch.is_some() {
            // Walking every sum of a wrong result would take minutes.
            return comparison;
        }

        let unlimited = if wanted.has_left_range() {
            exact::epilogue(&recipe.epilogue, value, input)
        } else {
            wanted.value
        };
        let as_given = match (rounded.any, &exact_sums) {
            (false, _) => unlimited,
            (true, sums) => {
                let sum = sums.as_ref().map_or(value, |sums| sums[(i, j)]);
                exact::epilogue(&recipe.epilogue, sum, &|name| input_of(exact, name))
            }
        };
        comparison.end_to_end_error = comparison.end_to_end_error.max(distance(got, as_given));
        if as_given.is_finite() {
            comparison.largest_value = comparison.largest_value.max(as_given.abs());
        }
        comparison.results.record(got, wanted, unlimited, stored);
    }
    comparison
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::tools::shape::{Details, Sizes};

    #[test]
    fn one_product_dropped_from_a_long_sum_is_found() {
        let plan =
            crate::check::check_file("recipes/gemm_f32_f32.yaml".as_ref(), None).plan().unwrap();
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
        let inputs = vec![("a", a.into_dyn().into_shared()), ("b", b.into_dyn().into_shared())];
        assert!(compare(&workload, inputs.clone(), None, &result).mismatch.is_none());
        result[[1, 2]] += 0.125;
        let mismatch = compare(&workload, inputs, None, &result).mismatch.unwrap();
        assert_eq!((mismatch.row, mismatch.col), (1, 2));
    }
}
