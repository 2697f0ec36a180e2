//! The subset's types.

use std::fmt;
use std::sync::Arc;

use catlass_runtime::kernel::binding;

use crate::tree::Comments;

/// The type of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// `()`, `bool`, a number, or one of the kernel API's opaque types, by its name in Rust.
    Scalar(&'static str),
    /// A struct that the program defines.
    Struct(Arc<Struct>),
    /// An array, with its element type and its length.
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
pub enum Number {
    /// `usize` and `i32`.
    Integer,
    /// `f32` and `f64`.
    Float,
}

/// The definition of a struct.
#[derive(Debug)]
pub struct Struct {
    /// The struct's name.
    pub name: String,
    /// The comments above the struct.
    pub comments: Comments,
    /// The index of the module that defines the struct.
    pub module: usize,
    /// Whether other modules can name the struct.
    pub is_public: bool,
    /// The traits that the struct derives.
    pub traits: Vec<String>,
    /// The fields, in the order of the source.
    pub fields: Vec<Field>,
    /// What [`Type::width`] and [`Type::depth`] give, so that neither walks nested structs again.
    pub(crate) width: u32,
    pub(crate) depth: usize,
}

/// Two structs with the same fields are still two types.
impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// One field of a struct.
#[derive(Debug)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// The comments above the field.
    pub comments: Comments,
    /// Whether other modules can use the field.
    pub is_public: bool,
    /// The field's type.
    pub ty: Type,
    /// The number of scalars in the fields before this one.
    pub offset: u32,
}

impl Type {
    /// `()`.
    pub const UNIT: Self = Self::Scalar("()");
    /// `bool`.
    pub const BOOL: Self = Self::Scalar("bool");
    /// `usize`.
    pub const USIZE: Self = Self::Scalar("usize");
    /// `f32`.
    pub const F32: Self = Self::Scalar("f32");
    /// The type of an integer literal that nothing else gives a type. Source cannot name it.
    pub const I32: Self = Self::Scalar("i32");
    /// The type of a float literal that nothing else gives a type. Source cannot name it.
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

    /// How deep structs and arrays nest in this type.
    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Struct(definition) => definition.depth,
            Self::Array(element, _) => element.depth() + 1,
            Self::Scalar(_) | Self::Unknown(..) | Self::Core | Self::Never => 0,
        }
    }

    pub(crate) fn number(&self) -> Option<Number> {
        match self {
            Self::Scalar("usize" | "i32") => Some(Number::Integer),
            Self::Scalar("f32" | "f64") => Some(Number::Float),
            Self::Unknown(number, _) => Some(*number),
            Self::Scalar(_) | Self::Struct(_) | Self::Array(..) | Self::Core | Self::Never => None,
        }
    }

    /// Whether this is a number or `bool`, whose operators are built into Rust and are not calls.
    pub(crate) fn is_primitive(&self) -> bool {
        self.number().is_some() || *self == Self::BOOL
    }

    /// Whether this type has a trait that a struct may derive.
    pub(crate) fn implements(&self, name: &str) -> bool {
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
