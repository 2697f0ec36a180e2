//! What it costs a core to read A or B, by how its lines lie in memory.

use catlass_base::soc::Timing;
use catlass_base::space::{BEAT_BYTES, BLOCK, SECTOR_BYTES};
use catlass_base::{DType, LINE_BYTES, Operator, Order, Soc};

use super::{pieces, softer_max};
use crate::boost_comm::Request;
use crate::gemm::Spec;
use crate::gemm::padding::Lines;
use crate::kernel::MAX_PITCH;

/// A or B, of which a tile reads all of k and a part of its side: m or n.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    timing: &'a Timing,
    pub dtype: DType,
    side: usize,
    k: usize,
    slice_k: usize,
    /// Whether its contiguous rows run along k. Blocks are read as if they did.
    pub runs_along_k: bool,
    /// The bytes between its rows as it is given; none if it is read in whole blocks.
    given_pitch: usize,
    /// Whether a copy with another pitch would load faster.
    pub is_slow: bool,
    /// Whether the vector cores first copy it, so that the cube finds it in L2 with a fast pitch.
    pub is_padded: bool,
}

/// The copies of one operand for one tile.
#[derive(Clone, Copy)]
pub(super) struct Copies {
    /// For which they hold the core's port, if every line hits.
    pub cycles: f64,
    /// For which rows that stall hold it too, unless it is waiting for lines anyway.
    pub stalls: f64,
    /// For which they wait for pages, if every line misses and HBM is always busy.
    pub paging: f64,
    /// Of the cache, that they touch.
    pub lines: f64,
    /// That lie apart, and so cost HBM a page each.
    pub strided_rows: f64,
}

/// The share of rows this many bytes apart that start inside a block.
pub(super) fn misaligned_share(pitch: usize) -> f64 {
    1.0 - (1 << (pitch | BLOCK).trailing_zeros()) as f64 / BLOCK as f64
}

/// Rows of `run` bytes, which start at multiples of that and of `pitch`.
#[derive(Clone, Copy)]
struct Rows {
    run: usize,
    pitch: usize,
}

impl Rows {
    /// The bytes between the places in a line at which they start.
    fn step(self) -> usize {
        1 << (self.run | self.pitch | LINE_BYTES).trailing_zeros()
    }

    /// The share of them that stall `Nd2Nz`.
    fn stalls(self) -> f64 {
        let (run, step) = (self.run, self.step().min(BEAT_BYTES));
        if run >= self.pitch && (step < BEAT_BYTES / 4 || (step < BEAT_BYTES && step != run)) {
            return 1.0;
        }
        // Each step by which a row reaches into its last beat is one place from which it spills into another.
        ((run - 1) % BEAT_BYTES + 1 - step) as f64 / BEAT_BYTES as f64
    }

    /// The mean cycles that one of them costs because it lies apart from the next.
    fn gap_cycles(self, timing: &Timing) -> f64 {
        let filled = self.run as f64 / LINE_BYTES as f64;
        let unfilled = 1.0 - self.step() as f64 / LINE_BYTES as f64;
        unfilled * timing.request_cycles
            + timing.row_cycles
            + filled * timing.aliasing_cycles(self.pitch)
    }
}

impl<'a> Source<'a> {
    /// A for `index` 0, and B for 1.
    pub fn new(spec: &Spec, request: &'a Request, index: usize, [side, k]: [usize; 2]) -> Self {
        let (operand, timing) = ([spec.a, spec.b][index], request.soc.timing());
        let has_rows = !operand.order.is_blocked() && spec.operator != Operator::Conv2d;
        let pitch = request.inputs[index].pitch(operand.order).filter(|_| has_rows);
        let runs_along_k = !has_rows || operand.order == [Order::RowMajor, Order::ColMajor][index];
        let [count, length] = if runs_along_k { [side, k] } else { [k, side] };
        let lines =
            pitch.map(|pitch| Lines { dtype: operand.dtype, count, length, pitch, start: 0 });
        let faster_pitch = lines.and_then(|lines| lines.faster_pitch(timing));
        Self {
            timing,
            dtype: operand.dtype,
            side,
            k,
            slice_k: if index == 0 { spec.a_depth.unwrap_or(spec.l1[2]) } else { spec.l1[2] },
            runs_along_k,
            given_pitch: operand.dtype.bytes(pitch.unwrap_or(0)),
            is_slow: faster_pitch.is_some(),
            is_padded: spec.pads && faster_pitch.is_some(),
        }
    }

    /// The number of its rows, and the bytes in each.
    fn rows_and_length(&self) -> [usize; 2] {
        let [rows, length] =
            if self.runs_along_k { [self.side, self.k] } else { [self.k, self.side] };
        [rows, self.dtype.bytes(length)]
    }

    fn longest_pitch(&self) -> usize {
        self.dtype.bytes(MAX_PITCH)
    }

    pub fn bytes(&self, width: usize, depth: usize) -> f64 {
        width as f64 * depth as f64 * self.dtype.bits() as f64 / 8.0
    }

    /// For `width` of its side and `depth` of k, slice by slice.
    pub fn copies(&self, width: usize, depth: usize) -> Copies {
        let (timing, slices) = (self.timing, depth.div_ceil(self.slice_k));
        let [_, length] = self.rows_and_length();
        let pitch =
            if self.is_padded { length.next_multiple_of(LINE_BYTES) } else { self.given_pitch };
        let bytes = self.bytes(width, depth);
        let cycles = bytes / timing.load_bytes_per_cycle + slices as f64 * timing.copy_cycles;
        let [rows, run] = match self.runs_along_k {
            true => [width * slices, self.dtype.bytes(self.slice_k.min(depth))],
            false => [depth, self.dtype.bytes(width)],
        };
        let last = match self.runs_along_k {
            true => self.dtype.bytes(depth - (slices - 1) * self.slice_k),
            false => run,
        };
        let is_strided = run < pitch && rows > slices;
        // No instruction takes a longer pitch, so each row is then a copy of its own.
        let has_beats = pitch > 0 && rows > slices && pitch <= self.longest_pitch();
        let rows = rows as f64;
        let total = |each: &dyn Fn(Rows) -> f64| {
            let [usual, last] = [run, last].map(|run| each(Rows { run, pitch }));
            rows * (usual + (last - usual) / slices as f64)
        };
        let gaps = if is_strided { total(&|rows| rows.gap_cycles(timing)) } else { 0.0 };
        let stalls = if has_beats { total(&Rows::stalls) } else { 0.0 };
        let lines = match (is_strided, self.runs_along_k) {
            (false, _) => (bytes / LINE_BYTES as f64).max(slices as f64),
            (true, true) => (width * self.dtype.bytes(depth).div_ceil(LINE_BYTES)) as f64,
            (true, false) => {
                rows * pieces(run, LINE_BYTES) * (pitch as f64 / LINE_BYTES as f64).min(1.0)
            }
        };
        let strided_rows = if is_strided && has_beats { rows } else { 0.0 };
        Copies {
            cycles: cycles + gaps,
            stalls: stalls * timing.stalled_row_cycles,
            paging: if strided_rows > 0.0 { lines * timing.paging_cycles(pitch) } else { 0.0 },
            lines,
            strided_rows,
        }
    }

    /// For this many vector cores to copy it to a fast pitch, if they do.
    pub fn padding_cycles(&self, soc: &Soc, matrices: usize, workers: usize) -> f64 {
        /// The rows that pass through UB at once, a line of each.
        const CHUNK_ROWS: usize = 32;

        if !self.is_padded {
            return 0.0;
        }
        let (timing, [rows, length]) = (self.timing, self.rows_and_length());
        let chunk = Self {
            side: rows.min(CHUNK_ROWS),
            k: length.min(LINE_BYTES),
            slice_k: LINE_BYTES,
            dtype: DType::I8,
            runs_along_k: true,
            is_padded: false,
            ..*self
        };
        let read = chunk.copies(chunk.side, chunk.k);
        let miss = timing.line_miss_cycles + timing.paging_cycles(self.given_pitch);
        let shift = if self.given_pitch.is_multiple_of(SECTOR_BYTES) {
            0.0
        } else {
            timing.misaligned_load_cycles
        };
        let load = read.cycles + chunk.side as f64 * (miss + shift);
        let bytes = chunk.bytes(chunk.side, chunk.k);
        let round_trip = load + bytes / timing.store_bytes_per_cycle + timing.memory_latency_cycles;
        let chunks =
            matrices as f64 * (rows.div_ceil(CHUNK_ROWS) * length.div_ceil(LINE_BYTES)) as f64;
        let own = (chunks / workers as f64).ceil() * load.max(round_trip / 2.0);

        let bytes = matrices as f64 * self.bytes(self.side, self.k);
        let from_hbm = bytes + chunks * read.strided_rows * timing.strided_row_bytes;
        // What L2 cannot hold beside the original goes out to HBM, and comes back.
        let spilt = (2.0 * bytes - soc.l2_bytes() as f64 * timing.l2_usable).max(0.0);
        let hbm = |bytes: f64| bytes / (soc.hbm_gb_s() * 1e3) * soc.mhz();
        softer_max(own, hbm(from_hbm)) + hbm(spilt)
    }
}
