//! What each type can hold. These figures are the reference's own, and not the simulator's.

use catlass_runtime::DType;

#[derive(Clone, Copy)]
pub(super) struct Range {
    /// The distance from 1 to the next value; 0 for an integer type.
    pub precision: f64,
    /// The smallest magnitude that keeps the full precision; 0 for an integer type.
    pub least_normal: f64,
    /// The smallest step between two values.
    pub least_step: f64,
    pub lowest: f64,
    pub highest: f64,
}

impl Range {
    pub fn of(dtype: DType) -> Self {
        let float = |mantissa_bits: i32, least_exponent: i32, highest: f64| Self {
            precision: 2_f64.powi(-mantissa_bits),
            least_normal: 2_f64.powi(least_exponent),
            least_step: 2_f64.powi(least_exponent - mantissa_bits),
            lowest: -highest,
            highest,
        };
        let integer = |bits: i32| {
            let lowest = -2_f64.powi(bits - 1);
            Self {
                precision: 0.0,
                least_normal: 0.0,
                least_step: 1.0,
                lowest,
                highest: -lowest - 1.0,
            }
        };
        match dtype {
            DType::F32 | DType::Hf32 => float(23, -126, f32::MAX.into()),
            DType::F16 => float(10, -14, 65504.0),
            DType::Bf16 => float(7, -126, 3.389_531_389_251_535_5e38),
            DType::F8e4m3 => float(3, -6, 448.0),
            DType::F8e5m2 => float(2, -14, 57344.0),
            DType::F4e2m1 => float(1, 0, 6.0),
            DType::E8m0 => float(0, -127, 2_f64.powi(127)),
            DType::I64 => integer(64),
            DType::I32 => integer(32),
            DType::I8 => integer(8),
            DType::I4 => integer(4),
        }
    }

    pub fn contains(self, value: f64) -> bool {
        (self.lowest..=self.highest).contains(&value)
    }

    /// The most that rounding to nearest changes a value of this magnitude.
    pub fn rounding(self, magnitude: f64) -> f64 {
        (magnitude * self.precision).max(self.least_step) / 2.0
    }
}
