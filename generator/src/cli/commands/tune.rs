//! `tune`: searches the policy keys, and writes the fastest recipes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use catlass_runtime::boost_comm::Selection;
use catlass_runtime::{Registry, text};

use crate::Error;
use crate::check::{self, Checked, Draft};
use crate::cli::display::{micros, progress, simulated};
use crate::cli::{Context, Outcome, complain, report_backups};
use crate::recipe::M;
use crate::recipe::module_name;
use crate::tools::simulate::Conditions;
use crate::tools::tune::files::{Folder, Purpose, Saved, Winner, find_soc_file, path_from};
use crate::tools::tune::identity::Setting;
use crate::tools::tune::names::name;
use crate::tools::tune::ranges::ranges;
use crate::tools::tune::report::{self, Written};
use crate::tools::tune::variants::{self, Variant};
use crate::tools::tune::workload::Source;
use crate::tools::tune::{Fixed, Job, Tuned, Tuner, parse_free};

/// Above a recipe's default, so that inside its ranges a tuned recipe wins whatever is estimated.
const PRIORITY: i32 = 110;

/// From here on, more rows hardly change which tiles are best.
const MANY_ROWS: usize = 1024;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to compute, and the policy keys to keep [default: dtype: f16]
    recipe: Option<PathBuf>,

    #[command(flatten)]
    source: Source,

    /// Search these keys too, though the recipe gives them: as in tile,schedule; or all
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = parse_free)]
    free: Vec<String>,

    /// The folder for the recipes
    #[arg(long, value_name = "DIR", default_value = "tuned")]
    out: PathBuf,

    /// Replace or remove earlier results for these problems even if you have edited them
    #[arg(long)]
    force: bool,

    /// Write only the N recipes that together serve the shapes best
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    variants: Option<u16>,

    /// Simulate every combination that a lower bound does not rule out. This takes minutes
    #[arg(long)]
    exhaustive: bool,

    /// Keep to recipes that `export --to catlass` takes
    #[arg(long)]
    exportable: bool,

    /// Only list the problems that the workload has
    #[arg(long)]
    list: bool,

    #[command(flatten)]
    conditions: Conditions,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let started = Instant::now();
    let base = read_base(arguments, context)?;
    let checked = &context.recipes[0];
    let (jobs, remarks) = arguments.source.jobs(&base, checked)?;
    remarks.print();
    if arguments.list {
        return Ok(remarks.added_to(report::list(&jobs)?));
    }
    refuse_hopeless(arguments, &jobs)?;

    let (soc, model) = (&base.config.recipe.soc, arguments.source.model_name()?);
    let stem = module_name(model.as_ref().unwrap_or(&base.config.recipe.name));
    let named_files = context
        .soc_argument
        .iter()
        .map(Path::new)
        .chain(checked.files_read.iter().map(PathBuf::as_path));
    let is_set = model.is_some() || arguments.variants.is_some();
    let soc_file = find_soc_file(soc, named_files).map(|file| path_from(&arguments.out, &file));
    let folder = Folder {
        path: &arguments.out,
        inputs: context.inputs()?,
        force: arguments.force,
        setting: Setting {
            stem,
            soc_file: soc_file.transpose()?,
            conditions: arguments.conditions,
        },
        base: &base,
        jobs: &jobs,
    };
    folder.prepare(if is_set { Purpose::Set } else { Purpose::SingleShapes })?;

    let tuner = Tuner {
        templates: context.templates()?,
        fixed: Fixed::of(checked, &arguments.free),
        conditions: arguments.conditions,
        is_exhaustive: arguments.exhaustive,
        only_exportable: arguments.exportable,
        interrupted: catch_interrupt()?,
        bar: progress(jobs.len()),
    };
    let (tuned, failure) = tune_each(&tuner, &jobs);
    let is_whole = tuned.len() == jobs.len();
    let few = arguments
        .variants
        .filter(|_| is_whole)
        .map(|count| variants::few(&tuner, &tuned, count.into()));
    let variants = few.transpose()?.flatten().unwrap_or_else(|| variants::each_own(&tuned));
    let variants = variants::reconcile(&tuner, &tuned, variants)?;
    tuner.bar.finish_and_clear();

    let is_done = is_whole && !tuner.is_interrupted();
    let purpose = match (is_set, is_done) {
        (false, _) => Purpose::SingleShapes,
        (true, true) => Purpose::Set,
        (true, false) => Purpose::UnfinishedSet,
    };
    let variants = if purpose == Purpose::Set { variants } else { by_sizes(&tuned, variants)? };
    let winners = winners(&folder, &tuned, &variants, checked, purpose == Purpose::Set)?;
    let Saved { paths, removed, backups } = folder.save(&winners, purpose)?;
    let backups = report_backups(&arguments.out, &backups);
    let written = |(path, Variant { serves, .. })| Written { path, serves };
    let written = Vec::from_iter(paths.into_iter().zip(variants).map(written));
    note_rivals(&arguments.out, &tuned, &written);
    let kept = format!(
        "the recipes for {} of {} shapes are in {}",
        tuned.len(),
        jobs.len(),
        arguments.out.display()
    );
    match failure {
        Some(error) if tuned.is_empty() => return Err(error),
        Some(error) => complain(format!("error: {error:#}\n{kept}")),
        None if !is_done => complain(format!("interrupted; {kept}")),
        None => {}
    }
    let most_rows = jobs.iter().filter_map(|job| Some(job.sizes().ok()?[M])).max().unwrap_or(0);
    if is_done && is_set && most_rows < MANY_ROWS {
        complain(format!(
            "note: the recipes for m = {most_rows} also take every larger m; if those matter, tune one too"
        ));
    }
    let mut outcome = report::describe(&tuned, &written, arguments.conditions);
    let removed = Vec::from_iter(removed.iter().map(|path| path.display().to_string()));
    outcome
        .text
        .extend(removed.iter().map(|path| format!("Removed {path}, which this run supersedes.\n")));
    outcome.json["removed"] = removed.into();
    outcome.json["backups"] = backups;
    outcome.ok = is_done;
    outcome.json["ok"] = is_done.into();
    outcome.json["host_seconds"] = started.elapsed().as_secs_f64().into();
    Ok(remarks.added_to(outcome))
}

/// Says where the router prefers another of the folder's recipes to the one that is written for a shape.
fn note_rivals(folder: &Path, tuned: &[Tuned], written: &[Written]) {
    let mut registry = Registry::new();
    // A broken recipe of the user's is for `check` to report.
    if !crate::load(folder).is_ok_and(|recipes| recipes.register(&mut registry).is_ok()) {
        return;
    }
    let rival = |job: &Job, path: &Path| {
        let workload = job.workload().ok()?;
        let operator = workload.recipe.op.operator().name();
        let route = registry.route(operator, &workload.request, &Selection::default()).ok()?;
        let name = &route.chosen()?.name;
        (path.file_stem()? != name.as_str()).then(|| format!("{workload} to `{name}`"))
    };
    let served =
        written.iter().flat_map(|file| file.serves.iter().map(|&(job, _)| (job, &file.path)));
    let rivals: Vec<String> =
        served.filter_map(|(job, path)| rival(tuned[job].job, path)).collect();
    if !rivals.is_empty() {
        complain(format!(
            "note: other recipes in {} have overlapping ranges, and the router sends {}. Tune those shapes in one run, or use another --out",
            folder.display(),
            text::list(rivals)
        ));
    }
}

/// The recipe on its first chip. It may break rules that another policy would mend.
fn read_base(arguments: &Arguments, context: &mut Context) -> Result<Draft> {
    context.recipes = match &arguments.recipe {
        Some(path) if path.is_dir() => {
            bail!("{} is a folder; `tune` takes one recipe", path.display())
        }
        Some(path) => crate::recipes::read(
            std::slice::from_ref(path),
            context.soc.as_ref(),
            &context.templates()?,
        )?,
        None => vec![check::check_text("gemm", "dtype: f16", context.soc.as_ref())],
    };
    let checked = &context.recipes[0];
    let is_mendable = checked.diagnostics.iter().all(|diagnostic| diagnostic.code.is_of_policy());
    let Some(plan) = checked.drafts.first().filter(|_| is_mendable) else {
        return Err(Error::Rejected(check::diagnostics(&context.recipes)).into());
    };
    if checked.drafts.len() > 1 {
        complain(format!(
            "note: this tunes for {}; `--soc` names another",
            plan.config.recipe.soc.name()
        ));
    }
    if !checked.diagnostics.is_empty() && arguments.free.is_empty() {
        complain(check::diagnostics(&context.recipes));
    }
    Ok(plan.clone())
}

fn refuse_hopeless(arguments: &Arguments, jobs: &[Job]) -> Result<()> {
    let kinds = variants::kinds(jobs.iter()).into_iter().max().map_or(0, |last| last + 1);
    ensure!(
        arguments.variants.is_none_or(|count| usize::from(count) >= kinds),
        "these shapes need {kinds} kinds of kernel, which differ in operator, types, layouts or epilogue; so --variants must be at least that"
    );
    for job in jobs.iter().filter(|_| arguments.exportable) {
        let plain = job
            .plan(&Default::default())
            .filter(|plan| crate::tools::export::nearest(plan).is_none());
        if let Some(why) = plain.as_ref().and_then(crate::tools::export::refusal) {
            bail!("no policy makes this exportable: {why}");
        }
    }
    Ok(())
}

/// The first Ctrl-C asks the search to stop; a second one ends the program at once.
fn catch_interrupt() -> Result<Arc<AtomicBool>> {
    const BY_SIGINT: i32 = 130;
    let flag = Arc::new(AtomicBool::new(false));
    let shared = flag.clone();
    ctrlc::set_handler(move || {
        if shared.swap(true, Ordering::Relaxed) {
            std::process::exit(BY_SIGINT);
        }
    })?;
    Ok(flag)
}

/// Those that are done before an interrupt or a failure, and that failure.
fn tune_each<'a>(tuner: &'a Tuner, jobs: &'a [Job]) -> (Vec<Tuned<'a>>, Option<anyhow::Error>) {
    let mut done = Vec::new();
    for job in jobs {
        match tuner.tune(job) {
            Ok(Some(tuned)) => {
                // A log has no bar to watch.
                if tuner.bar.is_hidden() && jobs.len() > 1 {
                    let (shape, time) = (&job.problem.shape, micros(tuned.ranking[0].time_us));
                    complain(format!(
                        "[{}/{}] {shape}: {time} µs simulated",
                        done.len() + 1,
                        jobs.len()
                    ));
                }
                done.push(tuned);
                tuner.bar.inc(1);
            }
            stopped => return (done, stopped.err()),
        }
    }
    (done, None)
}

/// A recipe for each m, n and k, so that a later run can replace one without losing the others.
fn by_sizes(tuned: &[Tuned], variants: Vec<Variant>) -> Result<Vec<Variant>> {
    let mut split = Vec::new();
    for Variant { choice, serves } in variants {
        let mut twins: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for served @ (job, _) in serves {
            twins.entry(tuned[job].job.sizes()?).or_default().push(served);
        }
        split.extend(twins.into_values().map(|serves| Variant { choice, serves }));
    }
    split.sort_by_key(|variant| variant.serves[0].0);
    Ok(split)
}

fn winners(
    Folder { setting, base, .. }: &Folder,
    tuned: &[Tuned],
    variants: &[Variant],
    checked: &Checked,
    is_set: bool,
) -> Result<Vec<Winner>> {
    let mut winners = Vec::new();
    for (variant, prefer) in variants.iter().zip(ranges(tuned, variants, is_set)?) {
        let first = tuned[variant.serves[0].0].job;
        let mut config =
            first.plan(&variant.choice).context("a tuned recipe is not legal")?.config.clone();
        let recipe = &mut config.recipe;
        recipe.name = name(&setting.stem, base, first, is_set.then_some(config.l1));
        recipe.registration.prefer = prefer;
        if !checked.gives("register.priority") {
            recipe.registration.priority = PRIORITY;
        }
        let problem = |&(job, time_us): &(usize, f64)| {
            let (job, soc) = (tuned[job].job, &config.recipe.soc);
            let layers = if job.layers.is_empty() {
                String::new()
            } else {
                format!(" ({})", text::list(&job.layers))
            };
            let note =
                format!("{}{layers}: {} µs {}", job.workload()?, micros(time_us), simulated(soc));
            Ok((setting.problem(job)?, note))
        };
        let problems = variant.serves.iter().map(problem).collect::<Result<_>>()?;
        winners.push(Winner { config, problems });
    }
    Ok(winners)
}
