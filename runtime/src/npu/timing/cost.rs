//! What each instruction asks of its pipe.

use super::memory::Transfer;
use crate::npu::isa::{Math, Op, Peers, Source, UnitFlag};
use crate::npu::soc::Soc;
use crate::npu::space::{FRACTAL, Space};
use crate::npu::view::{Global, Local};

#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Set(u16),
    Wait(u16),
    Drain,
    Signal(Peers, u8),
    /// Holds the pipe for some cycles.
    Busy(f64),
    /// Holds the pipe for as long as shared memory says.
    Transfer(Transfer),
}

/// `op` is neither a cross-core wait nor a barrier on all pipes: those belong to the scalar unit.
#[inline]
pub(super) fn work(op: &Op, soc: &Soc) -> Work {
    let timing = &soc.0.timing;
    let transfer = |global: &Global, writes, bytes_per_cycle: f64| {
        let footprint = global.footprint();
        let port_cycles = footprint.bytes() as f64 / bytes_per_cycle;
        Work::Transfer(Transfer { buffer: global.buffer, footprint, writes, port_cycles })
    };
    let bytes = |local: &Local| local.footprint().bytes() as f64;
    match op {
        Op::Set(flag) => Work::Set(flag.index() as u16),
        Op::Wait(flag) => Work::Wait(flag.index() as u16),
        Op::Barrier(_) | Op::Await { .. } => Work::Drain,
        Op::Signal { peers, id, .. } => Work::Signal(*peers, *id),
        Op::CopyIn { from, .. } => transfer(from, false, timing.load_bytes_per_cycle),
        Op::CopyOut { to, .. } => transfer(to, true, timing.store_bytes_per_cycle),
        Op::Fixpipe { to, .. } => transfer(to, true, timing.fixpipe_bytes_per_cycle),
        Op::Clear { to } => Work::Busy(bytes(to) / timing.load_bytes_per_cycle),
        Op::Load { to, .. } => {
            let bytes_per_cycle = match to.space {
                Space::L0a => timing.l0a_bytes_per_cycle,
                Space::L0b => timing.l0b_bytes_per_cycle,
                _ => timing.bias_bytes_per_cycle,
            };
            Work::Busy(bytes(to) / bytes_per_cycle + timing.mte1_overhead_cycles)
        }
        Op::Mmad { to, a, .. } => {
            let depth = (a.strips() * a.dtype.per_block()) as f64;
            let per_cycle = soc.cube_k_per_cycle(a.dtype).unwrap_or(FRACTAL) as f64;
            Work::Busy(to.fractals() as f64 * depth / per_cycle + timing.mmad_overhead_cycles)
        }
        Op::Vector { math, to, x, y } => Work::Busy(vector_cycles(*math, to, [x, y], soc)),
    }
}

/// Whether the instruction hands L0C over by the unit flag.
pub(super) fn passes_unit_flag(op: &Op) -> bool {
    matches!(op.unit_flag(), Some((_, UnitFlag::Pass)))
}

fn vector_cycles(math: Math, to: &Local, sources: [&Source; 2], soc: &Soc) -> f64 {
    let timing = &soc.0.timing;
    let (mut widest, mut dense, mut spread_rows) =
        (to.dtype.bytes(1), to.footprint().is_contiguous(), 0);
    for source in sources {
        if let Source::Matrix(source) = source {
            widest = widest.max(source.dtype.bytes(1));
            dense &= (source.rows, source.cols) == (to.rows, to.cols)
                && source.footprint().is_contiguous();
            // A column is first spread to a block per row, eight rows to a cycle.
            spread_rows += if source.cols < to.cols { source.rows().div_ceil(8) } else { 0 };
        }
    }

    // One repeat covers a register's worth of one row, or of the whole matrix if it has no gaps.
    let lanes = timing.vector_bytes_per_cycle / widest as f64;
    let [rows, cols] = if dense { [1, to.rows() * to.cols()] } else { [to.rows(), to.cols()] };
    let repeats = rows as f64 * (cols as f64 / lanes).ceil();
    let slow = matches!(math, Math::Exp | Math::Sqrt | Math::Div);
    let per_repeat = if slow { (lanes / timing.vector_slow_lanes).max(1.0) } else { 1.0 };
    (repeats * per_repeat + spread_rows as f64) * timing.vector_slowdown
}
