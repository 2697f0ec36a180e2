//! Copies between global memory and a core's buffers.

use catlass_base::HazardKind::IllegalField;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{FRACTAL, Layout, Order, Space};

use super::{Core, Global, Local};
use crate::sim::isa::{
    Accumulate, Address, DataCopy, DataCopyPad, FRACTAL_BYTES, Fill, MAX_PITCH, Memory, Nd2Nz,
    Number, Padding, Run,
};
use crate::sim::view::saturate;

/// The most that a length or a gap of a `DataCopy` can be, in blocks.
const MOST_BLOCKS: usize = u16::MAX as usize;

/// Rows in one memory.
#[derive(Clone, Copy)]
struct Side {
    at: Address,
    /// The bytes from one row to the next.
    pitch: usize,
}

impl Side {
    fn of_local(local: Local) -> Self {
        Self { at: local.address(), pitch: local.pitch as usize }
    }

    /// The lines of a plain matrix, or the strips of a blocked one.
    fn of_global(global: Global) -> Self {
        Self { at: global.address(), pitch: global.footprint().pitch }
    }

    /// The gap after each of `count` rows of so many bytes.
    fn gap(self, count: usize, bytes: usize) -> usize {
        if count > 1 { self.pitch - bytes } else { 0 }
    }
}

/// Copies.
impl Core<'_> {
    /// MTE2: global memory to L1 or UB. In L1, row-major and zN become zN, and column-major and nZ
    /// become nZ. The lines of a plain matrix may be at most [`MAX_PITCH`] apart.
    ///
    /// It writes whole blocks of 32 bytes. After the end of a row, L1 gets zeros and UB gets junk.
    #[track_caller]
    pub fn copy_in(&mut self, to: Local, from: Global) {
        self.begin("copy_in");
        self.admit_global(from, false);
        let has_elements = self.admit(to);
        let target = Memory::of(to.space);
        self.require_path(matches!(to.space, Space::L1 | Space::Ub), Memory::Global, target);
        self.require_shape(to, from.rows, from.cols);
        self.require_type(to.dtype, from.dtype);
        if !has_elements {
            return;
        }
        let (lines, source) = (from.footprint(), Side::of_global(from));
        match (to.space, to.layout, from.order) {
            (Space::L1, Layout::Zn, Order::RowMajor) | (Space::L1, Layout::Nz, Order::ColMajor) => {
                self.nd2nz(to.address(), from, [to.pitch as usize / BLOCK, 1]);
            }
            (Space::L1, Layout::Zn, Order::Zn) | (Space::L1, Layout::Nz, Order::Nz) => {
                self.copy_blocks(
                    Side::of_local(to),
                    source,
                    [lines.count, lines.run],
                    Accumulate::OFF,
                );
            }
            (Space::L1, Layout::Rows, Order::RowMajor) => self.rows_to_l1(to, from),
            (_, Layout::Rows, Order::RowMajor) => {
                self.copy_rows(
                    Side::of_local(to),
                    source,
                    [lines.count, lines.run],
                    Accumulate::OFF,
                );
            }
            (_, Layout::Rows, Order::Zn) => {
                let run = Run { count: saturate(lines.count), to: BLOCK, from: source.pitch };
                let strip = Side { pitch: BLOCK, ..source };
                self.emit(DataCopy {
                    run,
                    ..blocks(Side::of_local(to), strip, [to.rows(), BLOCK])
                });
            }
            (space, layout, order) => self.refuse(
                IllegalField,
                format!("a copy cannot turn {order} into {layout} in {space}"),
            ),
        }
    }

    /// MTE3: UB to global memory. The last strip of zN is padded with zeros, which takes scratch.
    #[track_caller]
    pub fn copy_out(&mut self, to: Global, from: Local) {
        self.begin("copy_out");
        let has_elements = self.admit(from);
        self.admit_global(to, true);
        self.require_path(from.space == Space::Ub, Memory::of(from.space), Memory::Global);
        self.require_shape(from, to.rows, to.cols);
        self.require_type(to.dtype, from.dtype);
        let (lines, atomic) = (to.footprint(), self.accumulate(to.dtype));
        match (from.layout, to.order) {
            _ if !has_elements => {}
            (Layout::Rows, Order::RowMajor) => {
                self.copy_rows(
                    Side::of_global(to),
                    Side::of_local(from),
                    [lines.count, lines.run],
                    atomic,
                );
            }
            (Layout::Rows, Order::Zn) => self.rows_to_strips(to, from),
            (layout, order) => self.refuse(
                IllegalField,
                format!("this copy moves plain rows, not {layout} and {order}"),
            ),
        }
    }

    /// MTE3: UB to the L1 of this block's cube core, on a chip that has the path. The rows of `from`
    /// become the rows of zN, or the columns of nZ. It writes whole blocks of 32 bytes.
    #[track_caller]
    pub fn deliver(&mut self, to: Local, from: Local) {
        self.begin("deliver");
        let has_elements = self.admit(from) & self.admit(to);
        let is_path = (from.space, to.space) == (Space::Ub, Space::L1);
        self.require_path(is_path, Memory::of(from.space), Memory::of(to.space));
        let [lines, length] = to.lines_and_length();
        self.require_shape(from, saturate(lines), saturate(length));
        self.require_type(to.dtype, from.dtype);
        match (from.layout, to.layout) {
            _ if !has_elements => {}
            (Layout::Rows, Layout::Zn | Layout::Nz) => {
                let strip = Side { at: Address::in_cube(to.offset as usize), pitch: BLOCK };
                let run = Run { count: saturate(to.strips()), to: to.pitch as usize, from: BLOCK };
                self.emit(DataCopy { run, ..blocks(strip, Side::of_local(from), [lines, BLOCK]) });
            }
            (from, to) => {
                self.refuse(IllegalField, format!("this copy cannot turn {from} into {to}"))
            }
        }
    }

    /// MTE2: fills a matrix in L1 with zeros, to the ends of its blocks.
    #[track_caller]
    pub fn clear(&mut self, to: Local) {
        self.begin("clear");
        let has_elements = self.admit(to);
        self.require_path(to.space == Space::L1, Memory::Global, Memory::of(to.space));
        let ([lines, _], pitch) = (to.lines_and_length(), to.pitch as usize);
        let (count, bytes, pitch) = match to.layout {
            _ if !has_elements => return,
            Layout::Rows => (lines, to.strips() * BLOCK, pitch),
            Layout::Zz => (lines.div_ceil(FRACTAL), to.strips() * FRACTAL_BYTES, pitch),
            Layout::Zn | Layout::Nz if to.is_part => (to.strips(), lines * BLOCK, pitch),
            // Every chip fills whole fractals.
            Layout::Zn | Layout::Nz => {
                (to.strips() * pitch / FRACTAL_BYTES, FRACTAL_BYTES, FRACTAL_BYTES)
            }
        };
        let [repeat_times, block_num, dst_gap] =
            [count, bytes / BLOCK, (pitch - bytes) / BLOCK].map(saturate);
        self.emit(Fill { to: to.address(), repeat_times, block_num, dst_gap, value: 0 });
    }

    /// `strides` are the blocks in L1 from one block of a line to its next, and from one line to the next.
    #[inline]
    fn nd2nz(&mut self, to: Address, from: Global, strides: [usize; 2]) {
        let [lines, length] = from.lines_and_length();
        self.emit(Nd2Nz {
            to,
            from: from.address(),
            number: Number::of(from.dtype),
            nd_num: 1,
            n_value: saturate(lines),
            d_value: saturate(length),
            src_nd_matrix_stride: 0,
            src_d_value: saturate(if lines > 1 { from.pitch } else { length }),
            dst_nz_c0_stride: saturate(strides[0]),
            dst_nz_n_stride: saturate(strides[1]),
            dst_nz_matrix_stride: 0,
        });
    }

    /// L1 has no `DataCopyPad`, but `Nd2Nz` takes rows of any length, and can leave them rows.
    fn rows_to_l1(&mut self, to: Local, from: Global) {
        let (lines, source) = (from.footprint(), Side::of_global(from));
        if (lines.run | source.gap(lines.count, lines.run)).is_multiple_of(BLOCK) {
            self.copy_blocks(Side::of_local(to), source, [lines.count, lines.run], Accumulate::OFF);
        } else if from.pitch <= MAX_PITCH {
            self.nd2nz(to.address(), from, [1, to.pitch as usize / BLOCK]);
        } else {
            (0..to.rows())
                .for_each(|row| self.nd2nz(to.line(row).address(), from.line(row), [1, 1]));
        }
    }

    /// Copies `count` rows of whole blocks: one by one, if they are further apart than a gap can say.
    fn copy_blocks(
        &mut self,
        to: Side,
        from: Side,
        [count, bytes]: [usize; 2],
        atomic: Accumulate,
    ) {
        let copy = if to.gap(count, bytes).max(from.gap(count, bytes)) <= MOST_BLOCKS * BLOCK {
            blocks(to, from, [count, bytes])
        } else {
            let run = Run { count: saturate(count), to: to.pitch, from: from.pitch };
            DataCopy { run, ..blocks(to, from, [1, bytes]) }
        };
        self.emit(DataCopy { atomic, ..copy });
    }

    /// Copies `count` rows between global memory and UB.
    fn copy_rows(
        &mut self,
        to: Side,
        from: Side,
        size @ [count, bytes]: [usize; 2],
        atomic: Accumulate,
    ) {
        let gaps = [to, from].map(|side| side.gap(count, bytes));
        if gaps.iter().all(|&gap| (gap | bytes).is_multiple_of(BLOCK) && gap <= MOST_BLOCKS * BLOCK)
        {
            return self.copy_blocks(to, from, size, atomic);
        }
        if gaps.iter().any(|&gap| gap > u32::MAX as usize) {
            let run = Run { count: saturate(count), to: to.pitch, from: from.pitch };
            return self.emit(DataCopyPad { run, atomic, ..ragged(to, from, [1, bytes]) });
        }
        self.emit(DataCopyPad { atomic, ..ragged(to, from, size) });
    }

    fn rows_to_strips(&mut self, to: Global, from: Local) {
        let (width, rows, atomic) = (to.dtype.per_block(), to.rows(), self.accumulate(to.dtype));
        let (whole, rest, strips) = (to.cols() / width, to.cols() % width, Side::of_global(to));
        let strip = |index: usize| Side { at: strips.at.plus(index * strips.pitch), pitch: BLOCK };
        let run = Run { count: saturate(whole), to: strips.pitch, from: BLOCK };
        self.emit(DataCopy {
            run,
            atomic,
            ..blocks(strip(0), Side::of_local(from), [rows, BLOCK])
        });
        if rest == 0 {
            return;
        }

        let (last, bytes) = (from.block(0, whole * width, rows, rest), to.dtype.bytes(rest));
        if !rest.is_multiple_of(to.dtype.per_byte()) {
            self.clear_last_nibbles(last);
        }
        self.emit(DataCopyPad {
            atomic,
            ..ragged(strip(whole), Side::of_local(last), [rows, bytes])
        });
        let (zeros, most) = self.zeros();
        for first in (0..rows).step_by(most) {
            let padding = Side { at: strip(whole).at.plus(first * BLOCK + bytes), pitch: BLOCK };
            let size = [most.min(rows - first), BLOCK - bytes];
            self.emit(DataCopyPad {
                atomic,
                ..ragged(padding, Side { at: zeros, pitch: BLOCK }, size)
            });
        }
    }
}

fn blocks(to: Side, from: Side, [count, bytes]: [usize; 2]) -> DataCopy {
    DataCopy {
        to: to.at,
        from: from.at,
        block_count: saturate(count),
        block_len: saturate(bytes / BLOCK),
        src_gap: saturate(from.gap(count, bytes) / BLOCK),
        dst_gap: saturate(to.gap(count, bytes) / BLOCK),
        widens: None,
        atomic: Accumulate::OFF,
        run: Run::ONCE,
    }
}

fn ragged(to: Side, from: Side, [count, bytes]: [usize; 2]) -> DataCopyPad {
    let gap = |side: Side| match side.at.memory {
        Memory::Global => side.gap(count, bytes),
        _ => side.gap(count, round_up(bytes, BLOCK)) / BLOCK,
    };
    DataCopyPad {
        to: to.at,
        from: from.at,
        block_count: saturate(count),
        block_len: saturate(bytes),
        src_stride: saturate(gap(from)),
        dst_stride: saturate(gap(to)),
        padding: Padding::default(),
        atomic: Accumulate::OFF,
        run: Run::ONCE,
    }
}
