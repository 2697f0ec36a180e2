//! `ReduceSum`, `ReduceMax`, `ReduceMin` and `ReduceMean`, over any axes. Each run of adjacent
//! reduced axes takes one pass. Intermediate results are `f32`, or `i32` for `i32` inputs.

mod pass;

use std::cmp::Reverse;

use catlass_ops_base::{Fold, Map, Op, axis, copy, read_as, write_as};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling,
};
use catlass_runtime::{DType, Error, Result, TensorDesc};

use self::pass::Pass;
use crate::integer::floats_or_integers;

pub(crate) const KERNELS: &[Op] = &[
    Op::new("reduce_sum", signature("ReduceSum"), |request, operands, tiling| {
        tile(request, operands, tiling, Fold::Sum, 1.0)
    })
    .checking(|request| match request.inputs[0].dtype() {
        DType::I8 => Err("a sum would overflow i8; cast it to i32".into()),
        _ => floats_or_integers(request),
    }),
    Op::new("reduce_max", signature("ReduceMax"), |request, operands, tiling| {
        tile(request, operands, tiling, Fold::Max, 1.0)
    })
    .checking(floats_or_integers),
    Op::new("reduce_min", signature("ReduceMin"), |request, operands, tiling| {
        tile(request, operands, tiling, Fold::Min, 1.0)
    })
    .checking(floats_or_integers),
    Op::new("reduce_mean", signature("ReduceMean"), |request, operands, tiling| {
        let count = request.inputs[0].elements() / request.output.elements();
        tile(request, operands, tiling, Fold::Sum, 1.0 / count as f32)
    }),
];

const fn signature(name: &'static str) -> Signature {
    Signature::new(name, OpType::Reduction, &["x"], infer)
        .with_options(&[
            ("axes", OptionType::Integers),
            ("keepdims", OptionType::Flag),
            ("noop_with_empty_axes", OptionType::Flag),
        ])
        .with_positional_options(&["axes"])
}

/// For each axis, whether it is reduced.
fn reduced_axes(x: &TensorDesc, options: &Options) -> Result<Vec<bool>, String> {
    let given = options.integers("axes").unwrap_or_default();
    let is_all = given.is_empty() && options.flag("noop_with_empty_axes") != Some(true);
    let mut reduced = vec![is_all; x.shape().len()];
    for &given in given {
        if std::mem::replace(&mut reduced[axis(given, x)?], true) {
            return Err(format!("`axes` has {given} twice"));
        }
    }
    Ok(reduced)
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let (x, keeps) = (&inputs[0], options.flag("keepdims").unwrap_or(true));
    let extent = |(&extent, is_reduced)| if is_reduced { keeps.then_some(1) } else { Some(extent) };
    let shape = x.shape().iter().zip(reduced_axes(x, options)?).filter_map(extent);
    Ok(TensorDesc::new(x.dtype(), Vec::from_iter(shape)))
}

/// Tiles a reduction whose result is then multiplied by `scale`.
fn tile(
    request: &Request,
    operands: &Operands,
    tiling: &mut Tiling,
    fold: Fold,
    scale: f32,
) -> Result<()> {
    let (x, y) = (&operands.inputs[0], &operands.output);
    if x.desc().elements() == 0 {
        return Map::new("Reduce", y, &[]).tile(tiling, move |core, piece| {
            core.fill(piece.register(0), fold.identity() * scale);
            piece.register(0)
        });
    }
    let reduced = reduced_axes(x.desc(), &request.options).map_err(Error::Invalid)?;
    let kept = x
        .shape()
        .iter()
        .zip(&reduced)
        .map(|(&extent, &is_reduced)| if is_reduced { 1 } else { extent });
    let y = y.reshape(Vec::from_iter(kept))?;

    // Sort the axes by stride, so that a transposed tensor is dense too.
    let mut order = Vec::from_iter(0..reduced.len());
    order.sort_by_key(|&axis| Reverse(x.desc().strides()[axis]));
    let (x, y) = (x.permute(&order)?, y.permute(&order)?);
    let axes = x.shape().iter().zip(&order).map(|(&extent, &axis)| (extent, reduced[axis]));
    let mut runs = Vec::from_iter(axes.filter(|&(extent, _)| extent > 1));
    runs.dedup_by(|next, run| {
        run.0 *= if next.1 == run.1 { next.0 } else { 1 };
        next.1 == run.1
    });
    if runs.iter().all(|&(_, is_reduced)| !is_reduced) {
        return copy(tiling, &y, &x);
    }

    let x = read_as(tiling, &x, x.shape(), TensorDesc::is_dense)?;
    let dense = TensorDesc::new(y.dtype(), y.shape());
    write_as(tiling, &y, dense, TensorDesc::is_dense, |tiling, y| {
        passes(tiling, y, x, runs, fold, scale)
    })
}

/// Reduces the dense tensor `x` one run of axes at a time, longest run first. `runs` lists each
/// run's extent and whether it is reduced.
fn passes(
    tiling: &mut Tiling,
    y: &Operand,
    mut x: Operand,
    mut runs: Vec<(usize, bool)>,
    fold: Fold,
    scale: f32,
) -> Result<()> {
    let is_left = |&(extent, is_reduced): &(usize, bool)| is_reduced && extent > 1;
    let dtype = if x.dtype() == DType::I32 { DType::I32 } else { DType::F32 };
    while let Some(at) =
        (0..runs.len()).filter(|&at| is_left(&runs[at])).max_by_key(|&at| runs[at].0)
    {
        let [outer, inner] =
            [&runs[..at], &runs[at + 1..]].map(|runs| runs.iter().map(|run| run.0).product());
        let pass = Pass::new(tiling, fold, dtype, [outer, runs[at].0, inner])?;
        runs[at].0 = pass.parts();
        let (target, scale) = match runs.iter().any(is_left) {
            true => (tiling.scratch(TensorDesc::new(dtype, [outer, pass.parts(), inner])), 1.0),
            false => (y.clone(), scale),
        };
        pass.append(tiling, &target, &x, scale)?;
        x = target;
    }
    Ok(())
}
