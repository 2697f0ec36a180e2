//! An operator's options, such as the strides of a convolution.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use catlass_base::{DType, text};

/// The value of one option.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Setting {
    /// Yes or no.
    Flag(bool),
    /// A list of whole numbers, or a single one.
    Integers(Vec<i64>),
    /// A real number.
    Number(f32),
    /// A word.
    Word(String),
}

/// What an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionType {
    /// Yes or no; also 1 or 0, as in ONNX.
    Flag,
    /// One whole number.
    Integer,
    /// One whole number that is not negative.
    Size,
    /// Any count of whole numbers.
    Integers,
    /// A finite number, whole or not.
    Number,
    /// One of these words.
    OneOf(&'static [&'static str]),
    /// A type of elements, by any of its names or by ONNX's number for it.
    DType,
}

impl OptionType {
    pub(super) fn admits(self, setting: &Setting) -> bool {
        match (self, setting, setting.integer()) {
            (Self::Flag, Setting::Flag(_), _)
            | (Self::Flag, _, Some(0 | 1))
            | (Self::Integer | Self::Number, _, Some(_))
            | (Self::Size, _, Some(0..))
            | (Self::Integers, Setting::Integers(_), _) => true,
            (Self::Number, Setting::Number(number), _) => number.is_finite(),
            (Self::OneOf(words), Setting::Word(word), _) => words.contains(&&**word),
            (Self::DType, ..) => setting.dtype().is_some(),
            _ => false,
        }
    }
}

impl fmt::Display for OptionType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Flag => "true or false",
            Self::Integer => "a whole number",
            Self::Size => "a whole number from 0",
            Self::Integers => "whole numbers",
            Self::Number => "a finite number",
            Self::OneOf(words) => return write!(f, "one of {}", text::list(*words)),
            Self::DType => {
                return write!(
                    f,
                    "one of {}, or ONNX's number for it",
                    text::list(DType::COMPUTED)
                );
            }
        })
    }
}

impl Setting {
    fn integer(&self) -> Option<i64> {
        if let Self::Integers(all) = self
            && let [only] = all[..]
        {
            return Some(only);
        }
        None
    }

    fn dtype(&self) -> Option<DType> {
        match self {
            Self::Word(name) => name.parse().ok(),
            other => DType::from_onnx(other.integer()?),
        }
    }

    fn bits(&self) -> (u8, u32, &[i64], &str) {
        match self {
            Self::Flag(flag) => (0, u32::from(*flag), &[], ""),
            Self::Integers(integers) => (1, 0, integers, ""),
            Self::Number(number) => (2, number.to_bits(), &[], ""),
            Self::Word(word) => (3, 0, &[], word),
        }
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Setting {}

impl Hash for Setting {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.bits().hash(hasher);
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<&[$integer]> for Setting {
            fn from(all: &[$integer]) -> Self {
                Self::Integers(all.iter().map(|&one| one.try_into().unwrap_or(i64::MAX)).collect())
            }
        }

        impl<const N: usize> From<[$integer; N]> for Setting {
            fn from(all: [$integer; N]) -> Self {
                all[..].into()
            }
        }

        impl From<$integer> for Setting {
            fn from(one: $integer) -> Self {
                [one].into()
            }
        }
    )*};
}

from_integers!(i32, i64, usize);

impl From<bool> for Setting {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<f32> for Setting {
    fn from(number: f32) -> Self {
        Self::Number(number)
    }
}

impl From<f64> for Setting {
    fn from(number: f64) -> Self {
        Self::Number(number as f32)
    }
}

impl From<&str> for Setting {
    fn from(word: &str) -> Self {
        Self::Word(word.to_owned())
    }
}

impl From<DType> for Setting {
    fn from(dtype: DType) -> Self {
        dtype.names()[0].into()
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.integer()) {
            (_, Some(only)) => only.fmt(f),
            (Self::Flag(flag), _) => flag.fmt(f),
            (Self::Integers(integers), _) => write!(f, "{integers:?}"),
            (Self::Number(number), _) => write!(f, "{number:?}"),
            (Self::Word(word), _) => write!(f, "`{word}`"),
        }
    }
}

/// Options by name. A [`Signature`](super::Signature) checks their types before anything reads them,
/// so each reader only gives `None` for one that is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options(BTreeMap<String, Setting>);

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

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

    /// An [`OptionType::Flag`].
    pub fn flag(&self, name: &str) -> Option<bool> {
        match self.0.get(name)? {
            Setting::Flag(flag) => Some(*flag),
            other => Some(other.integer()? != 0),
        }
    }

    /// An [`OptionType::Integer`].
    pub fn integer(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.integer()
    }

    /// An [`OptionType::Size`].
    pub fn size(&self, name: &str) -> Option<usize> {
        self.integer(name)?.try_into().ok()
    }

    /// An [`OptionType::Integers`].
    pub fn integers(&self, name: &str) -> Option<&[i64]> {
        if let Setting::Integers(integers) = self.0.get(name)? { Some(integers) } else { None }
    }

    /// Such an option as `N` sizes, or what is wrong with it. One that is given alone stands for all.
    pub fn sizes<const N: usize>(&self, name: &str, default: usize) -> Result<[usize; N], String> {
        let Some(given) = self.integers(name) else { return Ok([default; N]) };
        if ![1, N].contains(&given.len()) || given.iter().any(|&size| size < 0) {
            let count = text::count(N, "whole number");
            return Err(format!("`{name}` takes {count} from 0, not {given:?}"));
        }
        Ok(std::array::from_fn(|index| given[index % given.len()] as usize))
    }

    /// An [`OptionType::Number`].
    pub fn number(&self, name: &str) -> Option<f32> {
        match self.0.get(name)? {
            Setting::Number(number) => Some(*number),
            other => Some(other.integer()? as f32),
        }
    }

    /// An [`OptionType::DType`].
    pub fn dtype(&self, name: &str) -> Option<DType> {
        self.0.get(name)?.dtype()
    }

    /// An [`OptionType::OneOf`].
    pub fn word(&self, name: &str) -> Option<&str> {
        if let Setting::Word(word) = self.0.get(name)? { Some(word) } else { None }
    }
}
