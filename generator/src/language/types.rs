//! The subset's types.

use std::fmt;
use std::sync::Arc;

use catlass_runtime::kernel::binding;

use super::tree::Comments;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// `()`, `bool`, a number, or one of the kernel API's opaque types, by its name in Rust.
    Scalar(&'static str),
    Struct(Arc<Struct>),
    Array(Box<Type>, u32),
    /// `&mut Core`.
    Core,
    /// The type of `return`, `break` and `continue`.
    Never,
    /// The type of a literal without a suffix, while it is being inferred. A finished tree has none.
    Unknown(Number, usize),
}

/// The two families of numeric types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Integer,
    Float,
}

#[derive(Debug)]
pub(crate) struct Struct {
    pub name: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs it"))]
    pub comments: Comments,
    pub module: usize,
    pub is_public: bool,
    /// The traits that it derives.
    pub traits: Vec<String>,
    pub fields: Vec<Field>,
    /// What [`Type::width`] and [`Type::depth`] give, so that neither walks nested structs again.
    pub(super) width: u32,
    pub(super) depth: usize,
}

/// Two structs with the same fields are still two types.
impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Debug)]
pub(crate) struct Field {
    pub name: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs it"))]
    pub comments: Comments,
    pub is_public: bool,
    pub ty: Type,
    /// The number of scalars in the fields before it.
    pub offset: u32,
}

impl Type {
    pub const UNIT: Self = Self::Scalar("()");
    pub const BOOL: Self = Self::Scalar("bool");
    pub const USIZE: Self = Self::Scalar("usize");
    pub const F32: Self = Self::Scalar("f32");
    /// Source cannot name this type or the next. A literal has one of them if nothing says otherwise.
    pub const I32: Self = Self::Scalar("i32");
    pub const F64: Self = Self::Scalar("f64");

    /// The number of scalars in a value, saturating. There is only one core, so it counts as none.
    pub fn width(&self) -> u32 {
        match self {
            Self::Scalar(_) | Self::Unknown(..) => 1,
            Self::Struct(definition) => definition.width,
            Self::Array(element, length) => element.width().saturating_mul(*length),
            Self::Core | Self::Never => 0,
        }
    }

    /// How deep structs and arrays nest in it.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Struct(definition) => definition.depth,
            Self::Array(element, _) => element.depth() + 1,
            Self::Scalar(_) | Self::Unknown(..) | Self::Core | Self::Never => 0,
        }
    }

    pub(super) fn number(&self) -> Option<Number> {
        match self {
            Self::Scalar("usize" | "i32") => Some(Number::Integer),
            Self::Scalar("f32" | "f64") => Some(Number::Float),
            Self::Unknown(number, _) => Some(*number),
            Self::Scalar(_) | Self::Struct(_) | Self::Array(..) | Self::Core | Self::Never => None,
        }
    }

    /// Whether it is a number or `bool`, whose operators are built into Rust and are not calls.
    pub(super) fn is_primitive(&self) -> bool {
        self.number().is_some() || *self == Self::BOOL
    }

    /// Whether it has a trait that a struct may derive.
    pub(super) fn implements(&self, name: &str) -> bool {
        match self {
            Self::Scalar(word) => binding::implements(word, name),
            Self::Struct(definition) => definition.traits.iter().any(|derived| derived == name),
            Self::Array(element, length) => {
                element.implements(name) && (name != "Default" || *length <= 32)
            }
            Self::Unknown(..) | Self::Core | Self::Never => false,
        }
    }

    /// The length of an array.
    pub fn length(&self) -> Option<u32> {
        if let Self::Array(_, length) = self { Some(*length) } else { None }
    }

    /// The fields of a struct. Other types have none.
    pub fn fields(&self) -> &[Field] {
        if let Self::Struct(definition) = self { &definition.fields } else { &[] }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(name) => f.write_str(name),
            Self::Struct(definition) => f.write_str(&definition.name),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Core => f.write_str("&mut Core"),
            Self::Never => f.write_str("!"),
            Self::Unknown(Number::Integer, _) => f.write_str("{integer}"),
            Self::Unknown(Number::Float, _) => f.write_str("{float}"),
        }
    }
}
