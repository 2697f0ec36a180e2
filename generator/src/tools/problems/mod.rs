//! The problems that a command is to work on: from `--shape`, and from the rows of a table.

mod cell;
mod columns;
mod meaning;
pub(crate) mod operands;
mod storage;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub(crate) use self::columns::Columns;
pub(crate) use self::operands::Operands;
pub(crate) use self::storage::Storage;
use super::shape::{Details, Sizes, shape};
use super::sheet::Sheet;
use super::simulate::Workload;
use crate::recipe::Recipe;

/// More are a mistake, and would take hours.
const MAX_PROBLEMS: usize = 10_000;

pub(crate) const FORMS: [&[&str]; 2] = [&["shape"], &["m", "n", "k"]];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub shape: Sizes,
    pub details: Details,
}

#[derive(clap::Args)]
pub(crate) struct Problems {
    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d. It may be given several times
    #[arg(long = "shape", value_name = "SHAPE", value_parser = shape, num_args = 1, required_unless_present = "file")]
    shapes: Vec<Sizes>,

    /// A CSV file with the column `shape`, or `m`, `n` and `k`
    #[arg(long = "shapes", value_name = "FILE.csv")]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    details: Details,
}

impl Problems {
    /// Each problem, with what its row says of the operands. `check` may refuse a row.
    pub fn read(
        &self,
        check: impl Fn(&Problem, &Operands) -> Result<()>,
    ) -> Result<Vec<(Problem, Operands)>> {
        let given = |shape: &Sizes| Problem { shape: shape.clone(), details: self.details.clone() };
        let mut problems =
            Vec::from_iter(self.shapes.iter().map(|shape| (given(shape), Operands::default())));
        if let Some(file) = &self.file {
            let sheet = Sheet::read(file, &FORMS, MAX_PROBLEMS)?;
            let columns = Columns::of(&sheet);
            columns.print_notes();
            problems.extend(sheet.try_map(|row| {
                let (problem, operands) = columns.read(row, &self.details, None)?;
                check(&problem, &operands).map(|()| (problem, operands))
            })?);
        }
        let count = problems.len();
        ensure!(count <= MAX_PROBLEMS, "there are {count} shapes; the most is {MAX_PROBLEMS}");
        Ok(problems)
    }

    /// The problems for a recipe that is timed as it is.
    pub fn read_for(&self, recipe: &Recipe) -> Result<Vec<Problem>> {
        let problems = self.read(|problem, operands| problem.check(operands, recipe))?;
        Ok(problems.into_iter().map(|(problem, _)| problem).collect())
    }
}

impl Problem {
    /// Refuses a problem that the recipe does not take as it is.
    pub fn check(&self, operands: &Operands, recipe: &Recipe) -> Result<()> {
        let misfit = || format!("the row does not describe the recipe `{}`", recipe.name);
        operands.check(recipe).with_context(misfit)?;
        Workload::of(recipe, self).map(drop)
    }
}
