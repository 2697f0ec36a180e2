//! A C++ expression, with what the code around it has to know.

use super::Form;

/// What an expression depends on or changes. C++ leaves the order of operands open, and Rust does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    #[default]
    None,
    ReadsVariable,
    ReadsCore,
    ChangesCore,
}

/// How loosely an expression binds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Postfix,
    Prefix,
    Product,
    Sum,
    Comparison,
    And,
    Or,
    Conditional,
}

#[derive(Clone)]
pub(super) struct Code {
    pub text: String,
    pub precedence: Precedence,
    pub form: Form,
    pub effect: Effect,
    /// Its value, if it is a `bool` or an `Order` that follows from forms alone.
    pub constant: Option<String>,
    /// Its value, if it is a `usize` made of small literals, and so an `int` in C++.
    pub as_int: Option<usize>,
}

impl Code {
    pub fn new(text: impl Into<String>, form: Form) -> Self {
        let (text, precedence) = (text.into(), Precedence::Postfix);
        Self { text, precedence, form, effect: Effect::None, constant: None, as_int: None }
    }

    /// An expression that has the effects of its parts.
    pub fn from_parts(text: String, precedence: Precedence, form: Form, parts: &[Self]) -> Self {
        let effect = parts.iter().map(|part| part.effect).max().unwrap_or_default();
        Self { precedence, effect, ..Self::new(text, form) }
    }

    pub fn call(callee: &str, arguments: &[Self], form: Form) -> Self {
        let text = format!("{callee}({})", list(arguments));
        Self::from_parts(text, Precedence::Postfix, form, arguments)
    }

    pub fn unit() -> Self {
        Self::new("Unit{}", Form::plain("Unit"))
    }

    pub fn truth(value: bool) -> Self {
        Self {
            constant: Some(value.to_string()),
            ..Self::new(value.to_string(), Form::plain("bool"))
        }
    }

    /// `condition ? then : otherwise`, where both have one form.
    pub fn conditional(condition: Self, then: Self, otherwise: Self) -> Self {
        let then = if otherwise.as_int.is_some() { then.into_size() } else { then };
        let [test, first] = [&condition, &then].map(|it| it.at_most(Precedence::Or));
        let (text, form) = (format!("{test} ? {first} : {}", otherwise.text), then.form.clone());
        Self::from_parts(text, Precedence::Conditional, form, &[condition, then, otherwise])
    }

    pub fn known_truth(&self) -> Option<bool> {
        self.constant.as_ref()?.parse().ok()
    }

    /// The text, in brackets if it binds more loosely than `loosest`.
    pub fn at_most(&self, loosest: Precedence) -> String {
        if self.precedence > loosest { format!("({})", self.text) } else { self.text.clone() }
    }

    /// With a member, a subscript or a method after it.
    pub fn then(&self, suffix: &str, form: Form) -> Self {
        let text = format!("{}{suffix}", self.at_most(Precedence::Postfix));
        Self { effect: self.effect, ..Self::new(text, form) }
    }

    /// As a `size_t`, if it would be an `int`.
    pub fn into_size(self) -> Self {
        match self.as_int {
            Some(_) => Self::new(format!("size_t{{{}}}", self.text), self.form),
            None => self,
        }
    }

    /// In a form that covers its own.
    pub fn widened(self, form: &Form) -> Self {
        match self.form == *form {
            true => self,
            false => Self::call(&format!("widen<{form}>"), &[self], form.clone()),
        }
    }
}

pub(super) fn list(codes: &[Code]) -> String {
    catlass_runtime::text::list(codes.iter().map(|code| &code.text))
}
