//! What each instruction asks of its pipe.

use std::collections::VecDeque;

use catlass_base::space::BLOCK;
use catlass_base::{FRACTAL, Pipe, Soc, Space};

use super::memory::{Transfer, request_cycles};
use crate::sim::isa::{Math, Op, PIPES, Peers, Source, UnitFlag};
use crate::sim::view::{Global, Local};
use crate::sim::window::Window;

#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Set(u16),
    Wait(u16),
    Drain,
    Signal(Peers, u8),
    Await(u8),
    /// Holds the pipe for some cycles.
    Busy(f32),
    /// Holds the pipe for as long as shared memory says.
    Transfer,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub work: Work,
    pub pipe: Pipe,
    pub unit: UnitFlag,
}

/// What the instruction moves through shared memory goes to its pipe's `transfers`.
#[inline(always)]
pub(super) fn task(op: &Op, soc: &Soc, transfers: &mut [VecDeque<Transfer>; PIPES]) -> Task {
    let of_flag = |work, pipe| Task { work, pipe, unit: UnitFlag::Off };
    match op {
        Op::Set(flag) => of_flag(Work::Set(flag.index() as u16), flag.from),
        Op::Wait(flag) => of_flag(Work::Wait(flag.index() as u16), flag.to),
        _ => {
            let (pipe, unit) = (op.pipe(), op.unit_flag().map_or(UnitFlag::Off, |(_, unit)| unit));
            Task { work: work(op, soc, &mut transfers[pipe as usize]), pipe, unit }
        }
    }
}

fn work(op: &Op, soc: &Soc, transfers: &mut VecDeque<Transfer>) -> Work {
    let timing = soc.timing();
    let mut transfer = |global: &Global, writes, bytes_per_cycle: f64| {
        let footprint = global.footprint();
        // A strip of fractals is one long run, as good as contiguous.
        let strided = !footprint.is_contiguous() && !global.order.is_blocked();
        let port_cycles = footprint.bytes() as f64 / bytes_per_cycle
            + request_cycles(footprint, strided, writes, timing);
        transfers.push_back(Transfer {
            buffer: global.buffer,
            footprint,
            writes,
            strided,
            port_cycles,
        });
        Work::Transfer
    };
    let busy = |cycles: f64| Work::Busy(cycles as f32);
    let bytes = |local: &Local| local.footprint().bytes() as f64;
    match op {
        Op::Set(_) | Op::Wait(_) | Op::Barrier(_) => Work::Drain,
        Op::Await { id, .. } => Work::Await(*id),
        Op::Signal { peers, id, .. } => Work::Signal(*peers, *id),
        Op::CopyIn { from, .. } => transfer(from, false, timing.load_bytes_per_cycle),
        Op::CopyOut { to, .. } => transfer(to, true, timing.store_bytes_per_cycle),
        Op::Fixpipe { to, .. } => transfer(to, true, timing.fixpipe_bytes_per_cycle),
        Op::Clear { to } => busy(bytes(to) / timing.load_bytes_per_cycle),
        Op::Load { to, .. } => {
            let bytes_per_cycle = match to.space {
                Space::L0a => timing.l0a_bytes_per_cycle,
                Space::L0b => timing.l0b_bytes_per_cycle,
                _ => timing.bias_bytes_per_cycle,
            };
            busy(bytes(to) / bytes_per_cycle + timing.mte1_overhead_cycles)
        }
        Op::LoadPatches { to, window, .. } => busy(
            bytes(to) / timing.l0a_bytes_per_cycle * patch_slowdown(window)
                + timing.mte1_overhead_cycles,
        ),
        Op::Send { from, .. } | Op::Unload { from, .. } => {
            busy(bytes(from) / timing.l0c_bytes_per_cycle)
        }
        Op::Mmad { to, a, .. } => {
            let depth = (a.strips() * a.dtype.per_block()) as f64;
            let per_cycle = soc.cube_k_per_cycle(a.dtype).unwrap_or(FRACTAL) as f64;
            busy(to.fractals() as f64 * depth / per_cycle + timing.mmad_overhead_cycles)
        }
        Op::Vector { math, to, x, y, .. } => busy(vector_cycles(*math, to, [x, y], soc)),
    }
}

/// The vendor's rule: it grows with the stride, and with the output rows that one fractal spans.
fn patch_slowdown(window: &Window) -> f64 {
    const WORST: usize = 16;
    let (stride, rows) = (window.stride_x(), FRACTAL.div_ceil(window.output_width()));
    let halves =
        if stride.is_power_of_two() { 2 * stride + if rows > 1 { rows } else { 0 } } else { WORST };
    halves.min(WORST) as f64 / 2.0
}

fn vector_cycles(math: Math, to: &Local, sources: [&Source; 2], soc: &Soc) -> f64 {
    /// Documented for a whole repeat. A comparison is one instruction for a mask, and one to select.
    const REDUCTION_CYCLES: f64 = 7.0;
    const COMPARISON_CYCLES: f64 = 2.0;

    let timing = soc.timing();
    if let (Math::RowSum | Math::RowMax, Source::Matrix(x)) = (math, sources[0]) {
        let repeats = (x.dtype.bytes(x.cols()) as f64 / timing.vector_bytes_per_cycle).ceil();
        return x.rows() as f64 * repeats * REDUCTION_CYCLES * timing.vector_slowdown;
    }
    let (mut widest, mut dense, mut spread_rows) =
        (to.dtype.bytes(1), to.footprint().is_contiguous(), 0);
    for source in sources {
        if let Source::Matrix(source) = source {
            widest = widest.max(source.dtype.bytes(1));
            dense &= (source.rows, source.cols) == (to.rows, to.cols)
                && source.footprint().is_contiguous();
            // A column is first spread to a block per row, eight rows to a cycle.
            spread_rows +=
                if source.cols == 1 && to.cols > 1 { source.rows().div_ceil(8) } else { 0 };
        }
    }

    // One repeat covers a register's worth of one row, or of the whole matrix if it has no gaps. Rows of
    // one block each are as good, since a repeat takes its blocks at any stride.
    let lanes = timing.vector_bytes_per_cycle / widest as f64;
    let [rows, cols] = match to.cols() {
        cols if dense => [1, to.rows() * cols],
        cols if cols * widest <= BLOCK => [1, to.rows() * BLOCK / widest],
        cols => [to.rows(), cols],
    };
    let repeats = rows as f64 * (cols as f64 / lanes).ceil();
    let per_repeat = match math {
        Math::Exp | Math::Ln | Math::Sqrt | Math::Div | Math::Transpose => {
            (lanes / timing.vector_slow_lanes).max(1.0)
        }
        Math::Equal | Math::Greater | Math::Keep => COMPARISON_CYCLES,
        _ => 1.0,
    };
    (repeats * per_repeat + spread_rows as f64) * timing.vector_slowdown
}
