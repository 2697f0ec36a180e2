//! A matrix in one of a core's own buffers, as a kernel sees it.

use catlass_base::space::{BLOCK, round_up};
use catlass_base::{DType, FRACTAL, Layout, Space};

use crate::sim::isa::{Address, Flag, Memory};
use crate::sim::view::{Flaw, fits, saturate};

/// A matrix in one of a core's own buffers. [`Slots`](super::Slots) and [`Ring`](super::Ring) give
/// them out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Local {
    pub(crate) offset: u32,
    /// The bytes from one row (`Rows`), strip (`Zn`, `Nz`) or band (`Zz`) to the next.
    pub(crate) pitch: u32,
    pub(crate) rows: u32,
    pub(crate) cols: u32,
    pub(crate) space: Space,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
    pub(crate) flaw: Option<Flaw>,
    /// The offset after its slot.
    pub(crate) room: u32,
    /// Whether it is a part of a matrix, so that what follows its lines may not be padding.
    pub(crate) is_part: bool,
    /// Which of its ring's slots it lies in.
    pub(crate) slot: u8,
    /// The flag that says that the slot is filled.
    pub(crate) filled: Option<Flag>,
}

impl Local {
    /// The number of rows.
    pub const fn rows(self) -> usize {
        self.rows as usize
    }

    /// The number of columns.
    pub const fn cols(self) -> usize {
        self.cols as usize
    }

    /// The number of 16 × 16 squares that cover the matrix.
    pub const fn fractals(self) -> usize {
        self.rows().div_ceil(FRACTAL) * self.cols().div_ceil(FRACTAL)
    }

    /// Which slot of its ring the matrix lies in.
    pub const fn slot(self) -> usize {
        self.slot as usize
    }

    /// A view of the same place, as a matrix of the same shape in a type that is no wider.
    #[must_use]
    pub const fn holding(mut self, dtype: DType) -> Self {
        if dtype.bits() > self.dtype.bits() {
            self.flaw = Some(Flaw::Outside);
        }
        let keeps_pitch = dtype.bits() == self.dtype.bits();
        self.dtype = dtype;
        if keeps_pitch { self } else { self.dense(self.rows(), self.cols()) }
    }

    /// The same matrix with the padding that makes each of its rows whole blocks of 32 bytes.
    #[must_use]
    pub const fn padded(mut self) -> Self {
        if matches!(self.layout, Layout::Rows) {
            self.cols = saturate(round_up(self.cols(), self.dtype.per_block()));
        }
        self
    }

    /// One row, or one column of an nZ matrix: where [`Global::line`] is copied to.
    #[must_use]
    pub const fn line(self, index: usize) -> Self {
        match self.layout {
            Layout::Nz => self.block(0, index, self.rows(), 1),
            _ => self.block(index, 0, 1, self.cols()),
        }
    }

    /// The `rows` × `cols` part that starts at (`row`, `col`).
    #[must_use]
    pub const fn block(mut self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        if fits(row, rows, self.rows) && fits(col, cols, self.cols) {
            let (line, depth) =
                if matches!(self.layout, Layout::Nz) { (col, row) } else { (row, col) };
            let width = self.space.fractal_width(self.dtype);
            let (strip, pitch) = (depth >> width.trailing_zeros(), self.pitch as usize);
            let (offset, aligned) = match self.layout {
                Layout::Rows => (
                    line * pitch + self.dtype.bytes(depth),
                    (depth * self.dtype.bits()).is_multiple_of(8),
                ),
                Layout::Zn | Layout::Nz => {
                    (strip * pitch + line * self.line_bytes(), depth & (width - 1) == 0)
                }
                Layout::Zz => (
                    line / FRACTAL * pitch + strip * FRACTAL * BLOCK,
                    depth & (width - 1) == 0 && line.is_multiple_of(FRACTAL),
                ),
            };
            self.offset = self.offset.saturating_add(saturate(offset));
            if !aligned {
                self.flaw = Some(Flaw::InsideFractal);
            }
        } else {
            self.flaw = Some(Flaw::Outside);
        }
        self.is_part |= rows != self.rows() || cols != self.cols();
        (self.rows, self.cols) = (saturate(rows), saturate(cols));
        self
    }

    /// The accumulators for the `rows` × `cols` block at (`row`, `col`), when L0C is filled block
    /// by block. An `mmad` writes a dense matrix, so each block gets a dense place of its own:
    /// the blocks of one band of rows follow each other, and then comes the next band.
    #[must_use]
    pub const fn part(mut self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        if fits(row, rows, self.rows) && fits(col, cols, self.cols) {
            let before = row * round_up(self.cols(), FRACTAL) + col * round_up(rows, FRACTAL);
            self.offset = self.offset.saturating_add(saturate(self.dtype.bytes(before)));
        } else {
            self.flaw = Some(Flaw::Outside);
        }
        self.dense(rows, cols)
    }

    pub(crate) const fn at(space: Space, layout: Layout, dtype: DType, offset: usize) -> Self {
        let offset = saturate(offset);
        let (flaw, filled, room, is_part) = (None, None, offset, false);
        Self {
            offset,
            pitch: 0,
            rows: 0,
            cols: 0,
            space,
            layout,
            dtype,
            flaw,
            room,
            is_part,
            slot: 0,
            filled,
        }
    }

    #[inline(always)]
    pub(super) const fn address(self) -> Address {
        Address::new(Memory::of(self.space), self.offset as usize)
    }

    /// A matrix at the same address, with no gaps but its padding.
    pub(crate) const fn dense(mut self, rows: usize, cols: usize) -> Self {
        (self.rows, self.cols) = (saturate(rows), saturate(cols));
        self.pitch = saturate(self.dense_pitch());
        self
    }

    pub(crate) const fn dense_pitch(self) -> usize {
        let [lines, depth] = self.lines_and_length();
        match self.layout {
            Layout::Rows => round_up(self.dtype.bytes(depth), BLOCK),
            Layout::Zn | Layout::Nz => round_up(lines, FRACTAL) * self.line_bytes(),
            Layout::Zz => self.strips() * FRACTAL * BLOCK,
        }
    }

    /// The count of lines, and the elements in each, along the direction that is contiguous.
    pub(crate) const fn lines_and_length(self) -> [usize; 2] {
        match self.layout {
            Layout::Nz => [self.cols(), self.rows()],
            _ => [self.rows(), self.cols()],
        }
    }

    /// The number of fractals that one line passes through.
    pub(crate) const fn strips(self) -> usize {
        let width = self.space.fractal_width(self.dtype);
        (self.lines_and_length()[1] + width - 1) >> width.trailing_zeros()
    }

    /// The bytes of one line of a fractal.
    pub(crate) const fn line_bytes(self) -> usize {
        self.dtype.bytes(self.space.fractal_width(self.dtype))
    }

    /// The bytes from one band of 16 lines to the next, and from one strip to the next.
    pub(crate) const fn fractal_steps(self) -> [usize; 2] {
        let fractal = FRACTAL * self.line_bytes();
        match self.layout {
            Layout::Zz => [self.pitch as usize, fractal],
            _ => [fractal, self.pitch as usize],
        }
    }
}
