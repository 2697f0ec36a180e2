//! `profile`: time, without values or hazards.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::cli::display::{micros, progress, simulated};
use crate::cli::{Context, Outcome, file_ending_in, save, table};
use crate::tools::problems::{Problem, Problems};
use crate::tools::profile::{Effort, Profile, page, trace, vendor};
use crate::tools::shape::assignment;
use crate::tools::simulate::{Conditions, Workload};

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

    /// How many changes to the recipe to try
    #[arg(long, value_enum, default_value_t = Effort::Quick, ignore_case = true)]
    advice: Effort,

    /// Write one self-contained page with the timeline, the roofline and the buffer map
    #[arg(long, value_name = "FILE.html", value_parser = file_ending_in(&["html", "htm"]))]
    html: Option<PathBuf>,

    /// Write the timeline for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE.json", value_parser = file_ending_in(&["json", "trace"]))]
    trace: Option<PathBuf>,

    /// Write OpBasicInfo.csv and PipeUtilization.csv, as the vendor's profiler does
    #[arg(long, value_name = "DIR")]
    csv: Option<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let (plan, gemm) = context.kernel(&arguments.recipe)?;
    let (templates, problems) =
        (context.templates()?, arguments.problems.read_for(&plan.config.recipe)?);
    let writes = [&arguments.html, &arguments.trace, &arguments.csv].into_iter().flatten().count();
    ensure!(
        writes == 0 || problems.len() == 1,
        "--html, --trace and --csv show one launch, and there are {} shapes",
        problems.len()
    );

    context.other_inputs.extend(arguments.problems.file.clone());
    context.check_outputs(outputs(arguments))?;

    let bar = progress(problems.len());
    let profile = |Problem { shape, details }: &Problem| {
        let workload =
            Workload::new(&plan.config.recipe, Some(shape), details, &mut [], &arguments.scalars)?;
        let mut profile = Profile::measure(&plan, &gemm, workload, arguments.conditions)?;
        profile.advise(&templates, arguments.advice, shape, details);
        bar.inc(u64::from(problems.len() > 1));
        Ok(profile)
    };
    let profiles = problems.iter().map(profile).collect::<Result<Vec<Profile>>>()?;

    let (mut text, mut json) = match (&profiles[..], &arguments.problems.file) {
        ([only], None) => (only.to_string(), only.json()),
        _ => overview(&profiles),
    };
    let files = write_files(arguments, &profiles[0])?;
    text.extend(files.iter().map(|(path, cut)| match cut {
        Some(cut) => format!("wrote {}: {cut}\n", path.display()),
        None => format!("wrote {}\n", path.display()),
    }));
    let file = |(path, cut): &(PathBuf, _)| json!({"path": path.display().to_string(), "cut": cut});
    json["files"] = files.iter().map(file).collect();
    Ok(Outcome { ok: true, text, json })
}

/// Each file to write, with the option that names it.
fn outputs(arguments: &Arguments) -> impl Iterator<Item = (&str, PathBuf)> {
    let pictures = [("--html", &arguments.html), ("--trace", &arguments.trace)];
    let tables =
        arguments.csv.iter().flat_map(|folder| vendor::FILES.map(|name| folder.join(name)));
    let pictures = pictures.into_iter().filter_map(|(option, path)| Some((option, path.clone()?)));
    pictures.chain(tables.map(|path| ("--csv", path)))
}

/// A line for each shape.
fn overview(profiles: &[Profile]) -> (String, Value) {
    let Profile { plan, conditions, .. } = &profiles[0];
    let (recipe, cache) = (&plan.config.recipe, conditions.cache.name());
    let (name, soc) = (&recipe.name, &recipe.soc);
    let header = ["shape", "cold", "warm", "floor", "of peak", "bound", "advice"];
    let row = |profile: &Profile| {
        let advice = profile.advice.better.first();
        vec![
            profile.workload.to_string(),
            micros(profile.cold_us),
            micros(profile.warm_us),
            micros(profile.floor_us()),
            format!("{:.0} %", profile.peak_fraction() * 100.0),
            profile.report.bound().to_owned(),
            advice.map_or_else(String::new, |best| {
                format!("`{}`: {}", best.change, micros(best.time_us))
            }),
        ]
    };
    let rows = std::iter::once(header.map(String::from).to_vec()).chain(profiles.iter().map(row));
    let title = format!("{name} on {}, {cache} cache; µs, {}\n", soc.name(), simulated(soc));
    let shapes: Vec<Value> = profiles.iter().map(Profile::json).collect();
    (title + &table(rows) + &Profile::footnotes(profiles), json!({"ok": true, "shapes": shapes}))
}

/// Each file's path, and what it leaves out of a long launch.
fn write_files(arguments: &Arguments, profile: &Profile) -> Result<Vec<(PathBuf, Option<String>)>> {
    let mut files = Vec::new();
    let pictures = [
        (&arguments.html, page::SPANS, page::render as fn(&_, &_) -> _),
        (&arguments.trace, trace::SPANS, trace::render),
    ];
    for (path, spans, render) in pictures {
        let Some(path) = path else { continue };
        let timeline = profile.timeline(spans)?;
        save(path, &render(profile, &timeline)?)?;
        files.push((path.clone(), profile.describe_cut(&timeline)));
    }
    if let Some(folder) = &arguments.csv {
        for (name, contents) in vendor::render(profile)? {
            save(&folder.join(name), &contents)?;
            files.push((folder.join(name), None));
        }
    }
    Ok(files)
}
