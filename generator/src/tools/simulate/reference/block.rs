//! Compares one block of C with the reference.

use std::ops::Range;

use catlass_base::epilogue::{ROW_SCALES, Step};
use ndarray::{Array1, Array2, ArrayView2, CowArray, Ix2, Slice, s};

use super::bounded::{Bounded, UNDERFLOW};
use super::element::{Arithmetic, Element, Sum, Term};
use super::products::Product;
use super::scales::Largest;
use super::stored::distance;
use super::{Comparison, Mismatch, own};
use crate::tools::simulate::Workload;

/// Rows and columns of one product's C.
pub(super) struct Block {
    /// The product's index, if there are several.
    pub matrix: Option<usize>,
    pub rows: Range<usize>,
    /// All of them, if rows are quantised or have a reference.
    pub cols: Range<usize>,
}

/// Which inputs the kernel has with other values than exact arithmetic does.
#[derive(Clone, Copy)]
pub(super) struct Rounded {
    pub operands: bool,
    pub any: bool,
}

/// The sums of a block's rows with evenly spaced columns of B.
struct Sums<'a> {
    /// The first of those columns, and the step to the next.
    start: usize,
    step: usize,
    b: ArrayView2<'a, f64>,
    b_squares: Array1<f64>,
    values: Array2<f64>,
}

/// What a block's elements are computed from: one set of sums, or with `swiglu` two.
struct Terms<'a> {
    a: CowArray<'a, f64, Ix2>,
    a_squares: Vec<f64>,
    sums: Vec<Sums<'a>>,
}

impl<'a> Terms<'a> {
    fn of(product: &'a Product, Block { rows, cols, .. }: &Block, pairing: Option<&Step>) -> Self {
        let a = product.a(rows.clone());
        let (starts, step) = match pairing {
            None => (vec![cols.start], 1),
            Some(Step::Swiglu) => (vec![cols.start, cols.start + product.b.ncols() / 2], 1),
            Some(_) => (vec![2 * cols.start, 2 * cols.start + 1], 2),
        };
        let sums = |start: usize| {
            let columns = Slice::from(start..=start + step * (cols.len() - 1));
            let b = product.b.slice(s![.., columns.step_by(step as isize)]);
            let b_squares = (b.rows().into_iter())
                .fold(Array1::zeros(b.ncols()), |sums, row| sums + row.mapv(|x| x * x));
            Sums { start, step, b, b_squares, values: a.dot(&b) }
        };
        let sums = starts.into_iter().map(sums).collect();
        Self { a_squares: a.rows().into_iter().map(|row| row.dot(&row)).collect(), a, sums }
    }

    /// Visits the element at `[i, j]` in the block, which is column `col` of C. `input` gives an input
    /// by its name and its column.
    fn with_element<T>(
        &self,
        [i, j, col]: [usize; 3],
        input: impl Fn(&str, usize) -> f64,
        visit: impl FnOnce(&Element) -> T,
    ) -> T {
        let sum = |sums: &Sums<'a>| Sum {
            value: sums.values[(i, j)],
            bound: f64::sqrt(self.a_squares[i] * sums.b_squares[j]),
            factors: [self.a.row(i), sums.b.index_axis_move(ndarray::Axis(1), j).reborrow()],
        };
        let (first, second) = (&self.sums[0], self.sums.get(1));
        let column = |sums: &Sums| sums.start + j * sums.step;
        let beside_first = |name: &str| input(name, column(first));
        let beside_second = |name: &str| input(name, second.map_or(col, column));
        let beside_c = |name: &str| input(name, col);
        visit(&Element {
            first: Term { sum: sum(first), input: &beside_first },
            gated: second.map(|up| (Term { sum: sum(up), input: &beside_second }, &beside_c as _)),
        })
    }
}

impl Block {
    /// `exact` has the inputs as they were given.
    pub fn compare(
        &self,
        workload: &Workload,
        [product, exact]: [&Product; 2],
        rounded: Rounded,
    ) -> Comparison {
        let recipe = workload.recipe;
        let (arithmetic, pairing) = (Arithmetic::of(recipe), recipe.pairing());
        let terms = Terms::of(product, self, pairing);
        let exact_terms = rounded.operands.then(|| Terms::of(exact, self, pairing));
        let exact_terms = exact_terms.as_ref().unwrap_or(&terms);
        let (mut comparison, stored) = (Comparison::default(), arithmetic.stored);
        let mismatch = |output, [row, col]: [usize; 2], [got, wanted, tolerance]: [f64; 3]| {
            Some(Mismatch { output, matrix: self.matrix, row, col, got, wanted, tolerance })
        };

        for (i, row) in self.rows.clone().enumerate() {
            let input_of = |product: &Product, name: &str, col| {
                workload.scalar(name).map_or_else(|| product.input(name, row, col), f64::from)
            };
            let input = |name: &str, col| input_of(product, name, col);
            let places = self.cols.clone().enumerate().map(|(j, col)| [i, j, col]);
            let scale = product.scales.map(|scales| scales[(row, 0)]);
            if let Some(scale) = scale {
                let row_values = places
                    .clone()
                    .map(|at| terms.with_element(at, input, |it| arithmetic.usual(it)));
                let largest = Largest::of(row_values, product.b.nrows());
                if let Err([wanted, tolerance]) = largest.judge(scale, stored.range.highest) {
                    comparison.mismatch =
                        mismatch(ROW_SCALES, [row, 0], [scale, wanted, tolerance]);
                    return comparison;
                }
            }
            // A row of zeros stays one.
            let divisor = scale.map(|it| if it < UNDERFLOW { UNDERFLOW } else { it });
            let exactly = |element: &Element| arithmetic.exact(element) / divisor.unwrap_or(1.0);

            let by_reference = recipe.reference().map(|reference| {
                let row_of = |terms: &Terms, product, value: &dyn Fn(&Element) -> Bounded| {
                    let input = |name: &str, col| input_of(product, name, col);
                    let xs = Vec::from_iter(
                        places.clone().map(|at| terms.with_element(at, input, value)),
                    );
                    own::row(
                        &reference.formula,
                        recipe.tolerance.into(),
                        (&xs, terms.a.row(i)),
                        input,
                    )
                };
                [
                    row_of(&terms, product, &|it| arithmetic.usual(it)),
                    row_of(exact_terms, exact, &|it| Bounded::exact(exactly(it))),
                ]
            });

            for at @ [_, j, col] in places {
                let got = product.result[(row, col)];
                let verdict = match &by_reference {
                    Some([wanted, _]) if stored.agrees(got, wanted[j]) => Ok(wanted[j]),
                    Some([wanted, _]) => Err(wanted[j]),
                    None => terms.with_element(at, input, |it| arithmetic.judge(got, it, divisor)),
                };
                let (Ok(wanted) | Err(wanted)) = verdict;
                let difference = (got - stored.limited(wanted.value)).abs();
                if difference.is_finite() {
                    comparison.max_error = comparison.max_error.max(difference);
                }
                if verdict.is_err() {
                    let figures = [got, stored.limited(wanted.value), stored.tolerance(wanted)];
                    comparison.mismatch = mismatch("c", [row, col], figures);
                    // Walking every sum of a wrong result would take minutes.
                    return comparison;
                }

                let unlimited = match wanted.has_left_range() && by_reference.is_none() {
                    true => terms.with_element(at, input, exactly),
                    false => wanted.value,
                };
                let as_given = match &by_reference {
                    Some([_, as_given]) => as_given[j].value,
                    None if rounded.any => exact_terms.with_element(
                        at,
                        |name, col| input_of(exact, name, col),
                        exactly,
                    ),
                    None => unlimited,
                };
                comparison.end_to_end_error =
                    comparison.end_to_end_error.max(distance(got, as_given));
                if as_given.is_finite() {
                    comparison.largest_value = comparison.largest_value.max(as_given.abs());
                }
                comparison.results.record(got, wanted, unlimited, stored);
            }
        }
        comparison
    }
}
