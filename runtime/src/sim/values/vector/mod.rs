//! The vector unit. Each repeat loads its sources into registers, computes, and stores under the mask.

mod arithmetic;
mod reorder;

use catlass_base::space::BLOCK;

pub(super) use self::reorder::transpose;
use super::simd::Simd;
use super::{Complaint, CoreValues, Grievance, number};
use crate::sim::isa::{
    Group, Instruction, Lanes, Operation, Part, REPEAT_BYTES, Results, Rounding, Use, Vector,
};

/// One repeat of an operand.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Register(pub [u8; REPEAT_BYTES]);

impl Register {
    const ZERO: Self = Self([0; _]);

    /// Loads the blocks up to the last that the mask has an element in.
    #[inline(always)]
    fn load(&mut self, ub: &[u8], lanes: &Lanes, start: usize) {
        if lanes.block == BLOCK {
            return self.0.copy_from_slice(&ub[start..][..REPEAT_BYTES]);
        }
        let blocks =
            self.0.as_chunks_mut::<BLOCK>().0.iter_mut().take(lanes.bytes().div_ceil(BLOCK));
        for (index, block) in blocks.enumerate() {
            block.copy_from_slice(&ub[start + index * lanes.block..][..BLOCK]);
        }
    }

    #[inline(always)]
    fn store(&self, ub: &mut [u8], lanes: &Lanes, start: usize) {
        if lanes.is_one_run() && lanes.bytes() == REPEAT_BYTES {
            ub[start..][..REPEAT_BYTES].copy_from_slice(&self.0);
        } else {
            self.store_masked(ub, lanes, start);
        }
    }

    #[inline(never)]
    fn store_masked(&self, ub: &mut [u8], lanes: &Lanes, start: usize) {
        lanes.for_each_run(|first, bytes, blocks| {
            for byte in (first..).step_by(BLOCK).take(blocks) {
                ub[start + lanes.place(byte)..][..bytes].copy_from_slice(&self.0[byte..][..bytes]);
            }
        });
    }

    /// A scalar in every lane.
    fn splat(bits: usize, scalar: u32) -> Self {
        let word = if bits == 16 { (scalar & 0xffff) * 0x1_0001 } else { scalar };
        Self(bytemuck::cast([word; REPEAT_BYTES / 4]))
    }
}

/// The bits that a selection has for one repeat.
pub(super) fn choices(ub: &[u8], start: usize) -> u128 {
    u128::from_le_bytes(*super::convert::first(&ub[start..]))
}

/// Gives `visit` each repeat of a part, by its instruction in the run and its own index.
#[inline(always)]
pub(super) fn for_each_repeat(part: Part, mut visit: impl FnMut(usize, usize)) {
    for instruction in 0..part.count {
        for repeat in part.first..part.first + part.repeats {
            visit(instruction, repeat);
        }
    }
}

pub(super) fn compute(
    simd: impl Simd,
    ub: &mut [u8],
    vector: &Vector,
    instruction: &Instruction,
    values: &mut CoreValues,
) {
    match vector.operation {
        Operation::Gather { .. } | Operation::Gatherb { .. } => {
            let (Instruction { site, pipe, .. }, stray) =
                (*instruction, reorder::gather(ub, vector));
            let about = stray.map(|(offset, table)| Grievance::Offset { offset, table });
            values.complaints.extend(about.map(|about| Complaint { site, pipe, about }));
        }
        Operation::GatherMask(pattern) => values.gathered = reorder::compact(ub, vector, pattern),
        _ => {
            let mut total = -0.0;
            vector.parts().for_each(|part| through_registers(simd, ub, vector, part, &mut total));
        }
    }
}

/// Adds the first lane of `result` to `total`, rounds that, and puts it back in the lane.
#[inline(never)]
fn add_to_total(vector: &Vector, result: &mut Register, total: &mut f64) {
    let (number, bits) = (vector.number, vector.number.bits());
    let sum = *total + number::decode(number, number::get(&result.0, bits, 0));
    let rounded = number::encode(number, sum, Rounding::Rint, vector.saturates);
    number::set(&mut result.0, bits, 0, rounded);
    *total = number::decode(number, rounded);
}

fn through_registers(simd: impl Simd, ub: &mut [u8], vector: &Vector, part: Part, total: &mut f64) {
    let (to, [x_lanes, y_lanes, bit_lanes]) = (vector.target(part.mask), vector.sources(part.mask));
    let (number, count) = (vector.number, 128 - part.mask.leading_zeros() as usize);
    let [mut result, mut x] = [Register::ZERO; 2];
    let mut y = Register::splat(number.bits(), vector.scalar);
    simd.enter(
        #[inline(always)]
        || {
            for_each_repeat(
                part,
                #[inline(always)]
                |instruction, repeat| {
                    let start = |lanes: &Lanes| lanes.start(instruction, repeat);
                    if let Some(lanes) = &x_lanes {
                        x.load(ub, lanes, start(lanes));
                    }
                    if let Some(lanes) = &y_lanes {
                        y.load(ub, lanes, start(lanes));
                    }
                    if to.usage == Use::Update {
                        result.load(ub, &to, start(&to));
                    }
                    let registers = (&mut result, &x, &y);
                    match vector.operation {
                        Operation::Math(math) => {
                            arithmetic::math(simd, vector, math, count, registers)
                        }
                        Operation::Cast(target, rounding) => {
                            arithmetic::cast(simd, vector, (target, rounding), count, registers);
                        }
                        Operation::Compare(relation) | Operation::CompareScalar(relation) => {
                            arithmetic::compare(simd, vector, relation, registers);
                        }
                        Operation::Select { .. } => {
                            let bits = bit_lanes.map_or(0, |lanes| choices(ub, start(&lanes)));
                            select(number.bits(), bits, registers);
                        }
                        Operation::Reduce(fold, group) => {
                            arithmetic::reduce(simd, vector, (fold, group), part.mask, registers);
                            if group == Group::Repeat(Results::Running) {
                                add_to_total(vector, &mut result, total);
                            }
                        }
                        Operation::Brcb => broadcast(number.bits(), &mut result, &x),
                        Operation::Gather { .. }
                        | Operation::Gatherb { .. }
                        | Operation::GatherMask(_) => {
                            unreachable!("a gather does not pass through registers")
                        }
                    }
                    result.store(ub, &to, start(&to));
                },
            );
        },
    );
}

/// A result, and the sources `x` and `y`. Without a source `y`, that has the scalar.
type Registers<'a> = (&'a mut Register, &'a Register, &'a Register);

#[inline(always)]
fn select(bits: usize, choices: u128, (result, x, y): Registers) {
    #[inline(always)]
    fn lanes<const SIZE: usize>(choices: u128, (result, x, y): Registers) {
        let (x, y) = (x.0.as_chunks::<SIZE>().0, y.0.as_chunks::<SIZE>().0);
        let choices = choices.to_le_bytes();
        for (lane, result) in result.0.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
            *result = if choices[lane / 8] >> (lane % 8) & 1 == 1 { x[lane] } else { y[lane] };
        }
    }
    if bits == 16 {
        lanes::<2>(choices, (result, x, y))
    } else {
        lanes::<4>(choices, (result, x, y))
    }
}

#[inline(never)]
fn broadcast(bits: usize, result: &mut Register, x: &Register) {
    for (index, block) in result.0.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        let filled = Register::splat(bits, number::get(&x.0, bits, index) as u32);
        block.copy_from_slice(&filled.0[..BLOCK]);
    }
}
