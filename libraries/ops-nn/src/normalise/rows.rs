//! The kernel that normalises the rows of a matrix. A row that fits in UB is read once. A longer
//! row is read once per statistic, and once more to write the result.

use catlass_ops_base::{Fold, Ports, Ub, Workers};
use catlass_runtime::boost_comm::{Operand, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Global, Local, MAX_ROWS, Slots};
use catlass_runtime::{DType, Order, Result};

/// A per-row statistic, and how it is applied to the row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Statistic {
    /// The maximum; the row becomes `exp(x - max)`.
    Max,
    /// The sum; the row is divided by it.
    Sum,
    /// The mean; it is subtracted from the row.
    Mean,
    /// The row is divided by `sqrt(mean(x²) + epsilon)`.
    Spread,
}

impl Statistic {
    fn fold(self) -> Fold {
        if self == Self::Max { Fold::Max } else { Fold::Sum }
    }

    /// Computes the contribution of the piece `x` to the statistic.
    fn measure(self, core: &mut Core, to: Local, x: Local, scratch: Local) {
        if self == Self::Spread {
            core.mul(scratch, x, x);
        }
        self.fold().rows(core, to, if self == Self::Spread { scratch } else { x }, scratch);
    }

    /// Turns the total into the value that [`Self::apply`] needs. Divisors are inverted, because
    /// multiplying is faster.
    fn finish(self, core: &mut Core, total: Local, scratch: Local, cols: usize, epsilon: f32) {
        if matches!(self, Self::Mean | Self::Spread) {
            core.fill(scratch, cols as f32);
            core.div(total, total, scratch);
        }
        if self == Self::Spread {
            core.add_scalar(total, total, epsilon);
            core.sqrt(total, total);
        }
        if matches!(self, Self::Sum | Self::Spread) {
            core.fill(scratch, 1.0);
            core.div(total, scratch, total);
        }
    }

    fn apply(self, core: &mut Core, x: Local, value: Local) {
        match self {
            Self::Max | Self::Mean => core.sub(x, x, value),
            Self::Sum | Self::Spread => core.mul(x, x, value),
        }
        if self == Self::Max {
            core.exp(x, x);
        }
    }
}

pub(super) struct Normaliser {
    pub name: &'static str,
    /// The statistics in order. Each is measured after the earlier ones have been applied.
    pub statistics: &'static [Statistic],
    pub epsilon: f32,
    /// Up to two rows: a scale that multiplies the result, then a bias that is added to it.
    pub weights: Vec<Operand>,
}

#[derive(Clone, Copy)]
struct Buffers {
    /// One stage each is enough, because widening a piece frees its slot at once.
    ports: Ports,
    /// The piece, and scratch.
    values: Slots,
    /// One scratch column, then one column per statistic.
    columns: Slots,
    weights: Slots,
}

impl Normaliser {
    pub fn tile(self, tiling: &mut Tiling, y: Operand, x: Operand) -> Result<()> {
        /// A piece of a row is a multiple of this many elements.
        const UNIT: usize = 256;

        let (workers, shape) = (Workers::of(tiling), [x.shape()[0], x.shape()[1]]);
        let read =
            self.weights.iter().chain([&x]).map(Operand::dtype).max_by_key(|dtype| dtype.bits());
        let layout = |piece @ [rows, cols]: [usize; 2]| {
            let mut ub = Ub::default();
            let values = ub.slots(DType::F32, piece, 2);
            let ports = Ports::new(
                ub.slots(read.unwrap_or(DType::F32), piece, 1),
                ub.slots(y.dtype(), piece, 1),
            );
            let columns = ub.slots(DType::F32, [rows, 1], self.statistics.len() + 1);
            ub.stagger();
            let buffers = Buffers {
                ports,
                values,
                columns,
                weights: ub.slots(DType::F32, [1, cols], self.weights.len()),
            };
            (buffers, ub.used())
        };
        let pieces = TilingStrategy::new(shape).aligned_to([1, UNIT.min(shape[1])]);
        let pieces = pieces.at_most([shape[0].div_ceil(workers.count()).min(MAX_ROWS), usize::MAX]);
        let piece = pieces
            .within(tiling.soc().ub_below_scratch(), |piece| layout(piece).1)?
            .balanced()
            .tile();
        let (buffers, tasks) =
            (layout(piece).0, TilingStrategy::new([shape[0]]).at_most([piece[0]]));

        tiling.launch(&piece, move |dispatch| {
            let mut launch = workers.launch(self.name, tasks);
            let y = launch.output("y", &dispatch.tensor(&y)?, Order::RowMajor)?;
            let mut bind =
                |name, input| launch.input(name, &dispatch.tensor(input)?, Order::RowMajor);
            let weights =
                ["scale", "bias"].into_iter().zip(&self.weights).map(|(name, it)| bind(name, it));
            let (weights, Self { statistics, epsilon, .. }) =
                (weights.collect::<Result<_>>()?, &self);
            let kernel = Kernel {
                x: bind("x", &x)?,
                y,
                weights,
                statistics,
                epsilon: *epsilon,
                width: piece[1],
                buffers,
            };
            launch
                .on_vector(move |core| buffers.ports.around(core, |core| kernel.run(core, tasks)));
            Ok(launch)
        });
        Ok(())
    }
}

struct Kernel {
    x: Global,
    y: Global,
    weights: Vec<Global>,
    statistics: &'static [Statistic],
    epsilon: f32,
    /// The columns of one piece.
    width: usize,
    buffers: Buffers,
}

impl Kernel {
    fn is_resident(&self) -> bool {
        self.x.cols() <= self.width
    }

    fn run(&self, core: &mut Core, tasks: TilingStrategy<1>) {
        for (turn, task) in Workers::share(core, tasks).enumerate() {
            let [x, y] =
                [self.x, self.y].map(|it| it.block(task.start[0], 0, task.size[0], it.cols()));
            for pass in 0..self.statistics.len() {
                self.measure(core, x, pass);
            }
            for col in (0..x.cols()).step_by(self.width) {
                let piece = self.piece(core, x, col, self.statistics.len());
                self.weigh(core, piece, col, turn == 0 || !self.is_resident());
                self.buffers.ports.store(core, y.block(0, col, piece.rows(), piece.cols()), piece);
            }
        }
    }

    fn statistic(&self, index: usize, rows: usize) -> Local {
        self.buffers.columns.slot(index + 1, rows, 1)
    }

    fn measure(&self, core: &mut Core, x: Global, pass: usize) {
        let (statistic, total) = (self.statistics[pass], self.statistic(pass, x.rows()));
        let partial = self.buffers.columns.slot(0, x.rows(), 1);
        for col in (0..x.cols()).step_by(self.width) {
            let piece = self.piece(core, x, col, pass);
            let scratch = self.buffers.values.slot(1, piece.rows(), piece.cols());
            statistic.measure(core, if col == 0 { total } else { partial }, piece, scratch);
            if col > 0 {
                statistic.fold().pairs(core, total, total, partial);
            }
        }
        statistic.finish(core, total, partial, x.cols(), self.epsilon);
    }

    /// Returns the piece of `x` that starts at column `col`, with the first `applied` statistics
    /// applied.
    fn piece(&self, core: &mut Core, x: Global, col: usize, applied: usize) -> Local {
        let piece = self.buffers.values.slot(0, x.rows(), self.width.min(x.cols() - col));
        let is_held = self.is_resident() && applied > 0;
        if !is_held {
            self.buffers.ports.load(core, piece, x.block(0, col, piece.rows(), piece.cols()));
        }
        for index in if is_held { applied - 1 } else { 0 }..applied {
            self.statistics[index].apply(core, piece, self.statistic(index, x.rows()));
        }
        piece
    }

    fn weigh(&self, core: &mut Core, piece: Local, col: usize, loads: bool) {
        for (index, weights) in self.weights.iter().enumerate() {
            let row = self.buffers.weights.slot(index, 1, piece.cols());
            if loads {
                self.buffers.ports.load(core, row, weights.block(0, col, 1, piece.cols()));
            }
            if index == 0 { core.mul(piece, piece, row) } else { core.add(piece, piece, row) }
        }
    }
}
