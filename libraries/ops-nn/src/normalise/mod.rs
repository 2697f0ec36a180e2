//! `Softmax`, `LayerNorm` and `RMSNorm`, which normalise each row by its own statistics. The
//! statistics are kept in `f32`.

mod rows;

use catlass_ops_base::{Op, axis, check_precision, is_row_major, read_as, same_shape, write_as};
use catlass_runtime::boost_comm::{
    OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling,
};
use catlass_runtime::{Error, Result, TensorDesc};

use self::rows::{Normaliser, Statistic};

const AXIS: (&str, OptionType) = ("axis", OptionType::Integer);
const NORM_OPTIONS: &[(&str, OptionType)] =
    &[AXIS, ("epsilon", OptionType::Number), ("stash_type", OptionType::DType)];

/// Normalises along one axis.
const SOFTMAX: Signature =
    Signature::new("Softmax", OpType::Normalization, &["x"], |inputs, options| {
        first_axis(&inputs[0], options).and(same_shape(inputs, options))
    })
    .with_options(&[AXIS]);

/// Normalises over `axis` and all later axes.
const LAYER_NORM: Signature =
    Signature::new("LayerNorm", OpType::Normalization, &["x", "scale"], infer_norm)
        .with_options(NORM_OPTIONS)
        .with_named_inputs(&["bias"], |request| {
            let bias = request.named_input("bias");
            bias.map_or(Ok(()), |bias| {
                check_weights("bias", bias, &request.inputs[0], &request.options)
            })
        });

const RMS_NORM: Signature =
    Signature::new("RMSNorm", OpType::Normalization, &["x", "scale"], infer_norm)
        .with_options(NORM_OPTIONS);

pub(crate) const KERNELS: &[Op] = &[
    Op::new("softmax", SOFTMAX, softmax),
    Op::new("layer_norm", LAYER_NORM, |request, operands, tiling| {
        norm("LayerNorm", &[Statistic::Mean, Statistic::Spread], request, operands, tiling)
    }),
    Op::new("rms_norm", RMS_NORM, |request, operands, tiling| {
        norm("RMSNorm", &[Statistic::Spread], request, operands, tiling)
    }),
];

fn first_axis(x: &TensorDesc, options: &Options) -> Result<usize, String> {
    axis(options.integer("axis").unwrap_or(-1), x)
}

/// The shape of one normalised row: the shape of `x`, with every earlier axis set to 1.
fn row_shape(x: &TensorDesc, options: &Options) -> Result<Vec<usize>, String> {
    let (first, mut shape) = (first_axis(x, options)?, x.shape().to_vec());
    shape[..first].fill(1);
    Ok(shape)
}

fn check_weights(
    name: &str,
    weights: &TensorDesc,
    x: &TensorDesc,
    options: &Options,
) -> Result<(), String> {
    weights
        .broadcast_to(row_shape(x, options)?)
        .map(drop)
        .map_err(|error| format!("`{name}`: {error}"))
}

fn infer_norm(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    if options.number("epsilon").is_some_and(|epsilon| epsilon < 0.0) {
        return Err("`epsilon` cannot be negative".into());
    }
    check_precision(options, "stash_type")?;
    check_weights("scale", &inputs[1], &inputs[0], options).and(same_shape(inputs, options))
}

fn softmax(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let (x, y) = (&operands.inputs[0], &operands.output);
    let axis = first_axis(x.desc(), &request.options).map_err(Error::Invalid)?;
    let order = Vec::from_iter((0..x.shape().len()).filter(|&other| other != axis).chain([axis]));
    let normaliser = Normaliser {
        name: "Softmax",
        statistics: &[Statistic::Max, Statistic::Sum],
        epsilon: 0.0,
        weights: Vec::new(),
    };
    by_rows(tiling, normaliser, &y.permute(&order)?, &x.permute(&order)?, x.shape()[axis])
}

fn norm(
    name: &'static str,
    statistics: &'static [Statistic],
    request: &Request,
    operands: &Operands,
    tiling: &mut Tiling,
) -> Result<()> {
    let row = row_shape(&request.inputs[0], &request.options).map_err(Error::Invalid)?;
    let cols = row.iter().product();
    let weights = [&operands.inputs[1]].into_iter().chain(operands.named_input("bias"));
    let weights =
        weights.map(|it| read_as(tiling, &it.broadcast_to(&row)?, &[1, cols], is_row_major));
    let (weights, epsilon) = (weights.collect::<Result<_>>()?, request.options.number("epsilon"));
    let normaliser = Normaliser { name, statistics, epsilon: epsilon.unwrap_or(1e-5), weights };
    by_rows(tiling, normaliser, &operands.output, &operands.inputs[0], cols)
}

fn by_rows(
    tiling: &mut Tiling,
    normaliser: Normaliser,
    y: &Operand,
    x: &Operand,
    cols: usize,
) -> Result<()> {
    let shape = [x.desc().elements() / cols, cols];
    let x = read_as(tiling, x, &shape, is_row_major)?;
    let dense = TensorDesc::new(y.dtype(), shape);
    write_as(tiling, y, dense, is_row_major, |tiling, y| normaliser.tile(tiling, y.clone(), x))
}
