//! What the elements of C lost to underflow and overflow, from the accumulator on.

use catlass_runtime::DType;

use super::bounded::Bounded;
use super::stored::{Stored, distance};
use crate::check::clamps_i32;
use crate::recipe::Recipe;
use crate::tools::simulate::loss::{Fate, Loss, Place, Tally};

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::tools::simulate) struct ResultTallies {
    in_cube: Tally,
    in_i32: Tally,
    in_f32: Tally,
    in_output: Tally,
    /// The elements of the output that passed through the tail of an activation.
    in_tail: Tally,
    /// The largest magnitude that C was to store.
    largest: f64,
}

impl ResultTallies {
    /// Counts one element under the first place where it lost its value. `unlimited` is what
    /// `wanted` would be if i32 and f32 had no bounds.
    pub(super) fn record(&mut self, got: f64, wanted: Bounded, unlimited: f64, stored: Stored) {
        self.largest = self.largest.max(unlimited.abs());
        self.in_cube.total += 1;
        self.in_i32.total += 1;
        self.in_f32.total += 1;
        let range = stored.range;
        let is_changed = wanted.has_left_range()
            && unlimited.is_finite()
            && distance(got, unlimited) > 16.0 * range.rounding(unlimited.abs());
        let lost_on_the_way = match () {
            () if wanted.has_saturated => Some(&mut self.in_cube.overflowed),
            () if wanted.has_wrapped => Some(&mut self.in_i32.overflowed),
            () if !is_changed || !range.contains(unlimited) => None,
            () if wanted.has_overflowed => Some(&mut self.in_f32.overflowed),
            () if wanted.has_faded => None,
            () if got == 0.0 => Some(&mut self.in_f32.zeroed),
            () => Some(&mut self.in_f32.subnormal),
        };
        // A sum that cancels to less than its rounding errors has not underflowed.
        let is_noise =
            !wanted.has_underflowed && unlimited.abs() <= wanted.error && got.is_finite();
        match lost_on_the_way {
            None if !is_noise && wanted.has_faded => self.in_tail.record(unlimited, got, range),
            None if !is_noise => self.in_output.record(unlimited, got, range),
            count => {
                count.into_iter().for_each(|count| *count += 1);
                self.in_output.total += 1;
            }
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            in_cube: self.in_cube.plus(other.in_cube),
            in_i32: self.in_i32.plus(other.in_i32),
            in_f32: self.in_f32.plus(other.in_f32),
            in_output: self.in_output.plus(other.in_output),
            in_tail: self.in_tail.plus(other.in_tail),
            largest: self.largest.max(other.largest),
        }
    }

    pub fn losses(mut self, recipe: &Recipe) -> impl Iterator<Item = Loss> {
        let stored = Stored::new(recipe.dtypes[2], recipe.saturates);
        // The tail of an activation is meant to vanish, but only beside larger results.
        if self.largest >= stored.range.least_normal {
            (self.in_tail.zeroed, self.in_tail.subnormal) = (0, 0);
        }
        let in_output = self.in_output.plus(self.in_tail);
        let of_i32 = if clamps_i32(recipe) { Fate::Saturated } else { Fate::Wrapped };
        let of_output = if stored.saturates { Fate::Saturated } else { Fate::NotFinite };
        (self.in_cube.losses(Place::Arithmetic, DType::I32, Fate::Saturated))
            .chain(self.in_i32.losses(Place::Arithmetic, DType::I32, of_i32))
            .chain(self.in_f32.losses(Place::Arithmetic, DType::F32, Fate::NotFinite))
            .chain(in_output.losses(Place::Output, recipe.dtypes[2], of_output))
    }
}
