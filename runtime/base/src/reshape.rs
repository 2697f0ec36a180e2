//! Other ways to see the same elements.

use std::ops::Range;

use super::desc::Axes;
use super::{DType, Error, Extent, Result, TensorDesc};

impl TensorDesc {
    /// The shape that two shapes broadcast to, by NumPy's rule.
    pub fn broadcast_shape(ours: &[usize], theirs: &[usize]) -> Option<Vec<usize>> {
        let (longer, shorter) =
            if ours.len() < theirs.len() { (theirs, ours) } else { (ours, theirs) };
        let mut shape = longer.to_vec();
        for (extent, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
            *extent = if *extent == 1 {
                other
            } else {
                [1, *extent].contains(&other).then_some(*extent)?
            };
        }
        Some(shape)
    }

    /// Whether each element has whole bytes of its own at a sum of strides: it is neither blocked nor
    /// of 4 bits.
    pub fn is_plain(&self) -> bool {
        self.blocked.is_none() && self.dtype.per_byte() == 1
    }

    /// Whether the tensor has the dense, row-major strides that [`Self::new`] gives.
    pub fn is_dense(&self) -> bool {
        self.is_like(&Self::new(self.dtype, &self.shape))
    }

    /// Equal, but for strides that are never taken.
    pub fn is_like(&self, other: &Self) -> bool {
        let agree =
            |axis: usize| self.steps(axis) == 1 || self.strides[axis] == other.strides[axis];
        (self.dtype, &self.shape, self.blocked) == (other.dtype, &other.shape, other.blocked)
            && (self.elements() == 0 || (0..self.shape.len()).all(agree))
    }

    /// Whether some elements are the same memory.
    #[doc(hidden)]
    pub fn repeats(&self) -> bool {
        let repeats = |(&extent, &stride)| extent > 1 && stride == 0;
        self.shape.iter().zip(&self.strides).any(repeats) && self.elements() > 0
    }

    /// The same elements with the axes reordered. Axis `i` of the result is `axes[i]` of this
    /// tensor.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape.len();
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            return Err(Error::Invalid(format!("{axes:?} is no order of the axes of {self}")));
        }
        Ok(self.permuted(axes))
    }

    /// The same elements in the same order, in another shape. It fails where that would take a copy.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let mut new = Self::new(self.dtype, shape);
        let refusal = |new: &Self, why| {
            Err(Error::Invalid(format!("{self} cannot be {:?}: {why}", new.shape)))
        };
        if new.elements() != self.elements() {
            return refusal(&new, "that is another number of elements");
        } else if new.shape == self.shape {
            return Ok(self.clone());
        } else if new.elements() == 0 {
            return Ok(new);
        } else if !self.is_plain() {
            return refusal(&new, "it is blocked, or has 4-bit elements");
        }
        // From the last axis on, each new one takes indices from a run of old ones that have no gaps.
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|&(&extent, _)| extent > 1);
        let (mut left, mut stride) = (1, 1);
        for axis in (0..new.shape.len()).rev() {
            while left % new.shape[axis] != 0 {
                match old.next() {
                    Some((&extent, &next)) if left == 1 => (left, stride) = (extent, next),
                    Some((&extent, &next)) if next == left * stride => left *= extent,
                    _ => return refusal(&new, "with its strides, that takes a copy"),
                }
            }
            new.strides[axis] = stride;
            (left, stride) = (left / new.shape[axis], stride * new.shape[axis]);
        }
        Ok(new)
    }

    /// Repeated to fill a shape, by NumPy's rule.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, mut wider) = (shape.as_ref(), self.clone());
        (self.shape.len()..shape.len()).for_each(|_| wider = wider.with_axis(0, 1));
        for (axis, &extent) in shape.iter().enumerate() {
            if wider.shape[axis] == 1 && extent != 1 && wider.blocked != Some(axis) {
                (wider.shape[axis], wider.strides[axis]) = (extent, 0);
            }
        }
        let refusal = || Error::Invalid(format!("{self} does not broadcast to {shape:?}"));
        (wider.shape[..] == *shape).then_some(wider).ok_or_else(refusal)
    }

    /// Some indices along one axis, and the bytes before the first of them.
    pub fn narrow(&self, axis: usize, indices: Range<usize>) -> Result<(Self, usize)> {
        let inside = |&extent| indices.start <= indices.end && indices.end <= extent;
        if !self.shape.get(axis).is_some_and(inside) {
            return Err(Error::Invalid(format!("{self} has no {indices:?} on axis {axis}")));
        }
        let mut part = self.clone();
        part.shape[axis] = indices.len();
        if part.elements() == 0 {
            return Ok((part, 0));
        }
        let unit = if self.blocked == Some(axis) { self.dtype.per_block() } else { 1 };
        let skipped = indices.start / unit * self.strides[axis];
        let ends_whole = indices.end.is_multiple_of(unit) || indices.end == self.shape[axis];
        let starts_whole =
            indices.start.is_multiple_of(unit) && skipped.is_multiple_of(self.dtype.per_byte());
        if !(starts_whole && ends_whole) {
            return Err(Error::Invalid(format!(
                "{indices:?} on axis {axis} cuts a byte or a block of {self}"
            )));
        }
        Ok((part, self.dtype.bytes(skipped)))
    }

    /// Every `step`th index along one axis.
    #[doc(hidden)]
    pub fn step_by(&self, axis: usize, step: usize) -> Result<Self> {
        if axis >= self.shape.len() || step == 0 || !self.is_plain() {
            return Err(Error::Invalid(format!(
                "{self} cannot take steps of {step} on axis {axis}"
            )));
        }
        let mut part = self.clone();
        part.strides[axis] *= step.min(self.shape[axis].max(1));
        part.shape[axis] = self.shape[axis].div_ceil(step);
        Ok(part)
    }

    /// From each axis's extent and stride.
    #[doc(hidden)]
    pub fn strided(dtype: DType, axes: impl Iterator<Item = [usize; 2]>) -> Self {
        let (shape, strides) = axes.map(|[extent, stride]| (extent, stride)).unzip();
        Self { dtype, shape, strides, blocked: None }
    }

    /// With a new axis before `axis`, along which the elements repeat.
    #[doc(hidden)]
    pub fn with_axis(&self, axis: usize, extent: usize) -> Self {
        let mut wider = self.clone();
        wider.shape.insert(axis, extent);
        wider.strides.insert(axis, 0);
        wider.blocked = self.blocked.map(|blocked| blocked + usize::from(blocked >= axis));
        wider
    }

    /// A vector as a matrix of one row. Anything else stays as it is.
    #[doc(hidden)]
    pub fn as_row(&self) -> Self {
        if self.shape.len() == 1 { self.with_axis(0, 1) } else { self.clone() }
    }

    /// Matrices repeated to fill a stack of this shape.
    #[doc(hidden)]
    pub fn stacked(self, stack: &[usize]) -> Option<Self> {
        let (ours, sides) = self.shape.split_at(self.shape.len().checked_sub(2)?);
        if ours == stack { Some(self) } else { self.broadcast_to([stack, sides].concat()).ok() }
    }

    /// [N, C, H, W] as N matrices with a row for each pixel, if an image's rows have no gaps.
    #[doc(hidden)]
    pub fn as_pixels(&self) -> Option<Self> {
        let (&[_, _, height, width], &[_, _, down, across]) = (&self.shape[..], &self.strides[..])
        else {
            return None;
        };
        let mut pixels = self.permuted(&[0, if width == 1 { 2 } else { 3 }, 1]);
        pixels.shape[1] = height.checked_mul(width)?;
        (height <= 1 || width <= 1 || down == width.saturating_mul(across)).then_some(pixels)
    }

    /// A dense tensor of another type, with its axes in the same order in memory.
    #[must_use]
    pub fn dense_as(&self, dtype: DType) -> Self {
        let mut axes: Axes = (0..self.shape.len()).rev().collect();
        if self.elements() > 0 && !self.repeats() {
            axes.sort_by_key(|&axis| self.strides[axis]);
        }
        Self::packed(dtype, self.shape.clone(), self.blocked, axes, None)
    }
}

impl Extent {
    /// An epilogue's input with an axis for the rows and one for the columns, beside `rows` rows.
    #[doc(hidden)]
    pub fn as_matrices(self, input: &TensorDesc, rows: usize) -> TensorDesc {
        match (self, input.shape()) {
            (Self::PerRow, &[.., given, 1]) if given == rows => input.clone(),
            (Self::PerRow, shape) => input.with_axis(shape.len(), 1),
            (Self::PerColumn, [.., 1, _] | []) | (Self::Matrix, _) => input.clone(),
            (Self::PerColumn, shape) => input.with_axis(shape.len() - 1, 1),
        }
    }

    /// An epilogue's input of this extent, repeated to fill the output's shape; if it fits that.
    pub fn beside(self, input: &TensorDesc, output: &[usize]) -> Option<TensorDesc> {
        let &[.., rows, _] = output else { return input.broadcast_to(output).ok() };
        self.as_matrices(input, rows).broadcast_to(output).ok()
    }
}
