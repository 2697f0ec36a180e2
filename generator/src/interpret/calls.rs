//! Lowers calls: of the kernel's own functions, of the kernel API, and of a few methods of `usize`.

use catlass_runtime::kernel::binding::{self, Body, Value};
use proc_macro2::Span;

use super::code::{Arithmetic, Comparison, MAX_ARGUMENTS, Op};
use super::expression::{path_span, path_text};
use super::items::Lowering;
use super::types::{Place, Type};
use crate::Result;

/// Each with whether a constant may call it.
const INTEGER_METHODS: [(&str, Arithmetic, bool); 5] = [
    ("min", Arithmetic::Min, false),
    ("max", Arithmetic::Max, false),
    ("div_ceil", Arithmetic::DivCeil, true),
    ("next_multiple_of", Arithmetic::NextMultipleOf, true),
    ("saturating_sub", Arithmetic::SaturatingSub, true),
];

impl Lowering<'_> {
    pub fn call(&mut self, call: &syn::ExprCall) -> Result<Place> {
        let syn::Expr::Path(function) = &*call.func else {
            return self.outside(call, "a call of a value");
        };
        let (name, span) = (path_text(&function.path), path_span(&function.path));
        let mut arguments = self.arguments(&call.args)?;
        if name.contains("::") {
            if name.starts_with("Core::")
                && arguments.first().is_none_or(|first| first.ty != Type::Core)
            {
                return self.error(span, format!("`{name}` needs `core`"));
            }
            arguments.drain(..usize::from(name.starts_with("Core::")));
            return self.api_call(&name, &arguments, span);
        }

        let Some(function) = self.function_named(&name) else {
            return self.unknown(span, "function", &name, self.item_names());
        };
        self.refuse_in_constant(&name, span)?;
        self.expect_count(&name, function.item.sig.inputs.len(), arguments.len(), span)?;
        self.inline(function, &arguments, span)
    }

    pub fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Place> {
        let (name, span) = (call.method.to_string(), call.method.span());
        let receiver = self.expression(&call.receiver)?;
        let arguments = self.arguments(&call.args)?;
        match (&receiver.ty, &arguments[..]) {
            (Type::Core, _) => self.api_call(&format!("Core::{name}"), &arguments, span),
            (Type::Array(_, length), []) if name == "len" => {
                self.literal(Value::Usize(*length as usize), span)
            }
            (Type::Word("usize"), [other]) if name == "is_multiple_of" => {
                self.comparison(Comparison::IsMultipleOf, &receiver, other, span)
            }
            (Type::Word("usize"), [other])
                if let Some(&(_, op, is_const)) =
                    INTEGER_METHODS.iter().find(|method| method.0 == name) =>
            {
                if !is_const {
                    self.refuse_in_constant(&name, span)?;
                }
                self.arithmetic(op, &receiver, other, span)
            }
            (ty, _) => self.api_call(
                &format!("{ty}::{name}"),
                &[vec![receiver.clone()], arguments].concat(),
                span,
            ),
        }
    }

    fn arguments<'e>(
        &mut self,
        arguments: impl IntoIterator<Item = &'e syn::Expr>,
    ) -> Result<Vec<Place>> {
        arguments.into_iter().map(|argument| self.expression(argument)).collect()
    }

    fn api_call(&mut self, path: &str, given: &[Place], span: Span) -> Result<Place> {
        let Some(function) = binding::FUNCTIONS.iter().find(|function| function.path == path)
        else {
            let known = binding::FUNCTIONS.iter().map(|function| function.path);
            return self.unknown(span, "function in the kernel subset named", path, known);
        };
        if matches!(function.body, Body::OnCore(_)) {
            self.refuse_in_constant(path, span)?;
        }
        self.expect_count(path, function.parameters.len(), given.len(), span)?;
        let mut arguments = [0; MAX_ARGUMENTS];
        for ((register, argument), &wanted) in
            arguments.iter_mut().zip(given).zip(&function.parameters)
        {
            self.expect(&argument.ty, &Type::Word(wanted), || span)?;
            *register = argument.register;
        }
        let result = self.allocate(Type::Word(function.result), span)?;
        self.emit(Op::Api { body: function.body, to: result.register, arguments }, span);
        Ok(result)
    }

    fn expect_count(&self, name: &str, wanted: usize, given: usize, span: Span) -> Result<()> {
        if wanted == given {
            return Ok(());
        }
        let wanted = catlass_runtime::text::count(wanted, "argument");
        self.error(span, format!("`{name}` takes {wanted}, not {given}"))
    }

    fn refuse_in_constant(&self, name: &str, span: Span) -> Result<()> {
        if self.frame.is_constant {
            return self.error(span, format!("a constant cannot call `{name}`"));
        }
        Ok(())
    }
}
