//! The scales of quantised operands: which of them a request has, and their shapes.

use catlass_base::DType;

use crate::boost_comm::{OptionType, Options, Request};

pub(super) const QUANTISATION: &[&str] = &["b_scale", "b_zero", "a_scale"];
pub(super) const GROUP_SIZE: (&str, OptionType) = ("group_size", OptionType::Size);
pub(super) const A_BLOCK: (&str, OptionType) = ("a_block", OptionType::Integers);
pub(super) const B_BLOCK: (&str, OptionType) = ("b_block", OptionType::Integers);

/// The rows and columns of an operand that share one value of this input, if the options give it any.
pub(super) fn block_of(options: &Options, input: &str) -> Result<Option<[usize; 2]>, String> {
    let block = |(name, _): (&str, OptionType)| match options.sizes(name, 0)? {
        _ if options.integers(name).is_none() => Ok(None),
        [0, _] | [_, 0] => Err(format!("`{name}` takes rows and columns from 1")),
        block => Ok(Some(block)),
    };
    let group = options.size(GROUP_SIZE.0).filter(|&rows| rows > 0).map(|rows| [rows, 1]);
    match input {
        "a_scale" => block(A_BLOCK),
        "b_scale" if group.is_some() && block(B_BLOCK)?.is_some() => {
            Err("`group_size` and `b_block` both say how B is scaled; give one".into())
        }
        "b_scale" => Ok(block(B_BLOCK)?.or(group)),
        "b_zero" => Ok(group),
        _ => Ok(None),
    }
}

/// The rows and columns of such an input, for a product of these sizes.
pub(super) fn shape_of(
    request: &Request,
    input: &str,
    [m, n, k]: [usize; 3],
) -> Result<Option<[usize; 2]>, String> {
    let is_paired = request.named_input(input).is_some_and(|it| it.dtype() == DType::E8m0);
    let along_k = |depth| k.div_ceil(depth).next_multiple_of(1 + usize::from(is_paired));
    Ok(block_of(&request.options, input)?.map(|[rows, cols]| match input {
        "a_scale" => [m.div_ceil(rows), along_k(cols)],
        _ => [along_k(rows), n.div_ceil(cols)],
    }))
}

/// How the options scale A and B, in words.
pub(super) fn describe(options: &Options) -> [String; 2] {
    [("A", A_BLOCK), ("B", B_BLOCK)].map(|(operand, (block, _))| {
        match (options.sizes(block, 0), options.size(GROUP_SIZE.0).filter(|_| operand == "B")) {
            (Ok([rows, cols]), _) if rows > 0 => {
                format!("scales {operand} in blocks of {rows} × {cols}")
            }
            (_, Some(group @ 1..)) => format!("scales B in groups of {group}"),
            _ => format!("takes {operand} unscaled"),
        }
    })
}
