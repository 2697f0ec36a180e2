//! What the names in each module stand for: its own items, and those that it imports.

use std::collections::HashMap;

use catlass_runtime::kernel::binding::{self, Value};
use syn::UseTree;

use super::attributes::Target;
use super::syntax::name_of;
use super::{Checker, Declaration};
use crate::tree::{Item, Site};
use crate::{Result, refuse};

const API: &str = "catlass_runtime::kernel";

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// An index into the checker's declarations.
    Declared(usize),
    /// One of the kernel API's opaque types, or a primitive type.
    Scalar(&'static str),
    Core,
    ApiConstant(Value),
}

/// Types and values share it, so it refuses a few pairs of names that Rust allows.
#[derive(Default)]
pub(super) struct Namespace {
    names: HashMap<String, Meaning>,
    /// The paths of its `use path::*` lines.
    globs: Vec<String>,
}

fn primitive(name: &str) -> Option<Meaning> {
    ["usize", "f32", "bool"].into_iter().find(|&word| word == name).map(Meaning::Scalar)
}

fn of_api(name: &str) -> Option<Meaning> {
    match binding::TYPES.iter().find(|&&word| word == name) {
        Some(word) => word.starts_with(char::is_uppercase).then_some(Meaning::Scalar(word)),
        None if name == "Core" => Some(Meaning::Core),
        None if name.contains("::") => None,
        None => binding::constant(name).map(Meaning::ApiConstant),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn declare_all(&mut self) -> Result<()> {
        let files = self.files;
        let items =
            || (0..).zip(files).flat_map(|(at, file)| file.items.iter().map(move |it| (at, it)));
        for (module, item) in items() {
            self.module = module;
            self.declare(item)?;
        }
        for (module, item) in items() {
            self.module = module;
            if let syn::Item::Use(line) = item {
                self.attributes(&line.attrs, Target::Other)?;
                if self.is_public(&line.vis)? || line.leading_colon.is_some() {
                    return self.outside(&line.use_token, "`pub use`, or a leading `::`,");
                }
                self.import("", &line.tree)?;
            }
        }
        Ok(())
    }

    fn declare(&mut self, syntax: &'a syn::Item) -> Result<()> {
        let (ident, visibility) = match syntax {
            syn::Item::Use(_) => return Ok(()),
            syn::Item::Const(item) => (&item.ident, &item.vis),
            syn::Item::Fn(item) => (&item.sig.ident, &item.vis),
            syn::Item::Struct(item) => (&item.ident, &item.vis),
            _ => {
                return self.outside(syntax, "an item other than `const`, `struct`, `fn` or `use`");
            }
        };
        let (name, site) = (self.new_name(ident)?, self.site(ident.span()));
        if matches!(syntax, syn::Item::Struct(_)) && primitive(&name).is_some() {
            return self.outside(ident, "a struct with the name of a primitive type");
        }
        if name != "_" {
            self.add_name(&name, Meaning::Declared(self.declarations.len()), site, "")?;
        }
        let is_public = self.is_public(visibility)?;
        self.declarations.push(Declaration { name, site, is_public, syntax, checked: None });
        Ok(())
    }

    fn add_name(&mut self, name: &str, meaning: Meaning, site: Site, hint: &str) -> Result<()> {
        if self.namespaces[self.module].names.insert(name.to_owned(), meaning).is_some() {
            return refuse(site, format!("`{name}` is defined twice{hint}"));
        }
        Ok(())
    }

    fn import(&mut self, path: &str, tree: &UseTree) -> Result<()> {
        const HINT: &str = "; imports are written for you, so remove this one";
        match tree {
            UseTree::Path(step) if path.is_empty() => {
                self.import(&name_of(&step.ident), &step.tree)
            }
            UseTree::Path(step) => self.import(&format!("{path}::{}", step.ident), &step.tree),
            UseTree::Group(group) if !group.items.is_empty() => {
                group.items.iter().try_for_each(|it| self.import(path, it))
            }
            UseTree::Glob(_) if path == API || self.files.iter().any(|file| file.path == path) => {
                let globs = &mut self.namespaces[self.module].globs;
                if !globs.iter().any(|known| known == path) {
                    globs.push(path.to_owned());
                }
                Ok(())
            }
            UseTree::Name(last)
                if let Some(meaning) = self.exported(path, &name_of(&last.ident)) =>
            {
                self.add_name(&name_of(&last.ident), meaning, self.site(last.ident.span()), HINT)
            }
            _ => {
                let site = self.site(syn::spanned::Spanned::span(tree));
                refuse(site, super::outside("this import") + HINT)
            }
        }
    }

    /// What the module at `path` offers under a name.
    fn exported(&self, path: &str, name: &str) -> Option<Meaning> {
        if path == API {
            return of_api(name);
        }
        let module = self.files.iter().position(|file| file.path == path)?;
        self.declared_in(module, name)
            .filter(|&at| self.declarations[at].is_public)
            .map(Meaning::Declared)
    }

    fn declared_in(&self, module: usize, name: &str) -> Option<usize> {
        let Meaning::Declared(index) = *self.namespaces[module].names.get(name)? else {
            return None;
        };
        (self.declarations[index].site.module == module).then_some(index)
    }

    pub(super) fn meaning(&self, name: &str) -> Option<Meaning> {
        let Namespace { names, globs } = &self.namespaces[self.module];
        let from_glob = || globs.iter().find_map(|path| self.exported(path, name));
        names.get(name).copied().or_else(from_glob)
    }

    /// What a name stands for where a type is expected. A function may be named `f32`, too.
    pub(super) fn type_meaning(&self, name: &str) -> Option<Meaning> {
        primitive(name).or_else(|| self.meaning(name))
    }

    /// The checked item that a name stands for in this module.
    pub(super) fn item_named(&mut self, name: &str, used_at: Site) -> Result<Option<Item>> {
        let Some(Meaning::Declared(index)) = self.meaning(name) else { return Ok(None) };
        self.item(index, used_at).map(Some)
    }

    /// Whether a pattern of this name would match a constant, and not bind a variable.
    pub(super) fn is_constant(&self, name: &str) -> bool {
        let is_of_prelude = ["None", "Some", "Ok", "Err"].contains(&name);
        match self.meaning(name) {
            Some(Meaning::Declared(at)) => match self.declarations[at].syntax {
                syn::Item::Const(_) => true,
                item => is_of_prelude && matches!(item, syn::Item::Struct(_)),
            },
            Some(Meaning::ApiConstant(_)) => true,
            Some(Meaning::Scalar(_) | Meaning::Core) => false,
            None => is_of_prelude,
        }
    }

    /// Whether `owner::…` names something of the kernel API or of a primitive type.
    pub(super) fn is_api_type(&self, owner: &str) -> bool {
        matches!(self.type_meaning(owner), Some(Meaning::Scalar(_) | Meaning::Core))
    }

    /// Refuses a name that is not a `what` here.
    pub(super) fn unresolved<T>(&self, site: Site, what: &str, name: &str) -> Result<T> {
        if self.meaning(name).is_some() {
            return refuse(site, format!("`{name}` is not a {what}"));
        }
        if let Some(index) = (0..self.files.len()).find_map(|module| self.declared_in(module, name))
        {
            let [home, here] = [self.declarations[index].site.module, self.module];
            let [home, here] = [home, here].map(|module| self.files[module].name);
            return refuse(site, format!("`{name}` belongs to {home}, and {here} cannot use it"));
        }
        let mut known: Vec<&str> =
            self.namespaces[self.module].names.keys().map(|it| &**it).collect();
        known.sort_unstable();
        self.unknown(site, what, name, self.scope.names().chain(known))
    }
}
