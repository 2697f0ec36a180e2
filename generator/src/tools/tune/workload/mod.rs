//! What to tune for: shapes, a table of them, or a model.

mod jobs;
mod layers;
mod model;
mod profiler;
mod remarks;

use std::path::PathBuf;

use catlass_runtime::DType;

pub(super) use self::jobs::Jobs;
pub use self::layers::ModelLayout;
use self::model::Model;
pub use self::remarks::{Remarks, SkippedRows};
use crate::check::{Checked, Draft};
use crate::tools::error::{Context, Result, ensure};
use crate::tools::problems::{Columns, FORMS, Problem};
use crate::tools::sheet::Sheet;
use crate::tools::{Problems, Session};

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
    /// A Hugging Face `config.json`, its folder, or a name on the hub. It needs `tokens`.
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

impl TuneWorkload {
    /// The jobs, and what the user should know of how they were read. `base` is the plan of `checked`.
    pub(super) fn jobs<'a>(
        &self,
        session: &Session,
        base: &'a Draft,
        checked: &Checked,
    ) -> Result<Jobs<'a>> {
        ensure!(
            self.tokens.iter().all(|count| (1..=MAX_TOKENS).contains(count)),
            "--tokens takes counts from 1 to {MAX_TOKENS}"
        );
        ensure!(self.model.is_none() || !self.tokens.is_empty(), "--model needs --tokens");
        ensure!(
            self.model.is_some() || self.layout == ModelLayout::default(),
            "--fused, --epilogues, --devices and --expert-parallel need --model"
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
            let added = Model::open(path)?.add_to(&mut jobs, self);
            added.with_context(|| path.display().to_string())?;
        }
        ensure!(!jobs.all.is_empty(), "no shape, table or model is given");
        jobs.remarks.skips().iter().chain(&jobs.remarks.notes).for_each(|note| session.note(note));
        Ok(jobs)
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
}
