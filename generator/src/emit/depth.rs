//! Refuses source whose syntax tree could be deep enough to overflow the stack of whatever walks it.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

/// Each token may add a level to its statement's tree, and a pair of brackets several.
pub(super) const MAX_TOKENS: usize = 256;
const BRACKETS: usize = 4;

/// The place at which a statement, with those that it stands in, passes the limit.
pub(super) fn too_deep(tokens: &TokenStream) -> Option<Span> {
    depth(tokens.clone(), MAX_TOKENS).err()
}

fn depth(tokens: TokenStream, room: usize) -> Result<usize, Span> {
    let mut deepest = 0;
    let (mut length, mut inner) = (0, 0);
    let (mut follows_block, mut commas_nest) = (false, false);
    for token in tokens {
        let starts_anew = match &token {
            TokenTree::Punct(mark) => {
                // Generics and closures have commas, and no brackets around them.
                commas_nest |= "<|".contains(mark.as_char());
                let ends = mark.as_char() == ';' || mark.as_char() == ',' && !commas_nest;
                ends || follows_block && mark.as_char() == '#'
            }
            TokenTree::Ident(word) => {
                follows_block && ["else", "as", "in"].iter().all(|it| word != it)
            }
            _ => false,
        };
        if starts_anew {
            (length, inner, commas_nest) = (0, 0, false);
        }
        (length, follows_block) = (length + 1, false);
        if let TokenTree::Group(group) = &token {
            let room = room.checked_sub(length + BRACKETS).ok_or(group.span_open())?;
            inner = inner.max(BRACKETS + depth(group.stream(), room)?);
            follows_block = group.delimiter() == Delimiter::Brace;
        }
        deepest = deepest.max(length + inner);
        if deepest > room {
            return Err(token.span());
        }
    }
    Ok(deepest)
}
