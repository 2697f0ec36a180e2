//! The tensors of one launch, as the profiler lists them: shapes, types and formats between semicolons.

use std::fmt;

use catlass_runtime::DType;
use catlass_runtime::kernel::FRACTAL;

use crate::tools::error::{Context, Result, bail, invalid};

#[derive(Clone, Debug)]
pub(super) struct Tensor<'a> {
    pub shape: Vec<usize>,
    pub type_name: &'a str,
    /// Empty if the file has no such column.
    pub format: &'a str,
}

/// A size that fractals may have padded: it is one of `least..=most`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    least: usize,
    pub most: usize,
}

impl Size {
    pub fn exactly(size: usize) -> Self {
        Self { least: size, most: size }
    }

    fn in_blocks(count: usize, block: usize) -> Self {
        let most = count.saturating_mul(block);
        Self { least: most.saturating_sub(block - 1), most }
    }

    /// The sizes that are both.
    pub fn and(self, other: Self) -> Option<Self> {
        let (least, most) = (self.least.max(other.least), self.most.min(other.most));
        (least <= most).then_some(Self { least, most })
    }

    pub fn may_be(self, size: usize) -> bool {
        (self.least..=self.most).contains(&size)
    }
}

/// A tensor as a stack of matrices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrices<'a> {
    pub batch: &'a [usize],
    /// The rows and the columns, as stored.
    pub sides: [Size; 2],
    pub is_blocked: bool,
}

impl<'a> Tensor<'a> {
    /// Parses a row's tensors from its cells of shapes, types and formats.
    pub fn list([shapes, types, formats]: [&'a str; 3]) -> Result<Vec<Self>> {
        let items = |cell: &'a str| cell.split(';').map(str::trim).chain(std::iter::repeat(""));
        let tensor = |(shape, (type_name, format)): (&str, _)| {
            let sizes = shape.split(',').map(str::trim).filter(|size| !size.is_empty());
            let shape = sizes.map(str::parse).collect::<Result<_, _>>();
            let shape = shape.map_err(|_| invalid!("`{shapes}` is no list of fixed sizes"))?;
            Ok(Self { shape, type_name, format })
        };
        shapes.split(';').zip(items(types).zip(items(formats))).map(tensor).collect()
    }

    /// An optional input that is not given has no shape, or no elements.
    pub fn is_given(&self) -> bool {
        !self.shape.is_empty() && self.elements() > 0
    }

    pub fn elements(&self) -> usize {
        count(&self.shape)
    }

    pub fn dtype(&self) -> Result<DType> {
        match self.type_name {
            "" => bail!("a data type is missing"),
            name => name.parse().ok().with_context(|| format!("no recipe has the type {name}")),
        }
    }

    /// An operand of a quantised product may hold eight i4 in each INT32 of its last axis.
    pub fn unpack(&mut self) {
        if let (Ok(DType::I32), Some(last)) = (self.dtype(), self.shape.last_mut()) {
            (*last, self.type_name) = (last.saturating_mul(8), "INT4");
        }
    }

    /// FRACTAL_NZ is [.., columns / c0, rows / 16, 16, c0], where c0 spans 32 bytes, or 16 elements
    /// in a result. Some operators list the shape from before the cast instead.
    pub fn matrices(&self) -> Result<Matrices<'_>> {
        let format = self.format.to_uppercase();
        let is_blocked = format.contains("FRACTAL_NZ");
        if !is_blocked && (format.contains("FRACTAL") || format.contains("C1")) {
            bail!("no recipe has the format {}", self.format);
        }
        let (batch, sides) = match self.shape[..] {
            [ref batch @ .., strips, rows, FRACTAL, c0 @ (8 | 16 | 32 | 64)] if is_blocked => {
                (batch, [Size::in_blocks(rows, FRACTAL), Size::in_blocks(strips, c0)])
            }
            [ref batch @ .., rows, cols] => (batch, [rows, cols].map(Size::exactly)),
            _ => bail!("{self} is no matrix"),
        };
        Ok(Matrices { batch, sides, is_blocked })
    }
}

impl fmt::Display for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:?}", self.type_name, self.shape)
    }
}

pub(super) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}
