//! A tensor's type, shape and strides, apart from its values.

use std::fmt;

use super::{DType, Error, Result};

/// Which of a matrix's two directions is contiguous in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// Each row is contiguous.
    RowMajor,
    /// Each column is contiguous.
    ColMajor,
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::RowMajor => "row_major",
            Self::ColMajor => "col_major",
        })
    }
}

/// All that routing knows of a tensor. Strides count elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorDesc {
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl TensorDesc {
    /// A dense tensor whose last axis is contiguous.
    pub fn new(dtype: DType, shape: impl Into<Vec<usize>>) -> Self {
        let shape = shape.into();
        let mut strides = vec![1_usize; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
        }
        Self { dtype, shape, strides }
    }

    /// A matrix whose contiguous lines start `pitch` elements apart; `None` packs them.
    pub fn matrix(
        dtype: DType,
        [rows, cols]: [usize; 2],
        order: Order,
        pitch: Option<usize>,
    ) -> Result<Self> {
        let line = if order == Order::RowMajor { cols } else { rows };
        let pitch = pitch.unwrap_or(line);
        if pitch < line {
            return Err(Error::Invalid(format!(
                "a pitch of {pitch} is less than the {line} elements in one line \
                 of a {order} {rows}×{cols} matrix"
            )));
        }
        let strides = if order == Order::RowMajor { vec![pitch, 1] } else { vec![1, pitch] };
        Ok(Self { dtype, shape: vec![rows, cols], strides })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements from one index to the next, for each axis.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The number of elements, saturating.
    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// The bytes from the first element to the end of the last.
    pub fn bytes(&self) -> Result<u64> {
        if self.elements() == 0 {
            return Ok(0);
        }
        let mut axes = self.shape.iter().zip(&self.strides);
        axes.try_fold(1_usize, |span, (extent, &stride)| {
            span.checked_add((extent - 1).checked_mul(stride)?)
        })
        .and_then(|span| span.checked_mul(self.dtype.bits()))
        .map(|bits| bits.div_ceil(8) as u64)
        .ok_or_else(|| Error::Invalid(format!("the size of {self} overflows 64 bits")))
    }

    /// The same elements with the last two axes swapped.
    #[must_use]
    pub fn t(&self) -> Self {
        let mut swapped = self.clone();
        if let Some(rows) = self.shape.len().checked_sub(2) {
            swapped.shape.swap(rows, rows + 1);
            swapped.strides.swap(rows, rows + 1);
        }
        swapped
    }

    /// The pitch of a matrix read in `order`, or `None` if it is not stored that way.
    /// The stride of an axis of one element means nothing, so a single row fits both orders.
    pub fn pitch(&self, order: Order) -> Option<usize> {
        let (&[rows, cols], &[down, across]) = (&self.shape[..], &self.strides[..]) else {
            return None;
        };
        let (lines, line, pitch, step) = match order {
            Order::RowMajor => (rows, cols, down, across),
            Order::ColMajor => (cols, rows, across, down),
        };
        if lines == 0 || line == 0 {
            return Some(line);
        }
        let pitch = if lines == 1 { line } else { pitch };
        ((line == 1 || step == 1) && pitch >= line).then_some(pitch)
    }
}

#[cfg(feature = "execute")]
impl TensorDesc {
    /// The same strides with fewer indices along one axis.
    pub(crate) fn with_extent(&self, axis: usize, extent: usize) -> Self {
        let mut narrower = self.clone();
        narrower.shape[axis] = extent;
        narrower
    }

    /// A vector as a matrix of one row. Anything else stays as it is.
    pub(crate) fn as_row(&self) -> Self {
        let mut row = self.clone();
        if let [length] = self.shape[..] {
            row.shape.insert(0, 1);
            row.strides.insert(0, length);
        }
        row
    }
}

impl fmt::Display for TensorDesc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transposed_matrix_is_column_major() {
        let desc = TensorDesc::new(DType::F16, [3, 5]).t();
        assert_eq!(desc.pitch(Order::ColMajor), Some(5));
        assert_eq!(desc.pitch(Order::RowMajor), None);
    }

    #[test]
    fn a_single_row_fits_both_orders() {
        let desc = TensorDesc::new(DType::F16, [1, 5]);
        assert_eq!(desc.pitch(Order::RowMajor), Some(5));
        assert_eq!(desc.pitch(Order::ColMajor), Some(1));
    }

    #[test]
    fn sizes_past_32_bits_are_exact_and_past_64_are_errors() {
        assert_eq!(TensorDesc::new(DType::F16, [49152, 65536]).bytes().unwrap(), 6_442_450_944);
        assert!(TensorDesc::new(DType::F32, [1 << 32, 1 << 32]).bytes().is_err());
    }
}
