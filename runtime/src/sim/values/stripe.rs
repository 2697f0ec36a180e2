//! Memory that the host is asked for ahead of its use, a little at a time.

use super::simd::Simd;

const CACHE_LINE: usize = 64;

/// Pieces of two cache lines, at equal steps. Its addresses are only hints, so they may lie anywhere.
#[derive(Clone, Copy)]
pub(super) struct Stripe {
    start: *const u8,
    step: usize,
    pieces: usize,
}

impl Stripe {
    pub const NONE: Self = Self { start: std::ptr::null(), step: 0, pieces: 0 };
    /// The bytes in a piece.
    pub const PIECE: usize = 2 * CACHE_LINE;

    pub fn along(row: &[u8]) -> Self {
        Self { start: row.as_ptr(), step: Self::PIECE, pieces: row.len().div_ceil(Self::PIECE) }
    }

    /// One piece of each of some rows, starting `offset` bytes into a matrix or beyond it.
    pub fn down(matrix: &[u8], offset: usize, pitch: usize, rows: usize) -> Self {
        Self { start: matrix.as_ptr().wrapping_add(offset), step: pitch, pieces: rows }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces == 0
    }

    /// Takes off its first pieces.
    #[inline(always)]
    pub fn take(&mut self, most: usize) -> Self {
        let taken = Self { pieces: self.pieces.min(most), ..*self };
        self.start = self.start.wrapping_add(taken.pieces * self.step);
        self.pieces -= taken.pieces;
        taken
    }

    #[inline(always)]
    pub fn ask_for(&self, simd: impl Simd, piece: usize) {
        if piece < self.pieces {
            let start = self.start.wrapping_add(piece * self.step);
            simd.prefetch(start);
            simd.prefetch(start.wrapping_add(CACHE_LINE));
        }
    }
}
