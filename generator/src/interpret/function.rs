//! Lowers functions. None can recurse, so each call becomes a copy of the body that works on the
//! caller's own registers, and passing a large struct costs nothing.

use std::mem::{swap, take};

use proc_macro2::Span;

use super::code::Entry;
use super::items::Lowering;
use super::types::{Place, Type};
use crate::Result;

#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    pub item: &'a syn::ItemFn,
    file: usize,
}

impl<'a> Lowering<'a> {
    pub fn function_named(&self, name: &str) -> Option<Function<'a>> {
        match self.items.get(name)? {
            &(file, syn::Item::Fn(item)) => Some(Function { item, file }),
            _ => None,
        }
    }

    /// Lowers a function on its own, with registers for its arguments.
    pub fn entry_point(&mut self, function: Function) -> Result<Entry> {
        let span = function.item.sig.ident.span();
        self.file = function.file;
        let types = self.parameter_types(function)?;
        let parameters = types.into_iter().map(|ty| self.allocate(ty, span));
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        let result = self.inline(function, &parameters, span)?;
        self.program.functions.push(take(&mut self.frame.lines));
        Ok(Entry { function: self.program.functions.len() as u32 - 1, parameters, result })
    }

    pub fn inline(&mut self, function: Function, arguments: &[Place], call: Span) -> Result<Place> {
        let name = function.item.sig.ident.to_string();
        let item = (name.as_str(), function.file);
        let types = self.within(item, call, |this, _| this.parameter_types(function))?;
        for (argument, wanted) in arguments.iter().zip(&types) {
            self.expect(&argument.ty, wanted, || call)?;
        }
        let result = self.within(item, call, |this, caller| {
            swap(&mut this.frame.lines, &mut caller.lines);
            let result = this.body(function.item, arguments)?;
            swap(&mut this.frame.lines, &mut caller.lines);
            Ok(result)
        });
        self.reached.insert(name);
        result
    }

    fn parameter_types(&mut self, Function { item, .. }: Function) -> Result<Vec<Type>> {
        let signature = &item.sig;
        let is_plain = signature.generics.params.is_empty()
            && signature.asyncness.is_none()
            && signature.constness.is_none()
            && matches!(signature.safety, syn::Safety::Default);
        if !is_plain {
            return self
                .outside(&signature.ident, "a generic, `const`, `async` or `unsafe` function");
        }
        let type_of = |input: &syn::FnArg| match input {
            syn::FnArg::Typed(input) if is_core(&input.ty) => Ok(Type::Core),
            syn::FnArg::Typed(input) => self.resolve_type(&input.ty),
            syn::FnArg::Receiver(_) => self.outside(input, "`self`"),
        };
        signature.inputs.iter().map(type_of).collect()
    }

    fn body(&mut self, item: &syn::ItemFn, arguments: &[Place]) -> Result<Place> {
        for (input, argument) in item.sig.inputs.iter().zip(arguments) {
            if let syn::FnArg::Typed(input) = input {
                self.bind(&input.pat, argument.clone())?;
            }
        }
        let ty = match &item.sig.output {
            syn::ReturnType::Default => Type::UNIT,
            syn::ReturnType::Type(_, ty) => self.resolve_type(ty)?,
        };
        let result = self.allocate(ty, item.sig.ident.span())?;
        self.frame.result = Some(result.clone());

        let (value, end) = (self.block(&item.block)?, item.block.brace_token.span.close());
        if self.frame.returns.is_empty() && value.ty == result.ty {
            return Ok(value);
        }
        self.assign(&result, &value, end)?;
        for jump in take(&mut self.frame.returns) {
            self.land(jump);
        }
        Ok(result)
    }
}

/// Whether it is `&mut Core`.
fn is_core(ty: &syn::Type) -> bool {
    let syn::Type::Reference(reference) = ty else { return false };
    let names_core =
        matches!(&*reference.elem, syn::Type::Path(path) if path.path.is_ident("Core"));
    reference.mutability.is_some() && names_core
}
