//! The cube core's program. For each step it computes the scores q kᵀ, and later multiplies the
//! softmax weights by v.

use std::ops::Range;

use catlass_runtime::DType;
use catlass_runtime::kernel::{
    Activation, Core, Global, Layout, Local, Peers, Pipe, Ring, SHORT_MMAD, Slots, Space, UnitFlag,
};

use super::Args;
use super::steps::{self, PRODUCT_READY, SCORES_READY, Step, WEIGHTS_READY, follow_loads};
use super::tainted::Taint;
use super::tiling::Problem;

/// The event ids needed: four double-buffered rings lead into L1.
pub(super) const EVENT_IDS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Buffers {
    q: Ring,
    k: Ring,
    v: Ring,
    weights: Ring,
    left: Ring,
    right: Ring,
    accumulator: Ring,
    /// The k extent of one `mmad`.
    depth: usize,
}

impl Buffers {
    pub fn new(
        problem: Problem,
        [side, depth]: [usize; 2],
        accumulators: usize,
        left_layout: Layout,
    ) -> Self {
        let (dtype, widest) = (problem.dtype, side.max(problem.width));
        let two = |space, layout, dtype, [rows, cols]: [usize; 2]| {
            Slots::new(space, layout, dtype, rows, cols).times(2)
        };
        let staged = |layout, shape, address, event| {
            Ring::new(
                two(Space::L1, layout, dtype, shape).at(address),
                Pipe::Mte2,
                Pipe::Mte1,
                event,
            )
        };
        let q = staged(Layout::Zn, [side, problem.depth], 0, 0);
        let k = staged(Layout::Nz, [problem.depth, side], q.end(), 2);
        let v = staged(Layout::Zn, [side, problem.width], k.end(), 4);
        let fed = |slots, event| Ring::new(slots, Pipe::Mte1, Pipe::Cube, event);
        Self {
            q,
            k,
            v,
            weights: staged(Layout::Zn, [side, side], v.end(), 6),
            left: fed(two(Space::L0a, left_layout, dtype, [side, depth]), 0),
            right: fed(two(Space::L0b, Layout::Nz, dtype, [depth, widest]), 2),
            accumulator: Ring::new(
                Slots::new(Space::L0c, Layout::Zn, DType::F32, side, widest).times(accumulators),
                Pipe::Cube,
                Pipe::Fixpipe,
                0,
            ),
            depth,
        }
    }

    pub fn used(&self, space: Space) -> usize {
        match space {
            Space::L1 => self.weights.end(),
            Space::L0a => self.left.end(),
            Space::L0b => self.right.end(),
            _ => self.accumulator.end(),
        }
    }

    /// Computes `accumulator = a × b`, or `accumulator += a × b`, from operands in L1.
    fn multiply(&self, core: &mut Core, accumulator: Local, [a, b]: [Local; 2], accumulates: bool) {
        for start in (0..a.cols()).step_by(self.depth) {
            let depth = self.depth.min(a.cols() - start);
            let a = feed(core, self.left, a.block(0, start, a.rows(), depth));
            let b = feed(core, self.right, b.block(start, 0, depth, b.cols()));
            core.mmad(accumulator, a, b, accumulates || start > 0, UnitFlag::Off);
            if accumulator.fractals() < SHORT_MMAD {
                core.barrier(Pipe::Cube);
            }
            core.release(a);
            core.release(b);
        }
    }

    fn drain(&self, core: &mut Core, to: Global, accumulator: Local) {
        core.publish(accumulator);
        core.take(self.accumulator);
        core.fixpipe(to, accumulator, Activation::Identity, UnitFlag::Off);
        core.release(accumulator);
    }
}

pub(super) fn run(core: &mut Core, args: &Args) {
    let Buffers { q, k, v, weights, left, right, accumulator, .. } = args.tiles.cube;
    let rings = [q, k, v, weights, left, right, accumulator];
    rings.into_iter().for_each(|ring| core.open(ring));
    steps::for_each(core, args, score, weigh_values);
    rings.into_iter().for_each(|ring| core.close(ring));
}

fn score(core: &mut Core, args: &Args, step: Step) {
    let (buffers, rows, depth) = (&args.tiles.cube, step.task.rows(), args.problem.depth);
    if step.is_first() {
        stage(core, buffers.q, [rows, depth], |core, slot| {
            for run in step.task.runs(0..rows) {
                let queries = core.matrix(args.q, run.head).block(run.query, 0, run.count, depth);
                core.copy_in(slot.block(run.row, 0, run.count, depth), queries);
            }
        });
    }
    let (q, scores) = (core.held(buffers.q), step.slot_in(core, args.scores, step.keys));
    for (start, count) in chunks(args, step) {
        let k = stage(core, buffers.k, [depth, count], |core, slot| {
            let copy = |core: &mut Core, page: Global, [at, place, count]: [usize; 3]| {
                core.copy_in(slot.block(0, at, depth, count), page.block(0, place, depth, count));
            };
            let tokens = tokens(step, start, count);
            args.sequences.for_pages(core, args.k, step.task.kv_head, tokens, copy);
        });
        let accumulator = core.acquire(buffers.accumulator, rows, count);
        buffers.multiply(core, accumulator, [q, k], false);
        core.release(k);
        buffers.drain(core, scores.block(0, start, rows, count), accumulator);
    }
    if step.is_last {
        core.release(q);
    }
    core.signal(Pipe::Fixpipe, Peers::Partners, SCORES_READY);
}

fn weigh_values(core: &mut Core, args: &Args, step: Step) {
    core.await_signal(Pipe::Mte2, WEIGHTS_READY);
    if step.keys == 0 {
        follow_loads(core, Pipe::Fixpipe);
    } else if let Some(taint) = Taint::of(core, args, step) {
        add_up(core, args, step, [args.accumulator, args.weights], Some(taint.finite));
        for (counts, marks) in taint.counts.into_iter().zip(taint.marks) {
            add_up(core, args, step, [counts, taint.seen], Some(marks));
        }
    } else {
        add_up(core, args, step, [args.accumulator, args.weights], None);
    }
    core.signal(Pipe::Fixpipe, Peers::Partners, PRODUCT_READY);
}

/// Computes `to = weights × values` on this step's slots of those rings. If `values` is `None`, it
/// reads v.
fn add_up(
    core: &mut Core,
    args: &Args,
    step: Step,
    [to, weights]: [Global; 2],
    values: Option<Global>,
) {
    let (buffers, rows, width) = (&args.tiles.cube, step.task.rows(), args.problem.width);
    let (accumulator, weights) =
        (core.acquire(buffers.accumulator, rows, width), step.slot_in(core, weights, step.keys));
    for (start, count) in chunks(args, step) {
        let v = stage(core, buffers.v, [count, width], |core, slot| {
            let copy = |core: &mut Core, from: Global, at| {
                core.copy_in(slot.block(at, 0, from.rows(), width), from);
            };
            let (head, tokens) = (step.task.kv_head, tokens(step, start, count));
            match values.map(|ring| step.keys_in(core, ring)) {
                Some(values) => copy(core, values.block(start, 0, count, width), 0),
                None => args.sequences.for_values(core, args.v, head, tokens, count, copy),
            }
        });
        let weights = stage(core, buffers.weights, [rows, count], |core, slot| {
            core.copy_in(slot, weights.block(0, start, rows, count));
        });
        buffers.multiply(core, accumulator, [weights, v], start > 0);
        core.release(weights);
        core.release(v);
    }
    buffers.drain(core, step.slot_in(core, to, width), accumulator);
}

/// Splits a step's keys into the chunks staged in L1, each as (start, count).
fn chunks(args: &Args, step: Step) -> impl Iterator<Item = (usize, usize)> {
    let side = args.tiles.side;
    (0..step.keys).step_by(side).map(move |start| (start, side.min(step.keys - start)))
}

/// The positions of a chunk's keys in the sequence.
fn tokens(step: Step, start: usize, count: usize) -> Range<usize> {
    step.first_key + start..step.first_key + start + count
}

/// Acquires a ring's next slot, calls `fill` to write it, and makes the consuming pipe wait for it.
fn stage(
    core: &mut Core,
    ring: Ring,
    [rows, cols]: [usize; 2],
    fill: impl FnOnce(&mut Core, Local),
) -> Local {
    let slot = core.acquire(ring, rows, cols);
    fill(core, slot);
    core.publish(slot);
    core.take(ring)
}

fn feed(core: &mut Core, ring: Ring, from: Local) -> Local {
    stage(core, ring, [from.rows(), from.cols()], |core, slot| core.load(slot, from))
}
