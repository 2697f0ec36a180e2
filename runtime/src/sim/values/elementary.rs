//! Elementary functions with the same bits on every host, which the host's own do not have.

/// e^x within about one unit in the last place.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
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

/// The natural logarithm, within about two units in the last place.
#[inline(always)]
pub(super) fn ln(x: f32) -> f32 {
    const SUBNORMAL_SHIFT: i32 = 24;
    const LOWEST: i32 = std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed();

    // x = 2^n m, with m between √½ and √2; and ln m = 2 atanh s.
    let shift = if x < f32::MIN_POSITIVE { SUBNORMAL_SHIFT } else { 0 };
    let bits = (x * (1 << shift) as f32).to_bits().cast_signed();
    let n = bits.wrapping_sub(LOWEST) >> 23;
    let m = f32::from_bits(bits.wrapping_sub(n << 23).cast_unsigned());
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 2.0_f32 / 9.0;
    for coefficient in [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0] {
        series = series.mul_add(s * s, coefficient);
    }
    let ln_m = (s * s * s).mul_add(series, 2.0 * s);
    match x {
        0.0 => f32::NEG_INFINITY,
        f32::INFINITY => x,
        _ if x > 0.0 => ((n - shift) as f32).mul_add(std::f32::consts::LN_2, ln_m),
        _ => f32::NAN,
    }
}

#[cfg(test)]
mod tests {
    use super::{exp, ln};

    #[test]
    fn ln_is_within_three_ulps_of_double_precision() {
        for x in (1..f32::INFINITY.to_bits()).step_by(997).map(f32::from_bits) {
            let wanted = f64::from(x).ln() as f32;
            assert!(ln(x).to_bits().abs_diff(wanted.to_bits()) <= 3, "ln({x})");
        }
        assert!(ln(-1.0).is_nan() && ln(f32::NAN).is_nan());
        assert_eq!([ln(0.0), ln(1.0), ln(f32::INFINITY)], [f32::NEG_INFINITY, 0.0, f32::INFINITY]);
    }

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
