//! Gives an input its values, from a file or at random.

use catlass_runtime::boost_comm::Call;
use catlass_runtime::{DType, Device, Tensor};

use super::chunks::{for_each_chunk, store};
use super::loss::Tally;
use super::range::Range;
use super::reference::Values;
use super::{TensorFile, Workload};
use crate::tools::error::Result;

/// An input's values on the host.
pub(super) struct Kept {
    /// The values as the device holds them.
    pub stored: Values,
    /// The values before they were cast to the tensor's type. For a random input, these are the
    /// stored values.
    pub given: Values,
}

/// Also counts what the cast to the tensor's type loses.
pub(super) fn from_file(
    npu: &mut Device,
    tensor: &Tensor,
    file: &mut TensorFile,
    keep: bool,
) -> Result<(Option<Kept>, Tally)> {
    // A file of microscaling scales may lack the second of each last pair.
    let mut tensor = tensor.clone();
    if tensor.shape() != file.shape() {
        with(npu, &tensor, false, || 1.0)?;
        for (axis, extent) in file.shape().into_iter().enumerate() {
            tensor = tensor.narrow(axis, 0..extent)?;
        }
    }
    let axes = file.axes().to_vec();
    let mut in_file_order: Vec<usize> = (0..axes.len()).collect();
    in_file_order.sort_by_key(|&axis| axes[axis]);
    let (tensor, range) = (tensor.permute(&in_file_order)?, Range::of(tensor.dtype()));

    let (mut tally, mut all_stored, mut all_given) = (Tally::default(), Vec::new(), None);
    all_stored.reserve_exact(if keep { tensor.desc().elements() } else { 0 });
    for_each_chunk(&tensor, &mut |chunk| {
        let mut given = vec![0.0; chunk.desc().elements()];
        file.read(&mut given, chunk.dtype())?;
        let mut stored = given.clone();
        store(npu, chunk, &mut stored)?;
        given.iter().zip(&stored).for_each(|(&given, &stored)| tally.record(given, stored, range));
        if keep {
            // A second copy is only kept from the first value that the cast changes.
            if given.iter().zip(&stored).any(|(given, stored)| given != stored && !given.is_nan()) {
                all_given.get_or_insert_with(|| all_stored.clone());
            }
            all_given.iter_mut().for_each(|all| all.extend(&given));
            all_stored.extend(stored);
        }
        Ok(())
    })?;
    if !keep {
        return Ok((None, tally));
    }
    let shaped = |values| -> Result<Values> {
        Ok(Values::from_shape_vec(tensor.shape(), values)?.permuted_axes(axes.clone()))
    };
    let stored = shaped(all_stored)?;
    let given = all_given.map_or_else(|| Ok(stored.clone()), shaped)?;
    Ok((Some(Kept { stored, given }), tally))
}

/// Fills a tensor with the values that `next` gives, rounded to its type.
pub(super) fn with(
    npu: &mut Device,
    tensor: &Tensor,
    keep: bool,
    mut next: impl FnMut() -> f64,
) -> Result<Option<Kept>> {
    let mut all = Vec::with_capacity(if keep { tensor.desc().elements() } else { 0 });
    for_each_chunk(tensor, &mut |chunk| {
        let mut values: Vec<f64> = (0..chunk.desc().elements()).map(|_| next()).collect();
        store(npu, chunk, &mut values)?;
        all.extend_from_slice(if keep { &values } else { &[] });
        Ok(())
    })?;
    let stored = keep.then(|| Values::from_shape_vec(tensor.shape(), all)).transpose()?;
    Ok(stored.map(|stored| Kept { given: stored.clone(), stored }))
}

/// Gives every input of a call the values that `run` gives it by default.
pub(super) fn at_random(npu: &mut Device, workload: &Workload, call: &Call) -> Result<()> {
    let mut seeds = fastrand::Rng::with_seed(0);
    for ((name, desc), tensor) in workload.inputs().zip(tensors_of(workload, call)) {
        with(npu, tensor, false, random_values(workload, name, desc.dtype(), seeds.fork()))?;
    }
    Ok(())
}

/// A call's tensors, in the order of [`Workload::tensors`].
pub(super) fn tensors_of<'a>(
    workload: &Workload,
    call: &'a Call,
) -> impl Iterator<Item = &'a Tensor> + use<'a> {
    call.inputs[..workload.operands().len()]
        .iter()
        .chain(call.named_inputs.iter().map(|(_, tensor)| tensor))
}

/// Floats lie between -1 and 1, and narrow integers and fp4 anywhere. Scales are small enough to bring
/// sums of those back into the range of f16.
pub(super) fn random_values(
    workload: &Workload,
    name: &str,
    dtype: DType,
    mut random: fastrand::Rng,
) -> impl FnMut() -> f64 + use<> {
    let b = workload.recipe.dtypes[1];
    let is_scale = b.is_integer() && name.ends_with("scale");
    let size = match dtype {
        _ if is_scale => 1.0 / -Range::of(b).lowest,
        // Scores then differ enough for a wrong weight to show.
        _ if name == "q" && workload.sequences.is_some() => 8.0,
        DType::F4e2m1 => Range::of(dtype).highest,
        _ => 1.0,
    };
    let most = Range::of(dtype).highest.min(if name == "b_zero" { 7.0 } else { 1000.0 }) as i32;
    move || match dtype.is_integer() {
        true => random.i32(-most - 1..=most).into(),
        false if dtype == DType::E8m0 => 2_f64.powi(random.i32(-4..=1)),
        false => f64::from(random.i32(..) >> 8) / f64::from(1 << 23) * size,
    }
}
