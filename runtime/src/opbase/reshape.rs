//! Other ways to see the same elements.

use super::{DType, TensorDesc};

impl TensorDesc {
    /// The same strides with fewer indices along one axis.
    pub(crate) fn with_extent(&self, axis: usize, extent: usize) -> Self {
        let mut narrower = self.clone();
        narrower.shape[axis] = extent;
        narrower
    }

    /// With a new axis before `axis`, along which the elements repeat.
    pub(crate) fn with_axis(&self, axis: usize, extent: usize) -> Self {
        let mut wider = self.clone();
        wider.shape.insert(axis, extent);
        wider.strides.insert(axis, 0);
        wider.blocked = self.blocked.map(|blocked| blocked + usize::from(blocked >= axis));
        wider
    }

    /// A vector as a matrix of one row. Anything else stays as it is.
    pub(crate) fn as_row(&self) -> Self {
        if self.shape.len() == 1 { self.with_axis(0, 1) } else { self.clone() }
    }

    /// Matrices repeated to fill a stack of this shape, by NumPy's rule for broadcasting.
    pub(crate) fn stacked(&self, stack: &[usize]) -> Option<Self> {
        let missing =
            (stack.len() + 2).checked_sub(self.shape.len()).filter(|&axes| axes <= stack.len())?;
        let mut stacked = (0..missing).fold(self.clone(), |desc, _| desc.with_axis(0, 1));
        for (axis, &extent) in stack.iter().enumerate() {
            if stacked.shape[axis] == 1 {
                (stacked.shape[axis], stacked.strides[axis]) = (extent, 0);
            }
        }
        stacked.shape.starts_with(stack).then_some(stacked)
    }

    /// [N, C, H, W] as N matrices with a row for each pixel, if an image's rows have no gaps.
    pub(crate) fn as_pixels(&self) -> Option<Self> {
        let (&[_, _, height, width], &[_, _, down, across]) = (&self.shape[..], &self.strides[..])
        else {
            return None;
        };
        let mut pixels = self.permuted(&[0, if width == 1 { 2 } else { 3 }, 1]);
        pixels.shape[1] = height.checked_mul(width)?;
        (height <= 1 || width <= 1 || down == width.saturating_mul(across)).then_some(pixels)
    }

    /// A dense tensor of another type, with its axes in the same order in memory.
    pub(crate) fn dense_as(&self, dtype: DType) -> Self {
        let mut axes: Vec<usize> = (0..self.shape.len()).rev().collect();
        axes.sort_by_key(|&axis| if self.elements() == 0 { 0 } else { self.strides[axis] });
        Self::packed(dtype, self.shape.clone(), self.blocked, axes, None)
    }
}
