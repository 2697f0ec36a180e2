//! Parts of shape inference.

use catlass_runtime::TensorDesc;
use catlass_runtime::boost_comm::Options;

/// An output like the first input, and dense.
pub fn same_shape(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    Ok(TensorDesc::new(inputs[0].dtype(), inputs[0].shape()))
}

/// The output of two inputs of one type that broadcast, as in NumPy.
pub fn broadcast(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    let (a, b) = (&inputs[0], &inputs[1]);
    if a.dtype() != b.dtype() {
        return Err(format!("{a} and {b} differ in type; cast one"));
    }
    let shape = TensorDesc::broadcast_shape(a.shape(), b.shape());
    Ok(TensorDesc::new(a.dtype(), shape.ok_or_else(|| format!("{a} and {b} do not broadcast"))?))
}

/// An axis of a tensor, where a negative one counts from the last.
pub fn axis(given: i64, of: &TensorDesc) -> Result<usize, String> {
    let rank = of.shape().len() as i64;
    let found = (-rank..rank).contains(&given).then(|| given.rem_euclid(rank) as usize);
    found.ok_or_else(|| format!("{of} has no axis {given}"))
}
