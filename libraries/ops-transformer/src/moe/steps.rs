//! The steps of a mixture as operators of their own, for callers that bring the experts' products.

use catlass_ops_base::{Op, floats, is_row_major, read_as, write_as};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling,
};
use catlass_runtime::{DType, Error, Result, TensorDesc};

use super::{Sizes, gate, shuffle};

/// `MoEGate(router_logits, experts)`: writes each token's k likeliest experts into `experts`, and gives their weights.
pub(super) const GATE: Op = Op::new(
    "moe_gate",
    Signature::new("MoEGate", OpType::Transformer, &["router_logits", "experts"], |inputs, _| {
        of_gate(inputs).map(|it| TensorDesc::new(DType::F32, [it.tokens, it.k]))
    })
    .with_options(&[("normalize_routing_weights", OptionType::Flag)]),
    tile_gate,
)
.checking(|request| check(request, of_gate(&request.inputs)?));

/// `MoEDispatch(x, experts, group_list)`: gives a row of `x` for each choice, sorted by expert, and writes the end of
/// each expert's rows into `group_list`. The option `rows` keeps only the first so many.
pub(super) const DISPATCH: Op = Op::new(
    "moe_dispatch",
    Signature::new(
        "MoEDispatch",
        OpType::Transformer,
        &["x", "experts", "group_list"],
        |inputs, options| {
            let sizes = of_dispatch(inputs)?;
            let rows = options.size("rows").map_or(sizes.rows(), |rows| rows.min(sizes.rows()));
            Ok(TensorDesc::new(inputs[0].dtype(), [rows, sizes.hidden]))
        },
    )
    .with_options(&[("rows", OptionType::Size)]),
    tile_dispatch,
)
.checking(|request| check(request, of_dispatch(&request.inputs)?));

/// `MoECombine(results, experts, weights)`: the weighted sum of each token's rows, which are sorted as dispatch left
/// them. A row past the end of `results` adds nothing.
pub(super) const COMBINE: Op = Op::new(
    "moe_combine",
    Signature::new(
        "MoECombine",
        OpType::Transformer,
        &["results", "experts", "weights"],
        |inputs, options| {
            of_combine(inputs, options)
                .map(|it| TensorDesc::new(inputs[0].dtype(), [it.tokens, it.hidden]))
        },
    )
    .with_options(&[("num_experts", OptionType::Size)]),
    tile_combine,
)
.checking(|request| check(request, of_combine(&request.inputs, &request.options)?));

/// The sizes, from a matrix, the choices, and the number of experts.
fn sizes(
    matrix: &TensorDesc,
    chosen: &TensorDesc,
    experts: Option<usize>,
) -> Result<Sizes, String> {
    let (&[_, hidden], DType::I32, &[tokens, k]) = (matrix.shape(), chosen.dtype(), chosen.shape())
    else {
        return Err(format!(
            "it takes a matrix, and `experts` as i32[tokens, k]; not {matrix} and {chosen}"
        ));
    };
    let experts = experts.unwrap_or(hidden);
    let misfit = || format!("k must be from 1 to the {experts} experts, not {k}");
    (1..=experts).contains(&k).then_some(Sizes { tokens, hidden, experts, k }).ok_or_else(misfit)
}

/// The same, where the matrix has a row for each token.
fn sizes_by_token(inputs: &[TensorDesc], experts: Option<usize>) -> Result<Sizes, String> {
    let sizes = sizes(&inputs[0], &inputs[1], experts)?;
    let misfit = || format!("{} and {} must each have a row for each token", inputs[0], inputs[1]);
    (inputs[0].shape()[0] == sizes.tokens).then_some(sizes).ok_or_else(misfit)
}

fn of_gate(inputs: &[TensorDesc]) -> Result<Sizes, String> {
    sizes_by_token(inputs, None)
}

fn of_dispatch(inputs: &[TensorDesc]) -> Result<Sizes, String> {
    let (DType::I32, &[experts]) = (inputs[2].dtype(), inputs[2].shape()) else {
        return Err(format!("`group_list` must be a vector of i32, not {}", inputs[2]));
    };
    sizes_by_token(inputs, Some(experts))
}

fn of_combine(inputs: &[TensorDesc], options: &Options) -> Result<Sizes, String> {
    let experts = options.size("num_experts").ok_or("the option `num_experts` is needed")?;
    if inputs[2].shape() != inputs[1].shape() || inputs[2].dtype().is_integer() {
        return Err(format!(
            "`weights` must be floats in the shape of {}, not {}",
            inputs[1], inputs[2]
        ));
    }
    sizes(&inputs[0], &inputs[1], Some(experts))
}

fn check(request: &Request, sizes: Sizes) -> Result<(), String> {
    floats(&request.soc, [&request.inputs[0], &request.output]).and(sizes.check_limits())
}

fn read(tiling: &mut Tiling, x: &Operand) -> Result<Operand> {
    read_as(tiling, x, x.shape(), is_row_major)
}

/// Calls `write` with both outputs in rows, and the second in the type of `dtype`.
fn write_both(
    tiling: &mut Tiling,
    [list, y]: [&Operand; 2],
    dtype: DType,
    write: impl FnOnce(&mut Tiling, [Operand; 2]) -> Result<()>,
) -> Result<()> {
    write_as(
        tiling,
        list,
        TensorDesc::new(DType::I32, list.shape()),
        is_row_major,
        |tiling, list| {
            write_as(tiling, y, TensorDesc::new(dtype, y.shape()), is_row_major, |tiling, y| {
                write(tiling, [list.clone(), y.clone()])
            })
        },
    )
}

fn tile_gate(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (sizes, logits) =
        (of_gate(&request.inputs).map_err(Error::Invalid)?, read(tiling, &operands.inputs[0])?);
    let normalises = request.options.flag("normalize_routing_weights") == Some(true);
    write_both(
        tiling,
        [&operands.inputs[1], &operands.output],
        operands.output.dtype(),
        |tiling, outputs| gate::tile(tiling, sizes, outputs, logits, normalises),
    )
}

fn tile_dispatch(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (sizes, x) =
        (of_dispatch(&request.inputs).map_err(Error::Invalid)?, read(tiling, &operands.inputs[0])?);
    write_both(
        tiling,
        [&operands.inputs[2], &operands.output],
        x.dtype(),
        |tiling, [list, sorted]| {
            shuffle::dispatch(tiling, sizes, [sorted, list], [x, operands.inputs[1].clone()]);
            Ok(())
        },
    )
}

fn tile_combine(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (sizes, y) =
        (of_combine(&request.inputs, &request.options).map_err(Error::Invalid)?, &operands.output);
    let inputs = [
        read(tiling, &operands.inputs[0])?,
        operands.inputs[1].clone(),
        read(tiling, &operands.inputs[2])?,
    ];
    write_as(tiling, y, TensorDesc::new(y.dtype(), y.shape()), is_row_major, |tiling, y| {
        shuffle::combine(tiling, sizes, y.clone(), inputs)
    })
}
