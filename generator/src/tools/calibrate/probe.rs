//! Small kernels that each load one part of the chip. Their times pin down parameters that a GEMM
//! only shows in sum.

use catlass_runtime::kernel::{Core, Global, Launch, Layout, Pipe, Ring, Slots, Space};
use catlass_runtime::{DType, Device, Order, Soc, TensorDesc, text};

use crate::tools::error::{Result, ensure, invalid};
use crate::tools::shape::{Sizes, sizes};
use crate::tools::sheet::Row;
use crate::tools::simulate::{Cache, hbm_bytes};

/// What stands before a probe's name in place of a recipe.
pub(super) const PREFIX: &str = "probe:";

/// More would take minutes to fit.
const MAX_COPIES: f64 = 1e7;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Copies an f16 matrix into one slot, tile after tile.
    Read(Space),
    /// GELU by its tanh form, on f32, with two stages.
    Gelu,
}

const KINDS: [(&str, Kind); 3] =
    [("read_l1", Kind::Read(Space::L1)), ("read_ub", Kind::Read(Space::Ub)), ("gelu", Kind::Gelu)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pattern {
    /// Each core takes its own share of the rows.
    Once,
    /// Each core reads its share four times over.
    Repeated,
    /// Each core reads its share a quarter of the columns at a time, four times over, so that L2
    /// holds the data.
    Quarters,
    /// Each core reads all rows in the same order, past L2.
    Together,
    /// Every core reads all rows, each starting at a different row.
    Staggered,
}

const PATTERNS: [(&str, Pattern); 5] = [
    ("once", Pattern::Once),
    ("repeated", Pattern::Repeated),
    ("quarters", Pattern::Quarters),
    ("together", Pattern::Together),
    ("staggered", Pattern::Staggered),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    kind: Kind,
    pattern: Pattern,
    shape: [usize; 2],
    tile: [usize; 2],
}

fn choose<T: Copy>(what: &str, typed: &str, named: &[(&str, T)]) -> Result<T> {
    let found = named.iter().find(|(name, _)| text::fold(name) == text::fold(typed));
    let names = || text::list(named.iter().map(|(name, _)| name));
    found
        .map(|&(_, choice)| choice)
        .ok_or_else(|| invalid!("`{typed}` is no {what}; use {}", names()))
}

impl Probe {
    pub fn of_row(name: &str, row: Row) -> Result<Self> {
        let sides = |column| {
            let cell = row.require(column)?;
            let Sizes(sides) = sizes(cell, 2..=2, "ROWSxCOLUMNS for a probe")
                .map_err(|how| invalid!("`{column}` is `{cell}`; {how}"))?;
            ensure!(
                sides.iter().all(|side| (1..1 << 24).contains(side)),
                "`{column}` is empty or too large"
            );
            Ok([sides[0], sides[1]])
        };
        let probe = Self {
            kind: choose("probe", name, &KINDS)?,
            pattern: choose("pattern", row.get("pattern")?.unwrap_or("once"), &PATTERNS)?,
            shape: sides("shape")?,
            tile: sides("tile")?,
        };
        let [rows, cols] = [0, 1].map(|axis| probe.shape[axis].div_ceil(probe.tile[axis]) as f64);
        ensure!(rows * cols <= MAX_COPIES, "a probe may have {MAX_COPIES} tiles");
        Ok(probe)
    }

    fn desc(self) -> TensorDesc {
        TensorDesc::new(if self.kind == Kind::Gelu { DType::F32 } else { DType::F16 }, self.shape)
    }

    /// What must pass through HBM.
    pub fn hbm_bytes(self, soc: &Soc, cache: Cache) -> f64 {
        let bytes = self.desc().dtype().bytes(self.desc().elements()) as f64;
        hbm_bytes(soc, cache, bytes, if self.kind == Kind::Gelu { bytes } else { 0.0 })
    }

    pub fn launch(self, npu: &mut Device) -> Result<Launch> {
        let mut launch = Launch::new("the probe", npu.cores());
        let x = launch.input("x", &npu.empty(self.desc())?, Order::RowMajor)?;
        if matches!(self.pattern, Pattern::Together | Pattern::Staggered) {
            launch.bypass_l2(x);
        }
        match self.kind {
            Kind::Read(Space::L1) => {
                launch.on_cube(move |core| self.read(core, x, Space::L1, Layout::Zn, 1))
            }
            Kind::Read(space) => {
                launch.on_vector(move |core| self.read(core, x, space, Layout::Rows, core.lanes()))
            }
            Kind::Gelu => {
                let y = launch.output("y", &npu.empty(self.desc())?, Order::RowMajor)?;
                launch.on_vector(move |core| self.gelu(core, y, x));
            }
        }
        Ok(launch)
    }

    /// Visits one core's tiles in order, each as its row, its column and its size.
    fn walk(self, core: &mut Core, lanes: usize, mut visit: impl FnMut(&mut Core, [usize; 4])) {
        let (worker, workers) = (core.block() * lanes + core.lane(), core.blocks() * lanes);
        let [rows, cols] = self.shape;
        let (parts, passes, shares) = match self.pattern {
            Pattern::Once => (1, 1, worker..worker + 1),
            Pattern::Repeated => (1, 4, worker..worker + 1),
            Pattern::Quarters => (4, 4, worker..worker + 1),
            Pattern::Together => (1, 1, 0..workers),
            Pattern::Staggered => (1, 1, worker..worker + workers),
        };
        let pieces = |total: usize, count: usize, index: usize, step: usize| {
            let (start, end) = (total * index / count, total * (index + 1) / count);
            (start..end).step_by(step).map(move |at| (at, step.min(end - at)))
        };
        for part in (0..parts).flat_map(|part| std::iter::repeat_n(part, passes)) {
            for share in shares.clone() {
                for (row, height) in pieces(rows, workers, share % workers, self.tile[0]) {
                    for (col, width) in pieces(cols, parts, part, self.tile[1]) {
                        visit(core, [row, col, height, width]);
                    }
                }
            }
        }
    }

    fn read(self, core: &mut Core, x: Global, space: Space, layout: Layout, lanes: usize) {
        let slots = Slots::new(space, layout, x.dtype(), self.tile[0], self.tile[1]);
        self.walk(core, lanes, |core, [row, col, rows, cols]| {
            core.copy_in(slots.slot(0, rows, cols), x.block(row, col, rows, cols));
        });
    }

    /// x / (1 + e^(−2 √(2/π) (x + 0.044715 x³))).
    fn gelu(self, core: &mut Core, y: Global, x: Global) {
        let slots =
            Slots::new(Space::Ub, Layout::Rows, x.dtype(), self.tile[0], self.tile[1]).times(2);
        let input = Ring::new(slots, Pipe::Mte2, Pipe::Vector, 0);
        let output = Ring::new(slots.at(slots.end()), Pipe::Vector, Pipe::Mte3, 0);
        core.open(input);
        core.open(output);
        self.walk(core, core.lanes(), |core, [row, col, rows, cols]| {
            let piece = core.acquire(input, rows, cols);
            core.copy_in(piece, x.block(row, col, rows, cols));
            core.publish(piece);

            let (piece, result) = (core.take(input), core.acquire(output, rows, cols));
            core.mul(result, piece, piece);
            core.mul(result, result, piece);
            core.mul_scalar(result, result, 0.044715);
            core.add(result, result, piece);
            core.mul_scalar(result, result, -1.595769);
            core.exp(result, result);
            core.add_scalar(result, result, 1.0);
            core.div(result, piece, result);
            core.release(piece);
            core.publish(result);

            let result = core.take(output);
            core.copy_out(y.block(row, col, rows, cols), result);
            core.release(result);
        });
        core.close(input);
        core.close(output);
    }
}
