//! The subset's types. A value takes one register for each scalar in it.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// A scalar, or one of the kernel API's opaque types.
    Word(&'static str),
    Struct(Arc<Struct>),
    Array(Box<Type>, u32),
    /// `&mut Core`. There is only one, so it takes no register.
    Core,
    /// Of `return`, `break` and `continue`.
    Never,
}

#[derive(Debug, PartialEq)]
pub(super) struct Struct {
    pub name: String,
    pub fields: Vec<(String, Type)>,
}

impl Type {
    pub const UNIT: Self = Self::Word("()");
    pub const USIZE: Self = Self::Word("usize");
    pub const BOOL: Self = Self::Word("bool");
    pub const F32: Self = Self::Word("f32");

    /// The number of registers that a value takes, saturating.
    pub fn width(&self) -> u32 {
        match self {
            Self::Word(_) => 1,
            Self::Struct(definition) => definition
                .fields
                .iter()
                .map(|(_, field)| field.width())
                .fold(0, u32::saturating_add),
            Self::Array(element, length) => element.width().saturating_mul(*length),
            Self::Core | Self::Never => 0,
        }
    }

    /// A field's distance from the start of the struct, and its type.
    pub fn field(&self, name: &str) -> Option<(u32, &Type)> {
        let Self::Struct(definition) = self else { return None };
        let index = definition.fields.iter().position(|(field, _)| field == name)?;
        let before = definition.fields[..index].iter().map(|(_, field)| field.width()).sum();
        Some((before, &definition.fields[index].1))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Word(name) => f.write_str(name),
            Self::Struct(definition) => f.write_str(&definition.name),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Core => f.write_str("&mut Core"),
            Self::Never => f.write_str("!"),
        }
    }
}

/// Where a value lies.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub register: u32,
    pub ty: Type,
}

impl Place {
    pub fn field(&self, name: &str) -> Option<Place> {
        let (offset, ty) = self.ty.field(name)?;
        Some(Place { register: self.register + offset, ty: ty.clone() })
    }

    pub fn registers(&self) -> std::ops::Range<usize> {
        self.register as usize..(self.register + self.ty.width()) as usize
    }
}
