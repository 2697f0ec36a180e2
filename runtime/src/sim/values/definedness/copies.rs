//! Where copies and transpositions take undefined bytes.

use catlass_base::soc::square_side;
use catlass_base::space::BLOCK;
use catlass_base::{FRACTAL, Layout};

use super::Tracer;
use super::shadow::Origin;
use crate::sim::isa::{
    Address, Bursts, DataCopyPad, Dn2Nz, Load3d, Memory, Nd2Nz, Squares, Transpose,
};

impl Tracer<'_> {
    /// Each byte of the source becomes `growth` bytes of the target.
    pub(super) fn bursts(&mut self, bursts: &Bursts, growth: usize) {
        bursts.for_each(|to, from| {
            for (gap, origin) in self.gaps(bursts.from, from..from + bursts.bytes) {
                self.spoil(to + (gap.start - from) * growth, gap.len() * growth, origin);
            }
        });
    }

    pub(super) fn padded_copy(&mut self, copy: &DataCopyPad, has_gaps: bool) {
        let (bursts, left, padded) =
            (copy.bursts(), copy.padding.left as usize, copy.padded_bytes());
        if copy.to.memory == Memory::Ub && copy.fills_with().is_none() && padded > bursts.bytes {
            bursts.for_each(|to, _| {
                self.junk(copy.to, to..to + left);
                self.junk(copy.to, to + left + bursts.bytes..to + padded);
            });
        }
        if has_gaps {
            self.bursts(&Bursts { to: copy.to.plus(left), ..bursts }, 1);
        }
    }

    pub(super) fn columns_to_strips(&mut self, copy: &Dn2Nz) {
        let size = copy.number.bytes(1);
        copy.for_each_element(|to, from| {
            for (gap, origin) in self.gaps(copy.from, from..from + size) {
                self.spoil(to + gap.start - from, gap.len(), origin);
            }
        });
    }

    pub(super) fn rows_to_strips(&mut self, copy: &Nd2Nz) {
        let rows = copy.rows();
        rows.for_each(|to, from| {
            for (gap, origin) in self.gaps(rows.from, from..from + rows.bytes) {
                let (mut start, end) = (gap.start - from, gap.end - from);
                while start < end {
                    let bytes = (BLOCK - start % BLOCK).min(end - start);
                    self.spoil(
                        to + start / BLOCK * copy.strip_bytes() + start % BLOCK,
                        bytes,
                        origin,
                    );
                    start += bytes;
                }
            }
        });
    }

    pub(super) fn load(&mut self, bursts: &Bursts, squares: Option<Squares>) {
        match squares {
            Some(squares) => self.squares(&squares),
            None => self.bursts(bursts, 1),
        }
    }

    pub(super) fn squares(&mut self, squares: &Squares) {
        let Squares { first, bits, to_step, from_step } = *squares;
        let side = square_side(bits);
        first.for_each(|to, from| {
            if bits < 32 {
                let lines = (0..side).map(|line| from + line * BLOCK);
                let place = |col: usize, _| to + col / FRACTAL * to_step + col % FRACTAL * BLOCK;
                return self.turn(first.from, lines, BLOCK, bits, place);
            }
            for half in 0..2 {
                let lines = (0..side).map(|line| from + half * from_step + line * BLOCK);
                let place =
                    |col: usize, block: usize| to + block * to_step + (8 * half + col) * BLOCK;
                self.turn(first.from, lines, BLOCK, bits, place);
            }
        });
    }

    pub(super) fn transpose(&mut self, transpose: &Transpose) {
        let (repeats, bits) = (transpose.repeats(), transpose.number.bits());
        repeats.for_each(|to, from| {
            let lines = transpose.from.into_iter().map(|offset| offset as usize + from);
            let place = |col: usize, block: usize| {
                to + transpose.to[if bits == 32 { 2 * col + block } else { col }] as usize
            };
            self.turn(repeats.from, lines, repeats.bytes, bits, place);
        });
    }

    /// Transposes lines of `bytes` bytes. `place` gives the offset of one block of a column's line.
    fn turn(
        &mut self,
        memory: Address,
        lines: impl Iterator<Item = usize>,
        bytes: usize,
        bits: usize,
        place: impl Fn(usize, usize) -> usize,
    ) {
        // For each column, a bit for each line.
        let mut columns: [(u64, Option<Origin>); 64] = [(0, None); _];
        for (index, line) in lines.enumerate() {
            for (gap, origin) in self.gaps(memory, line..line + bytes) {
                let cols = (gap.start - line) * 8 / bits..((gap.end - line) * 8).div_ceil(bits);
                columns[cols]
                    .iter_mut()
                    .for_each(|col| *col = (col.0 | 1 << index, col.1.or(Some(origin))));
            }
        }
        let width = 8 * BLOCK / bits;
        for (col, (mut missing, origin)) in columns.into_iter().enumerate() {
            while let Some(origin) = origin.filter(|_| missing != 0) {
                let first = missing.trailing_zeros() as usize;
                let count =
                    ((missing >> first).trailing_ones() as usize).min(width - first % width);
                missing &= u64::MAX.unbounded_shl((first + count) as u32);
                let (start, end) =
                    (first % width * bits / 8, ((first % width + count) * bits).div_ceil(8));
                self.spoil(place(col, first / width) + start, end - start, origin);
            }
        }
    }

    pub(super) fn patches(&mut self, load: &Load3d, l0a: Layout) {
        if let Some(squares) = load.squares(l0a) {
            return self.squares(&squares);
        }
        let size = load.number.bytes(1);
        load.for_each_block(l0a, |source, place| {
            let Some(from) = source else { return };
            for (gap, origin) in self.gaps(load.from, from..from + BLOCK) {
                let (start, end) = (gap.start - from, gap.end - from);
                if load.transposes() {
                    (start / size..end.div_ceil(size))
                        .for_each(|at| self.spoil(place.of(at), size, origin));
                } else {
                    self.spoil(place.first + start, gap.len(), origin);
                }
            }
        });
    }
}
