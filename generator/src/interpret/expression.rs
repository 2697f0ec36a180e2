//! Lowers expressions that name, select from or build values.

use catlass_runtime::kernel::binding::{self, Value};
use proc_macro2::Span;
use syn::Expr;
use syn::spanned::Spanned;

use super::code::{Arithmetic, Op};
use super::items::{Definition, Lowering};
use super::statement::UNIT;
use super::types::{Place, Type};
use crate::Result;

/// A value, or a part of one that an index selects while the program runs.
pub(super) struct Location {
    pub place: Place,
    /// Holds the distance in registers from `place`.
    offset: Option<Place>,
    pub is_mutable: bool,
}

pub(super) fn path_text(path: &syn::Path) -> String {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>().join("::")
}

/// The span of a path's first word, which is cheaper to find than that of the whole.
pub(super) fn path_span(path: &syn::Path) -> Span {
    path.segments.first().map_or_else(Span::call_site, |segment| segment.ident.span())
}

impl Lowering<'_> {
    /// The registers that hold the expression's value. Nothing changes them before it is used.
    pub fn expression(&mut self, expression: &Expr) -> Result<Place> {
        self.deeper(expression, Self::value)
    }

    fn value(&mut self, expression: &Expr) -> Result<Place> {
        match expression {
            Expr::Lit(literal) => self.written_literal(&literal.lit),
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => {
                let location = self.location(expression)?;
                self.read(&location, || expression.span())
            }
            Expr::Paren(inner) => self.expression(&inner.expr),
            Expr::Tuple(tuple) if tuple.elems.is_empty() => Ok(UNIT),
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Array(array) => {
                let elements = array.elems.iter().map(|element| self.expression(element));
                let elements = elements.collect::<Result<Vec<_>>>()?;
                self.array(
                    elements.first(),
                    elements.len() as u32,
                    &elements,
                    array.bracket_token.span.open(),
                )
            }
            Expr::Repeat(repeat) => {
                let (element, length) =
                    (self.expression(&repeat.expr)?, self.array_length(&repeat.len)?);
                self.array(Some(&element), length, &[], repeat.bracket_token.span.open())
            }
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Assign(assign) => {
                let value = self.expression(&assign.right)?;
                let location = self.location(&assign.left)?;
                self.write(&location, &value, assign.eq_token.span)
            }
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Macro(call) => self.assertion(&call.mac),
            Expr::Block(block) if block.label.is_none() => self.block(&block.block),
            Expr::If(branch) => self.branch(branch),
            Expr::ForLoop(the_loop) => self.for_loop(the_loop),
            Expr::Return(exit) => self.leave_function(exit),
            Expr::Break(exit) if exit.label.is_none() && exit.expr.is_none() => {
                self.leave_round(true, exit.break_token.span)
            }
            Expr::Continue(exit) if exit.label.is_none() => {
                self.leave_round(false, exit.continue_token.span)
            }
            Expr::While(_) | Expr::Loop(_) => self.outside(expression, "a loop other than `for`"),
            Expr::Match(_) => self.outside(expression, "`match`"),
            Expr::Closure(_) => self.outside(expression, "a closure"),
            Expr::Reference(_) => self.outside(expression, "a reference other than `core`"),
            Expr::Tuple(_) => self.outside(expression, "a tuple"),
            _ => self.outside(expression, "this expression"),
        }
    }

    pub fn expression_of(&mut self, expression: &Expr, wanted: &Type) -> Result<Place> {
        let place = self.expression(expression)?;
        self.expect(&place.ty, wanted, || expression.span())?;
        Ok(place)
    }

    fn written_literal(&mut self, literal: &syn::Lit) -> Result<Place> {
        let value = match literal {
            syn::Lit::Bool(literal) => Some(Value::Bool(literal.value)),
            syn::Lit::Int(number) if matches!(number.suffix(), "" | "usize") => {
                number.base10_parse().ok().map(Value::Usize)
            }
            syn::Lit::Float(number) if matches!(number.suffix(), "" | "f32") => {
                number.base10_parse().ok().map(Value::F32)
            }
            _ => None,
        };
        match value {
            Some(value) => self.literal(value, literal.span()),
            None => self.outside(literal, "a literal other than a `usize`, an `f32` or a `bool`"),
        }
    }

    pub fn location(&mut self, expression: &Expr) -> Result<Location> {
        self.deeper(expression, Self::selection)
    }

    fn selection(&mut self, expression: &Expr) -> Result<Location> {
        let fixed = |place| Location { place, offset: None, is_mutable: false };
        match expression {
            Expr::Path(path) => {
                let (name, span) = (path_text(&path.path), path_span(&path.path));
                if let Some(variable) =
                    self.frame.variables.iter().rfind(|variable| variable.name == name)
                {
                    return Ok(Location {
                        is_mutable: variable.is_mutable,
                        ..fixed(variable.place.clone())
                    });
                }
                if let Some(Definition::Constant(place)) = self.definition(&name, span)? {
                    return Ok(fixed(place));
                }
                let Some(value) = binding::constant(&name) else {
                    let variables =
                        self.frame.variables.iter().map(|variable| variable.name.as_str());
                    return self.unknown(span, "value", &name, variables.chain(self.item_names()));
                };
                self.literal(value, span).map(fixed)
            }
            Expr::Field(field) => {
                let syn::Member::Named(name) = &field.member else {
                    return self.outside(field, "a tuple");
                };
                let whole = self.location(&field.base)?;
                match whole.place.field(&name.to_string()) {
                    Some(place) => Ok(Location { place, ..whole }),
                    None => self
                        .error(name.span(), format!("`{}` has no field `{name}`", whole.place.ty)),
                }
            }
            Expr::Index(index) => {
                let span = index.bracket_token.span.open();
                let whole = self.location(&index.expr)?;
                let Type::Array(element, length) = whole.place.ty else {
                    return self.error(span, format!("`{}` is not an array", whole.place.ty));
                };
                let index = self.expression_of(&index.index, &Type::USIZE)?.register;
                let mut offset = self.allocate(Type::USIZE, span)?;
                self.emit(
                    Op::Offset { to: offset.register, index, length, width: element.width() },
                    span,
                );
                if let Some(outer) = &whole.offset {
                    offset = self.arithmetic(Arithmetic::Add, outer, &offset, span)?;
                }
                let place = Place { register: whole.place.register, ty: *element };
                Ok(Location { place, offset: Some(offset), is_mutable: whole.is_mutable })
            }
            _ => self.expression(expression).map(fixed),
        }
    }

    pub fn read(&mut self, location: &Location, span: impl FnOnce() -> Span) -> Result<Place> {
        let Location { place, offset, is_mutable } = location;
        match offset {
            None if !is_mutable => Ok(place.clone()),
            None => self.duplicate(place, span()),
            Some(offset) => {
                let span = span();
                let value = self.allocate(place.ty.clone(), span)?;
                let (base, offset, count) = (place.register, offset.register, place.ty.width());
                self.emit(Op::ReadAt { to: value.register, base, offset, count }, span);
                Ok(value)
            }
        }
    }

    pub fn write(&mut self, location: &Location, value: &Place, span: Span) -> Result<Place> {
        let Location { place, offset, is_mutable } = location;
        if !is_mutable {
            return self.error(span, "only what is declared `mut` can be assigned to");
        }
        match offset {
            None => self.assign(place, value, span)?,
            Some(offset) => {
                self.expect(&value.ty, &place.ty, || span)?;
                let (base, offset, count) = (place.register, offset.register, value.ty.width());
                self.emit(Op::WriteAt { base, offset, from: value.register, count }, span);
            }
        }
        Ok(UNIT)
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<Place> {
        let (name, span) = (path_text(&literal.path), path_span(&literal.path));
        let Some(Definition::Struct(ty @ Type::Struct(_))) = self.definition(&name, span)? else {
            return self.unknown(span, "struct", &name, self.item_names());
        };
        let whole = self.allocate(ty, span)?;
        let mut given = Vec::new();
        for field in &literal.fields {
            let syn::Member::Named(ident) = &field.member else {
                return self.outside(field, "a tuple");
            };
            let Some(place) = whole.field(&ident.to_string()).filter(|_| !given.contains(&ident))
            else {
                return self
                    .error(ident.span(), format!("`{name}` has no further field `{ident}`"));
            };
            let value = self.expression(&field.expr)?;
            self.assign(&place, &value, ident.span())?;
            given.push(ident);
        }

        let rest =
            literal.rest.as_ref().map(|rest| self.expression_of(rest, &whole.ty)).transpose()?;
        let Type::Struct(definition) = whole.ty.clone() else { return Ok(whole) };
        for (field, _) in
            definition.fields.iter().filter(|(field, _)| given.iter().all(|ident| *ident != field))
        {
            match (whole.field(field), rest.as_ref().and_then(|rest| rest.field(field))) {
                (Some(to), Some(from)) => self.assign(&to, &from, span)?,
                _ => {
                    return self.error(span, format!("the field `{field}` of `{name}` is missing"));
                }
            }
        }
        Ok(whole)
    }

    /// An array of `length` elements: those given, and then `first` again.
    fn array(
        &mut self,
        first: Option<&Place>,
        length: u32,
        given: &[Place],
        span: Span,
    ) -> Result<Place> {
        let Some(first) = first.filter(|first| first.ty.width() > 0) else {
            return self.error(span, "an array needs elements that are values");
        };
        let whole = self.allocate(Type::Array(Box::new(first.ty.clone()), length), span)?;
        for index in 0..length {
            let element =
                Place { register: whole.register + index * first.ty.width(), ty: first.ty.clone() };
            self.assign(&element, given.get(index as usize).unwrap_or(first), span)?;
        }
        Ok(whole)
    }
}
