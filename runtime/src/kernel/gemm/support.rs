//! Whether a GEMM kernel can serve a request. After this, tiling cannot fail.

use super::spec::{Operand, Spec};
use super::{Problem, as_matrix, estimate};
use crate::boost_comm::Request;
use crate::npu::isa::MAX_INSTRUCTIONS;
use crate::{Order, TensorDesc, text};

/// The largest m, n, k or pitch. It keeps every gap between rows inside the copies' 32-bit fields.
const MAX_EXTENT: usize = 1 << 30;

pub(super) fn check(spec: &Spec, request: &Request) -> Result<(), String> {
    let soc = &request.soc;
    if soc.architecture() != spec.architecture {
        let (name, found) = (soc.name(), soc.architecture());
        return Err(format!("it is built for {}, and {name} is {found}", spec.architecture));
    }
    if let Some(&(space, bytes)) =
        spec.buffers.iter().find(|&&(space, bytes)| bytes > soc.capacity(space))
    {
        let [needed, held] = [bytes, soc.capacity(space)].map(|bytes| text::size(bytes as u64));
        return Err(format!("it needs {needed} of {space}, and {} has {held}", soc.name()));
    }

    let operands = [
        ("A", spec.a, &request.inputs[0]),
        ("B", spec.b, &request.inputs[1]),
        ("C", spec.c, &request.output),
    ];
    operands.iter().try_for_each(|&(name, operand, given)| check_dtype(name, operand, given))?;
    operands.iter().try_for_each(|&(name, operand, given)| check_strides(name, operand, given))?;

    if request.epilogue != spec.epilogue {
        let [ours, theirs] = [&spec.epilogue, &request.epilogue].map(text::list);
        return Err(format!("its epilogue is [{ours}], not [{theirs}]"));
    }
    for (name, dtype) in &spec.inputs {
        let given = request.epilogue_input(name).ok_or_else(|| format!("it needs `{name}`"))?;
        let operand = Operand { dtype: *dtype, order: Order::RowMajor };
        check_dtype(name, operand, given)?;
        check_strides(name, operand, &as_matrix(given, spec.extent_of(name)))?;
    }

    let instructions = estimate::instructions(spec, Problem::of(request));
    if instructions > MAX_INSTRUCTIONS as f64 {
        return Err(format!(
            "it would issue about {instructions:.1e} instructions, and a launch may have {:.0e}",
            MAX_INSTRUCTIONS as f64
        ));
    }
    Ok(())
}

fn check_dtype(name: &str, operand: Operand, given: &TensorDesc) -> Result<(), String> {
    if given.dtype() == operand.dtype {
        return Ok(());
    }
    Err(format!("it takes {name} as {}, not {}", operand.dtype, given.dtype()))
}

fn check_strides(name: &str, operand: Operand, given: &TensorDesc) -> Result<(), String> {
    let Some(pitch) = given.pitch(operand.order) else {
        let other = [Order::RowMajor, Order::ColMajor]
            .into_iter()
            .find(|&order| given.pitch(order).is_some());
        let found = other.map_or_else(
            || format!("with strides {:?}", given.strides()),
            |order| order.to_string(),
        );
        return Err(format!("it takes {name} {}, not {found}", operand.order));
    };
    if given.shape().iter().chain([&pitch]).any(|&extent| extent > MAX_EXTENT) {
        return Err(format!("{name} has an extent or a pitch above {MAX_EXTENT}"));
    }
    Ok(())
}
