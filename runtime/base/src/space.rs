//! A core's pipes and buffers, and the layouts that matrices have in them.

use std::fmt;

use serde::Serialize;

use crate::DType;
use crate::isa::Memory;

/// The rows of a fractal, and the columns of one in L0C.
pub const FRACTAL: usize = 16;

/// The bytes of a line of L2, which is what the memory system moves at a time.
pub const LINE_BYTES: usize = 512;

/// The bytes that a row in global memory should start on a multiple of.
pub const SECTOR_BYTES: usize = 128;

/// The bytes of global memory that `Nd2Nz` scatters at once. A row should start and end on a multiple of them.
pub const BEAT_BYTES: usize = 256;

/// The bytes of one line of an input fractal, and the alignment of L1 and UB.
pub const BLOCK: usize = 32;

/// The elements along k that share a scale in microscaling (MX).
pub const MX_BLOCK: usize = 32;

/// What k is a multiple of in a multiplication with such scales, since they come in pairs.
pub const MX_DEPTH: usize = 2 * MX_BLOCK;

/// An operand's address in L0A or L0B over the address of its scales in L0A_MX or L0B_MX.
pub const MX_ADDRESS_RATIO: usize = 16;

/// One of a core's instruction queues. Pipes run at the same time, and only flags order them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Pipe {
    /// Runs the program and issues to the others.
    Scalar,
    /// Copies from L1 to L0A, L0B and the bias table.
    Mte1,
    /// Reads global memory.
    Mte2,
    /// Writes UB to global memory.
    Mte3,
    /// Multiplies matrices; the vendor's M.
    Cube,
    /// Computes in UB; the vendor's V.
    Vector,
    /// Drains L0C; the vendor's FIX.
    Fixpipe,
}

impl Pipe {
    /// The pipes that move or compute data, in the order in which data passes through them.
    #[doc(hidden)]
    pub const IN_FLOW: [Self; 6] =
        [Self::Mte2, Self::Mte1, Self::Cube, Self::Fixpipe, Self::Vector, Self::Mte3];
}

impl fmt::Display for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Scalar => "S",
            Self::Mte1 => "MTE1",
            Self::Mte2 => "MTE2",
            Self::Mte3 => "MTE3",
            Self::Cube => "M",
            Self::Vector => "V",
            Self::Fixpipe => "FIX",
        })
    }
}

/// One of a core's own buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// Where a cube core stages its operands.
    L1,
    /// The cube's left operand.
    L0a,
    /// The cube's right operand.
    L0b,
    /// The cube's accumulators.
    L0c,
    /// The row that an `mmad` can start from.
    BiasTable,
    /// A vector core's unified buffer.
    Ub,
    /// The microscaling scales of what L0A holds.
    L0aMx,
    /// Those of what L0B holds.
    L0bMx,
}

impl Space {
    /// Every buffer, in the order that data passes through them.
    pub const ALL: &[Space] = &[
        Self::L1,
        Self::L0a,
        Self::L0b,
        Self::L0aMx,
        Self::L0bMx,
        Self::L0c,
        Self::BiasTable,
        Self::Ub,
    ];

    /// The bytes that every address in the buffer is a multiple of.
    #[inline]
    pub const fn alignment(self) -> usize {
        Memory::of(self).alignment()
    }

    /// Whether it only holds the scales of another buffer's operands. No kernel places anything in it.
    #[doc(hidden)]
    pub const fn holds_scales(self) -> bool {
        matches!(self, Self::L0aMx | Self::L0bMx)
    }

    /// The elements in one line of a fractal.
    #[doc(hidden)]
    #[inline]
    pub const fn fractal_width(self, dtype: DType) -> usize {
        match self {
            Self::L0c => FRACTAL,
            _ => dtype.per_block(),
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Memory::of(*self).fmt(f)
    }
}

/// How a matrix lies in a core's buffer. A fractal is 16 lines of 32 bytes (16 × 16 in L0C); in
/// the vendor's names the small letter is the order inside one, the capital the order of fractals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Plain rows, each starting on a 32-byte boundary.
    Rows,
    /// zN: strips of columns, each holding every row.
    Zn,
    /// nZ: strips of rows, each holding every column. It is zN of the transpose.
    Nz,
    /// zZ: bands of 16 rows, each holding every column.
    Zz,
}

impl Layout {
    /// The rows and columns that a matrix takes up once padded to whole fractals or blocks.
    #[inline]
    pub const fn padded(self, space: Space, dtype: DType, rows: usize, cols: usize) -> [usize; 2] {
        let width = space.fractal_width(dtype);
        match self {
            Self::Rows => [rows, round_up(cols, width)],
            Self::Zn | Self::Zz => [round_up(rows, FRACTAL), round_up(cols, width)],
            Self::Nz => [round_up(rows, width), round_up(cols, FRACTAL)],
        }
    }

    /// The bytes that a matrix takes up, padding included.
    #[inline]
    pub const fn bytes(self, space: Space, dtype: DType, rows: usize, cols: usize) -> usize {
        let [rows, cols] = self.padded(space, dtype, rows, cols);
        dtype.bytes(rows.saturating_mul(cols))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Rows => "rows",
            Self::Zn => "zN",
            Self::Nz => "nZ",
            Self::Zz => "zZ",
        })
    }
}

/// Rounds up to a multiple of `unit`, a power of two, without the division that would dominate
/// the cost of issuing an instruction.
#[inline]
pub const fn round_up(count: usize, unit: usize) -> usize {
    count.saturating_add(unit - 1) & !(unit - 1)
}
