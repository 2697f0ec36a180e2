//! The list of epilogue steps. To add one, start here: the compiler then points at its lowering,
//! at `Fused`, and at the verifier's reference.

use std::fmt;

use smallvec::{SmallVec, smallvec};

/// The name of the second output of [`Step::QuantizeRows`].
pub const ROW_SCALES: &str = "c_scale";

/// Each line gives a step's variant, its numbers with an example of each, its name in a recipe, and
/// the tensor that it reads.
macro_rules! steps {
    ($(
        $(#[$doc:meta])*
        $variant:ident $(($($number:ident = $example:literal),+))?: $name:literal
            $(reads $input:literal as $extent:ident)?;
    )*) => {
        /// One step of an epilogue. Steps run in order, in `f32`, with one rounding at the end.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Step {
            $($(#[$doc])* $variant $(($(steps!(@type $number)),+))?,)*
            /// A formula over `x` and named inputs, as in a recipe. Make one with [`Step::expr`].
            #[non_exhaustive]
            Expr(String),
            /// What a kernel's own template computes, as a formula. Make one with [`Step::reference`].
            #[non_exhaustive]
            Reference(String),
        }

        impl Step {
            /// Every step that has no formula. A step that takes numbers has example values here.
            pub const ALL: &[Self] = &[$(Self::$variant $(($($example),+))?),*];

            /// The step with this name, if it takes this many numbers.
            pub fn named(name: &str, numbers: &[f32]) -> Option<Self> {
                match (name, numbers) {
                    $(($name, &[$($($number),+)?]) => Some(Self::$variant $(($($number),+))?),)*
                    _ => None,
                }
            }

            /// The step's name in a recipe.
            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                    Self::Expr(_) => "expr",
                    Self::Reference(_) => "reference",
                }
            }

            /// The constants that the step is written with.
            #[doc(hidden)]
            pub fn numbers(&self) -> SmallVec<[f32; 2]> {
                match *self {
                    $(Self::$variant $(($($number),+))? => smallvec![$($($number),+)?],)*
                    Self::Expr(_) | Self::Reference(_) => SmallVec::new(),
                }
            }

            /// The name and extent of the tensor that the step reads. A formula names its own.
            pub const fn input(&self) -> Option<(&'static str, Extent)> {
                match self {
                    $(Self::$variant { .. } => steps!(@input $($input $extent)?),)*
                    Self::Expr(_) | Self::Reference(_) => None,
                }
            }
        }
    };
    (@type $number:ident) => { f32 };
    (@input) => { None };
    (@input $input:literal $extent:ident) => { Some(($input, Extent::$extent)) };
}

steps! {
    /// Adds the input `bias`, one value per column.
    Bias: "bias" reads "bias" as PerColumn;
    /// Adds the matrix `residual`.
    Residual: "residual" reads "residual" as Matrix;
    /// Multiplies by the input `row_scale`, one value per row.
    RowScale: "row_scale" reads "row_scale" as PerRow;
    /// Multiplies by the input `col_scale`, one value per column.
    ColScale: "col_scale" reads "col_scale" as PerColumn;
    /// `alpha * x + beta * c_in`. The matrix `c_in` is not read when `beta` is zero.
    LinearCombination: "linear_combination" reads "c_in" as Matrix;
    /// `max(x, 0)`.
    Relu: "relu";
    /// GELU as defined by the error function.
    Gelu: "gelu";
    /// GELU's tanh approximation.
    GeluTanh: "gelu_tanh";
    /// `x * sigmoid(x)`.
    Silu: "silu";
    /// `1 / (1 + exp(-x))`.
    Sigmoid: "sigmoid";
    /// The hyperbolic tangent.
    Tanh: "tanh";
    /// Multiplies negative values by a slope.
    LeakyRelu(slope = 0.1): "leaky_relu";
    /// Limits to an inclusive range.
    Clamp(low = 0.0, high = 6.0): "clamp";
    /// Multiplies by a constant.
    Scale(factor = 0.5): "scale";
    /// Adds a constant.
    Shift(offset = 1.0): "shift";
    /// `silu(gate) * up`, where the first half of the columns are the gates. The result has half
    /// as many columns.
    Swiglu: "swiglu";
    /// The same, where each even column is the gate of the next.
    SwigluInterleaved: "swiglu_interleaved";
    /// Divides each row by its scale: its largest magnitude over that of the output's type. The
    /// scales are a second output, `c_scale`. It is the last step.
    QuantizeRows: "quantize_rows";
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
    /// The step for a formula. Two formulas give the same step if they differ only in white space.
    pub fn expr(formula: &str) -> Self {
        Self::Expr(formula.split_whitespace().collect())
    }

    /// The same for a recipe's `reference`. Only a kernel with that reference serves it.
    pub fn reference(formula: &str) -> Self {
        Self::Reference(formula.split_whitespace().collect())
    }

    /// Whether it is made by [`Step::reference`].
    pub const fn is_reference(&self) -> bool {
        matches!(self, Self::Reference(_))
    }

    /// The formula of an `expr` step or of a reference, with no white space.
    pub fn formula(&self) -> Option<&str> {
        if let Self::Expr(formula) | Self::Reference(formula) = self { Some(formula) } else { None }
    }

    /// A hashable form of the step, with its numbers as bits.
    #[doc(hidden)]
    pub fn bits(&self) -> (&'static str, SmallVec<[u32; 2]>, Option<&str>) {
        (self.name(), self.numbers().into_iter().map(f32::to_bits).collect(), self.formula())
    }

    /// Whether it makes one column of every two.
    pub const fn pairs_columns(&self) -> bool {
        matches!(self, Self::Swiglu | Self::SwigluInterleaved)
    }

    /// Whether each element of its result follows from the element in the same place alone.
    pub const fn is_element_wise(&self) -> bool {
        !self.pairs_columns() && self.output().is_none() && !self.is_reference()
    }

    /// The name of the tensor that it writes, with one f32 for each row.
    pub const fn output(&self) -> Option<&'static str> {
        if matches!(self, Self::QuantizeRows) { Some(ROW_SCALES) } else { None }
    }

    /// The name of the tensor that it reads or writes.
    pub fn tensor(&self) -> Option<&'static str> {
        self.input().map(|(name, _)| name).or(self.output())
    }

    /// The names of the numbers that the step is given at run time.
    pub const fn scalars(&self) -> &'static [&'static str] {
        if matches!(self, Self::LinearCombination) { &["alpha", "beta"] } else { &[] }
    }
}

/// The step as a recipe writes it.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name();
        match (self.formula(), &self.numbers()[..]) {
            (Some(formula), _) => write!(f, "{{{name}: {formula:?}}}"),
            _ if *self == Self::SwigluInterleaved => f.write_str("{swiglu: interleaved}"),
            (None, []) => f.write_str(name),
            (None, [number]) => write!(f, "{{{name}: {number}}}"),
            (None, numbers) => write!(f, "{{{name}: [{}]}}", crate::text::list(numbers)),
        }
    }
}
