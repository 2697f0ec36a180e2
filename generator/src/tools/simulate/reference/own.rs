//! One row of C by a recipe's own `reference`.

use catlass_base::epilogue::{Binary, Fold, Formula};
use ndarray::ArrayView1;

use super::bounded::Bounded;

/// `xs` is the row after the other steps, and `a` the same row of A. `input` gives an input by its
/// name and its column.
pub(super) fn row(
    formula: &Formula,
    tolerance: f64,
    (xs, a): (&[Bounded], ArrayView1<f64>),
    input: impl Fn(&str, usize) -> f64,
) -> Vec<Bounded> {
    let along = |formula: &Formula, values: &[Bounded], folds: &[_]| {
        let at =
            |(col, x): (usize, &Bounded)| x.after_formula(formula, &|it| input(it, col), folds);
        Vec::from_iter(values.iter().enumerate().map(at))
    };
    let (a, mut folds) = (Vec::from_iter(a.iter().copied().map(Bounded::exact)), Vec::new());
    for (node, fold, term) in formula.folds() {
        let terms = along(term, if term.runs_along_a() { &a } else { xs }, &folds);
        folds.push((node, folded(fold, &terms)));
    }
    let values = along(formula, xs, &folds);
    let magnitudes = values.iter().map(|it| it.value.abs()).filter(|it| it.is_finite());
    let slack = tolerance * magnitudes.fold(0.0, f64::max);
    values.into_iter().map(|it| Bounded { error: it.error + slack, ..it }).collect()
}

fn folded(fold: Fold, terms: &[Bounded]) -> Bounded {
    let reduced = |function, empty| in_halves(function, terms).unwrap_or(Bounded::exact(empty));
    match fold {
        Fold::Sum => reduced(Binary::Add, 0.0),
        Fold::Mean => {
            reduced(Binary::Add, 0.0).binary(Binary::Div, Bounded::exact(terms.len() as f64))
        }
        Fold::Max => reduced(Binary::Max, f64::NEG_INFINITY),
    }
}

/// As a vector unit folds, so that the bound on the error grows with the logarithm of the length.
fn in_halves(function: Binary, terms: &[Bounded]) -> Option<Bounded> {
    match terms.split_at(terms.len() / 2) {
        ([], only) => only.first().copied(),
        (left, right) => {
            Some(in_halves(function, left)?.binary(function, in_halves(function, right)?))
        }
    }
}
