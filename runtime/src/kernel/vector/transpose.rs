//! Transpositions, and the repeating of a column, which both come from `TransDataTo5HD`.

use std::array::from_fn;

use catlass_base::FRACTAL;
use catlass_base::isa::Form;
use catlass_base::space::{BLOCK, round_up};

use super::passes::{self, MOST};
use super::rows::Rows;
use crate::kernel::Core;
use crate::sim::isa::Number::{self, F16, I4, U8, U16, U32};
use crate::sim::isa::{Blocks, FRACTAL_BYTES, Mask, Mnemonic, Operation, Transpose, Vector};

/// The rows of a column that are spread at a time.
const SPREAD_ROWS: usize = 64;

/// The scratch in which the ragged edge of a matrix is transposed.
const EDGE_BYTES: usize = 2048;

/// The unsigned type of a width, as the instruction only moves bits.
fn unsigned(number: Number) -> Number {
    match number.bits() {
        8 => U8,
        16 => U16,
        _ => U32,
    }
}

/// One repeat, from the blocks at `from(0)` to `from(15)`, to those at `to(0)` to `to(15)`.
fn one(number: Number, to: impl Fn(usize) -> usize, from: impl Fn(usize) -> usize) -> Transpose {
    Transpose {
        to: from_fn(|index| to(index) as u32),
        from: from_fn(|index| from(index) as u32),
        number,
        dst_high_half: false,
        src_high_half: false,
        repeat_times: 1,
        dst_rep_stride: 0,
        src_rep_stride: 0,
        count: 1,
        steps: [0; 2],
    }
}

/// The offset of a row. Past the last, that one stands in, so that nothing outside the matrix is read.
fn row_of(matrix: Rows) -> impl Fn(usize) -> usize + Copy {
    move |row| matrix.offset + row.min(matrix.rows - 1) * matrix.pitch
}

impl Core<'_> {
    #[inline(never)]
    fn emit_transpose(&mut self, instruction: Transpose) {
        self.emit(instruction);
    }

    fn transposes(&self, number: Number) -> bool {
        self.soc().has(Mnemonic::TransDataTo5HD, Form::Type(unsigned(number)))
    }

    /// The instruction has no mask, so the edges go through scratch.
    pub(super) fn transpose_rows(&mut self, to: Rows, x: Rows) {
        let [high, wide] = match x.number.bits() {
            4 => return self.transpose_nibbles(to, x),
            8 => [32, 32],
            32 if self.transposes(x.number) => [FRACTAL, 8],
            _ => [FRACTAL, FRACTAL],
        };
        let [rows, cols] = [x.rows / high * high, x.cols / wide * wide];
        if rows > 0 && cols > 0 {
            self.transpose_units(to, x.block(0, 0, rows, cols), [high, wide]);
        }
        let longest = EDGE_BYTES / x.number.bytes(high);
        for row in (0..x.rows).step_by(high) {
            for col in (if row < rows { cols } else { 0 }..x.cols).step_by(longest) {
                let edge = x.block(row, col, high.min(x.rows - row), longest.min(x.cols - col));
                self.scoped(|core| {
                    let turned = core.take_scratch(x.number, [round_up(edge.cols, wide), high]);
                    core.transpose_units(turned, edge, [high, wide]);
                    let [to, turned] = [to.block(col, row, 0, 0), turned]
                        .map(|it| it.block(0, 0, edge.cols, edge.rows));
                    core.copy(to, turned);
                });
            }
        }
    }

    /// Transposes units of `high` × `wide`, and writes them whole. Only a single row of them may be lower.
    fn transpose_units(&mut self, to: Rows, x: Rows, [high, wide]: [usize; 2]) {
        if !self.transposes(x.number) && x.number.bits() == 32 {
            return self.transpose_by_halves(to, x);
        }
        let (number, across) = (unsigned(x.number), x.cols.div_ceil(wide));
        for first in (0..across).step_by(MOST) {
            let repeats = MOST.min(across - first);
            let from = row_of(x.block(0, first * wide, x.rows, 0));
            let target = |col: usize| to.offset + (first * wide + col) * to.pitch;
            let run = |unit: Transpose| Transpose {
                repeat_times: repeats as u32,
                dst_rep_stride: if repeats > 1 { (wide * to.pitch / BLOCK) as u32 } else { 0 },
                src_rep_stride: (repeats > 1).into(),
                count: x.rows.div_ceil(high) as u32,
                steps: [number.bytes(high) as u32, (high * x.pitch) as u32],
                ..unit
            };
            match number {
                U16 => self.emit_transpose(run(one(number, target, from))),
                U32 => self.emit_transpose(run(one(
                    number,
                    |at| target(at / 2) + at % 2 * BLOCK,
                    from,
                ))),
                _ => {
                    for [down, right] in [[0, 0], [0, 1], [1, 0], [1, 1]] {
                        let quarter = one(
                            number,
                            |at| target(FRACTAL * right + at),
                            |at| from(FRACTAL * down + at),
                        );
                        self.emit_transpose(run(Transpose {
                            dst_high_half: down == 1,
                            src_high_half: right == 1,
                            ..quarter
                        }));
                    }
                }
            }
        }
    }

    /// Transposes 32-bit elements in squares of 16, on a chip that only transposes their halves.
    fn transpose_by_halves(&mut self, to: Rows, x: Rows) {
        self.scoped(|core| {
            // First each column's low and high halves become two lines, then each row's do. The
            // third step takes the two lines of a row in turn, which joins the halves again.
            let [columns, rows] =
                [0; 2].map(|_| core.take_scratch(U16, [2 * FRACTAL, FRACTAL]).offset);
            let line = |start: usize, index: usize, half: usize| start + (2 * index + half) * BLOCK;
            for row in (0..x.rows).step_by(FRACTAL) {
                for col in (0..x.cols).step_by(FRACTAL) {
                    for first in (0..FRACTAL.min(x.cols - col)).step_by(8) {
                        let from = row_of(x.block(row, col + first, x.rows - row, 0));
                        core.emit_transpose(one(U16, |at| line(columns, first, at), from));
                    }
                    for half in 0..2 {
                        core.emit_transpose(one(
                            U16,
                            |at| line(rows, at, half),
                            |at| line(columns, at, half),
                        ));
                    }
                    for first in [0, 8] {
                        let target = |at| to.block(col + at, row + first, 0, 0).offset;
                        core.emit_transpose(one(U16, target, |at| line(rows, first, at)));
                    }
                }
            }
        });
    }

    /// No instruction transposes i4, so it passes through f16, one block of 16 rows of the target at a time.
    fn transpose_nibbles(&mut self, to: Rows, x: Rows) {
        let side = I4.per_block();
        self.scoped(|core| {
            let [wide, turned] = [0; 2].map(|_| core.take_scratch(F16, [FRACTAL, side]));
            for row in (0..x.rows).step_by(side) {
                let rows = side.min(x.rows - row);
                for col in (0..x.cols).step_by(FRACTAL) {
                    let (cols, before) = (FRACTAL.min(x.cols - col), col % side);
                    for first in (0..rows).step_by(FRACTAL) {
                        let [lines, length] =
                            [FRACTAL.min(rows - first), round_up(before + cols, 2)];
                        core.convert(
                            wide.block(0, 0, lines, length),
                            x.block(row + first, col - before, lines, length),
                            false,
                        );
                        core.transpose_units(
                            turned.block(0, first, 0, 0),
                            wide.block(0, before, lines, cols),
                            [FRACTAL; 2],
                        );
                    }
                    core.convert(
                        to.block(col, row, cols, round_up(rows, 2)),
                        turned.block(0, 0, cols, round_up(rows, 2)),
                        false,
                    );
                }
            }
        });
    }

    /// Runs `body` on parts of the matrices, with each source that is one column made as wide as the target.
    pub(super) fn with_columns_spread<const N: usize>(
        &mut self,
        to: Rows,
        sources: [Rows; N],
        body: &dyn Fn(&mut Self, Rows, [Rows; N]),
    ) {
        let has_columns = sources.iter().any(|it| it.cols < to.cols && it.pitch > 0);
        let most = if has_columns { SPREAD_ROWS } else { to.rows };
        for first in (0..to.rows).step_by(most) {
            let part = |it: Rows| it.block(first, 0, most.min(to.rows - first), it.cols);
            self.scoped(|core| {
                let wide = |it: Rows| {
                    if it.cols < to.cols { Rows { cols: to.cols, ..core.spread(it) } } else { it }
                };
                let sources = sources.map(part).map(wide);
                body(core, part(to), sources);
            });
        }
    }

    /// Fills a block in scratch with each element of a column.
    fn spread(&mut self, column: Rows) -> Rows {
        let rows = if column.pitch == 0 { 1 } else { column.rows };
        let shape = [round_up(rows, FRACTAL), FRACTAL];
        let blocks = self.take_scratch(U16, shape);
        let has_brcb = self.soc().has(Mnemonic::Brcb, Form::Type(unsigned(column.number)));
        self.scoped(|core| {
            // The first line of the transpose of 16 rows has their elements side by side.
            let (lines, whole) = (core.take_scratch(U16, shape), rows / FRACTAL * FRACTAL);
            let number = if has_brcb { unsigned(column.number) } else { U16 };
            core.back_to_back(|core| {
                for (first, count) in [(0, rows / FRACTAL), (whole, (rows - whole).min(1))]
                    .into_iter()
                    .filter(|it| it.1 > 0)
                {
                    let group = one(
                        number,
                        |at| lines.offset + (first + at) * BLOCK,
                        row_of(column.block(first, 0, rows - first, 1)),
                    );
                    let steps = [FRACTAL_BYTES as u32, (FRACTAL * column.pitch) as u32];
                    core.emit_transpose(Transpose { count: count as u32, steps, ..group });
                }
            });
            let (count, step) = (rows.div_ceil(FRACTAL) as u32, FRACTAL_BYTES as u32);
            if has_brcb {
                let one = passes::one_repeat(
                    Operation::Brcb,
                    blocks,
                    lines.as_type(number),
                    Mask::of(u128::MAX),
                );
                let (to, x) =
                    (Blocks { repeat_stride: 8, step, ..one.to }, Blocks { step, ..one.x });
                core.emit_vector(Vector { to, x, repeat_times: 2, count, ..one });
            } else {
                // Transposing the same line, or the same two halves, over and over repeats each element.
                let halves = column.number.bits() / 16;
                let again = one(U16, row_of(blocks), |at| lines.offset + at % halves * BLOCK);
                core.emit_transpose(Transpose { count, steps: [step; 2], ..again });
            }
        });
        Rows { offset: blocks.offset, pitch: column.pitch.min(BLOCK), is_spread: true, ..column }
    }
}
