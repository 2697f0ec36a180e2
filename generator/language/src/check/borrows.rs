//! The part of Rust's borrow checker that the subset can run into.
//!
//! `core` is the only reference. A call borrows it from the moment that it is evaluated as the
//! receiver or as an argument. Until the call starts, its later arguments may still read the core,
//! as in `core.note(core.block())`, but may not borrow it mutably. `let other = core` moves it.

use catlass_runtime::kernel::binding::Borrow;

use super::Checker;
use super::syntax::{name_of, unwrapped};
use crate::Type;
use crate::tree::{Expr, Kind, Site};
use crate::{Result, refuse};

#[derive(Default)]
pub(super) struct Borrows {
    /// The innermost call that has borrowed the core, and whose arguments are being checked.
    pub holder: Option<String>,
    /// The variables from which the core has been moved.
    pub moved: Vec<usize>,
    /// The variables on the left of an `==` that borrows them, while its right side is being checked.
    pub compared: Vec<usize>,
}

impl Checker<'_> {
    /// The expression, if it is a variable that holds the core.
    pub(super) fn as_core(&self, expr: &syn::Expr) -> Result<Option<Expr>> {
        let syn::Expr::Path(path) = unwrapped(expr) else { return Ok(None) };
        let ident = path.path.get_ident().filter(|_| path.qself.is_none() && path.attrs.is_empty());
        let Some(ident) = ident else { return Ok(None) };
        let variable = self.scope.find(&name_of(ident));
        let Some(variable) = variable.filter(|&it| self.scope.variables[it].ty == Type::Core)
        else {
            return Ok(None);
        };
        let site = self.site(ident.span());
        if self.scope.borrows.moved.contains(&variable) {
            let problem = format!("a `let` has moved `{ident}` to another name; keep to one name");
            return refuse(site, problem);
        }
        Ok(Some(Expr { kind: Kind::Variable(variable), ty: Type::Core, site }))
    }

    /// Lends the core to a call, for as long as the rest of its arguments are being checked.
    pub(super) fn lend_core(&mut self, call: &str, borrow: Borrow, site: Site) -> Result<()> {
        match self.scope.borrows.holder.replace(call.to_owned()) {
            Some(outer) if borrow == Borrow::Mutable => {
                let problem = format!(
                    "`{call}` borrows `core` mutably while the call of `{outer}` has borrowed it; \
                     compute this argument first, with `let`"
                );
                refuse(site, problem)
            }
            Some(_) | None => Ok(()),
        }
    }

    /// `let name = core`.
    pub(super) fn move_core(&mut self, core: &Expr) -> Result<()> {
        let variable = core.root().expect("the core is in a variable");
        let is_needed_again = self.scope.loop_start.is_some_and(|first| variable < first);
        if is_needed_again || self.scope.borrows.holder.is_some() {
            let problem = "this moves `core` to another name while a loop or a call still needs it";
            return refuse(core.site, problem);
        }
        self.scope.borrows.moved.push(variable);
        Ok(())
    }

    /// Refuses a target that cannot be assigned to.
    pub(super) fn write_to(&mut self, target: &Expr, site: Site) -> Result<()> {
        let Some(variable) = target.root().filter(|&it| self.scope.variables[it].is_mutable) else {
            return refuse(site, "only what is declared `mut` can be assigned to");
        };
        if self.scope.borrows.compared.contains(&variable) {
            let name = &self.scope.variables[variable].name;
            return refuse(site, format!("`{name}` is assigned to while a comparison borrows it"));
        }
        self.scope.usage.assigned.insert(variable);
        Ok(())
    }
}
