//! What to tune for: shapes, a table of them, or a model.

mod jobs;
mod model;
mod profiler;
mod remarks;

use std::path::{Path, PathBuf};

use catlass_runtime::{DType, Order, Step};

use self::jobs::Jobs;
use self::model::Layer;
pub use self::model::ModelLayout;
pub use self::remarks::{Remarks, SkippedRows};
use super::Job;
use crate::check::{Checked, Draft};
use crate::recipe::{EpilogueStep, Groups, Op, Recipe};
use crate::tools::problems::operands::is_scale;
use crate::tools::problems::{Columns, FORMS, Operands, Problem};
use crate::tools::shape::{Details, Sizes};
use crate::tools::sheet::Sheet;
use crate::tools::{Problems, Session};
use catlass_models::{Architecture, Config};

use crate::tools::error::{Context, Error, Result, bail, ensure, invalid};

pub(crate) const MAX_TOKENS: usize = 1 << 24;

/// A profiler's summary has a row for each launch.
const MAX_ROWS: usize = 250_000;

/// The problems to tune for: shapes, a table, a model's layers, or any mix of them.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct TuneWorkload {
    /// The shapes and the table. Here the table may also have only `n` and `k`, beside `tokens`,
    /// or be the vendor profiler's `op_summary` or `kernel_details` file.
    pub problems: Problems,
    /// A Hugging Face `config.json`, or its folder. It needs `tokens`.
    pub model: Option<PathBuf>,
    /// The numbers of tokens that go through each layer at once.
    pub tokens: Vec<usize>,
    /// How a framework runs the model.
    pub layout: ModelLayout,
    /// A type in place of the recipe's, the table's or the model's. A quantised recipe keeps its
    /// narrow operands.
    pub dtype: Option<DType>,
}

impl From<Problems> for TuneWorkload {
    fn from(problems: Problems) -> Self {
        Self { problems, ..Self::default() }
    }
}

fn read_model(path: &Path) -> Result<(Config, Architecture)> {
    let config = Config::read(path).map_err(Error::invalid)?;
    let refusal =
        |problem| invalid!("{}: {problem}; --shapes takes any model's shapes", path.display());
    Architecture::of(&config).map(|architecture| (config, architecture)).map_err(refusal)
}

impl TuneWorkload {
    /// A word for what the workload is, if it is a model.
    pub(super) fn model_name(&self) -> Result<Option<String>> {
        let name = |(_, it): (_, Architecture)| format!("{}_h{}", it.family, it.hidden);
        self.model.as_deref().map(|path| read_model(path).map(name)).transpose()
    }

    /// The jobs, and what the user should know of how they were read. `base` is the plan of `checked`.
    pub(super) fn jobs(
        &self,
        session: &Session,
        base: &Draft,
        checked: &Checked,
    ) -> Result<(Vec<Job>, Remarks)> {
        ensure!(
            self.tokens.iter().all(|count| (1..=MAX_TOKENS).contains(count)),
            "--tokens takes counts from 1 to {MAX_TOKENS}"
        );
        ensure!(self.model.is_none() || !self.tokens.is_empty(), "--model needs --tokens");
        ensure!(
            self.model.is_some() || self.layout == ModelLayout::default(),
            "--fused, --epilogues and --devices need --model"
        );
        let mut jobs = Jobs::new(base, checked, self.dtype);
        for shape in &self.problems.shapes {
            let problem = Problem { shape: shape.clone(), details: self.problems.details.clone() };
            jobs.add(jobs.job(jobs.recipe().clone(), problem)?, None, 1)?;
        }
        if let Some(file) = &self.problems.table {
            let [summary, details] = &profiler::FORMS;
            let forms = [&FORMS[..], &[&["n", "k"], summary, details]].concat();
            let sheet = Sheet::read(session, file, &forms, MAX_ROWS)?;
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
        ensure!(!jobs.all.is_empty(), "no shape, table or model is given");
        jobs.remarks.skips().iter().chain(&jobs.remarks.notes).for_each(|note| session.note(note));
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
                let (problem, mut operands) = columns.read(row, &self.problems.details, m)?;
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
        if let Some(quantisation) = config.quantisation().map_err(Error::invalid)? {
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
        if base.op != Op::Gemm && base.op.groups().is_none_or(|groups| groups.along_k) {
            bail!("a model's layers are plain products, or grouped along m; the recipe's are not");
        }
        if self.dtype.is_none() {
            // A recipe of narrow types alone, such as i8 to i32, has no place for the model's.
            let operands = Operands::of_type(config.dtype().map_err(Error::invalid)?);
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
