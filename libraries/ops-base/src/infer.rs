//! Parts of shape inference.

use catlass_runtime::TensorDesc;
use catlass_runtime::boost_comm::Options;

/// An output like the first input, and dense.
pub fn same_shape(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    Ok(TensorDesc::new(inputs[0].dtype(), inputs[0].shape()))
}

/// The output of inputs of one type that broadcast, as in NumPy.
pub fn broadcast(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    inputs[1..].iter().try_fold(same_shape(inputs, options)?, |a, b| {
        if a.dtype() != b.dtype() {
            return Err(format!("{a} and {b} differ in type; cast one"));
        }
        let shape = TensorDesc::broadcast_shape(a.shape(), b.shape());
        let shape = shape.ok_or_else(|| format!("{a} and {b} do not broadcast"))?;
        Ok(TensorDesc::new(a.dtype(), shape))
    })
}

/// Checks an option that names the least precision for statistics. Those are in `f32`, which meets any.
pub fn check_precision(options: &Options, name: &str) -> Result<(), String> {
    let integer = options.dtype(name).filter(|dtype| dtype.is_integer());
    integer.map_or(Ok(()), |dtype| Err(format!("`{name}` must be a float, not {dtype}")))
}

/// An axis of a tensor, where a negative one counts from the last.
pub fn axis(given: i64, of: &TensorDesc) -> Result<usize, String> {
    let rank = of.shape().len() as i64;
    let found = (-rank..rank).contains(&given).then(|| given.rem_euclid(rank) as usize);
    found.ok_or_else(|| format!("{of} has no axis {given}"))
}
