//! The textbook attention in `f64`, with a bound on what the kernel's roundings can lose.

use ndarray::{Array1, ArrayD, ArrayView1, ArrayView2, s};
use rayon::prelude::*;

use super::Sequences;
use crate::tools::simulate::Workload;
use crate::tools::simulate::range::Range;
use crate::tools::simulate::reference::{Comparison, Mismatch, Values};

/// The most that one rounding to f32 changes a value by, as a share of it.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

/// The queries that a thread takes at once.
const ROWS: usize = 64;

/// One head's rows of the output, and how far from each the kernel's f32 may be.
struct Rows {
    values: ndarray::Array2<f64>,
    errors: ndarray::Array2<f64>,
}

/// `stored` has q, k and v as the device holds them, and `given` as they were before their casts.
pub(in crate::tools::simulate) fn compare(
    workload: &Workload,
    sequences: Sequences,
    stored: &[(&str, Values)],
    given: Option<&[(&str, Values)]>,
    result: &ArrayD<f64>,
) -> Comparison {
    let Sequences { batch, heads, kv_heads, queries, .. } = sequences;
    let range = Range::of(workload.recipe.dtypes[2]);
    let given = given.filter(|given| {
        given.iter().zip(stored).any(|(ours, theirs)| ours.1.as_ptr() != theirs.1.as_ptr())
    });
    let compare = |(matrix, first): (usize, usize)| {
        let (sequence, head, rows) =
            (matrix / heads, matrix % heads, first..queries.min(first + ROWS));
        let of = |inputs: &[(&str, Values)]| {
            let [k, v] = [1, 2].map(|index| {
                inputs[index].1.slice(s![sequence, head / (heads / kv_heads), .., ..])
            });
            attend(
                workload,
                sequences,
                first,
                [inputs[0].1.slice(s![sequence, head, rows.clone(), ..]), k, v],
            )
        };
        let (Rows { values, errors }, exact) = (of(stored), given.map(|given| of(given).values));
        let (result, mut found) =
            (result.slice(s![sequence, head, rows.clone(), ..]), Comparison::default());
        for ((at @ (row, col), &wanted), (&got, &error)) in
            values.indexed_iter().zip(result.iter().zip(&errors))
        {
            let tolerance = error + range.rounding(wanted.abs() + error);
            // Beside an input that is not finite, or past the type's range, any result is taken.
            if !range.contains(wanted.abs() + tolerance) {
                continue;
            } else if got.is_nan() || (got - wanted).abs() > tolerance {
                let matrix = (batch * heads > 1).then_some(matrix);
                found.mismatch = Some(Mismatch {
                    output: "c",
                    matrix,
                    row: first + row,
                    col,
                    got,
                    wanted,
                    tolerance,
                });
                break;
            }
            let exact = exact.as_ref().map_or(wanted, |exact| exact[at]);
            found.max_error = found.max_error.max((got - wanted).abs());
            found.end_to_end_error = found.end_to_end_error.max((got - exact).abs());
            found.largest_value = found.largest_value.max(exact.abs());
        }
        found
    };
    let blocks = (0..batch * heads)
        .flat_map(|matrix| (0..queries).step_by(ROWS).map(move |first| (matrix, first)));
    Vec::from_iter(blocks)
        .into_par_iter()
        .map(compare)
        .reduce(Comparison::default, Comparison::plus)
}

/// `q` has the queries from number `first` on.
fn attend(
    workload: &Workload,
    sequences: Sequences,
    first: usize,
    [q, k, v]: [ArrayView2<f64>; 3],
) -> Rows {
    let options = &workload.request.options;
    let scale = options.number("scale").map_or((q.ncols() as f64).sqrt().recip(), f64::from);
    let cap = options.number("softcap").filter(|&cap| cap > 0.0).map(f64::from);
    let length = |row: ArrayView1<f64>| row.dot(&row).sqrt();
    let (key_lengths, range) =
        (Array1::from_iter(k.rows().into_iter().map(length)), Range::of(workload.recipe.dtypes[0]));

    let mut weights = q.dot(&k.t());
    let mut slack = weights.clone();
    for (index, (mut weights, mut slack)) in
        weights.rows_mut().into_iter().zip(slack.rows_mut()).enumerate()
    {
        let seen = sequences.seen_by(first + index);
        weights.slice_mut(s![seen..]).fill(0.0);
        slack.fill(0.0);
        let mut weights = weights.slice_mut(s![..seen]);
        weights.mapv_inplace(|sum| cap.map_or(scale * sum, |cap| cap * (scale * sum / cap).tanh()));
        let peak = weights.fold(f64::NEG_INFINITY, |peak, &score| peak.max(score));
        weights.mapv_inplace(|score| (score - peak).exp());
        weights /= weights.sum();

        // An error in a score changes its own weight by that share, and through their sum every other one.
        let largest = scale.abs()
            * length(q.row(index))
            * key_lengths.slice(s![..seen]).fold(0.0, |most: f64, &it| most.max(it));
        let in_score = ROUNDING * ((q.ncols() as f64).sqrt() * 2.0 + 16.0) * (largest + 1.0);
        let share = (2.0 * in_score).exp_m1()
            + range.precision / 2.0
            + ROUNDING * (2.0 * (seen as f64).sqrt() + 16.0);
        slack.slice_mut(s![..seen]).zip_mut_with(&weights, |slack, weight| {
            *slack = share * weight + range.least_step / 2.0
        });
    }
    Rows { values: weights.dot(&v), errors: slack.dot(&v.abs()) }
}
