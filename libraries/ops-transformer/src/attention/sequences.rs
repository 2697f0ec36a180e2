//! How many keys each sequence has, and where they lie.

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

/// A `head` here is one of k and v, counted among those of all sequences.
#[derive(Clone, Copy)]
pub(super) struct Sequences {
    problem: Problem,
    lengths: Option<Indices>,
    pages: Option<Pages>,
}

impl Sequences {
    /// The keys that are past neither the length nor the mask's end; and those that the first query
    /// sees, if attention is causal.
    pub fn reach(&self, core: &mut Core, head: usize) -> (usize, Option<isize>) {
        let Problem { kv_heads, queries, keys, unmasked, past, is_causal, .. } = self.problem;
        let length = self.lengths.map(|lengths| core.index(lengths, head / kv_heads));
        let past = length.map_or(past as isize, |length| length as isize - queries as isize);
        (length.unwrap_or(keys).min(unmasked), is_causal.then_some(past + 1))
    }

    /// Visits the matrices of k or v that have some tokens: with each, where its tokens go among
    /// those, where they lie in it, and how many they are.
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

    /// Visits some tokens' rows of v in blocks of up to `height`, each with its place among them.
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
