//! Parses rendered source and prints it in one style, keeping its comments and blank lines.
//!
//! prettyplease drops both. It does keep every identifier and literal in order, so each comment is
//! tied to the word after it, and put back above the line on which that word lands.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};

use crate::{Error, Result};

pub(super) struct Source {
    file: syn::File,
    words: Vec<Word>,
    /// The comments and blank lines that come before a word, by its index.
    trivia: BTreeMap<usize, Vec<String>>,
}

/// An identifier or a literal.
struct Word {
    text: String,
    /// From 0.
    line: usize,
    /// It follows a `.` or a `::`, so no import can be meant.
    is_member: bool,
}

impl Source {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let failure = |span: proc_macro2::Span, problem: String| {
            let line =
                text.lines().nth(span.start().line.saturating_sub(1)).unwrap_or_default().trim();
            Error::Template { place: name.to_owned(), problem: format!("{problem}, in `{line}`") }
        };
        let tokens: TokenStream = text
            .parse()
            .map_err(|error: proc_macro2::LexError| failure(error.span(), error.to_string()))?;
        let words = words(tokens.clone());
        let file = syn::parse2(tokens).map_err(|error| failure(error.span(), error.to_string()))?;

        let mut trivia: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        let mut after_doc = false;
        for (number, line) in text.lines().map(str::trim).enumerate() {
            let is_doc = line.starts_with("///");
            if (line.is_empty() && !after_doc) || (line.starts_with("//") && !is_doc) {
                let next_word = words.partition_point(|word| word.line < number);
                trivia.entry(next_word).or_default().push(line.to_owned());
            }
            after_doc = is_doc;
        }
        trivia.values_mut().for_each(|lines| lines.dedup_by(|a, b| a.is_empty() && b.is_empty()));
        Ok(Self { file, words, trivia })
    }

    pub fn public_names(&self) -> Vec<&str> {
        let declares = |pair: &[Word]| {
            pair[0].text == "pub" && matches!(&*pair[1].text, "const" | "fn" | "struct")
        };
        self.words.windows(3).filter(|words| declares(words)).map(|words| &*words[2].text).collect()
    }

    /// `use` lines for those of each module's names that the source mentions, and a blank line.
    pub fn imports(&self, modules: &[(&str, &[&str])]) -> String {
        let mentioned: BTreeSet<&str> =
            self.words.iter().filter(|word| !word.is_member).map(|word| &*word.text).collect();
        let mut lines = String::new();
        for (module, names) in modules {
            let used: Vec<&str> =
                mentioned.iter().copied().filter(|name| names.contains(name)).collect();
            let line = match used[..] {
                [] => continue,
                [only] => format!("use {module}::{only};"),
                _ => format!("use {module}::{{{}}};", used.join(", ")),
            };
            lines += &syn::parse_file(&line).map_or(line, |file| prettyplease::unparse(&file));
            lines.push('\n');
        }
        lines
    }

    pub fn print(&self) -> String {
        let printed = prettyplease::unparse(&self.file);
        let landed = words(printed.parse().unwrap_or_default());
        let mut above: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for (word, lines) in
            self.trivia.iter().filter_map(|(&index, lines)| Some((landed.get(index)?, lines)))
        {
            above.entry(word.line).or_default().extend(lines.iter().map(String::as_str));
        }

        let mut text = String::new();
        for (number, line) in printed.lines().enumerate() {
            let indent = &line[..line.len() - line.trim_start().len()];
            for &extra in above.get(&number).into_iter().flatten() {
                if !extra.is_empty() {
                    text += &format!("{indent}{extra}\n");
                } else if !text.is_empty() && !text.ends_with("{\n") {
                    text.push('\n');
                }
            }
            text += line;
            text.push('\n');
        }
        text
    }
}

fn words(tokens: TokenStream) -> Vec<Word> {
    fn collect(tokens: TokenStream, words: &mut Vec<Word>) {
        let mut marks = [' '; 2];
        for token in tokens {
            let is_member = marks == [':', ':'] || (marks[1] == '.' && marks[0] != '.');
            marks =
                [marks[1], if let TokenTree::Punct(mark) = &token { mark.as_char() } else { ' ' }];
            let text = match &token {
                TokenTree::Group(group) => {
                    collect(group.stream(), words);
                    continue;
                }
                TokenTree::Punct(_) => continue,
                TokenTree::Ident(ident) => ident.to_string(),
                TokenTree::Literal(_) => String::new(),
            };
            words.push(Word { text, line: token.span().start().line.saturating_sub(1), is_member });
        }
    }
    let mut words = Vec::new();
    collect(tokens, &mut words);
    words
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
        assert_eq!(Source::parse("f.rs", text).unwrap().print(), wanted);
    }
}
