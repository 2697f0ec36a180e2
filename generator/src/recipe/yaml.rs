//! A recipe's YAML, as a tree that remembers where everything was written.

use catlass_base::yaml::{self, Flaw};
pub(super) use catlass_base::yaml::{Kind, Node};

use crate::diagnostic::{Code, Diagnostic};

pub(super) fn parse(text: &str) -> Result<Node, Box<Diagnostic>> {
    yaml::parse(text, "recipe").map_err(|Flaw { message, span, label }| {
        Box::new(Diagnostic::new(Code::Syntax, message).at(&span, label))
    })
}
