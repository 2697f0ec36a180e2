//! Whether an attention kernel can serve a request.

use catlass_base::{DType, text};

use super::{AttentionProblem, BLOCK_TABLE, LENGTHS, MASK, TAINTED, shapes, view};
use crate::boost_comm::Request;
use crate::gemm::Spec;
use crate::gemm::support::{MAX_EXTENT, check_dtype, check_instructions};
use crate::kernel::MAX_PITCH;

/// About the fewest that a chunk of keys takes on a cube core.
const INSTRUCTIONS_PER_CHUNK: f64 = 40.0;

/// The heads that a kernel is built for.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::gemm) struct Heads {
    /// Of q and k, and of v.
    pub widths: [usize; 2],
    /// The keys in a page of its cache.
    pub page: Option<usize>,
    /// Whether it also takes narrower heads, and any mask, cache and type of output.
    pub is_general: bool,
}

pub(in crate::gemm) fn check(spec: &Spec, request: &Request) -> Result<(), String> {
    let (problem, Heads { widths, is_general, .. }) =
        (AttentionProblem::of(request).map_err(|error| error.to_string())?, spec.heads);
    check_dtype("q", spec.a.dtype, request.inputs[0].dtype())?;
    if !request.epilogue.is_empty() {
        return Err("it has no epilogue".into());
    }
    let given = [problem.head, problem.value_head];
    if given != widths && !(is_general && given[0] <= widths[0] && given[1] <= widths[1]) {
        let ([ours, theirs], limit) =
            ([widths, given].map(text::list), if is_general { "up to " } else { "" });
        return Err(format!("it takes heads of {limit}[{ours}] elements, not [{theirs}]"));
    }
    let known: &[&str] =
        if is_general { &[LENGTHS, BLOCK_TABLE, MASK, TAINTED] } else { &[LENGTHS, BLOCK_TABLE] };
    if let Some((name, _)) =
        request.named_inputs.iter().find(|(name, _)| !known.contains(&name.as_str()))
    {
        return Err(format!("it does not read `{name}`"));
    }
    if is_general {
        check_general(spec, request, problem)
    } else {
        check_exact(spec, request, problem)
    }?;

    for (name, title) in [("a", "q"), ("b", "k"), ("v", "v"), ("c", "the output")] {
        let (matrices, order) = view(request, name)?;
        let most = if name == "c" { MAX_EXTENT } else { MAX_PITCH };
        if matrices.pitch(order).is_none_or(|pitch| pitch > most) {
            return Err(format!(
                "it takes {title} with each head contiguous, and up to {most} elements from one token to the next"
            ));
        }
    }
    let AttentionProblem { batch, heads, queries, keys, .. } = problem;
    let chunks = (batch as f64 * heads as f64 * queries as f64 / spec.l1[0] as f64)
        * (keys as f64 / spec.l1[1] as f64);
    // Lengths may leave most of a cache unread.
    check_instructions(if is_general && problem.has_lengths {
        0.0
    } else {
        INSTRUCTIONS_PER_CHUNK * chunks / 2.0
    })
}

fn check_exact(spec: &Spec, request: &Request, problem: AttentionProblem) -> Result<(), String> {
    check_dtype("the output", spec.c.dtype, request.output.dtype())?;
    let [_, [.., tokens, _], _] = shapes(&request.inputs, &request.options)?;
    let cache = |page: Option<usize>| {
        page.map_or("has no pages".to_owned(), |keys| format!("has pages of {keys} keys"))
    };
    let order = |is_causal| if is_causal { "is causal" } else { "is not causal" }.to_owned();
    let meanings = [
        [spec.heads.page, problem.is_paged.then_some(tokens)].map(cache),
        [spec.options.flag("is_causal") == Some(true), problem.is_causal].map(order),
    ];
    match meanings.into_iter().find(|[ours, theirs]| ours != theirs) {
        Some([ours, theirs]) => Err(format!("it {ours}, and the request {theirs}")),
        None => Ok(()),
    }
}

fn check_general(spec: &Spec, request: &Request, problem: AttentionProblem) -> Result<(), String> {
    let AttentionProblem { batch, heads, kv_heads, queries, keys, .. } = problem;
    let is_float = |dtype| matches!(dtype, DType::F16 | DType::Bf16 | DType::F32);
    if !is_float(request.output.dtype()) {
        return Err(format!("it gives f16, bf16 or f32, not {}", request.output.dtype()));
    }
    if let Some(mask) = request.named_input(MASK) {
        let has_shape = [1, queries].iter().any(|&rows| mask.shape() == [batch, heads, rows, keys]);
        let has_type = is_float(mask.dtype()) || mask.dtype() == DType::I8;
        if !has_shape || !has_type || mask.pitch(catlass_base::Order::RowMajor).is_none() {
            return Err(format!(
                "it takes `{MASK}` broadcast to all heads and keys, with contiguous rows"
            ));
        }
    }
    let steps = [batch * kv_heads, keys.div_ceil(spec.l1[2])];
    match request.named_input(TAINTED) {
        Some(flags) if flags.shape() != steps => {
            Err(format!("it takes `{TAINTED}` as {steps:?}, not {flags}"))
        }
        _ => Ok(()),
    }
}
