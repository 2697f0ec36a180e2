//! The cube's multiplication. Each sum is a chain of fused multiply-adds in k order, however the
//! work is blocked, so every host gives the same bits.

use std::cell::RefCell;

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::convert::widen;
use super::simd::{Floats, Fractal, Line, Simd};
use crate::DType;
use crate::npu::space::FRACTAL;
use crate::npu::view::Local;

/// How much of k is widened at once. A panel of B this deep stays in the host's first cache.
const DEPTH: usize = 64;

/// The widest panel of B, in bands of 16 columns.
const PANEL: usize = 3;

/// One row of A.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row([f32; DEPTH]);

/// Sixteen columns of B, k by k.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Band([Floats; DEPTH]);

thread_local! {
    static WIDENED: RefCell<(Vec<Row>, Vec<Band>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

/// Starts every row of the sums at the bias.
pub(super) fn spread_bias(l0c: &mut [u8], to: &Local, bias: &[u8]) {
    let strips = l0c[to.offset as usize..].chunks_exact_mut(to.pitch as usize);
    for (strip, bias) in strips.zip(bias.as_chunks::<64>().0).take(to.strips()) {
        strip.as_chunks_mut().0.fill(*bias);
    }
}

pub(super) fn multiply<S: Simd>(
    simd: S,
    (l0c, to): (&mut [u8], &Local),
    (l0a, a): (&[u8], &Local),
    (l0b, b): (&[u8], &Local),
    accumulate: bool,
) {
    let sums: &mut [Floats] = cast_slice_mut(&mut l0c[to.offset as usize..]);
    let (a, b) = (Fractals::new(l0a, a), Fractals::new(l0b, b));
    let (m, k, bands) = (to.rows(), a.view.cols(), to.strips());
    let strip = to.pitch as usize / size_of::<Floats>();

    WIDENED.with_borrow_mut(|(rows, panel)| {
        rows.resize(rows.len().max(strip), Row([0.0; DEPTH]));
        panel.resize(PANEL, Band([[0.0; FRACTAL]; DEPTH]));
        for k0 in (0..k).step_by(DEPTH) {
            let depth = DEPTH.min(k - k0);
            a.widen_rows(simd, &mut rows[..m], k0, depth);
            let mut band = 0;
            while band < bands {
                // Four bands run better as two and two than as three and one.
                let left = bands - band;
                let width = S::BLOCK[1].min(if left == 4 { 2 } else { left });
                b.widen_bands(simd, &mut panel[..width], band, k0, depth);
                let accumulate = accumulate || k0 > 0;
                let sums = &mut sums[band * strip..];
                let block = Panel { rows, m, bands: panel, depth, sums, strip, accumulate };
                match width {
                    1 => block.multiply::<S, 1>(simd),
                    2 => block.multiply::<S, 2>(simd),
                    _ => block.multiply::<S, PANEL>(simd),
                }
                band += width;
            }
        }
    });
}

/// An operand in L0A or L0B. In both, a line runs along k.
struct Fractals<'a> {
    fractals: &'a [Fractal],
    view: &'a Local,
    steps: [usize; 2],
}

impl<'a> Fractals<'a> {
    fn new(buffer: &'a [u8], view: &'a Local) -> Self {
        let steps = view.fractal_steps().map(|bytes| bytes / size_of::<Fractal>());
        Self { fractals: cast_slice(&buffer[view.offset as usize..]), view, steps }
    }

    #[inline(always)]
    fn at(&self, band: usize, strip: usize) -> &'a Fractal {
        &self.fractals[band * self.steps[0] + strip * self.steps[1]]
    }

    fn widen_rows(&self, simd: impl Simd, rows: &mut [Row], k0: usize, depth: usize) {
        simd.enter(
            #[inline(always)]
            || match self.view.dtype {
                DType::F32 => self.fill_rows::<8>(
                    rows,
                    k0,
                    depth,
                    #[inline(always)]
                    |line| cast(*line),
                ),
                DType::F16 => self.fill_rows(
                    rows,
                    k0,
                    depth,
                    #[inline(always)]
                    |line| simd.widen_f16(line),
                ),
                DType::Bf16 => {
                    self.fill_rows(
                        rows,
                        k0,
                        depth,
                        #[inline(always)]
                        |line| widen(simd, DType::Bf16, line),
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn fill_rows<const WIDTH: usize>(
        &self,
        rows: &mut [Row],
        k0: usize,
        depth: usize,
        widen: impl Fn(&Line) -> [f32; WIDTH],
    ) {
        for (band, rows) in rows.chunks_mut(FRACTAL).enumerate() {
            for strip in 0..depth.min(DEPTH).div_ceil(WIDTH) {
                for (row, line) in rows.iter_mut().zip(self.at(band, k0 / WIDTH + strip)) {
                    row.0.as_chunks_mut().0[strip] = widen(line);
                }
            }
        }
    }

    fn widen_bands(
        &self,
        simd: impl Simd,
        bands: &mut [Band],
        first: usize,
        k0: usize,
        depth: usize,
    ) {
        let dtype = self.view.dtype;
        let width = dtype.per_block();
        let (first_strip, strips) = (k0 / width, depth.div_ceil(width));
        simd.enter(
            #[inline(always)]
            || {
                for (band, Band(target)) in (first..).zip(bands) {
                    for strip in 0..strips {
                        let fractal = self.at(band, first_strip + strip);
                        if dtype == DType::F32 {
                            target.as_chunks_mut::<8>().0[strip] =
                                cast(simd.transpose_words(fractal));
                            continue;
                        }
                        let lines = simd.transpose_halves(fractal);
                        let target = &mut target.as_chunks_mut::<FRACTAL>().0[strip];
                        if dtype == DType::F16 {
                            for (target, line) in target.iter_mut().zip(&lines) {
                                *target = simd.widen_f16(line);
                            }
                        } else {
                            for (target, line) in target.iter_mut().zip(&lines) {
                                *target = widen(simd, DType::Bf16, line);
                            }
                        }
                    }
                }
            },
        );
    }
}

/// All rows of A against one panel of B.
struct Panel<'a> {
    /// Padded to whole fractals. What lies past `m` only reaches the padding of the sums.
    rows: &'a [Row],
    m: usize,
    bands: &'a [Band],
    depth: usize,
    sums: &'a mut [Floats],
    /// The distance in `sums` from one band to the next.
    strip: usize,
    accumulate: bool,
}

impl Panel<'_> {
    fn multiply<S: Simd, const BANDS: usize>(mut self, simd: S) {
        simd.enter(
            #[inline(always)]
            || {
                let mut row = 0;
                while row < self.m {
                    row += match self.m - row {
                        1 => self.block::<S, 1, BANDS>(simd, row),
                        5.. if S::BLOCK[0] == 8 => self.block::<S, 8, BANDS>(simd, row),
                        _ => self.block::<S, 4, BANDS>(simd, row),
                    };
                }
            },
        );
    }

    /// Keeps `ROWS` × `BANDS` sums in registers for the whole depth. Returns `ROWS`.
    #[inline(always)]
    fn block<S: Simd, const ROWS: usize, const BANDS: usize>(
        &mut self,
        simd: S,
        row: usize,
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
        for k in 0..self.depth.min(DEPTH) {
            for (row, a) in rows.iter().enumerate() {
                let a = simd.splat(a.0[k]);
                for (sums, b) in sums.iter_mut().zip(bands) {
                    sums[row] = simd.mul_add(a, simd.load(&b.0[k]), sums[row]);
                }
            }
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
