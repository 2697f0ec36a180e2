//! Which lanes of a vector instruction's target are undefined.

use catlass_base::space::BLOCK;

use super::Tracer;
use super::shadow::Origin;
use crate::sim::isa::{
    Address, Group, Lanes, Memory, Operation, Part, Pattern, Vector, first_lanes, set_lanes,
};
use crate::sim::values::convert::first;
use crate::sim::values::vector::{choices, for_each_repeat};

const UB: Address = Address::new(Memory::Ub, 0);

/// Some lanes that are undefined, and the origin of the first.
#[derive(Clone, Copy, Default)]
struct Missing(u128, Option<Origin>);

impl Missing {
    fn among(self, lanes: u128) -> Self {
        Self(self.0 & lanes, self.1.filter(|_| self.0 & lanes != 0))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0, self.1.or(other.1))
    }

    /// Each lane becomes these lanes.
    fn moved(self, to: impl Fn(usize) -> u128) -> Self {
        Self(set_lanes(self.0).fold(0, |all, lane| all | to(lane)), self.1)
    }
}

impl Tracer<'_> {
    pub(super) fn vector(&mut self, vector: &Vector, ub: &[u8]) {
        match vector.operation {
            Operation::Gather { .. } | Operation::Gatherb { .. } => self.gather(vector, ub),
            Operation::GatherMask(pattern) => self.compact(vector, ub, pattern),
            _ => vector.parts().for_each(|part| self.by_lanes(vector, ub, part)),
        }
    }

    fn by_lanes(&mut self, vector: &Vector, ub: &[u8], part: Part) {
        let (to, sources) = (vector.target(part.mask), vector.sources(part.mask));
        let block = vector.number.per_block();
        for_each_repeat(part, |instruction, repeat| {
            let [x, y, bits] = sources.map(|lanes| {
                lanes.map_or_else(Missing::default, |it| {
                    self.missing(&it, it.start(instruction, repeat))
                })
            });
            let missing = match (vector.operation, sources[2]) {
                (_, Some(lanes)) => {
                    let takes_x = choices(ub, lanes.start(instruction, repeat));
                    bits.or(x.among(takes_x)).or(y.among(!takes_x))
                }
                (Operation::Reduce(_, Group::Pair), _) => x.moved(|lane| 1 << (lane / 2)),
                (Operation::Reduce(_, Group::Block), _) => x.moved(|lane| 1 << (lane / block)),
                (Operation::Reduce(_, Group::Repeat(_)), _) => x.moved(|_| to.mask),
                (Operation::Brcb, _) => x.moved(|lane| first_lanes(block) << (lane * block)),
                _ => x.or(y),
            };
            self.spoil_lanes(&to, to.start(instruction, repeat), missing);
        });
    }

    fn missing(&mut self, lanes: &Lanes, start: usize) -> Missing {
        let (mut missing, bytes) = (Missing::default(), lanes.bytes());
        let run = if lanes.block == BLOCK { bytes } else { BLOCK };
        for before in (0..bytes).step_by(run) {
            let from = start + lanes.place(before);
            for (gap, origin) in self.gaps(UB, from..from + run.min(bytes - before)) {
                let [low, high] = [gap.start, gap.end].map(|at| 8 * (before + at - from));
                let mut own =
                    first_lanes(high.div_ceil(lanes.bits)) & !first_lanes(low / lanes.bits);
                for byte in gap.filter(|_| lanes.bits == 1) {
                    let defined = self.shadow.partial_bytes.get(&byte).copied().unwrap_or(0);
                    own &= !(u128::from(defined) << (8 * (before + byte - from)));
                }
                missing = missing.or(Missing(own, Some(origin)).among(lanes.mask));
            }
        }
        missing
    }

    fn spoil_lanes(&mut self, to: &Lanes, start: usize, Missing(mask, origin): Missing) {
        let Some(origin) = origin else { return };
        if to.bits == 1 {
            for (index, missing) in
                mask.to_le_bytes().into_iter().enumerate().filter(|(_, it)| *it != 0)
            {
                self.shadow.partial_bytes.insert(start + index, !missing);
            }
        }
        to.with_mask(mask).for_each_run(|first, bytes, blocks| {
            for byte in (first..).step_by(BLOCK).take(blocks) {
                self.spoil(start + to.place(byte), bytes, origin);
            }
        });
    }

    fn first_origin(&mut self, start: usize, bytes: usize) -> Option<Origin> {
        self.gaps(UB, start..start + bytes).first().map(|(_, origin)| *origin)
    }

    fn gather(&mut self, vector: &Vector, ub: &[u8]) {
        vector.for_each_gathered(|offset, to, size| {
            if let Some(origin) = self.first_origin(offset, size_of::<u32>()) {
                return self.spoil(to, size, origin);
            }
            if let Some(from) =
                vector.gathered_from(u32::from_le_bytes(*first(&ub[offset..])), size)
            {
                for (gap, origin) in self.gaps(UB, from..from + size) {
                    self.spoil(to + gap.start - from, gap.len(), origin);
                }
            }
        });
    }

    fn compact(&mut self, vector: &Vector, ub: &[u8], pattern: Pattern) {
        let (size, (moves, _)) = (vector.number.bytes(1), vector.kept(ub, pattern));
        let mut unsure = None;
        for part in vector.parts() {
            let [_, _, Some(bits)] = vector.sources(part.mask) else { continue };
            for_each_repeat(part, |instruction, repeat| {
                unsure = unsure.or(self.missing(&bits, bits.start(instruction, repeat)).1);
            });
        }
        for &[from, to] in &moves {
            if let Some(origin) = unsure.or_else(|| self.first_origin(from, size)) {
                self.spoil(to, size, origin);
            }
        }
        // The rest of the room that the pattern could have filled.
        let (target, mut room) = (vector.to.offset as usize, 0);
        for part in vector.parts() {
            room += part.repeats * vector.target(part.mask).bytes();
        }
        if vector.count == 1 {
            self.junk(UB, target + moves.len() * size..target + room);
        }
    }
}
