//! Reads what syn's tree has no direct answer for: comments, names and the start of an expression.

use proc_macro2::Span;
use syn::Expr;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::Checker;
use crate::tree::{Comments, Site};
use crate::{Result, refuse};

/// rustc refuses the characters that make source read differently from how it compiles.
pub(super) fn check_direction(module: usize, text: &str) -> Result<()> {
    let turns_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let Some(at) = text.find(turns_text) else { return Ok(()) };
    let site = Site { module, line: text[..at].matches('\n').count() + 1, column: 0 };
    refuse(site, "an invisible character changes the direction of the text")
}

pub(super) fn heading(text: &str) -> Comments {
    text.lines().filter(|line| line.starts_with("//!")).map(str::to_owned).collect()
}

/// `r#name` and `name` are one name.
pub(super) fn name_of(ident: &syn::Ident) -> String {
    let name = ident.to_string();
    if name.starts_with("r#") { ident.unraw().to_string() } else { name }
}

/// The expression inside any parentheses.
pub(super) fn unwrapped(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { attrs, expr: inner, .. }) = expr
        && attrs.is_empty()
    {
        expr = inner;
    }
    expr
}

/// The span of a path's first word, which is cheaper to find than that of the whole.
pub(super) fn path_span(path: &syn::Path) -> Span {
    path.segments.first().map_or_else(Span::call_site, |segment| segment.ident.span())
}

/// The span of an expression's first token. `Spanned` would print the whole expression to find it.
pub(super) fn start_of(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(syn::ExprAssign { left: first, .. })
        | Expr::Binary(syn::ExprBinary { left: first, .. })
        | Expr::Call(syn::ExprCall { func: first, .. })
        | Expr::Cast(syn::ExprCast { expr: first, .. })
        | Expr::Field(syn::ExprField { base: first, .. })
        | Expr::Index(syn::ExprIndex { expr: first, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: first, .. }) => start_of(first),
        Expr::Path(syn::ExprPath { path, .. }) | Expr::Struct(syn::ExprStruct { path, .. }) => {
            path_span(path)
        }
        Expr::Block(block) => block.block.brace_token.span.open(),
        Expr::ForLoop(the_loop) => the_loop.for_token.span,
        Expr::If(branch) => branch.if_token.span,
        _ => expr.span(),
    }
}

impl Checker<'_> {
    /// The comments and blank lines directly above a line, past any attributes.
    pub(super) fn comments(&self, site: Site) -> Comments {
        let above = self.lines[site.module][..site.line.saturating_sub(1)].iter().rev();
        let mut comments: Comments = above
            .map(|line| line.trim())
            .filter(|line| !(line.starts_with("#[") && line.ends_with(']')))
            .take_while(|line| {
                line.is_empty() || line.starts_with("//") && !line.starts_with("//!")
            })
            .map(str::to_owned)
            .collect();
        comments.reverse();
        comments
    }

    /// The name that an item, a field or a variable is given.
    pub(super) fn new_name(&self, ident: &syn::Ident) -> Result<String> {
        // syn takes these for names. `gen` is a keyword of the generated crate's edition.
        if ident == "gen" || ident == "self" {
            let problem = format!("`{ident}` is a keyword of Rust; choose another name");
            return refuse(self.site(ident.span()), problem);
        }
        Ok(name_of(ident))
    }

    /// The words of a path.
    pub(super) fn words(
        &self,
        qself: &Option<syn::QSelf>,
        path: &syn::Path,
    ) -> Result<Vec<String>> {
        let is_plain = qself.is_none()
            && path.leading_colon.is_none()
            && path.segments.iter().all(|segment| segment.arguments.is_none());
        if !is_plain {
            return self.outside(path, "a path with `<…>` or a leading `::`");
        }
        path.segments.iter().map(|segment| self.new_name(&segment.ident)).collect()
    }

    /// Whether the other modules of a kernel can see something.
    pub(super) fn is_public(&self, visibility: &syn::Visibility) -> Result<bool> {
        match visibility {
            syn::Visibility::Public(_) => Ok(true),
            syn::Visibility::Inherited => Ok(false),
            syn::Visibility::Restricted(to)
                if to.path.is_ident("crate") || to.path.is_ident("super") =>
            {
                Ok(true)
            }
            syn::Visibility::Restricted(_) => self.outside(visibility, "this visibility"),
        }
    }
}
