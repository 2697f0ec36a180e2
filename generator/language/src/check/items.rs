//! Checks structs, constants, functions, and the types that they name.

use std::collections::HashSet;
use std::mem::{replace, take};
use std::sync::Arc;

use catlass_runtime::kernel::binding::{Value, Word};

use super::attributes::Target;
use super::names::Meaning;
use super::syntax::path_span;
use super::{Checker, Declaration, panics};
use crate::interpreter::evaluate;
use crate::tree::{Body, Constant, Function, Item, Site};
use crate::types::{Field, Struct, Type};
use crate::{MAX_NESTING, MAX_SCALARS, nested_too_deep, too_many_scalars};
use crate::{Result, refuse};

fn is_generic(generics: &syn::Generics) -> bool {
    !generics.params.is_empty() || generics.where_clause.is_some()
}

impl Checker<'_> {
    pub(super) fn define(&mut self, index: usize) -> Result<Item> {
        let Declaration { ref name, site, is_public, syntax, .. } = self.declarations[index];
        let (name, comments) = (name.clone(), self.comments(site));
        match syntax {
            syn::Item::Const(item) => {
                self.attributes(&item.attrs, Target::Other)?;
                let ty = self.resolve_type(&item.ty)?;
                let (body, value) = self.constant(&item.expr, &ty)?;
                self.program.constants.push(Constant { name, comments, body, value });
                Ok(Item::Constant(self.program.constants.len() - 1))
            }
            syn::Item::Struct(item) => {
                self.attributes(&item.attrs, Target::Struct)?;
                let traits = self.derived(item)?;
                let fields = self.fields(item, &traits)?;
                let width =
                    fields.last().map_or(0, |last| last.offset.saturating_add(last.ty.width()));
                let depth = 1 + fields.iter().map(|field| field.ty.depth()).max().unwrap_or(0);
                let module = self.module;
                let definition = Arc::new(Struct {
                    name,
                    comments,
                    module,
                    is_public,
                    traits,
                    fields,
                    width,
                    depth,
                });
                self.within_limits(Type::Struct(definition.clone()), site)?;
                Ok(Item::Struct(definition))
            }
            syn::Item::Fn(item) => {
                let (result, body) = self.function(item)?;
                let arity = item.sig.inputs.len();
                let function = Function { name, comments, site, is_public, arity, result, body };
                self.program.functions.push(function);
                Ok(Item::Function(self.program.functions.len() - 1))
            }
            _ => unreachable!("no other item is declared"),
        }
    }

    /// Checks and evaluates an expression that sees no variable around it.
    fn constant(&mut self, expr: &syn::Expr, ty: &Type) -> Result<(Body, Vec<Value>)> {
        let outer = take(&mut self.scope);
        let value = self.expect(expr, ty)?;
        let body = self.finish(value)?;
        self.scope = outer;
        let value = evaluate(&self.program, &body, &mut self.spent)?;
        Ok((body, value))
    }

    fn fields(&mut self, item: &syn::ItemStruct, traits: &[String]) -> Result<Vec<Field>> {
        let (syn::Fields::Named(named), false) = (&item.fields, is_generic(&item.generics)) else {
            return self.outside(&item.ident, "a generic struct, or one without named fields,");
        };
        let (mut fields, mut names, mut offset) = (Vec::new(), HashSet::new(), 0_u32);
        for field in &named.named {
            self.attributes(&field.attrs, Target::Other)?;
            let Some(ident) =
                field.ident.as_ref().filter(|&it| it != "_" && field.default.is_none())
            else {
                return self.outside(&field.ty, "a field without a name, or with a default,");
            };
            let (name, site) = (self.new_name(ident)?, self.site(ident.span()));
            if !names.insert(name.clone()) {
                return refuse(site, format!("the field `{name}` is declared twice"));
            }
            let ty = self.resolve_type(&field.ty)?;
            if let Some(missing) = traits.iter().find(|name| !ty.implements(name)) {
                let problem = format!("`{}` derives `{missing}`, which `{ty}` lacks", item.ident);
                return refuse(site, problem);
            }
            let (comments, is_public) = (self.comments(site), self.is_public(&field.vis)?);
            let next = offset.saturating_add(ty.width());
            fields.push(Field {
                name,
                comments,
                is_public,
                ty,
                offset: replace(&mut offset, next),
            });
        }
        Ok(fields)
    }

    /// Gives the type of a function's result, and its body.
    fn function(&mut self, item: &syn::ItemFn) -> Result<(Type, Body)> {
        self.attributes(&item.attrs, Target::Function)?;
        let signature = &item.sig;
        let is_plain = !is_generic(&signature.generics)
            && signature.asyncness.is_none()
            && signature.constness.is_none()
            && signature.abi.is_none()
            && signature.variadic.is_none()
            && matches!(signature.safety, syn::Safety::Default);
        if !is_plain {
            let what = "a generic, `const`, `async`, `extern` or `unsafe` function";
            return self.outside(&signature.ident, what);
        }
        signature.inputs.iter().try_for_each(|input| self.parameter(input))?;
        let result = match &signature.output {
            syn::ReturnType::Default => Type::UNIT,
            syn::ReturnType::Type(_, ty) => self.resolve_type(ty)?,
        };
        self.scope.result = Some(result.clone());
        let value = self.expect_block(&item.block, &result)?;
        let usage = take(&mut self.scope.usage);
        let body = self.finish(value)?;
        panics::search(&self.program, &body, &usage)?;
        Ok((result, body))
    }

    fn parameter(&mut self, input: &syn::FnArg) -> Result<()> {
        let syn::FnArg::Typed(input) = input else { return self.outside(input, "`self`") };
        self.attributes(&input.attrs, Target::Parameter)?;
        if let syn::Pat::Ident(syn::PatIdent { ident, .. }) = &*input.pat
            && self.scope.find(&self.new_name(ident)?).is_some()
        {
            return refuse(self.site(ident.span()), format!("two parameters are named `{ident}`"));
        }
        let ty = if self.is_core(&input.ty) { Type::Core } else { self.resolve_type(&input.ty)? };
        self.bind(&input.pat, ty).map(drop)
    }

    /// Whether it is `&mut Core`.
    fn is_core(&self, ty: &syn::Type) -> bool {
        let syn::Type::Reference(reference) = ty else { return false };
        let syn::Type::Path(syn::TypePath { qself: None, path, .. }) = &*reference.elem else {
            return false;
        };
        reference.mutability.is_some()
            && reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident == "_")
            && path.is_ident("Core")
            && matches!(self.meaning("Core"), Some(Meaning::Core))
    }

    pub(super) fn resolve_type(&mut self, ty: &syn::Type) -> Result<Type> {
        match ty {
            syn::Type::Tuple(tuple) if tuple.elems.is_empty() => Ok(Type::UNIT),
            syn::Type::Array(array) => {
                let (element, length) = (self.resolve_type(&array.elem)?, self.length(&array.len)?);
                self.array_type(element, length, self.site(array.bracket_token.span.open()))
            }
            syn::Type::Path(path) if let [name] = &self.words(&path.qself, &path.path)?[..] => {
                let site = self.site(path_span(&path.path));
                if let Some(Meaning::Scalar(word)) = self.type_meaning(name) {
                    Ok(Type::Scalar(word))
                } else if let Some(Item::Struct(definition)) = self.item_named(name, site)? {
                    Ok(Type::Struct(definition))
                } else if name.starts_with(char::is_uppercase) && name != "Core" {
                    self.unresolved(site, "type", name)
                } else {
                    self.outside(path, &format!("the type `{name}`"))
                }
            }
            _ => self.outside(ty, "this type"),
        }
    }

    /// The length of an array.
    pub(super) fn length(&mut self, length: &syn::Expr) -> Result<usize> {
        Ok(Word::unwrap(&self.constant(length, &Type::USIZE)?.1[0]))
    }

    pub(super) fn array_type(&self, element: Type, length: usize, site: Site) -> Result<Type> {
        if element.width() == 0 {
            return refuse(site, "an array needs elements that are values");
        }
        let length = length.try_into().unwrap_or(u32::MAX);
        self.within_limits(Type::Array(Box::new(element), length), site)
    }

    fn within_limits(&self, ty: Type, site: Site) -> Result<Type> {
        if ty.width() as usize > MAX_SCALARS {
            return refuse(site, too_many_scalars());
        }
        if ty.depth() > MAX_NESTING {
            return refuse(site, nested_too_deep());
        }
        Ok(ty)
    }
}
