//! `calibrate`: fits a chip's timing parameters to measured times, or only compares the two.

mod fit;
mod measurement;
mod probe;
mod report;
mod soc_file;
mod validation;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::measurement::Measurement;
pub use self::report::{CalibratedRow, CalibrationReport, ErrorSummary, FittedParameter};
use self::soc_file::SocFile;
use self::validation::{fit, folds, simulate};
use super::chart::{COLOURS, Chart, Series};
use super::error::ensure;
use super::format::micros;
use super::reader::{Extensions, Reader, save};
use super::{Result, Session};

/// A time this many times the simulated one is in another unit.
const ABSURD: f64 = 50.0;

/// A median error above this is more than the model's own.
const POOR_FIT: f64 = 0.15;

/// The options of [`Session::calibrate`].
#[derive(Clone, Debug, Default)]
pub struct CalibrateOptions {
    /// Where to write the fitted SoC file. Without it, times are only compared.
    pub out: Option<PathBuf>,
    /// Starts from the middle of each parameter's bounds, so that no earlier fit has a say.
    pub fresh: bool,
    /// Replaces the SoC file even if it was edited, or if the calibrator did not write it.
    pub force: bool,
    /// Where to write an SVG plot of the simulated times against the measured ones.
    pub plot: Option<PathBuf>,
}

impl Session {
    /// Compares simulated times with measured ones, and can fit a SoC file to them. Each table is a
    /// CSV file with the columns `recipe`, `shape` and `time_us`.
    pub fn calibrate(
        &self,
        tables: impl IntoIterator<Item: AsRef<Path>>,
        options: &CalibrateOptions,
    ) -> Result<CalibrationReport> {
        let tables = Vec::from_iter(tables.into_iter().map(|path| path.as_ref().to_owned()));
        ensure!(!tables.is_empty(), "no table is given");
        Extensions::SOC_FILE.check(&options.out)?;
        Extensions::PLOT.check(&options.plot)?;
        let mut reader = Reader::new(self)?;
        let rows = measurement::read(&tables, &mut reader)?;
        let outputs = [("--out", &options.out), ("--plot", &options.plot)];
        let outputs = Vec::from_iter(
            outputs.into_iter().filter_map(|(option, path)| Some((option, path.as_ref()?))),
        );
        reader.check_outputs(outputs.clone())?;
        let inputs = reader.inputs()?;
        let soc_file = options
            .out
            .as_ref()
            .map(|out| SocFile::claim(out, &inputs, options.force))
            .transpose()?;
        let folds = options.out.as_ref().map(|_| folds(&rows)).transpose()?;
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

        let fit = options
            .out
            .as_ref()
            .zip(folds)
            .map(|(out, folds)| fit(self, &rows, &folds, options.fresh, out));
        let fit = fit.transpose()?;
        let backups =
            soc_file.zip(fit.as_ref()).map(|(file, fit)| file.write(&fit.file)).transpose()?;
        if let Some(path) = &options.plot {
            save(path, &plot(&rows, fit.as_ref().map_or(&before, |fit| &fit.held_out)).svg()?)?;
        }
        let mut report = CalibrationReport::of(&rows, &before, fit.as_ref());
        report.files = outputs.into_iter().map(|(_, path)| path.clone()).collect();
        report.backups = backups.unwrap_or_default();
        if report.fitted.is_some_and(|fitted| fitted.median > POOR_FIT) {
            self.warn("no parameters inside their bounds explain these times. Are they the device's, without the host's overhead, and of these recipes?");
        }
        Ok(report)
    }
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
