//! The extra work for a step that the [scan](super::scan) has flagged as tainted: one in which a
//! masked key may have a non-finite value.
//!
//! The cube would multiply that value by the key's weight of 0 and get NaN, so it is given only the
//! finite values. For each sign, it also counts the infinities that each query does see, and the
//! vector cores add that infinity to the output where the count is not zero. A NaN counts as both
//! infinities, whose sum is NaN.

use catlass_runtime::kernel::{Core, Global, Indices, Launch, Local};
use catlass_runtime::{DType, Result, Tensor};

use super::Args;
use super::scan::negate;
use super::steps::{STAGES, Step};
use super::tiling::{Problem, Tiles};

const INFINITIES: [f32; 2] = [f32::INFINITY, f32::NEG_INFINITY];

/// The scan's flags, and the extra workspace rings that tainted steps use.
#[derive(Clone, Copy)]
pub(super) struct Taint {
    flags: Indices,
    steps_per_head: usize,
    /// The values, with 0 for any that is not finite.
    pub finite: Global,
    /// 1 where a query sees a key.
    pub seen: Global,
    /// For each sign, `marks` is 1 where a value is that infinity, and `counts` is `seen × marks`.
    pub marks: [Global; 2],
    pub counts: [Global; 2],
}

impl Taint {
    pub fn bind(
        launch: &mut Launch,
        flags: &Tensor,
        Problem { dtype, width, unmasked, .. }: Problem,
        tiles: Tiles,
    ) -> Result<Self> {
        let (keys, rows, none) =
            (tiles.step.min(unmasked), tiles.rows(), vec![0; flags.desc().elements()]);
        let list = launch.indices("tainted", flags, none, |_| Ok(()));
        let mut ring =
            |dtype, rows, cols| launch.workspace(dtype, tiles.blocks * STAGES * rows, cols);
        Ok(Self {
            flags: list,
            steps_per_head: flags.shape()[1],
            finite: ring(dtype, keys, width)?,
            seen: ring(dtype, rows, tiles.step)?,
            marks: [ring(dtype, keys, width)?, ring(dtype, keys, width)?],
            counts: [ring(DType::F32, rows, width)?, ring(DType::F32, rows, width)?],
        })
    }

    /// Returns the extra workspace if `step` is tainted.
    pub fn of<'a>(core: &mut Core, args: &'a Args, step: Step) -> Option<&'a Self> {
        let taint = args.taint.as_ref().filter(|_| step.keys > 0)?;
        let at = step.task.kv_head * taint.steps_per_head + step.first_key / args.tiles.step;
        (core.index(taint.flags, at) != 0).then_some(taint)
    }

    /// Writes this vector core's share of `finite` and `marks`.
    pub fn split_values(&self, core: &mut Core, args: &Args, step: Step) {
        let (buffers, width) = (&args.tiles.vector, args.problem.width);
        let (share, height) = (super::vector::share(core, step.keys), buffers.height(width));
        let tokens = step.first_key + share.start..step.first_key + share.end;
        let split = |core: &mut Core, from: Global, at: usize| {
            let [x, marks] = buffers.registers(from.rows(), width);
            let store = |core: &mut Core, ring, matrix| {
                let to = step.keys_in(core, ring).block(share.start + at, 0, from.rows(), width);
                buffers.ports.store(core, to, matrix);
            };
            buffers.ports.load(core, x, from);
            for (ring, infinity) in self.marks.into_iter().zip(INFINITIES) {
                // The comparison fails only for this infinity and for NaN.
                let [upper, lower] = if infinity > 0.0 { [marks, x] } else { [x, marks] };
                core.fill(marks, infinity);
                core.greater(marks, upper, lower);
                negate(core, marks);
                store(core, ring, marks);
            }
            core.mul_scalar(marks, x, 0.0);
            core.equal(marks, marks, marks);
            core.mask(x, marks, 0.0);
            store(core, self.finite, x);
        };
        args.sequences.for_values(core, args.v, step.task.kv_head, tokens, height, split);
    }

    /// Adds the visible infinities to `accumulator`, which holds the task's rows from `first_row` on.
    pub fn restore(
        &self,
        core: &mut Core,
        args: &Args,
        step: Step,
        first_row: usize,
        accumulator: Local,
    ) {
        let (buffers, rows, width) = (&args.tiles.vector, accumulator.rows(), accumulator.cols());
        let [count, term] = buffers.registers(rows, width);
        for (ring, infinity) in self.counts.into_iter().zip(INFINITIES) {
            let from = step.slot_in(core, ring, width).block(first_row, 0, rows, width);
            buffers.ports.load(core, count, from);
            core.fill(term, infinity);
            core.mask(term, count, 0.0);
            core.add(accumulator, accumulator, term);
        }
    }
}
