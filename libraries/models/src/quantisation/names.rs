//! The lists of layers in a quantiser's settings.

use std::collections::HashSet;

use fancy_regex::Regex;
use serde_json::Value;

/// Each pattern is tried on each layer. Real lists have a few hundred at most.
const MAX_PATTERNS: usize = 1000;

/// How a list writes an entry that is not a plain name.
#[derive(Clone, Copy)]
pub(super) enum Dialect {
    /// As a regular expression for a module's name, as `transformers` reads it.
    Regex,
    /// As a regular expression for the start of a name, after this prefix.
    Prefixed(&'static str),
    /// With `*` for any text.
    Glob,
}

/// Layers, by their own names or by those of the modules that hold them.
#[derive(Default)]
pub(super) struct Names {
    plain: HashSet<String>,
    patterns: Vec<Regex>,
}

impl Names {
    /// Adds the entries of a list, which may hold further lists.
    pub fn extend(&mut self, entries: &[Value], dialect: Dialect) -> Result<(), String> {
        entries.iter().try_for_each(|entry| match entry {
            Value::Array(inner) => self.extend(inner, dialect),
            Value::String(name) => self.add(name, dialect),
            other => Err(format!("{other} is no name of a layer")),
        })
    }

    pub fn add(&mut self, name: &str, dialect: Dialect) -> Result<(), String> {
        const BOUNDARY: &str = r"(?:(?<=\.)|(?=\.|$))";
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
        let pattern = match dialect {
            _ if is_plain => None,
            Dialect::Regex => Some(format!("^(?:{name}){BOUNDARY}")),
            Dialect::Prefixed(prefix) => name.strip_prefix(prefix).map(|it| format!("^(?:{it})")),
            Dialect::Glob => {
                Some(format!("^{}{BOUNDARY}", fancy_regex::escape(name).replace(r"\*", ".*")))
            }
        };
        match pattern {
            None => _ = self.plain.insert(name.trim_matches('.').to_owned()),
            Some(_) if self.patterns.len() == MAX_PATTERNS => {
                return Err(format!("it has more than {MAX_PATTERNS} patterns for layers"));
            }
            Some(pattern) => self.patterns.push(
                Regex::new(&pattern).map_err(|cause| format!("{name:?} is no pattern: {cause}"))?,
            ),
        }
        Ok(())
    }

    /// Whether the list has a layer that goes by any of these names.
    pub fn has(&self, names: &[String]) -> Result<bool, String> {
        for name in names {
            let ends =
                Vec::from_iter(name.match_indices('.').map(|(at, _)| at).chain([name.len()]));
            let starts = [0].into_iter().chain(ends.iter().map(|end| end + 1));
            let mut runs =
                starts.flat_map(|start| ends.iter().filter_map(move |&end| name.get(start..end)));
            if runs.any(|run| self.plain.contains(run)) {
                return Ok(true);
            }
            for pattern in &self.patterns {
                if pattern.is_match(name).map_err(|cause| format!("`{pattern}`: {cause}"))? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
