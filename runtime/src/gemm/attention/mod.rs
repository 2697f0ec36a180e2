//! The host's side of an attention kernel: the operator's signature, and a request as a kernel sees it.

mod signature;
pub(super) mod support;

use catlass_base::{Error, Order, Result, TensorDesc};

pub use self::signature::{
    BLOCK_TABLE, FLASH_ATTENTION, LENGTHS, MASK, check_per_sequence, shapes,
};
use crate::boost_comm::{Call, Request};
use crate::kernel::{Indices, Launch, MAX_PITCH};
use crate::sim::Tensor;

/// An input that only a general kernel takes: for each head of v and each of its steps, whether a value that some
/// query must not see is infinite or NaN.
pub const TAINTED: &str = "tainted";

/// An option that only a general kernel takes: how many of the keys in `k` come before the first query.
pub const PAST: &str = "past";

/// The sizes and options that an attention kernel's tiling starts from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AttentionProblem {
    /// The number of sequences.
    pub batch: usize,
    /// The heads of q.
    pub heads: usize,
    /// The heads of k and v.
    pub kv_heads: usize,
    /// The queries of each head.
    pub queries: usize,
    /// The most keys that a sequence has, and that any mask covers.
    pub keys: usize,
    /// The keys that causality lets the last query see, unless each sequence has a length.
    pub queries_end: usize,
    /// The elements in a head of q and of k.
    pub head: usize,
    /// The elements in a head of v.
    pub value_head: usize,
    /// The entries of `table` for each sequence.
    pub pages: usize,
    /// The number of blocks that the kernel may use.
    pub cores: usize,
    /// The factor of the scores.
    pub scale: f32,
    /// What the scaled scores are capped at, or 0.
    pub softcap: f32,
    /// Whether a query is kept from later keys.
    pub is_causal: bool,
    /// Whether `lengths` is given.
    pub has_lengths: bool,
    /// Whether `table` is given.
    pub is_paged: bool,
    /// Whether `tainted` is given.
    pub has_taint: bool,
    /// The keys of each sequence.
    pub lengths: Indices,
    /// The pages of each sequence.
    pub table: Indices,
    /// See [`TAINTED`].
    pub tainted: Indices,
}

impl AttentionProblem {
    /// The problem of a request, with no lists yet.
    pub fn of(request: &Request) -> Result<Self> {
        let options = &request.options;
        let [[batch, heads, queries, head], k, v] =
            shapes(&request.inputs, options).map_err(Error::Invalid)?;
        let ([past, keys], table) = (signature::keys(request, k), request.named_input(BLOCK_TABLE));
        Ok(Self {
            batch,
            heads,
            kv_heads: k[1],
            queries,
            keys: signature::unmasked(request, keys),
            queries_end: options.size(PAST).unwrap_or(past).saturating_add(queries),
            head,
            value_head: v[3],
            pages: table.and_then(|table| table.shape().get(1).copied()).unwrap_or(0),
            cores: request.cores,
            scale: options.number("scale").unwrap_or((head as f32).sqrt().recip()),
            softcap: options.number("softcap").filter(|&cap| cap > 0.0).unwrap_or(0.0),
            is_causal: options.flag("is_causal") == Some(true),
            has_lengths: request.named_input(LENGTHS).is_some(),
            is_paged: table.is_some(),
            has_taint: request.named_input(TAINTED).is_some(),
            lengths: Indices::NONE,
            table: Indices::NONE,
            tainted: Indices::NONE,
        })
    }

    /// The same problem, with the call's lists bound to a launch.
    pub(super) fn bind(
        mut self,
        request: &Request,
        call: &Call,
        launch: &mut Launch,
    ) -> Result<Self> {
        let [_, k, _] = shapes(&request.inputs, &request.options).map_err(Error::Invalid)?;
        if let Ok(lengths) = call.named_input(LENGTHS) {
            self.lengths =
                bind_lengths(launch, LENGTHS, lengths, [0, signature::keys(request, k)[1]]);
        }
        if let Ok(table) = call.named_input(BLOCK_TABLE) {
            self.table = launch.table(BLOCK_TABLE, table, k[0])?;
        }
        if let Ok(flags) = call.named_input(TAINTED) {
            self.tainted =
                launch.indices(TAINTED, flags, vec![0; flags.desc().elements()], |_| Ok(()));
        }
        Ok(self)
    }
}

/// Binds the lengths of sequences, each of which must be from `least` to `most`.
pub fn bind_lengths(
    launch: &mut Launch,
    name: &str,
    lengths: &Tensor,
    [least, most]: [usize; 2],
) -> Indices {
    launch.indices(name, lengths, vec![most; lengths.desc().elements()], move |lengths| {
        let wrong = lengths.iter().position(|length| !(least..=most).contains(length));
        wrong.map_or(Ok(()), |at| {
            Err(format!("sequence {at} has {} tokens, not {least} to {most}", lengths[at]))
        })
    })
}

/// One of a request's tensors as a stack of matrices, with its order. `a`, `b` and `c` are q, kᵀ and the output.
pub(super) fn view(request: &Request, name: &str) -> Result<(TensorDesc, Order), String> {
    let [q @ [batch, heads, queries, _], k, v] = shapes(&request.inputs, &request.options)?;
    // A kernel takes the heads that share their keys together, and one copy is faster than one for each.
    let joined = |rows: TensorDesc| {
        let joined = rows.reshape([batch, k[1], heads / k[1] * queries, rows.shape()[3]]).ok();
        joined
            .filter(|it| it.pitch(Order::RowMajor).is_some_and(|pitch| pitch <= MAX_PITCH))
            .unwrap_or(rows)
    };
    let view = match name {
        "a" => by_head(&request.inputs[0], q).map(joined),
        "b" => {
            return Ok((
                by_head(&request.inputs[1], k).map_err(|it| it.to_string())?.t(),
                Order::ColMajor,
            ));
        }
        "v" => by_head(&request.inputs[2], v),
        "c" => by_head(&request.output, [batch, heads, queries, v[3]]).map(joined),
        _ => Ok(request.named_input(name).ok_or_else(|| format!("`{name}` is needed"))?.clone()),
    };
    view.map(|view| (view, Order::RowMajor)).map_err(|error| error.to_string())
}

fn by_head(x: &TensorDesc, [batch, heads, tokens, d]: [usize; 4]) -> Result<TensorDesc> {
    if x.shape().len() == 4 {
        Ok(x.clone())
    } else {
        x.reshape([batch, tokens, heads, d])?.permute(&[0, 2, 1, 3])
    }
}
