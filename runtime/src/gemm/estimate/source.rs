//! What it costs a core to read A or B, by how its lines lie in memory.

use catlass_base::soc::Timing;
use catlass_base::space::SECTOR_BYTES;
use catlass_base::{DType, LINE_BYTES, Operator, Order, Soc};

use super::softer_max;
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
    /// Of the cache, that they touch.
    pub lines: f64,
    /// That lie apart, and so cost HBM a page each.
    pub strided_rows: f64,
}

/// The share of rows this many bytes apart that start off a sector.
pub(super) fn misaligned_share(pitch: usize) -> f64 {
    1.0 - (1 << (pitch | SECTOR_BYTES).trailing_zeros()) as f64 / SECTOR_BYTES as f64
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
        if run >= pitch || rows <= slices {
            let lines = (bytes / LINE_BYTES as f64).max(slices as f64);
            return Copies { cycles, lines, strided_rows: 0.0 };
        }

        let (rows, lines_in_run) = (rows as f64, run.div_ceil(LINE_BYTES) as f64);
        let lines = match self.runs_along_k {
            true => (width * self.dtype.bytes(depth).div_ceil(LINE_BYTES)) as f64,
            false => rows * lines_in_run * (pitch as f64 / LINE_BYTES as f64).min(1.0),
        };
        if pitch > self.longest_pitch() {
            // No instruction takes such a pitch, so each row is a copy of its own.
            let shifts = misaligned_share(pitch) * lines_in_run * timing.misaligned_load_cycles;
            let cycles = cycles + rows * (timing.copy_cycles + shifts);
            return Copies { cycles, lines, strided_rows: 0.0 };
        }
        let penalty = if self.is_padded {
            0.0
        } else if self.runs_along_k {
            let last = self.dtype.bytes(depth - (slices - 1) * self.slice_k);
            let others = timing.row_penalty(run, pitch) * (slices - 1) as f64;
            (others + timing.row_penalty(last, pitch)) / slices as f64
        } else {
            timing.row_penalty(run, pitch)
        };
        Copies { cycles: cycles + rows * (timing.row_cycles + penalty), lines, strided_rows: rows }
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
        let load = read.cycles + chunk.side as f64 * timing.line_miss_cycles;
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
