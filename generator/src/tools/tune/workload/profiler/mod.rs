//! The matrix products in msprof's `op_summary` or torch_npu's `kernel_details`, which have a row for each launch.

mod operator;
mod product;
mod steps;
mod tensor;

use std::collections::{BTreeMap, HashMap};

use catlass_runtime::text;

use self::operator::Operator;
use self::product::Product;
use self::tensor::Tensor;
use super::Jobs;
use crate::tools::error::{Context, Result, bail, ensure};
use crate::tools::problems::Storage;
use crate::tools::sheet::{Row, Sheet};

const INPUTS: [&str; 3] = ["Input Shapes", "Input Data Types", "Input Formats"];
const OUTPUTS: [&str; 3] = ["Output Shapes", "Output Data Types", "Output Formats"];

/// The two files differ in the first column's name.
pub(super) const FORMS: [[&str; 4]; 2] =
    [["OP Type", INPUTS[0], INPUTS[1], OUTPUTS[0]], ["Type", INPUTS[0], INPUTS[1], OUTPUTS[0]]];

/// An operator whose name has one of these runs on the cube, so a user would miss its rows.
const CUBE_WORDS: [&str; 4] = ["matmul", "gemm", "conv2d", "conv3d"];

/// The cells that say what a launch computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Launch<'a> {
    operator: &'a str,
    inputs: [&'a str; 3],
    outputs: [&'a str; 3],
    is_hf32: bool,
}

impl<'a> Launch<'a> {
    /// `None` for an operator that multiplies no matrices.
    fn of_row(row: Row<'a>, type_column: &str) -> Result<Option<Self>> {
        let cell = |column| {
            let cell = row.get(column)?.filter(|cell| !cell.eq_ignore_ascii_case("N/A"));
            Result::<_>::Ok(cell.unwrap_or_default())
        };
        let cells = |[shapes, types, formats]: [&'static str; 3]| {
            Result::<_>::Ok([cell(shapes)?, cell(types)?, cell(formats)?])
        };
        let operator = cell(type_column)?;
        let folded = text::fold(operator);
        if !CUBE_WORDS.iter().any(|word| folded.contains(word)) {
            return Ok(None);
        }
        let is_hf32 = cell("HF32 Eligible")?.eq_ignore_ascii_case("yes");
        Ok(Some(Self { operator, inputs: cells(INPUTS)?, outputs: cells(OUTPUTS)?, is_hf32 }))
    }

    fn tensors(&self) -> Result<(Vec<Tensor<'a>>, Vec<Tensor<'a>>)> {
        ensure!(
            !self.inputs[0].is_empty() && !self.outputs[0].is_empty(),
            "there are no sizes; profile with shapes recorded"
        );
        Ok((Tensor::list(self.inputs)?, Tensor::list(self.outputs)?))
    }

    /// Equal for launches whose weights a framework is likely to store alike.
    fn family(&self) -> (Option<Operator>, Option<&str>) {
        (Operator::named(self.operator), self.inputs[2].split(';').nth(1))
    }

    fn product(&self, transposes_b: bool) -> Result<Product> {
        let operator =
            Operator::named(self.operator).context("no recipe computes this operator")?;
        Product::of(self, operator, transposes_b)
    }
}

/// Adds a job for each launch that a recipe can express, and records the others as skipped.
pub(super) fn read(sheet: &Sheet, type_column: &str, jobs: &mut Jobs) -> Result<()> {
    // A profile repeats a few launches many times.
    let (mut launches, mut indices) = (Vec::<(Launch, Vec<u64>)>::new(), HashMap::new());
    sheet.try_map(|row| {
        if let Some(launch) = Launch::of_row(row, type_column)? {
            let index = *indices.entry(launch).or_insert(launches.len());
            launches.extend((index == launches.len()).then(|| (launch, Vec::new())));
            launches[index].1.push(row.line);
        }
        Ok(())
    })?;
    ensure!(!launches.is_empty(), "no row's `{type_column}` is a matrix product, such as MatMulV2");

    // Whether any launch of a family is known to have its B as n × k.
    let mut habits = HashMap::new();
    for (launch, _) in &launches {
        if let Some(is_transposed) = launch.product(true).ok().and_then(|it| it.is_b_transposed) {
            *habits.entry(launch.family()).or_insert(false) |= is_transposed;
        }
    }
    let base = jobs.recipe();
    let stated = Storage::of(base.orders[1]).is_transposed.filter(|_| jobs.fixed_orders[1]);
    let (mut is_any_taken, mut skipped) = (false, BTreeMap::<_, Vec<u64>>::new());
    for (launch, lines) in &launches {
        let transposes_b = stated.or(habits.get(&launch.family()).copied()).unwrap_or(true);
        let job = launch.product(transposes_b).and_then(|product| {
            let assumptions = product.assumptions.clone();
            let (recipe, problem) = product.apply_to(base, jobs.fixed_orders)?;
            Ok((jobs.job(recipe, problem)?, assumptions))
        });
        match job {
            Ok((job, assumptions)) => {
                jobs.add(job, None, lines.len())?;
                assumptions.into_iter().for_each(|it| jobs.remarks.note(it));
                is_any_taken = true;
            }
            Err(cause) => {
                skipped
                    .entry([launch.operator.to_owned(), cause.to_string()])
                    .or_default()
                    .extend(lines);
            }
        }
    }
    jobs.remarks.skip(sheet.path(), skipped);
    if !is_any_taken {
        bail!("no product in {} can be tuned:\n{}", sheet.path(), jobs.remarks.skips().join("\n"));
    }
    Ok(())
}
