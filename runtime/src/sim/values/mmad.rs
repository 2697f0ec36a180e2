//! The cube's multiplication. Each sum is a chain of fused multiply-adds in k order, however the
//! work is blocked, so every host gives the same bits.

use std::cell::RefCell;

use bytemuck::cast_slice_mut;
use catlass_base::{FRACTAL, Space};

use super::operand::{Fractals, Part, Word};
use super::panel::{Band, DEPTH, PANEL, Panel, Row};
use super::simd::{Floats, Simd};
use super::staging::Staging;
use crate::sim::view::Local;

thread_local! {
    static WIDENED: RefCell<(Vec<Row>, Vec<Band>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

/// Starts every row of the accumulators at the bias.
pub(super) fn spread_bias(l0c: &mut [u8], to: &Local, bias: &[u8]) {
    let strips = l0c[to.offset as usize..].chunks_exact_mut(to.pitch as usize);
    for (strip, bias) in strips.zip(bias.as_chunks::<64>().0).take(to.strips()) {
        strip.as_chunks_mut().0.fill(*bias);
    }
}

/// L0, and the multiplications that have been issued onto one block of accumulators but not yet done.
/// Doing shallow ones together loads and stores each sum once.
pub(super) struct Cube<'a> {
    l0a: &'a mut [u8],
    l0b: &'a mut [u8],
    l0c: &'a mut [u8],
    /// The accumulators, and whether they start from what they hold.
    target: Option<(Local, bool)>,
    factors: Vec<[Local; 2]>,
    hf32_bits: u32,
}

impl<'a> Cube<'a> {
    pub fn new([l0a, l0b, l0c]: [&'a mut [u8]; 3], hf32_bits: u32) -> Self {
        Self { l0a, l0b, l0c, target: None, factors: Vec::new(), hf32_bits }
    }

    pub fn multiply(
        &mut self,
        simd: impl Simd,
        to: &Local,
        factors: [Local; 2],
        accumulate: bool,
        l1: &mut Staging,
    ) {
        let [a, _] = factors;
        let words = |a: &Local| Word::of(simd, a.dtype).count(a);
        let depth: usize = self.factors.iter().map(|[a, _]| words(a)).sum();
        let ends_whole = |[last, _]: &[Local; 2]| {
            last.dtype == a.dtype && last.cols().is_multiple_of(a.dtype.per_block())
        };
        let continues = accumulate
            && self.target.is_some_and(|(sums, _)| sums == *to)
            && self.factors.last().is_some_and(ends_whole)
            && depth + words(&a) <= DEPTH;
        if !continues {
            self.sums(simd, l1);
            self.target = Some((*to, accumulate));
        }
        self.factors.push(factors);
    }

    /// L0A or L0B, once nothing needs the old contents of `to`.
    pub fn operand_buffer(&mut self, simd: impl Simd, to: &Local, l1: &mut Staging) -> &mut [u8] {
        let (side, bytes) = (usize::from(to.space == Space::L0b), to.footprint());
        if self.factors.iter().any(|factors| factors[side].footprint().overlap(&bytes).is_some()) {
            self.sums(simd, l1);
        }
        if side == 0 { self.l0a } else { self.l0b }
    }

    /// L0C, with every multiplication done.
    pub fn sums(&mut self, simd: impl Simd, l1: &mut Staging) -> &mut [u8] {
        if let Some((to, accumulate)) = self.target.take() {
            WIDENED
                .with_borrow_mut(|(rows, panel)| self.run(simd, &to, accumulate, rows, panel, l1));
            self.factors.clear();
        }
        self.l0c
    }

    fn run<S: Simd>(
        &mut self,
        simd: S,
        to: &Local,
        accumulate: bool,
        rows: &mut Vec<Row>,
        panel: &mut Vec<Band>,
        l1: &mut Staging,
    ) {
        let sums: &mut [Floats] = cast_slice_mut(&mut self.l0c[to.offset as usize..]);
        let (m, bands, strip) = (to.rows(), to.strips(), to.pitch as usize / size_of::<Floats>());
        let word = Word::of(simd, self.factors[0][0].dtype);
        let k: usize = self.factors.iter().map(|[a, _]| word.count(a)).sum();
        rows.resize(rows.len().max(strip), Row([0.0; _]));
        panel.resize(PANEL, Band([[0.0; FRACTAL]; DEPTH]));

        // Several factors are one step deep in all, so only a single one ever has `k0` above zero.
        for k0 in (0..k).step_by(DEPTH) {
            let depth = DEPTH.min(k - k0);
            let parts = self.factors.iter().scan(0, |at, [a, b]| {
                let part = Part { from: k0, to: *at, depth: word.count(a).min(depth) };
                *at += part.depth;
                Some((a, b, part))
            });
            for (a, _, part) in parts.clone() {
                Fractals::new(self.l0a, a, self.hf32_bits).widen_rows(simd, &mut rows[..m], part);
            }
            let mut band = 0;
            while band < bands {
                // Four bands run better as two and two than as three and one.
                let left = bands - band;
                let width = S::BLOCK[1].min(if left == 4 { 2 } else { left });
                for (_, b, part) in parts.clone() {
                    Fractals::new(self.l0b, b, self.hf32_bits).widen_bands(
                        simd,
                        &mut panel[..width],
                        band,
                        part,
                    );
                }
                let (accumulate, sums) = (accumulate || k0 > 0, &mut sums[band * strip..]);
                let block =
                    Panel { rows, m, bands: &panel[..width], depth, sums, strip, accumulate };
                block.multiply(simd, word, l1);
                band += width;
            }
        }
    }
}
