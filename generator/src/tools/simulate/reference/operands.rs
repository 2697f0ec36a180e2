//! A and B as the cube multiplies them, and as exact arithmetic would.

use catlass_runtime::{DType, Element, for_element};
use ndarray::Dimension;

use super::Tensors;
use crate::recipe::Recipe;
use crate::tools::simulate::loss::Tally;
use crate::tools::simulate::range::Range;

/// What A and B lose between the device's memory and the cube.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::tools::simulate) struct OperandTallies {
    /// What a narrow B loses when it is scaled.
    pub scaled_weights: Tally,
    /// What A and B lose when they are rounded to hf32.
    pub in_hf32: [Tally; 2],
}

/// Gives A and B the values that the cube multiplies: B is scaled by groups and rounded to A's type,
/// and both are rounded to hf32.
pub(super) fn as_multiplied(recipe: &Recipe, tensors: &mut Tensors) -> OperandTallies {
    let (dtype, mut tallies) = (recipe.dtypes[0], OperandTallies::default());
    let range = Range::of(dtype);
    scale_b(recipe, tensors, |b, zero, scale| {
        let scaled = (b as f32 - zero as f32) * scale as f32;
        let stored = for_element!(dtype, rounded(scaled));
        tallies.scaled_weights.record((b - zero) * scale, stored, range);
        stored
    });
    if dtype == DType::Hf32 {
        let mantissa_bits = recipe.soc.hf32_mantissa_bits() as i32;
        for ((_, values), tally) in tensors.iter_mut().zip(&mut tallies.in_hf32) {
            for value in values.iter_mut() {
                let given = *value;
                if given.is_normal() {
                    let exponent = (given.abs().log2().floor() as i32).max(f32::MIN_EXP - 1);
                    let unit = 2_f64.powi(exponent - mantissa_bits);
                    *value = (((given / unit).round_ties_even() * unit) as f32).into();
                }
                tally.record(given, *value, range);
            }
        }
    }
    tallies
}

/// Gives B the values that it stands for, with no rounding.
pub(super) fn as_meant(recipe: &Recipe, tensors: &mut Tensors) {
    scale_b(recipe, tensors, |b, zero, scale| (b - zero) * scale);
}

/// Under `quant`, replaces each element of B by `scaled` of it, its group's zero and its group's scale.
fn scale_b(recipe: &Recipe, tensors: &mut Tensors, mut scaled: impl FnMut(f64, f64, f64) -> f64) {
    let (Some(group), [_, (_, b), others @ ..]) = (recipe.quant_group, tensors) else { return };
    let at = |name, place: &[usize]| {
        let (_, values) = others.iter().find(|(known, _)| *known == name)?;
        let place = place[place.len().checked_sub(values.ndim())?..].iter().zip(values.shape());
        Some(values[&place.map(|(&index, &extent)| index.min(extent - 1)).collect::<Vec<_>>()[..]])
    };
    for (place, value) in b.indexed_iter_mut() {
        let mut place = place.slice().to_vec();
        let rows = place.len() - 2;
        place[rows] /= group;
        let [zero, scale] = [("b_zero", 0.0), ("b_scale", f64::NAN)]
            .map(|(name, absent)| at(name, &place).unwrap_or(absent));
        *value = scaled(*value, zero, scale);
    }
}

fn rounded<T: Element>(value: f32) -> f64 {
    T::nearest(value.into()).to_f64()
}
