//! The CPU reference. It shares nothing with the simulator: the product is ndarray's, in `f64`,
//! and the steps are their textbook definitions.
//!
//! It answers two questions. Does the kernel do what its recipe says? For that there is no fixed
//! tolerance: each element carries a bound on what `f32` arithmetic can lose on the way to it, and
//! the result must lie within that, plus its own one rounding. And how far is the result from exact
//! arithmetic on the inputs as they were given? That is measured, and not judged.

mod block;
mod bounded;
mod element;
mod exact;
mod operands;
mod own;
mod products;
mod scales;
mod stored;
mod tallies;

use std::fmt;
use std::ops::Range;

use ndarray::{ArcArray, ArrayD, IxDyn};
use rayon::prelude::*;
use serde::Serialize;

use self::block::{Block, Rounded};
use self::operands::OperandTallies;
use self::tallies::ResultTallies;
use super::Workload;

/// The edge of the blocks that each thread works on.
const BLOCK: usize = 512;
/// The height of a block whose rows must be whole.
const WHOLE_ROWS: usize = 64;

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

/// The first element of an output that differs from the reference by more than rounding explains.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The tensor that it is in: `c`, or `c_scale`.
    pub output: &'static str,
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
        let Self { output, matrix, row, col, got, wanted, tolerance } = self;
        let of = matrix.map_or_else(String::new, |matrix| format!(" of product {matrix}"));
        let element =
            if *output == "c" { format!("C[{row}, {col}]") } else { format!("{output}[{row}]") };
        write!(f, "{element}{of} is {got}, and should be {wanted} ± {tolerance:.1e}")
    }
}

impl Comparison {
    pub(super) fn plus(self, other: Self) -> Self {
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
    results: &[ArrayD<f64>],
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

    let products = products::of(workload, &stored, results);
    let of_given = rounded.any.then(|| products::of(workload, given, results));
    let exact = of_given.as_ref().unwrap_or(&products);
    let mut blocks = Vec::new();
    for (index, product) in products.iter().enumerate() {
        let (matrix, n) = ((products.len() > 1).then_some(index), product.result.ncols());
        let [height, width] = if product.scales.is_some() || recipe.reference().is_some() {
            [WHOLE_ROWS, n]
        } else {
            [BLOCK; 2]
        };
        for rows in parts(product.rows.clone(), height) {
            blocks.extend(parts(0..n, width).map(|cols| Block {
                matrix,
                rows: rows.clone(),
                cols,
            }));
        }
    }
    let compare = |block: Block| {
        let index = block.matrix.unwrap_or(0);
        block.compare(workload, [&products[index], &exact[index]], rounded)
    };
    let all = blocks.into_par_iter().map(compare).reduce(Comparison::default, Comparison::plus);
    Comparison { operands, ..all }
}

fn parts(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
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
        let mut result = [a.dot(&b).into_dyn()];
        let inputs = vec![("a", a.into_dyn().into_shared()), ("b", b.into_dyn().into_shared())];
        assert!(compare(&workload, inputs.clone(), None, &result).mismatch.is_none());
        result[0][[1, 2]] += 0.125;
        let mismatch = compare(&workload, inputs, None, &result).mismatch.unwrap();
        assert_eq!((mismatch.row, mismatch.col), (1, 2));
    }
}
