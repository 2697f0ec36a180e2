//! YAML as a tree that remembers where everything was written.
//!
//! Scalars stay text, and the key that reads one decides its type. So `"128"` is a number where a
//! number belongs, and the version `1.10` is not the float 1.1.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::text::fold;

/// In bytes.
type Span = std::ops::Range<usize>;

/// Aliases count at their full size, so a small file cannot expand into a large tree.
const MAX_NODES: usize = 10_000;
/// Text counts as one more node for each so many bytes.
const TEXT_BYTES: usize = 256;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Clone, Debug, Default)]
pub enum Kind {
    #[default]
    Null,
    Text(String),
    List(Vec<Node>),
    /// With repeated keys, for the reader to report.
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub(crate) fn scalar(value: impl ToString) -> Self {
        Self { span: 0..0, kind: Kind::Text(value.to_string()) }
    }

    fn spells(&self, key: &str) -> bool {
        self.text().is_some_and(|name| fold(name) == fold(key))
    }

    /// A map's value under a key, however that is spelt.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Kind::Map(entries) = &self.kind else { return None };
        entries.iter().find(|(name, _)| name.spells(key)).map(|(_, value)| value)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Self> {
        let Kind::Map(entries) = &mut self.kind else { return None };
        let at = entries.iter().position(|(name, _)| name.spells(key))?;
        Some(entries.remove(at).1)
    }

    /// Replaces or adds a map's entry. What is not a map becomes one.
    pub(crate) fn set(&mut self, key: &str, value: Self) {
        let Kind::Map(entries) = &mut self.kind else {
            self.kind = Kind::Map(vec![(Self::scalar(key), value)]);
            return;
        };
        match entries.iter_mut().find(|(name, _)| name.spells(key)) {
            Some(entry) => entry.1 = value,
            None => entries.push((Self::scalar(key), value)),
        }
    }

    /// What was written, for a message.
    pub fn describe(&self) -> String {
        match &self.kind {
            Kind::Null => "nothing".to_owned(),
            Kind::Text(text) => format!("`{}`", text.chars().take(60).collect::<String>()),
            Kind::List(items) => format!("a list of {}", items.len()),
            Kind::Map(_) => "a map".to_owned(),
        }
    }
}

/// Why a file has no tree.
#[derive(Debug)]
pub struct Flaw {
    pub message: String,
    pub span: Span,
    pub label: String,
}

/// The file's one document. `noun` is what it should hold.
pub fn parse(text: &str, noun: &str) -> Result<Node, Flaw> {
    // The parser counts characters, not bytes.
    let offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).collect();
    let byte =
        |marker: &saphyr_parser::Marker| offsets.get(marker.index()).copied().unwrap_or(text.len());
    let mut tree = Tree::default();
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.map_err(|error| {
            let at = byte(error.marker());
            syntax("this is not valid YAML", &(at..at + 1), error.info())
        })?;
        tree.add(event, byte(&span.start)..byte(&span.end), [text, noun])?;
    }
    Ok(tree.root.unwrap_or_default())
}

fn syntax(message: &str, span: &Span, label: &str) -> Flaw {
    Flaw { message: message.to_owned(), span: span.clone(), label: label.to_owned() }
}

/// A list or map whose end has not come yet.
struct Open {
    start: usize,
    anchor: usize,
    nodes_before: usize,
    children: Vec<Node>,
}

#[derive(Default)]
struct Tree {
    open: Vec<Open>,
    /// Each anchored node, and how many nodes it holds.
    anchors: HashMap<usize, (Node, usize)>,
    nodes: usize,
    root: Option<Node>,
}

impl Tree {
    fn add(&mut self, event: Event, span: Span, [source, noun]: [&str; 2]) -> Result<(), Flaw> {
        let too_large = |limit| syntax(&format!("the {noun} is too large"), &span, limit);
        let (node, anchor, nodes_before) = match event {
            Event::Scalar(text, style, anchor, _) => {
                let nodes_before = self.nodes;
                self.nodes += text.len() / TEXT_BYTES;
                (scalar(&text, style, span.clone(), source), anchor, nodes_before)
            }
            Event::Alias(anchor) => {
                let unfinished = || syntax("an alias is used inside its own anchor", &span, "");
                let (node, size) = self.anchors.get(&anchor).ok_or_else(unfinished)?;
                self.nodes += size;
                (node.clone(), 0, 0)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                if self.open.len() == MAX_DEPTH {
                    return Err(too_large(&format!("it nests more than {MAX_DEPTH} deep")));
                }
                self.open.push(Open {
                    start: span.start,
                    anchor,
                    nodes_before: self.nodes,
                    children: Vec::new(),
                });
                return Ok(());
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { start, anchor, nodes_before, children }) = self.open.pop() else {
                    return Ok(());
                };
                // A block's end is reported at whatever follows it.
                let bracket = source[span.start..].starts_with([']', '}'])
                    && source[start..].starts_with(['[', '{']);
                let end = if bracket {
                    span.start + 1
                } else {
                    children.last().map_or(start, |last| last.span.end)
                };
                let kind = if event == Event::SequenceEnd {
                    Kind::List(children)
                } else {
                    Kind::Map(merged(children))
                };
                (Node { span: start..end.max(start), kind }, anchor, nodes_before)
            }
            _ => return Ok(()),
        };

        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(too_large(&format!(
                "it has more than {MAX_NODES} values, counting aliases in full"
            )));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.nodes - nodes_before));
        }
        match (self.open.last_mut(), &self.root) {
            (Some(parent), _) => parent.children.push(node),
            (None, _) if matches!(node.kind, Kind::Null) => {}
            (None, None) => self.root = Some(node),
            (None, Some(_)) => {
                return Err(syntax(
                    &format!("a file holds one {noun}"),
                    &node.span,
                    "this is a second document",
                ));
            }
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, mut span: Span, source: &str) -> Node {
    if style == ScalarStyle::Plain && matches!(text, "" | "~" | "null" | "Null" | "NULL") {
        return Node { span, kind: Kind::Null };
    }
    // A quoted scalar's span runs on through the comment after it.
    if let Some(quote) = source[span.clone()].chars().next().filter(|c| matches!(c, '"' | '\''))
        && let Some(length) = source[span.start + 1..span.end].find(quote)
    {
        span.end = span.start + length + 2;
    }
    Node { span, kind: Kind::Text(text.trim().to_owned()) }
}

/// Pairs keys with values, and takes in the entries of `<<` that the map does not have itself.
fn merged(children: Vec<Node>) -> Vec<(Node, Node)> {
    let mut children = children.into_iter();
    let (mut entries, mut inherited) = (Vec::new(), Vec::new());
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match (key.text(), &value.kind) {
            (Some("<<"), Kind::Map(more)) => inherited.extend_from_slice(more),
            (Some("<<"), Kind::List(maps))
                if maps.iter().all(|map| matches!(map.kind, Kind::Map(_))) =>
            {
                for map in maps {
                    if let Kind::Map(more) = &map.kind {
                        inherited.extend_from_slice(more);
                    }
                }
            }
            _ => entries.push((key, value)),
        }
    }
    let name = |(key, _): &(Node, Node)| key.text().map(crate::text::fold);
    let mut known: HashSet<_> = entries.iter().map(name).collect();
    entries.extend(inherited.into_iter().filter(|entry| known.insert(name(entry))));
    entries
}
