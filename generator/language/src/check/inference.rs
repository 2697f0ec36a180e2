//! Infers the types of literals as rustc does.
//!
//! A literal without a suffix gets an unknown type, which every use narrows, in the order of the
//! source. What is still unknown at the end of a function or constant becomes `i32` or `f64`.

use std::mem::take;

use catlass_runtime::kernel::binding::Value;

use super::{Checker, outside};
use crate::operators::I32_HINT;
use crate::tree::{Body, Expr, Kind, Site};
use crate::types::{Number, Type};
use crate::{Result, refuse};

/// What the context of an expression says about its type.
#[derive(Clone, Copy)]
pub(super) enum Hint<'t> {
    None,
    /// It must have this type.
    Is(&'t Type),
    /// It is cast to this type. That decides the type of `1.5` in `1.5 as f32`, but not in
    /// `(1.5 * 2.0) as f32`.
    CastTo(&'t Type),
}

/// For each unknown type, the type that it has been found equal to. That may be an earlier unknown.
#[derive(Default)]
pub(super) struct Unknowns(Vec<Option<Type>>);

impl Unknowns {
    pub fn fresh(&mut self, number: Number) -> Type {
        self.0.push(None);
        Type::Unknown(number, self.0.len() - 1)
    }

    /// A type with all that is known so far.
    pub fn known(&mut self, ty: &Type) -> Type {
        if let Type::Array(element, length) = ty {
            return Type::Array(Box::new(self.known(element)), *length);
        }
        let (mut found, mut passed) = (ty.clone(), Vec::new());
        while let Type::Unknown(_, index) = found
            && let Some(next) = &self.0[index]
        {
            passed.push(index);
            found = next.clone();
        }
        passed.into_iter().for_each(|index| self.0[index] = Some(found.clone()));
        found
    }

    /// Makes two types equal, if they can be.
    fn unify(&mut self, a: &Type, b: &Type) -> bool {
        match (self.known(a), self.known(b)) {
            (a, b) if a == b => true,
            (Type::Array(a, m), Type::Array(b, n)) => m == n && self.unify(&a, &b),
            (Type::Unknown(number, index), other) | (other, Type::Unknown(number, index)) => {
                let fits = other.number() == Some(number);
                self.0[index] = fits.then_some(other);
                fits
            }
            _ => false,
        }
    }

    fn settle(&mut self, ty: &mut Type) {
        if let Type::Array(element, _) = ty {
            self.settle(element);
        } else if let Type::Unknown(number, _) = *ty {
            self.unify(ty, if number == Number::Integer { &Type::I32 } else { &Type::F64 });
            *ty = self.known(ty);
        }
    }
}

impl Checker<'_> {
    /// Requires a value of the type `found` where one of `wanted` is needed.
    pub(super) fn coerce(&mut self, found: &Type, wanted: &Type, site: Site) -> Result<()> {
        let unknowns = &mut self.scope.unknowns;
        if found == wanted || *found == Type::Never || unknowns.unify(found, wanted) {
            return Ok(());
        }
        let (found, wanted) = (unknowns.known(found), unknowns.known(wanted));
        refuse(site, format!("expected `{wanted}`, found `{found}`"))
    }

    /// Ends the inference of a function or constant.
    pub(super) fn finish(&mut self, mut value: Expr) -> Result<Body> {
        self.settle(&mut value)?;
        let mut variables = take(&mut self.scope.variables);
        variables.iter_mut().for_each(|variable| self.scope.unknowns.settle(&mut variable.ty));
        Ok(Body { variables, value })
    }

    /// Gives an expression its final type, and applies the rules that had to wait for that.
    fn settle(&mut self, expr: &mut Expr) -> Result<()> {
        expr.try_for_each_part(|part| self.settle(part))?;
        self.scope.unknowns.settle(&mut expr.ty);
        let Expr { kind, ty, site } = expr;
        let is_negative = matches!(kind, Kind::Negate(_))
            || matches!(kind, Kind::Literal { text, .. } if text.starts_with('-'));
        if is_negative && *ty == Type::USIZE {
            return refuse(*site, "a `usize` cannot be negative");
        }
        if let Kind::Literal { text, value } = kind
            && ty.number().is_some()
        {
            *value = match parse(text, ty) {
                Some(number) => number,
                None if *ty == Type::I32 => {
                    return refuse(*site, format!("{text} does not fit{I32_HINT}"));
                }
                None => return refuse(*site, format!("{text} does not fit `{ty}`")),
            };
        }
        if let Kind::Cast(from) = kind
            && !(from.ty.number().is_some() && ty.number().is_some()
                || from.ty == Type::BOOL && *ty == Type::USIZE)
        {
            return refuse(*site, outside(&format!("a cast from `{}` to `{ty}`", from.ty)));
        }
        self.require_visible(ty, *site)
    }

    /// A public function or field may have a private type, but no other module can use it then.
    fn require_visible(&self, ty: &Type, site: Site) -> Result<()> {
        if let Type::Array(element, _) = ty {
            return self.require_visible(element, site);
        }
        if let Type::Struct(definition) = ty
            && !definition.is_public
            && definition.module != self.module
        {
            let home = self.files[definition.module].name;
            return refuse(site, format!("the type `{ty}` is private to {home}"));
        }
        Ok(())
    }
}

/// `None` if the number is out of its type's range.
fn parse(text: &str, ty: &Type) -> Option<Value> {
    if *ty == Type::USIZE {
        text.parse().ok().map(Value::Usize)
    } else if *ty == Type::I32 {
        text.parse().ok().map(Value::I32)
    } else if *ty == Type::F32 {
        text.parse().ok().filter(|number: &f32| number.is_finite()).map(Value::F32)
    } else {
        text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::F64)
    }
}
