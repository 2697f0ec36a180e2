//! `simulate`: prints what an Ascend C program prints, and the verdict on each of its launches.

use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::text;

use super::profile::describe_files;
use crate::cli::display::{cells, table};
use crate::cli::{Outcome, terminal};
use crate::tools::format::micros;
use crate::tools::{KernelLaunch, Session, SimulateOptions, SimulateReport};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The program's source files, a folder of them, or an exported project
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,

    /// A folder to search for headers, before the simulator's own
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,

    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,

    /// Write a page with the timeline of the longest launch
    #[arg(long, value_name = "FILE.html")]
    html: Option<PathBuf>,

    /// Write that timeline for ui.perfetto.dev
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,

    /// Write that launch's OpBasicInfo.csv and PipeUtilization.csv
    #[arg(long, value_name = "DIR")]
    csv: Option<PathBuf>,

    /// Run this in place of an exported project's bench, such as `python`, with its library in CATLASS_KERNELS_LIBRARY
    #[arg(long, value_name = "PROGRAM")]
    with: Option<PathBuf>,
    /// The program's own arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { paths, include, defines, html, trace, csv, with, arguments } = arguments;
    let report = session.simulate(
        &paths,
        &SimulateOptions { include, defines, with, arguments, html, trace, csv },
    )?;
    if !report.stderr.is_empty() {
        terminal::say(report.stderr.trim_end());
    }
    report.launches.iter().flat_map(|launch| &launch.hazards).for_each(terminal::error);
    report.failure.iter().for_each(terminal::error);
    Outcome::new(report.ok, describe(&report), &report)
}

fn describe(
    SimulateReport { stdout, launches, soc, time_label, files, .. }: &SimulateReport,
) -> String {
    let row = |launch: &KernelLaunch| {
        let cores = [(launch.cube_cores, "cube"), (launch.vector_cores, "vector")].into_iter();
        let cores =
            cores.filter(|&(count, _)| count > 0).map(|(count, kind)| format!("{count} {kind}"));
        let [time, bound] = match launch.time_us > 0.0 {
            true => [micros(launch.time_us), launch.bound.to_owned()],
            false => ["stopped".to_owned(), String::new()],
        };
        let hazards = match launch.hazards.len() {
            0 => "none".to_owned(),
            count => count.to_string(),
        };
        vec![format!("  {}", launch.kernel), text::list(cores), time, bound, hazards]
    };
    let gap = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
    if launches.is_empty() {
        return format!("{stdout}{gap}no kernel was launched\n");
    }
    let header = cells(&["  kernel", "cores", "µs", "bound", "hazards"]);
    let rows = table(std::iter::once(header).chain(launches.iter().map(row)));
    format!("{stdout}{gap}on {soc}, {time_label}:\n{rows}{}", describe_files(files))
}
