//! The vector unit. It computes floats in `f32` and rounds once to the target's type, using only
//! operations that IEEE 754 defines exactly, so every host gives the same bits.

use bytemuck::cast;
use catlass_base::DType;

use super::convert::{Format, first, lanes, put, widen};
use super::elementary::{exp, ln};
use super::simd::{Floats, Simd};
use crate::sim::isa::{Math, Source};
use crate::sim::view::Local;

pub(super) fn compute(
    simd: impl Simd,
    ub: &mut [u8],
    math: Math,
    to: &Local,
    sources: [&Source; 2],
    saturates: bool,
) {
    let format = Format::new(to.dtype, saturates);
    macro_rules! each {
        (|$x:tt, $y:tt, $old:tt| $result:expr) => {
            arithmetic(
                simd,
                ub,
                to,
                sources,
                format,
                #[inline(always)]
                |$x: f32, $y: f32, $old: f32| $result,
            )
        };
    }
    match (math, sources[0]) {
        (Math::Transpose, Source::Matrix(from)) => transpose(ub, to, from),
        (Math::RowSum, Source::Matrix(from)) => reduce(simd, ub, to, from, format, |x, y| x + y),
        (Math::RowMax, Source::Matrix(from)) => reduce(simd, ub, to, from, format, greater_of),
        (Math::Ramp, _) => ramp(simd, ub, to, sources[1], format),
        (Math::Cast, Source::Matrix(from))
            if (from.dtype, from.rows, from.cols) == (to.dtype, to.rows, to.cols) =>
        {
            let rows = from.footprint();
            for row in 0..rows.count {
                let start = rows.start + row * rows.pitch;
                ub.copy_within(
                    start..start + rows.run,
                    to.offset as usize + row * to.pitch as usize,
                );
            }
        }
        (Math::Cast, Source::Matrix(from))
            if (from.dtype, to.dtype) != (DType::I32, DType::I32) =>
        {
            for_each(
                simd,
                ub,
                to,
                sources,
                #[inline(always)]
                |bytes| widen(simd, from.dtype, bytes),
                #[inline(always)]
                |[x, ..], bytes| format.narrow(simd, x, bytes),
            );
        }
        _ if to.dtype == DType::I32 => integers(simd, ub, math, to, sources),
        (Math::Abs, _) => each!(|x, _, _| x.abs()),
        (Math::Exp, _) => each!(|x, _, _| exp(x)),
        (Math::Ln, _) => each!(|x, _, _| ln(x)),
        (Math::Sqrt, _) => each!(|x, _, _| x.sqrt()),
        (Math::Add, _) => each!(|x, y, _| x + y),
        (Math::Sub, _) => each!(|x, y, _| x - y),
        (Math::Mul, _) => each!(|x, y, _| x * y),
        (Math::Div, _) => each!(|x, y, _| x / y),
        (Math::Max, _) => each!(|x, y, _| greater_of(x, y)),
        (Math::Min, _) => each!(|x, y, _| if x > y || y.is_nan() { y } else { x }),
        (Math::LeakyRelu, _) => each!(|x, y, _| if x < 0.0 { x * y } else { x }),
        (Math::MulAdd, _) => each!(|x, y, old| x.mul_add(y, old)),
        (Math::Keep, _) => each!(|x, y, old| if x == 0.0 { y } else { old }),
        (Math::Equal, _) => each!(|x, y, _| f32::from(x == y)),
        (Math::Greater, _) => each!(|x, y, _| f32::from(x > y)),
        (Math::Fill | Math::Cast | Math::Transpose | Math::RowSum | Math::RowMax, _) => {
            each!(|_, y, _| y)
        }
    }
}

#[inline(always)]
fn greater_of(x: f32, y: f32) -> f32 {
    if x < y || y.is_nan() { y } else { x }
}

/// Combines each row into sixteen lanes, and then those in pairs.
#[inline(always)]
fn reduce(
    simd: impl Simd,
    ub: &mut [u8],
    to: &Local,
    from: &Local,
    format: Format,
    combine: impl Fn(f32, f32) -> f32,
) {
    simd.enter(
        #[inline(always)]
        || {
            for row in 0..from.rows() {
                let source = &ub[from.line(row).offset as usize..];
                let mut all = widen(simd, from.dtype, source);
                for col in (16..from.cols()).step_by(16) {
                    let next = widen(simd, from.dtype, &source[from.dtype.bytes(col)..]);
                    let has = |lane| col + lane < from.cols();
                    all = lanes(
                        |lane| if has(lane) { combine(all[lane], next[lane]) } else { all[lane] },
                    );
                }
                for half in [8, 4, 2, 1] {
                    for lane in 0..half.min(from.cols().saturating_sub(half)) {
                        all[lane] = combine(all[lane], all[lane + half]);
                    }
                }
                format.narrow(simd, all, &mut ub[to.line(row).footprint().span()]);
            }
        },
    );
}

fn ramp(simd: impl Simd, ub: &mut [u8], to: &Local, first: &Source, format: Format) {
    let first = if let Source::Scalar(first) = first { *first } else { 0.0 };
    for row in 0..to.rows() {
        let chunks = ub[to.line(row).footprint().span()].chunks_mut(to.dtype.bytes(16));
        for (index, bytes) in chunks.enumerate() {
            format.narrow(simd, lanes(|lane| first + (index * 16 + lane) as f32), bytes);
        }
    }
}

fn transpose(ub: &mut [u8], to: &Local, from: &Local) {
    fn elements<const SIZE: usize>(ub: &mut [u8], to: &Local, from: &Local) {
        let place =
            |matrix: &Local| [matrix.offset, matrix.pitch].map(|bytes| bytes as usize / SIZE);
        let (ub, [target, target_pitch], [source, source_pitch]) =
            (ub.as_chunks_mut::<SIZE>().0, place(to), place(from));
        for row in 0..to.rows() {
            for col in 0..to.cols() {
                ub[target + row * target_pitch + col] = ub[source + col * source_pitch + row];
            }
        }
    }
    match to.dtype.bits() {
        8 => elements::<1>(ub, to, from),
        16 => elements::<2>(ub, to, from),
        _ => elements::<4>(ub, to, from),
    }
}

/// Arithmetic in `f32` or `f16`.
#[inline(always)]
fn arithmetic(
    simd: impl Simd,
    ub: &mut [u8],
    to: &Local,
    sources: [&Source; 2],
    format: Format,
    math: impl Fn(f32, f32, f32) -> f32,
) {
    macro_rules! in_type {
        ($dtype:expr, $format:expr) => {
            for_each(
                simd,
                ub,
                to,
                sources,
                #[inline(always)]
                |bytes| widen(simd, $dtype, bytes),
                #[inline(always)]
                |[x, y, old], bytes| {
                    $format.narrow(
                        simd,
                        lanes(
                            #[inline(always)]
                            |lane| math(x[lane], y[lane], old[lane]),
                        ),
                        bytes,
                    );
                },
            )
        };
    }
    if to.dtype == DType::F32 {
        in_type!(DType::F32, Format::new(DType::F32, false));
    } else {
        in_type!(DType::F16, Format { dtype: DType::F16, ..format });
    }
}

/// Arithmetic in `i32`, which wraps. The lanes carry the integers' bits.
fn integers(simd: impl Simd, ub: &mut [u8], math: Math, to: &Local, [x, y]: [&Source; 2]) {
    let y = match *y {
        Source::Scalar(value) => Source::Scalar(cast(value as i32)),
        other => other,
    };
    for_each(
        simd,
        ub,
        to,
        [x, &y],
        #[inline(always)]
        |bytes| cast(*first::<64>(bytes)),
        #[inline(always)]
        |[x, y, _], bytes| {
            let [x, y]: [[i32; 16]; 2] = cast([x, y]);
            let results = match math {
                Math::Add => lanes(|lane| x[lane].wrapping_add(y[lane])),
                Math::Sub => lanes(|lane| x[lane].wrapping_sub(y[lane])),
                Math::Mul => lanes(|lane| x[lane].wrapping_mul(y[lane])),
                Math::Max => lanes(|lane| x[lane].max(y[lane])),
                Math::Min => lanes(|lane| x[lane].min(y[lane])),
                Math::Fill => y,
                _ => x,
            };
            put::<64>(cast(results), bytes);
        },
    );
}

/// Where one row of a source comes from: an address and the bytes of 16 elements, or one value.
#[derive(Clone, Copy)]
enum RowSource {
    Stored(usize, usize),
    Repeated(f32),
}

/// Gives `write` sixteen elements at a time of each source and of the target, and the rest of its row.
#[inline(always)]
fn for_each(
    simd: impl Simd,
    ub: &mut [u8],
    to: &Local,
    sources: [&Source; 2],
    read: impl Fn(&[u8]) -> Floats,
    write: impl Fn([Floats; 3], &mut [u8]),
) {
    let (target, step) = (to.footprint(), to.dtype.bytes(16));
    simd.enter(
        #[inline(always)]
        || {
            for row in 0..target.count {
                let mut rows = [RowSource::Repeated(0.0); 2];
                for (of_row, source) in rows.iter_mut().zip(sources) {
                    match source {
                        Source::Matrix(matrix) => {
                            let row = if matrix.rows == 1 { 0 } else { row };
                            let start = matrix.offset as usize + row * matrix.pitch as usize;
                            *of_row = match matrix.cols {
                                1 => RowSource::Repeated(read(&ub[start..])[0]),
                                _ => RowSource::Stored(start, matrix.dtype.bytes(16)),
                            };
                        }
                        Source::Scalar(value) => *of_row = RowSource::Repeated(*value),
                        Source::None => {}
                    }
                }
                let start = target.start + row * target.pitch;
                for index in 0..to.cols().div_ceil(16) {
                    macro_rules! lanes_of {
                        ($source:expr) => {
                            match $source {
                                RowSource::Stored(start, step) => read(&ub[start + index * step..]),
                                RowSource::Repeated(value) => [value; 16],
                            }
                        };
                    }
                    let (x, y) = (lanes_of!(rows[0]), lanes_of!(rows[1]));
                    let old = read(&ub[start + index * step..]);
                    write([x, y, old], &mut ub[start + index * step..start + target.run]);
                }
            }
        },
    );
}
