//! The signature of `FlashAttention`: ONNX's Attention, plus a paged KV cache.

use catlass_base::{DType, Operator, TensorDesc};

use crate::boost_comm::{OpType, OptionType, Options, Request, Signature};

/// The name of the input that has each sequence's length.
pub const LENGTHS: &str = "nonpad_kv_seqlen";
/// The name of the input that has each sequence's pages.
pub const BLOCK_TABLE: &str = "block_table";
/// The name of the input that hides keys, or is added to their scores.
pub const MASK: &str = "attn_mask";

/// `FlashAttention(q, k, v)`: softmax(q kᵀ) v, for tensors of [batch, heads, tokens, d]. The other inputs and the
/// options are those of ONNX's Attention. With `block_table`, k and v are caches of [pages, heads, tokens, d].
pub const FLASH_ATTENTION: Signature =
    Signature::new(Operator::Attention.name(), OpType::Transformer, &["q", "k", "v"], infer)
        .with_options(&[
            ("head_dim", OptionType::Size),
            ("is_causal", OptionType::Flag),
            ("kv_num_heads", OptionType::Size),
            ("q_num_heads", OptionType::Size),
            // Accepted and ignored: it only selects an extra output, which this operator does not
            // have.
            ("qk_matmul_output_mode", OptionType::Size),
            ("scale", OptionType::Number),
            ("softcap", OptionType::Number),
            ("softmax_precision", OptionType::DType),
        ])
        .with_named_inputs(&[MASK, "past_key", "past_value", LENGTHS, BLOCK_TABLE], validate);

/// The shapes of q, k and v as [batch, heads, tokens, d]. A 3-D input has its heads side by side in
/// the last axis.
pub fn shapes(inputs: &[TensorDesc], options: &Options) -> Result<[[usize; 4]; 3], String> {
    let split = |x: &TensorDesc, heads: Option<usize>| match (x.shape(), heads) {
        (&[batch, heads, tokens, d], _) => Ok([batch, heads, tokens, d]),
        (&[batch, tokens, hidden], Some(heads @ 1..)) if hidden % heads == 0 => {
            Ok([batch, heads, tokens, hidden / heads])
        }
        _ => Err(format!(
            "{x} must be [batch, heads, tokens, d]; or [batch, tokens, hidden], with `head_dim` or numbers of heads that divide hidden"
        )),
    };
    let head_dim = options.size("head_dim");
    let heads = |x: &TensorDesc, name| {
        options.size(name).or(x
            .shape()
            .last()
            .zip(head_dim)
            .and_then(|(hidden, d)| hidden.checked_div(d)))
    };
    let (q, k) = (
        split(&inputs[0], heads(&inputs[0], "q_num_heads"))?,
        split(&inputs[1], heads(&inputs[1], "kv_num_heads"))?,
    );
    let v = split(&inputs[2], Some(k[1]))?;

    let given = [("head_dim", q[3]), ("q_num_heads", q[1]), ("kv_num_heads", k[1])];
    if let Some((name, found)) =
        given.iter().find(|(name, found)| options.size(name).is_some_and(|it| it != *found))
    {
        return Err(format!("`{name}` does not agree with the tensors, which have {found}"));
    }
    match () {
        _ if let Some(dtype) = options.dtype("softmax_precision").filter(|it| it.is_integer()) => {
            Err(format!("`softmax_precision` must be a float, not {dtype}"))
        }
        _ if options.size("qk_matmul_output_mode").is_some_and(|mode| mode > 3) => {
            Err("`qk_matmul_output_mode` must be from 0 to 3".into())
        }
        _ if options.number("softcap").is_some_and(|cap| cap < 0.0) => {
            Err("`softcap` cannot be negative".into())
        }
        _ if inputs.iter().any(|x| x.dtype() != inputs[0].dtype()) => {
            Err("q, k and v must be of one type".into())
        }
        _ if q[3] != k[3] || q[3] == 0 => Err(format!(
            "the heads of q and k must be equally wide, and not empty; not {} and {}",
            q[3], k[3]
        )),
        _ if k[..3] != v[..3] => Err(format!(
            "k and v may only differ in width, but are {} and {}",
            inputs[1], inputs[2]
        )),
        _ if k[1] == 0 || q[1] % k[1] != 0 => {
            Err(format!("the {} heads of q do not divide among the {} of k", q[1], k[1]))
        }
        _ => Ok([q, k, v]),
    }
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let ([[batch, heads, tokens, _], _, [.., d]], dtype) =
        (shapes(inputs, options)?, inputs[0].dtype());
    Ok(match inputs[0].shape().len() {
        4 => TensorDesc::new(dtype, [batch, heads, tokens, d]),
        _ => TensorDesc::new(dtype, [batch, tokens, heads.saturating_mul(d)]),
    })
}

/// The number of past keys before `k`, and the most keys that a sequence can have in total.
pub(super) fn keys(request: &Request, [.., tokens, _]: [usize; 4]) -> [usize; 2] {
    let extent =
        |name, axis: usize| request.named_input(name).and_then(|it| it.shape().get(axis).copied());
    let past = extent("past_key", 2).unwrap_or(0);
    [
        past,
        extent(BLOCK_TABLE, 1)
            .map_or(past.saturating_add(tokens), |blocks| blocks.saturating_mul(tokens)),
    ]
}

/// The number of keys that the mask covers. A short mask hides the remaining keys, unless it has
/// one column, which is broadcast.
pub(super) fn unmasked(request: &Request, keys: usize) -> usize {
    let covered = request.named_input(MASK).and_then(|mask| mask.shape().last());
    covered.filter(|&&covered| covered > 1).map_or(keys, |&covered| covered.min(keys))
}

/// Checks that `given` is an `i32` tensor of `rank` axes whose first axis is the batch.
pub fn check_per_sequence(
    name: &str,
    given: &TensorDesc,
    batch: usize,
    rank: usize,
) -> Result<(), String> {
    let fits =
        given.dtype() == DType::I32 && given.shape().len() == rank && given.shape()[0] == batch;
    let rest = if rank == 2 { ", blocks" } else { "" };
    fits.then_some(()).ok_or_else(|| format!("`{name}` must be i32[{batch}{rest}], not {given}"))
}

fn validate(request: &Request) -> Result<(), String> {
    let [[batch, heads, queries, _], k, v] = shapes(&request.inputs, &request.options)?;
    let named = |name| request.named_input(name);
    named(LENGTHS).map_or(Ok(()), |lengths| check_per_sequence(LENGTHS, lengths, batch, 1))?;
    match named(BLOCK_TABLE) {
        None if k[0] != batch => {
            return Err(format!("q has a batch of {batch}, but k has {}", k[0]));
        }
        Some(_) if named(LENGTHS).is_none() => {
            return Err(format!("`block_table` needs `{LENGTHS}`"));
        }
        Some(_) if k[0] == 0 || k[2] == 0 => return Err("the cache is empty".into()),
        table => table.map_or(Ok(()), |table| check_per_sequence(BLOCK_TABLE, table, batch, 2))?,
    }

    let [past, keys] = keys(request, k);
    if named("past_key").or(named("past_value")).is_some() {
        if named(LENGTHS).is_some() {
            return Err(format!("`past_key` and `{LENGTHS}` are two kinds of cache; give one"));
        }
        for (name, [batch, heads, _, d]) in [("past_key", k), ("past_value", v)] {
            let wanted = TensorDesc::new(request.inputs[0].dtype(), [batch, heads, past, d]);
            if named(name).is_none_or(|given| {
                (given.dtype(), given.shape()) != (wanted.dtype(), wanted.shape())
            }) {
                return Err(format!("`{name}` must be {wanted}"));
            }
        }
    }
    let Some(mask) = named(MASK) else { return Ok(()) };
    let wanted = [batch, heads, queries, unmasked(request, keys)];
    let is_mask = mask.dtype() == DType::I8 || !mask.dtype().is_integer();
    if !is_mask || mask.broadcast_to(wanted).is_err() {
        return Err(format!(
            "`attn_mask` must be floats or i8 that broadcast to {wanted:?}, not {mask}"
        ));
    }
    Ok(())
}
