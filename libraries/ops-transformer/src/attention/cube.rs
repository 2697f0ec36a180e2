//! The cube core's program: q kᵀ for each step, and later its weights times v.

use std::ops::Range;

use catlass_runtime::DType;
use catlass_runtime::kernel::{
    Activation, Core, Global, Layout, Local, Peers, Pipe, Ring, SHORT_MMAD, Slots, Space, UnitFlag,
};

use super::Args;
use super::steps::{self, SCORES_READY, SUMS_READY, Step, WEIGHTS_READY, follow_loads};
use super::tainted::Taint;
use super::tiling::Problem;

/// Four rings of two slots lead into L1.
pub(super) const EVENT_IDS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Buffers {
    q: Ring,
    k: Ring,
    v: Ring,
    weights: Ring,
    left: Ring,
    right: Ring,
    sums: Ring,
    /// That of one multiplication.
    depth: usize,
}

impl Buffers {
    pub fn new(problem: Problem, side: usize, depth: usize, left_layout: Layout) -> Self {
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
            sums: Ring::new(
                two(Space::L0c, Layout::Zn, DType::F32, [side, widest]),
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
            _ => self.sums.end(),
        }
    }

    /// `sums = a × b`, or `sums += a × b`, from L1.
    fn multiply(&self, core: &mut Core, sums: Local, [a, b]: [Local; 2], accumulates: bool) {
        for start in (0..a.cols()).step_by(self.depth) {
            let depth = self.depth.min(a.cols() - start);
            let a = feed(core, self.left, a.block(0, start, a.rows(), depth));
            let b = feed(core, self.right, b.block(start, 0, depth, b.cols()));
            core.mmad(sums, a, b, accumulates || start > 0, UnitFlag::Off);
            if sums.fractals() < SHORT_MMAD {
                core.barrier(Pipe::Cube);
            }
            core.release(a);
            core.release(b);
        }
    }

    fn drain(&self, core: &mut Core, to: Global, sums: Local) {
        core.publish(sums);
        core.take(self.sums);
        core.fixpipe(to, sums, Activation::Identity, UnitFlag::Off);
        core.release(sums);
    }
}

pub(super) fn run(core: &mut Core, args: &Args) {
    let Buffers { q, k, v, weights, left, right, sums, .. } = args.tiles.cube;
    let rings = [q, k, v, weights, left, right, sums];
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
        let sums = core.acquire(buffers.sums, rows, count);
        buffers.multiply(core, sums, [q, k], false);
        core.release(k);
        buffers.drain(core, scores.block(0, start, rows, count), sums);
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
        add_up(core, args, step, [args.sums, args.weights], Some(taint.finite));
        for (counts, marks) in taint.counts.into_iter().zip(taint.marks) {
            add_up(core, args, step, [counts, taint.seen], Some(marks));
        }
    } else {
        add_up(core, args, step, [args.sums, args.weights], None);
    }
    core.signal(Pipe::Fixpipe, Peers::Partners, SUMS_READY);
}

/// `to = weights × values`, in the step's slots of those rings. With no ring of values, they are v's.
fn add_up(
    core: &mut Core,
    args: &Args,
    step: Step,
    [to, weights]: [Global; 2],
    values: Option<Global>,
) {
    let (buffers, rows, width) = (&args.tiles.cube, step.task.rows(), args.problem.width);
    let (sums, weights) =
        (core.acquire(buffers.sums, rows, width), step.slot_in(core, weights, step.keys));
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
        buffers.multiply(core, sums, [weights, v], start > 0);
        core.release(weights);
        core.release(v);
    }
    buffers.drain(core, step.slot_in(core, to, width), sums);
}

/// The parts of a step's keys that L1 stages, each as its start and its count.
fn chunks(args: &Args, step: Step) -> impl Iterator<Item = (usize, usize)> {
    let side = args.tiles.side;
    (0..step.keys).step_by(side).map(move |start| (start, side.min(step.keys - start)))
}

/// A chunk's keys among those of the sequence.
fn tokens(step: Step, start: usize, count: usize) -> Range<usize> {
    step.first_key + start..step.first_key + start + count
}

/// Has `fill` write a ring's next slot, and makes the consumer wait for it.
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
