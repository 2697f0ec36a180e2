//! One launch that reduces the middle axis of a dense [outer, reduced, inner] tensor.

use catlass_ops_base::{Fold, Ports, Ub, Workers};
use catlass_runtime::boost_comm::{Block, Operand, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Global, Local, MAX_ROWS, Slots};
use catlass_runtime::{DType, Order, Result};

/// The reduced axis is only split into parts of at least this many pieces; smaller parts are not
/// worth a second launch.
const LEAST_PIECES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Pass {
    fold: Fold,
    /// If `inner` is 1, the tensor is one matrix whose rows are reduced. Otherwise it is `outer`
    /// matrices whose columns are reduced.
    is_along_rows: bool,
    /// The tasks, over three axes: the matrices, the kept axis and the reduced axis.
    tasks: TilingStrategy<3>,
    /// The rows and columns of one load.
    piece: [usize; 2],
    buffers: Buffers,
}

#[derive(Clone, Copy)]
struct Buffers {
    ports: Ports,
    /// The loaded piece, and the running result.
    values: Slots,
    /// The result of one piece, one value per row.
    partial: Slots,
    /// Scratch for a transpose, which only integers need.
    transposed: Option<Slots>,
}

impl Buffers {
    fn new(dtype: DType, piece @ [rows, _]: [usize; 2]) -> (Self, usize) {
        let mut ub = Ub::default();
        let ports = Ports::new(ub.slots(DType::F32, piece, 2), ub.slots(DType::F32, piece, 1));
        let (values, partial) = (ub.slots(dtype, piece, 2), ub.slots(dtype, [rows, 1], 1));
        let transposed = dtype.is_integer().then(|| ub.slots(dtype, [dtype.per_block(), rows], 1));
        (Self { ports, values, partial, transposed }, ub.used())
    }
}

impl Pass {
    /// Plans a pass that computes in `dtype`, a 32-bit type.
    pub fn new(
        tiling: &Tiling,
        fold: Fold,
        dtype: DType,
        [outer, reduced, inner]: [usize; 3],
    ) -> Result<Self> {
        let (is_along_rows, workers) = (inner == 1, Workers::of(tiling).count());
        // Split the kept axis so that every core has work, but keep rows a few L2 lines long.
        let (shape, unit, most) = match is_along_rows {
            true => ([outer, reduced], 256, [outer.div_ceil(workers), usize::MAX]),
            false => (
                [reduced, inner],
                256,
                [usize::MAX, inner.div_ceil(workers.div_ceil(outer)).max(512)],
            ),
        };
        let pieces = TilingStrategy::new(shape).aligned_to([1, unit.min(shape[1])]).at_most(most);
        let pieces = pieces.at_most([MAX_ROWS, usize::MAX]);
        let piece = pieces
            .within(tiling.soc().ub_below_scratch(), |piece| Buffers::new(dtype, piece).1)?
            .tile();

        let (shape, [kept, step]) = match is_along_rows {
            true => ([1, outer, reduced], piece),
            false => ([outer, inner, reduced], [piece[1], piece[0]]),
        };
        let whole =
            TilingStrategy::new(shape).aligned_to([1, 1, step]).at_most([1, kept, usize::MAX]);
        let part = reduced.div_ceil((workers / whole.blocks()).max(1)).max(LEAST_PIECES * step);
        let tasks = whole.at_most([1, kept, part.next_multiple_of(step)]);
        Ok(Self { fold, is_along_rows, tasks, piece, buffers: Buffers::new(dtype, piece).0 })
    }

    /// The extent of the reduced axis after this pass. It exceeds 1 if the axis was split to keep
    /// cores busy.
    pub fn parts(self) -> usize {
        self.tasks.counts()[2]
    }

    pub fn append(self, tiling: &mut Tiling, y: &Operand, x: &Operand, scale: f32) -> Result<()> {
        let ([matrices, kept, reduced], workers) = (self.tasks.shape(), Workers::of(tiling));
        let shape = |reduced| {
            if self.is_along_rows { [1, kept, reduced] } else { [matrices, reduced, kept] }
        };
        let (x, y) = (x.reshape(shape(reduced))?, y.reshape(shape(self.parts()))?);
        tiling.launch(&self.piece, move |dispatch| {
            let mut launch = workers.launch("Reduce", self.tasks);
            let x = launch.input("x", &dispatch.tensor(&x)?, Order::RowMajor)?;
            let y = launch.output("y", &dispatch.tensor(&y)?, Order::RowMajor)?;
            launch.on_vector(move |core| {
                self.buffers.ports.around(core, |core| {
                    Workers::share(core, self.tasks)
                        .for_each(|task| self.run(core, y, x, task, scale));
                });
            });
            Ok(launch)
        });
        Ok(())
    }

    fn run(self, core: &mut Core, y: Global, x: Global, task: Block<3>, scale: f32) {
        let ([matrix, kept, first], part) = (task.start, task.start[2] / self.tasks.tile()[2]);
        let [x, y] = [x, y].map(|stack| core.matrix(stack, matrix));
        let [_, count, length] = task.size;
        let (result, to) = match self.is_along_rows {
            true => (
                self.along_rows(core, x.block(kept, first, count, length)),
                y.block(kept, part, count, 1),
            ),
            false => (
                self.down_columns(core, x.block(first, kept, length, count)),
                y.block(part, kept, 1, count),
            ),
        };
        core.mul_scalar(result, result, scale);
        self.buffers.ports.store(core, to, result);
    }

    fn along_rows(self, core: &mut Core, x: Global) -> Local {
        let (Buffers { ports, values, partial, transposed }, rows) = (self.buffers, x.rows());
        let (result, partial) = (values.slot(1, rows, 1), partial.slot(0, rows, 1));
        core.fill(result, self.fold.identity());
        for col in (0..x.cols()).step_by(self.piece[1]) {
            let piece = values.slot(0, rows, self.piece[1].min(x.cols() - col));
            ports.load(core, piece, x.block(0, col, rows, piece.cols()));
            match transposed {
                Some(transposed) => self.fold.integer_rows(core, partial, piece, transposed),
                None => self.fold.rows(core, partial, piece, piece),
            }
            self.fold.pairs(core, result, result, partial);
        }
        result
    }

    fn down_columns(self, core: &mut Core, x: Global) -> Local {
        let (Buffers { ports, values, .. }, cols) = (self.buffers, x.cols());
        let gathered = values.slot(1, self.piece[0].min(x.rows()), cols);
        ports.load(core, gathered, x.block(0, 0, gathered.rows(), cols));
        for row in (gathered.rows()..x.rows()).step_by(self.piece[0]) {
            let piece = values.slot(0, self.piece[0].min(x.rows() - row), cols);
            ports.load(core, piece, x.block(row, 0, piece.rows(), cols));
            let gathered = gathered.block(0, 0, piece.rows(), cols);
            self.fold.pairs(core, gathered, gathered, piece);
        }
        self.fold.columns(core, gathered)
    }
}
