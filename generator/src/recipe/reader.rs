//! Reads values of each kind from the tree. A bad one is reported and reads as absent, so that one
//! pass finds every error.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use catlass_base::text;

use super::Spans;
use super::synonyms::help_for;
use super::yaml::{Kind, Node};
use crate::diagnostic::{Code, Diagnostic, Span};

/// Enough to fix in one sitting. A file with more is not a recipe.
const MAX_DIAGNOSTICS: usize = 50;

#[derive(Default)]
pub(super) struct Reader {
    /// The recipe's file.
    pub text: String,
    pub diagnostics: Vec<Diagnostic>,
    pub spans: Spans,
    pub files_read: Vec<PathBuf>,
}

/// A value, and the path of its key.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub path: String,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn text(&self) -> Option<&'a str> {
        self.node.text()
    }

    /// The items of a list. Anything else counts as a list of itself.
    pub fn items(&self) -> Vec<Field<'a>> {
        let nodes = if let Kind::List(items) = &self.node.kind {
            items
        } else {
            std::slice::from_ref(self.node)
        };
        nodes.iter().map(|node| Field { path: self.path.clone(), node }).collect()
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.kind, Kind::Map(_))
    }

    /// Whether it is text that spells one of `names`.
    pub fn is_one_of(&self, names: &[&str]) -> bool {
        self.text()
            .is_some_and(|text| names.iter().any(|name| text::fold(name) == text::fold(text)))
    }
}

/// The entries of a map, under the proper spelling of their keys.
#[derive(Default)]
pub(super) struct Fields<'a>(Vec<(String, Field<'a>)>);

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&Field<'a>> {
        self.0.iter().find(|(known, _)| *known == key).map(|(_, field)| field)
    }
}

impl Reader {
    pub fn report(&mut self, diagnostic: Diagnostic) {
        if self.diagnostics.len() < MAX_DIAGNOSTICS {
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn remember(&mut self, path: impl Into<String>, span: &Span) {
        self.spans.0.insert(path.into(), span.clone());
    }

    /// Reports that a field is not what it should be.
    pub fn expected<T>(&mut self, field: &Field, wanted: impl Display) -> Option<T> {
        let message = format!("`{}` takes {wanted}, not {}", field.path, field.node.describe());
        self.report(Diagnostic::new(Code::BadValue, message).at(&field.node.span, ""));
        None
    }

    /// Reports a name that is not among the `known` ones, with the likeliest of those.
    pub fn unknown<T>(&mut self, code: Code, what: &str, node: &Node, known: &[&str]) -> Option<T> {
        let help = help_for(node.text().unwrap_or_default(), known);
        let diagnostic = Diagnostic::new(code, format!("{} is not {what}", node.describe()));
        self.report(diagnostic.at(&node.span, "").help(help));
        None
    }

    /// A map whose keys are among `known`. A key with no value counts as absent.
    pub fn map<'a>(&mut self, field: &Field<'a>, known: &[&str]) -> Option<Fields<'a>> {
        let Kind::Map(entries) = &field.node.kind else {
            return self.expected(field, format!("a map with the keys {}", text::list(known)));
        };
        let mut fields = Fields::default();
        let mut seen: Vec<(&str, &Span)> = Vec::new();
        for (key, node) in entries {
            let typed = key.text().map(text::fold);
            let Some(&name) = known.iter().find(|name| Some(text::fold(name)) == typed) else {
                let owner = if field.path.is_empty() {
                    "a recipe".to_owned()
                } else {
                    format!("`{}`", field.path)
                };
                self.unknown::<()>(Code::UnknownKey, &format!("a key of {owner}"), key, known);
                continue;
            };
            let path = if field.path.is_empty() {
                name.to_owned()
            } else {
                format!("{}.{name}", field.path)
            };
            if let Some((_, first)) = seen.iter().find(|(earlier, _)| *earlier == name) {
                let diagnostic =
                    Diagnostic::new(Code::RepeatedKey, format!("`{path}` is given twice"));
                self.report(
                    diagnostic
                        .at(&key.span, "again here")
                        .at(first, "first here")
                        .help("remove one"),
                );
                continue;
            }
            seen.push((name, &key.span));
            if !matches!(node.kind, Kind::Null) {
                self.remember(&path, &node.span);
                fields.0.push((name.to_owned(), Field { path, node }));
            }
        }
        Some(fields)
    }

    /// One of the `named` choices, in any letter case.
    pub fn choice<T: Copy>(&mut self, field: &Field, named: &[(&str, T)]) -> Option<T> {
        let found =
            named.iter().find(|(name, _)| field.is_one_of(&[name])).map(|&(_, choice)| choice);
        found.or_else(|| {
            let names: Vec<&str> = named.iter().map(|&(name, _)| name).collect();
            self.unknown(
                Code::BadValue,
                &format!("a value of `{}`", field.path),
                field.node,
                &names,
            )
        })
    }

    pub fn boolean(&mut self, field: &Field) -> Option<bool> {
        match (field.is_one_of(&["true", "yes", "on"]), field.is_one_of(&["false", "no", "off"])) {
            (false, false) => self.expected(field, "`true` or `false`"),
            (yes, _) => Some(yes),
        }
    }

    pub fn integer<T>(&mut self, field: &Field, range: RangeInclusive<T>) -> Option<T>
    where
        T: FromStr + PartialOrd + Display,
    {
        let number =
            field.text().and_then(|text| text.parse().ok()).filter(|number| range.contains(number));
        number.or_else(|| {
            self.expected(
                field,
                format!("a whole number from {} to {}", range.start(), range.end()),
            )
        })
    }

    /// One short line of text.
    pub fn label(&mut self, field: &Field) -> Option<String> {
        let is_fit = |text: &&str| {
            (1..=100).contains(&text.chars().count()) && !text.contains(char::is_control)
        };
        let label = field.text().filter(is_fit).map(str::to_owned);
        label.or_else(|| self.expected(field, "one line of 1 to 100 characters"))
    }
}
