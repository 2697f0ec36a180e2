//! Instructions' operands: matrices in global memory and in a core's own buffers.
//!
//! Taking a part of a view never fails. A bad part remembers its [`Flaw`], and the instruction
//! that uses it is reported, with its source line.

use std::fmt;

use catlass_base::space::{BLOCK, round_up};
use catlass_base::{DType, FRACTAL, Layout, Order, Space};

use super::footprint::Footprint;
use super::isa::Flag;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// The view reaches past the matrix or the slot that it was taken from.
    Outside,
    /// The view starts in the middle of a fractal, or of a byte.
    InsideFractal,
}

const fn fits(start: usize, count: usize, extent: u32) -> bool {
    count <= extent as usize && start <= extent as usize - count
}

pub(crate) const fn saturate(count: usize) -> u32 {
    if count > u32::MAX as usize { u32::MAX } else { count as u32 }
}

/// A matrix in global memory. A [`Launch`](super::launch::Launch) gives one for each tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Global {
    /// In bytes, from the start of the allocation.
    pub(crate) offset: usize,
    /// In elements. For a blocked order, it is the lines that a strip has room for.
    pub(crate) pitch: usize,
    pub(crate) rows: u32,
    pub(crate) cols: u32,
    /// Which of the launch's allocations it lies in.
    pub(crate) buffer: u16,
    /// If it is the first of several matrices, which of the launch's stacks has them, from 1.
    pub(crate) stack: u16,
    pub(crate) dtype: DType,
    pub(crate) order: Order,
    pub(crate) writable: bool,
    pub(crate) flaw: Option<Flaw>,
}

impl Global {
    /// The number of rows.
    pub const fn rows(self) -> usize {
        self.rows as usize
    }

    /// The number of columns.
    pub const fn cols(self) -> usize {
        self.cols as usize
    }

    /// The type of the elements.
    pub const fn dtype(self) -> DType {
        self.dtype
    }

    /// How the matrix is stored.
    pub const fn order(self) -> Order {
        self.order
    }

    /// The transpose. A contiguous vector stays row-major.
    #[must_use]
    pub const fn t(mut self) -> Self {
        (self.rows, self.cols) = (self.cols, self.rows);
        match self.order {
            Order::RowMajor if self.cols == 1 => self.pitch = 1,
            Order::RowMajor if self.rows == 1 && self.pitch == 1 => self.pitch = self.cols(),
            Order::RowMajor => self.order = Order::ColMajor,
            Order::ColMajor => self.order = Order::RowMajor,
            Order::Zn => self.order = Order::Nz,
            Order::Nz => self.order = Order::Zn,
        }
        self
    }

    /// The elements from the start of one contiguous line to the start of the next.
    pub const fn pitch(self) -> usize {
        self.pitch
    }

    /// The number of contiguous lines: rows if row-major, columns if column-major.
    pub const fn lines(self) -> usize {
        self.lines_and_length()[0]
    }

    /// A view of one contiguous line: a row, or a column of a column-major matrix.
    #[must_use]
    pub const fn line(self, index: usize) -> Self {
        if self.order.runs_down() {
            self.block(0, index, self.rows(), 1)
        } else {
            self.block(index, 0, 1, self.cols())
        }
    }

    /// The `rows` × `cols` part that starts at (`row`, `col`).
    #[must_use]
    pub const fn block(mut self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        if fits(row, rows, self.rows) && fits(col, cols, self.cols) {
            let (line, depth) = if self.order.runs_down() { (col, row) } else { (row, col) };
            let (skipped, unit) = if self.order.is_blocked() {
                (depth * self.pitch + line * self.dtype.per_block(), self.dtype.per_block())
            } else {
                (line * self.pitch + depth, 1)
            };
            self.offset += self.dtype.bytes(skipped);
            if depth & (unit - 1) != 0 || !(skipped * self.dtype.bits()).is_multiple_of(8) {
                self.flaw = Some(Flaw::InsideFractal);
            }
        } else {
            self.flaw = Some(Flaw::Outside);
        }
        (self.rows, self.cols) = (saturate(rows), saturate(cols));
        self
    }

    pub(crate) const fn lines_and_length(self) -> [usize; 2] {
        if self.order.runs_down() { [self.cols(), self.rows()] } else { [self.rows(), self.cols()] }
    }

    pub(crate) fn footprint(self) -> Footprint {
        let [count, length] = self.lines_and_length();
        if self.order.is_blocked() {
            let (run, pitch) = (count * BLOCK, self.pitch * BLOCK);
            return Footprint {
                start: self.offset,
                run,
                count: self.dtype.bytes(length).div_ceil(BLOCK),
                pitch,
            };
        }
        let (run, pitch) = (self.dtype.bytes(length), self.dtype.bytes(self.pitch));
        Footprint { start: self.offset, run, count, pitch }
    }
}

impl fmt::Display for Global {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { buffer, offset, rows, cols, dtype, order, pitch, .. } = self;
        write!(f, "GM{buffer}+{offset} ({rows}×{cols} {dtype} {order}, pitch {pitch})")
    }
}

/// A matrix in one of a core's own buffers. `Slots` and
/// `Ring` give them out.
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
        let (flaw, filled) = (None, None);
        Self { offset, pitch: 0, rows: 0, cols: 0, space, layout, dtype, flaw, slot: 0, filled }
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

    /// The bytes that hold the matrix. L0 is only ever touched in whole fractals.
    #[inline(always)]
    pub(crate) fn footprint(self) -> Footprint {
        let [lines, length] = self.lines_and_length();
        let (run, count) = match self.layout {
            Layout::Rows => (self.dtype.bytes(length), lines),
            Layout::Zz => (self.strips() * FRACTAL * BLOCK, lines.div_ceil(FRACTAL)),
            _ if self.space == Space::L1 => (lines * BLOCK, self.strips()),
            _ => (round_up(lines, FRACTAL) * self.line_bytes(), self.strips()),
        };
        Footprint { start: self.offset as usize, run, count, pitch: self.pitch as usize }
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { space, offset, rows, cols, dtype, layout, pitch, .. } = self;
        write!(f, "{space}+{offset} ({rows}×{cols} {dtype} {layout}, pitch {pitch} B)")
    }
}
