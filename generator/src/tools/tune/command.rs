//! The tuner's options and steps.

use std::path::{Path, PathBuf};
use std::time::Instant;

use catlass_runtime::boost_comm::Selection;
use catlass_runtime::{Registry, text};

use super::files::{Folder, Purpose, Saved, find_soc_file, path_from};
use super::identity::Setting;
use super::report::{self, Written};
use super::variants::{self, Variant};
use super::winners::{by_sizes, winners};
use super::workload::Jobs;
use super::{Fixed, Job, TuneReport, TuneWorkload, Tuned, Tuner, WorkloadReport, parse_free};
use crate::check::{Checked, Draft};
use crate::recipe::{M, module_name};
use crate::tools::candidates::Candidates;
use crate::tools::error::{bail, ensure, invalid};
use crate::tools::format::micros;
use crate::tools::reader::Reader;
use crate::tools::{CheckReport, Conditions, Error, Event, RecipeSource, Result, Session, export};

/// Beyond this many rows, the best tiles hardly change.
const MANY_ROWS: usize = 1024;

/// The options of [`Session::tune`].
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(default)]
pub struct TuneOptions {
    /// Keys to search even though the recipe gives them, such as `tile` or `schedule`; or `all`.
    pub free: Vec<String>,
    /// The folder for the tuned recipes. The default is `tuned`.
    pub out: PathBuf,
    /// Replaces or removes earlier results for these problems even if they were edited.
    pub force: bool,
    /// Writes only this many recipes, which together serve the shapes best.
    pub variants: Option<usize>,
    /// Simulates every combination that a lower bound does not rule out. This takes minutes.
    pub exhaustive: bool,
    /// Considers only recipes that can be exported to CATLASS.
    pub exportable: bool,
    /// The number of cores, and the state of L2.
    pub conditions: Conditions,
}

impl Default for TuneOptions {
    fn default() -> Self {
        let (free, force, variants, exhaustive, exportable, conditions) = Default::default();
        Self { free, out: "tuned".into(), force, variants, exhaustive, exportable, conditions }
    }
}

impl Session {
    /// Lists the problems that [`tune`](Self::tune) would search, without searching.
    pub fn list_workload(
        &self,
        recipe: impl Into<RecipeSource>,
        workload: &TuneWorkload,
    ) -> Result<WorkloadReport> {
        let (checked, base) = read_base(recipe.into(), &[], &mut Reader::new(self)?)?;
        let Jobs { all: jobs, remarks, .. } = workload.jobs(self, &base, &checked)?;
        let shapes = jobs.iter().map(report::workload_shape).collect::<Result<_>>()?;
        Ok(WorkloadReport { ok: true, shapes, remarks })
    }

    /// Searches for the fastest tiles, stages and schedule for each problem, verifies the winners,
    /// and writes them as recipes. `recipe` says what to compute, and which policy keys to keep.
    ///
    /// If the search is interrupted, or fails after some shapes, those shapes' recipes are still
    /// written. The report's `ok` is then false.
    pub fn tune(
        &self,
        recipe: impl Into<RecipeSource>,
        workload: &TuneWorkload,
        options: &TuneOptions,
    ) -> Result<TuneReport> {
        let (started, mut reader) = (Instant::now(), Reader::new(self)?);
        let free = options.free.iter().map(|key| {
            parse_free(key).map_err(|how| invalid!("`{key}` is no key to search; {how}"))
        });
        let free = free.collect::<Result<Vec<_>>>()?;
        let (checked, base) = read_base(recipe.into(), &free, &mut reader)?;
        let Jobs { all: jobs, remarks, model, .. } = workload.jobs(self, &base, &checked)?;
        refuse_hopeless(options, &jobs)?;

        let soc = &base.config.recipe.soc;
        let has_run = options.conditions.has_run || model.is_some();
        let (out, conditions) = (&options.out, Conditions { has_run, ..options.conditions });
        let stem = module_name(model.as_ref().unwrap_or(&base.config.recipe.name));
        let named_files = checked.files_read.iter().map(PathBuf::as_path);
        let named_files = self.soc_as_written().map(Path::new).into_iter().chain(named_files);
        let is_set = model.is_some() || options.variants.is_some();
        let soc_file = find_soc_file(soc, named_files).map(|file| path_from(out, &file));
        let folder = Folder {
            path: out,
            inputs: reader.inputs()?,
            force: options.force,
            setting: Setting { stem, soc_file: soc_file.transpose()?, conditions },
            base: &base,
            jobs: &jobs,
        };
        folder.prepare(if is_set { Purpose::Set } else { Purpose::SingleShapes })?;

        let tuner = Tuner {
            candidates: Candidates::new(reader.templates),
            fixed: Fixed::of(&checked, &free),
            conditions,
            is_exhaustive: options.exhaustive,
            only_exportable: options.exportable,
            session: self.clone(),
        };
        let (tuned, failure) = tune_each(&tuner, &jobs)?;
        let is_whole = tuned.len() == jobs.len();
        let few =
            options.variants.filter(|_| is_whole).map(|count| variants::few(&tuner, &tuned, count));
        let variants = few.transpose()?.flatten().unwrap_or_else(|| variants::each_own(&tuned));
        let variants = variants::reconcile(&tuner, &tuned, variants)?;

        let is_done = is_whole && !tuner.is_interrupted();
        let purpose = match (is_set, is_done) {
            (false, _) => Purpose::SingleShapes,
            (true, true) => Purpose::Set,
            (true, false) => Purpose::UnfinishedSet,
        };
        let variants = if purpose == Purpose::Set { variants } else { by_sizes(&tuned, variants)? };
        let winners = winners(&folder, &tuned, &variants, &checked, purpose == Purpose::Set)?;
        let Saved { paths, removed, backups } = folder.save(&winners, purpose)?;
        let written = |(path, Variant { choice, serves })| Written { path, choice, serves };
        let written = Vec::from_iter(paths.into_iter().zip(variants).map(written));
        note_rivals(self, out, &tuned, &written);
        let most_rows = jobs.iter().filter_map(|job| Some(job.sizes().ok()?[M])).max().unwrap_or(0);
        if is_done && is_set && most_rows < MANY_ROWS {
            self.note(format!(
                "the recipes for m = {most_rows} also take every larger m; if those matter, tune one too"
            ));
        }
        let shapes = report::tuned_shapes(&tuner, &tuned, &written)?;
        Ok(TuneReport {
            ok: is_done,
            loss: report::loss(&shapes),
            passes: report::passes(&jobs, &shapes).unwrap_or_default(),
            untuned: jobs.len() - shapes.len(),
            shapes,
            files: written.into_iter().map(|file| file.path).collect(),
            removed,
            backups,
            failure: failure.map(|error| error.to_string()),
            host_seconds: started.elapsed().as_secs_f64(),
            remarks,
        })
    }
}

/// Says where the router prefers another of the folder's recipes to the one that is written for a shape.
fn note_rivals(session: &Session, folder: &Path, tuned: &[Tuned], written: &[Written]) {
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
        session.note(format!(
            "other recipes in {} have overlapping ranges, and the router sends {}. Tune those shapes in one run, or use another --out",
            folder.display(),
            text::list(rivals)
        ));
    }
}

/// The recipe on its first chip. It may break rules that other tiles or stages would satisfy.
fn read_base(
    source: RecipeSource,
    free: &[String],
    reader: &mut Reader,
) -> Result<(Checked, Draft)> {
    if let Some(folder) = source.folder() {
        bail!("{} is a folder; `tune` takes one recipe", folder.display());
    }
    let session = reader.session;
    let checked = reader.check(&[source], session.chip())?.remove(0);
    let report = CheckReport::of(std::slice::from_ref(&checked));
    let is_tunable = checked.diagnostics.iter().all(|diagnostic| diagnostic.code.is_of_policy());
    let Some(base) = checked.drafts.first().filter(|_| is_tunable).cloned() else {
        return Err(Error::Rejected(report.into()));
    };
    if checked.drafts.len() > 1 {
        let chip = base.config.recipe.soc.name();
        session.note(format!("this tunes for {chip}; `--soc` names another"));
    }
    if !report.ok && free.is_empty() {
        session.report(Event::Diagnostics(&report.diagnostics));
    }
    Ok((checked, base))
}

fn refuse_hopeless(options: &TuneOptions, jobs: &[Job]) -> Result<()> {
    ensure!(options.variants != Some(0), "--variants must be at least 1");
    let kinds = variants::kinds(jobs.iter()).into_iter().max().map_or(0, |last| last + 1);
    ensure!(
        options.variants.is_none_or(|count| count >= kinds),
        "these shapes need {kinds} kinds of kernel, which differ in operator, types, layouts or epilogue; so --variants must be at least that"
    );
    for job in jobs.iter().filter(|_| options.exportable) {
        let plain =
            job.plan(&Default::default()).filter(|plan| export::catlass::nearest(plan).is_none());
        if let Some(why) = plain.as_ref().and_then(export::catlass::refusal) {
            bail!("no policy makes this exportable: {why}");
        }
    }
    Ok(())
}

/// The jobs that are done before an interrupt or a failure, and that failure. If the first job
/// fails, there is nothing to keep, and the failure is the result.
fn tune_each<'a>(tuner: &'a Tuner, jobs: &'a [Job]) -> Result<(Vec<Tuned<'a>>, Option<Error>)> {
    tuner.session.report(Event::Started(jobs.len()));
    let mut done = Vec::new();
    for job in jobs {
        match tuner.tune(job) {
            Ok(Some(tuned)) => {
                let (shape, time) = (&job.problem.shape, micros(tuned.ranking[0].time_us));
                tuner
                    .session
                    .report(Event::StepDone(Some(&format!("{shape}: {time} µs simulated"))));
                done.push(tuned);
            }
            Err(failure) if done.is_empty() => return Err(failure),
            stopped => return Ok((done, stopped.err())),
        }
    }
    Ok((done, None))
}
