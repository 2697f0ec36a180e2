//! A preliminary launch that finds the "tainted" steps: those in which a key that some query must
//! not see has an infinite or NaN value. It is a separate launch because a kernel can only branch
//! on data that an earlier launch wrote.

use std::ops::Range;

use catlass_ops_base::{Fold, Ports, Ub, Workers};
use catlass_runtime::boost_comm::{Operand, Operands, Tiling, TilingStrategy};
use catlass_runtime::kernel::gemm::AttentionProblem;
use catlass_runtime::kernel::gemm::attention::{BLOCK_TABLE, LENGTHS, MASK, bind_lengths};
use catlass_runtime::kernel::{Core, Global, Local, MAX_INDICES};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

use crate::cache::Pages;

/// The most rows in a piece. With more, reducing the last piece would take longer than the loads.
const MOST_ROWS: usize = 64;

/// Returns a tensor with a flag, 1 or 0, for each step of each head of v. Returns `None` if no
/// query is masked from any key that is read.
pub(super) fn tile(
    tiling: &mut Tiling,
    problem: AttentionProblem,
    step_keys: usize,
    operands: &Operands,
) -> Result<Option<Operand>> {
    let AttentionProblem { kv_heads, queries, value_head: width, is_causal, .. } = problem;
    let (v, has_mask) = (operands.inputs[2].clone(), operands.named_input(MASK).is_some());
    let shape = [problem.batch * kv_heads, problem.keys.div_ceil(step_keys)];
    let (steps, workers) = (TilingStrategy::new(shape).at_most([1, 1]), Workers::of(tiling));
    let hides = has_mask || (is_causal && queries > 1);
    if !hides || problem.keys == 0 {
        return Ok(None);
    } else if steps.blocks() > MAX_INDICES {
        return Err(Error::Invalid(format!("it takes up to {MAX_INDICES} steps of keys")));
    }
    let layout = |[rows]: [usize; 1]| {
        let mut ub = Ub::default();
        let input = ub.slots(v.dtype(), [rows, width], 4);
        let ports = Ports::new(input, ub.slots(DType::I32, [1, 1], 2));
        let values = ub.slots(DType::F32, [rows, width], 2);
        (ports, values, ub.slots(DType::F32, [1, 1], 1).slot(0, 1, 1), ub.used())
    };
    let pieces = TilingStrategy::new([MOST_ROWS]);
    let [height] = pieces.within(tiling.soc().ub_below_scratch(), |rows| layout(rows).3)?.tile();
    let (ports, values, flag, _) = layout([height]);

    let flags = tiling.scratch(TensorDesc::new(DType::I32, shape));
    let (output, [lengths, table]) =
        (flags.clone(), [LENGTHS, BLOCK_TABLE].map(|name| operands.named_input(name).cloned()));
    tiling.launch(&[height], move |dispatch| {
        let mut launch = workers.launch("FlashAttention scan", steps);
        let tensor = |it: &Option<Operand>| it.as_ref().map(|it| dispatch.tensor(it)).transpose();
        let room = v.shape()[2].saturating_mul(if problem.is_paged { problem.pages } else { 1 });
        let lengths =
            tensor(&lengths)?.map(|it| bind_lengths(&mut launch, LENGTHS, &it, [0, room]));
        let pages =
            tensor(&table)?.map(|it| Pages::bind(&mut launch, &it, v.shape())).transpose()?;
        let v = launch.input("v", &dispatch.tensor(&v)?, Order::RowMajor)?;
        let flags = launch.output("tainted", &dispatch.tensor(&output)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            ports.around(core, |core| {
                for [head, step] in Workers::share(core, steps).map(|task| task.start) {
                    let length = lengths.map(|lengths| core.index(lengths, head / kv_heads));
                    let (keys, end) = (
                        problem.keys.min(length.unwrap_or(usize::MAX)),
                        length.unwrap_or(problem.queries_end),
                    );
                    let sees = |query: usize| {
                        if is_causal { (query + 1 + end).saturating_sub(queries) } else { keys }
                    };
                    let first = (step * step_keys).max(if has_mask { 0 } else { sees(0) });
                    let tokens = first..((step + 1) * step_keys).min(sees(queries - 1)).min(keys);

                    if tokens.is_empty() {
                        core.fill(flag, 0.0);
                    } else {
                        // 0 × value is NaN exactly when the value is not finite.
                        let zeros = values.slot(0, tokens.len().min(height), width);
                        core.fill(zeros, 0.0);
                        let values_of_head = Values { v, pages, head, kv_heads };
                        values_of_head.visit(core, tokens, height, |core, from| {
                            let x = values.slot(1, from.rows(), width);
                            ports.load(core, x, from);
                            core.axpy(zeros.block(0, 0, x.rows(), width), x, 0.0);
                        });
                        has_nan(core, flag, zeros);
                    }
                    ports.store(core, flags.block(head, step, 1, 1), flag);
                }
            });
        });
        Ok(launch)
    });
    Ok(Some(flags))
}

/// One head of v, numbered across all sequences.
struct Values {
    v: Global,
    pages: Option<Pages>,
    head: usize,
    kv_heads: usize,
}

impl Values {
    /// Calls `visit` with the rows for `tokens`, in blocks of at most `height` that lie in one page.
    fn visit(
        self,
        core: &mut Core,
        mut tokens: Range<usize>,
        height: usize,
        mut visit: impl FnMut(&mut Core, Global),
    ) {
        let Self { v, pages, head, kv_heads } = self;
        while !tokens.is_empty() {
            let (page, [place, room]) = match pages {
                Some(pages) => {
                    pages.find(core, v, [head / kv_heads, head % kv_heads, tokens.start])
                }
                None => (core.matrix(v, head), [tokens.start, tokens.len()]),
            };
            let count = room.min(height).min(tokens.len());
            visit(core, page.block(place, 0, count, page.cols()));
            tokens.start += count;
        }
    }
}

/// Sets `flag` to 1 if `x` contains a NaN, and to 0 otherwise. Overwrites `x`.
fn has_nan(core: &mut Core, flag: Local, x: Local) {
    let row = Fold::Sum.columns(core, x);
    Fold::Sum.rows(core, flag, row, row);
    core.equal(flag, flag, flag);
    core.mul_scalar(flag, flag, -1.0);
    core.add_scalar(flag, flag, 1.0);
}
