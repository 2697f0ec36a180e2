//! Views of a value, which need no launch and no memory.

use catlass_runtime::{Error, Result, TensorDesc};

/// A view of a value, described without knowing the value's shape.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// Swaps the last two axes.
    Transpose,
    /// Reorders the axes: axis `i` of the view is axis `axes[i]` of the value.
    Permute(Vec<usize>),
    /// Changes the shape. As in ONNX, 0 keeps an axis's extent, and a single -1 is inferred. Fails
    /// if the new shape would need a copy; add an `Identity` node first to make that copy.
    Reshape(Vec<isize>),
    /// Takes a range of one axis, given as axis, start and end. As in Python, negative indices
    /// count from the end, and indices out of range are clamped.
    Slice(usize, isize, isize),
    /// Broadcasts the value against this shape, by NumPy's rules.
    Broadcast(Vec<usize>),
}

impl View {
    /// Applies the view to `desc`. Returns the new description and its offset in bytes.
    pub(crate) fn of(&self, desc: &TensorDesc) -> Result<(TensorDesc, usize)> {
        let whole = match *self {
            Self::Transpose => desc.t(),
            Self::Permute(ref axes) => desc.permute(axes)?,
            Self::Broadcast(ref shape) => {
                let both = TensorDesc::broadcast_shape(desc.shape(), shape);
                desc.broadcast_to(both.as_ref().unwrap_or(shape))?
            }
            Self::Reshape(ref shape) => {
                let refusal = || Error::Invalid(format!("{desc} cannot be {shape:?}"));
                desc.reshape(resolve(shape, desc).ok_or_else(refusal)?)?
            }
            Self::Slice(axis, start, end) => {
                let extent = desc.shape().get(axis).copied().unwrap_or(0);
                let [start, end] = [start, end].map(|index| match usize::try_from(index) {
                    Ok(index) => index.min(extent),
                    Err(_) => extent.saturating_add_signed(index),
                });
                return desc.narrow(axis, start..end.max(start));
            }
        };
        Ok((whole, 0))
    }
}

fn resolve(wanted: &[isize], desc: &TensorDesc) -> Option<Vec<usize>> {
    let open = wanted.iter().position(|&extent| extent == -1);
    let extent = |(axis, &extent): (usize, &isize)| match extent {
        _ if Some(axis) == open => Some(1),
        0 => desc.shape().get(axis).copied(),
        _ => extent.try_into().ok(),
    };
    let mut shape: Vec<usize> = wanted.iter().enumerate().map(extent).collect::<Option<_>>()?;
    if let Some(open) = open {
        let others = shape.iter().try_fold(1_usize, |all, &extent| all.checked_mul(extent))?;
        shape[open] = desc.elements().checked_div(others)?;
    }
    Some(shape)
}
