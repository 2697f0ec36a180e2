//! What the rows of a copy cost a core's port, by their length, alignment and pitch.

use catlass_base::LINE_BYTES;
use catlass_base::soc::Timing;
use catlass_base::space::{BEAT_BYTES, BLOCK, SECTOR_BYTES};

use crate::sim::footprint::Footprint;

/// The sum over some rows of what each has, given its place within a line of the cache.
fn sum_over(rows: Footprint, of_place: impl Fn(usize) -> usize) -> f64 {
    let Footprint { start, count, pitch, .. } = rows;
    // The places repeat, and one period stands for all.
    let period = (LINE_BYTES >> pitch.trailing_zeros().min(LINE_BYTES.ilog2())).min(count);
    let sum: usize = (0..period).map(|row| of_place((start + row * pitch) % LINE_BYTES)).sum();
    (sum * count) as f64 / period as f64
}

/// The lines of the rows that start off a multiple of `unit` bytes.
fn misaligned_lines(rows: Footprint, unit: usize) -> f64 {
    sum_over(rows, |place| usize::from(!place.is_multiple_of(unit)))
        * rows.run.div_ceil(LINE_BYTES) as f64
}

/// What rows that lie apart cost beyond their bytes. Each line that a row touches is a request, and the port's rate
/// only covers those that fill their line.
pub(super) fn gap_cycles(rows: Footprint, timing: &Timing) -> f64 {
    let requests = sum_over(rows, |place| (place + rows.run).div_ceil(LINE_BYTES));
    let filled = rows.bytes() as f64 / LINE_BYTES as f64;
    (requests - filled) * timing.request_cycles
        + filled * timing.aliasing_cycles(rows.pitch)
        + rows.count as f64 * timing.row_cycles
}

/// Whether `Nd2Nz` takes contiguous rows of this length a beat at a time.
pub(super) fn is_packed(run: usize) -> bool {
    run.is_multiple_of(BEAT_BYTES) || [BEAT_BYTES / 2, BEAT_BYTES / 4].contains(&run)
}

/// What `Nd2Nz` loses on rows that stall it: those that span a beat more than their length needs, and contiguous ones
/// that it cannot pack, each of which waits for the line of the last.
pub(super) fn stall_cycles(rows: Footprint, timing: &Timing) -> f64 {
    let run = rows.run;
    let spans_more =
        |place: usize| (place % BEAT_BYTES + run).div_ceil(BEAT_BYTES) > run.div_ceil(BEAT_BYTES);
    let all_wait = rows.is_contiguous() && !is_packed(run);
    sum_over(rows, |place| usize::from(all_wait || spans_more(place))) * timing.stalled_row_cycles
}

/// What any other read loses by shifting rows that start off a sector.
pub(super) fn shift_cycles(rows: Footprint, timing: &Timing) -> f64 {
    misaligned_lines(rows, SECTOR_BYTES) * timing.misaligned_load_cycles
}

/// What a store loses on rows that start inside a block.
pub(super) fn misaligned_store_cycles(rows: Footprint, timing: &Timing) -> f64 {
    misaligned_lines(rows, BLOCK) * timing.misaligned_store_cycles
}
