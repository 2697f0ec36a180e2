//! A vector core's program. For its share of each step's rows, it computes the online softmax and
//! later accumulates the output.

use std::ops::Range;

use catlass_ops_base::{Fold, Ports, Ub};
use catlass_runtime::DType;
use catlass_runtime::kernel::{Core, FRACTAL, Global, Local, Peers, Pipe, Slots};

use super::Args;
use super::steps::{self, PRODUCT_READY, SCORES_READY, STAGES, Step, WEIGHTS_READY, follow_loads};
use super::tainted::Taint;
use super::tiling::Problem;

/// A part of a row in UB starts on a multiple of this many elements.
const UNIT: usize = DType::F32.per_block();

#[derive(Clone, Copy)]
pub(super) struct Buffers {
    pub ports: Ports,
    /// A piece of scores, and scratch.
    values: Slots,
    /// The output accumulator: the weighted sum of values so far.
    accumulator: Slots,
    /// Three columns: each row's running maximum score, its running sum of weights, and scratch.
    running: Slots,
    /// For each step in flight: the factor that rescales the accumulator, and the final sum of
    /// weights.
    corrections: Slots,
    totals: Slots,
    /// The elements of a slot of `ports`.
    piece: usize,
    pub bytes: usize,
}

impl Buffers {
    /// Allocates buffers for `rows` rows, processed `piece_rows` at a time.
    pub fn new(problem: Problem, rows: usize, [piece_rows, keys]: [usize; 2]) -> Self {
        let cols = keys.max(problem.width).next_multiple_of(FRACTAL);
        let widest = if problem.output.bits() > problem.dtype.bits() {
            problem.output
        } else {
            problem.dtype
        };
        let (mut ub, piece) = (Ub::default(), [piece_rows, cols]);
        Self {
            ports: Ports::new(ub.slots(DType::F32, piece, 1), ub.slots(widest, piece, 2)),
            values: ub.slots(DType::F32, piece, 2),
            accumulator: ub.slots(DType::F32, [rows, problem.width], 1),
            running: ub.slots(DType::F32, [rows, 1], 3),
            corrections: ub.slots(DType::F32, [rows, 1], STAGES),
            totals: ub.slots(DType::F32, [rows, 1], STAGES),
            piece: piece_rows * cols,
            bytes: ub.used(),
        }
    }

    /// The most rows of `cols` elements in a piece.
    pub fn height(&self, cols: usize) -> usize {
        self.piece / cols.max(1).next_multiple_of(FRACTAL)
    }

    /// Two matrices of this size: one for a piece, and one for scratch.
    pub fn registers(&self, rows: usize, cols: usize) -> [Local; 2] {
        [0, 1].map(|index| self.values.slot(index, rows, cols))
    }
}

/// This core's range when `rows` rows are split across the block's vector cores.
pub(super) fn share(core: &Core, rows: usize) -> Range<usize> {
    let each = rows.div_ceil(core.lanes());
    rows.min(core.lane() * each)..rows.min((core.lane() + 1) * each)
}

/// Some rows of this core's share of a task.
struct Piece {
    /// The piece's rows, numbered within the task.
    rows: Range<usize>,
    share: Range<usize>,
}

impl Piece {
    /// The pieces that cover this core's share, for rows of `cols` elements.
    fn all(
        core: &Core,
        args: &Args,
        step: Step,
        cols: usize,
    ) -> impl Iterator<Item = Self> + use<> {
        let (share, height) = (share(core, step.task.rows()), args.tiles.vector.height(cols));
        let starts = share.clone().step_by(height);
        starts.map(move |start| Self {
            rows: start..share.end.min(start + height),
            share: share.clone(),
        })
    }

    /// This piece's rows of a UB matrix that holds the core's whole share.
    fn own(&self, slots: Slots, index: usize, cols: usize) -> Local {
        let share = slots.slot(index, self.share.len(), cols);
        share.block(self.rows.start - self.share.start, 0, self.rows.len(), cols)
    }

    /// This piece's rows of a global matrix that holds the whole task.
    fn of(&self, task: Global) -> Global {
        task.block(self.rows.start, 0, self.rows.len(), task.cols())
    }
}

pub(super) fn run(core: &mut Core, args: &Args) {
    args.tiles.vector.ports.around(core, |core| steps::for_each(core, args, weigh, accumulate));
}

fn weigh(core: &mut Core, args: &Args, step: Step) {
    let [scores, weights] =
        [args.scores, args.weights].map(|ring| step.slot_in(core, ring, step.keys));
    let (ports, mut is_idle) = (args.tiles.vector.ports, true);
    let taint = Taint::of(core, args, step);
    core.await_signal(Pipe::Mte2, SCORES_READY);
    for piece in Piece::all(core, args, step, step.keys).filter(|_| step.keys > 0) {
        let [x, scratch] = args.tiles.vector.registers(piece.rows.len(), step.keys);
        let scores = ports.fetch(core, piece.of(scores));
        scale(core, args.problem, [x, scores, scratch]);
        core.release(scores);
        add_mask(core, args, step, &piece, [x, scratch]);
        hide_future(core, step, &piece, [x, scratch]);
        if let Some(taint) = taint {
            core.fill(scratch, f32::NEG_INFINITY);
            core.greater(scratch, x, scratch);
            ports.store(core, piece.of(step.slot_in(core, taint.seen, step.keys)), scratch);
        }
        exponentiate(core, &args.tiles.vector, step, &piece, [x, scratch]);
        ports.store(core, piece.of(weights), x);
        is_idle = false;
    }
    if let Some(taint) = taint {
        taint.split_values(core, args, step);
    }
    if is_idle {
        follow_loads(core, Pipe::Mte3);
    }
    core.signal(Pipe::Mte3, Peers::Partners, WEIGHTS_READY);
}

fn scale(
    core: &mut Core,
    Problem { scale, softcap, .. }: Problem,
    [x, scores, scratch]: [Local; 3],
) {
    let Some(cap) = softcap else { return core.mul_scalar(x, scores, scale) };
    core.mul_scalar(x, scores, scale / cap);
    core.tanh(x, x, scratch, scores);
    core.mul_scalar(x, x, cap);
}

fn add_mask(core: &mut Core, args: &Args, step: Step, piece: &Piece, [x, scratch]: [Local; 2]) {
    let Some(mask) = args.mask else { return };
    let ports = args.tiles.vector.ports;
    for run in step.task.runs(piece.rows.clone()) {
        let [row, rows] = if mask.rows() == 1 { [0, 1] } else { [run.query, run.count] };
        let from = core.matrix(mask, run.head).block(row, step.first_key, rows, step.keys);
        ports.load(core, scratch.block(run.row, 0, run.count, step.keys), from);
    }
    if mask.dtype() != DType::I8 {
        // Adding -inf does not hide a score of +inf or NaN, so also apply the mask as booleans.
        let hidden = piece.own(args.tiles.vector.running, 2, 1);
        core.add(x, x, scratch);
        core.fill(hidden, f32::NEG_INFINITY);
        core.equal(scratch, scratch, hidden);
        core.add_scalar(scratch, scratch, -1.0);
    }
    core.mask(x, scratch, f32::NEG_INFINITY);
}

fn hide_future(core: &mut Core, step: Step, piece: &Piece, [x, scratch]: [Local; 2]) {
    let sees = |row| step.task.sees(row).saturating_sub(step.first_key).min(step.keys);
    let least = piece.rows.clone().map(sees).min().unwrap_or(step.keys);
    if least == step.keys {
        return;
    }
    // A vector operand must start on an aligned element but may have any length, so fill the
    // visible prefix of each row instead of the hidden suffix.
    let start = least / UNIT * UNIT;
    let [x, mask] = [x, scratch].map(|it| it.block(0, start, it.rows(), step.keys - start));
    core.fill(mask, 0.0);
    for (index, row) in piece.rows.clone().enumerate() {
        core.fill(mask.block(index, 0, 1, sees(row) - start), 1.0);
    }
    core.mask(x, mask, f32::NEG_INFINITY);
}

/// One step of the online softmax: turns scores into weights relative to the running maximum, and
/// computes the factor that rescales the earlier steps' results.
fn exponentiate(
    core: &mut Core,
    buffers: &Buffers,
    step: Step,
    piece: &Piece,
    [x, scratch]: [Local; 2],
) {
    let [greatest, total, new] = [0, 1, 2].map(|index| piece.own(buffers.running, index, 1));
    let correction = piece.own(buffers.corrections, step.slot, 1);
    if step.is_first() {
        // Start from a finite maximum, so that a row with no visible key yet gets weights of 0, not
        // NaN.
        core.fill(greatest, f32::MIN);
        core.fill(total, 0.0);
    }
    Fold::Max.rows(core, new, x, scratch);
    core.max(new, new, greatest);
    core.sub(correction, greatest, new);
    core.exp(correction, correction);
    core.cast(greatest, new);

    core.sub(x, x, greatest);
    core.exp(x, x);
    Fold::Sum.rows(core, new, x, scratch);
    core.mul(total, total, correction);
    core.add(total, total, new);
    if step.is_last {
        core.max_scalar(piece.own(buffers.totals, step.slot, 1), total, f32::MIN_POSITIVE);
    }
}

fn accumulate(core: &mut Core, args: &Args, step: Step) {
    let (buffers, width) = (&args.tiles.vector, args.problem.width);
    let taint = Taint::of(core, args, step);
    core.await_signal(Pipe::Mte2, PRODUCT_READY);
    for piece in Piece::all(core, args, step, width) {
        let (accumulator, new) = (
            piece.own(buffers.accumulator, 0, width),
            piece.of(step.slot_in(core, args.accumulator, width)),
        );
        if step.keys == 0 {
            core.fill(accumulator, 0.0);
        } else if step.is_first() {
            buffers.ports.load(core, accumulator, new);
        } else {
            let new = buffers.ports.fetch(core, new);
            core.mul(accumulator, accumulator, piece.own(buffers.corrections, step.slot, 1));
            core.add(accumulator, accumulator, new);
            core.release(new);
        }
        if let Some(taint) = taint {
            taint.restore(core, args, step, piece.rows.start, accumulator);
        }
        if step.is_last {
            finish(core, args, step, &piece, accumulator);
        }
    }
}

fn finish(core: &mut Core, args: &Args, step: Step, piece: &Piece, accumulator: Local) {
    let (buffers, width) = (&args.tiles.vector, accumulator.cols());
    if step.keys > 0 {
        core.div(accumulator, accumulator, piece.own(buffers.totals, step.slot, 1));
    }
    for run in step.task.runs(piece.rows.clone()) {
        let to = core.matrix(args.y, run.head).block(run.query, 0, run.count, width);
        buffers.ports.store(core, to, accumulator.block(run.row, 0, run.count, width));
    }
}
