//! The vector unit's arithmetic. It computes in `f32` and rounds once to the target's type, using
//! only operations that IEEE 754 defines exactly, so every host gives the same bits.

use super::convert::{lanes, narrow, widen};
use super::simd::{Floats, Simd};
use crate::npu::isa::{Math, Source};
use crate::npu::view::Local;

pub(super) fn compute(
    simd: impl Simd,
    ub: &mut [u8],
    math: Math,
    to: &Local,
    x: &Source,
    y: &Source,
) {
    macro_rules! each {
        (|$x:tt, $y:tt, $old:tt| $result:expr) => {
            for_each(
                simd,
                ub,
                to,
                [x, y],
                #[inline(always)]
                |$x: f32, $y: f32, $old: f32| $result,
            )
        };
    }
    match math {
        Math::Cast => each!(|x, _, _| x),
        Math::Abs => each!(|x, _, _| x.abs()),
        Math::Exp => each!(|x, _, _| exp(x)),
        Math::Sqrt => each!(|x, _, _| x.sqrt()),
        Math::Add => each!(|x, y, _| x + y),
        Math::Sub => each!(|x, y, _| x - y),
        Math::Mul => each!(|x, y, _| x * y),
        Math::Div => each!(|x, y, _| x / y),
        Math::Max => each!(|x, y, _| if x < y || y.is_nan() { y } else { x }),
        Math::Min => each!(|x, y, _| if x > y || y.is_nan() { y } else { x }),
        Math::LeakyRelu => each!(|x, y, _| if x < 0.0 { x * y } else { x }),
        Math::MulAdd => each!(|x, y, old| x.mul_add(y, old)),
        Math::Fill => each!(|_, y, _| y),
    }
}

/// Where one row of a source comes from.
#[derive(Clone, Copy)]
enum RowSource {
    Stored(usize, crate::DType),
    Repeated(f32),
}

impl RowSource {
    #[inline(always)]
    fn of(simd: impl Simd, ub: &[u8], source: &Source, row: usize) -> Self {
        match source {
            Source::Matrix(matrix) => {
                let row = if matrix.rows == 1 { 0 } else { row };
                let start = matrix.offset as usize + row * matrix.pitch as usize;
                if matrix.cols == 1 {
                    Self::Repeated(widen(simd, matrix.dtype, &ub[start..])[0])
                } else {
                    Self::Stored(start, matrix.dtype)
                }
            }
            Source::Scalar(value) => Self::Repeated(*value),
            Source::None => Self::Repeated(0.0),
        }
    }

    #[inline(always)]
    fn read(self, simd: impl Simd, ub: &[u8], col: usize) -> Floats {
        match self {
            Self::Stored(start, dtype) => widen(simd, dtype, &ub[start + dtype.bytes(col)..]),
            Self::Repeated(value) => [value; 16],
        }
    }
}

#[inline(always)]
fn for_each(
    simd: impl Simd,
    ub: &mut [u8],
    to: &Local,
    [x, y]: [&Source; 2],
    math: impl Fn(f32, f32, f32) -> f32,
) {
    let target = to.footprint();
    simd.enter(
        #[inline(always)]
        || {
            for row in 0..target.count {
                let (x, y) = (RowSource::of(simd, ub, x, row), RowSource::of(simd, ub, y, row));
                let start = target.start + row * target.pitch;
                for col in (0..to.cols()).step_by(16) {
                    let at = start + to.dtype.bytes(col);
                    let (x, y) = (x.read(simd, ub, col), y.read(simd, ub, col));
                    let old = widen(simd, to.dtype, &ub[at..]);
                    let results = lanes(
                        #[inline(always)]
                        |lane| math(x[lane], y[lane], old[lane]),
                    );
                    narrow(simd, to.dtype, results, &mut ub[at..start + target.run]);
                }
            }
        },
    );
}

/// e^x within about one unit in the last place. The host's own `exp` differs between platforms.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding this leaves the nearest integer in the low bits.
    const SHIFT: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = std::f32::consts::LN_2;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    const TAYLOR: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    // x = n ln 2 + r, with |r| at most half of ln 2.
    let x = x.clamp(-105.0, 89.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, SHIFT);
    let n = shifted - SHIFT;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    let mut series = 1.0_f32 / 5040.0;
    for coefficient in TAYLOR {
        series = series.mul_add(r, coefficient);
    }

    // Two factors, as 2^n itself may overflow or be subnormal.
    let n = shifted.to_bits().wrapping_sub(SHIFT.to_bits()).cast_signed();
    let power = |n: i32| f32::from_bits(n.wrapping_add(127).cast_unsigned() << 23);
    series * power(n >> 1) * power(n - (n >> 1))
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn exp_is_within_two_ulps_of_double_precision() {
        for x in (-1_100_000..900_000).map(|step| step as f32 * 1e-4) {
            let wanted = f64::from(x).exp() as f32;
            assert!(exp(x).to_bits().abs_diff(wanted.to_bits()) <= 2, "exp({x})");
        }
        assert!(exp(f32::NAN).is_nan());
        assert_eq!([exp(f32::NEG_INFINITY), exp(f32::INFINITY)], [0.0, f32::INFINITY]);
    }
}
