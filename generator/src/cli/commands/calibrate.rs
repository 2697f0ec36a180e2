//! `calibrate`: prints each row's error, the parameters and a summary.

use std::iter::once;
use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::text;

use crate::cli::display::{cells, change, table};
use crate::cli::{Outcome, terminal};
use crate::tools::format::micros;
use crate::tools::reader::Extensions;
use crate::tools::{
    CalibrateOptions, CalibratedRow, CalibrationReport, ErrorSummary, FittedParameter, Session,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("mode").required(true))]
pub(crate) struct Arguments {
    /// Tables with the columns recipe, shape and time_us; and if need be soc, cores, cache and group
    #[arg(value_name = "FILE.csv", required = true)]
    files: Vec<PathBuf>,

    /// Fit, and write this SoC file
    #[arg(long, value_name = "SOC.yaml", group = "mode", value_parser = |path: &str| Extensions::SOC_FILE.accept(path))]
    out: Option<PathBuf>,

    /// Only compare the simulated times with the measured ones
    #[arg(long, group = "mode")]
    report: bool,

    /// Start from the middle of each parameter's bounds, so that no earlier fit has a say
    #[arg(long, conflicts_with = "report")]
    fresh: bool,

    /// Replace the SoC file even if you have edited it, or `calibrate` did not write it
    #[arg(long, conflicts_with = "report")]
    force: bool,

    /// Plot the simulated times against the measured ones
    #[arg(long, value_name = "FILE.svg", value_parser = |path: &str| Extensions::PLOT.accept(path))]
    plot: Option<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { files, out, fresh, force, plot, report: _ } = arguments;
    let options = CalibrateOptions { out, fresh, force, plot };
    let report = session.calibrate(files, &options)?;
    if let Some(folder) = options.out.as_ref().and_then(|out| out.parent()) {
        terminal::backups(folder, &report.backups);
    }
    let mut text = describe(&report);
    text.extend(report.files.iter().map(|path| format!("wrote {}\n", path.display())));
    Outcome::new(true, text, &report)
}

fn describe(report: &CalibrationReport) -> String {
    let CalibrationReport { before, after, fitted, parameters, rows, .. } = report;
    let columns: &[&str] = match after {
        Some(_) => &["before", "after, left out", "after, in the fit"],
        None => &["simulated"],
    };
    let line = |row: &CalibratedRow| {
        let times = [Some(row.before_us), row.after_us, row.fitted_us].into_iter().flatten();
        let cells = [row.recipe.clone(), row.shape.clone(), micros(row.time_us)].into_iter();
        cells.chain(times.map(|time| change(row.time_us, time))).collect()
    };
    let header = cells(&[&["recipe", "shape", "measured µs"], columns].concat());
    let mut tables = vec![table(once(header).chain(rows.iter().map(line)))];

    if after.is_some() {
        let header = cells(&["parameter", "before", "after", "bounds"]);
        tables.push(table(once(header).chain(parameters.iter().map(parameter_row))));
    }

    let summary = |(&name, errors): (&&str, &ErrorSummary)| {
        let cells =
            [errors.median, errors.p90, errors.max].map(|it| format!("{:.1} %", it * 100.0));
        once(name.to_owned()).chain(cells).collect()
    };
    let count = format!("error on {}", text::count(rows.len(), "row"));
    let header = cells(&[&count, "median", "90th percentile", "worst"]);
    let errors = columns.iter().zip(once(before).chain(after).chain(fitted));
    tables.push(table(once(header).chain(errors.map(summary))));

    let mut text = tables.join("\n");
    if after.is_some_and(|after| after.median > before.median) {
        text += "On rows left out, the fit is no better than the parameters that the chip had.\n";
    }
    text
}

fn parameter_row(parameter: &FittedParameter) -> Vec<String> {
    let &FittedParameter { name, before, after, bounds: [low, high], used } = parameter;
    let remark = match (after / low).min(high / after) {
        _ if !used => "no row depends on it",
        ..1.005 => "at its bound",
        _ => "",
    };
    vec![
        name.into(),
        before.to_string(),
        after.to_string(),
        format!("{low} to {high}"),
        remark.into(),
    ]
}
