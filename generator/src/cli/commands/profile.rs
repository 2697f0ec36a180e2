//! `profile`: prints a kernel's time, what bounds it, and advice.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Outcome;
use crate::cli::display::{cells, gauge, table};
use crate::cli::options::{Code, Conditions, Problems};
use crate::tools::format::{leaning, micros};
use crate::tools::profile::NO_RACES;
use crate::tools::reader::Extensions;
use crate::tools::shape::assignment;
use crate::tools::{self, ProfileOptions, Session, ShapeProfile, Suggestion, WrittenFile};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recipe
    recipe: PathBuf,

    #[command(flatten)]
    problems: Problems,

    #[command(flatten)]
    conditions: Conditions,

    /// alpha or beta of a linear combination; each is 1 by default
    #[arg(long = "set", value_name = "NAME=NUMBER", value_parser = assignment::<f32>)]
    scalars: Vec<(String, f32)>,

    #[command(flatten)]
    code: Code,
    /// How many changes to the recipe to try
    #[arg(long, value_enum, default_value_t = Effort::Quick, ignore_case = true)]
    advice: Effort,

    /// Write one self-contained page with the timeline, the roofline and the buffer map
    #[arg(long, value_name = "FILE.html", value_parser = |path: &str| Extensions::PAGE.accept(path))]
    html: Option<PathBuf>,

    /// Write the timeline for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE.json", value_parser = |path: &str| Extensions::TRACE.accept(path))]
    trace: Option<PathBuf>,

    /// Write OpBasicInfo.csv and PipeUtilization.csv, as the vendor's profiler does
    #[arg(long, value_name = "DIR")]
    csv: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Effort {
    /// None
    None,
    /// The likeliest, for about a quarter of a second; none if the kernel is near its floor
    Quick,
    /// All
    All,
}

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { recipe, problems, conditions, scalars, code, advice, html, trace, csv } =
        arguments;
    let advice = match advice {
        Effort::None => tools::Effort::None,
        Effort::Quick => tools::Effort::Quick,
        Effort::All => tools::Effort::All,
    };
    let conditions = conditions.into();
    let options = ProfileOptions { conditions, scalars, advice, html, trace, csv };
    let report = code.apply_to(session).profile(recipe, &problems.into(), &options)?;

    let mut text =
        if report.is_table { overview(&report.shapes) } else { detail(&report.shapes[0]) };
    text += &describe_files(&report.files);
    Outcome::new(true, text, &report)
}

fn detail(profile: &ShapeProfile) -> String {
    let shares = profile.shares.iter().map(|&(name, share)| (name, gauge(share)));
    let rows = profile.summary.iter().cloned().chain(shares).chain(profile.advice_text.clone());
    let rows = rows.map(|(name, value)| vec![format!("  {name}"), value]);
    format!("{}\n{}", profile.problem.title(), table(rows))
}

/// A line for each shape.
fn overview(profiles: &[ShapeProfile]) -> String {
    let ShapeProfile { problem, cache, .. } = &profiles[0];
    let (name, soc, cache) = (&problem.name, &problem.soc, cache.name());
    let header = cells(&["shape", "cold", "warm", "floor", "of peak", "bound", "advice"]);
    let row = |profile: &ShapeProfile| {
        let advice = |best: &Suggestion| format!("`{}`: {}", best.change, micros(best.time_us));
        vec![
            profile.problem.description.clone(),
            micros(profile.cold_us),
            profile.warm_us.map_or_else(String::new, micros),
            micros(profile.floor_us),
            format!("{:.0} %", profile.peak_fraction * 100.0),
            profile.bound.to_owned(),
            profile.advice.first().map_or_else(String::new, advice),
        ]
    };
    let caveat =
        |best: &Suggestion| Some(format!("`{}`: {}\n", best.change, best.caveat.as_ref()?));
    let caveats: BTreeSet<String> =
        profiles.iter().filter_map(|profile| caveat(profile.advice.first()?)).collect();
    let unmeasured = profiles.iter().filter_map(|profile| {
        Some(format!("{} {}\n", profile.problem.description, leaning(&profile.unmeasured)?))
    });
    format!(
        "{name} on {soc}, {cache} cache; µs, {}\n{}{}races: {NO_RACES}\n",
        problem.time_label,
        table(std::iter::once(header).chain(profiles.iter().map(row))),
        String::from_iter(caveats.into_iter().chain(unmeasured))
    )
}

pub(super) fn describe_files(files: &[WrittenFile]) -> String {
    String::from_iter(files.iter().map(|WrittenFile { path, cut }| match cut {
        Some(cut) => format!("wrote {}: {cut}\n", path.display()),
        None => format!("wrote {}\n", path.display()),
    }))
}
