//! Brings operands into the layout that a kernel needs: by a view where possible, and otherwise by
//! a copy. The copy is a separate launch, so it shows in reports.

use catlass_runtime::boost_comm::{Operand, Tiling};
use catlass_runtime::{DType, Order, Result, TensorDesc};

use crate::Map;

/// Returns whether each row is contiguous.
pub fn is_row_major(desc: &TensorDesc) -> bool {
    desc.pitch(Order::RowMajor).is_some()
}

/// Copies `from` into `to`, broadcasting if needed. A conversion between types rounds to nearest.
pub fn copy(tiling: &mut Tiling, to: &Operand, from: &Operand) -> Result<()> {
    let dtype = if to.dtype() == from.dtype() { to.dtype() } else { DType::F32 };
    let map = Map::new("copy", to, std::slice::from_ref(from)).in_type(dtype);
    map.tile(tiling, |core, piece| piece.load(core, 0, 0))
}

/// Returns `input` reshaped to `shape`, in a layout that `suits` accepts, copying it if needed.
/// `suits` must accept a dense layout.
pub fn read_as(
    tiling: &mut Tiling,
    input: &Operand,
    shape: &[usize],
    suits: fn(&TensorDesc) -> bool,
) -> Result<Operand> {
    if let Some(view) = input.reshape(shape).ok().filter(|view| suits(view.desc())) {
        return Ok(view);
    }
    let dense = tiling.scratch(TensorDesc::new(input.dtype(), input.shape()));
    copy(tiling, &dense, input)?;
    dense.reshape(shape)
}

/// Calls `write` with an output that has the type and shape of `dense`, in a layout that `suits`
/// accepts. If `output` cannot be viewed that way, `write` fills a scratch tensor, which is then
/// copied to `output`.
pub fn write_as(
    tiling: &mut Tiling,
    output: &Operand,
    dense: TensorDesc,
    suits: fn(&TensorDesc) -> bool,
    write: impl FnOnce(&mut Tiling, &Operand) -> Result<()>,
) -> Result<()> {
    let view = output.reshape(dense.shape()).ok();
    if let Some(view) = view.filter(|view| view.dtype() == dense.dtype() && suits(view.desc())) {
        return write(tiling, &view);
    }
    let scratch = tiling.scratch(dense);
    write(tiling, &scratch)?;
    copy(tiling, output, &scratch.reshape(output.shape())?)
}
