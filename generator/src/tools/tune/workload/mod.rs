//! What to tune for: shapes, a table of them, or a model.

mod jobs;
mod model;
mod profiler;
mod remarks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use catlass_runtime::{DType, Order, Step};

use self::jobs::Jobs;
use self::model::Layer;
use self::remarks::Remarks;
use super::Job;
use crate::check::{Checked, Draft};
use crate::recipe::{EpilogueStep, Groups, Op, Recipe};
use crate::tools::problems::operands::is_scale;
use crate::tools::problems::{Columns, FORMS, Operands, Problem};
use crate::tools::shape::{Details, Sizes, is_thousands, shape};
use crate::tools::sheet::Sheet;
use catlass_models::{Architecture, Config};

const MAX_TOKENS: usize = 1 << 24;

/// A profiler's summary has a row for each launch.
const MAX_ROWS: usize = 250_000;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("workload").required(true).multiple(true))]
pub(crate) struct Source {
    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d. It may be given several times
    #[arg(long = "shape", value_name = "SHAPE", value_parser = shape, group = "workload")]
    shapes: Vec<Sizes>,

    /// A table with the column `shape`, or `m`, `n` and `k`, or `n` and `k` beside --tokens; or a profiler's op_summary or kernel_details file
    #[arg(long = "shapes", value_name = "FILE.csv", group = "workload")]
    file: Option<PathBuf>,

    /// A Hugging Face config.json, or its folder
    #[arg(long, value_name = "FILE", group = "workload", requires = "tokens")]
    model: Option<PathBuf>,

    /// The numbers of tokens that go through each layer at once, as in 1,128
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = tokens)]
    tokens: Vec<usize>,

    #[command(flatten)]
    layout: model::Layout,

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

    /// The jobs, and what the user should know of how they were read. `base` is the plan of `checked`.
    pub fn jobs(&self, base: &Draft, checked: &Checked) -> Result<(Vec<Job>, Remarks)> {
        let mut jobs = Jobs::new(base, checked, self.dtype);
        for shape in &self.shapes {
            let problem = Problem { shape: shape.clone(), details: self.details.clone() };
            jobs.add(jobs.job(jobs.recipe().clone(), problem)?, None, 1)?;
        }
        if let Some(file) = &self.file {
            let [summary, details] = &profiler::FORMS;
            let forms = [&FORMS[..], &[&["n", "k"], summary, details]].concat();
            let sheet = Sheet::read(file, &forms, MAX_ROWS)?;
            match profiler::FORMS.iter().find(|form| form.iter().all(|name| sheet.has(name))) {
                Some([type_column, ..]) => profiler::read(&sheet, type_column, &mut jobs)?,
                None => self.add_table(&sheet, &mut jobs)?,
            }
        }
        if let Some(path) = &self.model {
            let (config, architecture) = read_model(path)?;
            let added = self.add_model(&config, &architecture, &mut jobs);
            added.with_context(|| path.display().to_string())?;
        }
        Ok((jobs.all, jobs.remarks))
    }

    fn add_table(&self, sheet: &Sheet, jobs: &mut Jobs) -> Result<()> {
        let has_m = sheet.has("m") || sheet.has("shape");
        ensure!(
            has_m || !self.tokens.is_empty(),
            "{} has no column `m`; add one, or give --tokens",
            sheet.path()
        );
        if has_m && !self.tokens.is_empty() && self.model.is_none() {
            jobs.remarks.note("the table has m, so --tokens is not used");
        }
        let columns = Columns::of(sheet);
        columns.notes.iter().for_each(|note| jobs.remarks.note(note));
        let rows = if has_m { vec![None] } else { self.tokens.iter().copied().map(Some).collect() };
        let added = sheet.try_map(|row| {
            let layer = row.get("layer")?.or(row.get("name")?);
            let count = row.whole("count")?.unwrap_or(1).max(1);
            for &m in &rows {
                let (problem, mut operands) = columns.read(row, &self.details, m)?;
                operands.dtype = operands.dtype.filter(|_| self.dtype.is_none());
                let recipe = operands.apply_to(jobs.recipe(), jobs.fixed_orders);
                let recipe = recipe.context("the row contradicts the recipe")?;
                jobs.add(jobs.job(recipe, problem)?, layer, count)?;
            }
            Ok(())
        });
        added.map(drop)
    }

    fn add_model(&self, config: &Config, model: &Architecture, jobs: &mut Jobs) -> Result<()> {
        if let Some(quantisation) = config.quantisation().map_err(Error::msg)? {
            ensure!(
                self.dtype.is_some(),
                "the model is quantised with {quantisation}, which `tune` does not apply. With --dtype it tunes the unquantised model, or gives each layer the types and scales of a quantised recipe"
            );
            jobs.remarks.note(format!(
                "the model is quantised with {quantisation}; as --dtype asks, its layers are those of the unquantised model, with the recipe's narrow weights or scales if that has any"
            ));
            jobs.remarks.ignored_quantisation = Some(quantisation.to_string());
        }
        let mut base = jobs.recipe().clone();
        if base.op == Op::Conv2d || base.op.groups().is_some_and(|groups| groups.along_k) {
            bail!("a model's layers are plain products, or grouped along m; the recipe's are not");
        }
        if self.dtype.is_none() {
            // A recipe of narrow types alone, such as i8 to i32, has no place for the model's.
            let operands = Operands::of_type(config.dtype().map_err(Error::msg)?);
            base = operands.apply_to(&base, [true; 3]).unwrap_or(base);
        }
        if !jobs.fixed_orders[1] {
            base.orders[1] = Order::ColMajor;
        }
        let layers = model::layers(model, &self.layout)?;
        let recipes = layers.iter().map(|layer| layer_recipe(layer, &base));
        let recipes = recipes.collect::<Result<Vec<_>>>()?;
        for tokens in &self.tokens {
            for (layer, recipe) in layers.iter().zip(&recipes) {
                let (experts, each) = layer.experts.unzip();
                let groups = experts.map(|count| Sizes(vec![count]));
                let problem = Problem {
                    shape: Sizes(vec![tokens * each.unwrap_or(1), layer.n, layer.k]),
                    details: Details { groups, ..Details::default() },
                };
                jobs.add(jobs.job(recipe.clone(), problem)?, Some(&layer.name), layer.count)?;
            }
        }
        Ok(())
    }
}

/// `base` with the layer's operator, and with the layer's steps beside its own.
fn layer_recipe(layer: &Layer, base: &Recipe) -> Result<Recipe> {
    let has_bias = layer.has_bias.then_some(true);
    let mut recipe = Operands { has_bias, ..Operands::default() }.apply_to(base, [true; 3])?;
    let groups = base.op.groups().unwrap_or(Groups { along_k: false, has_counts: false });
    recipe.op = if layer.experts.is_some() { Op::Grouped(groups) } else { Op::Gemm };
    if let Some(last) = &layer.last_step {
        if let Some(own) = base.steps().find(|step| !is_scale(step) && **step != Step::Bias) {
            bail!("--epilogues ends {} with `{last}`, but the recipe has `{own}`", layer.name);
        }
        recipe.epilogue =
            recipe.epilogue.iter().cloned().chain([EpilogueStep::named(last.clone())]).collect();
    }
    Ok(recipe)
}
