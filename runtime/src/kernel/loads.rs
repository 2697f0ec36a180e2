//! The loads from L1 to L0A, L0B and the bias table.

use catlass_base::HazardKind::{IllegalField, OutOfBounds};
use catlass_base::isa::Form;
use catlass_base::soc::square_side;
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{FRACTAL, Layout, Pipe, Space};

use super::core::require;
use super::{Core, Local};
use crate::sim::isa::{
    Accumulate, Address, DataCopy, FRACTAL_BYTES, Load3d, LoadData, LoadDataV2,
    LoadDataWithTranspose, Memory, Mnemonic, Number, Run, Sweep,
};
use crate::sim::view::saturate;

/// The most repeats or steps in one load, rounded down to whole squares of any type.
const MOST: usize = 252;

/// One direction through a matrix: its fractals or squares, and the bytes from one to the next in
/// the target and in the source.
#[derive(Clone, Copy)]
struct Walk {
    count: usize,
    to: usize,
    from: usize,
}

impl Walk {
    fn run(self) -> Run {
        Run { count: saturate(self.count), to: self.to, from: self.from }
    }

    /// Pieces that fit a load's repeats: their counts, and how far they lie into the target and the source.
    #[inline(always)]
    fn pieces(self) -> impl Iterator<Item = (u32, usize, usize)> {
        let piece = move |first: usize| {
            (MOST.min(self.count - first) as u32, first * self.to, first * self.from)
        };
        (0..self.count).step_by(MOST).map(piece)
    }
}

#[inline(always)]
fn in_fractals(bytes: usize) -> u32 {
    (bytes / FRACTAL_BYTES) as u32
}

/// Loads.
impl Core<'_> {
    /// MTE1: L1 to L0A or L0B, transposing fractals where the layouts ask for it; or one row to
    /// the bias table, which may widen f16.
    ///
    /// A load transposes whole squares: 64 × 64 of i4, 32 × 32 of 8-bit types, or else 16 × 16. The
    /// target's slot needs room for them. The bias table is written in units of 64 bytes of the source.
    #[track_caller]
    pub fn load(&mut self, to: Local, from: Local) {
        self.begin("load");
        let has_elements = self.admit(from) & self.admit(to);
        let is_target = matches!(to.space, Space::L0a | Space::L0b | Space::BiasTable);
        self.require_path(
            from.space == Space::L1 && is_target,
            Memory::of(from.space),
            Memory::of(to.space),
        );
        self.require_shape(to, from.rows, from.cols);
        if to.space == Space::BiasTable {
            return self.load_bias(to, from);
        }
        self.require_operand(to, from);
        let is_fractal = matches!(from.layout, Layout::Zn | Layout::Nz);
        require!(self, is_fractal, IllegalField, "a load reads zN or nZ, not {}", from.layout);
        if has_elements {
            self.load_fractals(to, from);
        }
    }

    /// Checks the target of a load to L0, and forgets what it held.
    #[inline(always)]
    pub(super) fn require_operand(&mut self, to: Local, from: Local) {
        self.require_type(to.dtype, from.dtype);
        let layout = self.soc().operand_layout(to.space);
        require!(
            self,
            to.layout == layout,
            IllegalField,
            "{} holds {layout}, not {}",
            to.space,
            to.layout
        );
        self.state.aligned_depths.forget(to);
    }

    #[inline(always)]
    pub(super) fn load_fractals(&mut self, to: Local, from: Local) {
        let transposes = (from.layout == Layout::Nz) != (to.layout == Layout::Nz);
        let path = Form::Path(Memory::L1, Memory::of(to.space));
        let has_v2 = self.soc().has(Mnemonic::LoadDataV2, path) && to.layout != Layout::Zz;
        if transposes && to.dtype.bits() != 16 {
            self.load_squares(to, from, has_v2);
        } else if has_v2 {
            self.load_rectangle(to, from, transposes);
        } else {
            self.load_2d(to, from, transposes);
        }
    }

    /// Repeats along the longer side of the matrix, in a loop along the other.
    #[inline(always)]
    fn load_2d(&mut self, to: Local, from: Local, if_transpose: bool) {
        let ([to_band, to_strip], [mut from_band, mut from_strip]) =
            (to.fractal_steps(), from.fractal_steps());
        if if_transpose {
            (from_band, from_strip) = (from_strip, from_band);
        }
        let bands = Walk {
            count: to.lines_and_length()[0].div_ceil(FRACTAL),
            to: to_band,
            from: from_band,
        };
        let strips = Walk { count: to.strips(), to: to_strip, from: from_strip };
        let (repeats, outer) =
            if bands.count > strips.count { (bands, strips) } else { (strips, bands) };
        for (repeat_times, into_target, into_source) in repeats.pieces() {
            self.emit(LoadData {
                to: to.address().plus(into_target),
                from: Address::new(Memory::L1, from.offset as usize + into_source),
                number: Number::of(to.dtype),
                start_index: 0,
                repeat_times,
                src_stride: in_fractals(repeats.from),
                dst_gap: in_fractals(repeats.to) - 1,
                if_transpose,
                descends: false,
                run: outer.run(),
            });
        }
    }

    /// One `LoadDataV2`, unless a side is too long for it. A transposition is of whole squares.
    fn load_rectangle(&mut self, to: Local, from: Local, if_transpose: bool) {
        let (to_strip, from_strip, width) =
            (to.pitch as usize, from.pitch as usize, to.dtype.per_block());
        let side = if if_transpose { square_side(to.dtype.bits()) } else { 1 };
        let [lines, length] = from.lines_and_length().map(|size| round_up(size, side));
        let [down, across] = match if_transpose {
            true => [FRACTAL * to_strip / width, width * BLOCK],
            false => [FRACTAL_BYTES, to_strip],
        };
        let bands = Walk { count: lines.div_ceil(FRACTAL), to: down, from: FRACTAL_BYTES };
        let strips = Walk { count: length.div_ceil(width), to: across, from: from_strip };
        for (m_step, down_target, down_source) in bands.pieces() {
            for (k_step, into_target, into_source) in strips.pieces() {
                self.emit(LoadDataV2 {
                    to: to.address().plus(down_target + into_target),
                    from: from.address().plus(down_source + into_source),
                    number: Number::of(to.dtype),
                    m_start_position: 0,
                    k_start_position: 0,
                    m_step,
                    k_step,
                    src_stride: in_fractals(from_strip),
                    dst_stride: in_fractals(to_strip),
                    if_transpose,
                });
            }
        }
    }

    /// Transposes a type whose squares are not its fractals.
    #[inline(never)]
    fn load_squares(&mut self, to: Local, from: Local, has_v2: bool) {
        let (soc, dtype, side) = (self.soc(), to.dtype, square_side(to.dtype.bits()));
        let transposes = soc.transposes_into(to.space, dtype);
        require!(
            self,
            transposes,
            IllegalField,
            "no load of {} transposes {dtype} into {}",
            soc.name(),
            to.space
        );
        let [rows, cols] = [to.rows(), to.cols()].map(|size| round_up(size, side));
        let (needed, own) =
            (dtype.bytes(rows * cols), to.layout.bytes(to.space, dtype, to.rows(), to.cols()));
        let room = if to.is_part { own } else { (to.room - to.offset) as usize };
        if needed > room {
            let message = format!(
                "{dtype} is transposed in squares of {side}, so the load needs room for {rows}×{cols}: \
                 {needed} bytes, and there are {room}"
            );
            self.refuse_at(OutOfBounds, message, to);
        }
        if dtype.bits() < 16 {
            self.load_narrow_squares(to, from, has_v2);
        } else if has_v2 && from.lines_and_length().iter().all(|size| size.is_multiple_of(FRACTAL))
        {
            self.load_rectangle(to, from, true);
        } else {
            self.load_words(to, from);
        }
    }

    /// A square is several bands of the target. Where the last squares have more bands than the
    /// matrix, their surplus lands on the next strip, so they go first and the others overwrite it.
    fn load_narrow_squares(&mut self, to: Local, from: Local, has_v2: bool) {
        let ([lines, length], side) = (from.lines_and_length(), square_side(to.dtype.bits()));
        let part = |matrix: Local, [first_line, first]: [usize; 2], [lines, length]: [usize; 2]| {
            match from.layout {
                Layout::Nz => matrix.block(first, first_line, length, lines),
                _ => matrix.block(first_line, first, lines, length),
            }
        };
        let load =
            |core: &mut Self, start, size| match (part(to, start, size), part(from, start, size)) {
                (to, from) if has_v2 => core.load_rectangle(to, from, true),
                (to, from) => core.load_with_transpose(to, from),
            };
        if round_up(length, FRACTAL).is_multiple_of(side) || to.layout == Layout::Zz {
            return load(self, [0, 0], [lines, length]);
        }
        let whole = length / side * side;
        let together = if whole > 0 { lines } else { side };
        for first in (0..lines).step_by(together) {
            load(self, [first, whole], [together.min(lines - first), length - whole]);
            self.emit_barrier(Pipe::Mte1);
        }
        if whole > 0 {
            load(self, [0, 0], [lines, whole]);
        }
    }

    /// Repeats down each strip of the source, where squares follow each other.
    fn load_with_transpose(&mut self, to: Local, from: Local) {
        let (side, [to_band, to_strip]) = (square_side(to.dtype.bits()), to.fractal_steps());
        let down = Walk { count: to.strips(), to: to_strip, from: side * BLOCK };
        let across =
            Walk { count: from.strips(), to: side / FRACTAL * to_band, from: from.pitch as usize };
        for (repeat_times, into_target, into_source) in down.pieces() {
            self.emit(LoadDataWithTranspose {
                to: to.address().plus(into_target),
                from: from.address().plus(into_source),
                number: Number::of(to.dtype),
                start_index: 0,
                repeat_times,
                src_stride: 1,
                dst_gap: in_fractals(to_strip) - 1,
                dst_frac_gap: in_fractals(to_band) - 1,
                descends: false,
                run: across.run(),
            });
        }
    }

    /// The two halves of a 32-bit square are in different strips, and only the 3-D load joins them.
    fn load_words(&mut self, to: Local, from: Local) {
        let is_dense = to.pitch as usize == to.dense_pitch();
        require!(
            self,
            is_dense,
            IllegalField,
            "a load transposes {} only into a dense matrix",
            to.dtype
        );
        let [lines, length] = from.lines_and_length();
        let channels = saturate(round_up(length, to.dtype.per_block()));
        self.emit(Load3d {
            to: to.address(),
            from: from.address(),
            number: Number::of(to.dtype),
            down: Sweep::plain(1),
            across: Sweep::plain(from.pitch / BLOCK as u32),
            channel_size: channels,
            m_start: 0,
            k_start: 0,
            m_extension: saturate(lines),
            k_extension: channels,
            en_transpose: to.space == Space::L0a,
            pad_value: 0,
            count: 1,
            step: 0,
        });
        if to.layout == Layout::Zz && !to.strips().is_multiple_of(2) {
            self.state.aligned_depths.remember(to);
        }
    }

    #[inline(never)]
    fn load_bias(&mut self, to: Local, from: Local) {
        const UNIT: usize = Memory::BiasTable.alignment();
        let is_row = (from.layout, to.layout, to.rows) == (Layout::Rows, Layout::Rows, 1);
        require!(self, is_row, IllegalField, "the bias table takes one plain row");
        let takes =
            to.dtype == to.dtype.accumulator() && self.soc().takes_bias(from.dtype, to.dtype);
        require!(
            self,
            takes,
            IllegalField,
            "the bias table cannot take {} as {}",
            from.dtype,
            to.dtype
        );
        let copy = DataCopy {
            to: to.address(),
            from: from.address(),
            block_count: 1,
            block_len: saturate(from.dtype.bytes(from.cols()).div_ceil(UNIT)),
            src_gap: 0,
            dst_gap: 0,
            widens: (from.dtype.bits() == 16).then_some(from.dtype),
            atomic: Accumulate::OFF,
            run: Run::ONCE,
        };
        let (needed, room) =
            (copy.widened(copy.block_len as usize * UNIT), (to.room - to.offset) as usize);
        if needed > room {
            let message = format!(
                "the copy moves units of {UNIT} bytes of {}, so it writes {needed} bytes, and there are {room}",
                from.dtype
            );
            self.refuse_at(OutOfBounds, message, to);
        }
        self.emit(copy);
    }
}
