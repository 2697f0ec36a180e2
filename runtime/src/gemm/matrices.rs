//! How each operator's tensors are seen as a stack of matrices.

use catlass_base::{Extent, Operator, Step, TensorDesc};

use super::conv::{self, Sliding};
use super::scales::{self, QUANTISATION};
use crate::boost_comm::Request;
use crate::kernel::Window;

/// An operator as a stack of matrix products. Each request's output has already been inferred.
pub(super) trait AsProduct {
    /// Whether A and B are vectors.
    fn vectors(self, request: &Request) -> [bool; 2];

    /// The shape of the stack of products: a batch, the groups or the images.
    fn stack(self, request: &Request) -> &[usize];

    /// The rows and columns of one product, before any step pairs its columns.
    fn sides(self, request: &Request) -> [usize; 2];

    fn window(self, request: &Request) -> Result<Window, String>;

    /// `a`, `b`, `c` or a named input, as a stack of matrices. An epilogue's input has an `extent`,
    /// and `is_halved` if it follows `swiglu`.
    fn view(
        self,
        request: &Request,
        name: &str,
        extent: Option<Extent>,
        is_halved: bool,
    ) -> Result<TensorDesc, String>;

    /// Puts back the axes that a vector lacks, and that its product does.
    fn with_both_sides(self, request: &Request, name: &str, given: &TensorDesc) -> TensorDesc;

    fn validate(self, request: &Request) -> Result<(), String>;
}

impl AsProduct for Operator {
    fn vectors(self, request: &Request) -> [bool; 2] {
        [0, 1].map(|index| self == Self::MatMul && request.inputs[index].shape().len() == 1)
    }

    fn stack(self, request: &Request) -> &[usize] {
        let output = request.output.shape();
        match self {
            Self::MatMul => {
                let sides = self.vectors(request).into_iter().filter(|is_vector| !is_vector);
                &output[..output.len() - sides.count()]
            }
            Self::Grouped => request.inputs[2].shape(),
            Self::Conv2d | Self::Attention => &output[..1],
        }
    }

    fn sides(self, request: &Request) -> [usize; 2] {
        match (self, request.output.shape()) {
            (Self::Conv2d, &[_, channels, height, width]) => {
                [height.saturating_mul(width), channels]
            }
            (_, shape) => {
                let ([no_rows, no_cols], mut axes) = (self.vectors(request), shape.iter().rev());
                let mut side = |is_absent| if is_absent { 1 } else { *axes.next().unwrap_or(&1) };
                let (n, m) = (side(no_cols), side(no_rows));
                let pairs = request.epilogue.iter().any(Step::pairs_columns);
                [m, n.saturating_mul(1 + usize::from(pairs))]
            }
        }
    }

    fn window(self, request: &Request) -> Result<Window, String> {
        if self != Self::Conv2d {
            return Ok(Window::POINT);
        }
        let Sliding { strides, dilations, pads } = Sliding::of(&request.inputs, &request.options)?;
        let sides = [&request.inputs[0], &request.output, &request.inputs[1]]
            .map(|desc| [desc.shape()[2], desc.shape()[3]]);
        let groups = request.options.size("group").unwrap_or(1);
        Window::new(sides, strides, dilations, pads).map(|window| window.in_groups(groups))
    }

    fn view(
        self,
        request: &Request,
        name: &str,
        extent: Option<Extent>,
        is_halved: bool,
    ) -> Result<TensorDesc, String> {
        let given = match name {
            "a" => &request.inputs[0],
            "b" => &request.inputs[1],
            "c" => &request.output,
            _ => request.named_input(name).ok_or_else(|| format!("`{name}` is needed"))?,
        };
        let (stack, [m, n]) = (self.stack(request), self.sides(request));
        let n = if is_halved { n / 2 } else { n };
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
            _ if self == Self::Conv2d
                && name == "b"
                && let Some(matrix) = given.as_fractal_z() =>
            {
                matrix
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
            None => {
                let depth = request.inputs[0].shape().last().copied().unwrap_or(0);
                scales::shape_of(request, name, [m, n, depth])?
            }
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

    fn validate(self, request: &Request) -> Result<(), String> {
        if self == Self::Conv2d {
            conv::check_bias(request)?;
        }
        // A formula may have an input of its own that is called `a_scale`.
        let has_formula = request.epilogue.iter().any(|step| step.formula().is_some());
        for &name in QUANTISATION {
            match (scales::block_of(&request.options, name)?, request.named_input(name)) {
                (None, Some(_)) if name == "a_scale" && has_formula => {}
                (None, Some(_)) if name == "a_scale" => {
                    return Err(format!("`{name}` needs the option `a_block`"));
                }
                (None, Some(_)) => return Err(format!("`{name}` needs the option `group_size`")),
                (Some(_), given) if given.is_some() || name != "b_zero" => {
                    drop(self.view(request, name, None, false)?)
                }
                _ => {}
            }
        }
        let has_matrices = self != Self::Conv2d && !self.vectors(request).contains(&true);
        if let Some(step) =
            request.epilogue.iter().find(|it| !has_matrices && !it.is_element_wise())
        {
            return Err(format!("`{step}` only follows a product of two matrices"));
        }
        let mut inputs = request.epilogue.iter().filter_map(Step::input);
        if !self.vectors(request).contains(&true) {
            return inputs.try_for_each(|(name, it)| {
                self.view(request, name, Some(it), request.follows_pairing(name)).map(drop)
            });
        }
        // Such an epilogue runs on its own, and sees the output in the shape that it has.
        inputs.try_for_each(|(name, extent)| {
            let (given, output) = (request.named_input(name), &request.output);
            let view = given.and_then(|given| extent.beside(given, output.shape()));
            view.map(drop).ok_or_else(|| format!("`{name}` must be given, and fit {output}"))
        })
    }
}
