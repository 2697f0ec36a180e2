//! What the kernel may give for one element of C.

use catlass_runtime::{DType, Step};
use ndarray::ArrayView1;

use super::bounded::{Bounded, OVERFLOW, ROUNDING, UNDERFLOW};
use super::exact::Inputs;
use super::stored::Stored;
use crate::check::{clamps_i32, integer_steps};
use crate::recipe::Recipe;

/// One element's dot product.
pub(super) struct Sum<'a> {
    pub value: f64,
    /// The product of the two vectors' lengths, which no partial sum exceeds.
    pub bound: f64,
    pub factors: [ArrayView1<'a, f64>; 2],
}

/// The arithmetic that a recipe promises: i32 or f32 accumulation, f32 steps, and one rounding.
pub(super) struct Arithmetic<'a> {
    recipe: &'a Recipe,
    integer_steps: usize,
    clamps_i32: bool,
    pub stored: Stored,
}

impl<'a> Arithmetic<'a> {
    pub fn of(recipe: &'a Recipe) -> Self {
        let stored = Stored::new(recipe.dtypes[2], recipe.saturates);
        Self {
            recipe,
            integer_steps: integer_steps(recipe),
            clamps_i32: clamps_i32(recipe),
            stored,
        }
    }

    /// The expected value that `got` agrees with; or, as the error, the one that it misses.
    pub fn judge(&self, got: f64, sum: &Sum, input: Inputs) -> Result<Bounded, Bounded> {
        let accept =
            |wanted| if self.stored.agrees(got, wanted) { Ok(wanted) } else { Err(wanted) };
        let check = |sum: Bounded| accept(self.finish(sum, 0, input));
        if self.recipe.dtypes[0].is_integer() {
            let saturated =
                |missed| self.saturated(sum, input).and_then(|it| accept(it).ok()).ok_or(missed);
            return check(Bounded::exact(sum.value)).or_else(saturated);
        }
        let k = sum.factors[0].len() as f64;
        let with_error =
            |error| Bounded::default().then(sum.value, error + k * UNDERFLOW * ROUNDING);
        let starts_at_bias = self.recipe.steps().next() == Some(&Step::Bias);
        let start = if starts_at_bias { input("bias").abs() } else { 0.0 };
        // A bias that is not finite decides the result, whatever the sum's error.
        let start = if start.is_finite() { start } else { 0.0 };

        // Roundings usually cancel, and grow as √k. Only where that bound fails, or where a partial
        // sum may overflow, is it worth walking the sum for the strict one.
        let usual = ROUNDING * k.sqrt() * (sum.bound + start);
        if sum.bound + start < OVERFLOW / 2.0
            && let Ok(wanted) = check(with_error(usual))
        {
            return Ok(wanted);
        }
        let walk = Walk::along(sum.factors, start);
        let error = ROUNDING * walk.total_of_partial_sums;
        let mut strict = check(with_error(error));
        if starts_at_bias {
            // An accumulator that starts from the bias may stay in range where the bare sum does not.
            let biased = Bounded::default().then(sum.value + input("bias"), error);
            let later = self.recipe.epilogue[1..].iter();
            let from_bias = later.fold(biased.rounded(), |x, step| x.after(step, input));
            strict = strict.or_else(|missed| accept(from_bias).or(Err(missed)));
        }

        // Which partial sums overflow depends on how the schedule cuts k.
        let overflows = [
            (walk.positive > OVERFLOW, f64::INFINITY),
            (walk.negative > OVERFLOW, f64::NEG_INFINITY),
            (walk.positive > OVERFLOW && walk.negative > OVERFLOW, f64::NAN),
        ];
        let mut possible = overflows.into_iter().filter(|(is_possible, _)| *is_possible);
        let overflowed = |value| Bounded { has_overflowed: true, ..Bounded::exact(value) };
        strict
            .or_else(|missed| possible.find_map(|(_, it)| check(overflowed(it)).ok()).ok_or(missed))
    }

    /// The result if the cube's integer sum, which may start from the bias, has saturated on the way.
    /// Terms of the other sign may then have brought it back.
    fn saturated(&self, sum: &Sum, input: Inputs) -> Option<Bounded> {
        let starts_at_bias =
            self.integer_steps > 0 && self.recipe.steps().next() == Some(&Step::Bias);
        let start = if starts_at_bias { input("bias") } else { 0.0 };
        let (Walk { positive, negative, .. }, [least, most]) =
            (Walk::along(sum.factors, 0.0), [i32::MIN, i32::MAX].map(f64::from));
        let excess = (start + positive - most).max(least - start + negative);
        let (value, error) =
            ((start + sum.value).clamp(least, most), excess.min(positive).min(negative));
        let sum = Bounded { value, error, has_saturated: true, ..Bounded::default() };
        (excess > 0.0).then(|| self.finish(sum, starts_at_bias.into(), input))
    }

    /// Applies the steps after the first `done`.
    fn finish(&self, sum: Bounded, done: usize, input: Inputs) -> Bounded {
        let (in_i32, in_f32) = self.recipe.epilogue.split_at(self.integer_steps);
        let x = in_i32[done..]
            .iter()
            .fold(sum, |x, it| x.after_in_i32(&it.step, input, self.clamps_i32));
        let stays_i32 = self.recipe.dtypes[0].is_integer() && self.recipe.dtypes[2] == DType::I32;
        if stays_i32 && in_f32.is_empty() {
            return x;
        }
        in_f32.iter().fold(x.rounded(), |x, step| x.after(step, input))
    }
}

/// What a dot product passes through, from a start of the given magnitude.
struct Walk {
    /// Each addition rounds its own result, so this times [`ROUNDING`] bounds the error, to first order.
    total_of_partial_sums: f64,
    /// The largest magnitudes that a sum of some of the terms has, on each side of zero.
    positive: f64,
    negative: f64,
}

impl Walk {
    fn along([a, b]: [ArrayView1<f64>; 2], start: f64) -> Self {
        let mut walk = Self { total_of_partial_sums: 0.0, positive: start, negative: start };
        let mut sum = 0.0;
        for term in a.iter().zip(b).map(|(a, b)| a * b) {
            sum += term;
            walk.total_of_partial_sums += f64::abs(sum) + start;
            *if term > 0.0 { &mut walk.positive } else { &mut walk.negative } += term.abs();
        }
        walk
    }
}
