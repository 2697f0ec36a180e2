//! Helpers for a vector core's unified buffer (UB): allocating it, and copying data in and out.

use catlass_runtime::DType;
use catlass_runtime::boost_comm::TilingStrategy;
use catlass_runtime::kernel::{Core, Global, Layout, Local, Pipe, Ring, Slots, Space};

/// Allocates slots in UB, one after another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ub {
    end: usize,
}

impl Ub {
    /// The bytes after which addresses come round to the same group of banks.
    pub const TURN_BYTES: usize = 512;

    /// Allocates `count` slots. A slot can also hold any other shape whose padded size is no
    /// larger.
    pub fn slots(&mut self, dtype: DType, [rows, cols]: [usize; 2], count: usize) -> Slots {
        let slots =
            Slots::new(Space::Ub, Layout::Rows, dtype, rows, cols).times(count).at(self.end);
        self.end = slots.end();
        slots
    }

    /// Moves on to where an operand meets none of the banks of one at address 0, if the two also lie 64 KiB apart.
    pub fn stagger(&mut self) {
        self.end = (self.end + Self::TURN_BYTES / 2).next_multiple_of(Self::TURN_BYTES)
            - Self::TURN_BYTES / 2;
    }

    /// Returns the bytes allocated so far.
    pub fn used(self) -> usize {
        self.end
    }
}

/// An input ring (global memory to UB) and an output ring (UB to global memory), for matrices of
/// any type that fit their slots.
#[derive(Clone, Copy, Debug)]
pub struct Ports {
    input: Ring,
    output: Ring,
}

impl Ports {
    /// Creates the two rings, using event ids from 0 upwards.
    pub fn new(input: Slots, output: Slots) -> Self {
        let input = Ring::new(input, Pipe::Mte2, Pipe::Vector, 0);
        Self { input, output: Ring::new(output, Pipe::Vector, Pipe::Mte3, 0) }
    }

    /// Opens both rings, runs `program`, and closes them.
    #[track_caller]
    pub fn around(self, core: &mut Core, program: impl FnOnce(&mut Core)) {
        core.open(self.input);
        core.open(self.output);
        program(core);
        core.close(self.input);
        core.close(self.output);
    }

    /// Copies a row-major block into UB without converting it. The caller must release the slot.
    #[track_caller]
    pub fn fetch(self, core: &mut Core, from: Global) -> Local {
        let slot = core.acquire(self.input, from.rows(), from.cols()).holding(from.dtype());
        core.copy_in(slot, from);
        core.publish(slot);
        core.take(self.input);
        slot
    }

    /// Copies a block into UB and casts it into `to`. A single row or column is broadcast.
    #[track_caller]
    pub fn load(self, core: &mut Core, to: Local, from: Global) {
        let slot = self.fetch(core, from);
        core.cast(to, slot);
        core.release(slot);
    }

    /// Casts `from` to the type of `to`, and copies it to global memory.
    #[track_caller]
    pub fn store(self, core: &mut Core, to: Global, from: Local) {
        let slot = core.acquire(self.output, to.rows(), to.cols()).holding(to.dtype());
        core.cast(slot, from);
        core.publish(slot);
        core.take(self.output);
        core.copy_out(to, slot);
        core.release(slot);
    }
}

/// A ring in UB for copying blocks unchanged from one place in global memory to another.
#[derive(Clone, Copy, Debug)]
pub struct CopyRing {
    ring: Ring,
    tile: [usize; 2],
}

impl CopyRing {
    /// Allocates a ring for rows of `cols` elements. A row too long for a slot takes several
    /// copies.
    pub fn new(ub: &mut Ub, dtype: DType, cols: usize) -> Self {
        const SLOT_BYTES: usize = 16 << 10;
        const STAGES: usize = 4;
        let elements = SLOT_BYTES / dtype.bytes(1);
        let cols = cols.clamp(1, elements).next_multiple_of(dtype.per_block());
        let tile = [elements / cols, cols];
        Self { ring: Ring::new(ub.slots(dtype, tile, STAGES), Pipe::Mte2, Pipe::Mte3, 0), tile }
    }

    /// Returns the most rows and columns that one copy can move.
    pub fn tile(self) -> [usize; 2] {
        self.tile
    }

    /// Opens the ring, runs `program`, and closes it.
    #[track_caller]
    pub fn around(self, core: &mut Core, program: impl FnOnce(&mut Core)) {
        core.open(self.ring);
        program(core);
        core.close(self.ring);
    }

    /// Gathers rows into `to`, which is at most one [tile](Self::tile). `row` returns the source of
    /// each row.
    #[track_caller]
    pub fn collect(self, core: &mut Core, to: Global, row: impl Fn(&mut Core, usize) -> Global) {
        let slot = core.acquire(self.ring, to.rows(), to.cols());
        for index in 0..to.rows() {
            let from = row(core, index);
            core.copy_in(slot.block(index, 0, 1, to.cols()), from);
        }
        core.publish(slot);
        core.take(self.ring);
        core.copy_out(to, slot);
        core.release(slot);
    }

    /// Copies a row-major block of any size.
    #[track_caller]
    pub fn copy(self, core: &mut Core, to: Global, from: Global) {
        for part in TilingStrategy::new([to.rows(), to.cols()]).at_most(self.tile).iter() {
            let ([row, col], [rows, cols]) = (part.start, part.size);
            let slot = core.acquire(self.ring, rows, cols);
            core.copy_in(slot, from.block(row, col, rows, cols));
            core.publish(slot);
            core.take(self.ring);
            core.copy_out(to.block(row, col, rows, cols), slot);
            core.release(slot);
        }
    }
}
