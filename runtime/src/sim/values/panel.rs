//! The innermost loop of a multiplication: blocks of accumulators that stay in the host's registers.

use bytemuck::cast;

use super::convert::lanes;
use super::operand::{UNSIGNED, Word};
use super::simd::{Floats, Fused, Loop, Product, Simd};
use super::staging::Staging;
use super::stripe::Stripe;

/// How much of k is widened at once. A panel of B this deep stays in the host's first cache.
pub(super) const DEPTH: usize = 64;

/// The steps in k between two requests to memory.
const UNROLL: usize = 8;

/// The widest panel of B, in bands of 16 columns.
pub(super) const PANEL: usize = 3;

/// One row of A. The extra line spreads short rows over all sets of the host's cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row(pub [f32; DEPTH + 16]);

/// Sixteen columns of B, k by k.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Band(pub [Floats; DEPTH]);

/// All rows of A against one panel of B.
pub(super) struct Panel<'a> {
    /// Padded to whole fractals. What lies past `m` only reaches the padding of the accumulators.
    pub rows: &'a [Row],
    pub m: usize,
    pub bands: &'a [Band],
    pub depth: usize,
    pub sums: &'a mut [Floats],
    /// The distance in `sums` from one band to the next.
    pub strip: usize,
    pub accumulate: bool,
    /// Of forwarded operands, what is widened next. The last is asked for first.
    pub ahead: &'a mut Vec<Stripe>,
}

impl<S: Simd> Loop<S> for (Panel<'_>, &mut Staging<'_>) {
    fn run(self, simd: S, product: impl Product<S>) {
        let (panel, l1) = self;
        if const { S::BLOCK[1] == 1 } || panel.bands.len() == 1 {
            panel.sweep::<S, 1>(simd, product, l1);
        } else if panel.bands.len() == 2 {
            panel.sweep::<S, 2>(simd, product, l1);
        } else {
            panel.sweep::<S, PANEL>(simd, product, l1);
        }
    }
}

impl Panel<'_> {
    pub fn multiply(mut self, simd: impl Simd, word: Word, l1: &mut Staging) {
        match (word, simd.quads()) {
            (Word::Quad, Some(quads)) => {
                self.take_off_offset(simd, quads);
                (self, l1).run(simd, quads)
            }
            (Word::Float, _) => (self, l1).run(simd, Fused(simd)),
            _ => simd.with_pairs((self, l1)),
        }
    }

    /// Starts the accumulators lower by what A's being unsigned is about to add to them.
    fn take_off_offset<S: Simd>(&mut self, simd: S, quads: impl Product<S>) {
        let keeps = -i32::from(std::mem::replace(&mut self.accumulate, true));
        quads.enter(
            #[inline(always)]
            || {
                for (index, band) in self.bands.iter().enumerate() {
                    let (offset, mut excess) =
                        (simd.splat(f32::from_bits(UNSIGNED)), simd.splat(0.0));
                    for words in &band.0[..self.depth] {
                        excess = quads.mul_add(offset, simd.load(words), excess);
                    }
                    let excess: [i32; 16] = cast(simd.store(excess));
                    for sums in &mut self.sums[index * self.strip..][..self.m] {
                        // The compiler would otherwise vectorise across rows, with slow gathers.
                        let sums = std::hint::black_box(sums);
                        let old: [i32; 16] = cast(*sums);
                        *sums = cast(lanes(|lane| (old[lane] & keeps).wrapping_sub(excess[lane])));
                    }
                }
            },
        );
    }

    fn sweep<S: Simd, const BANDS: usize>(
        mut self,
        simd: S,
        product: impl Product<S>,
        l1: &mut Staging,
    ) {
        product.enter(
            #[inline(always)]
            || {
                let mut row = 0;
                while row < self.m {
                    let wanted = if self.ahead.is_empty() {
                        l1.step()
                    } else {
                        [self.next_stripe(), self.next_stripe()]
                    };
                    row += match (self.m - row, S::BLOCK[0]) {
                        // Blocks of six can end off a multiple of four, past which there is no room.
                        (1, _) | (2 | 3, 6) => {
                            self.block::<S, 1, BANDS>(simd, product, row, wanted)
                        }
                        (5.., 8) => self.block::<S, 8, BANDS>(simd, product, row, wanted),
                        // Eight rows run better as four and four than as six and two.
                        (6 | 7 | 9.., 6) => self.block::<S, 6, BANDS>(simd, product, row, wanted),
                        _ => self.block::<S, 4, BANDS>(simd, product, row, wanted),
                    };
                }
            },
        );
    }

    /// As much as one block can ask for.
    #[inline(always)]
    fn next_stripe(&mut self) -> Stripe {
        let stripe =
            self.ahead.last_mut().map_or(Stripe::NONE, |last| last.take(self.depth / UNROLL));
        self.ahead.pop_if(|last| last.is_empty());
        stripe
    }

    /// Keeps `ROWS` × `BANDS` accumulators in registers for the whole depth. Returns `ROWS`.
    #[inline(always)]
    fn block<S: Simd, const ROWS: usize, const BANDS: usize>(
        &mut self,
        simd: S,
        product: impl Product<S>,
        row: usize,
        wanted: [Stripe; 2],
    ) -> usize {
        let (rows, bands) = (&self.rows[row..][..ROWS], &self.bands[..BANDS]);
        let mut sums = [[simd.splat(0.0); ROWS]; BANDS];
        if self.accumulate {
            for (band, sums) in sums.iter_mut().enumerate() {
                for (sum, stored) in
                    sums.iter_mut().zip(&self.sums[band * self.strip + row..][..ROWS])
                {
                    *sum = simd.load(stored);
                }
            }
        }
        macro_rules! steps {
            ($($k:expr),*) => {$(
                for (row, a) in rows.iter().enumerate() {
                    let a = simd.splat(a.0[$k]);
                    for (sums, b) in sums.iter_mut().zip(bands) {
                        sums[row] = product.mul_add(a, simd.load(&b.0[$k]), sums[row]);
                    }
                }
            )*};
        }

        // Requests to memory are spread over the loop, since a burst of them would stall it.
        let depth = self.depth.min(DEPTH);
        let next_sums = self.sums.as_ptr().wrapping_add(row + ROWS);
        for round in 0..depth / UNROLL {
            for band in 0..BANDS {
                simd.prefetch_near(next_sums.wrapping_add(band * self.strip + round % ROWS).cast());
            }
            for stripe in &wanted {
                stripe.ask_for(simd, round);
            }
            // The remainder changes nothing, but shows the compiler that no index needs a check.
            let k = round % (DEPTH / UNROLL) * UNROLL;
            steps!(k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7);
        }
        for k in depth / UNROLL * UNROLL..depth {
            steps!(k);
        }
        for (band, sums) in sums.iter().enumerate() {
            for (sum, stored) in sums.iter().zip(&mut self.sums[band * self.strip + row..][..ROWS])
            {
                *stored = simd.store(*sum);
            }
        }
        ROWS
    }
}
