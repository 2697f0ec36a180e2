//! The items of rendered source. Templates may define more than a kernel needs, and a user's may
//! define an item again; only what is wanted and reached goes on to be parsed.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use proc_macro2::{Delimiter, LineColumn, TokenStream, TokenTree};

/// An identifier or a literal.
pub(super) struct Word {
    /// Empty for a literal.
    pub text: String,
    /// Where the word starts.
    pub at: LineColumn,
    /// Whether the word follows a `.` or a `::`, and so names no item.
    pub is_member: bool,
    is_called: bool,
}

pub(super) struct Item {
    pub tokens: Vec<TokenTree>,
    pub words: Vec<Word>,
    pub lines: RangeInclusive<usize>,
    /// That of a function, constant or struct.
    pub name: Option<String>,
    pub is_public: bool,
    pub is_function: bool,
}

impl Item {
    fn new(tokens: Vec<TokenTree>) -> Option<Self> {
        let lines = tokens.first()?.span().start().line..=tokens.last()?.span().end().line;
        let heading: Vec<String> = tokens.iter().filter_map(ident).take(4).collect();
        let keyword = heading
            .iter()
            .rposition(|word| word == "fn")
            .or(heading.iter().position(|word| word == "const" || word == "struct"));
        let name = keyword.and_then(|at| heading.get(at + 1)).filter(|name| *name != "_").cloned();
        let (is_public, is_function) = (
            heading.first().is_some_and(|word| word == "pub"),
            heading.iter().any(|word| word == "fn"),
        );
        Some(Self {
            words: words(tokens.iter().cloned()),
            tokens,
            lines,
            name,
            is_public,
            is_function,
        })
    }

    /// The names that it may refer to.
    pub fn mentions(&self) -> impl Iterator<Item = &str> {
        self.words.iter().filter(|word| !word.is_member).map(|word| word.text.as_str())
    }
}

fn ident(token: &TokenTree) -> Option<String> {
    if let TokenTree::Ident(ident) = token { Some(ident.to_string()) } else { None }
}

/// An item ends at a semicolon, or at its braces if it has no `=`.
pub(super) fn split(tokens: TokenStream) -> Vec<Item> {
    let (mut items, mut pending, mut has_value) = (Vec::new(), Vec::new(), false);
    for token in tokens {
        let ends = match &token {
            TokenTree::Punct(mark) => {
                has_value |= mark.as_char() == '=';
                mark.as_char() == ';'
            }
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace && !has_value,
            _ => false,
        };
        pending.push(token);
        if ends {
            items.extend(Item::new(std::mem::take(&mut pending)));
            has_value = false;
        }
    }
    items.extend(Item::new(pending));
    items
}

/// Keeps what the roots reach. Of two items with one name, the one that `is_own` wins.
pub(super) fn prune(
    items: &mut Vec<Item>,
    is_root: impl Fn(&Item) -> bool,
    is_own: impl Fn(&Item) -> bool,
) {
    let own: HashSet<String> =
        items.iter().filter(|item| is_own(item)).filter_map(|item| item.name.clone()).collect();
    let roots: HashSet<String> =
        items.iter().filter(|item| is_root(item)).filter_map(|item| item.name.clone()).collect();
    items.retain(|item| is_own(item) || item.name.as_ref().is_none_or(|name| !own.contains(name)));

    let mut unreached: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut pending = Vec::new();
    for (index, item) in items.iter().enumerate() {
        match item.name.as_ref().filter(|name| !roots.contains(*name)) {
            Some(name) => unreached.entry(name).or_default().push(index),
            None => pending.push(index),
        }
    }
    let mut is_kept = vec![false; items.len()];
    while let Some(index) = pending.pop() {
        is_kept[index] = true;
        pending
            .extend(references(&items[index]).filter_map(|name| unreached.remove(name)).flatten());
    }
    let mut is_kept = is_kept.into_iter();
    items.retain(|_| is_kept.next().unwrap_or(true));
}

/// A variable may have a function's name, so only a call counts as a use of a lower-case one.
fn references(item: &Item) -> impl Iterator<Item = &str> {
    let is_reference = |word: &&Word| {
        !word.is_member && (word.is_called || word.text.starts_with(char::is_uppercase))
    };
    item.words.iter().filter(is_reference).map(|word| word.text.as_str())
}

pub(super) fn words(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<Word> {
    fn collect(tokens: &mut dyn Iterator<Item = TokenTree>, words: &mut Vec<Word>) {
        let (mut marks, mut follows_word) = ([' '; 2], false);
        for token in tokens {
            let is_member = marks == [':', ':'] || (marks[1] == '.' && marks[0] != '.');
            marks =
                [marks[1], if let TokenTree::Punct(mark) = &token { mark.as_char() } else { ' ' }];
            match (
                &token,
                std::mem::replace(&mut follows_word, matches!(token, TokenTree::Ident(_))),
                words.last_mut(),
            ) {
                (TokenTree::Punct(_), ..) => {}
                (TokenTree::Group(group), follows_word, last) => {
                    if let Some(last) = last.filter(|_| follows_word) {
                        last.is_called = group.delimiter() == Delimiter::Parenthesis;
                    }
                    collect(&mut group.stream().into_iter(), words);
                }
                _ => words.push(Word {
                    text: ident(&token).unwrap_or_default(),
                    at: token.span().start(),
                    is_member,
                    is_called: false,
                }),
            }
        }
    }
    let mut words = Vec::new();
    collect(&mut tokens.into_iter(), &mut words);
    words
}
