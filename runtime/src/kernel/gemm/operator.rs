//! The operators that are a matrix product, and how each one's tensors are seen as matrices.

use super::conv::{self, CONV2D, Sliding};
use crate::boost_comm::{OpType, OptionType, Options, Request, Signature};
use crate::kernel::Window;
use crate::{DType, Extent, Operator, Step, TensorDesc};

const QUANTISATION: &[&str] = &["b_scale", "b_zero"];
const GROUP_SIZE: (&str, OptionType) = ("group_size", OptionType::Size);
pub(super) const SATURATE: (&str, OptionType) = ("saturate", OptionType::Flag);

/// `MatMul(a, b)`: an m × k matrix times a k × n one. Further axes before those are a batch, and
/// broadcast as in NumPy. A vector is one row as A and one column as B, and the output lacks that axis.
/// The output has the [product's type](DType::product) by default.
///
/// With the option `group_size`, B stands for `(b - b_zero) * b_scale`. Those two inputs have a row
/// for each group of that many rows of B, and `b_zero` is optional. With `saturate`, a result that
/// is too large for the output's type becomes its largest value.
pub const MATMUL: Signature =
    Signature::new(Operator::MatMul.name(), OpType::Matrix, &["a", "b"], infer_matmul)
        .with_options(&[GROUP_SIZE, SATURATE])
        .with_named_inputs(QUANTISATION, |request| Operator::MatMul.validate(request));

/// `GroupedMatMul(a, b, group_list)`: several products whose sizes an `i32` tensor gives.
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
    SATURATE,
])
// Only the device knows which rows are whose.
.with_epilogue_view(|_| None)
.with_named_inputs(QUANTISATION, |request| Operator::Grouped.validate(request));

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
    let (DType::I32, &[groups]) = (list.dtype(), list.shape()) else {
        return Err(format!("`group_list` must be a vector of i32, not {list}"));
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

/// What follows takes requests whose output has been inferred.
impl Operator {
    /// The operator's signature.
    pub fn signature(self) -> Signature {
        match self {
            Self::MatMul => MATMUL,
            Self::Grouped => GROUPED_MATMUL,
            Self::Conv2d => CONV2D,
        }
    }

    /// Whether A and B are vectors.
    pub(super) fn vectors(self, request: &Request) -> [bool; 2] {
        [0, 1].map(|index| self == Self::MatMul && request.inputs[index].shape().len() == 1)
    }

    /// The shape of the stack of products: a batch, the groups or the images.
    pub(super) fn stack(self, request: &Request) -> &[usize] {
        let output = request.output.shape();
        match self {
            Self::MatMul => {
                let sides = self.vectors(request).into_iter().filter(|is_vector| !is_vector);
                &output[..output.len() - sides.count()]
            }
            Self::Grouped => request.inputs[2].shape(),
            Self::Conv2d => &output[..1],
        }
    }

    /// The rows and columns of one matrix of the output.
    pub(super) fn sides(self, request: &Request) -> [usize; 2] {
        match (self, request.output.shape()) {
            (Self::Conv2d, &[_, channels, height, width]) => {
                [height.saturating_mul(width), channels]
            }
            (_, shape) => {
                let ([no_rows, no_cols], mut axes) = (self.vectors(request), shape.iter().rev());
                let mut side = |is_absent| if is_absent { 1 } else { *axes.next().unwrap_or(&1) };
                let (n, m) = (side(no_cols), side(no_rows));
                [m, n]
            }
        }
    }

    pub(super) fn window(self, request: &Request) -> Result<Window, String> {
        if self != Self::Conv2d {
            return Ok(Window::POINT);
        }
        let Sliding { strides, dilations, pads } = Sliding::of(&request.inputs, &request.options)?;
        let sides = [&request.inputs[0], &request.output, &request.inputs[1]]
            .map(|desc| [desc.shape()[2], desc.shape()[3]]);
        Window::new(sides, strides, dilations, pads)
    }

    /// `a`, `b`, `c` or a named input, as a stack of matrices. An epilogue's input has an `extent`.
    pub(super) fn view(
        self,
        request: &Request,
        name: &str,
        extent: Option<Extent>,
    ) -> Result<TensorDesc, String> {
        let given = match name {
            "a" => &request.inputs[0],
            "b" => &request.inputs[1],
            "c" => &request.output,
            _ => request.named_input(name).ok_or_else(|| format!("`{name}` is needed"))?,
        };
        let (stack, [m, n]) = (self.stack(request), self.sides(request));
        let matrices = match (extent, given.shape()) {
            (Some(vector @ (Extent::PerRow | Extent::PerColumn)), _) => {
                vector.as_matrices(given, m)
            }
            (Some(Extent::Matrix), shape)
                if self == Self::Conv2d && shape != request.output.shape() =>
            {
                return Err(format!(
                    "`{name}` must be {:?} like the output, not {shape:?}",
                    request.output.shape()
                ));
            }
            _ if self == Self::Conv2d => given
                .as_pixels()
                .ok_or_else(|| format!("the rows of `{name}` do not follow each other evenly"))?,
            _ => self.with_both_sides(request, name, given),
        };
        if (self, name) == (Self::Conv2d, "b") {
            return Ok(matrices);
        }
        let wanted = match extent {
            Some(extent) => Some(extent.dims(m, n)),
            None if QUANTISATION.contains(&name) => {
                let group = request.options.size("group_size").unwrap_or(0);
                let depth = request.inputs[0].shape().last().copied().unwrap_or(0);
                Some([depth.div_ceil(group.max(1)), n])
            }
            None => None,
        };
        let wanted = wanted.as_ref().map_or(&[][..], |sides| sides);
        matrices.stacked(stack).filter(|stacked| stacked.shape().ends_with(wanted)).ok_or_else(
            || {
                let each = if stack.is_empty() {
                    String::new()
                } else {
                    format!(", once or for each of {stack:?},")
                };
                format!(
                    "`{name}` must be {wanted:?}{each} beside a {m}×{n} output, not {:?}",
                    given.shape()
                )
            },
        )
    }

    /// Puts back the axes that a vector lacks, and that its product does.
    fn with_both_sides(self, request: &Request, name: &str, given: &TensorDesc) -> TensorDesc {
        let ([no_rows, no_cols], mut matrices) = (self.vectors(request), given.clone());
        if no_cols && matches!(name, "b" | "c") {
            matrices = matrices.with_axis(matrices.shape().len(), 1);
        }
        if no_rows && matches!(name, "a" | "c") {
            matrices = matrices.with_axis(matrices.shape().len() - 1, 1);
        }
        matrices
    }

    pub(super) fn validate(self, request: &Request) -> Result<(), String> {
        if self == Self::Conv2d {
            conv::check_bias(request)?;
        }
        let is_quantised = request.options.size("group_size").unwrap_or(0) > 0;
        for name in QUANTISATION {
            match (is_quantised, request.named_input(name)) {
                (false, Some(_)) => return Err(format!("`{name}` needs the option `group_size`")),
                (true, given) if given.is_some() || *name == "b_scale" => {
                    drop(self.view(request, name, None)?)
                }
                _ => {}
            }
        }
        let mut inputs = request.epilogue.iter().filter_map(Step::input);
        if !self.vectors(request).contains(&true) {
            return inputs.try_for_each(|(name, it)| self.view(request, name, Some(it)).map(drop));
        }
        // Such an epilogue runs on its own, and sees the output in the shape that it has.
        inputs.try_for_each(|(name, extent)| {
            let (given, output) = (request.named_input(name), &request.output);
            let view = given.and_then(|given| extent.beside(given, output.shape()));
            view.map(drop).ok_or_else(|| format!("`{name}` must be given, and fit {output}"))
        })
    }
}
