//! Epilogue steps: what may happen to a product before it is stored.

use std::fmt;

/// One step of an epilogue. Steps run in order, in `f32`, with one rounding at the end.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Adds the input `bias`, one value per column.
    Bias,
    /// Adds the matrix `residual`.
    Residual,
    /// Multiplies by the input `row_scale`, one value per row.
    RowScale,
    /// Multiplies by the input `col_scale`, one value per column.
    ColScale,
    /// `alpha * x + beta * c_in`. The matrix `c_in` is not read when `beta` is zero.
    LinearCombination,
    /// `max(x, 0)`.
    Relu,
    /// GELU as defined by the error function.
    Gelu,
    /// GELU's tanh approximation.
    GeluTanh,
    /// `x * sigmoid(x)`.
    Silu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// Multiplies negative values by a slope.
    LeakyRelu(f32),
    /// Limits to an inclusive range.
    Clamp(f32, f32),
    /// Multiplies by a constant.
    Scale(f32),
    /// Adds a constant.
    Shift(f32),
    /// A formula over `x` and named inputs, as in a recipe. Make one with [`Step::expr`].
    #[non_exhaustive]
    Expr(String),
}

/// How an epilogue's input lines up with the m × n output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// m × n values.
    Matrix,
    /// m values.
    PerRow,
    /// n values.
    PerColumn,
}

impl Extent {
    /// The input's rows and columns beside an m × n output.
    pub const fn dims(self, m: usize, n: usize) -> [usize; 2] {
        match self {
            Self::Matrix => [m, n],
            Self::PerRow => [m, 1],
            Self::PerColumn => [1, n],
        }
    }
}

impl Step {
    /// The step for a formula. Two are the same step if they differ only in white space.
    pub fn expr(formula: &str) -> Self {
        Self::Expr(formula.split_whitespace().collect())
    }

    /// The formula of an `expr` step, with no white space.
    pub fn formula(&self) -> Option<&str> {
        if let Self::Expr(formula) = self { Some(formula) } else { None }
    }

    /// The step's name in a recipe.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Bias => "bias",
            Self::Residual => "residual",
            Self::RowScale => "row_scale",
            Self::ColScale => "col_scale",
            Self::LinearCombination => "linear_combination",
            Self::Relu => "relu",
            Self::Gelu => "gelu",
            Self::GeluTanh => "gelu_tanh",
            Self::Silu => "silu",
            Self::Sigmoid => "sigmoid",
            Self::Tanh => "tanh",
            Self::LeakyRelu(_) => "leaky_relu",
            Self::Clamp(..) => "clamp",
            Self::Scale(_) => "scale",
            Self::Shift(_) => "shift",
            Self::Expr(_) => "expr",
        }
    }

    /// All that it is, with its numbers by their bits.
    #[doc(hidden)]
    pub fn bits(&self) -> (&'static str, [u32; 2], Option<&str>) {
        let numbers = match *self {
            Self::LeakyRelu(x) | Self::Scale(x) | Self::Shift(x) => [x, 0.0],
            Self::Clamp(low, high) => [low, high],
            _ => [0.0; 2],
        };
        (self.name(), numbers.map(f32::to_bits), self.formula())
    }

    /// The name and extent of the tensor that a step other than a formula reads.
    pub const fn input(&self) -> Option<(&'static str, Extent)> {
        match self {
            Self::Bias | Self::ColScale => Some((self.name(), Extent::PerColumn)),
            Self::RowScale => Some((self.name(), Extent::PerRow)),
            Self::Residual => Some((self.name(), Extent::Matrix)),
            Self::LinearCombination => Some(("c_in", Extent::Matrix)),
            _ => None,
        }
    }

    /// The names of the numbers that the step is given at run time.
    pub const fn scalars(&self) -> &'static [&'static str] {
        match self {
            Self::LinearCombination => &["alpha", "beta"],
            _ => &[],
        }
    }
}

/// The step as a recipe writes it.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name();
        match self {
            Self::LeakyRelu(x) | Self::Scale(x) | Self::Shift(x) => write!(f, "{{{name}: {x}}}"),
            Self::Clamp(low, high) => write!(f, "{{{name}: [{low}, {high}]}}"),
            Self::Expr(formula) => write!(f, "{{{name}: {formula:?}}}"),
            _ => f.write_str(name),
        }
    }
}
