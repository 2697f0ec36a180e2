//! Prints parsed source in one style, keeping its comments and blank lines.
//!
//! prettyplease drops both. It does keep every identifier and literal in order, so each comment is
//! tied to the word after it, and put back above the line on which that word is printed.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{LineColumn, TokenStream};

use super::items::{self, Word};
use super::source::Source;

/// A file as it is written.
pub(crate) struct Printed {
    pub text: String,
    /// For each word in order, its position in the rendered text and its line in this text.
    word_lines: Vec<(LineColumn, usize)>,
}

impl Printed {
    /// The printed line of the first word at or after a position in the rendered text.
    pub fn line_of(&self, rendered: LineColumn) -> usize {
        let next = self.word_lines.partition_point(|(at, _)| *at < rendered);
        self.word_lines.get(next).or(self.word_lines.last()).map_or(1, |&(_, line)| line)
    }
}

impl Source<'_> {
    /// The file's text: `heading`, the imports, and the items.
    pub fn print(&self, heading: &str) -> Printed {
        let body = prettyplease::unparse(&self.syntax);
        let rendered_words = Vec::from_iter(self.items.iter().flat_map(|item| &item.words));
        let printed_words = items::words(body.parse::<TokenStream>().unwrap_or_default());
        let mut above: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for (index, lines) in self.trivia(&rendered_words) {
            if let Some(word) = printed_words.get(index) {
                above.entry(word.at.line).or_default().extend(lines);
            }
        }

        let heading = heading.to_owned() + &self.print_imports();
        let mut lines = Vec::from_iter(heading.lines().map(str::to_owned));
        let mut final_numbers = Vec::new();
        for (number, line) in (1..).zip(body.lines()) {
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
            final_numbers.push(lines.len());
        }
        let word_lines = rendered_words.iter().zip(printed_words);
        let word_lines = word_lines.map(|(from, to)| (from.at, final_numbers[to.at.line - 1]));
        Printed { text: lines.join("\n") + "\n", word_lines: word_lines.collect() }
    }

    /// The comments and blank lines that come before a word, by the word's index.
    fn trivia(&self, words: &[&Word]) -> BTreeMap<usize, Vec<&str>> {
        // A line belongs to the next item to end, and is dropped if that item was pruned.
        let kept: BTreeSet<usize> = self.items.iter().map(|item| *item.lines.end()).collect();
        let is_kept = |number| {
            let next_end = self.item_ends.get(self.item_ends.partition_point(|&end| end < number));
            next_end.is_some_and(|end| kept.contains(end))
        };
        let mut trivia: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        let mut after_doc = false;
        for (number, line) in (1..).zip(self.rendered.text.lines().map(str::trim)) {
            let is_doc = line.starts_with("///");
            if (line.is_empty() && !after_doc)
                || (line.starts_with("//") && !is_doc && is_kept(number))
            {
                let next_word = words.partition_point(|word| word.at.line < number);
                trivia.entry(next_word).or_default().push(line);
            }
            after_doc = is_doc;
        }
        trivia.values_mut().for_each(|lines| lines.dedup_by(|a, b| a.is_empty() && b.is_empty()));
        trivia
    }

    /// The `use` lines and a blank line. Imports from sibling modules are a group of their own.
    fn print_imports(&self) -> String {
        let print = |line: &String| {
            let gap = if line.starts_with("use super") { "\n" } else { "" };
            let file = syn::parse_file(line).expect("an import is a path and names");
            format!("{gap}{}", prettyplease::unparse(&file))
        };
        let lines: String = self.imports.iter().map(print).collect();
        if lines.is_empty() { lines } else { lines + "\n" }
    }
}

#[cfg(test)]
mod tests {
    use proc_macro2::LineColumn;

    use super::{Printed, Source};
    use crate::emit::origin::unmark;

    fn printed(text: &str) -> Printed {
        Source::parse("f.rs", &unmark(text, &[]), |_| true).unwrap().print("")
    }

    #[test]
    fn comments_and_blank_lines_survive_reformatting() {
        let text = "/// Doc.\n\nfn f ( ) {\n\n// Why.\nlet x=1;\n\n\n  // And why.\ng(x,\n2);}\n\nconst A:u8=1;";
        let wanted = "/// Doc.\nfn f() {\n    // Why.\n    let x = 1;\n\n    // And why.\n    g(x, 2);\n}\n\nconst A: u8 = 1;\n";
        assert_eq!(printed(text).text, wanted);
    }

    #[test]
    fn a_rendered_position_gives_the_line_that_it_is_printed_on() {
        let printed = printed("fn f() {\n// Why.\ng(); h(); }");
        assert_eq!(printed.text, "fn f() {\n    // Why.\n    g();\n    h();\n}\n");
        assert_eq!([0, 5].map(|column| printed.line_of(LineColumn { line: 3, column })), [3, 4]);
    }
}
