//! A preliminary launch that finds the "tainted" steps: those in which a key that some query must
//! not see has an infinite or NaN value. It is a separate launch because a kernel can only branch
//! on data that an earlier launch wrote.

use catlass_ops_base::{Fold, Ports, Ub, Workers};
use catlass_runtime::boost_comm::{Operand, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Local, MAX_INDICES};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

use super::sequences::Lists;
use super::tiling::{Problem, Tiles};

/// The most rows in a piece. With more, reducing the last piece would take longer than the loads.
const MOST_ROWS: usize = 64;

/// Returns a tensor with a flag, 1 or 0, for each step of each head of v. Returns `None` if no
/// query is masked from any key that is read.
pub(super) fn tile(
    tiling: &mut Tiling,
    problem: Problem,
    tiles: Tiles,
    v: &Operand,
    lists: &Lists,
) -> Result<Option<Operand>> {
    let Problem { queries, width, has_mask, .. } = problem;
    let shape = [problem.batch * problem.kv_heads, problem.unmasked.div_ceil(tiles.step)];
    let (steps, workers) = (TilingStrategy::new(shape).at_most([1, 1]), Workers::of(tiling));
    let hides = has_mask || (problem.is_causal && queries > 1);
    if !hides || problem.unmasked == 0 {
        return Ok(None);
    } else if steps.blocks() > MAX_INDICES {
        return Err(Error::Invalid(format!("it takes up to {MAX_INDICES} steps of keys")));
    }
    let layout = |[rows]: [usize; 1]| {
        let mut ub = Ub::default();
        let input = ub.slots(problem.dtype, [rows, width], 4);
        let ports = Ports::new(input, ub.slots(DType::I32, [1, 1], 2));
        let values = ub.slots(DType::F32, [rows, width], 2);
        (ports, values, ub.slots(DType::F32, [1, 1], 1).slot(0, 1, 1), ub.used())
    };
    let pieces = TilingStrategy::new([MOST_ROWS]);
    let [height] = pieces.within(tiling.soc().ub_below_scratch(), |rows| layout(rows).3)?.tile();
    let (ports, values, flag, _) = layout([height]);

    let flags = tiling.scratch(TensorDesc::new(DType::I32, shape));
    let (output, v, lists) = (flags.clone(), v.clone(), lists.clone());
    tiling.launch(&[height], move |dispatch| {
        let mut launch = workers.launch("FlashAttention scan", steps);
        let v = launch.input("v", &dispatch.tensor(&v)?, Order::RowMajor)?;
        let flags = launch.output("tainted", &dispatch.tensor(&output)?, Order::RowMajor)?;
        let sequences = lists.bind(&mut launch, dispatch, problem)?;
        launch.on_vector(move |core| {
            ports.around(core, |core| {
                for [head, step] in Workers::share(core, steps).map(|task| task.start) {
                    let (keys, horizon) = sequences.reach(core, head);
                    let sees =
                        |query: usize| horizon.map_or(keys, |it| query.saturating_add_signed(it));
                    let first = (step * tiles.step).max(if has_mask { 0 } else { sees(0) });
                    let tokens = first..((step + 1) * tiles.step).min(sees(queries - 1)).min(keys);

                    if tokens.is_empty() {
                        core.fill(flag, 0.0);
                    } else {
                        // 0 × value is NaN exactly when the value is not finite.
                        let zeros = values.slot(0, tokens.len().min(height), width);
                        core.fill(zeros, 0.0);
                        sequences.for_values(core, v, head, tokens, height, |core, from, _| {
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

/// Sets `flag` to 1 if `x` contains a NaN, and to 0 otherwise. Overwrites `x`.
fn has_nan(core: &mut Core, flag: Local, x: Local) {
    let row = Fold::Sum.columns(core, x);
    Fold::Sum.rows(core, flag, row, row);
    core.equal(flag, flag, flag);
    negate(core, flag);
}

/// Swaps ones and zeros.
pub(super) fn negate(core: &mut Core, x: Local) {
    core.mul_scalar(x, x, -1.0);
    core.add_scalar(x, x, 1.0);
}
