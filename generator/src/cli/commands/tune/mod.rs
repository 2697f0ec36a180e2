//! `tune`: its arguments, and Ctrl-C.

mod tables;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use catlass_runtime::DType;

use crate::cli::options::{Conditions, Details};
use crate::cli::{Outcome, terminal};
use crate::tools::shape::{is_thousands, shape};
use crate::tools::tune::parse_free;
use crate::tools::tune::workload::MAX_TOKENS;
use crate::tools::{
    ModelLayout, Problems, RecipeSource, Session, Sizes, TuneOptions, TuneWorkload,
};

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

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("workload").required(true).multiple(true))]
struct Source {
    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d. It may be given several times
    #[arg(long = "shape", value_name = "SHAPE", value_parser = shape, group = "workload")]
    shapes: Vec<Sizes>,

    /// A table with the column `shape`, or `m`, `n` and `k`, or `n` and `k` beside --tokens; or a profiler's op_summary or kernel_details file
    #[arg(long = "shapes", value_name = "FILE.csv", group = "workload")]
    file: Option<PathBuf>,

    /// A Hugging Face config.json, its folder, or a name on the hub
    #[arg(long, value_name = "FILE|NAME", group = "workload", requires = "tokens")]
    model: Option<PathBuf>,

    /// The numbers of tokens that go through each layer at once, as in 1,128
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = tokens)]
    tokens: Vec<usize>,

    #[command(flatten)]
    layout: Layout,

    /// The type in place of the recipe's, the table's or the model's. A quantised recipe keeps its narrow operands
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,

    #[command(flatten)]
    details: Details,
}

fn tokens(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_TOKENS).contains(count));
    count.filter(|_| !is_thousands(text.trim())).ok_or_else(|| {
        format!("write counts from 1 to {MAX_TOKENS} with no marks between thousands, as in 1,4096")
    })
}

#[derive(clap::Args)]
struct Layout {
    /// Merge the model's q, k and v into one product, and gate and up into another
    #[arg(long, requires = "model")]
    fused: bool,

    /// Merge gate and up with a `swiglu` step, and give the layers that end a block a `residual`
    #[arg(long, requires = "model")]
    epilogues: bool,

    /// Shard its layers among this many devices, by tensor parallelism
    #[arg(long, value_name = "N", default_value_t = 1, requires = "model", value_parser = clap::value_parser!(u16).range(1..))]
    devices: u16,

    /// Give each of those some experts whole, in place of a slice of every expert
    #[arg(long, requires = "model")]
    expert_parallel: bool,
}

impl From<Source> for TuneWorkload {
    fn from(Source { shapes, file, model, tokens, layout, dtype, details }: Source) -> Self {
        let Layout { fused, epilogues, devices, expert_parallel } = layout;
        let problems = Problems { shapes, table: file, details: details.into() };
        Self {
            problems,
            model,
            tokens,
            layout: ModelLayout { fused, epilogues, devices, expert_parallel },
            dtype,
        }
    }
}

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { recipe, source, free, out, force, exhaustive, exportable, .. } = arguments;
    let recipe = recipe.map_or_else(|| RecipeSource::text("gemm", "dtype: f16"), Into::into);
    if arguments.list {
        let report = session.list_workload(recipe, &source.into())?;
        return Outcome::new(true, tables::workload(&report), &report);
    }

    let (variants, conditions) = (arguments.variants.map(usize::from), arguments.conditions.into());
    let options = TuneOptions { free, out, force, variants, exhaustive, exportable, conditions };
    let report =
        session.clone().stop_when(catch_interrupt()?).tune(recipe, &source.into(), &options)?;
    terminal::backups(&options.out, &report.backups);
    let (done, all) = (report.shapes.len(), report.shapes.len() + report.untuned);
    let kept = format!("the recipes for {done} of {all} shapes are in {}", options.out.display());
    match &report.failure {
        Some(failure) => terminal::error(format!("{failure}\n{kept}")),
        None if !report.ok => terminal::say(format!("interrupted; {kept}")),
        None => {}
    }
    Outcome::new(report.ok, tables::results(&report, conditions.cache), &report)
}

/// The first Ctrl-C asks the search to stop; a second one ends the program at once.
fn catch_interrupt() -> Result<impl Fn() -> bool + Send + Sync> {
    const BY_SIGINT: i32 = 130;
    let flag = Arc::new(AtomicBool::new(false));
    let shared = flag.clone();
    ctrlc::set_handler(move || {
        if shared.swap(true, Ordering::Relaxed) {
            std::process::exit(BY_SIGINT);
        }
    })?;
    Ok(move || flag.load(Ordering::Relaxed))
}
