//! The problems that a command is to work on: from `--shape`, and from the rows of a table.

mod cell;
mod columns;
mod meaning;
pub(crate) mod operands;
mod storage;

use std::path::PathBuf;

pub(crate) use self::columns::Columns;
pub(crate) use self::operands::Operands;
pub(crate) use self::storage::Storage;
use super::Session;
use super::shape::{Details, Sizes};
use super::sheet::Sheet;
use super::simulate::Workload;
use crate::recipe::Recipe;
use crate::tools::error::{Context, Result, ensure};

/// More are a mistake, and would take hours.
const MAX_PROBLEMS: usize = 10_000;

pub(crate) const FORMS: [&[&str]; 2] = [&["shape"], &["m", "n", "k"]];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub shape: Sizes,
    pub details: Details,
}

/// The problems to time: some shapes, the rows of a table, or both.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Problems {
    /// The shapes.
    pub shapes: Vec<Sizes>,
    /// A CSV file with the column `shape`, or the columns `m`, `n` and `k`.
    pub table: Option<PathBuf>,
    /// What completes each shape. A table's columns of the same names take precedence.
    pub details: Details,
}

impl<const N: usize> From<[usize; N]> for Problems {
    /// One shape.
    fn from(shape: [usize; N]) -> Self {
        Self { shapes: vec![shape.into()], ..Self::default() }
    }
}

impl Problems {
    /// Each problem, with what its row says of the operands. `check` may refuse a row.
    pub(super) fn read(
        &self,
        session: &Session,
        check: impl Fn(&Problem, &Operands) -> Result<()>,
    ) -> Result<Vec<(Problem, Operands)>> {
        let given = |shape: &Sizes| Problem { shape: shape.clone(), details: self.details.clone() };
        let mut problems =
            Vec::from_iter(self.shapes.iter().map(|shape| (given(shape), Operands::default())));
        if let Some(file) = &self.table {
            let sheet = Sheet::read(session, file, &FORMS, MAX_PROBLEMS)?;
            let columns = Columns::of(&sheet);
            columns.notes.iter().for_each(|note| session.note(note));
            problems.extend(sheet.try_map(|row| {
                let (problem, operands) = columns.read(row, &self.details, None)?;
                check(&problem, &operands).map(|()| (problem, operands))
            })?);
        }
        let count = problems.len();
        ensure!(count > 0, "no shape is given");
        ensure!(count <= MAX_PROBLEMS, "there are {count} shapes; the most is {MAX_PROBLEMS}");
        Ok(problems)
    }

    /// The problems for a recipe that is timed as it is.
    pub(super) fn read_for(&self, session: &Session, recipe: &Recipe) -> Result<Vec<Problem>> {
        let problems = self.read(session, |problem, operands| problem.check(operands, recipe))?;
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
