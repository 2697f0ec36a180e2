//! A matrix in global memory, as a kernel sees it.
//!
//! Taking a part of a view never fails. A bad part remembers its [`Flaw`], and the call that uses it
//! is reported, with its source line.

use std::fmt;

use catlass_base::space::BLOCK;
use catlass_base::{DType, Order};

use super::footprint::Footprint;
use super::isa::{Address, Memory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    /// The view reaches past the matrix or the slot that it was taken from.
    Outside,
    /// The view starts in the middle of a fractal, or of a byte.
    InsideFractal,
}

pub(crate) const fn fits(start: usize, count: usize, extent: u32) -> bool {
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

    /// The same matrix with the padding of its last strip, if it is zN.
    #[must_use]
    pub const fn padded(mut self) -> Self {
        if matches!(self.order, Order::Zn) {
            self.cols = saturate(self.cols().next_multiple_of(self.dtype.per_block()));
        }
        self
    }

    /// The address of its first element, for instructions of the chip's own.
    #[doc(hidden)]
    pub const fn address(self) -> Address {
        Address { memory: Memory::Global, index: self.buffer, offset: self.offset }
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
