//! `calibrate`: fits a SoC file to measured times, or only compares the two.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use catlass_runtime::calibration::{self, Parameter};
use catlass_runtime::{Soc, text};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use crate::cli::display::{change, micros, progress};
use crate::cli::{Context, Outcome, complain, file_ending_in, save, table};
use crate::tools::calibrate::{Fitter, Measurement, SocFile, read};
use crate::tools::chart::{COLOURS, Chart, Series};

/// With fewer, too few would be left to fit when some are left out.
const LEAST_KERNELS: usize = 8;

/// The parts that rows are left out in, when they name no groups; and the most when they do.
const FOLDS: usize = 5;
const MOST_FOLDS: usize = 12;

/// A time this many times the simulated one is in another unit.
const ABSURD: f64 = 50.0;

/// A median error above this is more than the model's own.
const POOR_FIT: f64 = 0.15;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("mode").required(true))]
pub(crate) struct Arguments {
    /// Tables with the columns recipe, shape and time_us; and if need be soc, cores, cache and group
    #[arg(value_name = "FILE.csv", required = true)]
    files: Vec<PathBuf>,

    /// Fit, and write this SoC file
    #[arg(long, value_name = "SOC.yaml", group = "mode", value_parser = file_ending_in(&["yaml", "yml"]))]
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
    #[arg(long, value_name = "FILE.svg", value_parser = file_ending_in(&["svg"]))]
    plot: Option<PathBuf>,
}

/// The sizes of some relative errors.
#[derive(Serialize)]
struct Errors {
    rows: usize,
    median: f64,
    p90: f64,
    max: f64,
}

impl Errors {
    fn of(rows: &[Measurement], times: &[f64]) -> Self {
        let mut errors: Vec<f64> =
            rows.iter().zip(times).map(|(row, time)| (time / row.time_us - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        let last = errors.len() - 1;
        let median = (errors[last / 2] + errors[last.div_ceil(2)]) / 2.0;
        Self { rows: rows.len(), median, p90: errors[last * 9 / 10], max: errors[last] }
    }

    fn row(&self, name: &str) -> Vec<String> {
        let cells =
            [self.median, self.p90, self.max].map(|error| format!("{:.1} %", error * 100.0));
        std::iter::once(name.to_owned()).chain(cells).collect()
    }
}

struct Fit {
    /// Each parameter as it was, as it is now, and whether any row depends on it.
    parameters: Vec<(Parameter, Parameter, bool)>,
    /// Each row's time with the new parameters, and with those of a fit that left it out.
    fitted: Vec<f64>,
    held_out: Vec<f64>,
    /// The text of the SoC file.
    file: String,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let rows = read(&arguments.files, context)?;
    let outputs = [("--out", &arguments.out), ("--plot", &arguments.plot)];
    let outputs = Vec::from_iter(
        outputs.into_iter().filter_map(|(option, path)| Some((option, path.as_ref()?))),
    );
    context.check_outputs(outputs.clone())?;
    let inputs = context.inputs()?;
    let soc_file = arguments
        .out
        .as_ref()
        .map(|out| SocFile::claim(out, &inputs, arguments.force))
        .transpose()?;
    let folds = arguments.out.as_ref().map(|_| folds(&rows)).transpose()?;
    let before = simulate(&rows, &[])?;
    for (row, simulated) in rows.iter().zip(&before) {
        let Measurement { place, time_us, .. } = row;
        let hint = "Is the time in µs, and of one launch?";
        ensure!(
            *time_us < ABSURD * simulated,
            "{place}: {time_us} µs is over {ABSURD} times the simulated {}. {hint}",
            micros(*simulated)
        );
    }

    let fit = arguments
        .out
        .as_ref()
        .zip(folds)
        .map(|(out, folds)| fit(&rows, &folds, arguments.fresh, out));
    let fit = fit.transpose()?;
    let backups =
        soc_file.zip(fit.as_ref()).map(|(file, fit)| file.write(&fit.file)).transpose()?;
    if let Some(path) = &arguments.plot {
        save(path, &plot(&rows, fit.as_ref().map_or(&before, |fit| &fit.held_out)).svg()?)?;
    }
    let mut outcome = describe(&rows, &before, fit.as_ref());
    let written = Vec::from_iter(outputs.iter().map(|(_, path)| path.display().to_string()));
    outcome.text.extend(written.iter().map(|path| format!("wrote {path}\n")));
    outcome.json["files"] = json!(written);
    outcome.json["backups"] = backups.unwrap_or(json!([]));
    Ok(outcome)
}

fn simulate(rows: &[Measurement], parameters: &[Parameter]) -> Result<Vec<f64>> {
    // In order, so that the first bad row is the one that is reported.
    let times: Vec<_> =
        rows.par_iter().with_max_len(1).map(|row| row.simulate(parameters)).collect();
    times.into_iter().collect()
}

/// For each row, the number of the fit that leaves it out. Repeats of one measurement go together.
fn folds(rows: &[Measurement]) -> Result<Vec<usize>> {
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

fn fit(rows: &[Measurement], folds: &[usize], is_fresh: bool, out: &Path) -> Result<Fit> {
    let soc = main_chip(rows);
    let old = calibration::parameters(soc);
    ensure!(
        !old.is_empty(),
        "the file of {} has no `bounds`, so nothing may be fitted",
        soc.name()
    );
    let count = folds.iter().max().map_or(0, |last| last + 1);
    let bar = progress(count + 1).with_message("fitting all rows, then without each part of them");
    bar.enable_steady_tick(std::time::Duration::from_secs(1));

    let mut fitter = Fitter::new(rows, old.clone(), is_fresh);
    let best = fitter.fit(&Vec::from_iter(0..rows.len()))?;
    let mut held_out = vec![0.0; rows.len()];
    for fold in 0..count {
        bar.inc(1);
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
    let error = Errors::of(rows, &held_out).median * 100.0;
    let origin =
        format!("{} measured times; median error {error:.1} % on rows left out", rows.len());
    let file = calibration::file(soc, &new, &name, &origin);
    Ok(Fit { fitted: simulate(rows, &new)?, parameters, held_out, file })
}

fn plot(rows: &[Measurement], times: &[f64]) -> Chart {
    let points = || rows.iter().zip(times).map(|(row, &time)| (row, [row.time_us, time]));
    let all = || points().flat_map(|(_, point)| point);
    let range @ [low, high] =
        [all().fold(f64::MAX, f64::min) / 4.0, all().fold(0.0, f64::max) * 4.0];
    let kind = |row: &Measurement| {
        format!("{}{}", row.soc.architecture(), if row.is_probe() { ", probes" } else { "" })
    };
    let kinds: BTreeSet<String> = rows.iter().map(kind).collect();
    let series = |(name, colour): (String, _)| Series {
        points: points().filter(|(row, _)| kind(row) == name).map(|(_, point)| point).collect(),
        name,
        colour,
    };
    Chart {
        axes: ["measured µs", "simulated µs"],
        ranges: [range; 2],
        lines: vec![("#888", vec![[low; 2], [high; 2]])],
        series: kinds.into_iter().zip(COLOURS.into_iter().cycle()).map(series).collect(),
    }
}

fn describe(rows: &[Measurement], before: &[f64], fit: Option<&Fit>) -> Outcome {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let (after, fitted) = fit.map(|fit| (&fit.held_out[..], &fit.fitted[..])).unzip();
    let columns =
        [("before", Some(before)), ("after, left out", after), ("after, in the fit", fitted)];
    let columns: Vec<_> =
        columns.into_iter().filter_map(|(name, times)| Some((name, times?))).collect();

    let mut header = words(&["recipe", "shape", "measured µs"]);
    header.extend(
        columns.iter().map(|(name, _)| if fit.is_some() { *name } else { "simulated" }.to_owned()),
    );
    let line = |(index, row): (usize, &Measurement)| {
        let cells = [row.recipe.clone(), row.shape.clone(), micros(row.time_us)].into_iter();
        cells.chain(columns.iter().map(|(_, times)| change(row.time_us, times[index]))).collect()
    };
    let mut text = table(std::iter::once(header).chain(rows.iter().enumerate().map(line)));

    let parameters = fit.map_or(&[][..], |fit| &fit.parameters);
    let parameter =
        |&(old, Parameter { name, value, bounds: [low, high] }, is_used): &(Parameter, _, bool)| {
            let remark = match (value / low).min(high / value) {
                _ if !is_used => "no row depends on it",
                ..1.005 => "at its bound",
                _ => "",
            };
            vec![
                name.into(),
                old.value.to_string(),
                value.to_string(),
                format!("{low} to {high}"),
                remark.into(),
            ]
        };
    if fit.is_some() {
        let header = words(&["parameter", "before", "after", "bounds"]);
        text += &format!(
            "\n{}",
            table(std::iter::once(header).chain(parameters.iter().map(parameter)))
        );
    }

    let summary = columns.iter().map(|(name, times)| {
        Errors::of(rows, times).row(if fit.is_some() { name } else { "simulated" })
    });
    let header = words(&[
        &format!("error on {}", text::count(rows.len(), "row")),
        "median",
        "90th percentile",
        "worst",
    ]);
    text += &format!("\n{}", table(std::iter::once(header).chain(summary)));
    let errors = |times: Option<&[f64]>| times.map(|times| Errors::of(rows, times));
    if errors(after).is_some_and(|after| after.median > Errors::of(rows, before).median) {
        text += "On rows left out, the fit is no better than the parameters that the chip had.\n";
    }

    if errors(fitted).is_some_and(|fitted| fitted.median > POOR_FIT) {
        complain(
            "warning: no parameters inside their bounds explain these times. Are they the device's, without the host's overhead, and of these recipes?",
        );
    }

    let row = |(index, row): (usize, &Measurement)| {
        json!({
            "place": row.place, "recipe": row.recipe, "shape": row.shape, "soc": row.soc.name(), "group": row.group,
            "time_us": row.time_us,
            "before_us": before[index],
            "after_us": after.map(|times| times[index]),
            "fitted_us": fitted.map(|times| times[index]),
        })
    };
    let parameter = |(old, new, is_used): &(Parameter, Parameter, bool)| json!({"name": new.name, "before": old.value, "after": new.value, "bounds": new.bounds, "used": is_used});
    let json = json!({
        "ok": true,
        "before": errors(Some(before)),
        "after": errors(after),
        "fitted": errors(fitted),
        "parameters": parameters.iter().map(parameter).collect::<Vec<_>>(),
        "rows": rows.iter().enumerate().map(row).collect::<Vec<_>>(),
    });
    Outcome { ok: true, text, json }
}
