//! `MoE(x, router_logits, w_gate, w_up, w_down)`: sends each token through its `k` most likely
//! experts.
//!
//! An expert computes `down(silu(gate(x)) * up(x))`, with its weights stored n × k. A kernel's
//! addresses may only depend on data that an earlier launch wrote, so gating, dispatch, each GEMM
//! and the final combination are separate launches.

mod gate;
mod product;
mod shuffle;
mod steps;

use catlass_ops_base::{Map, Op, floats, is_row_major, read_as, same_shape, write_as};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Selection, Signature, Tiling,
};
use catlass_runtime::kernel::gemm::GROUPED_MATMUL;
use catlass_runtime::{DType, Error, Result, TensorDesc};

const MOE: Signature = Signature::new(
    "MoE",
    OpType::Transformer,
    &["x", "router_logits", "w_gate", "w_up", "w_down"],
    infer,
)
.with_options(&[("k", OptionType::Size), ("normalize_routing_weights", OptionType::Flag)]);

pub(crate) const KERNELS: [Op; 5] = [
    Op::new("moe", MOE, tile).checking(check),
    steps::GATE,
    steps::DISPATCH,
    steps::COMBINE,
    product::KERNEL,
];

#[derive(Clone, Copy)]
struct Sizes {
    tokens: usize,
    hidden: usize,
    experts: usize,
    k: usize,
}

impl Sizes {
    fn of(inputs: &[TensorDesc], options: &Options) -> Result<Self, String> {
        let (x, logits, gate) = (&inputs[0], &inputs[1], &inputs[2]);
        let (&[ref tokens @ .., hidden], &[experts, inner, _]) = (x.shape(), gate.shape()) else {
            return Err(format!(
                "x must be [tokens, hidden] and `w_gate` [experts, inner, hidden], not {x} and {gate}"
            ));
        };
        let up = [experts, inner, hidden];
        for (index, shape) in [(2, up), (3, up), (4, [experts, hidden, inner])] {
            let (name, given, wanted) =
                (MOE.inputs()[index], &inputs[index], TensorDesc::new(x.dtype(), shape));
            if (given.dtype(), given.shape()) != (wanted.dtype(), wanted.shape()) {
                return Err(format!("`{name}` must be {wanted}, not {given}"));
            }
        }
        let tokens = tokens.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent));
        if logits.shape().last() != Some(&experts)
            || logits.elements() != tokens.saturating_mul(experts)
        {
            return Err(format!("`router_logits` must be [{tokens}, {experts}], not {logits}"));
        }
        match options.size("k").unwrap_or(1) {
            k if (1..=experts).contains(&k) => Ok(Self { tokens, hidden, experts, k }),
            k => Err(format!("`k` must be from 1 to the {experts} experts, not {k}")),
        }
    }

    /// A token's logits must fit in one UB piece, and row counts must be exact in `f32`.
    fn check_limits(self) -> Result<(), String> {
        let [experts, k, rows] = [2048, 64, 1 << 24];
        let fits = self.experts <= experts && self.k <= k && self.rows() <= rows;
        fits.then_some(()).ok_or_else(|| {
            format!("it takes up to {experts} experts, a k of {k}, and {rows} tokens times k")
        })
    }

    /// The number of dispatched rows: one per token and chosen expert.
    fn rows(self) -> usize {
        self.tokens.saturating_mul(self.k)
    }
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    Sizes::of(inputs, options).and(same_shape(inputs, options))
}

fn check(request: &Request) -> Result<(), String> {
    floats(&request.soc, request.tensors())?;
    Sizes::of(&request.inputs, &request.options)?.check_limits()
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let sizes = Sizes::of(&request.inputs, &request.options).map_err(Error::Invalid)?;
    let (Sizes { tokens, hidden, experts, .. }, inputs) = (sizes, &operands.inputs);
    let logits = read_as(tiling, &inputs[1], &[tokens, experts], is_row_major)?;
    let normalises = request.options.flag("normalize_routing_weights") == Some(true);
    let [chosen, weights] = [DType::I32, DType::F32]
        .map(|dtype| tiling.scratch(TensorDesc::new(dtype, [tokens, sizes.k])));
    gate::tile(tiling, sizes, [chosen.clone(), weights.clone()], logits, normalises)?;

    let x = read_as(tiling, &inputs[0], &[tokens, hidden], is_row_major)?;
    let sorted = tiling.scratch(TensorDesc::new(x.dtype(), [sizes.rows(), hidden]));
    let ends = tiling.scratch(TensorDesc::new(DType::I32, [experts]));
    shuffle::dispatch(tiling, sizes, [sorted.clone(), ends.clone()], [x, chosen.clone()]);
    let (gate, up) = (
        multiply(tiling, &sorted, &inputs[2], &ends)?,
        multiply(tiling, &sorted, &inputs[3], &ends)?,
    );
    let inner = tiling.scratch(TensorDesc::new(gate.dtype(), gate.shape()));
    Map::new("SwiGLU", &inner, &[gate, up]).tile(tiling, |core, piece| {
        let gate = piece.load(core, 0, 0);
        core.silu(gate, gate, piece.register(1));
        let up = piece.load(core, 1, 1);
        core.mul(gate, gate, up);
        gate
    })?;
    let results = multiply(tiling, &inner, &inputs[4], &ends)?;

    let dense = TensorDesc::new(operands.output.dtype(), [tokens, hidden]);
    write_as(tiling, &operands.output, dense, is_row_major, |tiling, y| {
        shuffle::combine(tiling, sizes, y.clone(), [results, chosen, weights])
    })
}

/// Multiplies each expert's rows of `x` by that expert's weights. Uses a registered kernel, such as
/// a tuned one, if any fits, and otherwise this crate's own.
fn multiply(
    tiling: &mut Tiling,
    x: &Operand,
    weights: &Operand,
    ends: &Operand,
) -> Result<Operand> {
    let weights = read_as(tiling, weights, weights.shape(), is_row_major)?;
    let y = tiling.scratch(TensorDesc::new(x.dtype(), [x.shape()[0], weights.shape()[1]]));
    let operands = Operands::new(&[x, &weights.t(), ends], &y);
    let request = tiling.request(&GROUPED_MATMUL, &operands, Options::new(), &[])?;
    match tiling.registry().choose(GROUPED_MATMUL.name(), &request, &Selection::new()) {
        Ok(choice) => tiling.include_choice(&choice, &request, &operands)?,
        Err(_) => tiling.include(&product::KERNEL, &operands, Options::new(), &[])?,
    }
    Ok(y)
}
