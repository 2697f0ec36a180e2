//! Building blocks for an operator's shape inference.

use catlass_runtime::TensorDesc;
use catlass_runtime::boost_comm::Options;

/// Infers a dense output with the type and shape of the first input.
pub fn same_shape(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    Ok(TensorDesc::new(inputs[0].dtype(), inputs[0].shape()))
}

/// Infers the output of an element-wise operator. The inputs must have one type, and shapes that
/// broadcast as in NumPy.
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

/// Checks an option, such as ONNX's `stash_type`, that sets the minimum precision of statistics.
/// Any float type is accepted, because statistics are always computed in `f32`.
pub fn check_precision(options: &Options, name: &str) -> Result<(), String> {
    let integer = options.dtype(name).filter(|dtype| dtype.is_integer());
    integer.map_or(Ok(()), |dtype| Err(format!("`{name}` must be a float, not {dtype}")))
}

/// Resolves an axis number for the tensor `of`. Negative numbers count from the last axis.
pub fn axis(given: i64, of: &TensorDesc) -> Result<usize, String> {
    let rank = of.shape().len() as i64;
    let found = (-rank..rank).contains(&given).then(|| given.rem_euclid(rank) as usize);
    found.ok_or_else(|| format!("{of} has no axis {given}"))
}
