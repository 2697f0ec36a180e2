//! What to tune for: shapes, a table of them, or a model.

mod model;
mod op_summary;

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use catlass_runtime::{DType, Order, Step};

use super::Job;
use crate::check::Plan;
use crate::cli::problems::Problem;
use crate::cli::shape::{Details, Sizes, shape};
use crate::cli::sheet::{Row, Sheet};
use crate::model::{Architecture, Config};
use crate::recipe::{EpilogueStep, Formula, Groups, Op, Recipe};

/// Each takes a second or more.
const MAX_JOBS: usize = 2000;

/// A profiler's summary has a row for each launch.
const MAX_ROWS: usize = 250_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("workload").required(true).multiple(true))]
pub(crate) struct Source {
    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d. It may be given several times
    #[arg(long = "shape", value_name = "SHAPE", value_parser = shape, group = "workload")]
    shapes: Vec<Sizes>,

    /// A table with the column `shape`, or `m`, `n` and `k`, or `n` and `k` beside --tokens; or the vendor profiler's op_summary file
    #[arg(long = "shapes", value_name = "FILE.csv", group = "workload")]
    file: Option<PathBuf>,

    /// A Hugging Face config.json, or its folder
    #[arg(long, value_name = "FILE", group = "workload", requires = "tokens")]
    model: Option<PathBuf>,

    /// The numbers of tokens that go through each layer at once, as in 1,128
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    tokens: Vec<u32>,

    #[command(flatten)]
    layout: model::Layout,

    /// The type of A, B and C, in place of the recipe's or the model's
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,

    #[command(flatten)]
    details: Details,
}

/// What a source knows of a kernel that the recipe does not decide.
#[derive(Clone)]
struct Computation {
    is_grouped: bool,
    dtypes: [DType; 3],
    orders: [Order; 2],
    steps: Vec<Step>,
}

impl Computation {
    fn recipe(&self, base: &Recipe) -> Recipe {
        let step = |step: &Step| EpilogueStep { formula: Formula::of(step), step: step.clone() };
        Recipe {
            op: if self.is_grouped {
                Op::Grouped(Groups { along_k: false, has_counts: false })
            } else {
                Op::Gemm
            },
            dtypes: self.dtypes,
            input_dtypes: Default::default(),
            orders: [self.orders[0], self.orders[1], Order::RowMajor],
            quant_group: None,
            epilogue: self.steps.iter().map(step).collect(),
            ..base.clone()
        }
    }
}

/// The jobs so far. A problem that comes again only counts more.
struct Jobs<'a> {
    base: &'a Plan,
    dtype: Option<DType>,
    all: Vec<Job>,
}

impl Jobs<'_> {
    fn add(
        &mut self,
        mut recipe: Recipe,
        problem: Problem,
        layer: Option<&str>,
        count: usize,
    ) -> Result<()> {
        recipe.dtypes = self.dtype.map_or(recipe.dtypes, |dtype| [dtype, dtype, dtype.product()]);
        let job = Job { count: 0, ..Job::new(self.base.as_given(&recipe), problem) };
        let known = self
            .all
            .iter()
            .position(|known| known.problem == job.problem && known.kind() == job.kind());
        let index = known.unwrap_or(self.all.len());
        if known.is_none() {
            ensure!(index < MAX_JOBS, "there are more than {MAX_JOBS} different shapes");
            if let Some(problem) = job.given.fault_of_computation() {
                bail!("{problem}; `--dtype` or `--soc` gives another");
            }
            job.workload()?;
            self.all.push(job);
        }
        let job = &mut self.all[index];
        job.count = job.count.saturating_add(count);
        job.layers.extend(layer.map(str::to_owned).filter(|layer| !job.layers.contains(layer)));
        Ok(())
    }
}

fn read_model(path: &Path) -> Result<(Config, Architecture)> {
    let config = Config::read(path).map_err(Error::msg)?;
    let refusal =
        |problem| anyhow!("{}: {problem}; --shapes takes any model's shapes", path.display());
    Architecture::of(&config).map(|architecture| (config, architecture)).map_err(refusal)
}

impl Source {
    /// A word for what the workload is, if it is a model.
    pub fn model_name(&self) -> Result<Option<String>> {
        let name = |(_, it): (_, Architecture)| format!("{}_h{}", it.family, it.hidden);
        self.model.as_deref().map(|path| read_model(path).map(name)).transpose()
    }

    /// The jobs, and what the user should know of how they were read.
    pub fn jobs(&self, base: &Plan) -> Result<(Vec<Job>, Vec<String>)> {
        let (recipe, mut notes) = (&base.config.recipe, Vec::new());
        let mut jobs = Jobs { base, dtype: self.dtype, all: Vec::new() };
        let problem =
            |shape: Vec<usize>| Problem { shape: Sizes(shape), details: self.details.clone() };
        for Sizes(shape) in &self.shapes {
            jobs.add(recipe.clone(), problem(shape.clone()), None, 1)?;
        }
        if let Some(file) = &self.file {
            let sheet = Sheet::read(
                file,
                &[&["shape"], &["m", "n", "k"], &["n", "k"], &op_summary::COLUMNS],
                MAX_ROWS,
            )?;
            if op_summary::COLUMNS.iter().all(|column| sheet.has(column)) {
                notes.extend(op_summary::read(&sheet, &mut jobs)?);
            } else {
                let has_m = sheet.has("m") || sheet.has("shape");
                ensure!(
                    has_m || !self.tokens.is_empty(),
                    "{} has no column `m`; add one, or give --tokens",
                    file.display()
                );
                let ignores_tokens = has_m && !self.tokens.is_empty() && self.model.is_none();
                notes.extend(
                    ignores_tokens.then(|| "the table has m, so --tokens is not used".into()),
                );
                sheet.try_map(|row| self.add_row(row, has_m, &mut jobs))?;
            }
        }
        if let Some(path) = &self.model {
            let (config, architecture) = read_model(path)?;
            let place = || path.display().to_string();
            let layers = model::layers(&architecture, &self.layout).with_context(place)?;
            let dtype = config.dtype().map_err(Error::msg).with_context(place)?;
            notes.extend(config.get("quantization_config").map(|_| {
                "the model's `quantization_config` is not applied; for quantised kernels, give a recipe and --shapes".into()
            }));
            let is_plain = recipe.op == Op::Gemm
                && recipe.epilogue.is_empty()
                && recipe.dtypes == [recipe.dtypes[0]; 3];
            notes.extend((!is_plain).then(|| {
                "the model gives each layer's operator, types and epilogue, in place of the recipe's; to keep those, give --shapes".into()
            }));
            for tokens in self.tokens.iter().map(|&tokens| tokens as usize) {
                for layer in &layers {
                    let (experts, each) = layer.experts.unzip();
                    let orders = [Order::RowMajor, Order::ColMajor];
                    let computation = Computation {
                        is_grouped: experts.is_some(),
                        dtypes: [dtype; 3],
                        orders,
                        steps: layer.steps.clone(),
                    };
                    let details = Details {
                        groups: experts.map(|count| Sizes(vec![count])),
                        ..Details::default()
                    };
                    let problem = Problem {
                        shape: Sizes(vec![tokens * each.unwrap_or(1), layer.n, layer.k]),
                        details,
                    };
                    jobs.add(computation.recipe(recipe), problem, Some(&layer.name), layer.count)?;
                }
            }
        }
        Ok((jobs.all, notes))
    }

    fn add_row(&self, row: Row, has_m: bool, jobs: &mut Jobs) -> Result<()> {
        let mut recipe = jobs.base.config.recipe.clone();
        if let Some(dtype) = row.get("dtype")?.map(str::parse::<DType>).transpose()? {
            recipe.dtypes = [dtype, dtype, dtype.product()];
        }
        let (layer, count) =
            (row.get("layer")?.or(row.get("name")?), row.whole("count")?.unwrap_or(1).max(1));
        let rows = if has_m {
            vec![None]
        } else {
            self.tokens.iter().map(|&tokens| Some(tokens as usize)).collect()
        };
        for m in rows {
            jobs.add(recipe.clone(), Problem::of_row(row, &self.details, m)?, layer, count)?;
        }
        Ok(())
    }
}
