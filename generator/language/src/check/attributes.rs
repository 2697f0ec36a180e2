//! The attributes that change nothing about whether code compiles or what it does, and `derive`.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Meta, Token};

use super::Checker;
use crate::{Result, refuse};

/// What an attribute stands on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Function,
    Struct,
    Parameter,
    /// A statement that is an expression with no semicolon.
    Expression,
    Other,
}

/// Each trait that a struct may derive, with the traits that must come with it.
const DERIVABLE: [(&str, &[&str]); 9] = [
    ("Clone", &[]),
    ("Copy", &["Clone"]),
    ("Debug", &[]),
    ("Default", &[]),
    ("Hash", &[]),
    ("PartialEq", &[]),
    ("Eq", &["PartialEq"]),
    ("PartialOrd", &["PartialEq"]),
    ("Ord", &["Eq", "PartialOrd"]),
];

fn text(path: &syn::Path) -> String {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>().join("::")
}

fn is_text(meta: &Meta) -> bool {
    let Meta::NameValue(pair) = meta else { return false };
    matches!(&pair.value, Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. }))
}

fn arguments(attribute: &Attribute) -> Option<Vec<Meta>> {
    let list = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    Some(list.ok()?.into_iter().collect())
}

fn names_lints(list: &[Meta]) -> bool {
    let has_reason =
        list.last().is_some_and(|last| last.path().is_ident("reason") && is_text(last));
    list[..list.len() - usize::from(has_reason)].iter().all(|lint| {
        let Meta::Path(path) = lint else { return false };
        path.segments.len() == 1
            || ["clippy", "rustdoc"].iter().any(|it| path.segments[0].ident == it)
    })
}

fn is_harmless(attribute: &Attribute, target: Target) -> bool {
    let is_bare = matches!(attribute.meta, Meta::Path(_));
    let says = |words: &[&str]| match arguments(attribute).as_deref() {
        Some([Meta::Path(only)]) => words.iter().any(|word| only.is_ident(word)),
        _ => false,
    };
    match (text(attribute.path()).as_str(), target) {
        ("doc", _) => {
            target != Target::Parameter && (is_text(&attribute.meta) || says(&["hidden"]))
        }
        ("allow" | "expect" | "warn", _) => arguments(attribute).is_some_and(|it| names_lints(&it)),
        ("rustfmt::skip", _) => {
            target != Target::Expression && matches!(attribute.style, syn::AttrStyle::Outer)
        }
        ("inline", Target::Function) => is_bare || says(&["always", "never"]),
        ("cold" | "track_caller", Target::Function) => is_bare,
        ("must_use", Target::Function | Target::Struct) => is_bare || is_text(&attribute.meta),
        ("repr", Target::Struct) => says(&["C"]),
        ("derive", Target::Struct) => arguments(attribute).is_some(),
        _ => false,
    }
}

/// The attributes of an expression in the subset.
pub(super) fn of_expression(expr: &Expr) -> &[Attribute] {
    macro_rules! of {
        ($($kind:ident)*) => {
            match expr {
                $(Expr::$kind(expr) => &expr.attrs,)*
                _ => &[],
            }
        };
    }
    of! {
        Array Assign Binary Block Break Call Cast Continue Field ForLoop If Index Lit Macro
        MethodCall Paren Path Repeat Return Struct Tuple Unary
    }
}

impl Checker<'_> {
    pub(super) fn attributes(&self, attributes: &[Attribute], target: Target) -> Result<()> {
        let Some(other) = attributes.iter().find(|it| !is_harmless(it, target)) else {
            return Ok(());
        };
        let what = match text(other.path()).as_str() {
            "doc" => "a `///` comment in this place".to_owned(),
            name => format!("this use of the attribute `{name}`"),
        };
        self.outside(other.path(), &what)
    }

    /// The traits that a struct derives. Its fields have yet to be held against them.
    pub(super) fn derived(&self, item: &syn::ItemStruct) -> Result<Vec<String>> {
        let derives = item.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
        let listed: Vec<Meta> = derives.filter_map(arguments).flatten().collect();
        let traits: Vec<String> = listed.iter().map(|meta| text(meta.path())).collect();
        let has = |name: &str| traits.iter().any(|derived| derived == name);
        for (index, (meta, name)) in listed.iter().zip(&traits).enumerate() {
            let known = DERIVABLE.iter().find(|(known, _)| known == name);
            let (Meta::Path(_), Some((_, needed))) = (meta, known) else {
                return self.outside(meta, &format!("deriving `{name}`"));
            };
            let site = self.site(super::syntax::path_span(meta.path()));
            if traits[..index].contains(name) {
                return refuse(site, format!("`{name}` is derived twice"));
            }
            if let Some(missing) = needed.iter().find(|needed| !has(needed)) {
                return refuse(site, format!("to derive `{name}`, derive `{missing}` too"));
            }
        }
        if !has("Copy") {
            return self.outside(&item.ident, "a struct that does not derive `Copy`");
        }
        Ok(traits)
    }
}
