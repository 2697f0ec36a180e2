//! Microscaling: the scales of a multiplication's operand, applied as it is widened.

use catlass_base::FRACTAL;
use catlass_base::space::{BLOCK, MX_BLOCK, MX_DEPTH};

use super::operand::Part;
use super::panel::{Band, Row};
use crate::sim::e8m0;

/// A copy of an operand's scales, since L0A_MX and L0B_MX may be loaded again before it is multiplied.
///
/// A scale is a power of two, so it changes no digit. An element that it takes past the range of f32 becomes
/// infinite, which the MX specification leaves open.
#[derive(Clone)]
pub(super) struct Scales {
    bytes: Vec<u8>,
    /// The bytes of each band of 16 lines.
    band: usize,
}

impl Scales {
    pub fn new(bytes: &[u8], depth: usize) -> Self {
        Self { bytes: bytes.to_vec(), band: depth / MX_DEPTH * BLOCK }
    }

    fn at(&self, line: usize, k: usize) -> f32 {
        let block = line / FRACTAL * self.band + k / MX_DEPTH * BLOCK;
        e8m0::from_bits(self.bytes[block + line % FRACTAL * 2 + k / MX_BLOCK % 2]).to_f32()
    }

    pub fn apply_to_rows(&self, rows: &mut [Row], part: Part) {
        for (line, Row(row)) in rows.iter_mut().enumerate() {
            let blocks = row[part.to..][..part.depth].chunks_mut(MX_BLOCK);
            for (k, block) in (part.from..).step_by(MX_BLOCK).zip(blocks) {
                let scale = self.at(line, k);
                block.iter_mut().for_each(|value| *value *= scale);
            }
        }
    }

    pub fn apply_to_bands(&self, bands: &mut [Band], first: usize, part: Part) {
        for (band, Band(rows)) in (first..).zip(bands) {
            let blocks = rows[part.to..][..part.depth].chunks_mut(MX_BLOCK);
            for (k, block) in (part.from..).step_by(MX_BLOCK).zip(blocks) {
                let scales: [f32; FRACTAL] =
                    std::array::from_fn(|line| self.at(band * FRACTAL + line, k));
                for row in block {
                    row.iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
                }
            }
        }
    }
}
