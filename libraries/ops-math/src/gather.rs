//! `Gather(data, indices)`: selects slices along one axis by an `i32` index tensor.

use catlass_ops_base::{CopyRing, Op, Ub, Workers, axis, is_row_major, read_as, write_as};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling, TilingStrategy,
};
use catlass_runtime::kernel::MAX_INDICES;
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

const GATHER: Signature = Signature::new("Gather", OpType::Movement, &["data", "indices"], infer)
    .with_options(&[("axis", OptionType::Integer)]);

pub(crate) const KERNEL: Op = Op::new("gather", GATHER, tile).checking(|request| {
    let data = &request.inputs[0];
    if request.inputs[1].elements() > MAX_INDICES {
        return Err(format!("it takes up to {MAX_INDICES} indices"));
    }
    data.is_plain().then_some(()).ok_or_else(|| format!("{data} is blocked, or has 4-bit elements"))
});

fn along(data: &TensorDesc, options: &Options) -> Result<usize, String> {
    axis(options.integer("axis").unwrap_or(0), data)
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let (data, indices) = (&inputs[0], &inputs[1]);
    if indices.dtype() != DType::I32 {
        return Err(format!("`indices` must be i32, not {indices}"));
    }
    let (shape, axis) = (data.shape(), along(data, options)?);
    Ok(TensorDesc::new(
        data.dtype(),
        [&shape[..axis], indices.shape(), &shape[axis + 1..]].concat(),
    ))
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (data, indices) = (&operands.inputs[0], &operands.inputs[1]);
    let (shape, axis) =
        (data.shape(), along(data.desc(), &request.options).map_err(Error::Invalid)?);
    let [outer, inner] = [&shape[..axis], &shape[axis + 1..]].map(|axes| axes.iter().product());
    let rows = read_as(tiling, data, &[outer, shape[axis], inner], is_row_major)?;
    let picked = TensorDesc::new(data.dtype(), [outer, indices.desc().elements(), inner]);
    write_as(tiling, &operands.output, picked, is_row_major, |tiling, picked| {
        pick_rows(tiling, picked.clone(), rows, indices.clone());
        Ok(())
    })
}

/// Copies the indexed rows of each matrix in `rows` to the matching matrix in `picked`.
fn pick_rows(tiling: &mut Tiling, picked: Operand, rows: Operand, indices: Operand) {
    let [matrices, count, cols] = [0, 1, 2].map(|axis| picked.shape()[axis]);
    let (workers, copy_ring) =
        (Workers::of(tiling), CopyRing::new(&mut Ub::default(), rows.dtype(), cols));
    // Write short rows out in batches, as long as every core still gets work.
    let together =
        copy_ring.tile()[0].min(matrices.saturating_mul(count).div_ceil(workers.count()));
    let tasks =
        TilingStrategy::new([matrices, count, cols]).at_most([1, together, copy_ring.tile()[1]]);
    tiling.launch(&copy_ring.tile()[1..], move |dispatch| {
        let mut launch = workers.launch("Gather", tasks);
        let from = launch.input("data", &dispatch.tensor(&rows)?, Order::RowMajor)?;
        let to = launch.output("y", &dispatch.tensor(&picked)?, Order::RowMajor)?;
        let indices = launch.positions("indices", &dispatch.tensor(&indices)?, from.rows())?;
        launch.on_vector(move |core| {
            copy_ring.around(core, |core| {
                for task in Workers::share(core, tasks) {
                    let ([matrix, first, col], [_, rows, cols]) = (task.start, task.size);
                    let [from, to] = [from, to].map(|stack| core.matrix(stack, matrix));
                    copy_ring.collect(core, to.block(first, col, rows, cols), |core, row| {
                        from.block(core.index(indices, first + row), col, 1, cols)
                    });
                }
            });
        });
        Ok(launch)
    });
}
