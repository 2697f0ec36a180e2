//! What the kernel may give for the scale of a quantised row.

use super::bounded::{Bounded, ROUNDING, UNDERFLOW};

/// Where the largest magnitude of a row may lie, as the kernel has it.
#[derive(Default)]
pub(super) struct Largest {
    least: f64,
    most: f64,
    has_nan: bool,
    is_undetermined: bool,
}

impl Largest {
    /// The values have the errors that sums of `k` terms usually have, which grow as √k. Here they
    /// get the worst, which grow as k.
    pub fn of(row: impl Iterator<Item = Bounded>, k: usize) -> Self {
        let margin = (k.max(1) as f64).sqrt();
        row.fold(Self::default(), |so_far, it| Self {
            least: so_far.least.max(it.value.abs() - margin * it.error),
            most: so_far.most.max(it.value.abs() + margin * it.error),
            has_nan: so_far.has_nan || it.value.is_nan(),
            is_undetermined: so_far.is_undetermined || it.is_undetermined,
        })
    }

    /// Whether `scale` is it over `highest`; if not, the value wanted and its tolerance.
    pub fn judge(&self, scale: f64, highest: f64) -> Result<(), [f64; 2]> {
        let least = self.least / highest * (1.0 - 2.0 * ROUNDING) - UNDERFLOW * ROUNDING;
        let most = self.most / highest * (1.0 + 2.0 * ROUNDING) + UNDERFLOW * ROUNDING;
        match (self.has_nan, scale.is_nan()) {
            _ if self.is_undetermined => Ok(()),
            (true, true) => Ok(()),
            (true, false) => Err([f64::NAN, 0.0]),
            (false, _) if (least..=most).contains(&scale) => Ok(()),
            (false, _) => Err([least.midpoint(most), (most - least) / 2.0]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_is_the_largest_magnitude_over_the_types() {
        let agrees = |row: &[f64], scale| {
            Largest::of(row.iter().copied().map(Bounded::exact), 64).judge(scale, 127.0).is_ok()
        };
        assert!(agrees(&[3.0, -254.0], 2.0) && agrees(&[0.0, 0.0], 0.0));
        assert!(!agrees(&[3.0, -254.0], 254.0 / 128.0) && !agrees(&[3.0, -254.0], 3.0 / 127.0));
        assert!(!agrees(&[0.0], 1.0) && !agrees(&[1.0], f64::NAN) && !agrees(&[f64::NAN], 1.0));
        assert!(agrees(&[1.0, f64::INFINITY], f64::INFINITY) && agrees(&[f64::NAN], f64::NAN));
    }
}
