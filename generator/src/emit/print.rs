//! Parses rendered source and prints it in one style, keeping its comments and blank lines.
//!
//! prettyplease drops both. It does keep every identifier and literal in order, so each comment is
//! tied to the word after it, and put back above the line on which that word lands.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;

use super::depth;
use super::items::{self, Item, Word};
use super::origin::{self, Origins};
use crate::{Error, Result};

pub(super) struct Source {
    file: syn::File,
    items: Vec<Item>,
    /// The comments and blank lines that come before a word, by its index.
    trivia: BTreeMap<usize, Vec<String>>,
    origins: Origins,
}

/// A file as it is written.
pub(crate) struct Printed {
    pub text: String,
    #[cfg_attr(
        not(feature = "interpret"),
        expect(dead_code, reason = "only the interpreter reports lines")
    )]
    pub origins: Origins,
}

impl Source {
    /// Keeps the items that are reached from those that `is_root`. `paths` names the user's templates.
    pub fn parse(
        name: &str,
        rendered: &str,
        paths: &[&str],
        is_root: impl Fn(&Item) -> bool,
    ) -> Result<Self> {
        let (text, origins) = origin::unmark(rendered, paths);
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
        let ends: Vec<usize> = items.iter().map(|item| *item.lines.end()).collect();
        items::prune(&mut items, is_root, |item| origins.contains_key(item.lines.start()));
        let tokens = items.iter_mut().flat_map(|item| std::mem::take(&mut item.tokens)).collect();
        let file = syn::parse2(tokens).map_err(|error| failure(error.span(), error.to_string()))?;

        // A line belongs to the next item to end, and goes if that does.
        let kept: BTreeSet<usize> = items.iter().map(|item| *item.lines.end()).collect();
        let is_kept = |number| {
            ends.get(ends.partition_point(|&end| end < number))
                .is_some_and(|end| kept.contains(end))
        };
        let words: Vec<&Word> = items.iter().flat_map(|item| &item.words).collect();
        let mut trivia: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        let mut after_doc = false;
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            let is_doc = line.starts_with("///");
            if (line.is_empty() && !after_doc)
                || (line.starts_with("//") && !is_doc && is_kept(number))
            {
                let next_word = words.partition_point(|word| word.line < number);
                trivia.entry(next_word).or_default().push(line.to_owned());
            }
            after_doc = is_doc;
        }
        trivia.values_mut().for_each(|lines| lines.dedup_by(|a, b| a.is_empty() && b.is_empty()));
        Ok(Self { file, items, trivia, origins })
    }

    pub fn public_names(&self) -> Vec<&str> {
        self.items
            .iter()
            .filter(|item| item.is_public)
            .filter_map(|item| item.name.as_deref())
            .collect()
    }

    pub fn mentions(&self) -> BTreeSet<&str> {
        self.items.iter().flat_map(Item::mentions).collect()
    }

    /// Whether any of its items starts in this template.
    pub fn uses_template(&self, path: &str) -> bool {
        let mut origins = self.items.iter().filter_map(|item| self.origins.get(item.lines.start()));
        origins.any(|origin| origin.rsplit_once(':').is_some_and(|(file, _)| file == path))
    }

    /// `use` lines for those of each module's names that the source mentions and does not define.
    pub fn imports(&self, modules: &[(&str, &[&str])]) -> String {
        let mut mentioned = self.mentions();
        mentioned.retain(|name| self.items.iter().all(|item| item.name.as_deref() != Some(name)));
        let mut lines = String::new();
        for (module, names) in modules {
            let used: Vec<&str> =
                mentioned.iter().copied().filter(|name| names.contains(name)).collect();
            let line = match used[..] {
                [] => continue,
                [only] => format!("use {module}::{only};"),
                _ => format!("use {module}::{{{}}};", used.join(", ")),
            };
            lines += if module.starts_with("super") { "\n" } else { "" };
            lines += &syn::parse_file(&line).map_or(line, |file| prettyplease::unparse(&file));
        }
        lines + "\n"
    }

    /// The file, starting with `heading`.
    pub fn print(&self, heading: &str) -> Printed {
        let printed = prettyplease::unparse(&self.file);
        let landed = items::words(printed.parse::<TokenStream>().unwrap_or_default());
        let mut above: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for (word, lines) in
            self.trivia.iter().filter_map(|(&index, lines)| Some((landed.get(index)?, lines)))
        {
            above.entry(word.line).or_default().extend(lines.iter().map(String::as_str));
        }
        let mut origin_of: BTreeMap<usize, &String> = BTreeMap::new();
        for (word, landed) in self.items.iter().flat_map(|item| &item.words).zip(&landed) {
            if let Some(origin) = self.origins.get(&word.line) {
                origin_of.entry(landed.line).or_insert(origin);
            }
        }

        let (mut lines, mut origins): (Vec<String>, _) =
            (heading.lines().map(str::to_owned).collect(), Origins::new());
        let mut previous = None;
        for (number, line) in (1..).zip(printed.lines()) {
            let indent = &line[..line.len() - line.trim_start().len()];
            for &extra in above.get(&number).into_iter().flatten() {
                if !extra.is_empty() {
                    lines.push(format!("{indent}{extra}"));
                } else if lines.last().is_some_and(|last| !last.is_empty() && !last.ends_with('{'))
                {
                    lines.push(String::new());
                }
            }
            lines.push(line.to_owned());
            // A line with no word, such as a closing brace, goes with the one before it.
            let has_word = landed.binary_search_by_key(&number, |word| word.line).is_ok();
            previous = if has_word { origin_of.get(&number) } else { previous };
            origins.extend(previous.map(|&origin| (lines.len(), origin.clone())));
        }
        Printed { text: lines.join("\n") + "\n", origins }
    }
}

/// Frees the copy of every parsed text that proc-macro2 keeps to give spans their lines.
pub(crate) fn forget_spans() {
    proc_macro2::extra::invalidate_current_thread_spans();
}

#[cfg(test)]
mod tests {
    use super::Source;

    #[test]
    fn comments_and_blank_lines_survive_reformatting() {
        let text = "/// Doc.\n\nfn f ( ) {\n\n// Why.\nlet x=1;\n\n\n  // And why.\ng(x,\n2);}\n\nconst A:u8=1;";
        let wanted = "/// Doc.\nfn f() {\n    // Why.\n    let x = 1;\n\n    // And why.\n    g(x, 2);\n}\n\nconst A: u8 = 1;\n";
        assert_eq!(Source::parse("f.rs", text, &[], |_| true).unwrap().print("").text, wanted);
    }
}
