//! Follows the lines of a user's template into what it renders, so that reports can name them.
//!
//! Each line gets a mark before its first output, which goes wherever Tera's loops take that line.

use std::collections::BTreeMap;

const MARK: char = '\u{1}';

/// Rendered text, and what its marks said.
pub(crate) struct Marked {
    pub text: String,
    /// For each line that comes from a user's template, counted from 1, its `file:line` there.
    pub origins: BTreeMap<usize, String>,
}

/// The template, with marks that name it by `number`.
pub(super) fn mark(template: &str, number: usize) -> String {
    let (template, mut marked) = (template.replace(MARK, " "), String::new());
    let (mut line, mut is_marked, mut tag_end) = (1, false, None);
    for (at, c) in template.char_indices() {
        let rest = &template[at..];
        if tag_end.is_some_and(|end| template[..at].ends_with(end)) {
            tag_end = None;
        }
        if tag_end.is_none() {
            let tags = [("{%", "%}"), ("{#", "#}"), ("{{", "}}")];
            tag_end =
                tags.into_iter().find(|(start, _)| rest.starts_with(start)).map(|(_, end)| end);
            if !is_marked && !c.is_whitespace() && tag_end.is_none_or(|end| end == "}}") {
                marked += &format!("{MARK}{number}:{line}{MARK}");
                is_marked = true;
            }
        }
        if c == '\n' {
            (line, is_marked) = (line + 1, false);
        }
        marked.push(c);
    }
    marked
}

/// Takes the marks out of rendered text. `paths` names the templates, by their numbers.
pub(super) fn unmark(rendered: &str, paths: &[&str]) -> Marked {
    let (mut text, mut origins) = (String::with_capacity(rendered.len()), BTreeMap::new());
    for (number, line) in (1..).zip(rendered.split_inclusive('\n')) {
        text.extend(line.split(MARK).step_by(2));
        let origin = line.split(MARK).nth(1).and_then(|mark| {
            let (template, line) = mark.split_once(':')?;
            Some(format!("{}:{line}", paths.get(template.parse::<usize>().ok()?)?))
        });
        origins.extend(origin.map(|origin| (number, origin)));
    }
    Marked { text, origins }
}
