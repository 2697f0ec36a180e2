//! The cube's multiplication. Each sum is a chain of fused multiply-adds in k order, however the
//! work is blocked, so every host gives the same bits.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::cast_slice_mut;
use catlass_base::FRACTAL;

use super::forwarding::View;
use super::operand::{Fractals, Part, Word};
use super::panel::{Band, DEPTH, PANEL, Panel, Row};
use super::scales::Scales;
use super::simd::{Floats, Fractal, Simd};
use super::staging::{Staging, overlap};
use super::stripe::Stripe;
use crate::sim::isa::{Access, Memory, Mmad, Start, Tiles};

thread_local! {
    static WIDENED: RefCell<(Vec<Row>, Vec<Band>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

/// Starts every row of the accumulators at the bias.
pub(super) fn spread_bias(l0c: &mut [u8], mmad: &Mmad, bias: &[u8]) {
    let strips = l0c[mmad.to as usize..].chunks_exact_mut(mmad.strip_bytes());
    for (strip, bias) in strips.zip(bias.as_chunks::<64>().0).take(mmad.fractals()[1]) {
        strip.as_chunks_mut().0.fill(*bias);
    }
}

/// A block of accumulators in L0C.
#[derive(Clone, Copy, PartialEq)]
struct Sums {
    offset: usize,
    rows: usize,
    bands: usize,
    /// The lines from one band of 16 columns to the next.
    strip: usize,
}

impl Sums {
    fn lines(self, l0c: &mut [u8]) -> &mut [Floats] {
        cast_slice_mut(&mut l0c[self.offset..])
    }

    /// The accumulators, as integers.
    fn integers(self, l0c: &mut [u8]) -> impl Iterator<Item = &mut [i32]> {
        let strips = self.lines(l0c).chunks_mut(self.strip).take(self.bands);
        strips.map(move |strip| cast_slice_mut(&mut strip[..self.rows]))
    }
}

/// A or B of one multiplication.
#[derive(Clone)]
pub(super) struct Factor<'a> {
    tiles: Tiles,
    /// Where it is in global memory, if it has not been loaded.
    view: Option<View<'a>>,
    /// The bytes of L0 that the multiplication reads.
    pub in_l0: Range<usize>,
    pub scales: Option<Scales>,
}

impl<'a> Factor<'a> {
    pub fn new(tiles: Tiles, [bands, strips]: [usize; 2], view: Option<View<'a>>) -> Self {
        let Tiles { offset, steps, .. } = tiles;
        let end = offset + (bands - 1) * steps[0] + (strips - 1) * steps[1] + size_of::<Fractal>();
        Self { tiles, view, in_l0: if view.is_some() { 0..0 } else { offset..end }, scales: None }
    }

    /// What some lines have of the operand's matrix in global memory, in a range of k. Both may reach past it.
    fn stripes(&self, lines: Range<usize>, depths: Range<usize>) -> impl Iterator<Item = Stripe> {
        let bytes = move |count| self.tiles.dtype.bytes(count);
        self.view.into_iter().flat_map(move |View { bytes: matrix, pitch, is_turned }| {
            let [rows, columns] =
                if is_turned { [&depths, &lines] } else { [&lines, &depths] }.map(Clone::clone);
            let offsets = (bytes(columns.start)..bytes(columns.end)).step_by(Stripe::PIECE);
            offsets.map(move |offset| {
                Stripe::down(matrix, rows.start * pitch + offset, pitch, rows.len())
            })
        })
    }

    fn fractals(&'a self, l0: &'a [u8], hf32_bits: u32) -> Fractals<'a> {
        Fractals::new(l0, &self.tiles, self.view, hf32_bits)
    }
}

/// L0, and the multiplications that have been issued onto one block of accumulators but not yet done.
/// Doing shallow ones together loads and stores each sum once.
pub(super) struct Cube<'a> {
    l0a: &'a mut [u8],
    l0b: &'a mut [u8],
    l0c: &'a mut [u8],
    /// The accumulators, and whether they start from what they hold.
    target: Option<(Sums, bool)>,
    factors: Vec<[Factor<'a>; 2]>,
    ahead: Vec<Stripe>,
    hf32_bits: u32,
}

impl<'a> Cube<'a> {
    pub fn new([l0a, l0b, l0c]: [&'a mut [u8]; 3], hf32_bits: u32) -> Self {
        Self { l0a, l0b, l0c, target: None, factors: Vec::new(), ahead: Vec::new(), hf32_bits }
    }

    /// Multiplies the first `rows` rows.
    pub fn multiply(
        &mut self,
        simd: impl Simd,
        mmad: &Mmad,
        factors: [Factor<'a>; 2],
        rows: usize,
        l1: &mut Staging,
    ) {
        let (a, [m, bands, _]) = (factors[0].tiles, mmad.fractals());
        let to = Sums { offset: mmad.to as usize, rows, bands, strip: m * FRACTAL };
        let words = |a: &Tiles| Word::of(simd, a.dtype).count(a);
        let depth: usize = self.factors.iter().map(|[a, _]| words(&a.tiles)).sum();
        let ends_whole = |[Factor { tiles: last, .. }, _]: &[Factor; 2]| {
            last.dtype == a.dtype && last.depth.is_multiple_of(a.dtype.per_block())
        };
        let accumulate = mmad.start != Start::Zero;
        let continues = accumulate
            && self.target.is_some_and(|(sums, _)| sums == to)
            && self.factors.last().is_some_and(ends_whole)
            && depth + words(&a) <= DEPTH;
        if !continues {
            self.sums(simd, l1);
            self.target = Some((to, accumulate));
        }
        self.factors.push(factors);
    }

    /// L0A or L0B, once nothing needs the old contents of `to`.
    pub fn operand_buffer(&mut self, simd: impl Simd, to: &Access, l1: &mut Staging) -> &mut [u8] {
        let (side, bytes) = (usize::from(to.at.memory == Memory::L0b), super::span(to));
        if self.factors.iter().any(|factors| overlap(&factors[side].in_l0, &bytes)) {
            self.sums(simd, l1);
        }
        if side == 0 { self.l0a } else { self.l0b }
    }

    /// L0C, with every multiplication done.
    pub fn sums(&mut self, simd: impl Simd, l1: &mut Staging) -> &mut [u8] {
        if let Some((to, accumulate)) = self.target.take() {
            let factors = std::mem::take(&mut self.factors);
            if accumulate && self.may_saturate(simd, to, &factors) {
                factors.chunks(1).for_each(|one| self.run_saturating(simd, to, one, l1));
            } else {
                self.run(simd, (to, accumulate), &factors, l1);
            }
            self.factors = factors;
            self.factors.clear();
        }
        self.l0c
    }

    /// Whether these products could take an integer sum past its type. From zero, none can.
    fn may_saturate(&mut self, simd: impl Simd, to: Sums, factors: &[[Factor; 2]]) -> bool {
        const LARGEST_PRODUCT: usize = 128 * 128;
        let depth: usize = factors.iter().map(|[a, _]| a.tiles.depth).sum();
        let safe = i32::MAX.cast_unsigned() - (depth * LARGEST_PRODUCT) as u32;
        factors[0][0].tiles.dtype.is_integer()
            && simd.enter(
                #[inline(always)]
                || {
                    let mut largest = 0;
                    for strip in to.integers(self.l0c) {
                        for sum in strip {
                            largest = sum.unsigned_abs().max(largest);
                        }
                    }
                    largest > safe
                },
            )
    }

    /// The cube's integer sums saturate. Where in an instruction is not documented; here, at its end.
    #[cold]
    fn run_saturating(
        &mut self,
        simd: impl Simd,
        to: Sums,
        factors: &[[Factor; 2]],
        l1: &mut Staging,
    ) {
        let before: Vec<i32> = to.integers(self.l0c).flat_map(|strip| strip.to_vec()).collect();
        self.run(simd, (to, false), factors, l1);
        for (sum, before) in to.integers(self.l0c).flatten().zip(before) {
            *sum = sum.saturating_add(before);
        }
    }

    fn run(
        &mut self,
        simd: impl Simd,
        to: (Sums, bool),
        factors: &[[Factor; 2]],
        l1: &mut Staging,
    ) {
        WIDENED.with_borrow_mut(|(rows, panel)| self.run_in(simd, to, factors, rows, panel, l1));
    }

    fn run_in<S: Simd>(
        &mut self,
        simd: S,
        (to, accumulate): (Sums, bool),
        factors: &[[Factor; 2]],
        rows: &mut Vec<Row>,
        panel: &mut Vec<Band>,
        l1: &mut Staging,
    ) {
        let (sums, Sums { rows: m, bands, strip, .. }) = (to.lines(self.l0c), to);
        let word = Word::of(simd, factors[0][0].tiles.dtype);
        let k: usize = factors.iter().map(|[a, _]| word.count(&a.tiles)).sum();
        rows.resize(rows.len().max(strip), Row([0.0; _]));
        panel.resize(PANEL, Band([[0.0; FRACTAL]; DEPTH]));

        // Several factors are one step deep in all, so only a single one ever has `k0` above zero.
        for k0 in (0..k).step_by(DEPTH) {
            let depth = DEPTH.min(k - k0);
            let parts = factors.iter().scan(0, |at, [a, b]| {
                let part = Part { from: k0, to: *at, depth: word.count(&a.tiles).min(depth) };
                *at += part.depth;
                Some((a, b, part))
            });
            for (a, _, part) in parts.clone() {
                a.fractals(self.l0a, self.hf32_bits).widen_rows(simd, &mut rows[..m], part);
                a.scales.iter().for_each(|scales| scales.apply_to_rows(&mut rows[..m], part));
            }
            let mut band = 0;
            while band < bands {
                // Four bands run better as two and two than as three and one.
                let left = bands - band;
                let width = S::BLOCK[1].min(if left == 4 { 2 } else { left });
                for (_, b, part) in parts.clone() {
                    b.fractals(self.l0b, self.hf32_bits).widen_bands(
                        simd,
                        &mut panel[..width],
                        band,
                        part,
                    );
                    b.scales
                        .iter()
                        .for_each(|it| it.apply_to_bands(&mut panel[..width], band, part));
                }
                // The next multiplication most likely goes on along k, in the same matrices.
                let ([a, b], now, then) = (&factors[0], k0..k0 + depth, k0 + depth..k0 + 2 * depth);
                let (next, depths) =
                    if width < left { (band + width, now) } else { (0, then.clone()) };
                self.ahead.clear();
                self.ahead.extend(a.stripes(m * band / bands..m * (band + width) / bands, then));
                self.ahead.extend(
                    b.stripes(next * FRACTAL..bands.min(next + S::BLOCK[1]) * FRACTAL, depths),
                );
                let (accumulate, sums) = (accumulate || k0 > 0, &mut sums[band * strip..]);
                let block = Panel {
                    rows,
                    m,
                    bands: &panel[..width],
                    depth,
                    sums,
                    strip,
                    accumulate,
                    ahead: &mut self.ahead,
                };
                block.multiply(simd, word, l1);
                band += width;
            }
        }
    }
}
