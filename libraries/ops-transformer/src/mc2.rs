//! Matrix multiplications fused with collectives (MC2). Rows are processed in chunks, so that one
//! chunk's communication overlaps another's computation. The router picks both the GEMM and the
//! collective, so a user's recipes apply here too.

use catlass_ops_base::{Op, copy};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Selection, Signature, Tiling,
};
use catlass_runtime::kernel::LINE_BYTES;
use catlass_runtime::{Order, Result, TensorDesc};

/// Each chunk costs a launch and a collective, and more chunks would hide little extra time.
const MOST_CHUNKS: usize = 16;

/// The rows and columns of a typical GEMM tile.
const TILE: [usize; 2] = [128, 256];

pub(crate) const KERNELS: [Op; 3] = [
    kernel(
        "matmul_all_reduce",
        "MatMulAllReduce",
        |x, options| infer(x, options, |m, _| m),
        all_reduce,
    ),
    kernel(
        "all_gather_matmul",
        "AllGatherMatMul",
        |x, options| infer(x, options, usize::saturating_mul),
        all_gather,
    ),
    kernel(
        "matmul_reduce_scatter",
        "MatMulReduceScatter",
        |x, options| infer(x, options, usize::div_ceil),
        reduce_scatter,
    ),
];

const fn kernel(
    name: &'static str,
    operator: &'static str,
    infer: fn(&[TensorDesc], &Options) -> Result<TensorDesc, String>,
    tile: fn(&Request, &Operands, &mut Tiling) -> Result<()>,
) -> Op {
    let signature = Signature::new(operator, OpType::Collective, &["a", "b"], infer)
        .with_options(&[("chunks", OptionType::Size), ("ranks", OptionType::Size)]);
    Op::new(name, signature, tile).delegating()
}

/// Infers the output, which has `rows(rows of A, ranks)` rows.
fn infer(
    inputs: &[TensorDesc],
    options: &Options,
    rows: fn(usize, usize) -> usize,
) -> Result<TensorDesc, String> {
    let (a, b) = (&inputs[0], &inputs[1]);
    let ranks = options.size("ranks").filter(|&ranks| ranks > 0);
    let ranks = ranks.ok_or("the option `ranks` is required when there is no device")?;
    if options.size("chunks").is_some_and(|chunks| !(1..=MOST_CHUNKS).contains(&chunks)) {
        return Err(format!("`chunks` must be from 1 to {MOST_CHUNKS}"));
    }
    match (a.shape(), b.shape()) {
        (&[m, k], &[depth, n]) if k == depth => Ok(TensorDesc::new(a.dtype(), [rows(m, ranks), n])),
        _ => Err(format!("A must be m × k and B k × n, not {a} and {b}")),
    }
}

fn all_reduce(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (a, b, y) = (&operands.inputs[0], &operands.inputs[1], &operands.output);
    let chunks = chunks(request, y.shape()[0], 1);
    let b = &for_chunks(tiling, b, chunks.len())?;
    for rows in chunks {
        let y = y.narrow(0, rows.clone())?;
        let terms = tiling.scratch(TensorDesc::new(y.dtype(), y.shape()));
        route(tiling, "MatMul", &[&a.narrow(0, rows)?, b], &terms)?;
        tiling.fork(|tiling| route(tiling, "AllReduce", &[&terms], &y))?;
    }
    Ok(())
}

/// All-gathers A and multiplies it by B. Each chunk holds some of every rank's rows.
fn all_gather(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (a, b, y) = (&operands.inputs[0], &operands.inputs[1], &operands.output);
    let (ranks, [m, k]) = (request.rank.count(), [0, 1].map(|axis| a.shape()[axis]));
    let mut gathered = Vec::new();
    // Gather the chunks in sequence, so that the first one completes early.
    tiling.fork(|tiling| {
        for rows in chunks(request, m, ranks) {
            let all = tiling.scratch(TensorDesc::new(a.dtype(), [ranks * rows.len(), k]));
            route(tiling, "AllGather", &[&a.narrow(0, rows.clone())?], &all)?;
            gathered.push((tiling.fork(|_| Ok(()))?, all, rows));
        }
        Ok(())
    })?;
    let b = &for_chunks(tiling, b, gathered.len())?;
    for (arrival, all, rows) in gathered {
        tiling.join(&arrival);
        match rows.len() == m {
            true => route(tiling, "MatMul", &[&all, b], y)?,
            false => route(
                tiling,
                "MatMul",
                &[&by_rank(&all, ranks)?, b],
                &by_rank(y, ranks)?.narrow(1, rows)?,
            )?,
        }
    }
    Ok(())
}

/// Multiplies, then reduce-scatters. Each chunk holds some of the rows destined for every rank. If
/// the rows do not divide among the ranks, there is only one chunk.
fn reduce_scatter(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (a, b, y) = (&operands.inputs[0], &operands.inputs[1], &operands.output);
    let (ranks, m, [share, n]) =
        (request.rank.count(), a.shape()[0], [0, 1].map(|axis| y.shape()[axis]));
    let chunks = chunks(request, share, ranks);
    if chunks.len() == 1 || !m.is_multiple_of(ranks) {
        let terms = tiling.scratch(TensorDesc::new(y.dtype(), [m, n]));
        route(tiling, "MatMul", &[a, b], &terms)?;
        return route(tiling, "ReduceScatter", &[&terms], y);
    }
    let b = &for_chunks(tiling, b, chunks.len())?;
    for rows in chunks {
        let terms = tiling.scratch(TensorDesc::new(y.dtype(), [ranks * rows.len(), n]));
        route(
            tiling,
            "MatMul",
            &[&by_rank(a, ranks)?.narrow(1, rows.clone())?, b],
            &by_rank(&terms, ranks)?,
        )?;
        tiling.fork(|tiling| route(tiling, "ReduceScatter", &[&terms], &y.narrow(0, rows)?))?;
    }
    Ok(())
}

/// Splits `rows` into chunks such that a batch of `stacks` GEMMs on one chunk nearly fills its last
/// wave of tiles.
fn chunks(request: &Request, rows: usize, stacks: usize) -> Vec<std::ops::Range<usize>> {
    const GOOD_FILL: f64 = 0.85;
    let across = stacks * request.output.shape()[1].div_ceil(TILE[1]);
    let fills = |down: &usize| {
        let tiles = down * across;
        tiles as f64 >= GOOD_FILL * tiles.next_multiple_of(request.cores) as f64
    };
    let size = match request.options.size("chunks") {
        Some(chunks) => rows.div_ceil(chunks),
        None if request.rank.count() == 1 => rows,
        None => {
            (rows.div_ceil(MOST_CHUNKS * TILE[0])..).find(fills).map_or(rows, |down| down * TILE[0])
        }
    };
    (0..rows).step_by(size).map(|first| first..rows.min(first + size)).collect()
}

/// Pads the rows of B to whole L2 lines once, so that each chunk's GEMM does not pad them again.
fn for_chunks(tiling: &mut Tiling, b: &Operand, chunks: usize) -> Result<Operand> {
    let line = LINE_BYTES / b.dtype().bytes(1);
    let is_off =
        |order| b.desc().pitch(order).is_some_and(|it| it > line && !it.is_multiple_of(line));
    let is_transposed = is_off(Order::ColMajor);
    if chunks < 2 || !is_transposed && !is_off(Order::RowMajor) {
        return Ok(b.clone());
    }
    let turn = |matrix: &Operand| if is_transposed { matrix.t() } else { matrix.clone() };
    let rows = turn(b);
    let [count, length] = [0, 1].map(|axis| rows.shape()[axis]);
    let padded = tiling.scratch(TensorDesc::new(b.dtype(), [count, length.next_multiple_of(line)]));
    let padded = padded.narrow(1, 0..length)?;
    copy(tiling, &padded, &rows)?;
    Ok(turn(&padded))
}

fn by_rank(matrix: &Operand, ranks: usize) -> Result<Operand> {
    matrix.reshape([ranks, matrix.shape()[0] / ranks, matrix.shape()[1]])
}

fn route(tiling: &mut Tiling, operator: &str, inputs: &[&Operand], output: &Operand) -> Result<()> {
    let (registry, operands) = (tiling.registry().clone(), Operands::new(inputs, output));
    let request = tiling.request(&registry.signature(operator)?, &operands, Options::new(), &[])?;
    tiling.include_choice(
        &registry.choose(operator, &request, &Selection::new())?,
        &request,
        &operands,
    )
}
