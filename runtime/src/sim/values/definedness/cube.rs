//! Which sums are undefined, and where the fixpipe takes them.

use std::ops::Range;

use catlass_base::space::{BLOCK, MX_DEPTH};
use catlass_base::{FRACTAL, Layout};

use super::Tracer;
use super::shadow::Origin;
use crate::sim::isa::{Address, Fixpipe, Memory, Mmad, SUMS_LINE, Scale, Start, Tiles};

const SUM: usize = size_of::<f32>();

/// Neighbouring lines that are undefined, with the origin of the first.
fn runs(lines: &[Option<Origin>]) -> impl Iterator<Item = (Range<usize>, Origin)> {
    let groups = lines.chunk_by(|a, b| a.is_some() == b.is_some());
    let placed = groups.scan(0, |end, group| {
        *end += group.len();
        Some((*end - group.len()..*end, group[0]))
    });
    placed.filter_map(|(lines, origin)| Some((lines, origin?)))
}

impl Tracer<'_> {
    /// For each of an operand's first `count` lines, whether any of its k elements is undefined. The
    /// list is empty if none is.
    fn undefined_lines(
        &mut self,
        memory: Memory,
        tiles: &Tiles,
        count: usize,
    ) -> Vec<Option<Origin>> {
        // Only whole bytes are followed, and the last byte of an odd k of i4 is half padding.
        let (depth, mut lines) = (tiles.depth * tiles.dtype.bits() / 8, Vec::new());
        let reach = (count.div_ceil(FRACTAL) - 1) * tiles.steps[0]
            + depth.saturating_sub(1) / BLOCK * tiles.steps[1];
        if self.shadow.is_defined(memory, tiles.offset..tiles.offset + reach + FRACTAL * BLOCK) {
            return lines;
        }
        for first in (0..count).step_by(FRACTAL) {
            for (strip, before) in (0..depth).step_by(BLOCK).enumerate() {
                let start =
                    tiles.offset + first / FRACTAL * tiles.steps[0] + strip * tiles.steps[1];
                let bytes = start..start + FRACTAL.min(count - first) * BLOCK;
                for (gap, origin) in self.gaps(Address::new(memory, 0), bytes) {
                    // A gap that starts past k spares its first line.
                    let is_past = (gap.start - start) % BLOCK >= depth - before;
                    let own = (gap.start - start) / BLOCK + usize::from(is_past)
                        ..(gap.end - start).div_ceil(BLOCK);
                    for line in own {
                        lines.resize(count, None);
                        lines[first + line].get_or_insert(origin);
                    }
                }
            }
        }
        lines
    }

    /// A sum is undefined if its row of A, its column of B, one of their scales or its bias is. Gives the number of rows
    /// up to the last defined one.
    pub(super) fn products(&mut self, mmad: &Mmad, l0a: Layout) -> usize {
        let ([a, b], m, n) = (mmad.factors(l0a), mmad.m as usize, mmad.n as usize);
        let mut lines =
            [self.undefined_lines(Memory::L0a, &a, m), self.undefined_lines(Memory::L0b, &b, n)];
        for (side, scales) in mmad.scales().into_iter().flatten().enumerate() {
            let (start, count, band) = (scales.at.offset, [m, n][side], a.depth / MX_DEPTH * BLOCK);
            for (gap, origin) in self.gaps(scales.at, start..scales.end()) {
                let spoiled =
                    gap.map(|at| (at - start) / band * FRACTAL + (at - start) % BLOCK / 2);
                for line in spoiled.filter(|&line| line < count) {
                    lines[side].resize(count, None);
                    lines[side][line].get_or_insert(origin);
                }
            }
        }
        let [rows, mut cols] = lines;
        if let Start::Bias(bias) = mmad.start {
            let (table, bias) = (Address::new(Memory::BiasTable, 0), bias as usize);
            for (gap, origin) in self.gaps(table, bias..bias + n * SUM) {
                cols.resize(n, None);
                cols[(gap.start - bias) / SUM..(gap.end - bias).div_ceil(SUM)].fill(Some(origin));
            }
        }
        let strip = |index: usize| mmad.to as usize + index * mmad.strip_bytes();
        for (index, cols) in cols.chunks(FRACTAL).enumerate() {
            for (cols, origin) in runs(cols) {
                for row in 0..m {
                    self.spoil(
                        strip(index) + row * SUMS_LINE + cols.start * SUM,
                        cols.len() * SUM,
                        origin,
                    );
                }
            }
        }
        for (rows, origin) in runs(&rows) {
            for index in 0..n.div_ceil(FRACTAL) {
                self.spoil(strip(index) + rows.start * SUMS_LINE, rows.len() * SUMS_LINE, origin);
            }
        }
        m - rows.iter().rev().take_while(|row| row.is_some()).count()
    }

    /// The cube writes whole fractals, but only m × n of their sums mean anything.
    pub(super) fn padding_of_sums(&mut self, mmad: &Mmad) {
        let (at, m, n) = (mmad.sums().at, mmad.m as usize, mmad.n as usize);
        for first in (0..n).step_by(FRACTAL) {
            let strip = at.offset + first / FRACTAL * mmad.strip_bytes();
            for row in (strip..).step_by(SUMS_LINE).take(if n - first < FRACTAL { m } else { 0 }) {
                self.junk(at, row + (n - first) * SUM..row + SUMS_LINE);
            }
            self.junk(at, strip + m * SUMS_LINE..strip + mmad.strip_bytes());
        }
    }

    pub(super) fn sums(&mut self, fixpipe: &Fixpipe) {
        let (matrices, m, n) =
            (fixpipe.matrices(), fixpipe.m_size as usize, fixpipe.n_size as usize);
        let size = fixpipe.number.bytes(1);
        let place = |matrix: usize, row: usize, col: usize| {
            let piece = fixpipe.pieces().find(|piece| col < piece.first_col + piece.cols)?;
            let (col, [rows, groups, matrices]) = (col - piece.first_col, piece.target.axes);
            let group =
                piece.target.at.offset + matrix * matrices.step + col / piece.width * groups.step;
            Some(group + row * rows.step + col % piece.width * size)
        };
        for matrix in 0..matrices.count {
            for first in (0..n).step_by(FRACTAL) {
                let start = fixpipe.from as usize
                    + matrix * matrices.step
                    + first / FRACTAL * fixpipe.strip_bytes();
                for (gap, origin) in
                    self.gaps(Address::new(Memory::L0c, 0), start..start + m * SUMS_LINE)
                {
                    for sum in (gap.start - start) / SUM..(gap.end - start).div_ceil(SUM) {
                        let col = first + sum % FRACTAL;
                        if let Some(to) =
                            (col < n).then(|| place(matrix, sum / FRACTAL, col)).flatten()
                        {
                            self.spoil(to, size, origin);
                        }
                    }
                }
            }
            let Scale::Columns(scales) = fixpipe.scale else { continue };
            let (buffer, scales) = (Address::new(Memory::FixpipeBuffer, 0), scales as usize);
            for (gap, origin) in self.gaps(buffer, scales..scales + n * size_of::<u64>()) {
                for col in (gap.start - scales) / 8..(gap.end - scales).div_ceil(8) {
                    (0..m)
                        .filter_map(|row| place(matrix, row, col))
                        .for_each(|to| self.spoil(to, size, origin));
                }
            }
        }
    }
}
