//! Index tensors: the only values in global memory that may steer a program.

use std::sync::Arc;

use super::tensor::Tensor;
use crate::{Error, Result};

/// A list of whole numbers that a launch reads and does not write, such as the ends of groups.
/// [`Launch::indices`](super::launch::Launch::indices) gives one, and
/// [`Core::index`](crate::kernel::Core::index) reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indices(pub(crate) usize);

impl Indices {
    /// No list.
    pub(crate) const NONE: Self = Self(usize::MAX);
}

pub(super) type Check = dyn Fn(&[usize]) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct List {
    pub name: String,
    pub tensor: Tensor,
    /// The stand-in, until the tensor has been read.
    pub values: Vec<usize>,
    /// What a negative entry counts back from.
    pub end: usize,
    pub check: Arc<Check>,
}

impl List {
    /// Takes the tensor's values as the launch starts. Gives its name if the stand-in must do.
    pub fn read(&mut self, device_has_values: bool) -> Result<Option<String>> {
        let invalid = |problem| Error::Invalid(format!("`{}`: {problem}", self.name));
        let values = match self.tensor.allocation.has_values.then(|| self.tensor.gather::<i32>()) {
            Some(Ok(values)) => values,
            Some(Err(error)) if device_has_values => return Err(invalid(error.to_string())),
            _ => return Ok(Some(self.name.clone())),
        };
        let index = |(at, &value): (usize, &i32)| {
            let from = if value < 0 { self.end } else { 0 };
            let too_low = || invalid(format!("entry {at} is negative: {value}"));
            from.checked_add_signed(value as isize).ok_or_else(too_low)
        };
        self.values = values.iter().enumerate().map(index).collect::<Result<_>>()?;
        (self.check)(&self.values).map_err(invalid)?;
        Ok(None)
    }
}
