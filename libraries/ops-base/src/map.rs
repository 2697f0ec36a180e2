//! The element-wise kernel: applies any formula to tensors of any strides, with broadcasting.

use std::cell::Cell;
use std::sync::Arc;

use catlass_runtime::boost_comm::{Block, DataSlice, Dispatch, Operand, Operands, Plane, Tiling};
use catlass_runtime::kernel::{Core, Global, Local, Slots};
use catlass_runtime::{DType, Error, Order, Result, Soc};

use crate::{Ports, Ub, Workers};

/// Enough stages to load two inputs while the previous two are in use.
const INPUT_STAGES: usize = 4;
const OUTPUT_STAGES: usize = 2;

/// An element-wise launch: each output element is computed from the matching elements of the
/// inputs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Map {
    name: &'static str,
    output: Operand,
    inputs: Vec<Operand>,
    registers: usize,
    dtype: DType,
    saturates: bool,
}

/// The piece of the tensors that a formula is working on, and its registers: UB buffers of the
/// piece's size.
#[derive(Debug)]
pub struct Piece<'a> {
    buffers: Buffers,
    dtype: DType,
    inputs: &'a [Input],
    start: [usize; 3],
    size: [usize; 3],
}

/// An input, as one core sees it.
#[derive(Debug)]
struct Input {
    stack: Global,
    /// For an input that broadcasts one row, the UB slot that caches the row and the part of the
    /// row now in it. If every core re-read the row for each piece, they would contend for its L2
    /// lines.
    kept: Option<(usize, Cell<Option<Global>>)>,
}

#[derive(Clone, Copy, Debug)]
struct Buffers {
    ports: Ports,
    /// The even registers and the odd ones, which formulas mostly pair up, in different banks.
    registers: [Slots; 2],
    /// Scratch for transposing a column-major input.
    transposed: Slots,
    kept_rows: Slots,
}

impl Map {
    /// Creates a launch from `inputs` to `output`, with one register per input.
    pub fn new(name: &'static str, output: &Operand, inputs: &[Operand]) -> Self {
        let (output, inputs, registers) = (output.clone(), inputs.to_vec(), inputs.len().max(1));
        Self { name, output, inputs, registers, dtype: DType::F32, saturates: false }
    }

    /// Like [`new`](Self::new), with the operator's own inputs and output.
    pub fn of(name: &'static str, operands: &Operands) -> Self {
        Self::new(name, &operands.output, &operands.inputs)
    }

    /// Sets the number of registers. More registers mean smaller pieces.
    pub fn registers(self, registers: usize) -> Self {
        Self { registers, ..self }
    }

    /// Sets whether the output saturates: a result beyond the output type's range is clamped to it,
    /// and NaN becomes zero.
    pub fn saturating(self, saturates: bool) -> Self {
        Self { saturates, ..self }
    }

    /// Sets the registers' type, which is `f32` by default. Inputs and an output of this type are
    /// not converted, so they keep every bit.
    pub fn in_type(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Appends the launch to `tiling`. `formula` computes one piece and returns the register that
    /// holds the result.
    pub fn tile(
        self,
        tiling: &mut Tiling,
        formula: impl Fn(&mut Core, &Piece) -> Local + Send + Sync + 'static,
    ) -> Result<()> {
        self.tile_with(tiling, |_| Ok(()), move |core, piece, ()| formula(core, piece))
    }

    /// Like [`tile`](Self::tile), for a formula with run-time parameters. `numbers` computes them
    /// at each run, and `formula` receives them.
    pub fn tile_with<T: Send + Sync + 'static>(
        self,
        tiling: &mut Tiling,
        numbers: impl Fn(&Dispatch) -> Result<T> + Send + Sync + 'static,
        formula: impl Fn(&mut Core, &Piece, &T) -> Local + Send + Sync + 'static,
    ) -> Result<()> {
        if self.output.desc().elements() == 0 {
            return Ok(());
        }
        self.check_types(tiling.soc())?;
        let (workers, formula) = (Workers::of(tiling), Arc::new(formula));
        let (slice, buffers) = self.cut(tiling.soc(), workers)?;
        let pieces = slice.pieces();
        let repeat =
            Vec::from_iter(slice.sources().iter().map(|plane| repeats_a_row(plane, &slice)));
        tiling.launch(&pieces.tile()[1..], move |dispatch| {
            let mut launch = workers.launch(self.name, pieces);
            let tensor = |operand: &Operand, plane: &Plane| {
                dispatch.tensor(&operand.view(plane.desc.clone()))
            };
            let output =
                launch.output("y", &tensor(&self.output, slice.target())?, Order::RowMajor)?;
            let bind = |(input, plane): (_, &Plane)| {
                launch.input("x", &tensor(input, plane)?, plane.order)
            };
            let inputs =
                self.inputs.iter().zip(slice.sources()).map(bind).collect::<Result<Vec<_>>>()?;
            let inputs = Vec::from_iter(inputs.into_iter().zip(repeat.iter().copied()));

            let (numbers, formula) = (numbers(dispatch)?, formula.clone());
            let Self { dtype, saturates, .. } = self;
            launch.on_vector(move |core| {
                let mut slots = 0..;
                let input = |&(stack, repeats): &(Global, bool)| Input {
                    stack,
                    kept: repeats.then(|| slots.next().zip(Some(Cell::new(None)))).flatten(),
                };
                let inputs = Vec::from_iter(inputs.iter().map(input));
                buffers.ports.around(core, |core| {
                    for Block { start, size, .. } in Workers::share(core, pieces) {
                        let piece = Piece { buffers, dtype, inputs: &inputs, start, size };
                        let result = formula(core, &piece, &numbers);
                        piece.store(core, output, result, saturates);
                    }
                });
            });
            Ok(launch)
        });
        Ok(())
    }

    fn check_types(&self, soc: &Soc) -> Result<()> {
        let refusal = |verb, dtype| {
            Err(Error::Invalid(format!(
                "the vector unit of {} does not {verb} {dtype}",
                soc.name()
            )))
        };
        let mut read = self.inputs.iter().map(Operand::dtype);
        match (
            read.find(|&dtype| dtype != self.dtype && !soc.vector_reads(dtype)),
            self.output.dtype(),
        ) {
            (Some(dtype), _) => refusal("read", dtype),
            (_, dtype) if dtype != self.dtype && !soc.vector_writes(dtype) => {
                refusal("write", dtype)
            }
            _ => Ok(()),
        }
    }

    fn cut(&self, soc: &Soc, workers: Workers) -> Result<(DataSlice, Buffers)> {
        let slicer = DataSlice::of(self.output.desc()).among(workers.count());
        let slicer = self.inputs.iter().fold(slicer, |slicer, input| slicer.source(input.desc()));
        // Every slot has the same size and row padding, so the widest type decides.
        let types = self.inputs.iter().chain([&self.output]).map(Operand::dtype);
        let is_narrow = types.chain([self.dtype]).all(|dtype| dtype.bits() <= 16);
        let widest = if is_narrow { DType::F16 } else { DType::F32 };
        let cut = |kept_rows| {
            let slots = INPUT_STAGES + OUTPUT_STAGES + self.registers + 1 + kept_rows;
            slicer
                .clone()
                .padded_as(widest)
                .within(
                    soc.ub_below_scratch() - (self.registers + 1) * Ub::TURN_BYTES,
                    widest.bytes(slots),
                )
                .build()
        };
        let mut slice = cut(0)?;
        let kept_rows = slice.sources().iter().filter(|plane| repeats_a_row(plane, &slice)).count();
        if kept_rows > 0 {
            slice = cut(kept_rows)?;
        }

        let ([_, rows, cols], mut ub) = (slice.pieces().tile(), Ub::default());
        let turn = Ub::TURN_BYTES / widest.bytes(1);
        let whole_turns =
            [1, (rows * cols.next_multiple_of(widest.per_block())).next_multiple_of(turn)];
        let even = ub.slots(widest, whole_turns, self.registers.div_ceil(2));
        let mut next = |count| ub.slots(widest, [rows, cols], count);
        let ports = Ports::new(next(INPUT_STAGES), next(OUTPUT_STAGES));
        let (transposed, kept_rows) = (next(1), next(kept_rows));
        ub.stagger();
        let odd = ub.slots(widest, whole_turns, self.registers / 2);
        Ok((slice, Buffers { ports, registers: [even, odd], transposed, kept_rows }))
    }
}

fn repeats_a_row(plane: &Plane, slice: &DataSlice) -> bool {
    let [_, rows, cols] = slice.pieces().shape();
    matches!(plane.desc.shape(), &[.., 1, length] if length == 1 && cols > 1 || rows > 1)
}

impl Piece<'_> {
    /// Returns register `index`, whose contents are unchanged.
    pub fn register(&self, index: usize) -> Local {
        self.buffers.registers[index % 2]
            .slot(index / 2, self.size[1], self.size[2])
            .holding(self.dtype)
    }

    /// Loads this piece of input number `input` into a register, and returns the register.
    #[track_caller]
    pub fn load(&self, core: &mut Core, input: usize, register: usize) -> Local {
        let (Buffers { ports, transposed, kept_rows, .. }, input) =
            (self.buffers, &self.inputs[input]);
        let (to, from) = (self.register(register), self.part_of(core, input.stack));
        if let Some((slot, kept)) = &input.kept {
            let row = kept_rows.slot(*slot, 1, from.cols()).holding(self.dtype);
            if kept.replace(Some(from)) != Some(from) {
                ports.load(core, row, from);
            }
            core.cast(to, row);
            return to;
        }
        if from.order() == Order::RowMajor {
            ports.load(core, to, from);
            return to;
        }
        let lines = ports.fetch(core, from.t());
        let transposed = transposed.slot(0, from.rows(), from.cols()).holding(from.dtype());
        core.transpose(if from.dtype() == self.dtype { to } else { transposed }, lines);
        core.release(lines);
        if from.dtype() != self.dtype {
            core.cast(to, transposed);
        }
        to
    }

    /// Writes the result. Only this final conversion saturates, not the steps of the formula.
    fn store(&self, core: &mut Core, output: Global, result: Local, saturates: bool) {
        // The hardware only saturates in narrowing casts, so clamp `f32` explicitly.
        if saturates && self.dtype == DType::F32 && output.dtype() == DType::F32 {
            let is_number = self.buffers.transposed.slot(0, result.rows(), result.cols());
            core.equal(is_number, result, result);
            core.mask(result, is_number, 0.0);
            core.max_scalar(result, result, f32::MIN);
            core.min_scalar(result, result, f32::MAX);
        }
        core.set_saturation(saturates);
        self.buffers.ports.store(core, self.part_of(core, output), result);
        core.set_saturation(false);
    }

    /// This piece's block of `stack`. An axis of extent 1 is broadcast.
    fn part_of(&self, core: &Core, stack: Global) -> Global {
        let side = |axis: usize, extent| {
            if extent == 1 { [0, 1] } else { [self.start[axis], self.size[axis]] }
        };
        let ([row, rows], [col, cols]) = (side(1, stack.rows()), side(2, stack.cols()));
        core.matrix(stack, self.start[0]).block(row, col, rows, cols)
    }
}
