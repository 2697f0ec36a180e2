//! `swiglu` and `quantize_rows` where no kernel fuses them. Each is a launch of its own, and values
//! pass from one launch to the next in f32.

use catlass_base::epilogue::{ROW_SCALES, around_pairing};
use catlass_ops_base::{Fold, Map, Ports, Ub, Workers, is_row_major, read_as, write_as};
use catlass_runtime::boost_comm::{Operand, Operands, Tiling, TilingStrategy};
use catlass_runtime::{DType, Error, Order, Result, Step, TensorDesc};

use crate::epilogue;

/// The most elements in a piece of the rows that are quantised, and its most rows.
const PIECE: usize = 4096;
const PIECE_ROWS: usize = 16;

/// Applies any steps to the first of the operands' inputs.
pub(crate) fn apply(
    steps: &[Step],
    saturates: bool,
    operands: &Operands,
    tiling: &mut Tiling,
) -> Result<()> {
    let (x, y) = (&operands.inputs[0], &operands.output);
    let between = |x: &Operand, y: &Operand| {
        let mut part = operands.clone();
        (part.inputs, part.output) = (vec![x.clone()], y.clone());
        part
    };
    let after = |tiling: &mut Tiling, steps: &[Step], shape: &[usize]| {
        if steps.is_empty() {
            return Ok(x.clone());
        }
        let result = tiling.scratch(TensorDesc::new(DType::F32, shape));
        apply(steps, false, &between(x, &result), tiling).map(|()| result)
    };

    if let [earlier @ .., Step::QuantizeRows] = steps {
        let missing = || Error::Invalid(format!("`{ROW_SCALES}` is needed"));
        let scales = operands.named_input(ROW_SCALES).ok_or_else(missing)?;
        let x = after(tiling, earlier, y.shape())?;
        return quantize(tiling, &x, y, scales);
    }
    let Some([earlier, later]) = around_pairing(steps) else {
        return epilogue::apply("Epilogue", steps, saturates, operands, tiling);
    };
    let (x, is_interleaved) =
        (after(tiling, earlier, x.shape())?, steps.contains(&Step::SwigluInterleaved));
    if later.is_empty() {
        return swiglu(tiling, &x, y, is_interleaved, saturates);
    }
    let gated = tiling.scratch(TensorDesc::new(DType::F32, y.shape()));
    swiglu(tiling, &x, &gated, is_interleaved, false)?;
    epilogue::apply("Epilogue", later, saturates, &between(&gated, y), tiling)
}

fn swiglu(
    tiling: &mut Tiling,
    x: &Operand,
    y: &Operand,
    is_interleaved: bool,
    saturates: bool,
) -> Result<()> {
    let (axis, n) = (x.shape().len() - 1, x.shape()[x.shape().len() - 1]);
    let half = |index: usize| {
        if !is_interleaved {
            return x.narrow(axis, index * n / 2..(index + 1) * n / 2);
        }
        let rest = x.narrow(axis, index.min(n)..n)?;
        Ok(rest.view(rest.desc().step_by(axis, 2)?))
    };
    Map::new("SwiGLU", y, &[half(0)?, half(1)?]).saturating(saturates).tile(
        tiling,
        |core, piece| {
            let gate = piece.load(core, 0, 0);
            core.silu(gate, gate, piece.register(1));
            let up = piece.load(core, 1, 1);
            core.mul(gate, gate, up);
            gate
        },
    )
}

fn quantize(tiling: &mut Tiling, x: &Operand, y: &Operand, scales: &Operand) -> Result<()> {
    let (rows, cols) = (scales.desc().elements(), y.shape()[y.shape().len() - 1]);
    let x = read_as(tiling, x, &[rows, cols], is_row_major)?;
    let dense = [TensorDesc::new(y.dtype(), [rows, cols]), TensorDesc::new(DType::F32, [rows, 1])];
    let [of_y, of_scales] = dense;
    write_as(tiling, y, of_y, is_row_major, |tiling, y| {
        write_as(tiling, scales, of_scales, is_row_major, |tiling, scales| {
            quantize_matrix(tiling, [x, y.clone(), scales.clone()]);
            Ok(())
        })
    })
}

/// Each band of rows is read twice: for its largest magnitudes, and then to scale it.
fn quantize_matrix(tiling: &mut Tiling, [x, y, scales]: [Operand; 3]) {
    let (workers, rows, cols) = (Workers::of(tiling), x.shape()[0], x.shape()[1]);
    let height = rows.div_ceil(workers.count()).clamp(1, PIECE_ROWS);
    let length = (PIECE / height.next_power_of_two()).min(cols);
    let (bands, mut ub) = (TilingStrategy::new([rows]).at_most([height]), Ub::default());
    let mut pieces = |count| ub.slots(DType::F32, [height, length], count);
    let (ports, values) = (Ports::new(pieces(2), pieces(2)), pieces(2));
    let columns = ub.slots(DType::F32, [height, 1], 2);
    let limit = y.dtype().largest_float().unwrap_or(i8::MAX.into());

    tiling.launch(&[height, length], move |dispatch| {
        let mut launch = workers.launch("QuantizeRows", bands);
        let x = launch.input("x", &dispatch.tensor(&x)?, Order::RowMajor)?;
        let y = launch.output("y", &dispatch.tensor(&y)?, Order::RowMajor)?;
        let scales = launch.output(ROW_SCALES, &dispatch.tensor(&scales)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            ports.around(core, |core| {
                for band in Workers::share(core, bands) {
                    let ([row], [rows]) = (band.start, band.size);
                    let pieces = (0..cols).step_by(length).map(|col| (col, length.min(cols - col)));
                    let [scale, divisor] = [0, 1].map(|slot| columns.slot(slot, rows, 1));
                    let largest = values.slot(0, rows, length);
                    core.fill(largest, 0.0);
                    for (col, cols) in pieces.clone() {
                        let (piece, so_far) =
                            (values.slot(1, rows, cols), largest.block(0, 0, rows, cols));
                        ports.load(core, piece, x.block(row, col, rows, cols));
                        core.abs(piece, piece);
                        core.max(so_far, so_far, piece);
                    }
                    Fold::Max.rows(core, scale, largest, largest);
                    core.fill(divisor, limit);
                    core.div(scale, scale, divisor);
                    ports.store(core, scales.block(row, 0, rows, 1), scale);

                    core.max_scalar(divisor, scale, f32::MIN_POSITIVE);
                    for (col, cols) in pieces {
                        let piece = values.slot(1, rows, cols);
                        ports.load(core, piece, x.block(row, col, rows, cols));
                        core.div(piece, piece, divisor);
                        ports.store(core, y.block(row, col, rows, cols), piece);
                    }
                }
            });
        });
        Ok(launch)
    });
}
