//! The vector instructions that move elements to other lanes.

use catlass_base::FRACTAL;
use catlass_base::space::BLOCK;

use super::{choices, for_each_repeat};
use crate::sim::isa::{Operation, Pattern, Transpose, Vector, set_lanes};
use crate::sim::values::convert::first;
use crate::sim::values::simd::{Fractal, Simd};

pub(in crate::sim::values) fn transpose(simd: impl Simd, ub: &mut [u8], transpose: &Transpose) {
    let repeats = transpose.repeats();
    simd.enter(
        #[inline(always)]
        || {
            repeats.for_each(
                #[inline(always)]
                |to, from| {
                    let mut lines: Fractal = [[0; BLOCK]; FRACTAL];
                    for (line, offset) in lines.iter_mut().zip(transpose.from) {
                        *line = *first(&ub[offset as usize + from..]);
                    }
                    let turned = match transpose.number.bits() {
                        16 => simd.transpose_halves(&lines),
                        32 => simd.transpose_words(&lines),
                        _ => transpose_bytes(&lines),
                    };
                    for (line, offset) in turned.iter().zip(transpose.to) {
                        let target = &mut ub[offset as usize + to..][..repeats.bytes];
                        target.copy_from_slice(&line[..repeats.bytes]);
                    }
                },
            );
        },
    );
}

/// Transposes the first sixteen bytes of each line.
#[inline(never)]
fn transpose_bytes(lines: &Fractal) -> Fractal {
    std::array::from_fn(|col| std::array::from_fn(|row| lines[row % FRACTAL][col]))
}

impl Vector {
    /// Visits each item of a gather: where its offset lies, where it goes, and its size.
    pub(in crate::sim::values) fn for_each_gathered(
        &self,
        mut visit: impl FnMut(usize, usize, usize),
    ) {
        let by_blocks = matches!(self.operation, Operation::Gatherb { .. });
        let size = if by_blocks { BLOCK } else { self.number.bytes(1) };
        for part in self.parts() {
            let (to, [Some(offsets), ..]) = (self.target(part.mask), self.sources(part.mask))
            else {
                continue;
            };
            for_each_repeat(part, |instruction, repeat| {
                for item in set_lanes(offsets.mask) {
                    let offset = offsets.start(instruction, repeat) + item * size_of::<u32>();
                    visit(offset, to.start(instruction, repeat) + to.place(item * size), size);
                }
            });
        }
    }

    /// Where an offset of a gather points, if that is an item of its table.
    pub(in crate::sim::values) fn gathered_from(&self, offset: u32, size: usize) -> Option<usize> {
        let (table, offset) = (self.table()?, offset as usize);
        (offset + size <= table.bytes && offset.is_multiple_of(size))
            .then(|| table.at.offset + offset)
    }

    /// The elements that a `GatherMask` keeps: for each, its offset and its place in the target.
    /// Also gives the count of the last instruction of the run.
    pub(in crate::sim::values) fn kept(
        &self,
        ub: &[u8],
        pattern: Pattern,
    ) -> (Vec<[usize; 2]>, usize) {
        let (size, mut moves, mut count) = (self.number.bytes(1), Vec::new(), 0);
        for instruction in 0..self.count as usize {
            count = 0;
            for part in self.parts() {
                let [Some(x), _, bits] = self.sources(part.mask) else { continue };
                let target = self.target(part.mask).start(instruction, 0);
                for repeat in part.first..part.first + part.repeats {
                    let keeps = bits
                        .map_or(pattern.most(), |it| choices(ub, it.start(instruction, repeat)));
                    for lane in set_lanes(keeps & part.mask) {
                        let from = x.start(instruction, repeat) + x.place(lane * size);
                        moves.push([from, target + count * size]);
                        count += 1;
                    }
                }
            }
        }
        (moves, count)
    }
}

/// Gives the first offset that is no item of the table, and the table's size.
pub(super) fn gather(ub: &mut [u8], vector: &Vector) -> Option<(u32, usize)> {
    let mut stray = None;
    vector.for_each_gathered(|offset, to, size| {
        let offset = u32::from_le_bytes(*first(&ub[offset..]));
        match vector.gathered_from(offset, size) {
            Some(from) => ub.copy_within(from..from + size, to),
            None => stray = stray.or(Some(offset)),
        }
    });
    stray.zip(vector.table().map(|table| table.bytes))
}

/// Gives the number of elements kept.
pub(super) fn compact(ub: &mut [u8], vector: &Vector, pattern: Pattern) -> u64 {
    let (size, (moves, count)) = (vector.number.bytes(1), vector.kept(ub, pattern));
    moves.into_iter().for_each(|[from, to]| ub.copy_within(from..from + size, to));
    count as u64
}
