//! A tensor's type, shape and strides, apart from its values.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::{DType, Error, Result};

/// Inline, since routing makes many views of each tensor.
pub(crate) type Axes = SmallVec<[usize; 4]>;

/// How a matrix lies in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Each row is contiguous.
    RowMajor,
    /// Each column is contiguous.
    ColMajor,
    /// Stored as fractals, as in L1 (NZ): strips of columns that are 32 bytes wide, each holding
    /// every row in turn.
    Zn,
    /// The transpose of [`Self::Zn`]: strips of rows 32 bytes tall, each with every column in turn.
    /// A linear layer's n × k weight in FRACTAL_NZ is a k × n matrix in this order.
    Nz,
}

impl Order {
    /// Every order.
    pub const ALL: &[Self] = &[Self::RowMajor, Self::ColMajor, Self::Zn, Self::Nz];

    /// Whether the matrix is stored as fractals.
    #[inline]
    pub const fn is_blocked(self) -> bool {
        matches!(self, Self::Zn | Self::Nz)
    }

    /// Whether neighbours in memory are neighbours in a column, not in a row.
    #[inline]
    pub const fn runs_down(self) -> bool {
        matches!(self, Self::ColMajor | Self::Nz)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::RowMajor => "row_major",
            Self::ColMajor => "col_major",
            Self::Zn => "zn",
            Self::Nz => "nz",
        })
    }
}

/// How images or filters lie in global memory. Their shape is [N, C, H, W] in all of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageLayout {
    /// Channel by channel.
    Nchw,
    /// Pixel by pixel.
    Nhwc,
    /// Pixel by pixel, for each 32 bytes of channels in turn.
    Nc1hwc0,
    /// For filters only. For each 32 bytes of channels, and then each tap, it has all filters in turn,
    /// padded to 16. That is the B of the implicit GEMM, in [`Order::Nz`].
    FractalZ,
}

impl ImageLayout {
    /// Every layout.
    pub const ALL: &[Self] = &[Self::Nchw, Self::Nhwc, Self::Nc1hwc0, Self::FractalZ];

    /// The order of one image, seen as a matrix with a row for each pixel; or of all filters as B.
    pub const fn order(self) -> Order {
        match self {
            Self::Nchw => Order::ColMajor,
            Self::Nhwc => Order::RowMajor,
            Self::Nc1hwc0 => Order::Zn,
            Self::FractalZ => Order::Nz,
        }
    }

    /// The layout whose images have this order.
    pub const fn of(order: Order) -> Self {
        match order {
            Order::ColMajor => Self::Nchw,
            Order::RowMajor => Self::Nhwc,
            Order::Zn => Self::Nc1hwc0,
            Order::Nz => Self::FractalZ,
        }
    }
}

impl fmt::Display for ImageLayout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Nchw => "nchw",
            Self::Nhwc => "nhwc",
            Self::Nc1hwc0 => "nc1hwc0",
            Self::FractalZ => "fractal_z",
        })
    }
}

/// All that routing knows of a tensor. Strides count elements.
///
/// Each contiguous line of a 4-bit tensor starts on a byte, so its strides are even.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TensorDesc {
    pub(crate) dtype: DType,
    pub(crate) shape: Axes,
    pub(crate) strides: Axes,
    /// The axis that is cut into 32-byte blocks, if any. Its stride is the distance between blocks.
    pub(crate) blocked: Option<usize>,
}

impl Clone for TensorDesc {
    /// A `SmallVec` clones element by element.
    #[inline]
    fn clone(&self) -> Self {
        Self {
            shape: Axes::from_slice(&self.shape),
            strides: Axes::from_slice(&self.strides),
            ..*self
        }
    }
}

impl TensorDesc {
    /// A dense tensor whose last axis is contiguous.
    pub fn new(dtype: DType, shape: impl AsRef<[usize]>) -> Self {
        let shape = Axes::from_slice(shape.as_ref());
        let axes = (0..shape.len()).rev();
        Self::packed(dtype, shape, None, axes, None)
    }

    /// A matrix, or with more axes a stack of them. Its contiguous lines start `pitch` elements
    /// apart. The strips of [`Order::Zn`] have room for `pitch` rows, and those of [`Order::Nz`] for
    /// `pitch` columns. `None` packs them.
    pub fn matrix(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        order: Order,
        pitch: Option<usize>,
    ) -> Result<Self> {
        let shape = Axes::from_slice(shape.as_ref());
        let &[ref stack @ .., rows, cols] = &shape[..] else {
            return Err(Error::Invalid(format!("a matrix has two axes, and {shape:?} has not")));
        };
        let (down, across) = (stack.len(), stack.len() + 1);
        let (line, axes) = match order {
            Order::RowMajor | Order::Nz => (cols, [across, down]),
            Order::ColMajor | Order::Zn => (rows, [down, across]),
        };
        let about = format!("of a {order} {rows}×{cols} matrix");
        match pitch {
            Some(pitch) if pitch < line => Err(Error::Invalid(format!(
                "a pitch of {pitch} is less than the {line} elements in one line {about}"
            ))),
            Some(pitch) if !order.is_blocked() && !pitch.is_multiple_of(dtype.per_byte()) => {
                Err(Error::Invalid(format!(
                    "a pitch of {pitch} starts the lines {about} inside a byte"
                )))
            }
            _ => {
                let blocked = order.is_blocked().then_some(axes[1]);
                let pitch = pitch.or(blocked.and(line.checked_next_multiple_of(16)));
                Ok(Self::packed(
                    dtype,
                    shape,
                    blocked,
                    axes.into_iter().chain((0..down).rev()),
                    pitch,
                ))
            }
        }
    }

    /// Dense images, or filters with their output channels first.
    pub fn image(dtype: DType, shape: [usize; 4], layout: ImageLayout) -> Self {
        let (axes, pitch) = match layout {
            ImageLayout::Nchw | ImageLayout::Nc1hwc0 => ([3, 2, 1, 0], None),
            ImageLayout::Nhwc => ([1, 3, 2, 0], None),
            ImageLayout::FractalZ => ([0, 3, 2, 1], shape[0].checked_next_multiple_of(16)),
        };
        Self::packed(dtype, shape.into(), layout.order().is_blocked().then_some(1), axes, pitch)
    }

    /// Filters in [`ImageLayout::FractalZ`], as the matrix that they are. `None` in any other layout.
    #[doc(hidden)]
    pub fn as_fractal_z(&self) -> Option<Self> {
        let shape @ [filters, _, rows, cols] = self.shape[..].try_into().ok()?;
        (*self == Self::image(self.dtype, shape, ImageLayout::FractalZ)).then_some(())?;
        let k = [self.steps(1), rows, cols].into_iter().try_fold(self.run(), usize::checked_mul)?;
        Self::matrix(self.dtype, [k, filters], Order::Nz, None).ok()
    }

    /// `axes` go from the fastest to the slowest, and the fastest has room for `pitch` indices.
    pub(crate) fn packed(
        dtype: DType,
        shape: Axes,
        blocked: Option<usize>,
        axes: impl IntoIterator<Item = usize>,
        mut pitch: Option<usize>,
    ) -> Self {
        let mut desc = Self { dtype, strides: smallvec![0; shape.len()], shape, blocked };
        let mut stride = desc.run();
        for axis in axes {
            desc.strides[axis] = stride;
            stride = stride.saturating_mul(pitch.take().unwrap_or(desc.steps(axis)));
            stride = stride.saturating_add(stride % dtype.per_byte());
        }
        desc
    }

    /// This description with hf32 in place of f32, which is stored the same way.
    #[doc(hidden)]
    pub fn as_hf32(&self) -> Self {
        let dtype = if self.dtype == DType::F32 { DType::Hf32 } else { self.dtype };
        Self { dtype, ..self.clone() }
    }

    /// The axis that is cut into 32-byte blocks, in an NZ or ZN tensor.
    #[doc(hidden)]
    pub fn blocked_axis(&self) -> Option<usize> {
        self.blocked
    }

    /// The elements that lie together at each step of the strides.
    #[inline]
    fn run(&self) -> usize {
        if self.blocked.is_some() { self.dtype.per_block() } else { 1 }
    }

    /// How many times an axis takes its stride.
    #[inline]
    #[doc(hidden)]
    pub fn steps(&self, axis: usize) -> usize {
        self.shape[axis].div_ceil(if self.blocked == Some(axis) { self.run() } else { 1 })
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements from one index to the next, for each axis. For the columns of [`Order::Zn`], the
    /// rows of [`Order::Nz`] and the channels of [`ImageLayout::Nc1hwc0`], it is the elements from one
    /// block of 32 bytes to the next.
    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The number of elements, saturating.
    #[inline]
    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// The bytes from the first element to the end of the last.
    pub fn bytes(&self) -> Result<u64> {
        if self.elements() == 0 {
            return Ok(0);
        }
        (0..self.shape.len())
            .try_fold(self.run(), |span, axis| {
                span.checked_add((self.steps(axis) - 1).checked_mul(self.strides[axis])?)
            })
            .and_then(|span| span.checked_mul(self.dtype.bits()))
            .map(|bits| bits.div_ceil(8) as u64)
            .ok_or_else(|| Error::Invalid(format!("the size of {self} overflows 64 bits")))
    }

    /// The same elements with the last two axes swapped.
    #[must_use]
    pub fn t(&self) -> Self {
        let mut axes: Axes = (0..self.shape.len()).collect();
        if let [.., rows, cols] = &mut axes[..] {
            std::mem::swap(rows, cols);
        }
        self.permuted(&axes)
    }

    pub(crate) fn permuted(&self, axes: &[usize]) -> Self {
        Self {
            dtype: self.dtype,
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
            blocked: axes.iter().position(|&axis| Some(axis) == self.blocked),
        }
    }

    /// The pitch of the last two axes read in `order`, or `None` if they are not stored that way.
    /// The stride of an axis of one element means nothing, so a single row fits both plain orders.
    pub fn pitch(&self, order: Order) -> Option<usize> {
        let (&[.., rows, cols], &[.., down, across]) = (&self.shape[..], &self.strides[..]) else {
            return None;
        };
        let contiguous_axis = self.shape.len() - 1 - usize::from(order.runs_down());
        if self.blocked != order.is_blocked().then_some(contiguous_axis) {
            return None;
        }
        let (lines, line, pitch, step) = match order {
            Order::RowMajor => (rows, cols, down, across),
            Order::ColMajor => (cols, rows, across, down),
            Order::Zn => (cols.div_ceil(self.run()), rows, across / self.run(), down / self.run()),
            Order::Nz => (rows.div_ceil(self.run()), cols, down / self.run(), across / self.run()),
        };
        if lines == 0 || line == 0 {
            return Some(line);
        }
        let on_bytes =
            lines == 1 || order.is_blocked() || pitch.is_multiple_of(self.dtype.per_byte());
        let pitch = if lines == 1 { line } else { pitch };
        ((line == 1 || step == 1) && pitch >= line && on_bytes).then_some(pitch)
    }

    /// The first order that the last two axes are stored in.
    pub fn order(&self) -> Option<Order> {
        Order::ALL.iter().copied().find(|&order| self.pitch(order).is_some())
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
