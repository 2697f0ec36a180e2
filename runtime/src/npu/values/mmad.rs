//! The cube's multiplication. Each sum is a chain of fused multiply-adds in k order, however the
//! work is blocked, so every host gives the same bits.

use std::cell::RefCell;

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::convert::widen;
use super::panel::{Band, DEPTH, PANEL, Panel, Row};
use super::simd::{Floats, Fractal, Line, Simd};
use super::staging::Staging;
use crate::DType;
use crate::npu::space::{FRACTAL, Space};
use crate::npu::view::Local;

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

/// L0, and the multiplications that have been issued onto one block of sums but not yet done.
/// Doing shallow ones together loads and stores each sum once.
pub(super) struct Cube<'a> {
    l0a: &'a mut [u8],
    l0b: &'a mut [u8],
    l0c: &'a mut [u8],
    /// The sums, and whether they start from what they hold.
    target: Option<(Local, bool)>,
    factors: Vec<[Local; 2]>,
}

impl<'a> Cube<'a> {
    pub fn new(l0a: &'a mut [u8], l0b: &'a mut [u8], l0c: &'a mut [u8]) -> Self {
        Self { l0a, l0b, l0c, target: None, factors: Vec::new() }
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
        let depth: usize = self.factors.iter().map(|[a, _]| a.cols()).sum();
        let continues = accumulate
            && self.target.is_some_and(|(sums, _)| sums == *to)
            && depth.is_multiple_of(a.dtype.per_block())
            && depth + a.cols() <= DEPTH;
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
        let k: usize = self.factors.iter().map(|[a, _]| a.cols()).sum();
        rows.resize(rows.len().max(strip), Row([0.0; _]));
        panel.resize(PANEL, Band([[0.0; FRACTAL]; DEPTH]));

        // Several factors are one step deep in all, so only a single one ever has `k0` above zero.
        for k0 in (0..k).step_by(DEPTH) {
            let depth = DEPTH.min(k - k0);
            let parts = self.factors.iter().scan(0, |at, [a, b]| {
                let part = Part { from: k0, to: *at, depth: a.cols().min(depth) };
                *at += part.depth;
                Some((a, b, part))
            });
            for (a, _, part) in parts.clone() {
                Fractals::new(self.l0a, a).widen_rows(simd, &mut rows[..m], part);
            }
            let mut band = 0;
            while band < bands {
                // Four bands run better as two and two than as three and one.
                let left = bands - band;
                let width = S::BLOCK[1].min(if left == 4 { 2 } else { left });
                for (_, b, part) in parts.clone() {
                    Fractals::new(self.l0b, b).widen_bands(simd, &mut panel[..width], band, part);
                }
                let (accumulate, sums) = (accumulate || k0 > 0, &mut sums[band * strip..]);
                let block = Panel { rows, m, bands: panel, depth, sums, strip, accumulate };
                match width {
                    _ if S::BLOCK[1] == 1 => block.multiply::<S, 1>(simd, l1),
                    1 => block.multiply::<S, 1>(simd, l1),
                    2 => block.multiply::<S, 2>(simd, l1),
                    _ => block.multiply::<S, PANEL>(simd, l1),
                }
                band += width;
            }
        }
    }
}

/// A range of k: where it starts in an operand, and where among the widened values.
#[derive(Clone, Copy)]
struct Part {
    from: usize,
    to: usize,
    depth: usize,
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

    fn widen_rows(&self, simd: impl Simd, rows: &mut [Row], part: Part) {
        simd.enter(
            #[inline(always)]
            || match self.view.dtype {
                DType::F32 => self.fill_rows::<8>(
                    rows,
                    part,
                    #[inline(always)]
                    |line| cast(*line),
                ),
                DType::F16 => self.fill_rows(
                    rows,
                    part,
                    #[inline(always)]
                    |line| simd.widen_f16(line),
                ),
                DType::Bf16 => self.fill_rows(
                    rows,
                    part,
                    #[inline(always)]
                    |line| widen(simd, DType::Bf16, line),
                ),
            },
        );
    }

    #[inline(always)]
    fn fill_rows<const WIDTH: usize>(
        &self,
        rows: &mut [Row],
        part: Part,
        widen: impl Fn(&Line) -> [f32; WIDTH],
    ) {
        for (band, rows) in rows.chunks_mut(FRACTAL).enumerate() {
            for strip in 0..part.depth.div_ceil(WIDTH) {
                for (row, line) in rows.iter_mut().zip(self.at(band, part.from / WIDTH + strip)) {
                    row.0.as_chunks_mut().0[part.to / WIDTH + strip] = widen(line);
                }
            }
        }
    }

    fn widen_bands(&self, simd: impl Simd, bands: &mut [Band], first: usize, part: Part) {
        let dtype = self.view.dtype;
        let width = dtype.per_block();
        let (first_strip, strips) = (part.from / width, part.depth.div_ceil(width));
        simd.enter(
            #[inline(always)]
            || {
                for (band, Band(target)) in (first..).zip(bands) {
                    let target = &mut target[part.to..];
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
