//! What the operators compute. The interpreter and the search for certain panics both use this.
//! Operands have the types that the checker allows, and an error is the text of a panic.

use std::cmp::Ordering;

use catlass_runtime::kernel::binding::{Value, Word};

use crate::Type;

/// An operation on two numbers that gives a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// `a % b`.
    Rem,
    /// `a.min(b)`.
    Min,
    /// `a.max(b)`.
    Max,
    /// `a.div_ceil(b)`.
    DivCeil,
    /// `a.next_multiple_of(b)`.
    NextMultipleOf,
    /// `a.saturating_sub(b)`.
    SaturatingSub,
}

/// An operation on two values that gives a `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessOrEqual,
    /// `a > b`.
    Greater,
    /// `a >= b`.
    GreaterOrEqual,
    /// `a.is_multiple_of(b)`.
    IsMultipleOf,
}

impl Arithmetic {
    /// The operator, or the name of the method.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Rem => "%",
            Self::Min => "min",
            Self::Max => "max",
            Self::DivCeil => "div_ceil",
            Self::NextMultipleOf => "next_multiple_of",
            Self::SaturatingSub => "saturating_sub",
        }
    }

    /// Whether Rust writes the operation as a method call.
    pub fn is_method(self) -> bool {
        self.symbol().starts_with(char::is_alphabetic)
    }

    /// `None` where Rust panics.
    #[inline(always)]
    pub(crate) fn on_usize(self, a: usize, b: usize) -> Option<usize> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::DivCeil => (b != 0).then(|| a.div_ceil(b)),
            Self::NextMultipleOf => a.checked_next_multiple_of(b),
            Self::SaturatingSub => Some(a.saturating_sub(b)),
        }
    }

    fn on_i32(self, a: i32, b: i32) -> Option<i32> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::DivCeil | Self::NextMultipleOf | Self::SaturatingSub => unreachable!("of usize"),
        }
    }

    pub(crate) fn apply(self, a: &Value, b: &Value) -> Result<Value, String> {
        macro_rules! float {
            ($a:expr, $b:expr) => {
                Some(Word::wrap(match self {
                    Self::Add => $a + $b,
                    Self::Sub => $a - $b,
                    Self::Mul => $a * $b,
                    Self::Div => $a / $b,
                    Self::Rem => $a % $b,
                    Self::Min
                    | Self::Max
                    | Self::DivCeil
                    | Self::NextMultipleOf
                    | Self::SaturatingSub => unreachable!("of integers"),
                }))
            };
        }
        let result = match (*a, *b) {
            (Value::F32(a), Value::F32(b)) => float!(a, b),
            (Value::F64(a), Value::F64(b)) => float!(a, b),
            (Value::I32(a), Value::I32(b)) => self.on_i32(a, b).map(Value::I32),
            _ => self.on_usize(Word::unwrap(a), Word::unwrap(b)).map(Value::Usize),
        };
        result.ok_or_else(|| self.failure(a, b))
    }

    #[cold]
    pub(crate) fn failure(self, a: &Value, b: &Value) -> String {
        let (left, right) = (display(a), display(b));
        if is_zero(b) {
            format!("{left} is divided by zero")
        } else if self == Self::NextMultipleOf {
            format!("rounding {left} up to a multiple of {right} overflows")
        } else {
            let hint = if matches!(a, Value::I32(_)) { I32_HINT } else { "" };
            format!("{left} {} {right} overflows{hint}", self.symbol())
        }
    }
}

/// Follows "overflows" and "does not fit".
pub(crate) const I32_HINT: &str = " an `i32`, which is the type of an integer that nothing gives \
    another; write a suffix, as in `1_usize`";

impl Comparison {
    /// Whether Rust writes the comparison as a method call.
    pub fn is_method(self) -> bool {
        self == Self::IsMultipleOf
    }

    #[inline(always)]
    pub(crate) fn apply(self, a: &Value, b: &Value) -> bool {
        let order = match (a, b) {
            (Value::Usize(a), Value::Usize(b)) => Some(a.cmp(b)),
            (Value::I32(a), Value::I32(b)) => Some(a.cmp(b)),
            (Value::F32(a), Value::F32(b)) => a.partial_cmp(b),
            (Value::F64(a), Value::F64(b)) => a.partial_cmp(b),
            _ => (a == b).then_some(Ordering::Equal),
        };
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
            Self::IsMultipleOf => usize::unwrap(a).is_multiple_of(Word::unwrap(b)),
        }
    }
}

/// `!` of a `bool`, or `-` of a number.
pub(crate) fn negate(value: &Value) -> Result<Value, String> {
    match *value {
        Value::F32(number) => Ok(Value::F32(-number)),
        Value::F64(number) => Ok(Value::F64(-number)),
        Value::I32(number) => {
            let failure = || format!("-({number}) overflows{I32_HINT}");
            number.checked_neg().map(Value::I32).ok_or_else(failure)
        }
        _ => Ok(Value::Bool(!bool::unwrap(value))),
    }
}

/// The function that does `as` to a type, which is `usize` or `f32`.
pub(crate) fn cast_to(ty: &Type) -> fn(&Value) -> Value {
    macro_rules! cast {
        ($to:ty) => {
            |value| {
                Word::wrap(match *value {
                    Value::Usize(number) => number as $to,
                    Value::I32(number) => number as $to,
                    Value::F32(number) => number as $to,
                    Value::F64(number) => number as $to,
                    _ => u8::from(bool::unwrap(value)) as $to,
                })
            }
        };
    }
    if *ty == Type::F32 { cast!(f32) } else { cast!(usize) }
}

pub(crate) fn check_index(index: usize, length: u32) -> Result<(), String> {
    if index < length as usize {
        return Ok(());
    }
    Err(format!("index {index} is past an array of {length}"))
}

/// Whether it is an integer that nothing can be divided by.
pub(crate) fn is_zero(value: &Value) -> bool {
    matches!(value, Value::Usize(0) | Value::I32(0))
}

/// What `{}` prints for a number or a `bool`.
pub(crate) fn display(value: &Value) -> String {
    match value {
        Value::F32(number) => number.to_string(),
        Value::F64(number) => number.to_string(),
        _ => format!("{:?}", value.as_debug()),
    }
}
