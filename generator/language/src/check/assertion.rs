//! Checks the subset's two macros.

use syn::punctuated::Punctuated;

use super::syntax::path_span;
use super::{Checker, outside};
use crate::Type;
use crate::tree::{Expr, Kind, Piece, Site};
use crate::{Result, refuse};

impl Checker<'_> {
    /// `assert!(condition)` or `assert!(condition, "message")`; or the `compile_error!` by which a
    /// template refuses a recipe.
    pub(super) fn assertion(&mut self, call: &syn::Macro) -> Result<Expr> {
        let site = self.site(path_span(&call.path));
        let arguments =
            call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        let arguments: Vec<syn::Expr> = arguments.into_iter().flatten().collect();
        let is_assert = call.path.is_ident("assert");
        let (condition, message) = match (&arguments[..], arguments.last().and_then(as_text)) {
            ([_], Some(why)) if call.path.is_ident("compile_error") => {
                return refuse(site, why);
            }
            ([condition], _) if is_assert => (condition, "an assertion fails".to_owned()),
            ([condition, _], Some(message)) if is_assert => (condition, message),
            _ => {
                return refuse(site, outside("a macro other than `assert!` with a plain message"));
            }
        };
        let condition = self.operand(condition, super::inference::Hint::None)?;
        self.coerce(&condition.ty, &Type::BOOL, condition.site)?;
        let (condition, message) = (Box::new(condition), self.message(&message, site)?);
        Ok(Expr { kind: Kind::Assert { condition, message }, ty: Type::UNIT, site })
    }

    /// A message is a format string, even with no arguments after it.
    fn message(&mut self, mut rest: &str, site: Site) -> Result<Vec<Piece<Expr>>> {
        let mut pieces = Vec::new();
        while let Some(brace) = rest.find(['{', '}']) {
            let (text, after) = rest.split_at(brace);
            if after.starts_with("{{") || after.starts_with("}}") {
                pieces.push(Piece::Text(rest[..=brace].to_owned()));
                rest = &after[2..];
            } else if let Some((field, after)) =
                after.strip_prefix('{').and_then(|it| it.split_once('}'))
            {
                pieces.extend([Piece::Text(text.to_owned()), self.placeholder(field, site)?]);
                rest = after;
            } else {
                return refuse(site, "a brace in this message has no partner; write it twice");
            }
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(pieces)
    }

    /// What stands between the braces in a message.
    fn placeholder(&mut self, field: &str, site: Site) -> Result<Piece<Expr>> {
        let name = field.strip_suffix(":?").unwrap_or(field);
        if name.is_empty()
            || name == "_"
            || name.contains(|c: char| c != '_' && !c.is_alphanumeric())
        {
            let hint = "; write `{name}` or `{name:?}`";
            return refuse(site, outside(&format!("`{{{field}}}` in a message")) + hint);
        }
        if self.in_constant() {
            return refuse(site, format!("the message of a constant cannot print `{name}`"));
        }
        let value = self.named_value(name, site)?;
        self.scope.usage.borrowed.extend(value.root());
        match (&value.ty, name == field) {
            (ty, true) if ty.is_primitive() => Ok(Piece::Display(value)),
            (Type::Scalar(_), true) => refuse(site, format!("write `{{{name}:?}}` to print it")),
            (Type::Scalar(_) | Type::Unknown(..), false) => Ok(Piece::Debug(value)),
            (ty, _) => refuse(site, outside(&format!("printing a `{ty}`"))),
        }
    }
}

fn as_text(expr: &syn::Expr) -> Option<String> {
    let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) = expr else { return None };
    text.suffix().is_empty().then(|| text.value())
}
