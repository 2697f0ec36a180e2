//! The end of UB, where a call that takes several instructions keeps what lies between them.

use catlass_base::HazardKind::OutOfBounds;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{FRACTAL, Pipe, Soc, Space};

use super::rows::Rows;
use crate::kernel::{Core, Local, SCRATCH_BYTES};
use crate::sim::fault::Fault;
use crate::sim::isa::{Address, Math, Memory, Number};

/// Ascend C's `Select` keeps its own operands in the first bytes.
const KEPT_FOR_SELECT: usize = 256;

/// The blocks of zeros at the very end, once a copy has asked for them.
const ZERO_BLOCKS: usize = 32;

/// A stack of matrices.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kernel) struct Scratch {
    start: usize,
    next: usize,
    end: usize,
    has_zeros: bool,
    is_used: bool,
    /// The end of one of the kernel's own matrices, if that lies past `start`.
    intruder: Option<usize>,
}

impl Scratch {
    pub fn of(soc: &Soc) -> Self {
        let (start, end) = (soc.ub_below_scratch(), soc.capacity(Space::Ub) / BLOCK * BLOCK);
        Self {
            start,
            next: start + KEPT_FOR_SELECT,
            end,
            has_zeros: false,
            is_used: false,
            intruder: None,
        }
    }

    pub(super) fn room(&self) -> usize {
        self.end.saturating_sub(self.next)
    }
}

impl Core<'_> {
    /// Notes a matrix of the kernel's own, which may only lie in scratch that no call needs.
    #[inline]
    pub(in crate::kernel) fn note_ub(&mut self, local: Local) {
        let end = Rows::of(local).footprint().end();
        if end > self.state.scratch.start {
            self.state.scratch.intruder = Some(end);
            self.require_free_scratch();
        }
    }

    fn require_free_scratch(&mut self) {
        if let Scratch { start, is_used: true, intruder: Some(end), .. } = self.state.scratch {
            let message = format!(
                "a call of several instructions needs the last {SCRATCH_BYTES} bytes of UB as scratch, \
                 and the kernel's own slots reach into them"
            );
            self.stop(Fault::new(OutOfBounds, message).within(Memory::Ub, start..end));
        }
    }

    /// Runs `body`, and frees the scratch that it takes.
    pub(super) fn scoped(&mut self, body: impl FnOnce(&mut Self)) {
        let next = self.state.scratch.next;
        body(self);
        self.state.scratch.next = next;
    }

    /// A matrix in scratch, until the end of the enclosing [scope](Self::scoped).
    pub(super) fn take_scratch(&mut self, number: Number, shape: [usize; 2]) -> Rows {
        self.state.scratch.is_used = true;
        self.require_free_scratch();
        let matrix = Rows::dense(self.state.scratch.next, number, shape);
        self.state.scratch.next += matrix.rows * matrix.pitch;
        if self.state.scratch.next > self.state.scratch.end {
            self.refuse(
                OutOfBounds,
                format!("UB is too small for {SCRATCH_BYTES} bytes of scratch"),
            );
        }
        matrix
    }

    /// One block of a scalar, as a matrix of the shape and the type of `like`.
    pub(super) fn constant(&mut self, like: Rows, scalar: u32) -> Rows {
        let block = self.take_scratch(like.number, [1, like.number.per_block()]);
        self.math(Math::Duplicate, block, &[], scalar);
        Rows { offset: block.offset, pitch: 0, is_spread: true, ..like }
    }

    /// Runs `body` on each tile of some matrices, with a matrix of the tile's shape that takes at most
    /// one of `shares` equal parts of the scratch.
    pub(super) fn in_tiles<const N: usize>(
        &mut self,
        operands: [Rows; N],
        number: Number,
        shares: usize,
        body: &dyn Fn(&mut Self, [Rows; N], Rows),
    ) {
        // Whole repeats, which are whole blocks of any type.
        const UNIT: usize = 128;
        let operands = Rows::flattened(operands);
        let Rows { rows, cols, .. } = operands[0];
        let elements = (self.state.scratch.room() / shares / number.bytes(UNIT)).max(1) * UNIT;
        let wide = cols.min(elements);
        let high = elements / round_up(wide, FRACTAL);
        for row in (0..rows).step_by(high) {
            for col in (0..cols).step_by(wide) {
                let shape @ [rows, cols] = [high.min(rows - row), wide.min(cols - col)];
                self.scoped(|core| {
                    let scratch = core.take_scratch(number, shape);
                    body(core, operands.map(|it| it.block(row, col, rows, cols)), scratch);
                });
            }
        }
    }

    /// Blocks of zeros that any pipe may read, and their number.
    pub(in crate::kernel) fn zeros(&mut self) -> (Address, usize) {
        if !std::mem::replace(&mut self.state.scratch.has_zeros, true) {
            self.scoped(|core| {
                core.state.scratch.next =
                    core.state.scratch.end.saturating_sub(ZERO_BLOCKS * BLOCK);
                let zeros = core.take_scratch(Number::U16, [ZERO_BLOCKS, Number::U16.per_block()]);
                core.math(Math::Duplicate, zeros, &[], 0);
                core.state.scratch.end = zeros.offset;
            });
            // A flag would take one of the kernel's event ids.
            self.emit_barrier(Pipe::Scalar);
        }
        (Address::new(Memory::Ub, self.state.scratch.end), ZERO_BLOCKS)
    }
}
