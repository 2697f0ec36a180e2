//! The C++ type of a value, which has what Rust keeps as data in the kernel API's values.

use std::collections::BTreeSet;
use std::fmt;

use catlass_runtime::kernel::{DType, Order};

use crate::{Struct, Type};

/// The types whose every value is a C++ type of its own, and the enums of those values.
const TAGS: [(&str, &str); 5] = [
    ("DType", "TypeId"),
    ("Space", "SpaceId"),
    ("Layout", "LayoutId"),
    ("Pipe", "PipeId"),
    ("Peers", "PeersId"),
];
const TEMPLATES: [&str; 5] = ["Global", "Local", "Slots", "Ring", "Flag"];
pub(super) const TAG: &str = "Fixed";
/// Row-major or column-major, as the running kernel knows.
pub(super) const EITHER: &str = "Order::Either";

/// A C++ type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// One that follows from the Rust type, by its name.
    Plain(String),
    /// Some instances of one of the kernel API's templates. With several, a value says which it is.
    OneOf(BTreeSet<Variant>),
    /// An array, with its length.
    Array(Box<Form>, u32),
}

/// An instance of a template, with its arguments as Rust writes them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variant {
    pub(super) template: &'static str,
    pub(super) arguments: Vec<String>,
}

pub(super) fn is_tag(word: &str) -> bool {
    TAGS.iter().any(|(name, _)| *name == word)
}

impl Variant {
    pub(super) fn new(template: &'static str, arguments: &[impl AsRef<str>]) -> Self {
        Self { template, arguments: arguments.iter().map(|it| it.as_ref().to_owned()).collect() }
    }

    /// The one variant for all plain matrices in global memory of its type, if it is such a matrix.
    fn in_either_order(&self) -> Option<Self> {
        let is_plain =
            |order: &str| ["Order::RowMajor", "Order::ColMajor", EITHER].contains(&order);
        (self.template == "Global" && is_plain(&self.arguments[1]))
            .then(|| Self::new("Global", &[&self.arguments[0], EITHER]))
    }
}

impl Form {
    /// A matrix in global memory.
    pub fn global(dtype: DType, order: Order) -> Self {
        Variant::new("Global", &[format!("DType::{dtype:?}"), format!("Order::{order:?}")]).into()
    }

    pub(super) fn plain(name: &str) -> Self {
        Self::Plain(name.to_owned())
    }

    pub(super) fn least(ty: &Type, name_of: &dyn Fn(&Struct) -> String) -> Self {
        match *ty {
            Type::Scalar(word) if is_tag(word) || TEMPLATES.contains(&word) => {
                Self::OneOf([].into())
            }
            Type::Scalar("()") | Type::Never => Self::plain("Unit"),
            Type::Scalar("usize") => Self::plain("size_t"),
            Type::Scalar("i32") => Self::plain("int32_t"),
            Type::Scalar("f32") => Self::plain("float"),
            Type::Scalar("f64") => Self::plain("double"),
            Type::Scalar(word) => Self::plain(word),
            Type::Struct(ref definition) => Self::Plain(name_of(definition)),
            Type::Array(ref element, length) => {
                Self::Array(Box::new(Self::least(element, name_of)), length)
            }
            Type::Core => Self::plain("Core&"),
            Type::Unknown(..) => unreachable!("a finished tree has no unknown type"),
        }
    }

    /// The least form that covers two of one Rust type.
    pub(super) fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::OneOf(ours), Self::OneOf(theirs)) => {
                let all = ours | theirs;
                let merged = all.iter().map(|variant| {
                    let shares = |either: &Variant| {
                        let mut others = all.iter().filter(|&it| it != variant);
                        others.any(|it| it.in_either_order().as_ref() == Some(either))
                    };
                    variant.in_either_order().filter(shares).unwrap_or_else(|| variant.clone())
                });
                Self::OneOf(merged.collect())
            }
            (Self::Array(ours, length), Self::Array(theirs, _)) => {
                Self::Array(Box::new(ours.join(theirs)), *length)
            }
            (Self::Plain(_) | Self::OneOf(_) | Self::Array(..), _) => self.clone(),
        }
    }

    /// Whether no value has both forms.
    pub(super) fn excludes(&self, other: &Self) -> bool {
        let could_be = |ours: &Variant, theirs: &Variant| {
            let covers = |wide: &Variant, it: &Variant| it.in_either_order().as_ref() == Some(wide);
            ours == theirs || covers(ours, theirs) || covers(theirs, ours)
        };
        !self.variants().is_empty()
            && !self.variants().iter().any(|a| other.variants().iter().any(|b| could_be(a, b)))
    }

    /// The instances of a template that it may be.
    pub(super) fn variants(&self) -> Vec<&Variant> {
        match self {
            Self::OneOf(variants) => variants.iter().collect(),
            Self::Plain(_) | Self::Array(..) => Vec::new(),
        }
    }

    /// Its name where that is short, for a variable that has an initialiser.
    pub(super) fn or_auto(&self) -> String {
        match self {
            Self::Plain(name) => name.clone(),
            Self::OneOf(_) | Self::Array(..) => "auto".to_owned(),
        }
    }
}

impl From<Variant> for Form {
    fn from(variant: Variant) -> Self {
        Self::OneOf([variant].into())
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut arguments = self.arguments.join(", ");
        if self.template == TAG {
            arguments = TAGS.iter().fold(arguments, |it, (name, id)| it.replacen(name, id, 1));
        }
        write!(f, "{}<{arguments}>", self.template)
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, &self.variants()[..]) {
            (Self::Plain(name), _) => f.write_str(name),
            (Self::Array(element, length), _) => write!(f, "Array<{element}, {length}>"),
            (Self::OneOf(_), [only]) => only.fmt(f),
            (Self::OneOf(_), all) => write!(f, "OneOf<{}>", catlass_runtime::text::list(all)),
        }
    }
}
