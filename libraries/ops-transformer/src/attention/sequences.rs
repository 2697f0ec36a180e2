//! The number of keys in each sequence, and where they are stored.

use std::ops::Range;

use catlass_runtime::Result;
use catlass_runtime::boost_comm::{Dispatch, Operand};
use catlass_runtime::kernel::{Core, Global, Indices, Launch};

use super::signature::LENGTHS;
use super::tiling::Problem;
use crate::cache::{Pages, bind_lengths};

/// The index tensors of a call, before a launch binds them.
#[derive(Clone)]
pub(super) struct Lists {
    pub lengths: Option<Operand>,
    pub table: Option<Operand>,
    /// The shape of k.
    pub cache: [usize; 4],
}

impl Lists {
    pub fn bind(
        &self,
        launch: &mut Launch,
        dispatch: &Dispatch,
        problem: Problem,
    ) -> Result<Sequences> {
        let tensor = |it: &Option<Operand>| it.as_ref().map(|it| dispatch.tensor(it)).transpose();
        let lengths =
            tensor(&self.lengths)?.map(|it| bind_lengths(launch, LENGTHS, &it, [0, problem.keys]));
        let pages =
            tensor(&self.table)?.map(|it| Pages::bind(launch, &it, &self.cache)).transpose()?;
        Ok(Sequences { problem, lengths, pages })
    }
}

/// Locates the keys and values of each sequence. A `head` argument is a KV head, numbered across
/// all sequences.
#[derive(Clone, Copy)]
pub(super) struct Sequences {
    problem: Problem,
    lengths: Option<Indices>,
    pages: Option<Pages>,
}

impl Sequences {
    /// Returns the number of keys within both the sequence's length and the mask. For causal
    /// attention, also returns the number of keys that the first query sees.
    pub fn reach(&self, core: &mut Core, head: usize) -> (usize, Option<isize>) {
        let Problem { kv_heads, queries, keys, unmasked, past, is_causal, .. } = self.problem;
        let length = self.lengths.map(|lengths| core.index(lengths, head / kv_heads));
        let past = length.map_or(past as isize, |length| length as isize - queries as isize);
        (length.unwrap_or(keys).min(unmasked), is_causal.then_some(past + 1))
    }

    /// Calls `visit` for each page of k or v that holds some of `tokens`, with the page and [offset
    /// within `tokens`, offset within the page, token count].
    pub fn for_pages(
        &self,
        core: &mut Core,
        stack: Global,
        head: usize,
        tokens: Range<usize>,
        mut visit: impl FnMut(&mut Core, Global, [usize; 3]),
    ) {
        let (kv_heads, mut at) = (self.problem.kv_heads, 0);
        while at < tokens.len() {
            let token = tokens.start + at;
            let (page, [place, room]) = match self.pages {
                Some(pages) => pages.find(core, stack, [head / kv_heads, head % kv_heads, token]),
                None => (core.matrix(stack, head), [token, tokens.len()]),
            };
            visit(core, page, [at, place, room.min(tokens.len() - at)]);
            at += room;
        }
    }

    /// Calls `visit` with the rows of v for `tokens`, in blocks of at most `height` rows, and with
    /// each block's offset within `tokens`.
    pub fn for_values(
        &self,
        core: &mut Core,
        v: Global,
        head: usize,
        tokens: Range<usize>,
        height: usize,
        mut visit: impl FnMut(&mut Core, Global, usize),
    ) {
        self.for_pages(core, v, head, tokens, |core, page, [at, place, count]| {
            for row in (0..count).step_by(height) {
                let rows = page.block(place + row, 0, height.min(count - row), page.cols());
                visit(core, rows, at + row);
            }
        });
    }
}
