//! A vector core's buffer: its map, and the ways in and out.

use catlass_runtime::DType;
use catlass_runtime::boost_comm::TilingStrategy;
use catlass_runtime::kernel::{Core, Global, Layout, Local, Pipe, Ring, Slots, Space};

/// Lays slots out in UB, one after another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ub {
    end: usize,
}

impl Ub {
    /// The next `count` slots. Each also holds any other shape of no more padded bytes.
    pub fn slots(&mut self, dtype: DType, [rows, cols]: [usize; 2], count: usize) -> Slots {
        let slots =
            Slots::new(Space::Ub, Layout::Rows, dtype, rows, cols).times(count).at(self.end);
        self.end = slots.end();
        slots
    }

    /// The bytes that are taken so far.
    pub fn used(self) -> usize {
        self.end
    }
}

/// One ring into the vector unit and one out of it, for matrices of any type that fits their slots.
#[derive(Clone, Copy, Debug)]
pub struct Ports {
    input: Ring,
    output: Ring,
}

impl Ports {
    /// They take the event ids from 0 on.
    pub fn new(input: Slots, output: Slots) -> Self {
        let input = Ring::new(input, Pipe::Mte2, Pipe::Vector, 0);
        Self { input, output: Ring::new(output, Pipe::Vector, Pipe::Mte3, 0) }
    }

    /// Opens both around a program.
    #[track_caller]
    pub fn around(self, core: &mut Core, program: impl FnOnce(&mut Core)) {
        core.open(self.input);
        core.open(self.output);
        program(core);
        core.close(self.input);
        core.close(self.output);
    }

    /// Brings in a row-major block as it is. The caller releases it.
    #[track_caller]
    pub fn fetch(self, core: &mut Core, from: Global) -> Local {
        let slot = core.acquire(self.input, from.rows(), from.cols()).holding(from.dtype());
        core.copy_in(slot, from);
        core.publish(slot);
        core.take(self.input);
        slot
    }

    /// Brings in a block, and casts it into `to`. One row or one column is repeated.
    #[track_caller]
    pub fn load(self, core: &mut Core, to: Local, from: Global) {
        let slot = self.fetch(core, from);
        core.cast(to, slot);
        core.release(slot);
    }

    /// Rounds a matrix to the type of `to`, and sends it there.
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

/// A ring through which blocks go from one place in global memory to another, untouched.
#[derive(Clone, Copy, Debug)]
pub struct Relay {
    ring: Ring,
    tile: [usize; 2],
}

impl Relay {
    /// For rows of up to `cols` elements. Longer ones go in several copies.
    pub fn new(ub: &mut Ub, dtype: DType, cols: usize) -> Self {
        const SLOT_BYTES: usize = 16 << 10;
        const STAGES: usize = 4;
        let elements = SLOT_BYTES / dtype.bytes(1);
        let cols = cols.clamp(1, elements).next_multiple_of(dtype.per_block());
        let tile = [elements / cols, cols];
        Self { ring: Ring::new(ub.slots(dtype, tile, STAGES), Pipe::Mte2, Pipe::Mte3, 0), tile }
    }

    /// The rows and columns of one copy.
    pub fn tile(self) -> [usize; 2] {
        self.tile
    }

    /// Opens it around a program.
    #[track_caller]
    pub fn around(self, core: &mut Core, program: impl FnOnce(&mut Core)) {
        core.open(self.ring);
        program(core);
        core.close(self.ring);
    }

    /// Fills a block of at most one [tile](Self::tile), with each of its rows from where `row` says.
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
