//! What the kernel may give for one element of C.

use catlass_base::epilogue::Binary;
use catlass_runtime::{DType, Step};
use ndarray::ArrayView1;

use super::bounded::{Bounded, OVERFLOW, ROUNDING, UNDERFLOW};
use super::exact::{self, Inputs};
use super::stored::Stored;
use crate::check::{clamps_i32, integer_steps};
use crate::recipe::{EpilogueStep, Recipe, around_break};

/// One element's dot product.
pub(super) struct Sum<'a> {
    pub value: f64,
    /// The product of the two vectors' lengths, which no partial sum exceeds.
    pub bound: f64,
    pub factors: [ArrayView1<'a, f64>; 2],
}

/// Takes a value that the kernel may have had, and gives what C should then hold; as the error, if
/// C holds something else.
type Accept<'a> = &'a dyn Fn(Bounded) -> Result<Bounded, Bounded>;

/// One element of the product, and the epilogue's inputs beside it.
pub(super) struct Term<'a> {
    pub sum: Sum<'a>,
    pub input: Inputs<'a>,
}

/// What one element of C is computed from.
pub(super) struct Element<'a> {
    pub first: Term<'a>,
    /// With `swiglu`, the term that the first one gates, and the inputs beside C's own element.
    pub gated: Option<(Term<'a>, Inputs<'a>)>,
}

/// The arithmetic that a recipe promises: i32 or f32 accumulation, f32 steps, and one rounding.
pub(super) struct Arithmetic<'a> {
    recipe: &'a Recipe,
    /// The element-wise steps before any `swiglu` or reference, and those after it.
    steps: [&'a [EpilogueStep]; 2],
    integer_steps: usize,
    clamps_i32: bool,
    pub stored: Stored,
}

impl<'a> Arithmetic<'a> {
    pub fn of(recipe: &'a Recipe) -> Self {
        let stored = Stored::new(recipe.dtypes[2], recipe.saturates);
        let steps =
            &recipe.epilogue[..recipe.epilogue.len() - usize::from(recipe.quantises_rows())];
        Self {
            recipe,
            steps: around_break(steps).unwrap_or([steps, &[]]),
            integer_steps: integer_steps(recipe),
            clamps_i32: clamps_i32(recipe),
            stored,
        }
    }

    /// The expected value that `got` agrees with; or, as the error, the one that it misses. A row
    /// that is quantised has been divided by `divisor`.
    pub fn judge(
        &self,
        got: f64,
        element: &Element,
        divisor: Option<f64>,
    ) -> Result<Bounded, Bounded> {
        let accept = |x: Bounded| {
            let wanted = divisor.map_or(x, |it| x.binary(Binary::Div, Bounded::exact(it)));
            if self.stored.agrees(got, wanted) { Ok(wanted) } else { Err(wanted) }
        };
        self.explain(element, &accept)
    }

    /// The element before it is quantised or rounded, with the error that its sums usually have.
    pub fn usual(&self, element: &Element) -> Bounded {
        self.explain(element, &Ok).unwrap_or_else(|wanted| wanted)
    }

    /// The element before it is quantised or rounded, by exact arithmetic.
    pub fn exact(&self, Element { first, gated }: &Element) -> f64 {
        let [before, after] = self.steps;
        let value = |term: &Term| exact::epilogue(before, term.sum.value, term.input);
        gated.as_ref().map_or_else(
            || value(first),
            |(up, input)| {
                let gate = exact::step(&Step::Silu, value(first), input).value;
                exact::epilogue(after, gate * value(up), input)
            },
        )
    }

    fn explain(
        &self,
        Element { first, gated }: &Element,
        accept: Accept,
    ) -> Result<Bounded, Bounded> {
        let Some((up, input)) = gated else { return self.explain_term(first, accept) };
        self.explain_term(first, &|gate| {
            self.explain_term(up, &|up| {
                let x = gate.step(&Step::Silu, input).binary(Binary::Mul, up);
                accept(self.steps[1].iter().fold(x, |x, step| x.after(step, input)))
            })
        })
    }

    /// Tries each value that the steps before any `swiglu` may give, the likeliest first.
    fn explain_term(
        &self,
        &Term { ref sum, input }: &Term,
        accept: Accept,
    ) -> Result<Bounded, Bounded> {
        let check = |sum: Bounded| accept(self.finish(sum, 0, input));
        if self.recipe.sums().is_integer() {
            let saturated =
                |missed| self.saturated(sum, input).and_then(|it| accept(it).ok()).ok_or(missed);
            return check(Bounded::exact(sum.value)).or_else(saturated);
        }
        let k = sum.factors[0].len() as f64;
        // The sum of each block of k is converted, multiplied by two scales, and added.
        let of_scales =
            if self.recipe.k_block().is_some() { 4.0 * ROUNDING * sum.bound } else { 0.0 };
        let with_error = |error| {
            Bounded::default().then(sum.value, error + of_scales + k * UNDERFLOW * ROUNDING)
        };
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
            let later = self.steps[0][1..].iter();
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
        let (in_i32, in_f32) = self.steps[0].split_at(self.integer_steps);
        let x = in_i32[done..]
            .iter()
            .fold(sum, |x, it| x.after_in_i32(&it.step, input, self.clamps_i32));
        let stays_i32 = self.recipe.sums().is_integer() && self.recipe.dtypes[2] == DType::I32;
        if stays_i32 && self.recipe.epilogue.len() == self.integer_steps {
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
