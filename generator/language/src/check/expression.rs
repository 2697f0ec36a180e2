//! Checks expressions that name, select from or build values.

use catlass_runtime::kernel::binding::{self, Value};

use super::attributes::{self, Target};
use super::inference::Hint;
use super::names::Meaning;
use super::syntax::{name_of, path_span};
use super::{Checker, outside};
use crate::tree::{Expr, Item, Kind, Site};
use crate::types::{Number, Type};
use crate::{MAX_DEPTH, expression_too_deep};
use crate::{Result, refuse};

impl Checker<'_> {
    /// An expression that must have this type.
    pub(super) fn expect(&mut self, expr: &syn::Expr, wanted: &Type) -> Result<Expr> {
        let value = self.expression(expr, Hint::Is(wanted))?;
        self.coerce(&value.ty, wanted, value.site)?;
        Ok(value)
    }

    /// An expression whose own type decides what is done with it. The type is as far as it is known.
    pub(super) fn operand(&mut self, expr: &syn::Expr, hint: Hint) -> Result<Expr> {
        let mut value = self.expression(expr, hint)?;
        if value.ty == Type::Never {
            return refuse(value.site, outside("using `return`, `break` or `continue` as a value"));
        }
        value.ty = self.scope.unknowns.known(&value.ty);
        Ok(value)
    }

    pub(super) fn expression(&mut self, expr: &syn::Expr, hint: Hint) -> Result<Expr> {
        if let [first, ..] = attributes::of_expression(expr) {
            return self.outside(first.path(), "an attribute or a `///` comment on an expression");
        }
        self.past_attributes(expr, hint)
    }

    pub(super) fn past_attributes(&mut self, expr: &syn::Expr, hint: Hint) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            return refuse(self.site(super::syntax::start_of(expr)), expression_too_deep());
        }
        self.depth += 1;
        let value = self.by_kind(expr, hint);
        self.depth -= 1;
        value
    }

    fn by_kind(&mut self, expr: &syn::Expr, hint: Hint) -> Result<Expr> {
        use syn::Expr as Syntax;
        match expr {
            Syntax::Lit(literal) => self.literal(&literal.lit, hint),
            Syntax::Path(path) => self.path(path),
            Syntax::Field(field) => self.field(field),
            Syntax::Index(index) => self.index(index),
            Syntax::Paren(inner) => self.expression(&inner.expr, hint),
            Syntax::Tuple(tuple) if tuple.elems.is_empty() => {
                Ok(known("()".into(), Value::Unit(()), self.site(tuple.paren_token.span.open())))
            }
            Syntax::Struct(literal) => self.struct_literal(literal),
            Syntax::Array(array) => self.array(array),
            Syntax::Repeat(repeat) => self.repeat(repeat),
            Syntax::Unary(unary) => self.unary(unary, hint),
            Syntax::Binary(binary) => self.binary(binary),
            Syntax::Cast(cast) => self.cast(cast),
            Syntax::Assign(it) => {
                self.assign(None, &it.left, &it.right, self.site(it.eq_token.span))
            }
            Syntax::Call(call) => self.call(call),
            Syntax::MethodCall(call) => self.method_call(call),
            Syntax::Macro(call) => self.assertion(&call.mac),
            Syntax::Block(block) if block.label.is_none() => self.block(&block.block, hint),
            Syntax::If(branch) => self.branch(branch, hint),
            Syntax::ForLoop(the_loop) => self.for_loop(the_loop),
            Syntax::Return(exit) => self.leave_function(exit),
            Syntax::Break(exit) if exit.label.is_none() && exit.expr.is_none() => {
                self.leave_round(Kind::Break, self.site(exit.break_token.span))
            }
            Syntax::Continue(exit) if exit.label.is_none() => {
                self.leave_round(Kind::Continue, self.site(exit.continue_token.span))
            }
            Syntax::While(_) | Syntax::Loop(_) => self.outside(expr, "a loop other than `for`"),
            Syntax::Match(_) => self.outside(expr, "`match`"),
            Syntax::Closure(_) => self.outside(expr, "a closure"),
            Syntax::Reference(_) => self.outside(expr, "a reference other than `core`"),
            Syntax::Tuple(_) => self.outside(expr, "a tuple"),
            _ => self.outside(expr, "this expression"),
        }
    }

    /// A number gets its value once its type is settled.
    fn literal(&mut self, literal: &syn::Lit, hint: Hint) -> Result<Expr> {
        let site = self.site(literal.span());
        let (number, digits) = match literal {
            syn::Lit::Bool(it) => {
                return Ok(known(it.value.to_string(), Value::Bool(it.value), site));
            }
            syn::Lit::Int(it) if matches!(it.suffix(), "" | "usize") => {
                (Number::Integer, it.base10_digits())
            }
            syn::Lit::Float(it) if matches!(it.suffix(), "" | "f32") => {
                (Number::Float, it.base10_digits())
            }
            syn::Lit::Int(it) if it.suffix() == "f32" && !it.to_string().contains(['b', 'o']) => {
                (Number::Float, it.base10_digits())
            }
            _ => {
                return self
                    .outside(literal, "a literal other than a `usize`, an `f32` or a `bool`");
            }
        };
        let ty = match (literal.suffix(), hint) {
            ("usize", _) => Type::USIZE,
            ("f32", _) => Type::F32,
            (_, Hint::Is(ty) | Hint::CastTo(ty)) if ty.number() == Some(number) => ty.clone(),
            _ => self.scope.unknowns.fresh(number),
        };
        Ok(Expr { ty, ..known(digits.to_owned(), Value::Unit(()), site) })
    }

    fn path(&mut self, path: &syn::ExprPath) -> Result<Expr> {
        let (words, site) =
            (self.words(&path.qself, &path.path)?, self.site(path_span(&path.path)));
        if let [name] = &words[..] {
            return self.named_value(name, site);
        }
        let path = words.join("::");
        match binding::constant(&path).filter(|_| self.is_api_type(&words[0])) {
            Some(value) => Ok(api_constant(path, value, site)),
            None => self.unresolved(site, "value", &path),
        }
    }

    pub(super) fn named_value(&mut self, name: &str, site: Site) -> Result<Expr> {
        if let Some(variable) = self.scope.find(name) {
            let ty = self.scope.variables[variable].ty.clone();
            if ty == Type::Core {
                let what =
                    format!("using `{name}` as anything but a receiver or a `&mut Core` argument");
                return refuse(site, outside(&what));
            }
            Ok(Expr { kind: Kind::Variable(variable), ty, site })
        } else if let Some(Meaning::ApiConstant(value)) = self.meaning(name) {
            Ok(api_constant(name.to_owned(), value, site))
        } else if let Some(Item::Constant(index)) = self.item_named(name, site)? {
            let ty = self.program.constants[index].body.value.ty.clone();
            Ok(Expr { kind: Kind::Constant(index), ty, site })
        } else {
            self.unresolved(site, "value", name)
        }
    }

    /// The index of a field that this module may use, and where the field is named.
    fn member(&self, ty: &Type, member: &syn::Member) -> Result<(usize, Site)> {
        let syn::Member::Named(ident) = member else { return self.outside(member, "a tuple") };
        let (name, site) = (name_of(ident), self.site(ident.span()));
        let Some(index) = ty.fields().iter().position(|field| field.name == name) else {
            return refuse(site, format!("`{ty}` has no field `{name}`"));
        };
        self.require_access(ty, index, site)?;
        Ok((index, site))
    }

    fn require_access(&self, ty: &Type, index: usize, site: Site) -> Result<()> {
        let field = &ty.fields()[index];
        if field.is_public || matches!(ty, Type::Struct(it) if it.module == self.module) {
            return Ok(());
        }
        refuse(site, format!("the field `{}` of `{ty}` is not `pub`", field.name))
    }

    fn field(&mut self, field: &syn::ExprField) -> Result<Expr> {
        let whole = self.operand(&field.base, Hint::None)?;
        let (index, site) = self.member(&whole.ty, &field.member)?;
        let ty = whole.ty.fields()[index].ty.clone();
        Ok(Expr { kind: Kind::Field(Box::new(whole), index), ty, site })
    }

    fn index(&mut self, index: &syn::ExprIndex) -> Result<Expr> {
        let site = self.site(index.bracket_token.span.open());
        let array = self.operand(&index.expr, Hint::None)?;
        let Type::Array(element, _) = array.ty.clone() else {
            return refuse(site, format!("`{}` is not an array", array.ty));
        };
        let index = self.operand(&index.index, Hint::None)?;
        self.coerce(&index.ty, &Type::USIZE, index.site)?;
        Ok(Expr { kind: Kind::Index(Box::new([array, index])), ty: *element, site })
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Result<Expr> {
        let name = self.words(&literal.qself, &literal.path)?.join("::");
        let site = self.site(path_span(&literal.path));
        let Some(Item::Struct(definition)) = self.item_named(&name, site)? else {
            return self.unresolved(site, "struct", &name);
        };
        if !self.files[definition.module].path.starts_with("super") {
            return refuse(site, format!("only the runtime can build a `{name}`"));
        }
        let ty = Type::Struct(definition);
        let (mut fields, mut is_given) = (Vec::new(), vec![false; ty.fields().len()]);
        for field in &literal.fields {
            self.attributes(&field.attrs, Target::Other)?;
            let (index, site) = self.member(&ty, &field.member)?;
            let declared = &ty.fields()[index];
            if std::mem::replace(&mut is_given[index], true) {
                return refuse(site, format!("the field `{}` is given twice", declared.name));
            }
            fields.push((index, self.expect(&field.expr, &declared.ty)?));
        }

        let rest = match (&literal.rest, &literal.dot2_token) {
            (Some(rest), _) => Some(Box::new(self.expect(rest, &ty)?)),
            (None, Some(dots)) => return self.outside(dots, "`..` with no value after it"),
            (None, None) => None,
        };
        for index in (0..is_given.len()).filter(|&index| !is_given[index]) {
            if rest.is_none() {
                let field = &ty.fields()[index].name;
                return refuse(site, format!("the field `{field}` of `{name}` is missing"));
            }
            self.require_access(&ty, index, site)?;
        }
        Ok(Expr { kind: Kind::Struct { fields, rest }, ty, site })
    }

    fn array(&mut self, array: &syn::ExprArray) -> Result<Expr> {
        let site = self.site(array.bracket_token.span.open());
        let Some(first) = array.elems.first() else { return self.outside(array, "`[]`") };
        let first = self.operand(first, Hint::None)?;
        let (element, mut elements) = (first.ty.clone(), vec![first]);
        for other in array.elems.iter().skip(1) {
            elements.push(self.expect(other, &element)?);
        }
        let ty = self.array_type(element, elements.len(), site)?;
        Ok(Expr { kind: Kind::Array(elements), ty, site })
    }

    fn repeat(&mut self, repeat: &syn::ExprRepeat) -> Result<Expr> {
        let site = self.site(repeat.bracket_token.span.open());
        let (element, length) =
            (self.operand(&repeat.expr, Hint::None)?, self.length(&repeat.len)?);
        let ty = self.array_type(element.ty.clone(), length, site)?;
        Ok(Expr { kind: Kind::Repeat(Box::new(element)), ty, site })
    }
}

fn known(text: String, value: Value, site: Site) -> Expr {
    Expr { kind: Kind::Literal { text, value }, ty: Type::Scalar(value.type_name()), site }
}

fn api_constant(path: String, value: Value, site: Site) -> Expr {
    Expr { kind: Kind::ApiConstant { path, value }, ty: Type::Scalar(value.type_name()), site }
}
