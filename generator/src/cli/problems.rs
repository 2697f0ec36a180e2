//! The problems that a command is to work on: from `--shape`, and from the rows of a table.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;

use super::complain;
use super::shape::{Details, Sizes, shape};
use super::sheet::{Row, Sheet};

/// More are a mistake, and would take hours.
const MAX_PROBLEMS: usize = 10_000;

pub(super) const FORMS: [&[&str]; 2] = [&["shape"], &["m", "n", "k"]];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Problem {
    pub shape: Sizes,
    pub details: Details,
}

#[derive(clap::Args)]
pub(super) struct Problems {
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
    pub fn read(&self) -> Result<Vec<Problem>> {
        let given = |shape: &Sizes| Problem { shape: shape.clone(), details: self.details.clone() };
        let mut problems: Vec<Problem> = self.shapes.iter().map(given).collect();
        if let Some(file) = &self.file {
            let sheet = Sheet::read(file, &FORMS, MAX_PROBLEMS)?;
            if sheet.has("dtype") {
                complain(
                    "note: the recipes give the types here, so the column `dtype` is not read",
                );
            }
            problems.extend(sheet.try_map(|row| Problem::of_row(row, &self.details, None))?);
        }
        let count = problems.len();
        ensure!(count <= MAX_PROBLEMS, "there are {count} shapes; the most is {MAX_PROBLEMS}");
        Ok(problems)
    }
}

impl Problem {
    /// A column that is named like an option of `details` overrides it. `m` stands in for that column.
    pub fn of_row(row: Row, details: &Details, m: Option<usize>) -> Result<Self> {
        #[derive(Parser)]
        #[command(no_binary_name = true)]
        struct Cells {
            #[command(flatten)]
            details: Details,
        }

        let shape = match row.get("shape")? {
            Some(cell) => shape(cell).map_err(|how| anyhow!("`shape` is `{cell}`; {how}"))?,
            None => {
                let size = |axis| {
                    row.whole(axis)?
                        .or(m.filter(|_| axis == "m"))
                        .ok_or_else(|| anyhow!("`{axis}` is empty"))
                };
                let batch = row.whole("batch")?.or(row.whole("batch_size")?).or(row.whole("b")?);
                let batch = batch.filter(|&batch| batch != 1);
                Sizes(
                    batch
                        .map(Ok)
                        .into_iter()
                        .chain(["m", "n", "k"].map(size))
                        .collect::<Result<_>>()?,
                )
            }
        };
        let mut cells = Cells { details: details.clone() };
        for column in ["groups", "filter", "stride", "padding", "dilation", "pitch"] {
            let Some(cell) = row.get(column)? else { continue };
            cells.try_update_from([format!("--{column}={cell}")]).map_err(|error| {
                let how = std::error::Error::source(&error).map(ToString::to_string);
                anyhow!("`{column}` is `{cell}`; {}", how.unwrap_or_default())
            })?;
        }
        Ok(Self { shape, details: cells.details })
    }
}
