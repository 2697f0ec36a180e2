//! The one rounding of a result to C's type.

use catlass_runtime::DType;

use super::bounded::Bounded;
use crate::tools::simulate::range::Range;

/// How C stores a value.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    dtype: DType,
    pub range: Range,
    /// Conversions to integers always do.
    pub saturates: bool,
}

impl Stored {
    pub fn new(dtype: DType, saturates: bool) -> Self {
        Self { dtype, range: Range::of(dtype), saturates: saturates || dtype.is_integer() }
    }

    /// What a value is before it is rounded.
    pub fn limited(self, value: f64) -> f64 {
        match self.saturates {
            false => value,
            true if value.is_nan() => 0.0,
            true => value.clamp(self.range.lowest, self.range.highest),
        }
    }

    pub fn tolerance(self, Bounded { value, error, .. }: Bounded) -> f64 {
        error + self.range.rounding(self.limited(value).abs() + error)
    }

    /// A NaN must be expected, and so must an infinity, if only as an overflow.
    pub fn agrees(self, got: f64, wanted: Bounded) -> bool {
        let value = self.limited(wanted.value);
        let may_overflow =
            |sign: f64| !self.saturates && sign * value + wanted.error > self.range.highest;
        if wanted.is_undetermined || got == value {
            true
        } else if got.is_nan() {
            value.is_nan() || (self.dtype == DType::F8e4m3 && may_overflow(value.signum()))
        } else if got.is_infinite() {
            may_overflow(got.signum())
        } else {
            value.is_finite() && (got - value).abs() <= self.tolerance(wanted)
        }
    }
}

/// How far a stored value is from the exact one. It is infinite if only one of them is a number.
pub(super) fn distance(got: f64, exact: f64) -> f64 {
    match (got - exact).abs() {
        _ if got == exact || (got.is_nan() && exact.is_nan()) => 0.0,
        difference if difference.is_nan() => f64::INFINITY,
        difference => difference,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees(got: f64, wanted: f64, dtype: DType, saturates: bool) -> bool {
        Stored::new(dtype, saturates).agrees(got, Bounded::exact(wanted))
    }

    #[test]
    fn nan_and_infinity_pass_only_where_they_are_expected() {
        let half = |got, wanted| agrees(got, wanted, DType::F16, false);
        assert!(!half(f64::NAN, 1.0) && !half(1.0, f64::NAN) && half(f64::NAN, f64::NAN));
        let unbounded = Bounded { error: f64::INFINITY, ..Bounded::exact(1.0) };
        assert!(!Stored::new(DType::F16, false).agrees(f64::NAN, unbounded));
        assert!(!half(f64::INFINITY, 60_000.0) && !half(f64::NEG_INFINITY, 131_072.0));
        assert!(!half(65504.0, 131_072.0) && half(f64::INFINITY, 131_072.0));
        for (dtype, most) in [(DType::F16, 65504.0), (DType::F32, f32::MAX.into())] {
            assert!(agrees(most, 1e40, dtype, true) && !agrees(f64::INFINITY, 1e40, dtype, true));
        }
        assert!(
            agrees(f64::NAN, -500.0, DType::F8e4m3, false)
                && !agrees(f64::NAN, 400.0, DType::F8e4m3, false)
        );
    }

    #[test]
    fn one_rounding_passes_and_the_next_value_does_not() {
        assert!(
            agrees(1025.0, 1025.4, DType::F16, false) && !agrees(1026.0, 1025.4, DType::F16, false)
        );
        assert!(!agrees(100_000_001.0, 100_000_000.0, DType::I32, false));
    }
}
