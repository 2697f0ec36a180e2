//! The CPU reference. It shares nothing with the simulator: the product is ndarray's, in `f64`,
//! and the steps are their textbook definitions.
//!
//! There is no fixed tolerance. Each element carries a bound on what `f32` arithmetic can lose on
//! the way to it, and the result must lie within that, plus its own one rounding.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::fmt;

use catlass_runtime::{DType, Step, bf16, f16};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView1, Axis, s};
use rayon::prelude::*;
use serde::Serialize;

use super::Workload;

/// The relative error of one rounding to `f32`, and its absolute error near zero.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
const UNDERFLOW: f64 = f32::MIN_POSITIVE as f64;

/// The edge of the blocks of `f64` that each thread works on.
const BLOCK: usize = 512;

#[derive(Debug, Default)]
pub(crate) struct Comparison {
    /// The largest finite difference.
    pub max_error: f64,
    pub mismatch: Option<Mismatch>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Mismatch {
    row: usize,
    col: usize,
    got: f32,
    wanted: f64,
    tolerance: f64,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { row, col, got, wanted, tolerance } = self;
        write!(f, "C[{row}, {col}] is {got}, and should be {wanted} ± {tolerance:.1e}")
    }
}

/// An exact value, and how far an `f32` computation of it may be off.
#[derive(Clone, Copy)]
struct Bounded {
    value: f64,
    error: f64,
}

struct Reference<'a> {
    workload: &'a Workload<'a>,
    inputs: &'a [(&'static str, Array2<f32>)],
}

/// `inputs` are the workload's, with the values that the device has.
pub(super) fn compare(
    workload: &Workload,
    inputs: &[(&'static str, Array2<f32>)],
    result: &Array2<f32>,
) -> Comparison {
    let reference = Reference { workload, inputs };
    let (m, n) = result.dim();
    let corners: Vec<_> = (0..m)
        .step_by(BLOCK)
        .flat_map(|row| (0..n).step_by(BLOCK).map(move |col| (row, col)))
        .collect();
    corners.into_par_iter().map(|corner| reference.compare_block(corner, result)).reduce(
        Comparison::default,
        |a, b| Comparison {
            max_error: a.max_error.max(b.max_error),
            mismatch: a.mismatch.or(b.mismatch),
        },
    )
}

impl Reference<'_> {
    fn compare_block(&self, (top, left): (usize, usize), result: &Array2<f32>) -> Comparison {
        let (rows, cols) =
            (top..result.nrows().min(top + BLOCK), left..result.ncols().min(left + BLOCK));
        let (a, b) = (self.inputs[0].1.slice(s![rows, ..]), self.inputs[1].1.slice(s![.., cols]));
        let mut product = Array2::<f64>::zeros((a.nrows(), b.ncols()));
        let (mut a_squares, mut b_squares) =
            (ndarray::Array1::zeros(a.nrows()), ndarray::Array1::zeros(b.ncols()));
        for (a, b) in a.axis_chunks_iter(Axis(1), BLOCK).zip(b.axis_chunks_iter(Axis(0), BLOCK)) {
            let (a, b) = (a.mapv(f64::from), b.mapv(f64::from));
            general_mat_mul(1.0, &a, &b, 1.0, &mut product);
            a_squares += &a.mapv_into(|x| x * x).sum_axis(Axis(1));
            b_squares += &b.mapv_into(|x| x * x).sum_axis(Axis(0));
        }

        let mut comparison = Comparison::default();
        let (k, dtype) = (a.ncols() as f64, self.workload.output.dtype());
        let starts_at_bias = self.workload.recipe.epilogue.first() == Some(&Step::Bias);
        for ((i, j), &value) in product.indexed_iter() {
            let (row, col) = (top + i, left + j);
            let got = result[(row, col)];
            let start = if starts_at_bias { self.input("bias", row, col).abs() } else { 0.0 };
            let finish = |error: f64| {
                self.epilogue(Bounded { value, error: error + k * UNDERFLOW * ROUNDING }, row, col)
            };

            // Roundings usually cancel, and grow as √k. Only where that bound fails is it worth
            // walking the sum for the strict one.
            let largest_sum: f64 = f64::sqrt(a_squares[i] * b_squares[j]) + start;
            let mut wanted = finish(ROUNDING * k.sqrt() * largest_sum);
            if !agrees(got, wanted, dtype) {
                wanted = finish(ROUNDING * total_of_partial_sums(a.row(i), b.column(j), start));
                if !agrees(got, wanted, dtype) {
                    let tolerance = tolerance(wanted, dtype);
                    comparison.mismatch =
                        Some(Mismatch { row, col, got, wanted: wanted.value, tolerance });
                    return comparison;
                }
            }
            let difference = (f64::from(got) - wanted.value).abs();
            comparison.max_error =
                comparison.max_error.max(if difference.is_finite() { difference } else { 0.0 });
        }
        comparison
    }

    /// An input's value beside an element of C.
    fn input(&self, name: &str, row: usize, col: usize) -> f64 {
        let found = self.inputs.iter().find(|(known, _)| *known == name);
        found.map_or(f64::NAN, |(_, values)| {
            values[(row.min(values.nrows() - 1), col.min(values.ncols() - 1))].into()
        })
    }

    fn epilogue(&self, product: Bounded, row: usize, col: usize) -> Bounded {
        self.workload.recipe.epilogue.iter().fold(product, |Bounded { value: x, error }, step| {
            let y = step.input().map_or(0.0, |(name, _)| self.input(name, row, col));
            let scalar = |name| self.workload.scalar(name).map_or(f64::NAN, f64::from);
            let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
            // The value; the steepest slope; and the size to which a few roundings are relative,
            // beside that of the value itself.
            let (value, slope, scale) = match *step {
                Step::Bias | Step::Residual => (x + y, 1.0, 0.0),
                Step::RowScale | Step::ColScale => (x * y, y, 0.0),
                Step::LinearCombination => {
                    let (alpha, beta) = (scalar("alpha"), scalar("beta"));
                    (alpha * x + if beta == 0.0 { 0.0 } else { beta * y }, alpha, alpha * x)
                }
                Step::Relu => (if x < 0.0 { 0.0 } else { x }, 1.0, 0.0),
                Step::Gelu => (x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0, 1.13, x),
                Step::GeluTanh => {
                    let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x.powi(3));
                    (x * (1.0 + inner.tanh()) / 2.0, 1.13, x)
                }
                Step::Silu => (x * sigmoid(x), 1.1, 0.0),
                Step::Sigmoid => (sigmoid(x), 0.25, 0.0),
                Step::Tanh => (x.tanh(), 1.0, 0.0),
                Step::LeakyRelu(slope) => (
                    if x < 0.0 { x * f64::from(slope) } else { x },
                    slope.abs().max(1.0).into(),
                    0.0,
                ),
                Step::Clamp(low, high) => (x.clamp(low.into(), high.into()), 1.0, 0.0),
                Step::Scale(factor) => (x * f64::from(factor), factor.into(), 0.0),
                Step::Shift(offset) => (x + f64::from(offset), 1.0, 0.0),
                _ => (f64::NAN, 0.0, 0.0),
            };
            let own = 8.0 * ROUNDING * value.abs().max(scale.abs())
                + UNDERFLOW * x.abs().clamp(1.0, 100.0);
            Bounded { value, error: slope.abs() * error + own }
        })
    }
}

/// Each addition rounds its own result, so this times [`ROUNDING`] bounds a sum's error, to first order.
fn total_of_partial_sums(a: ArrayView1<f32>, b: ArrayView1<f32>, start: f64) -> f64 {
    let partial_sums = a.iter().zip(b).scan(0.0, |sum, (&a, &b)| {
        *sum += f64::from(a) * f64::from(b);
        Some(sum.abs() + start)
    });
    partial_sums.sum()
}

/// The type's relative precision, its smallest step and its largest value.
fn limits(dtype: DType) -> [f64; 3] {
    match dtype {
        DType::F16 => [f16::EPSILON, f16::MIN_POSITIVE_SUBNORMAL, f16::MAX].map(f16::to_f64_const),
        DType::Bf16 => {
            [bf16::EPSILON, bf16::MIN_POSITIVE_SUBNORMAL, bf16::MAX].map(bf16::to_f64_const)
        }
        _ => [f32::EPSILON, f32::from_bits(1), f32::MAX].map(f64::from),
    }
}

fn tolerance(Bounded { value, error }: Bounded, dtype: DType) -> f64 {
    let [precision, smallest, _] = limits(dtype);
    error + (value.abs() + error) * precision / 2.0 + smallest
}

/// A NaN must be expected, and so must an infinity, if only as an overflow.
fn agrees(got: f32, wanted: Bounded, dtype: DType) -> bool {
    let got = f64::from(got);
    if got.is_nan() || !wanted.value.is_finite() {
        return (got.is_nan() && wanted.value.is_nan()) || got == wanted.value;
    }
    if got.is_infinite() {
        return got.signum() * wanted.value + wanted.error > limits(dtype)[2]
            && wanted.error.is_finite();
    }
    // An infinite input leaves no bound, yet a step such as `relu` can still give an exact result.
    let tolerance = Some(tolerance(wanted, dtype)).filter(|tolerance| tolerance.is_finite());
    (got - wanted.value).abs() <= tolerance.unwrap_or(wanted.value.abs() * limits(dtype)[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exactly(value: f64) -> Bounded {
        Bounded { value, error: 0.0 }
    }

    #[test]
    fn nan_and_infinity_pass_only_where_they_are_expected() {
        assert!(!agrees(f32::NAN, exactly(1.0), DType::F16));
        assert!(!agrees(f32::NAN, Bounded { value: 1.0, error: f64::INFINITY }, DType::F16));
        assert!(!agrees(1.0, exactly(f64::NAN), DType::F16));
        assert!(agrees(f32::NAN, exactly(f64::NAN), DType::F16));
        assert!(!agrees(f32::INFINITY, exactly(60_000.0), DType::F16));
        assert!(!agrees(f32::NEG_INFINITY, exactly(131_072.0), DType::F16));
        assert!(!agrees(65504.0, exactly(131_072.0), DType::F16));
        assert!(agrees(f32::INFINITY, exactly(131_072.0), DType::F16));
    }

    #[test]
    fn one_rounding_passes_and_the_next_value_does_not() {
        assert!(agrees(1025.0, exactly(1025.4), DType::F16));
        assert!(!agrees(1026.0, exactly(1025.4), DType::F16));
    }

    #[test]
    fn one_product_dropped_from_a_long_sum_is_found() {
        let plan =
            crate::check::check_file("recipes/gemm_f32_f32.yaml".as_ref(), None).resolved.unwrap();
        let shape = crate::cli::shape::Shape { m: 2, n: 3, k: 8192 };
        let workload = Workload::new(&plan.config.recipe, shape, &[], &[]).unwrap();
        let a = Array2::from_shape_fn((2, 8192), |(_, k)| if k % 3 == 0 { 1.0 } else { -0.5 });
        let inputs = [("a", a), ("b", Array2::from_elem((8192, 3), 0.25))];
        let mut result = inputs[0].1.dot(&inputs[1].1);
        assert!(compare(&workload, &inputs, &result).mismatch.is_none());
        result[(1, 2)] += 0.125;
        let mismatch = compare(&workload, &inputs, &result).mismatch.unwrap();
        assert_eq!((mismatch.row, mismatch.col), (1, 2));
    }
}
