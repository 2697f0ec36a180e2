//! `MatMul` for any strides. The generated kernels need row-major A and C, and take B in either
//! order; an operand in any other layout is copied.

use catlass_ops_base::{Map, Op, copy, is_row_major};
use catlass_runtime::boost_comm::{
    DataSlice, Operand, Operands, Options, Request, Tiling, TilingStrategy,
};
use catlass_runtime::kernel::gemm::{Gemm, MATMUL};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

use crate::epilogue::saturates;
use crate::kernels::*;
use crate::widen::{dequantised, factor_type, widened};

pub(crate) const KERNEL: Op = Op::new("matmul", MATMUL, tile).checking(check).fallback();

/// The rows and columns of the generated kernels' tile on A2.
const TILE: [usize; 2] = [128, 256];

fn group_size(request: &Request) -> Option<usize> {
    request.options.size("group_size").filter(|&size| size > 0)
}

pub(crate) fn check(request: &Request) -> Result<(), String> {
    let ([a, b], soc) = ([0, 1].map(|index| request.inputs[index].dtype()), &request.soc);
    let factor = factor_type(a, b).filter(|&it| kernel(it, it.product(), false).is_some());
    let factor = factor.ok_or_else(|| {
        format!("it needs A and B of the same type (f32, f16, bf16 or i8), or narrower types that widen to one; not {a} and {b}")
    })?;
    let (is_scaled, accumulator) = (group_size(request).is_some(), factor.accumulator());
    if ["a_block", "b_block"].iter().any(|name| request.options.integers(name).is_some()) {
        return Err("it applies no block scales; a recipe with `quant` does".into());
    }
    if is_scaled && factor.is_integer() {
        return Err("it cannot apply group scales to B when A is an integer type".into());
    }
    // Converted operands are only supported to produce the accumulators for an unfused epilogue.
    // This path is too slow to stand in for a recipe.
    let is_ready = |x: &TensorDesc| x.dtype() == factor && x.is_plain();
    if (is_scaled || !request.inputs.iter().all(is_ready)) && request.output.dtype() != accumulator
    {
        return Err(format!(
            "with a narrow, scaled or blocked operand, it can only output {accumulator}"
        ));
    }
    let multiplies = soc.multiplies(factor, factor);
    multiplies.then_some(()).ok_or_else(|| format!("{} cannot multiply {factor}", soc.name()))
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let [a, b, c] = as_matrices(operands)?;
    let dtype = factor_type(a.dtype(), b.dtype()).expect("the support check has found one");
    let factors = ["b_scale", "b_zero"].into_iter().filter_map(|name| operands.named_input(name));
    let b = match group_size(request) {
        Some(group) => dequantised(tiling, &b, dtype, group, &Vec::from_iter(factors))?,
        None => widened(tiling, &b, dtype)?,
    };
    let a = widened(tiling, &a, dtype)?;
    multiply(tiling, &c, [&a, &b], saturates(request))
}

/// Returns A, B and C as matrices, adding an axis of extent 1 where an operand is a vector.
fn as_matrices(operands: &Operands) -> Result<[Operand; 3]> {
    let (mut a, mut b) = (operands.inputs[0].clone(), operands.inputs[1].clone());
    let mut shape = operands.output.shape().to_vec();
    if let [k] = *b.shape() {
        b = b.reshape([k, 1])?;
        shape.push(1);
    }
    if let [k] = *a.shape() {
        a = a.reshape([1, k])?;
        shape.insert(shape.len() - 1, 1);
    }
    Ok([a, b, operands.output.reshape(shape)?])
}

/// The generated kernel for these types, if there is one. `n_by_k` means that B is column-major.
fn kernel(dtype: DType, output: DType, n_by_k: bool) -> Option<fn() -> Gemm> {
    use DType::*;
    let both: [fn() -> Gemm; 2] = match (dtype, output) {
        (F16, F16) => [f16_kn::register::gemm, f16_nk::register::gemm],
        (F16, F32) => [f16_kn_to_f32::register::gemm, f16_nk_to_f32::register::gemm],
        (Bf16, Bf16) => [bf16_kn::register::gemm, bf16_nk::register::gemm],
        (Bf16, F32) => [bf16_kn_to_f32::register::gemm, bf16_nk_to_f32::register::gemm],
        (F32, F32) => [f32_kn::register::gemm, f32_nk::register::gemm],
        (I8, I32) => [i8_kn::register::gemm, i8_nk::register::gemm],
        _ => return None,
    };
    Some(both[usize::from(n_by_k)])
}

/// `c = a × b`, with one rounding.
pub(crate) fn multiply(
    tiling: &mut Tiling,
    c: &Operand,
    [a, b]: [&Operand; 2],
    saturates: bool,
) -> Result<()> {
    let n_by_k = !is_row_major(b.desc()) && b.desc().pitch(Order::ColMajor).is_some();
    let direct = kernel(a.dtype(), c.dtype(), n_by_k).filter(|_| is_row_major(c.desc()));
    let saturates = saturates && !c.dtype().is_integer();
    let Some(kernel) = direct.filter(|_| !saturates) else {
        if c.dtype().is_integer() && c.dtype() != a.dtype().accumulator() {
            return Err(Error::Invalid(format!(
                "it cannot output {} from {}",
                c.dtype(),
                a.dtype()
            )));
        }
        let accumulator = tiling.scratch(TensorDesc::new(a.dtype().accumulator(), c.shape()));
        multiply(tiling, &accumulator, [a, b], false)?;
        if !saturates {
            return copy(tiling, c, &accumulator);
        }
        let map = Map::new("saturate", c, &[accumulator]).saturating(true);
        return map.tile(tiling, |core, piece| piece.load(core, 0, 0));
    };
    let (a, b) = (row_major(tiling, a)?, if n_by_k { b.clone() } else { row_major(tiling, b)? });
    let [a, b, c] = as_one_matrix(&a, &b, c).unwrap_or([a, b, c.clone()]);
    tiling.include(&kernel(), &Operands::new(&[&a, &b], &c), Options::new(), &[])
}

fn row_major(tiling: &mut Tiling, matrices: &Operand) -> Result<Operand> {
    if is_row_major(matrices.desc()) {
        return Ok(matrices.clone());
    }
    let slice = DataSlice::to_order(matrices.desc(), Order::RowMajor)?.build()?;
    let repacked = tiling.scratch(slice.converted().clone());
    copy(tiling, &repacked, matrices).map(|()| repacked)
}

/// Merges a batch that shares one B into a single tall GEMM, if that needs fewer tiles and so fewer
/// reads of B.
fn as_one_matrix(a: &Operand, b: &Operand, c: &Operand) -> Option<[Operand; 3]> {
    let (&[.., m, k], &[.., n]) = (a.shape(), b.shape()) else { return None };
    let rows = c.desc().elements() / n;
    let tiles = |rows| TilingStrategy::new([rows, n]).at_most(TILE).blocks();
    (tiles(rows) < rows / m * tiles(m)).then_some(())?;
    let [a, c] = [a.reshape([rows, k]).ok()?, c.reshape([rows, n]).ok()?];
    let are_rows = is_row_major(a.desc()) && is_row_major(c.desc());
    are_rows.then_some([a, b.reshape([k, n]).ok()?, c])
}
