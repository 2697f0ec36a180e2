//! The sum and the maximum of each row.

use catlass_base::DType;
use catlass_base::HazardKind::IllegalField;
use catlass_base::isa::Form;
use catlass_base::space::BLOCK;

use super::passes::{self, MOST};
use super::require;
use super::rows::Rows;
use crate::kernel::{Core, Local};
use crate::sim::isa::Number::F32;
use crate::sim::isa::{
    Blocks, Fold, Group, Mask, Math, Mnemonic, Operation, Results, Vector, first_lanes,
};

/// The f32 in one repeat.
const LANES: usize = 64;

/// The rows that are combined in scratch at a time.
const ROWS: usize = 8;

impl Core<'_> {
    /// It computes in f32, which keeps a long sum of f16 from overflowing or stalling.
    pub(super) fn reduce(&mut self, fold: Fold, to: Local, x: Local) {
        self.require_same_type(to, x);
        let is_float = matches!(to.dtype, DType::F32 | DType::F16);
        require!(self, is_float, IllegalField, "the vector unit does not reduce {}", to.dtype);
        require!(
            self,
            [to.rows, to.cols] == [x.rows, 1],
            IllegalField,
            "the target has one column, and the source's rows"
        );
        let Some((to, [x])) = self.operands(to, [x], true) else { return };
        let has_instruction = self.soc().has(Mnemonic::WholeReduce, Form::Type(F32));
        if has_instruction && x.number == F32 && x.cols <= LANES {
            return self.reduce_repeats(fold, to, x);
        }
        let math = if fold == Fold::Sum { Math::Add } else { Math::Max };
        for first in (0..x.rows).step_by(ROWS) {
            let rows = ROWS.min(x.rows - first);
            self.scoped(|core| {
                let lanes = core.fold_to_repeats(math, x.block(first, 0, rows, x.cols));
                let column = core.take_scratch(F32, [rows, 1]);
                if has_instruction {
                    core.reduce_repeats(fold, column, lanes);
                } else {
                    core.reduce_by_halves(math, column, lanes);
                }
                core.convert(to.block(first, 0, rows, 1), column, core.state.saturates);
            });
        }
    }

    /// Each row is one repeat.
    fn reduce_repeats(&mut self, fold: Fold, to: Rows, x: Rows) {
        let operation = Operation::Reduce(fold, Group::Repeat(Results::Value));
        self.back_to_back(|core| {
            for first in (0..x.rows).step_by(MOST) {
                let [target, source] = [to, x].map(|it| it.block(first, 0, 0, 0));
                let one =
                    passes::one_repeat(operation, target, source, Mask::of(first_lanes(x.cols)));
                core.emit_vector(Vector {
                    to: Blocks { repeat_stride: (to.pitch / F32.bytes(1)) as u32, ..one.to },
                    x: Blocks { repeat_stride: (x.pitch / BLOCK) as u32, ..one.x },
                    repeat_times: MOST.min(x.rows - first) as u32,
                    ..one
                });
            }
        });
    }

    /// Combines each row's repeats, lane by lane, into scratch.
    fn fold_to_repeats(&mut self, math: Math, x: Rows) -> Rows {
        let lanes = self.take_scratch(F32, [x.rows, x.cols.min(LANES)]);
        self.convert(lanes, x.block(0, 0, x.rows, lanes.cols), false);
        for col in (LANES..x.cols).step_by(LANES) {
            let cols = LANES.min(x.cols - col);
            let (so_far, mut next) =
                (lanes.block(0, 0, x.rows, cols), x.block(0, col, x.rows, cols));
            self.scoped(|core| {
                if x.number != F32 {
                    let narrow =
                        std::mem::replace(&mut next, core.take_scratch(F32, [x.rows, cols]));
                    core.convert(next, narrow, false);
                }
                core.math(math, so_far, &[so_far, next], 0);
            });
        }
        lanes
    }

    /// Halves the rows down to one block, and then their transpose down to one row. It overwrites `x`.
    fn reduce_by_halves(&mut self, math: Math, to: Rows, mut x: Rows) {
        while x.cols > F32.per_block() {
            let kept = x.cols.div_ceil(2).next_multiple_of(F32.per_block());
            let [left, right] = [0, kept].map(|col| x.block(0, col, x.rows, x.cols - kept));
            self.math(math, left, &[left, right], 0);
            x.cols = kept;
        }
        let mut turned = self.take_scratch(F32, [x.cols, x.rows]);
        self.transpose_rows(turned, x);
        while turned.rows > 1 {
            let kept = turned.rows.div_ceil(2);
            let [upper, lower] =
                [0, kept].map(|row| turned.block(row, 0, turned.rows - kept, turned.cols));
            self.math(math, upper, &[upper, lower], 0);
            turned.rows = kept;
        }
        self.transpose_rows(to, turned);
    }
}
