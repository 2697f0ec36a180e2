//! The key `attention`, and the keys that only a product has.

use super::policy::MAX_SIZE;
use super::reader::{Fields, Reader};
use crate::diagnostic::{Code, Diagnostic};

/// The top-level keys that apply to attention.
pub(crate) const ATTENTION_KEYS: [&str; 10] = [
    "format",
    "name",
    "op",
    "attention",
    "soc",
    "dtype",
    "tile",
    "buffering",
    "schedule",
    "register",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Attention {
    /// The elements in a head of q and of k.
    pub head: usize,
    pub value_head: usize,
    pub is_causal: bool,
    /// The keys in a page of the cache.
    pub page: Option<usize>,
    /// Whether the kernel also takes narrower heads, and any mask, cache and type of output.
    pub is_general: bool,
}

impl Attention {
    /// What `op: attention` stands for until its key is read.
    pub const UNREAD: Self =
        Self { head: 0, value_head: 0, is_causal: false, page: None, is_general: false };
}

impl Reader {
    pub(super) fn attention(&mut self, keys: &Fields) -> Option<Attention> {
        let strays = super::keys::KEYS
            .iter()
            .filter(|key| **key != "preset" && !ATTENTION_KEYS.contains(key));
        for field in strays.filter_map(|key| keys.get(key)) {
            let stray = Diagnostic::new(
                Code::Combination,
                format!("`{}` does not apply to attention", field.path),
            );
            self.report(stray.at(&field.node.span, "").help("remove this key"));
        }
        let missing = || {
            Diagnostic::new(Code::MissingKey, "`attention.head` is missing")
                .help("add `attention: {head: 128}`")
        };
        let Some(field) = keys.get("attention") else {
            self.report(missing().at(&keys.get("op")?.node.span, ""));
            return None;
        };
        let fields = self.map(field, &["head", "value_head", "causal", "page", "general"])?;
        let [head, value_head, page] = ["head", "value_head", "page"]
            .map(|key| fields.get(key).map(|it| self.integer(it, 1..=MAX_SIZE)));
        let [is_causal, is_general] = ["causal", "general"]
            .map(|key| fields.get(key).and_then(|it| self.boolean(it)).unwrap_or(false));
        let Some(head) = head else {
            self.report(missing().at(&field.node.span, ""));
            return None;
        };
        Some(Attention {
            head: head?,
            value_head: value_head.unwrap_or(head)?,
            is_causal,
            page: page.flatten(),
            is_general,
        })
    }
}
