//! What the tuner reports.

use std::collections::BTreeMap;
use std::path::PathBuf;

use catlass_runtime::{Cost, Order, text};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Choice, Job, Remarks, Timed, Tuned, Tuner, Untuned, untuned};
use crate::recipe::{B_ZERO, Op, Quant, Recipe};
use crate::tools::problems::operands::{NAMES, describe_types};
use crate::tools::resolved;
use crate::tools::resolved::policy;
use crate::tools::summary::{lossy_path, lossy_paths};
use crate::tools::{ProblemSummary, Result};

/// The length of a shape's ranking.
const RANKED: usize = 8;

/// The result of [`Session::list_workload`](crate::tools::Session::list_workload).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkloadReport {
    pub(super) ok: bool,
    /// Each distinct problem.
    pub shapes: Vec<WorkloadShape>,
    /// How the workload was read.
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// One distinct problem of a workload.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkloadShape {
    /// The chip and the shape.
    #[serde(flatten)]
    pub problem: ProblemSummary,
    /// What the kernel computes, under a recipe's keys; and the pitches, under `pitch`.
    #[serde(flatten)]
    pub computation: Map<String, Value>,
    /// The kernel's types, and whatever else differs from a plain product, in words.
    pub kernel: String,
    /// How often the problem occurs.
    pub count: usize,
    /// The layers that have the problem.
    pub layers: Vec<String>,
}

/// The result of [`Session::tune`](crate::tools::Session::tune).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TuneReport {
    /// Whether the search ran to its end.
    pub ok: bool,
    /// Each problem that was tuned.
    pub shapes: Vec<TunedShape>,
    /// For a model, what its linear layers take together at each number of tokens.
    pub passes: Vec<PassTimes>,
    /// The number of problems that an interrupt or a failure left untuned.
    pub untuned: usize,
    /// The failure that ended the search early.
    pub failure: Option<String>,
    /// The recipes that were written.
    #[serde(serialize_with = "lossy_paths")]
    pub files: Vec<PathBuf>,
    /// How much slower those recipes are than each shape's own best, by geometric mean.
    pub loss: f64,
    /// Earlier results that this run superseded.
    #[serde(serialize_with = "lossy_paths")]
    pub removed: Vec<PathBuf>,
    /// Copies of replaced files that might have been edited.
    #[serde(serialize_with = "lossy_paths")]
    pub backups: Vec<PathBuf>,
    /// How long the run took on the host.
    pub host_seconds: f64,
    /// How the workload was read.
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// What the search found for one problem. All times are simulated.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TunedShape {
    /// The problem.
    #[serde(flatten)]
    pub shape: WorkloadShape,
    /// The written recipe that serves the problem.
    #[serde(serialize_with = "lossy_path")]
    pub recipe: PathBuf,
    /// The time with that recipe.
    pub time_us: f64,
    /// The costs that this time leans on, although no measurement covers them.
    pub unmeasured: Vec<Cost>,
    /// The time with the recipe as it was given, if that can run the problem.
    pub default_time_us: Option<f64>,
    /// For a model's layer, what would run if nothing were tuned.
    pub untuned: Option<Untuned>,
    /// The time of the problem's own winner: the fastest candidate, or a tie that leans on fewer unmeasured costs.
    pub best_time_us: f64,
    /// The number of candidates that were simulated.
    pub candidates: usize,
    /// That winner, and then the fastest candidates.
    pub ranking: Vec<Ranked>,
    /// The fastest candidates that differ in their L1 tile or their schedule, in order.
    #[serde(skip)]
    pub alternatives: Vec<Ranked>,
}

/// The simulated time of all of a model's linear layers, on one device.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PassTimes {
    /// The tokens in the pass.
    pub tokens: usize,
    /// The time with the kernels that would run if nothing were tuned.
    pub untuned_us: f64,
    /// The time with the written recipes.
    pub time_us: f64,
}

/// One candidate of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranked {
    /// The candidate's simulated time.
    pub time_us: f64,
    /// Whether that time is within [`Ranked::TIE`] of the best.
    pub tie: bool,
    /// The unmeasured costs that it leans on.
    pub unmeasured: Vec<Cost>,
    /// The candidate's policy, under a recipe's keys.
    pub keys: Map<String, Value>,
}

impl Ranked {
    /// The timing model's median error on the GEMMs that it was fitted to. A board may well order
    /// two recipes that are closer than this the other way round.
    pub const TIE: f64 = 0.06;

    pub(crate) fn is_tie(time_us: f64, other_us: f64) -> bool {
        (time_us / other_us - 1.0).abs() < Self::TIE
    }

    fn of(tuned: &Tuned, &Timed { resolved, time_us, .. }: &Timed) -> Self {
        let mut keys =
            tuned.job.plan(&resolved).map(|plan| policy(&plan.config)).unwrap_or_default();
        keys.shift_remove("templates");
        let unmeasured = tuned.unmeasured[&resolved].clone();
        Self { time_us, tie: Self::is_tie(time_us, tuned.ranking[0].time_us), unmeasured, keys }
    }
}

pub(super) struct Written {
    pub path: PathBuf,
    pub choice: Choice,
    /// The problems that it serves, by their index, each with its time.
    pub serves: Vec<(usize, f64)>,
}

pub(super) fn tuned_shapes(
    tuner: &Tuner,
    tuned: &[Tuned],
    written: &[Written],
) -> Result<Vec<TunedShape>> {
    let served =
        written.iter().flat_map(|file| file.serves.iter().map(move |&(job, us)| (job, us, file)));
    let mut served: Vec<_> = served.collect();
    served.sort_by_key(|&(job, ..)| job);
    let of_model = tuned.iter().find(|it| !it.job.passes.is_empty());
    let shipped = of_model.map(|it| untuned::shipped(&it.job.given.config.recipe.soc));
    let shape = |(job, time_us, file): (usize, f64, &Written)| {
        let one @ Tuned { job, default_us, ranking, .. } = &tuned[job];
        let mut seen = Vec::new();
        let is_new = |Timed { resolved, .. }: &&Timed| {
            let kind = (resolved.sizes.l1, resolved.schedule);
            let is_new = !seen.contains(&kind);
            seen.extend(is_new.then_some(kind));
            is_new
        };
        let rank = |timed| Ranked::of(one, timed);
        Ok(TunedShape {
            shape: workload_shape(job)?,
            recipe: file.path.clone(),
            time_us,
            unmeasured: tuner.unmeasured(one, &file.choice),
            default_time_us: *default_us,
            untuned: shipped
                .as_ref()
                .filter(|_| !job.passes.is_empty())
                .and_then(|it| untuned::of(tuner, job, it)),
            best_time_us: ranking[0].time_us,
            candidates: ranking.len(),
            ranking: ranking.iter().take(RANKED).map(rank).collect(),
            alternatives: ranking.iter().filter(is_new).take(RANKED).map(rank).collect(),
        })
    };
    served.into_iter().map(shape).collect()
}

/// The sums for each number of tokens; or none, if some layer has no time.
pub(super) fn passes(jobs: &[Job], shapes: &[TunedShape]) -> Option<Vec<PassTimes>> {
    let mut sums = BTreeMap::new();
    for (index, job) in jobs.iter().enumerate() {
        for (&tokens, &count) in &job.passes {
            let shape = shapes.get(index)?;
            let sum =
                sums.entry(tokens).or_insert(PassTimes { tokens, untuned_us: 0.0, time_us: 0.0 });
            sum.untuned_us += count as f64 * shape.untuned.as_ref()?.time_us;
            sum.time_us += count as f64 * shape.time_us;
        }
    }
    Some(sums.into_values().collect())
}

pub(super) fn loss(shapes: &[TunedShape]) -> f64 {
    let logs: f64 = shapes.iter().map(|shape| (shape.time_us / shape.best_time_us).ln()).sum();
    (logs / shapes.len().max(1) as f64).exp() - 1.0
}

pub(super) fn workload_shape(job: &Job) -> Result<WorkloadShape> {
    let mut computation = job.kind();
    computation.retain(|key, _| {
        ["op", "attention", "dtype", "layout", "quant", "epilogue"].contains(&key.as_str())
    });
    let pitches = &job.problem.details.pitches;
    computation.insert("pitch".to_owned(), pitches.iter().cloned().collect());
    let mut problem = job.workload()?.summary();
    if !pitches.is_empty() {
        problem.description += " at pitch";
        problem.description.extend(pitches.iter().map(|(name, pitch)| format!(" {name}={pitch}")));
    }
    let kernel = describe_kernel(&job.given.config.recipe);
    Ok(WorkloadShape { problem, computation, kernel, count: job.count, layers: job.layers.clone() })
}

fn describe_kernel(recipe @ Recipe { op, dtypes, orders, .. }: &Recipe) -> String {
    let layouts = NAMES.iter().zip(orders);
    let layouts = layouts
        .filter(|(_, order)| {
            (**order != Order::RowMajor || *op == Op::Conv2d) && op.attention().is_none()
        })
        .map(|(name, &order)| format!("{name} {}", op.operator().order_name(order)));
    let quant = recipe.quant.map(|quant| match quant {
        Quant::Group(group) => {
            let has_zero = recipe.input_dtypes.contains_key(B_ZERO);
            format!("quant group {group}{}", if has_zero { " with zeros" } else { "" })
        }
        Quant::Mx | Quant::Blocks(_) => {
            format!("quant {}", resolved::flow(&resolved::quant(quant)))
        }
    });
    let operator = (*op != Op::Gemm).then(|| op.name().to_owned());
    let steps = recipe.steps().map(|step| step.formula().unwrap_or(step.name()).to_owned());
    let types = std::iter::once(describe_types(*dtypes));
    text::list(types.chain(layouts).chain(operator).chain(quant).chain(steps))
}
