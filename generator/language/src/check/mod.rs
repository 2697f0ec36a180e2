//! Builds the typed tree from syntax, and refuses whatever leaves the subset or rustc would refuse.
//!
//! Each item is checked once, when it is first needed, so an item that needs itself shows at once.

mod assertion;
mod attributes;
mod borrows;
mod calls;
mod expression;
mod inference;
mod items;
mod names;
mod operators;
mod panics;
mod scope;
mod statement;
mod syntax;

use std::collections::BTreeSet;
use std::mem::{replace, take};

use catlass_runtime::text;
use proc_macro2::Span;
use syn::spanned::Spanned;

use self::names::Namespace;
use self::scope::Scope;
use super::tree::{Item, Module, Program, Site};
use super::{MAX_NESTING, nested_too_deep};
use crate::{Result, refuse};

/// The parsed source of one module.
pub struct File<'a> {
    /// The file's name, for messages.
    pub name: &'a str,
    /// The path by which the other modules import from this one. A module of another crate must
    /// only have `#[non_exhaustive]` structs.
    pub path: &'a str,
    /// The module's `//!` lines.
    pub heading: &'a str,
    /// The module's items.
    pub items: &'a [syn::Item],
    /// The text that the items' spans refer to. Comments are read from it.
    pub text: &'a str,
    /// The lines of the text that come from a user's template. A report from inside a built-in
    /// function names the user's call of that function.
    pub user_lines: BTreeSet<usize>,
}

/// An item as it is written.
struct Declaration<'a> {
    name: String,
    site: Site,
    is_public: bool,
    syntax: &'a syn::Item,
    checked: Option<Item>,
}

struct Checker<'a> {
    files: &'a [File<'a>],
    /// The lines of each file, for their comments.
    lines: Vec<Vec<&'a str>>,
    declarations: Vec<Declaration<'a>>,
    /// One for each module.
    namespaces: Vec<Namespace>,
    program: Program,
    /// The declarations that are being checked, outermost first.
    nesting: Vec<usize>,
    /// The expressions that are being checked, in all of those.
    depth: usize,
    /// The registers that evaluating constants has taken.
    spent: usize,
    module: usize,
    /// The state of the function or constant that is being checked.
    scope: Scope,
}

/// Checks every item of some files, which become the program's modules in the same order.
pub fn check(files: &[File]) -> Result<Program> {
    let lines: Vec<Vec<&str>> = files.iter().map(|file| file.text.lines().collect()).collect();
    let modules = files.iter().map(|file| Module {
        name: file.name.to_owned(),
        user_lines: file.user_lines.clone(),
        heading: syntax::heading(file.heading),
        items: Vec::new(),
    });
    let program = Program { modules: modules.collect(), ..Program::default() };
    (0..).zip(files).try_for_each(|(module, file)| syntax::check_direction(module, file.text))?;

    let mut checker = Checker {
        files,
        lines,
        declarations: Vec::new(),
        namespaces: files.iter().map(|_| Namespace::default()).collect(),
        program,
        nesting: Vec::new(),
        depth: 0,
        spent: 0,
        module: 0,
        scope: Scope::default(),
    };
    checker.declare_all()?;
    for index in 0..checker.declarations.len() {
        let site = checker.declarations[index].site;
        let item = checker.item(index, site)?;
        checker.program.modules[site.module].items.push(item);
    }
    Ok(checker.program)
}

impl Checker<'_> {
    /// The checked form of a declaration.
    fn item(&mut self, index: usize, used_at: Site) -> Result<Item> {
        let Declaration { name, site, checked, .. } = &self.declarations[index];
        if let Some(item) = checked {
            return Ok(item.clone());
        }
        if self.nesting.contains(&index) {
            return refuse(used_at, format!("`{name}` uses itself; kernels cannot recurse"));
        }
        if self.nesting.len() == MAX_NESTING {
            return refuse(used_at, nested_too_deep());
        }
        let (module, scope) = (replace(&mut self.module, site.module), take(&mut self.scope));
        self.nesting.push(index);
        let item = self.define(index)?;
        self.nesting.pop();
        (self.module, self.scope) = (module, scope);
        self.declarations[index].checked = Some(item.clone());
        Ok(item)
    }

    fn site(&self, span: Span) -> Site {
        Site::of(self.module, span)
    }

    fn outside<T>(&self, node: &impl Spanned, what: &str) -> Result<T> {
        refuse(self.site(node.span()), outside(what))
    }

    fn unknown<'k, T>(
        &self,
        site: Site,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) -> Result<T> {
        let hint = text::closest(name, known.into_iter().filter(|&known| known != name))
            .map_or_else(String::new, |near| format!("; did you mean `{near}`?"));
        refuse(site, format!("there is no {what} `{name}`{hint}"))
    }
}

fn outside(what: &str) -> String {
    format!("{what} is outside the kernel subset of Rust")
}
