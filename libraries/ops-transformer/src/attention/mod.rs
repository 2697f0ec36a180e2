//! `FlashAttention`: softmax(q kᵀ) v, without storing the whole score matrix.
//!
//! The kernels come from recipes. This module brings any request into the form that they take.

mod kernels;
mod scan;

use catlass_ops_base::{Op, copy, floats, is_row_major, read_as, write_as};
use catlass_runtime::boost_comm::{Kernel, Operand, Operands, Options, Request, Tiling};
use catlass_runtime::kernel::MAX_PITCH;
use catlass_runtime::kernel::gemm::AttentionProblem;
use catlass_runtime::kernel::gemm::attention::{
    BLOCK_TABLE, FLASH_ATTENTION, LENGTHS, MASK, PAST, TAINTED, shapes,
};
use catlass_runtime::{DType, Error, Order, Result, TensorDesc};

pub(crate) const KERNEL: Op = Op::new("flash_attention", FLASH_ATTENTION, tile).checking(check);

fn check(request: &Request) -> Result<(), String> {
    let (soc, dtype) = (&request.soc, request.inputs[0].dtype());
    floats(soc, request.inputs.iter().chain([&request.output]))?;
    floats(soc, request.named_input(MASK).filter(|mask| mask.dtype() != DType::I8))?;
    let suits = !soc.is_coupled() && soc.multiplies(dtype, dtype);
    suits
        .then_some(())
        .ok_or_else(|| format!("it needs vector cores beside the cube, which {} lacks", soc.name()))
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let [q, k, v] = shapes(&request.inputs, &request.options).map_err(Error::Invalid)?;
    let problem @ AttentionProblem { batch, heads, queries, value_head, .. } =
        AttentionProblem::of(request)?;
    let named = |name| operands.named_input(name);
    let mut input =
        |index: usize, shape, past| staged(tiling, &by_head(&operands.inputs[index], shape)?, past);
    let [q, k, v] =
        [input(0, q, None)?, input(1, k, named("past_key"))?, input(2, v, named("past_value"))?];
    let mask = named(MASK).map(|mask| mask_rows(tiling, mask, problem)).transpose()?;

    let y = by_head(&operands.output, [batch, heads, queries, value_head])?;
    write_as(tiling, &y, TensorDesc::new(y.dtype(), y.shape()), is_row_major, |tiling, y| {
        let given =
            [(LENGTHS, named(LENGTHS)), (BLOCK_TABLE, named(BLOCK_TABLE)), (MASK, mask.as_ref())];
        let given = given.into_iter().filter_map(|(name, input)| Some((name, input?)));
        let operands = given
            .fold(Operands::new(&[&q, &k, &v], y), |all, (name, input)| all.input(name, input));
        include_kernel(tiling, operands, problem)
    })
}

/// Appends the scan for values that are not finite, if one is needed, and then the kernel.
fn include_kernel(
    tiling: &mut Tiling,
    mut operands: Operands,
    problem: AttentionProblem,
) -> Result<()> {
    let AttentionProblem {
        head, value_head, queries, queries_end, scale, softcap, is_causal, ..
    } = problem;
    let options =
        Options::new().with("scale", scale).with("softcap", softcap).with("is_causal", is_causal);
    let mut request = tiling.request(&FLASH_ATTENTION, &operands, options, &[])?;
    request.options = request.options.with(PAST, queries_end - queries);

    let mut builds = kernels::for_heads(operands.inputs[0].dtype(), problem).peekable();
    let refusal = match builds.peek().map(|build| build.gemm.supports(&request)) {
        Some(Err(reason)) => reason,
        _ => format!(
            "heads of {head} and {value_head} elements do not fit the buffers of {}",
            tiling.soc().name()
        ),
    };
    let build = builds
        .find(|build| build.gemm.supports(&request).is_ok())
        .ok_or(Error::Invalid(refusal))?;
    if let Some(flags) = scan::tile(tiling, problem, build.step, &operands)? {
        request.named_inputs.push((TAINTED.to_owned(), flags.desc().clone()));
        operands = operands.input(TAINTED, &flags);
    }
    build.gemm.tile(&request, &operands, tiling)
}

fn by_head(x: &Operand, [batch, heads, tokens, d]: [usize; 4]) -> Result<Operand> {
    if x.shape().len() == 4 {
        Ok(x.clone())
    } else {
        x.reshape([batch, tokens, heads, d])?.permute(&[0, 2, 1, 3])
    }
}

/// Returns `x` in a layout that can be copied to L1, appended to `past` if there is one.
fn staged(tiling: &mut Tiling, x: &Operand, past: Option<&Operand>) -> Result<Operand> {
    let Some(past) = past else {
        return read_as(tiling, x, x.shape(), |desc| {
            desc.pitch(Order::RowMajor).is_some_and(|pitch| pitch <= MAX_PITCH)
        });
    };
    let (mut shape, before) = (x.shape().to_vec(), past.shape()[2]);
    shape[2] += before;
    let all = tiling.scratch(TensorDesc::new(x.dtype(), &shape));
    copy(tiling, &all.narrow(2, 0..before)?, past)?;
    copy(tiling, &all.narrow(2, before..shape[2])?, x).map(|()| all)
}

/// Returns the mask as one matrix per head. The matrix has a single row if all queries share it.
fn mask_rows(tiling: &mut Tiling, mask: &Operand, problem: AttentionProblem) -> Result<Operand> {
    let mut shape = [1, 1, 1, problem.keys];
    shape
        .iter_mut()
        .rev()
        .zip(mask.shape().iter().rev())
        .skip(1)
        .for_each(|(ours, given)| *ours = *given);
    let rows = read_as(tiling, &mask.broadcast_to(shape)?, &shape, is_row_major)?;
    rows.broadcast_to([problem.batch, problem.heads, shape[2], problem.keys])
}
