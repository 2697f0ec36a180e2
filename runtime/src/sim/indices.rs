//! Index tensors: the only values in global memory that may steer a program.

use std::sync::Arc;

use catlass_base::{DType, Error, Result};

use super::tensor::Tensor;

/// A list of whole numbers that a launch reads and does not write, such as the ends of groups.
/// [`Launch::indices`](super::launch::Launch::indices) gives one, and
/// `Core::index` reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indices(pub(crate) usize);

impl Indices {
    /// No list.
    pub(crate) const NONE: Self = Self(usize::MAX);
}

/// The most entries in an index tensor, since the host holds them even without values.
pub const MAX_INDICES: usize = 1 << 26;

/// What a list's entries may be, before its own check.
#[derive(Clone, Copy)]
pub(crate) enum Entries {
    Counts,
    /// Below this; or negative, and then counted back from it.
    Positions(usize),
    /// Anything, but a program may only read those from 0 and below this.
    Table(usize),
}

pub(super) type Check = dyn Fn(&[usize]) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct List {
    pub name: String,
    pub tensor: Tensor,
    /// The stand-in, until the tensor has been read.
    pub values: Vec<usize>,
    pub entries: Entries,
    pub check: Arc<Check>,
}

impl List {
    /// An entry, or why a program may not read it.
    pub fn get(&self, at: usize) -> Result<usize, String> {
        match (self.values.get(at), self.entries) {
            (None, _) => Err(format!("`{}` has no entry {at}", self.name)),
            (Some(&entry), Entries::Table(extent)) if entry >= extent => Err(format!(
                "entry {at} of `{}` is used, and is not from 0 and below {extent}",
                self.name
            )),
            (Some(&entry), _) => Ok(entry),
        }
    }

    /// Takes the tensor's values as the launch starts. Gives its name if the stand-in must do.
    pub fn read(&mut self, device_has_values: bool) -> Result<Option<String>> {
        let invalid = |problem| Error::Invalid(format!("`{}`: {problem}", self.name));
        let values = match self.tensor.allocation.has_values.then(|| entries_of(&self.tensor)) {
            Some(Ok(values)) => values,
            Some(Err(error)) if device_has_values => return Err(invalid(error.to_string())),
            _ => return Ok(Some(self.name.clone())),
        };
        let index = |(at, &value): (usize, &i64)| {
            let (count, signed) = (usize::try_from(value).ok(), value as isize);
            match self.entries {
                Entries::Counts => {
                    count.ok_or_else(|| invalid(format!("entry {at} is negative: {value}")))
                }
                Entries::Table(_) => Ok(count.unwrap_or(usize::MAX)),
                Entries::Positions(extent) => {
                    let place =
                        count.or(extent.checked_add_signed(signed)).filter(|&place| place < extent);
                    place.ok_or_else(|| {
                        invalid(format!("entry {at} is {value}, and there are only {extent}"))
                    })
                }
            }
        };
        self.values = values.iter().enumerate().map(index).collect::<Result<_>>()?;
        (self.check)(&self.values).map_err(invalid)?;
        Ok(None)
    }
}

fn entries_of(tensor: &Tensor) -> Result<Vec<i64>> {
    match tensor.dtype() {
        DType::I64 => tensor.gather(),
        _ => Ok(tensor.gather::<i32>()?.into_iter().map(i64::from).collect()),
    }
}
