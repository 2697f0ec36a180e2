//! Widens 4-bit integers. Two share a byte, so they can only be moved as whole rows.

use catlass_runtime::boost_comm::{Block, Operand, Tiling, TilingStrategy};
use catlass_runtime::kernel::MAX_ROWS;
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

use crate::{Ports, Ub, Workers, is_row_major, write_as};

/// Casts the `i4` tensor `x` into `y`.
pub fn unpack(tiling: &mut Tiling, y: &Operand, x: &Operand) -> Result<()> {
    let (soc, missing) = (tiling.soc(), 2_usize.saturating_sub(x.shape().len()));
    if !soc.vector_reads(x.dtype()) || !soc.vector_writes(y.dtype()) {
        let (name, to) = (soc.name(), y.dtype());
        return Err(Error::Invalid(format!("the vector unit of {name} cannot convert i4 to {to}")));
    }
    let x = x.broadcast_to([&[1, 1][..missing], x.shape()].concat())?;
    if !is_row_major(x.desc()) {
        return Err(Error::Invalid("it takes i4 with each row contiguous".into()));
    }
    let dense = TensorDesc::new(y.dtype(), x.shape());
    write_as(tiling, y, dense, is_row_major, |tiling, y| by_rows(tiling, y.clone(), x))
}

fn by_rows(tiling: &mut Tiling, y: Operand, x: Operand) -> Result<()> {
    let layout = |[_, rows, cols]: [usize; 3]| {
        let mut ub = Ub::default();
        let mut next = |count| ub.slots(DType::F32, [rows, cols], count);
        (Ports::new(next(2), next(2)), next(1), ub.used())
    };
    let (workers, (stack, sides)) = (Workers::of(tiling), x.shape().split_at(x.shape().len() - 2));
    let tasks = TilingStrategy::new([stack.iter().product(), sides[0], sides[1]])
        .aligned_to([1, 1, DType::I4.per_block()])
        .at_most([1, MAX_ROWS, usize::MAX])
        .within(tiling.soc().ub_below_scratch(), |tile| layout(tile).2)?;
    let (ports, register, _) = layout(tasks.tile());
    tiling.launch(&tasks.tile()[1..], move |dispatch| {
        let mut launch = workers.launch("Cast", tasks);
        let x = launch.input("x", &dispatch.tensor(&x)?, Order::RowMajor)?;
        let y = launch.output("y", &dispatch.tensor(&y)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            ports.around(core, |core| {
                for Block { start, size: [_, rows, cols], .. } in Workers::share(core, tasks) {
                    let ([matrix, row, col], values) = (start, register.slot(0, rows, cols));
                    let [x, y] =
                        [x, y].map(|it| core.matrix(it, matrix).block(row, col, rows, cols));
                    ports.load(core, values, x);
                    ports.store(core, y, values);
                }
            });
        });
        Ok(launch)
    });
    Ok(())
}
