//! The signatures of the operators that are a matrix product.

use catlass_base::{DType, Operator, TensorDesc};

use super::attention::FLASH_ATTENTION;
use super::conv::CONV2D;
use super::matrices::AsProduct;
use super::scales::{A_BLOCK, B_BLOCK, GROUP_SIZE, QUANTISATION};
use crate::boost_comm::{OpType, OptionType, Options, Signature};

pub(super) const SATURATE: (&str, OptionType) = ("saturate", OptionType::Flag);

/// `MatMul(a, b)`: an m × k matrix times a k × n one. Further axes before those are a batch, and
/// broadcast as in NumPy. A vector is one row as A and one column as B, and the output lacks that axis.
/// The output has the [product's type](DType::product) by default.
///
/// With the option `group_size`, B stands for `(b - b_zero) * b_scale`. Those two inputs have a row
/// for each group of that many rows of B, and `b_zero` is optional. With `a_block` or `b_block`, `a_scale`
/// or `b_scale` has a scale for each block of that many rows and columns of A or of B. Scales of e8m0 come in
/// whole pairs along k. With `saturate`, a result that is too large for the output's type becomes its largest value.
pub const MATMUL: Signature =
    Signature::new(Operator::MatMul.name(), OpType::Matrix, &["a", "b"], infer_matmul)
        .with_options(&[GROUP_SIZE, A_BLOCK, B_BLOCK, SATURATE])
        .with_named_inputs(QUANTISATION, |request| Operator::MatMul.validate(request));

/// `GroupedMatMul(a, b, group_list)`: several products whose sizes an `i32` or `i64` tensor gives.
///
/// With the option `along` at `m`, the default, A is m × k, B has a k × n matrix for each group, and
/// each group has its own rows of A and C. With `k`, each has its own part of k, and its own C. With
/// `list` at `cumulative`, the default, the list has each group's end; with `counts`, its size. What
/// lies after the last group is not read or written. The other options are [`MATMUL`]'s.
pub const GROUPED_MATMUL: Signature = Signature::new(
    Operator::Grouped.name(),
    OpType::Matrix,
    &["a", "b", "group_list"],
    infer_grouped,
)
.with_options(&[
    ("along", OptionType::OneOf(&["m", "k"])),
    ("list", OptionType::OneOf(&["cumulative", "counts"])),
    GROUP_SIZE,
    A_BLOCK,
    B_BLOCK,
    SATURATE,
])
// Only the device knows which rows are whose.
.with_epilogue_view(|_| None)
.with_named_inputs(QUANTISATION, |request| Operator::Grouped.validate(request));

/// The signature under which an operator's kernels are registered.
pub fn signature(operator: Operator) -> Signature {
    match operator {
        Operator::MatMul => MATMUL,
        Operator::Grouped => GROUPED_MATMUL,
        Operator::Conv2d => CONV2D,
        Operator::Attention => FLASH_ATTENTION,
    }
}

fn check_depths(k: usize, a: &TensorDesc, rows: usize, b: &TensorDesc) -> Result<(), String> {
    if k == rows { Ok(()) } else { Err(format!("A is {a}, so B needs {k} rows, but it is {b}")) }
}

/// The batch, the rows and the columns of A, and then of B. A vector has no rows as A, and no columns as B.
type Factors<'a> = ((&'a [usize], Option<usize>, usize), (&'a [usize], usize, Option<usize>));

fn factors<'a>(a: &'a TensorDesc, b: &'a TensorDesc) -> Option<Factors<'a>> {
    let left = match *a.shape() {
        [] => return None,
        [k] => (&[][..], None, k),
        [ref batch @ .., m, k] => (batch, Some(m), k),
    };
    let right = match *b.shape() {
        [] => return None,
        [k] => (&[][..], k, None),
        [ref batch @ .., k, n] => (batch, k, Some(n)),
    };
    Some((left, right))
}

fn infer_matmul(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    let (a, b) = (&inputs[0], &inputs[1]);
    let ((ours, m, k), (theirs, rows, n)) = factors(a, b)
        .ok_or_else(|| format!("A and B must be matrices or vectors, not {a} and {b}"))?;
    check_depths(k, a, rows, b)?;
    let mut shape = TensorDesc::broadcast_shape(ours, theirs)
        .ok_or_else(|| format!("the batches of {a} and {b} do not broadcast"))?;
    shape.extend(m.into_iter().chain(n));
    Ok(TensorDesc::new(a.dtype().product(), shape))
}

fn infer_grouped(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let (a, b, list) = (&inputs[0], &inputs[1], &inputs[2]);
    let (DType::I32 | DType::I64, &[groups]) = (list.dtype(), list.shape()) else {
        return Err(format!("`group_list` must be a vector of i32 or i64, not {list}"));
    };
    let (k, rows, shape) = match (Groups::of(options).along_k, a.shape(), b.shape()) {
        (false, &[m, k], &[count, rows, n]) if count == groups => (k, rows, vec![m, n]),
        (true, &[m, k], &[rows, n]) => (k, rows, vec![groups, m, n]),
        (false, ..) => {
            return Err(format!(
                "{groups} groups along m take A as [m, k] and B as [{groups}, k, n], not {a} and {b}"
            ));
        }
        (true, ..) => {
            return Err(format!("groups along k take A and B as matrices, not {a} and {b}"));
        }
    };
    check_depths(k, a, rows, b)?;
    Ok(TensorDesc::new(a.dtype().product(), shape))
}

/// The options of [`GROUPED_MATMUL`].
#[derive(Clone, Copy)]
pub(super) struct Groups {
    pub along_k: bool,
    pub has_counts: bool,
}

impl Groups {
    pub fn of(options: &Options) -> Self {
        Self {
            along_k: options.word("along") == Some("k"),
            has_counts: options.word("list") == Some("counts"),
        }
    }
}
