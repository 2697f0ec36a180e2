//! The rules for steps that work across a row, and what they make of a product.

use super::Step;
use crate::{DType, Order, TensorDesc};

/// The steps before the one that pairs columns, and those after it. `None` if no step does.
pub fn around_pairing<T: AsRef<Step>>(steps: &[T]) -> Option<[&[T]; 2]> {
    let place = steps.iter().position(|step| step.as_ref().pairs_columns())?;
    Some([&steps[..place], &steps[place + 1..]])
}

impl AsRef<Self> for Step {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Refuses steps that cannot follow each other.
pub fn check_order(steps: &[impl AsRef<Step>]) -> Result<(), String> {
    let mut steps = steps.iter().map(AsRef::as_ref);
    if steps.clone().filter(|step| step.pairs_columns()).count() > 1 {
        return Err("an epilogue has at most one `swiglu`".into());
    }
    if steps.clone().any(Step::is_reference)
        && steps.clone().filter(|it| !it.is_element_wise()).count() > 1
    {
        return Err("a `reference` does not go with `swiglu` or `quantize_rows`".into());
    }
    steps.find(|step| **step == Step::QuantizeRows);
    steps.next().map_or(Ok(()), |next| {
        Err(format!("`quantize_rows` is the last step, and `{}` follows it", next.name()))
    })
}

/// Whether rows can be quantised to this type.
pub fn is_quantised(dtype: DType) -> bool {
    dtype.bits() == 8
}

/// The dense output that the steps make of an operator's own.
pub fn output_after(steps: &[Step], own: TensorDesc) -> Result<TensorDesc, String> {
    if steps.iter().all(Step::is_element_wise) {
        return Ok(own);
    }
    check_order(steps)?;
    let quantises = steps.contains(&Step::QuantizeRows);
    let mut shape = own.shape().to_vec();
    let [.., _, columns] = &mut shape[..] else {
        return Err(format!("a step that works across a row takes matrices, not {own}"));
    };
    if around_pairing(steps).is_some() {
        if !columns.is_multiple_of(2) {
            return Err(format!("`swiglu` pairs columns, so n must be even, not {columns}"));
        }
        *columns /= 2;
    }
    if quantises && *columns == 0 {
        return Err("`quantize_rows` needs at least one column".into());
    }
    Ok(TensorDesc::new(if quantises { DType::I8 } else { own.dtype() }, shape))
}

/// What n must be a multiple of, so that the second half of B starts on a byte, or on a strip.
pub fn n_unit(pairing: Option<&Step>, b: DType, order: Order) -> usize {
    match (pairing, order) {
        (None, _) => 1,
        (Some(Step::Swiglu), Order::RowMajor) => 2 * b.per_byte(),
        (Some(Step::Swiglu), Order::Zn) => 2 * b.per_block(),
        (Some(_), _) => 2,
    }
}
