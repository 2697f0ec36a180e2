//! The loads out of L1 that do more than copy.

use bytemuck::cast;
use catlass_base::space::BLOCK;
use catlass_base::{FRACTAL, Layout};

use super::convert::{first, nibble};
use super::number;
use super::simd::{Fractal, Line, Simd};
use crate::sim::isa::{FRACTAL_BYTES, Load3d, Squares};

#[inline(always)]
fn lines(bytes: &[u8]) -> &[Line] {
    bytes.as_chunks().0
}

#[inline(always)]
fn fractal(bytes: &[u8]) -> &Fractal {
    lines(bytes).first_chunk().expect("buffers end in slack")
}

#[inline(always)]
fn store(target: &mut [u8], fractal: Fractal) {
    target[..FRACTAL_BYTES].copy_from_slice(fractal.as_flattened());
}

pub(super) fn squares(simd: impl Simd, target: &mut [u8], l1: &[u8], squares: &Squares) {
    let Squares { bits, to_step, from_step, .. } = *squares;
    simd.enter(
        #[inline(always)]
        || {
            squares.first.for_each(
                #[inline(always)]
                |to, from| {
                    let source = &l1[from..];
                    match bits {
                        16 => store(&mut target[to..], simd.transpose_halves(fractal(source))),
                        8 => {
                            for half in 0..2 {
                                let turned = transpose_bytes(simd, lines(source), half);
                                store(&mut target[to + half * to_step..], turned);
                            }
                        }
                        4 => {
                            for quarter in 0..4 {
                                let turned = transpose_nibbles(lines(source), quarter);
                                store(&mut target[to + quarter * to_step..], turned);
                            }
                        }
                        _ => {
                            for side in 0..2 {
                                // Each line of the source's fractal becomes half a line in both.
                                let turned =
                                    simd.transpose_words(fractal(&source[side * from_step..]));
                                for (index, line) in turned.iter().enumerate() {
                                    let at =
                                        to + index % 2 * to_step + (8 * side + index / 2) * BLOCK;
                                    target[at..][..BLOCK].copy_from_slice(line);
                                }
                            }
                        }
                    }
                },
            );
        },
    );
}

/// Transposes the left or right half of 32 lines of bytes.
#[inline(always)]
fn transpose_bytes(simd: impl Simd, lines: &[Line], half: usize) -> Fractal {
    let mut pairs = [[0_u16; FRACTAL]; FRACTAL];
    for (pairs, [even, odd]) in pairs.iter_mut().zip(lines[..2 * FRACTAL].as_chunks().0) {
        let [even, odd] = [even, odd].map(|line| &line.as_chunks::<FRACTAL>().0[half]);
        for (col, pair) in pairs.iter_mut().enumerate() {
            *pair = u16::from_le_bytes([even[col], odd[col]]);
        }
    }
    simd.transpose_halves(&cast(pairs))
}

/// Transposes one quarter of 64 lines of 4-bit elements.
#[inline(never)]
fn transpose_nibbles(lines: &[Line], quarter: usize) -> Fractal {
    std::array::from_fn(|col| {
        let at = |line: usize| nibble(&lines[line], quarter * FRACTAL + col).cast_unsigned() & 0xf;
        std::array::from_fn(|byte| at(2 * byte) | (at(2 * byte + 1) << 4))
    })
}

/// An image in L1 to its patches.
pub(super) fn patches(target: &mut [u8], l1: &[u8], load: &Load3d, l0a: Layout) {
    let (padding, bits): (Line, _) = (cast([load.pad_value; 8]), load.number.bits());
    load.for_each_block(l0a, |source, place| {
        let line = source.map_or(&padding, |offset| first(&l1[offset..]));
        if !load.transposes() {
            return target[place.first..][..BLOCK].copy_from_slice(line);
        }
        for element in 0..load.number.per_block() {
            number::set(
                &mut target[place.of(element)..],
                bits,
                0,
                number::get(line, bits, element),
            );
        }
    });
}
