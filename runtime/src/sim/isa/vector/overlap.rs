//! The vendor's rule on a vector instruction whose target and source share bytes.

use std::collections::HashSet;

use catlass_base::space::BLOCK;

use super::{Lanes, Operation, Part, Vector};
use crate::sim::isa::{Math, rule};

impl Lanes {
    /// From the first byte that a part touches to the last.
    #[inline(always)]
    fn span(&self, part: Part) -> [usize; 2] {
        let last = self.start(part.count - 1, part.first + part.repeats - 1);
        [self.offset, last + self.place(self.bytes().next_multiple_of(BLOCK) - 1) + 1]
    }

    /// The blocks of one repeat that the mask has elements in.
    fn blocks(&self, instruction: usize, repeat: usize) -> Vec<usize> {
        let (start, mut found) = (self.start(instruction, repeat), Vec::new());
        self.for_each_run(|byte, bytes, alike| {
            let blocks = byte / BLOCK..(byte + bytes).div_ceil(BLOCK) + alike - 1;
            found.extend(blocks.map(|block| (start + block * self.block) / BLOCK));
        });
        found.dedup();
        found
    }

    /// Whether no two repeats of an instruction share a block.
    #[inline(always)]
    fn repeats_are_apart(&self, part: Part) -> bool {
        part.repeats == 1 || self.repeat > self.place(self.bytes() - 1)
    }
}

impl Vector {
    /// In one repeat, a source and the target are the same blocks or share none; and no repeat reads
    /// what an earlier one wrote. Some arithmetic may accumulate through `y`.
    #[inline]
    pub(super) fn overlap_rule(&self) -> Result<(), String> {
        use Math::{Add, AddRelu, Max, Min, Mul, Sub, SubRelu};
        // These write packed results behind what they have read, so they may work in place.
        use Operation::{Compare, CompareScalar, GatherMask, Reduce};
        if matches!(self.operation, Compare(_) | CompareScalar(_) | Reduce(..) | GatherMask(_)) {
            return Ok(());
        }
        let accumulates = self.y.repeat_stride == 0
            && matches!(
                self.operation,
                Operation::Math(Add | Sub | Mul | Max | Min | AddRelu | SubRelu)
            );
        for part in self.parts() {
            let (to, [x, y, _]) = (self.target(part.mask), self.sources(part.mask));
            for (source, may_accumulate) in [(x, false), (y, accumulates)] {
                let Some(source) = source else { continue };
                let ([start, end], [source_start, source_end]) = (to.span(part), source.span(part));
                let shape = |it: &Lanes| (it.offset, it.block, it.repeat, it.step, it.bits);
                let is_in_place = shape(&to) == shape(&source) && to.repeats_are_apart(part);
                if start < source_end && source_start < end && !is_in_place {
                    by_blocks(&to, &source, part, may_accumulate)?;
                }
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn by_blocks(to: &Lanes, source: &Lanes, part: Part, may_accumulate: bool) -> Result<(), String> {
    // Most operands that interleave, such as the halves of rows, still share no byte.
    let footprints = |lanes: &Lanes| {
        let mut all = Vec::new();
        lanes.accesses(part, |access| all.extend(access.footprints()));
        all
    };
    let (written, read) = (footprints(to), footprints(source));
    if written.iter().all(|ours| read.iter().all(|theirs| ours.overlap(theirs).is_none())) {
        return Ok(());
    }
    for instruction in 0..part.count {
        let mut earlier = HashSet::new();
        for repeat in part.first..part.first + part.repeats {
            let [written, read] = [to, source].map(|lanes| lanes.blocks(instruction, repeat));
            // A cast may narrow in place.
            let narrows = to.bits < source.bits && read.starts_with(&written);
            rule!(
                written == read || narrows || !read.iter().any(|block| written.contains(block)),
                "in a repeat, a source and the target must be the same bytes or share none"
            );
            rule!(
                may_accumulate || !read.iter().any(|block| earlier.contains(block)),
                "repeat {repeat} reads what an earlier repeat has written"
            );
            earlier.extend(written);
        }
    }
    Ok(())
}
