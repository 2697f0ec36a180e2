//! A matrix in UB, as the lowering of a vector call sees it.

use catlass_base::space::{BLOCK, round_up};

use crate::kernel::Local;
use crate::sim::footprint::Footprint;
use crate::sim::isa::Number;

#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub offset: usize,
    /// The bytes from one row to the next. With 0, one row stands for all.
    pub pitch: usize,
    pub rows: usize,
    pub cols: usize,
    pub number: Number,
    /// Whether each row is one block of equal elements, which stands for all its blocks.
    pub is_spread: bool,
}

impl Rows {
    pub fn of(local: Local) -> Self {
        let (offset, pitch, number) =
            (local.offset as usize, local.pitch as usize, Number::of(local.dtype));
        Self { offset, pitch, rows: local.rows(), cols: local.cols(), number, is_spread: false }
    }

    /// A matrix with no gaps but the padding of its rows.
    pub fn dense(offset: usize, number: Number, [rows, cols]: [usize; 2]) -> Self {
        Self {
            offset,
            pitch: round_up(number.bytes(cols), BLOCK),
            rows,
            cols,
            number,
            is_spread: false,
        }
    }

    /// `col` starts a block.
    pub fn block(self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        let into_row = if self.is_spread { 0 } else { self.number.bytes(col) };
        Self { offset: self.offset + row * self.pitch + into_row, rows, cols, ..self }
    }

    /// The same elements' bits, as another type of their width.
    pub fn as_type(self, number: Number) -> Self {
        Self { number, ..self }
    }

    /// The same bytes as 16-bit elements, which every chip can copy.
    pub fn as_halves(self) -> Self {
        Self { cols: self.number.bytes(self.cols) / 2, number: Number::U16, ..self }
    }

    pub fn footprint(self) -> Footprint {
        Footprint {
            start: self.offset,
            run: self.number.bytes(self.cols),
            count: self.rows,
            pitch: self.pitch,
        }
    }

    /// The matrices as one long row each, if none of them has gaps.
    pub fn flattened<const N: usize>(all: [Self; N]) -> [Self; N] {
        let has_no_gaps = |it: &Self| match it.is_spread {
            true => it.pitch == 0,
            false => it.cols * it.number.bits() == 8 * it.pitch,
        };
        if !all.iter().all(has_no_gaps) {
            return all;
        }
        all.map(|it| Self { pitch: it.pitch * it.rows, rows: 1, cols: it.rows * it.cols, ..it })
    }
}
