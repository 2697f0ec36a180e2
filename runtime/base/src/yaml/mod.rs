//! The one reader of users' YAML. Shared with the generator; not public API.

#![allow(missing_docs, reason = "it is hidden")]

mod tree;
mod typed;

use serde_yaml::Value;
pub use tree::{Flaw, Kind, Node, parse};
pub use typed::typed;

/// The tree of a file in this `format`, or what is wrong and on which line. `noun` is what it should hold.
pub fn read(text: &str, noun: &str, format: u32) -> Result<Node, String> {
    let tree = parse(text, noun).map_err(|Flaw { message, span, label }| {
        let before = text.bytes().take(span.start);
        let (line, colon) = (1 + before.filter(|&byte| byte == b'\n').count(), [": ", ""]);
        format!("line {line}: {message}{}{label}", colon[usize::from(label.is_empty())])
    })?;
    // This comes first: a later format may have keys that this one does not know.
    match tree.get("format").and_then(|declared| typed::<u32>(declared).ok()) {
        Some(other) if other != format => {
            Err(format!("this release reads {noun} format {format}, not {other}"))
        }
        _ => Ok(tree),
    }
}

/// A tree as text that reads back as the same tree.
pub(crate) fn write(tree: &Node) -> String {
    serde_yaml::to_string(&value(tree)).expect("what was read as YAML can be written as YAML")
}

fn value(node: &Node) -> Value {
    match &node.kind {
        Kind::Null => Value::Null,
        // Numbers and booleans go without quotes, unless that would spell them differently.
        Kind::Text(text) => match (text.parse::<bool>(), text.parse::<serde_yaml::Number>()) {
            (Ok(flag), _) => flag.into(),
            (_, Ok(number)) if number.to_string() == *text => Value::Number(number),
            _ => text.as_str().into(),
        },
        Kind::List(items) => items.iter().map(value).collect(),
        Kind::Map(entries) => {
            Value::Mapping(entries.iter().map(|(key, item)| (value(key), value(item))).collect())
        }
    }
}
