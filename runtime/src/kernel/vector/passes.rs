//! Cuts matrices into the repeats of vector instructions.

use catlass_base::space::BLOCK;

use super::rows::Rows;
use crate::kernel::Core;
use crate::sim::isa::{Blocks, Mask, Operation, REPEAT_BYTES, Vector, first_lanes};

/// The most repeats in an instruction, and the most blocks from one to the next.
pub(super) const MOST: usize = 255;
const REPEAT_BLOCKS: usize = REPEAT_BYTES / BLOCK;

/// A run of instructions, with the blocks of each operand.
#[derive(Clone, Copy)]
pub(super) struct Pass<const N: usize> {
    pub operands: [Blocks; N],
    pub mask: u128,
    pub repeats: usize,
    pub count: usize,
}

/// What a repeat takes of a matrix.
#[derive(Clone, Copy)]
enum Way {
    /// Part of a row. The next takes the same part of the next row, and the next instruction the next part.
    Down,
    /// Part of a row. The next takes the next part, and the next instruction the next row.
    Across,
    /// Eight rows of one block each.
    Packed,
}

/// Covers matrices of one shape with few instructions, whose repeats have `lanes` elements.
pub(super) fn for_each<const N: usize>(
    operands: [Rows; N],
    lanes: usize,
    mut visit: impl FnMut(Pass<N>),
) {
    let operands = Rows::flattened(operands);
    let Rows { rows, cols, number, .. } = operands[0];
    let widest = operands.iter().fold(0, |widest, it| it.pitch.max(widest)) / BLOCK;
    let mut pass = |way, [row, col]: [usize; 2], mask, repeats, count| {
        let operands = operands.map(|it| blocks(it.block(row, col, 0, 0), way, lanes));
        visit(Pass { operands, mask, repeats, count });
    };
    let pieces =
        |count: usize| (0..count).step_by(MOST).map(move |first| (first, MOST.min(count - first)));

    let is_narrow = |it: &Rows| it.number.bits() == number.bits() && cols <= number.per_block();
    if rows > 1 && operands.iter().all(is_narrow) && widest * REPEAT_BLOCKS <= MOST {
        let mask = |rows: usize| {
            (0..rows).fold(0, |mask, row| mask | first_lanes(cols) << (row * number.per_block()))
        };
        for (first, repeats) in pieces(rows / REPEAT_BLOCKS) {
            pass(Way::Packed, [first * REPEAT_BLOCKS, 0], mask(REPEAT_BLOCKS), repeats, 1);
        }
        let rest = rows % REPEAT_BLOCKS;
        if rest > 0 {
            pass(Way::Packed, [rows - rest, 0], mask(rest), 1, 1);
        }
        return;
    }
    let (whole, rest) = (cols / lanes, cols % lanes);
    for (col, parts, mask) in
        [(0, whole, first_lanes(lanes)), (cols - rest, rest.min(1), first_lanes(rest))]
    {
        if parts > 0 && parts < rows && widest <= MOST {
            pieces(rows)
                .for_each(|(row, repeats)| pass(Way::Down, [row, col], mask, repeats, parts));
        } else {
            pieces(parts).for_each(|(part, repeats)| {
                pass(Way::Across, [0, col + part * lanes], mask, repeats, rows)
            });
        }
    }
}

#[inline]
fn blocks(matrix: Rows, way: Way, lanes: usize) -> Blocks {
    let (is_plain, pitch) = (usize::from(!matrix.is_spread), matrix.pitch);
    let part = is_plain * matrix.number.bytes(lanes);
    let [block, repeat, step] = match way {
        Way::Down => [is_plain * BLOCK, pitch, part],
        Way::Across => [is_plain * BLOCK, part, pitch],
        Way::Packed => [pitch, REPEAT_BLOCKS * pitch, 0],
    };
    let [block_stride, repeat_stride] = [block, repeat].map(|bytes| (bytes / BLOCK) as u32);
    Blocks { offset: matrix.offset as u32, block_stride, repeat_stride, step: step as u32 }
}

/// One repeat of an instruction, on the first blocks of `to` and `x`.
pub(super) fn one_repeat(operation: Operation, to: Rows, x: Rows, mask: Mask) -> Vector {
    let start =
        |it: Rows| Blocks { offset: it.offset as u32, block_stride: 1, ..Blocks::default() };
    let (number, y) = (x.number, Blocks::default());
    Vector {
        operation,
        number,
        to: start(to),
        x: start(x),
        y,
        scalar: 0,
        mask,
        repeat_times: 1,
        count: 1,
        saturates: false,
    }
}

impl Core<'_> {
    /// Out of line, as there are many callers.
    #[inline(never)]
    pub(super) fn emit_vector(&mut self, instruction: Vector) {
        self.emit(instruction);
    }

    /// Issues vector instructions that are independent of each other, with one barrier after them all.
    pub(super) fn back_to_back(&mut self, issue: impl FnOnce(&mut Self)) {
        self.issuer.adds_vector_barriers = false;
        issue(self);
        (self.issuer.adds_vector_barriers, self.issuer.has_vector_barrier) = (true, true);
    }

    /// One kind of instruction over whole matrices, with up to two sources.
    pub(super) fn apply(
        &mut self,
        operation: Operation,
        to: Rows,
        sources: &[Rows],
        scalar: u32,
        saturates: bool,
    ) {
        let [x, y] = [sources.first(), sources.last()].map(|source| source.copied().unwrap_or(to));
        let first = Vector { scalar, saturates, ..one_repeat(operation, to, x, Mask::of(0)) };
        self.back_to_back(|core| {
            for_each(
                [to, x, y],
                first.lanes(),
                |Pass { operands: [to, x, y], mask, repeats, count }| {
                    let (mask, repeat_times, count) =
                        (Mask::of(mask), repeats as u32, count as u32);
                    core.emit_vector(Vector { to, x, y, mask, repeat_times, count, ..first });
                },
            )
        });
    }
}
