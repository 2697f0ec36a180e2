//! Fits the parameters to all rows, and estimates the fit's error by cross-validation.

use std::collections::BTreeSet;
use std::path::Path;

use catlass_runtime::calibration::{self, Parameter};
use catlass_runtime::{Soc, text};
use rayon::prelude::*;

use super::fit::Fitter;
use super::{ErrorSummary, Measurement};
use crate::tools::error::ensure;
use crate::tools::{Event, Result, Session};

/// The fewest different measurements for a fit. With fewer, cross-validation would leave too few to
/// fit.
const LEAST_KERNELS: usize = 8;

/// The parts that rows are left out in, when they name no groups; and the most when they do.
const FOLDS: usize = 5;
const MOST_FOLDS: usize = 24;

pub(super) struct Fit {
    /// Each parameter as it was, as it is now, and whether any row depends on it.
    pub parameters: Vec<(Parameter, Parameter, bool)>,
    /// Each row's time by the fit to all rows, and by a fit that left the row out.
    pub fitted: Vec<f64>,
    pub held_out: Vec<f64>,
    /// The text of the SoC file.
    pub file: String,
}

pub(super) fn simulate(rows: &[Measurement], parameters: &[Parameter]) -> Result<Vec<f64>> {
    // In order, so that the first bad row is the one that is reported.
    let times: Vec<_> =
        rows.par_iter().with_max_len(1).map(|row| row.simulate(parameters)).collect();
    times.into_iter().collect()
}

/// For each row, the number of the fit that leaves it out. Repeats of one measurement go together.
pub(super) fn folds(rows: &[Measurement]) -> Result<Vec<usize>> {
    let architectures: BTreeSet<&str> = rows.iter().map(|row| row.soc.architecture()).collect();
    ensure!(
        architectures.len() == 1,
        "one SoC file is for one architecture, and these rows are of {}; fit each on its own",
        text::list(architectures)
    );
    let number = |keys: Vec<String>| {
        let distinct: BTreeSet<&String> = keys.iter().collect();
        let distinct = Vec::from_iter(distinct);
        (
            distinct.len(),
            keys.iter().map(|key| distinct.partition_point(|other| *other < key)).collect(),
        )
    };
    let kernel = |row: &Measurement| format!("{} {:?}", row.identity(), row.conditions);
    let (kernels, by_kernel): (usize, Vec<usize>) = number(rows.iter().map(kernel).collect());
    ensure!(
        kernels >= LEAST_KERNELS,
        "too few rows: a fit needs {LEAST_KERNELS} different measurements, and there are {kernels}; `--report` compares any number"
    );
    let (groups, by_group) =
        number(rows.iter().map(|row| row.group.clone().unwrap_or_default()).collect());
    let (numbers, most) = if groups > 1 { (by_group, MOST_FOLDS) } else { (by_kernel, FOLDS) };
    Ok(numbers.into_iter().map(|number| number % most).collect())
}

/// The chip of the most rows. The others of its architecture share its parameters.
fn main_chip(rows: &[Measurement]) -> &Soc {
    let count = |soc: &&Soc| rows.iter().filter(|row| row.soc.name() == soc.name()).count();
    rows.iter().rev().map(|row| &row.soc).max_by_key(count).expect("a table has a row")
}

pub(super) fn fit(
    session: &Session,
    rows: &[Measurement],
    folds: &[usize],
    is_fresh: bool,
    out: &Path,
) -> Result<Fit> {
    let soc = main_chip(rows);
    let old = calibration::parameters(soc);
    ensure!(
        !old.is_empty(),
        "the file of {} has no `bounds`, so nothing may be fitted",
        soc.name()
    );
    let count = folds.iter().max().map_or(0, |last| last + 1);
    session.report(Event::Started(count + 1));
    session.report(Event::Status("fitting all rows, then without each part of them"));

    let mut fitter = Fitter::new(rows, old.clone(), is_fresh);
    let best = fitter.fit(&Vec::from_iter(0..rows.len()))?;
    let mut held_out = vec![0.0; rows.len()];
    for fold in 0..count {
        session.report(Event::StepDone(None));
        let (left_out, kept): (Vec<usize>, Vec<usize>) =
            (0..rows.len()).partition(|&row| folds[row] == fold);
        let point = fitter.fit(&kept)?;
        let parameters = fitter.parameters_at(&point);
        let times = left_out.par_iter().map(|&row| rows[row].simulate(&parameters));
        left_out
            .iter()
            .zip(times.collect::<Result<Vec<_>>>()?)
            .for_each(|(&row, time)| held_out[row] = time);
    }

    let settle = |(index, (old, new)): (usize, (Parameter, Parameter))| {
        let (is_used, [low, high]) = (fitter.depends_on(index), new.bounds);
        let rounded: f64 = format!("{:.2e}", new.value).parse().unwrap_or(new.value);
        (
            old,
            Parameter { value: if is_used { rounded.clamp(low, high) } else { old.value }, ..new },
            is_used,
        )
    };
    let parameters: Vec<_> =
        old.into_iter().zip(fitter.parameters_at(&best)).enumerate().map(settle).collect();
    let new: Vec<Parameter> = parameters.iter().map(|&(_, new, _)| new).collect();

    let name = out.file_stem().unwrap_or_default().to_string_lossy().replace(char::is_control, " ");
    let error = ErrorSummary::of(rows, &held_out).median * 100.0;
    let origin =
        format!("{} measured times; median error {error:.1} % on rows left out", rows.len());
    let file = calibration::file(soc, &new, &name, &origin);
    Ok(Fit { fitted: simulate(rows, &new)?, parameters, held_out, file })
}
