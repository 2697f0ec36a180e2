//! What the calibrator reports.

use std::path::PathBuf;

use catlass_runtime::calibration::Parameter;
use serde::Serialize;

use super::Measurement;
use super::validation::Fit;
use crate::tools::summary::lossy_paths;

/// The result of [`Session::calibrate`](crate::tools::Session::calibrate).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CalibrationReport {
    ok: bool,
    /// The error with the parameters that the chip had.
    pub before: ErrorSummary,
    /// The error after the fit, with each row predicted by a fit that left it out.
    pub after: Option<ErrorSummary>,
    /// The error of the fit to all rows, on those same rows.
    pub fitted: Option<ErrorSummary>,
    /// Each parameter that may be fitted. This is empty if there was no fit.
    pub parameters: Vec<FittedParameter>,
    /// Each measurement.
    pub rows: Vec<CalibratedRow>,
    /// The files that were written.
    #[serde(serialize_with = "lossy_paths")]
    pub files: Vec<PathBuf>,
    /// Copies of replaced files that might have been edited.
    #[serde(serialize_with = "lossy_paths")]
    pub backups: Vec<PathBuf>,
}

/// The sizes of the relative errors of simulated times.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ErrorSummary {
    /// The number of measurements.
    pub rows: usize,
    /// The median error, where 0.1 is 10 %.
    pub median: f64,
    /// The error at the 90th percentile.
    pub p90: f64,
    /// The largest error.
    pub max: f64,
}

/// One timing parameter, before and after a fit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FittedParameter {
    /// The parameter's key in a SoC file.
    pub name: &'static str,
    /// The value that the chip had.
    pub before: f64,
    /// The fitted value.
    pub after: f64,
    /// The lowest and highest value that the fit may choose.
    pub bounds: [f64; 2],
    /// Whether any row's time depends on the parameter. If none does, it keeps its value.
    pub used: bool,
}

/// One measurement, with its simulated times.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CalibratedRow {
    /// The table and the line.
    pub place: String,
    /// The recipe, as the table names it.
    pub recipe: String,
    /// The shape.
    pub shape: String,
    /// The chip's name.
    pub soc: String,
    /// Rows of one group are left out of a fit together.
    pub group: Option<String>,
    /// The measured time.
    pub time_us: f64,
    /// The simulated time with the parameters that the chip had.
    pub before_us: f64,
    /// The simulated time by a fit that left this row out.
    pub after_us: Option<f64>,
    /// The simulated time by the fit to all rows.
    pub fitted_us: Option<f64>,
}

impl ErrorSummary {
    pub(super) fn of(rows: &[Measurement], times: &[f64]) -> Self {
        let mut errors: Vec<f64> =
            rows.iter().zip(times).map(|(row, time)| (time / row.time_us - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        let last = errors.len() - 1;
        let median = (errors[last / 2] + errors[last.div_ceil(2)]) / 2.0;
        Self { rows: rows.len(), median, p90: errors[last * 9 / 10], max: errors[last] }
    }
}

impl CalibrationReport {
    pub(super) fn of(rows: &[Measurement], before: &[f64], fit: Option<&Fit>) -> Self {
        let row = |(index, row): (usize, &Measurement)| CalibratedRow {
            place: row.place.clone(),
            recipe: row.recipe.clone(),
            shape: row.shape.clone(),
            soc: row.soc.name().to_owned(),
            group: row.group.clone(),
            time_us: row.time_us,
            before_us: before[index],
            after_us: fit.map(|fit| fit.held_out[index]),
            fitted_us: fit.map(|fit| fit.fitted[index]),
        };
        let parameter = |&(old, new, used): &(Parameter, Parameter, bool)| {
            let Parameter { name, value: after, bounds } = new;
            FittedParameter { name, before: old.value, after, bounds, used }
        };
        Self {
            ok: true,
            before: ErrorSummary::of(rows, before),
            after: fit.map(|fit| ErrorSummary::of(rows, &fit.held_out)),
            fitted: fit.map(|fit| ErrorSummary::of(rows, &fit.fitted)),
            parameters: fit.iter().flat_map(|fit| &fit.parameters).map(parameter).collect(),
            rows: rows.iter().enumerate().map(row).collect(),
            files: Vec::new(),
            backups: Vec::new(),
        }
    }
}
