//! One rendered file, parsed and pruned. The printer and the interpreter both start from here.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;

use super::depth;
use super::items::{self, Item};
use super::origin::Marked;
use crate::{Error, Result};

pub(crate) struct Source<'a> {
    pub rendered: &'a Marked,
    /// The items that are kept. Their spans refer to the rendered text.
    pub syntax: syn::File,
    pub(super) items: Vec<Item>,
    /// The last line of every rendered item, whether it is kept or not.
    pub(super) item_ends: Vec<usize>,
    /// The `use` lines that the items need.
    pub imports: Vec<String>,
}

impl<'a> Source<'a> {
    /// Parses the items that satisfy `is_root`, and the items that those refer to.
    pub(super) fn parse(
        name: &str,
        rendered: &'a Marked,
        is_root: impl Fn(&Item) -> bool,
    ) -> Result<Self> {
        let Marked { text, origins } = rendered;
        let failure = |span: proc_macro2::Span, problem: String| {
            let number = span.start().line;
            let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default().trim();
            match origins.get(&number) {
                Some(origin) => Error::Template { place: origin.clone(), problem },
                None => Error::Template {
                    place: name.to_owned(),
                    problem: format!("{problem}, in `{line}`"),
                },
            }
        };
        let tokens: TokenStream = text.parse().map_err(|error: proc_macro2::LexError| {
            failure(error.span(), "a bracket is unmatched, or a character is not Rust".into())
        })?;
        if !origins.is_empty()
            && let Some(span) = depth::too_deep(&tokens)
        {
            let problem = format!(
                "a statement and those around it may have {} tokens; split it with `let`",
                depth::MAX_TOKENS
            );
            return Err(failure(span, problem));
        }
        let mut items = items::split(tokens);
        let item_ends = items.iter().map(|item| *item.lines.end()).collect();
        items::prune(&mut items, is_root, |item| origins.contains_key(item.lines.start()));
        let tokens = items.iter_mut().flat_map(|item| std::mem::take(&mut item.tokens)).collect();
        let syntax =
            syn::parse2(tokens).map_err(|error| failure(error.span(), error.to_string()))?;
        Ok(Self { rendered, syntax, items, item_ends, imports: Vec::new() })
    }

    pub(super) fn public_names(&self) -> Vec<&str> {
        let public = self.items.iter().filter(|item| item.is_public);
        public.filter_map(|item| item.name.as_deref()).collect()
    }

    pub(super) fn mentions(&self) -> BTreeSet<&str> {
        self.items.iter().flat_map(Item::mentions).collect()
    }

    /// Whether any item that is kept starts in the template at `path`.
    pub(super) fn uses_template(&self, path: &str) -> bool {
        let origin = |item: &Item| self.rendered.origins.get(item.lines.start());
        let mut origins = self.items.iter().filter_map(origin);
        origins.any(|origin| origin.rsplit_once(':').is_some_and(|(file, _)| file == path))
    }

    /// Imports each of these modules' names that the source mentions and does not define.
    pub(super) fn importing(self, modules: &[(&str, &[&str])]) -> Self {
        let mut mentioned = self.mentions();
        for name in self.items.iter().filter_map(|item| item.name.as_deref()) {
            mentioned.remove(name);
        }
        let line = |(module, names): &(&str, &[&str])| {
            let used = Vec::from_iter(mentioned.iter().copied().filter(|it| names.contains(it)));
            match used[..] {
                [] => None,
                [only] => Some(format!("use {module}::{only};")),
                _ => Some(format!("use {module}::{{{}}};", used.join(", "))),
            }
        };
        let imports = modules.iter().filter_map(line).collect();
        Self { imports, ..self }
    }
}

/// Frees the copy of every parsed text that proc-macro2 keeps to give spans their lines. No
/// [`Source`] may be in use on this thread.
pub(crate) fn forget_spans() {
    proc_macro2::extra::invalidate_current_thread_spans();
}
