//! The matrix products in an `op_summary` file of the vendor's profiler, which has a row for each launch.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail, ensure};
use catlass_runtime::{DType, Order, Step, text};

use super::{Computation, Jobs};
use crate::cli::problems::Problem;
use crate::cli::shape::{Details, Sizes};
use crate::cli::sheet::{Row, Sheet};

pub(super) const COLUMNS: [&str; 4] =
    ["OP Type", "Input Shapes", "Input Data Types", "Output Shapes"];

/// Without their versions, as in `MatMulV3`.
const PRODUCTS: [&str; 3] = ["matmul", "batchmatmul", "groupedmatmul"];

/// Adds the jobs, and says what it has left out or assumed.
pub(super) fn read(sheet: &Sheet, jobs: &mut Jobs) -> Result<Vec<String>> {
    let (mut skipped, mut has_square, mut found, mut shapeless) = (BTreeSet::new(), false, 0, 0);
    sheet.try_map(|row| {
        let kind = row.get("OP Type")?.unwrap_or_default();
        let folded = text::fold(kind);
        let family = folded.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('v');
        if !PRODUCTS.contains(&family) {
            skipped.extend(folded.contains("matmul").then(|| kind.to_owned()));
            return Ok(());
        }
        if row.get("Input Shapes")?.is_none_or(|cell| cell.eq_ignore_ascii_case("N/A")) {
            shapeless += 1;
            return Ok(());
        }
        let (computation, problem) = product(row, family == "groupedmatmul")?;
        let sizes = &problem.shape.0;
        has_square |=
            sizes[sizes.len() - 2] == sizes[sizes.len() - 1] && computation.orders[1] != Order::Zn;
        found += 1;
        jobs.add(computation.recipe(&jobs.base.config.recipe), problem, None, 1)
    })?;
    ensure!(
        found > 0 || shapeless == 0,
        "`Input Shapes` has no sizes; profile with shapes recorded"
    );
    ensure!(found > 0, "no row's `OP Type` is MatMul, BatchMatMul or GroupedMatmul");
    let skipped = (!skipped.is_empty())
        .then(|| format!("these operators are left out: {}", text::list(skipped)));
    let square =
        "the file does not say how a square B is stored; it is taken as n × k, like weights";
    let shapeless = (shapeless > 0)
        .then(|| format!("{} with no shapes left out", text::count(shapeless, "product")));
    Ok(skipped.into_iter().chain(shapeless).chain(has_square.then(|| square.to_owned())).collect())
}

fn product(row: Row, is_grouped: bool) -> Result<(Computation, Problem)> {
    let list = |column| {
        Ok::<_, anyhow::Error>(
            row.get(column)?.unwrap_or_default().split(';').map(str::trim).collect::<Vec<_>>(),
        )
    };
    let shapes = |column| {
        let sizes = |shape: &str| {
            shape
                .split(',')
                .filter(|size| !size.is_empty())
                .map(|size| size.trim().parse())
                .collect()
        };
        let shapes: Result<Vec<Vec<usize>>, _> = list(column)?.into_iter().map(sizes).collect();
        shapes.map_err(|_| anyhow!("`{column}` has no sizes; profile with shapes recorded"))
    };
    let (inputs, outputs) = (shapes("Input Shapes")?, shapes("Output Shapes")?);
    let (
        [a @ [.., a_rows, a_cols], b @ [.., b_rows, b_cols], others @ ..],
        Some([batch @ .., m, n]),
    ) = (
        &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>()[..],
        outputs.first().map(Vec::as_slice),
    )
    else {
        bail!("a product has two input matrices and an output, not {inputs:?} and {outputs:?}")
    };

    // The file has no attributes, so the sizes have to tell which operands are transposed.
    let (k, a_order) =
        if a_rows == m { (*a_cols, Order::RowMajor) } else { (*a_rows, Order::ColMajor) };
    let is_blocked = list("Input Formats")?
        .get(1)
        .is_some_and(|format| format.eq_ignore_ascii_case("FRACTAL_NZ"));
    let b_order = match [*b_rows, *b_cols] {
        _ if !(a_rows == m || a_cols == m) => None,
        _ if is_blocked => Some(Order::Zn),
        sides if sides == [*n, k] => Some(Order::ColMajor),
        sides => (sides == [k, *n]).then_some(Order::RowMajor),
    };
    let b_order = b_order.ok_or_else(|| anyhow!("{a:?} times {b:?} does not give {m} × {n}"))?;

    let dtype = |name: Option<&&str>| -> Result<DType> {
        let name = name.ok_or_else(|| anyhow!("a data type is missing"))?.to_uppercase();
        match name.trim_start_matches("DT_") {
            "FLOAT"
                if row
                    .get("HF32 Eligible")?
                    .is_some_and(|cell| cell.eq_ignore_ascii_case("yes")) =>
            {
                Ok(DType::Hf32)
            }
            "FLOAT" => Ok(DType::F32),
            name => Ok(name.parse()?),
        }
    };
    let types = list("Input Data Types")?;
    let (a_type, b_type) = (dtype(types.first())?, dtype(types.get(1))?);
    let c_type = dtype(list("Output Data Types")?.first())
        .map_or(a_type.product(), |dtype| if dtype == DType::Hf32 { DType::F32 } else { dtype });
    let has_bias = others.first().is_some_and(|bias| bias.last() == Some(n));

    let b_batch = &b[..b.len().saturating_sub(if is_blocked { 4 } else { 2 })];
    let matrices = batch.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
    let shape = match matrices {
        1 => vec![*m, *n, k],
        _ if b_batch.is_empty() && a_order == Order::RowMajor => {
            vec![matrices.saturating_mul(*m), *n, k]
        }
        _ => vec![matrices, *m, *n, k],
    };
    let groups = is_grouped.then(|| Sizes(vec![b_batch.first().copied().unwrap_or(1)]));
    let steps = Vec::from_iter(has_bias.then_some(Step::Bias));
    Ok((
        Computation {
            is_grouped,
            dtypes: [a_type, b_type, c_type],
            orders: [a_order, b_order],
            steps,
        },
        Problem { shape: Sizes(shape), details: Details { groups, ..Details::default() } },
    ))
}
