//! `run`: one launch with values and hazard checks, and its verification.

use std::path::PathBuf;

use catlass_runtime::{Device, Hazard, SimdLevel, text};
use serde::Serialize;

use super::error::ensure;
use super::reader::Reader;
use super::shape::lookup;
use super::simulate::{Files, Output, TensorFile, Trial, Verify, Workload};
use super::{Details, LostValues, Mismatch, ProblemSummary, RecipeSource, Result, Session, Sizes};

/// The options of [`Session::run`].
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// The shape. Without it, sizes come from the input files, and the rest from 256x512x1024.
    pub shape: Option<Sizes>,
    /// What completes the shape.
    pub details: Details,
    /// Inputs by name, each from `x.npy` or `model.safetensors:NAME`, with `.T` appended to
    /// transpose it. The other inputs are random.
    pub inputs: Vec<(String, String)>,
    /// The seed of the random inputs, 0 by default. A result that mixes files with random inputs
    /// is only written to `output` if this is set.
    pub seed: Option<u64>,
    /// `alpha` and `beta` of a linear combination. Each is 1 by default.
    pub scalars: Vec<(String, f32)>,
    /// A `.npy` or `.safetensors` file to write C to.
    pub output: Option<PathBuf>,
    /// The same for `c_scale`, the second output of `quantize_rows`.
    pub c_scale: Option<PathBuf>,
    /// Skips the comparison with the reference.
    pub no_verify: bool,
}

/// The result of [`Session::run`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunReport {
    /// What was run.
    #[serde(flatten)]
    pub problem: ProblemSummary,
    /// Whether there was no hazard and no wrong value.
    pub ok: bool,
    /// The same as `ok`, or `None` if verification was skipped.
    pub verified: Option<bool>,
    /// The largest difference from the recipe's arithmetic on the inputs as the device holds them.
    pub max_error: Option<f64>,
    /// The largest difference from exact arithmetic on the inputs as they were given.
    #[serde(serialize_with = "finite")]
    pub end_to_end_error: Option<f64>,
    /// The largest finite magnitude that exact arithmetic gives, for scale.
    #[serde(skip)]
    pub largest_value: Option<f64>,
    /// The first wrong value.
    pub mismatch: Option<Mismatch>,
    /// Values that overflowed or underflowed on the way.
    pub losses: Vec<LostValues>,
    /// The inputs that were random.
    pub random_inputs: Vec<String>,
    /// Their seed.
    pub seed: u64,
    /// Races and other faults of synchronisation.
    pub hazards: Vec<Hazard>,
    /// The simulated time.
    pub time_us: f64,
    /// The simulated rate.
    pub tflops: f64,
    /// The number of instructions on all cores.
    pub instructions: u64,
    /// How long the simulation took on the host.
    pub host_seconds: f64,
    /// The host's SIMD instruction set.
    pub simd: String,
    /// The number of host threads.
    pub threads: usize,
}

/// JSON has no infinity.
fn finite<S: serde::Serializer>(error: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    error.map(|error| error.min(f64::MAX)).serialize(serializer)
}

impl Session {
    /// Simulates a recipe's kernel with values and hazard checks, and compares its result with an
    /// f64 reference. A hazard or a wrong value is not an error here: it is in the report.
    pub fn run(&self, recipe: impl Into<RecipeSource>, options: &RunOptions) -> Result<RunReport> {
        let RunOptions { shape, details, inputs, seed, scalars, no_verify, .. } = options;
        let mut reader = Reader::new(self)?;
        let (plan, gemm) = reader.kernel(recipe.into(), self.chip())?;
        let recipe = &plan.config.recipe;
        let open =
            |(name, source): &(String, String)| Ok((name.clone(), TensorFile::open(source)?));
        let mut files = inputs.iter().map(open).collect::<Result<Vec<_>>>()?;
        let workload = Workload::new(recipe, shape.as_ref(), details, &mut files, scalars)?;
        reader.files_read.extend(files.iter().map(|(_, file)| file.path().to_owned()));
        let paths = [&options.output, &options.c_scale];
        ensure!(
            options.c_scale.is_none() || recipe.quantises_rows(),
            "--output c_scale is for a recipe with `quantize_rows`"
        );
        reader.check_outputs(paths.into_iter().flatten().map(|path| ("--output", path)))?;
        let random = random_inputs(&workload, &files);
        refuse_to_invent(options, &workload, &files, &random)?;
        let [c, c_scale] = paths.map(|path| path.as_deref().map(Output::prepare).transpose());
        let drafts = [c?, c_scale?];

        let (mut npu, seed) = (Device::with_soc(recipe.soc.clone()), seed.unwrap_or(0));
        let verify = if *no_verify { Verify::No } else { Verify::EndToEnd };
        let trial = Trial::run(&mut npu, &gemm, &workload, &mut files, seed, verify)?;
        for (draft, (name, tensor)) in drafts.into_iter().zip(&trial.outputs) {
            if let Some(draft) = draft.filter(|_| trial.report.hazards.is_empty()) {
                draft.write(&mut npu, name, tensor)?;
            }
        }
        self.remark_on(&workload, &files, &trial);

        let (ok, Trial { report, comparison, losses, .. }) = (trial.problems().is_empty(), trial);
        let whole = comparison.as_ref().filter(|comparison| comparison.mismatch.is_none());
        Ok(RunReport {
            problem: workload.summary(),
            ok,
            verified: (!no_verify).then_some(ok),
            max_error: comparison.as_ref().map(|comparison| comparison.max_error),
            end_to_end_error: whole.map(|comparison| comparison.end_to_end_error),
            largest_value: whole.map(|comparison| comparison.largest_value),
            mismatch: comparison.and_then(|comparison| comparison.mismatch),
            losses: losses.iter().map(|loss| loss.report()).collect(),
            random_inputs: random.into_iter().map(str::to_owned).collect(),
            seed,
            time_us: report.time_us,
            tflops: if report.time_us > 0.0 {
                workload.flops() / report.time_us / 1e6
            } else {
                0.0
            },
            instructions: report.instructions,
            host_seconds: report.host_seconds,
            hazards: report.hazards,
            simd: SimdLevel::best().to_string(),
            threads: rayon::current_num_threads(),
        })
    }

    fn remark_on(&self, workload: &Workload, files: &Files, trial: &Trial) {
        for (name, desc) in workload.inputs() {
            if let Some(file) = lookup(files, name).filter(|file| !file.names_its_type()) {
                let dtype = desc.dtype();
                let signed = if dtype.is_integer() { "signed " } else { "" };
                self.note(format!("{file} does not name its type, and is read as {signed}{dtype}"));
            }
        }
        trial.losses.iter().for_each(|loss| self.warn(loss));
        if workload.recipe.op.groups().is_some() && workload.share_touched("a") < 1.0 {
            self.warn("the groups end before A does, and the rest of it is left out");
        }
    }
}

/// The inputs that the kernel reads and no file gives.
fn random_inputs<'a>(workload: &'a Workload, files: &Files) -> Vec<&'a str> {
    let names = workload.inputs().map(|(name, _)| name);
    names.filter(|name| workload.reads(name) && lookup(files, name).is_none()).collect()
}

/// A saved result of real inputs looks real, even if an input that was forgotten is random.
fn refuse_to_invent(
    options: &RunOptions,
    workload: &Workload,
    files: &Files,
    random: &[&str],
) -> Result<()> {
    let saves = options.output.is_some() || options.c_scale.is_some();
    if !saves || files.is_empty() || options.seed.is_some() {
        return Ok(());
    }
    ensure!(
        random.is_empty(),
        "--output would save a result of random values, since no --input gives {}; \
         add the missing inputs, or --seed N to have them random",
        text::list(random.iter().map(|name| format!("`{name}`")))
    );
    let has_groups = options.details.groups.is_some() || lookup(files, "group_list").is_some();
    ensure!(
        has_groups || workload.recipe.op.groups().is_none(),
        "--output would save a result of made-up groups; add --groups or --input group_list=FILE, \
         or --seed N for an even split"
    );
    Ok(())
}
