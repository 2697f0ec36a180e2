//! The rule for when the `pad` prologue copies an operand, and to which pitch.

use catlass_base::soc::Timing;
use catlass_base::space::{BEAT_BYTES, SECTOR_BYTES};
use catlass_base::{DType, LINE_BYTES};

use crate::kernel::MAX_PITCH;

/// The contiguous lines of a matrix in global memory.
pub(super) struct Lines {
    pub dtype: DType,
    pub count: usize,
    /// In elements.
    pub length: usize,
    pub pitch: usize,
    /// The first line's offset, in bytes.
    pub start: usize,
}

impl Lines {
    /// The pitch of a copy that would load faster, or `None` if these lines already load fast.
    pub fn faster_pitch(&self, timing: &Timing) -> Option<usize> {
        let Self { dtype, count, length, pitch, start } = *self;
        // Milder aliasing costs less than the copy does.
        let aliases = |pitch| {
            let cycles = timing.aliasing_cycles(dtype.bytes(pitch));
            cycles > 0.0 && cycles >= timing.aliased_row_cycles
        };
        let bytes = dtype.bytes(pitch);
        let is_off = |unit: usize| bytes > unit && !(start | bytes).is_multiple_of(unit);
        let is_slow =
            is_off(SECTOR_BYTES) || is_off(BEAT_BYTES) || aliases(pitch) || pitch > MAX_PITCH;

        let line = LINE_BYTES * 8 / dtype.bits();
        let whole_lines = length.checked_next_multiple_of(line)?;
        let padded = whole_lines + if aliases(whole_lines) { line } else { 0 };
        (is_slow && count > 1 && length > 0 && padded <= MAX_PITCH).then_some(padded)
    }
}
