//! Cutting tensors of one shape, but of any layouts, into matrices that a copy can move.

use std::cmp::Reverse;

use catlass_base::{DType, Error, ImageLayout, LINE_BYTES, Order, Result, TensorDesc};

use super::TilingStrategy;
use crate::sim::isa::MAX_ROWS;

/// A smaller piece is not worth the start of another core.
const LEAST_ELEMENTS: usize = 2048;

/// One tensor of a [`DataSlice`], as a stack of matrices.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plane {
    /// The tensor's description. Its last two axes are the slice's rows and columns, or have size 1
    /// where the tensor is broadcast.
    pub desc: TensorDesc,
    /// The target is row-major. A source that is column-major has to be transposed on the way.
    pub order: Order,
}

/// How to go through a target and its sources in pieces that fit a buffer. Axes that follow each other
/// in all of them are joined, so pieces are as long as the layouts allow.
///
/// ```
/// use catlass_runtime::boost_comm::DataSlice;
/// use catlass_runtime::{DType, ImageLayout, Order, TensorDesc};
///
/// let nchw = TensorDesc::new(DType::F16, [8, 64, 56, 56]);
/// let slice = DataSlice::to_layout(&nchw, ImageLayout::Nhwc)?.within(32 << 10, 2).build()?;
/// assert_eq!(slice.pieces().shape(), [8, 56 * 56, 64]);
/// assert_eq!(slice.pieces().tile(), [1, 256, 64]);
/// assert_eq!(slice.sources()[0].order, Order::ColMajor);
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DataSlice {
    converted: TensorDesc,
    /// The target first.
    planes: Vec<Plane>,
    pieces: TilingStrategy<3>,
}

/// Builds a [`DataSlice`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DataSliceBuilder {
    /// The target first.
    tensors: Vec<TensorDesc>,
    capacity: usize,
    bytes_per_element: usize,
    /// The elements in a block of the buffer.
    per_block: usize,
    workers: usize,
}

impl DataSlice {
    /// Slices a target that is written in full, together with its sources.
    pub fn of(target: &TensorDesc) -> DataSliceBuilder {
        let (tensors, bytes_per_element) = (vec![target.clone()], target.dtype().bytes(1));
        DataSliceBuilder {
            tensors,
            capacity: usize::MAX,
            bytes_per_element,
            per_block: DType::F32.per_block(),
            workers: 1,
        }
    }

    /// Slices the copy of images [N, C, H, W] to a dense NCHW or NHWC tensor.
    pub fn to_layout(images: &TensorDesc, layout: ImageLayout) -> Result<DataSliceBuilder> {
        let shape = images.shape().try_into();
        let shape = shape.map_err(|_| Error::Invalid(format!("{images} is not [N, C, H, W]")))?;
        Ok(Self::of(&TensorDesc::image(images.dtype(), shape, layout)).source(images))
    }

    /// Slices the copy of matrices to a dense row-major or column-major tensor.
    pub fn to_order(matrices: &TensorDesc, order: Order) -> Result<DataSliceBuilder> {
        let target = TensorDesc::matrix(matrices.dtype(), matrices.shape(), order, None)?;
        Ok(Self::of(&target).source(matrices))
    }

    /// The target in its own shape: what to allocate for a conversion.
    pub fn converted(&self) -> &TensorDesc {
        &self.converted
    }

    /// The target.
    pub fn target(&self) -> &Plane {
        &self.planes[0]
    }

    /// The sources, in the order that they were given.
    pub fn sources(&self) -> &[Plane] {
        &self.planes[1..]
    }

    /// Over matrices, rows and columns. A piece lies in one matrix.
    pub fn pieces(&self) -> TilingStrategy<3> {
        self.pieces
    }
}

impl DataSliceBuilder {
    /// Adds a tensor that is read. It broadcasts to the target's shape.
    pub fn source(mut self, source: &TensorDesc) -> Self {
        self.tensors.push(source.clone());
        self
    }

    /// Keeps a piece within a buffer, in which each of its elements takes this many bytes. Lines are
    /// padded as those of 32-bit elements are in UB, unless [`padded_as`](Self::padded_as) says otherwise.
    pub fn within(self, capacity: usize, bytes_per_element: usize) -> Self {
        Self { capacity, bytes_per_element, ..self }
    }

    /// Pads lines to whole blocks of this type.
    pub fn padded_as(self, dtype: DType) -> Self {
        Self { per_block: dtype.per_block(), ..self }
    }

    /// Cuts a small tensor further, so that this many cores have work.
    pub fn among(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Fails for a blocked or 4-bit tensor, a source that does not broadcast, or too small a buffer.
    pub fn build(self) -> Result<DataSlice> {
        if let Some(blocked) = self.tensors.iter().find(|desc| !desc.is_plain()) {
            return Err(Error::Invalid(format!("{blocked} is blocked, or has 4-bit elements")));
        }
        let converted = self.tensors[0].clone();
        let tensors = self.tensors.iter().map(|desc| desc.broadcast_to(converted.shape()));
        let mut axes = joined_axes(&tensors.collect::<Result<Vec<_>>>()?);
        let [rows, cols] = take_sides(&mut axes, self.tensors.len());

        let plane = |(index, desc): (usize, &TensorDesc)| {
            let side = |axis: &Axis| match axis.strides[index] {
                0 => [axis.extent.min(1), 0],
                stride => [axis.extent, stride],
            };
            let stack = axes.iter().map(|axis| [axis.extent, axis.strides[index]]);
            let desc = TensorDesc::strided(desc.dtype(), stack.chain([side(&rows), side(&cols)]));
            let is_transposed = desc.pitch(Order::RowMajor).is_none();
            Plane { desc, order: if is_transposed { Order::ColMajor } else { Order::RowMajor } }
        };
        let planes: Vec<Plane> = self.tensors.iter().enumerate().map(plane).collect();
        let matrices = axes.iter().map(|axis| axis.extent).fold(1, usize::saturating_mul);
        let transposes = planes.iter().any(|plane| plane.order == Order::ColMajor);
        let pieces = self.cut([matrices, rows.extent, cols.extent], transposes)?;
        Ok(DataSlice { converted, planes, pieces })
    }

    fn cut(
        &self,
        shape @ [_, rows, cols]: [usize; 3],
        transposes: bool,
    ) -> Result<TilingStrategy<3>> {
        let block = self.per_block;
        let room = self.capacity / self.bytes_per_element.max(1);
        let line =
            LINE_BYTES / self.tensors.iter().map(|it| it.dtype().bytes(1)).min().unwrap_or(1);
        let (units, most) = if transposes {
            // Both sides are someone's lines, so neither may be short.
            let widest = room.isqrt().max(room / rows.max(1).next_multiple_of(block));
            ([1, block, block], [1, MAX_ROWS, MAX_ROWS.min(1 << widest.max(1).ilog2())])
        } else {
            let unit = if cols > room.min(LEAST_ELEMENTS) && line <= room / 4 && rows == 1 {
                line
            } else {
                block
            };
            ([1, 1, unit], [1, MAX_ROWS, LINE_BYTES << 9])
        };
        let bytes = |[_, rows, cols]: [usize; 3]| rows * cols * self.bytes_per_element;
        let pieces = TilingStrategy::new(shape).aligned_to(units).at_most(most);
        Ok(pieces.within(self.capacity, bytes)?.among(self.workers, LEAST_ELEMENTS))
    }
}

/// One axis of all the tensors.
struct Axis {
    extent: usize,
    strides: Vec<usize>,
}

/// The axes with more than one index, the target's slowest first.
fn joined_axes(tensors: &[TensorDesc]) -> Vec<Axis> {
    let axis = |(index, &extent): (usize, &usize)| Axis {
        extent,
        strides: tensors.iter().map(|desc| desc.strides()[index]).collect(),
    };
    let axes = tensors[0].shape().iter().enumerate().map(axis);
    let mut axes: Vec<Axis> = axes.filter(|axis| axis.extent != 1).collect();
    axes.sort_by_key(|axis| Reverse(axis.strides[0]));
    axes.dedup_by(|inner, outer| {
        let spans = inner.strides.iter().map(|stride| stride.saturating_mul(inner.extent));
        let follows = spans.eq(outer.strides.iter().copied());
        if follows {
            outer.extent = outer.extent.saturating_mul(inner.extent);
            outer.strides.clone_from(&inner.strides);
        }
        follows
    });
    axes
}

/// Takes out the rows and the columns. Where no two axes suit every tensor, a row is one element.
fn take_sides(axes: &mut Vec<Axis>, tensors: usize) -> [Axis; 2] {
    let unit = || Axis { extent: 1, strides: vec![0; tensors] };
    let suit = |rows: &Axis, cols: &Axis| {
        let mut strides = rows.strides.iter().zip(&cols.strides);
        (cols.extent == 1 || cols.strides[0] == 1)
            && strides.all(|(&down, &across)| match (down, across) {
                (_, 0) | (0, 1) => true,
                (_, 1) if down >= cols.extent => true,
                _ => down == 1 && across >= rows.extent,
            })
    };
    let longest = |axes: &mut Vec<Axis>, cols: &Axis| {
        let suited = (0..axes.len()).filter(|&index| suit(&axes[index], cols));
        // A later axis is nearer in memory, and is only passed over if it makes pieces small.
        let best = suited.max_by_key(|&index| {
            axes[index].extent.saturating_mul(cols.extent).min(LEAST_ELEMENTS)
        });
        best.map(|index| axes.remove(index))
    };
    if let Some(cols) = axes.pop() {
        match longest(axes, &cols).or_else(|| suit(&unit(), &cols).then(unit)) {
            Some(rows) => return [rows, cols],
            None => axes.push(cols),
        }
    }
    [longest(axes, &unit()).unwrap_or_else(unit), unit()]
}
