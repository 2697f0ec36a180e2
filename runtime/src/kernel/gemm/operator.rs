//! The operators that are a matrix product, and how each one's tensors are seen as matrices.

use crate::boost_comm::{OpType, OptionType, Options, Request, Signature};
use crate::kernel::Window;
use crate::{DType, Extent, ImageLayout, Operator, Step, TensorDesc};

const QUANTISATION: &[&str] = &["b_scale", "b_zero"];
const GROUP_SIZE: (&str, OptionType) = ("group_size", OptionType::Size);
const SATURATE: (&str, OptionType) = ("saturate", OptionType::Flag);

/// `MatMul(a, b)`: an m × k matrix times a k × n one. Further axes before those are a batch, and
/// broadcast as in NumPy. The output has the [product's type](DType::product) by default.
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

/// `Conv2D(x, w)`: images [N, C, H, W] under filters [O, C, R, S], in any [`ImageLayout`]. The output
/// has the layout of `x` by default. The options `strides`, `dilations` and `pads` (top, left, bottom,
/// right) are ONNX's. To an epilogue, each pixel is a row and each channel a column.
pub const CONV2D: Signature =
    Signature::new(Operator::Conv2d.name(), OpType::Matrix, &["x", "w"], infer_conv)
        .with_options(&[
            ("strides", OptionType::Integers),
            ("pads", OptionType::Integers),
            ("dilations", OptionType::Integers),
            SATURATE,
        ])
        .with_epilogue_view(TensorDesc::as_pixels)
        .with_named_inputs(&[], |request| Operator::Conv2d.validate(request));

fn check_depths(k: usize, a: &TensorDesc, rows: usize, b: &TensorDesc) -> Result<(), String> {
    if k == rows { Ok(()) } else { Err(format!("A is {a}, so B needs {k} rows, but it is {b}")) }
}

fn infer_matmul(inputs: &[TensorDesc], _: &Options) -> Result<TensorDesc, String> {
    let (a, b) = (&inputs[0], &inputs[1]);
    let (&[ref ours @ .., m, k], &[ref theirs @ .., rows, n]) = (a.shape(), b.shape()) else {
        return Err(format!("A and B must be matrices, not {a} and {b}"));
    };
    check_depths(k, a, rows, b)?;
    let mut shape = TensorDesc::broadcast_shape(ours, theirs)
        .ok_or_else(|| format!("the batches of {a} and {b} do not broadcast"))?;
    shape.extend([m, n]);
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

fn infer_conv(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let (x, w) = (&inputs[0], &inputs[1]);
    let (&[images, channels, height, width], &[filters, depth, rows, cols]) =
        (x.shape(), w.shape())
    else {
        return Err(format!("x must be [N, C, H, W] and w [O, C, R, S], not {x} and {w}"));
    };
    if channels != depth {
        return Err(format!("the images have {channels} channels, and the filters {depth}"));
    }
    let Sliding { strides, dilations, pads } = Sliding::of(options)?;
    if channels == 0
        || [[height, width], [rows, cols], strides, dilations].as_flattened().contains(&0)
    {
        return Err(
            "channels, the sides of an image and of a filter, strides and dilations are at least 1"
                .into(),
        );
    }
    let side = |axis: usize, image: usize, filter: usize| {
        let padded = image.saturating_add(pads[axis]).saturating_add(pads[axis + 2]);
        let reach = (filter - 1).saturating_mul(dilations[axis]).saturating_add(1);
        padded.checked_sub(reach).map(|room| room / strides[axis] + 1).ok_or_else(|| {
            let what = ["rows", "columns"][axis];
            format!("the filter spans {reach} {what}, and the padded image has only {padded}")
        })
    };
    let shape = [images, filters, side(0, height, rows)?, side(1, width, cols)?];
    let pixels = x.as_pixels();
    let fits = |layout: &&ImageLayout| {
        pixels.as_ref().is_some_and(|pixels| pixels.pitch(layout.order()).is_some())
    };
    let layout = ImageLayout::ALL.iter().find(fits).unwrap_or(&ImageLayout::Nchw);
    Ok(TensorDesc::image(x.dtype().product(), shape, *layout))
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

/// The options of [`CONV2D`].
struct Sliding {
    strides: [usize; 2],
    dilations: [usize; 2],
    pads: [usize; 4],
}

impl Sliding {
    fn of(options: &Options) -> Result<Self, String> {
        Ok(Self {
            strides: options.sizes("strides", 1)?,
            dilations: options.sizes("dilations", 1)?,
            pads: options.sizes("pads", 0)?,
        })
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

    /// The shape of the stack of products: a batch, the groups or the images.
    pub(super) fn stack(self, request: &Request) -> &[usize] {
        let output = request.output.shape();
        match self {
            Self::MatMul => &output[..output.len() - 2],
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
            (_, shape) => [shape[shape.len() - 2], shape[shape.len() - 1]],
        }
    }

    pub(super) fn window(self, request: &Request) -> Result<Window, String> {
        if self != Self::Conv2d {
            return Ok(Window::POINT);
        }
        let Sliding { strides, dilations, pads } = Sliding::of(&request.options)?;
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
            _ => given.clone(),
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

    fn validate(self, request: &Request) -> Result<(), String> {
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
        inputs.try_for_each(|(name, extent)| self.view(request, name, Some(extent)).map(drop))
    }
}
