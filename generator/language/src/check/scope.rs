//! The variables of the function or constant that is being checked.

use std::collections::{HashMap, HashSet};

use catlass_runtime::kernel::binding;

use super::Checker;
use super::borrows::Borrows;
use super::inference::Unknowns;
use crate::Type;
use crate::tree::{Site, Variable};
use crate::{Result, refuse};

#[derive(Default)]
pub(super) struct Scope {
    pub variables: Vec<Variable>,
    /// The variables that are in scope, in the order of their bindings.
    visible: Vec<usize>,
    /// The same by name. The last of each name shadows the others.
    by_name: HashMap<String, Vec<usize>>,
    /// The type that `return` takes. A constant has none.
    pub result: Option<Type>,
    /// In a loop, the index of the first variable that the innermost loop binds.
    pub loop_start: Option<usize>,
    /// Whether a `return`, `break` or `continue` keeps control from getting this far.
    pub diverges: bool,
    /// The last line whose comments a statement has taken.
    pub commented: usize,
    pub unknowns: Unknowns,
    pub borrows: Borrows,
    pub usage: Usage,
}

/// The variables whose values rustc follows less far, or not at all, when it looks for panics.
#[derive(Default)]
pub(super) struct Usage {
    pub assigned: HashSet<usize>,
    pub borrowed: HashSet<usize>,
}

impl Scope {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name)?.last().copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.visible.iter().map(|&variable| self.variables[variable].name.as_str())
    }

    /// Ends the scope of the variables from this index on.
    pub fn close(&mut self, first: usize) {
        while let Some(variable) = self.visible.pop_if(|variable| *variable >= first) {
            self.by_name.get_mut(&self.variables[variable].name).and_then(Vec::pop);
        }
    }
}

impl Checker<'_> {
    /// Adds the variable that a pattern binds, and gives its index.
    pub(super) fn bind(&mut self, pattern: &syn::Pat, ty: Type) -> Result<usize> {
        let (name, is_mutable) = match pattern {
            syn::Pat::Wild(_) => ("_".to_owned(), false),
            syn::Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() => {
                let name = self.new_name(&it.ident)?;
                let is_variant = name.starts_with(char::is_uppercase)
                    && !ty.is_primitive()
                    && binding::constant(&format!("{ty}::{name}")).is_some();
                if is_variant || self.is_constant(&name) {
                    let problem =
                        format!("a variable cannot have the name of the constant `{name}`");
                    return refuse(self.site(it.ident.span()), problem);
                }
                (name, it.mutability.is_some())
            }
            _ => return self.outside(pattern, "a pattern other than a name or `_`"),
        };
        let (index, scope) = (self.scope.variables.len(), &mut self.scope);
        scope.visible.push(index);
        scope.by_name.entry(name.clone()).or_default().push(index);
        scope.variables.push(Variable { name, ty, is_mutable });
        Ok(index)
    }

    pub(super) fn in_constant(&self) -> bool {
        self.scope.result.is_none()
    }

    /// Refuses, in a constant, what is not a `const fn`.
    pub(super) fn refuse_in_constant(&self, name: &str, site: Site) -> Result<()> {
        if self.in_constant() {
            return refuse(site, format!("a constant cannot call `{name}`"));
        }
        Ok(())
    }
}
