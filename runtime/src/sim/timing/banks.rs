//! The cycles that a vector instruction loses where its operands meet in UB's banks.
//!
//! Consecutive blocks lie in 16 banks in turn, and each 64 KiB has banks of its own. The banks of one turn's place
//! are a group. In a cycle a group gives one block and takes one, and a bank does only one of the two.

use catlass_base::space::BLOCK;

use crate::sim::isa::{Lanes, Part, Vector};

const BANKS: usize = u16::BITS as usize;
const LAYER_BYTES: usize = 64 << 10;

/// The places of an operand's blocks in one repeat.
#[derive(Clone, Copy)]
struct Spread {
    lanes: Lanes,
    /// A bit for each place, if the repeat starts at the first.
    places: u16,
    /// The most blocks in one group.
    depth: usize,
}

impl Spread {
    fn of(lanes: Lanes, groups: usize) -> Self {
        let stride = lanes.block / BLOCK;
        let blocks = if stride == 0 { 1 } else { lanes.bytes().div_ceil(BLOCK) };
        let reached = groups >> (stride | groups).trailing_zeros();
        let places = (0..blocks).fold(0, |places, block| places | 1 << (block * stride % BANKS));
        Self { lanes, places, depth: blocks.div_ceil(reached) }
    }

    fn places_at(&self, instruction: usize, repeat: usize) -> u16 {
        self.places.rotate_left((self.lanes.start(instruction, repeat) / BLOCK % BANKS) as u32)
    }

    fn layer_at(&self, instruction: usize) -> usize {
        self.lanes.start(instruction, 0) / LAYER_BYTES
    }
}

/// For all of a run. Writes conflict in `groups` groups, which are fewer than 16 where banks share them.
pub(super) fn conflict_cycles(vector: &Vector, groups: usize) -> usize {
    if groups == 0 {
        return 0;
    }
    let of_part = |part: Part| {
        let to = Spread::of(vector.target(part.mask), groups);
        let [x, y, _] = vector.sources(part.mask).map(|it| it.map(|it| Spread::of(it, BANKS)));
        match (x, y) {
            (Some(x), Some(y)) if x.lanes != y.lanes => among_three([to, x, y], part),
            _ => (x.map_or(1, |x| x.depth).max(to.depth) - 1) * part.repeats * part.count,
        }
    };
    vector.parts().map(of_part).sum()
}

/// With two sources the banks have no idle cycle, so a repeat's write also meets the next repeat's reads.
fn among_three(operands @ [to, x, y]: [Spread; 3], part: Part) -> usize {
    let of_repeat = |instruction: usize, repeat: usize| {
        let meet = x.places_at(instruction, repeat) & y.places_at(instruction, repeat) != 0;
        let reads = if meet { x.depth + y.depth } else { x.depth.max(y.depth) };
        let blocks_write = |source: &Spread| {
            source.layer_at(instruction) == to.layer_at(instruction)
                && source.places_at(instruction, repeat + 1) & to.places_at(instruction, repeat)
                    != 0
        };
        reads
            .max(to.depth)
            .max(1 + usize::from(part.repeats > 1 && [x, y].iter().any(blocks_write)))
            - 1
    };
    // Operands that advance alike keep their distances, and any places come round after a turn of the banks.
    let period = |advance: fn(&Lanes) -> usize| {
        let drift = operands
            .iter()
            .fold(0, |bits, it| bits | advance(&it.lanes).wrapping_sub(advance(&to.lanes)));
        BANKS >> ((drift / BLOCK) | BANKS).trailing_zeros()
    };
    let sum = |count: usize, period: usize, of: &dyn Fn(usize) -> usize| -> usize {
        (0..period.min(count)).map(|first| (count - first).div_ceil(period) * of(first)).sum()
    };
    let changes_layer = operands.iter().any(|it| it.layer_at(0) != it.layer_at(part.count - 1));
    let repeats = period(|lanes| lanes.repeat);
    sum(
        part.count,
        if changes_layer { part.count } else { period(|lanes| lanes.step) },
        &|instruction| {
            sum(part.repeats, repeats, &|repeat| of_repeat(instruction, part.first + repeat))
        },
    )
}
