//! A and B as the cube multiplies them, and as exact arithmetic would.

use catlass_runtime::{DType, Element, for_element};
use ndarray::Dimension;

use super::Tensors;
use crate::check::{ScaleInput, scale_inputs};
use crate::recipe::{B_ZERO, Recipe};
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

/// Gives A and B the values that the cube multiplies: both have their scales, a B that is scaled by groups
/// is rounded to A's type, and both are rounded to hf32.
pub(super) fn as_multiplied(recipe: &Recipe, tensors: &mut Tensors) -> OperandTallies {
    let (dtype, mut tallies) = (recipe.dtypes[0], OperandTallies::default());
    let range = Range::of(dtype);
    scale(recipe, tensors, |b, zero, scale| {
        if recipe.weight_group().is_none() {
            let exact = b * scale;
            return if recipe.is_microscaled() { (exact as f32).into() } else { exact };
        }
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

/// Gives A and B the values that they stand for, with no rounding.
pub(super) fn as_meant(recipe: &Recipe, tensors: &mut Tensors) {
    scale(recipe, tensors, |x, zero, scale| (x - zero) * scale);
}

/// Replaces each element of an operand that has scales by `scaled` of it, its block's zero and its block's scale.
fn scale(recipe: &Recipe, tensors: &mut Tensors, mut scaled: impl FnMut(f64, f64, f64) -> f64) {
    let (operands, others) = tensors.split_at_mut(2);
    let at = |name: &str, place: &[usize]| {
        let (_, values) = others.iter().find(|(known, _)| *known == name)?;
        let place = place[place.len().checked_sub(values.ndim())?..].iter().zip(values.shape());
        Some(values[&place.map(|(&index, &extent)| index.min(extent - 1)).collect::<Vec<_>>()[..]])
    };
    for ScaleInput { name, side, block, .. } in
        scale_inputs(recipe).into_iter().filter(|it| !it.is_optional())
    {
        for (place, value) in operands[side].1.indexed_iter_mut() {
            let mut place = place.slice().to_vec();
            place
                .iter_mut()
                .rev()
                .zip(block.iter().rev())
                .for_each(|(index, extent)| *index /= extent);
            *value = scaled(
                *value,
                at(B_ZERO, &place).unwrap_or(0.0),
                at(name, &place).unwrap_or(f64::NAN),
            );
        }
    }
}

fn rounded<T: Element>(value: f32) -> f64 {
    T::nearest(value.into()).to_f64()
}
