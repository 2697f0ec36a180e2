//! Converts narrow or zN operands to plain matrices of a type that the cube unit can multiply. A
//! generated kernel would convert them slice by slice; here each whole operand goes through global
//! memory.

use catlass_ops_base::{Map, copy, is_row_major, unpack};
use catlass_runtime::boost_comm::{Operand, Tiling};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

/// The type to multiply A and B in, or `None` if it cannot represent every value of both.
pub(crate) fn factor_type(a: DType, b: DType) -> Option<DType> {
    let factor = match a {
        DType::I4 => DType::I8,
        _ if a.is_fp8() => DType::F16,
        _ => a,
    };
    let holds_b = b == factor || (b.bits() <= 8 && (b.is_integer() || !factor.is_integer()));
    holds_b.then_some(factor)
}

/// Converts `x` to plain matrices of `dtype`, keeping its row- or column-major order.
pub(crate) fn widened(tiling: &mut Tiling, x: &Operand, dtype: DType) -> Result<Operand> {
    if let Some(pitch) = x.desc().pitch(Order::Zn) {
        return unblocked(tiling, x, dtype, pitch);
    } else if x.desc().t().pitch(Order::Zn).is_some() {
        return Ok(widened(tiling, &x.t(), dtype)?.t());
    } else if x.dtype() == dtype {
        return Ok(x.clone());
    }
    let wide = scratch_like(tiling, x, dtype, x.shape())?;
    match (x.dtype(), is_row_major(x.desc())) {
        (DType::I4, true) => unpack(tiling, &wide, x)?,
        (DType::I4, false) => unpack(tiling, &wide.t(), &x.t())?,
        _ => copy(tiling, &wide, x)?,
    }
    Ok(wide)
}

/// Converts from the zN layout, whose column strips each have room for `pitch` rows.
fn unblocked(tiling: &mut Tiling, x: &Operand, dtype: DType, pitch: usize) -> Result<Operand> {
    if !x.desc().is_like(&TensorDesc::matrix(x.dtype(), x.shape(), Order::Zn, Some(pitch))?) {
        return Err(Error::Invalid("it takes a stack of zN matrices with no gaps".into()));
    }
    let (axis, width) = (x.shape().len() - 2, x.dtype().per_block());
    let (stack, [rows, cols]) = (&x.shape()[..axis], [0, 1].map(|side| x.shape()[axis + side]));
    let strips =
        TensorDesc::new(x.dtype(), [stack, &[cols.div_ceil(width), pitch, width]].concat());
    let strips = x.view(strips).narrow(axis + 1, 0..rows)?;
    let plain = tiling.scratch(TensorDesc::new(dtype, x.shape()));
    let by_strip = Vec::from_iter((0..axis).chain([axis + 1, axis, axis + 2]));
    for [first, count, length] in runs(cols, width) {
        let from = strips.narrow(axis, first..first + count)?.narrow(axis + 2, 0..length)?;
        let from = widened(tiling, &from, dtype)?;
        let to = plain.narrow(axis + 1, first * width..first * width + count * length)?;
        copy(
            tiling,
            &to.reshape([stack, &[rows, count, length]].concat())?.permute(&by_strip)?,
            &from,
        )?;
    }
    Ok(plain)
}

/// Splits `extent` into parts of `size`. Returns up to two runs, the full parts and then a shorter
/// last part, each as [first part, number of parts, part size].
fn runs(extent: usize, size: usize) -> impl Iterator<Item = [usize; 3]> {
    let both = [[0, extent / size, size], [extent / size, 1, extent % size]];
    both.into_iter().filter(|[_, count, size]| count * size > 0)
}

/// Computes `(b - zero) * scale` in `dtype`. `factors` holds the scales and, optionally, the zero
/// points, each with one row per `group` rows of B.
pub(crate) fn dequantised(
    tiling: &mut Tiling,
    b: &Operand,
    dtype: DType,
    group: usize,
    factors: &[&Operand],
) -> Result<Operand> {
    let b = widened(tiling, b, if b.dtype() == DType::I4 { DType::I8 } else { b.dtype() })?;
    let stack_of = |x: &Operand| x.shape()[..x.shape().len().saturating_sub(2)].to_vec();
    let stack = (factors.iter())
        .try_fold(stack_of(&b), |stack, it| TensorDesc::broadcast_shape(&stack, &stack_of(it)))
        .ok_or_else(|| Error::Invalid("the scales do not fit the batch of B".into()))?;
    let (axis, [k, n]) = (stack.len(), [2, 1].map(|back| b.shape()[b.shape().len() - back]));
    let stacked = |sides: &[usize]| [&stack[..], sides].concat();
    let (b, wide) =
        (b.broadcast_to(stacked(&[k, n]))?, scratch_like(tiling, &b, dtype, &stacked(&[k, n]))?);

    for [first, count, rows] in runs(k, group) {
        let by_group = |x: &Operand, start: usize, rows: usize| {
            x.narrow(axis, start..start + count * rows)?.reshape(stacked(&[count, rows, n]))
        };
        let mut inputs = vec![by_group(&b, first * group, rows)?];
        for factor in factors {
            let all = factor.broadcast_to(stacked(&[k.div_ceil(group), n]))?;
            inputs.push(by_group(&all, first, 1)?);
        }
        let (output, has_zeros) = (by_group(&wide, first * group, rows)?, factors.len() > 1);
        Map::new("dequantise", &output, &inputs).registers(2).tile(
            tiling,
            move |core, piece| {
                let x = piece.load(core, 0, 0);
                if has_zeros {
                    let zeros = piece.load(core, 2, 1);
                    core.sub(x, x, zeros);
                }
                let scales = piece.load(core, 1, 1);
                core.mul(x, x, scales);
                x
            },
        )?;
    }
    Ok(wide)
}

fn scratch_like(
    tiling: &mut Tiling,
    model: &Operand,
    dtype: DType,
    shape: &[usize],
) -> Result<Operand> {
    let order = if is_row_major(model.desc()) { Order::RowMajor } else { Order::ColMajor };
    Ok(tiling.scratch(TensorDesc::matrix(dtype, shape, order, None)?))
}
