//! The sequence of steps that a block runs. Its cube core and vector cores each compute the same
//! sequence independently.

use std::collections::VecDeque;
use std::ops::Range;

use catlass_runtime::kernel::{Core, Flag, Global, Pipe};

use super::Args;

/// The software pipeline's depth: the first half of each step runs this many steps ahead of the
/// second, so that cube and vector cores do not wait for each other.
const LEAD: usize = 2;

/// The slots in each ring between cores. Slots need no "free" signal: by the time one is reused,
/// the other side's latest signal already implies that it has been read.
pub(super) const STAGES: usize = LEAD + 1;

/// The ids of the cross-core signals.
pub(super) const SCORES_READY: usize = 0;
pub(super) const WEIGHTS_READY: usize = 1;
pub(super) const PRODUCT_READY: usize = 2;

/// A range of queries for a range of heads. Its rows are ordered by head, then by query.
#[derive(Clone, Copy)]
pub(super) struct Task {
    /// This and `first_head` are numbered across all sequences.
    pub kv_head: usize,
    first_head: usize,
    heads: usize,
    first_query: usize,
    queries: usize,
    /// The keys that the sequence's first query sees, if attention is causal.
    horizon: Option<isize>,
}

/// Rows of a task that belong to one head.
pub(super) struct Run {
    /// The offset from the first row that was requested.
    pub row: usize,
    pub head: usize,
    pub query: usize,
    pub count: usize,
}

impl Task {
    pub fn rows(&self) -> usize {
        self.heads * self.queries
    }

    pub fn runs(self, rows: Range<usize>) -> impl Iterator<Item = Run> {
        (rows.start / self.queries..rows.end.div_ceil(self.queries)).map(move |head| {
            let (start, end) =
                (rows.start.max(head * self.queries), rows.end.min((head + 1) * self.queries));
            let query = self.first_query + start % self.queries;
            Run { row: start - rows.start, head: self.first_head + head, query, count: end - start }
        })
    }

    /// The number of keys that causality lets a row see.
    pub fn sees(&self, row: usize) -> usize {
        let query = self.first_query + row % self.queries;
        self.horizon.map_or(usize::MAX, |horizon| query.saturating_add_signed(horizon))
    }
}

/// A range of a task's keys. A task that sees no keys still has one step, which writes zeros.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub task: Task,
    pub first_key: usize,
    pub keys: usize,
    pub is_last: bool,
    pub slot: usize,
}

impl Step {
    pub fn is_first(&self) -> bool {
        self.first_key == 0
    }

    /// This step's slot in a workspace ring that has one row per task row.
    pub fn slot_in(&self, core: &Core, ring: Global, cols: usize) -> Global {
        ring.block(self.first_row(core, ring), 0, self.task.rows(), cols)
    }

    /// This step's slot in a workspace ring that has one row per key.
    pub fn keys_in(&self, core: &Core, ring: Global) -> Global {
        ring.block(self.first_row(core, ring), 0, self.keys, ring.cols())
    }

    fn first_row(&self, core: &Core, ring: Global) -> usize {
        (core.block() * STAGES + self.slot) * (ring.rows() / (core.blocks() * STAGES))
    }
}

/// Runs the `first` half of each of the block's steps, and its `second` half `LEAD` steps later.
pub(super) fn for_each(
    core: &mut Core,
    args: &Args,
    first: impl Fn(&mut Core, &Args, Step),
    second: impl Fn(&mut Core, &Args, Step),
) {
    let (mut waiting, mut slots) = (VecDeque::new(), (0..STAGES).cycle());
    for round in 0..args.tiles.tasks.blocks().div_ceil(core.blocks()) {
        let Some((task, keys)) = task_in(core, args, round) else { continue };
        for (first_key, slot) in (0..keys.max(1)).step_by(args.tiles.step).zip(&mut slots) {
            let count = args.tiles.step.min(keys - first_key);
            let step =
                Step { task, first_key, keys: count, is_last: first_key + count == keys, slot };
            first(core, args, step);
            waiting.push_back(step);
            waiting
                .drain(..waiting.len().saturating_sub(LEAD))
                .for_each(|step| second(core, args, step));
        }
    }
    waiting.into_iter().for_each(|step| second(core, args, step));
}

/// The block's task in `round`, and the number of keys it sees. Causal tasks get longer along a
/// sequence, so they are assigned longest first, reversing the order of the blocks each round.
fn task_in(core: &mut Core, args: &Args, round: usize) -> Option<(Task, usize)> {
    let (tasks, blocks) = (args.tiles.tasks, core.blocks());
    let place = if round.is_multiple_of(2) { core.block() } else { blocks - 1 - core.block() };
    let block = tasks.block(tasks.blocks().checked_sub(round * blocks + place + 1)?)?;
    let ([kv_head, head, first_query], [_, heads, queries]) = (block.start, block.size);

    let (keys, horizon) = args.sequences.reach(core, kv_head);
    let first_head = kv_head * tasks.shape()[1] + head;
    let task = Task { kv_head, first_head, heads, first_query, queries, horizon };
    Some((task, task.sees(queries - 1).min(keys)))
}

/// A cross-core signal only covers work that its pipe waited on. An empty step has no data
/// dependency on MTE2, so this adds a flag from MTE2 to `pipe`.
pub(super) fn follow_loads(core: &mut Core, pipe: Pipe) {
    let flag = Flag::new(Pipe::Mte2, pipe, 0);
    core.set_flag(flag);
    core.wait_flag(flag);
}
