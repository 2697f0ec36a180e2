//! The jobs that the sources of a workload add up to.

use catlass_runtime::DType;

use super::Remarks;
use crate::check::{Checked, Draft};
use crate::recipe::{OPERANDS, Recipe};
use crate::tools::error::{Context, Result, bail, ensure};
use crate::tools::problems::operands::{is_plain, is_scale, with_types};
use crate::tools::problems::{Operands, Problem};
use crate::tools::tune::Job;

/// The most problems in one run. Each takes a second or more.
const MAX_JOBS: usize = 2000;

pub(crate) struct Jobs<'a> {
    base: &'a Draft,
    /// Whether the recipe states the layout of A, of B and of C.
    pub fixed_orders: [bool; 3],
    /// `--dtype`.
    dtype: Option<DType>,
    pub all: Vec<Job>,
    pub remarks: Remarks,
    /// If they are a model's: a word for it, to name files by.
    pub model: Option<String>,
}

impl<'a> Jobs<'a> {
    pub fn new(base: &'a Draft, checked: &Checked, dtype: Option<DType>) -> Self {
        let each = OPERANDS.map(|name| checked.gives(&format!("layout.{name}")));
        let fixed_orders = if each == [false; 3] { [checked.gives("layout"); 3] } else { each };
        Self {
            base,
            fixed_orders,
            dtype,
            all: Vec::new(),
            remarks: Remarks::default(),
            model: None,
        }
    }

    /// The recipe as it is given.
    pub fn recipe(&self) -> &'a Recipe {
        &self.base.config.recipe
    }

    /// The job for a problem, in the type of `--dtype` if the chip can compute that.
    pub fn job(&self, recipe: Recipe, problem: Problem) -> Result<Job> {
        let recipe = match self.dtype {
            None => recipe,
            Some(dtype) if is_plain(recipe.dtypes) && !recipe.steps().any(is_scale) => {
                with_types(&recipe, [dtype, dtype, dtype.product()])
            }
            Some(dtype) => {
                Operands::of_type(dtype).apply_to(&recipe, [true; 3]).context("--dtype")?
            }
        };
        let job = Job::new(self.base.with_recipe(&recipe), problem);
        if let Some(fault) = job.given.fault_of_computation() {
            bail!("{fault}; `--dtype` or `--soc` gives another");
        }
        job.workload()?;
        Ok(job)
    }

    /// A problem that comes again only counts more.
    pub fn add(&mut self, job: Job, layer: Option<&str>, count: usize) -> Result<&mut Job> {
        let is_same = |known: &Job| known.problem == job.problem && known.kind() == job.kind();
        let index = self.all.iter().position(is_same).unwrap_or(self.all.len());
        if index == self.all.len() {
            ensure!(index < MAX_JOBS, "there are more than {MAX_JOBS} different shapes");
            self.all.push(Job { count: 0, ..job });
        }
        let job = &mut self.all[index];
        job.count = job.count.saturating_add(count);
        job.layers.extend(layer.map(str::to_owned).filter(|layer| !job.layers.contains(layer)));
        Ok(job)
    }
}
