//! An operator's options, such as the strides of a convolution.

use std::collections::BTreeMap;
use std::fmt;

use crate::text;

/// The value of one option.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Setting {
    /// Yes or no.
    Flag(bool),
    /// One whole number, or several.
    Sizes(Vec<usize>),
    /// A word.
    Word(String),
}

impl From<bool> for Setting {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<usize> for Setting {
    fn from(size: usize) -> Self {
        Self::Sizes(vec![size])
    }
}

impl<const N: usize> From<[usize; N]> for Setting {
    fn from(sizes: [usize; N]) -> Self {
        Self::Sizes(sizes.into())
    }
}

impl From<&str> for Setting {
    fn from(word: &str) -> Self {
        Self::Word(word.to_owned())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Sizes(sizes) => write!(f, "{sizes:?}"),
            Self::Word(word) => f.write_str(word),
        }
    }
}

/// Options by name. Each reader gives a default for one that is not set, and says what is wrong
/// with one of another kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options(BTreeMap<String, Setting>);

impl Options {
    /// Sets an option.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Setting>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// The options that are set, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// A flag, which is off by default.
    pub fn flag(&self, name: &str) -> Result<bool, String> {
        match self.0.get(name) {
            None => Ok(false),
            Some(&Setting::Flag(flag)) => Ok(flag),
            Some(other) => Err(format!("`{name}` takes true or false, not {other}")),
        }
    }

    /// `N` whole numbers. One that is given alone stands for all.
    pub fn sizes<const N: usize>(&self, name: &str, default: usize) -> Result<[usize; N], String> {
        match self.0.get(name) {
            None => Ok([default; N]),
            Some(Setting::Sizes(sizes)) if [1, N].contains(&sizes.len()) => {
                Ok(std::array::from_fn(|index| sizes[index % sizes.len()]))
            }
            Some(other) => Err(format!(
                "`{name}` takes {}, not {other}",
                crate::text::count(N, "whole number")
            )),
        }
    }

    /// One of `words`, which is the first by default.
    pub fn word<'w>(&self, name: &str, words: &[&'w str]) -> Result<&'w str, String> {
        let given = self.0.get(name);
        let found = words.iter().find(|&&word| given.is_none_or(|given| *given == word.into()));
        found.copied().ok_or_else(|| format!("`{name}` takes one of {}", text::list(words)))
    }
}
