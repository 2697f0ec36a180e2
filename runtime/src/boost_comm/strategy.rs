//! Cutting a box of elements into equal blocks, and their ragged tails.

use std::array::from_fn;

use catlass_base::{Error, FRACTAL, Result, text};

/// A shape and the tile that cuts it. It starts as one block, and each method cuts it smaller.
///
/// ```
/// use catlass_runtime::boost_comm::TilingStrategy;
///
/// // f32 blocks for the cube, in 64 KiB.
/// let tiles = TilingStrategy::new([1000, 200]).for_cube().within(64 << 10, |[m, n]| 4 * m * n)?;
/// assert_eq!((tiles.tile(), tiles.counts()), ([64, 208], [16, 1]));
/// assert_eq!((tiles.tail(), tiles.aligned_tail()), ([40, 200], [48, 208]));
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct TilingStrategy<const DIM: usize> {
    shape: [usize; DIM],
    /// Whole units, and so perhaps more than the shape.
    tile: [usize; DIM],
    units: [usize; DIM],
}

/// One block of a [`TilingStrategy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block<const DIM: usize> {
    /// The index of the block's first element along each axis.
    pub start: [usize; DIM],
    /// The block's size along each axis.
    pub size: [usize; DIM],
    /// The block's size rounded up to whole units, which is the room that it takes in a buffer.
    pub aligned: [usize; DIM],
}

impl<const DIM: usize> TilingStrategy<DIM> {
    /// The whole shape as one block, with units of one element.
    pub fn new(shape: [usize; DIM]) -> Self {
        Self { shape, tile: shape.map(|extent| extent.max(1)), units: [1; DIM] }
    }

    /// Keeps the tile's sides multiples of these.
    pub fn aligned_to(self, units: [usize; DIM]) -> Self {
        let units = units.map(|unit| unit.max(1));
        Self { tile: from_fn(|axis| round_up(self.tile[axis], units[axis])), units, ..self }
    }

    /// A strategy whose block sizes are multiples of the cube's fractal.
    pub fn for_cube(self) -> Self {
        self.aligned_to([FRACTAL; DIM])
    }

    /// No side longer than these, or than one unit.
    pub fn at_most(self, sides: [usize; DIM]) -> Self {
        let limit = |axis: usize| (sides[axis] / self.units[axis]).max(1) * self.units[axis];
        Self { tile: from_fn(|axis| self.tile[axis].min(limit(axis))), ..self }
    }

    /// The largest tile that needs no more than `budget` bytes. Earlier axes shrink first, so the last
    /// stays long. `bytes` must not fall as a tile grows.
    pub fn within(mut self, budget: usize, bytes: impl Fn([usize; DIM]) -> usize) -> Result<Self> {
        // No budget holds more elements than it has bits, and `bytes` need not mind overflow.
        let fits = |it: &Self| product(it.tile) / 8 <= budget && bytes(it.tile) <= budget;
        for axis in 0..DIM {
            self = self.shrunk_until(axis, fits);
        }
        if !fits(&self) {
            let [needed, budget] = [bytes(self.tile), budget].map(|bytes| text::size(bytes as u64));
            let tile = self.tile;
            return Err(Error::Invalid(format!(
                "the least tile, {tile:?}, needs {needed} of {budget}"
            )));
        }
        Ok(self)
    }

    /// Cuts further until each of `workers` has a block, but not to fewer than `least` elements.
    pub fn among(mut self, workers: usize, least: usize) -> Self {
        for axis in 0..DIM {
            let others = product(self.tile) / self.tile[axis];
            let shortest = round_up(least.div_ceil(others.max(1)), self.units[axis]);
            let pieces = workers.div_ceil((self.blocks() / self.counts()[axis].max(1)).max(1));
            let even = round_up(self.shape[axis].div_ceil(pieces.max(1)), self.units[axis]);
            self.tile[axis] = self.tile[axis].min(even.max(shortest).max(self.units[axis]));
        }
        self
    }

    /// The same number of blocks, with sizes as equal as the units allow.
    pub fn balanced(self) -> Self {
        let counts = self.counts();
        let even = |axis: usize| self.shape[axis].div_ceil(counts[axis].max(1)).max(1);
        Self { tile: from_fn(|axis| round_up(even(axis), self.units[axis])), ..self }
    }

    /// What is cut.
    pub fn shape(&self) -> [usize; DIM] {
        self.shape
    }

    /// The sides of a whole block.
    pub fn tile(&self) -> [usize; DIM] {
        self.tile
    }

    /// The number of blocks along each axis.
    pub fn counts(&self) -> [usize; DIM] {
        from_fn(|axis| self.shape[axis].div_ceil(self.tile[axis]))
    }

    /// The number of blocks, saturating.
    pub fn blocks(&self) -> usize {
        product(self.counts())
    }

    /// The sides of the last block along each axis.
    pub fn tail(&self) -> [usize; DIM] {
        let counts = self.counts();
        from_fn(|axis| self.shape[axis] - counts[axis].saturating_sub(1) * self.tile[axis])
    }

    /// The size of the last block along each axis, rounded up to whole units.
    pub fn aligned_tail(&self) -> [usize; DIM] {
        self.align(self.tail())
    }

    /// A block by its number, with the last axis fastest.
    pub fn block(&self, mut index: usize) -> Option<Block<DIM>> {
        let (counts, mut start) = (self.counts(), [0; DIM]);
        for axis in (0..DIM).rev() {
            start[axis] = index.checked_rem(counts[axis])? * self.tile[axis];
            index /= counts[axis];
        }
        let size = from_fn(|axis| self.tile[axis].min(self.shape[axis] - start[axis]));
        (index == 0).then(|| Block { start, size, aligned: self.align(size) })
    }

    /// Every block.
    pub fn iter(&self) -> impl Iterator<Item = Block<DIM>> + use<DIM> {
        self.share(0, 1)
    }

    /// The blocks that one of `workers` gets, when blocks are assigned round-robin.
    pub fn share(
        &self,
        worker: usize,
        workers: usize,
    ) -> impl Iterator<Item = Block<DIM>> + use<DIM> {
        let this = *self;
        (worker..).step_by(workers.max(1)).map_while(move |index| this.block(index))
    }

    fn align(&self, size: [usize; DIM]) -> [usize; DIM] {
        from_fn(|axis| round_up(size[axis], self.units[axis]))
    }

    /// With the longest side along `axis` for which `holds`, or else with one unit.
    fn shrunk_until(mut self, axis: usize, holds: impl Fn(&Self) -> bool) -> Self {
        let unit = self.units[axis];
        let (mut low, mut high) = (1, self.tile[axis] / unit);
        if holds(&self) {
            return self;
        }
        while low < high {
            let middle = high - (high - low) / 2;
            self.tile[axis] = middle * unit;
            if holds(&self) { low = middle } else { high = middle - 1 }
        }
        self.tile[axis] = low * unit;
        self
    }
}

fn round_up(count: usize, unit: usize) -> usize {
    count.checked_next_multiple_of(unit).unwrap_or(count / unit * unit)
}

fn product<const DIM: usize>(sides: [usize; DIM]) -> usize {
    sides.into_iter().fold(1, usize::saturating_mul)
}
