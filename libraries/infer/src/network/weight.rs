//! The tensors that a device holds for a model.

use std::ops::Range;

use catlass_runtime::{DType, TensorDesc};

/// Matrices or vectors of a checkpoint, which the device holds as one tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Weight {
    /// The names in the checkpoint, whose rows follow each other. `{}` stands for an expert's number.
    pub names: Vec<String>,
    /// The shape of one tensor in the checkpoint.
    pub shape: Vec<usize>,
    /// The number of experts that the device has these tensors for.
    pub experts: Option<usize>,
    /// The rows and the columns that the device holds.
    pub part: [Range<usize>; 2],
    pub dtype: DType,
}

impl Weight {
    pub fn new(name: &str, dtype: DType, shape: &[usize]) -> Self {
        let (names, shape) = (vec![name.to_owned()], shape.to_vec());
        let whole = Self { names, shape, experts: None, part: [0..0, 0..0], dtype };
        Self { part: whole.sides().map(|side| 0..side), ..whole }
    }

    /// The same weight of a block, under its full names.
    pub fn in_block(mut self, block: Option<usize>) -> Self {
        if let Some(block) = block {
            self.names.iter_mut().for_each(|name| *name = format!("model.layers.{block}.{name}"));
        }
        self
    }

    /// The number of tensors in the checkpoint.
    pub fn members(&self) -> usize {
        self.experts.unwrap_or(1) * self.names.len()
    }

    /// The name of one of them, and its expert.
    pub fn member(&self, index: usize) -> (String, usize) {
        let expert = index / self.names.len();
        (self.names[index % self.names.len()].replace("{}", &expert.to_string()), expert)
    }

    /// The rows and columns. A vector counts as one row.
    pub fn sides(&self) -> [usize; 2] {
        [if self.shape.len() == 2 { self.shape[0] } else { 1 }, self.shape[self.shape.len() - 1]]
    }

    /// The tensor on the device.
    pub fn desc(&self) -> TensorDesc {
        let ([rows, cols], count) = (self.part.each_ref().map(Range::len), self.names.len());
        let own = if self.shape.len() == 1 { vec![count * cols] } else { vec![count * rows, cols] };
        TensorDesc::new(self.dtype, Vec::from_iter(self.experts.into_iter().chain(own)))
    }
}
