//! What a step of an epilogue computes, as a tree; and the parser of `expr` steps.

use std::ops::Range;

use catlass_base::{Extent, Step, text};
use syn::spanned::Spanned;
use syn::{BinOp, Expr};

use super::synonyms::help_for;

const MAX_LENGTH: usize = 500;
const MAX_BRACKETS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Formula {
    /// The result so far.
    X,
    Input(String, Extent),
    Number(f32),
    Apply(Function, Vec<Formula>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Abs,
    Exp,
    Ln,
    Sqrt,
    LeakyRelu,
    Gelu,
    GeluTanh,
    Silu,
    Sigmoid,
    Tanh,
    /// `alpha * x + beta * y`, with no look at `y` when `beta` is zero.
    Combine,
}

/// What a formula may call, each with its number of arguments.
pub(crate) const CALLS: [(&str, usize); 16] = [
    ("abs", 1),
    ("exp", 1),
    ("ln", 1),
    ("log", 1),
    ("sqrt", 1),
    ("rsqrt", 1),
    ("min", 2),
    ("max", 2),
    ("clamp", 3),
    ("relu", 1),
    ("leaky_relu", 2),
    ("gelu", 1),
    ("gelu_tanh", 1),
    ("silu", 1),
    ("sigmoid", 1),
    ("tanh", 1),
];

/// What is wrong with a formula, and with which of its bytes.
pub(super) struct Mistake {
    pub bytes: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Formula {
    /// What a step other than `expr` stands for.
    pub fn of(step: &Step) -> Self {
        let with = |function, y| Self::Apply(function, vec![Self::X, y]);
        let input =
            || step.input().map_or(Self::X, |(name, extent)| Self::Input(name.to_owned(), extent));
        match *step {
            Step::Bias | Step::Residual => with(Function::Add, input()),
            Step::RowScale | Step::ColScale => with(Function::Mul, input()),
            Step::LinearCombination => with(Function::Combine, input()),
            Step::Scale(factor) => with(Function::Mul, Self::Number(factor)),
            Step::Shift(offset) => with(Function::Add, Self::Number(offset)),
            Step::LeakyRelu(slope) => with(Function::LeakyRelu, Self::Number(slope)),
            Step::Clamp(low, high) => {
                Self::call("clamp", vec![Self::X, Self::Number(low), Self::Number(high)])
            }
            _ => Self::call(step.name(), vec![Self::X]),
        }
    }

    /// `inputs` are the tensors that it may name.
    pub(super) fn parse(text: &str, inputs: &[(&str, Extent)]) -> Result<Self, Mistake> {
        let whole = |message: String| Mistake { bytes: 0..text.len(), message, help: None };
        let depths = text.chars().scan(0_usize, |depth, c| {
            *depth =
                (*depth + usize::from("([{".contains(c))).saturating_sub(")]}".contains(c).into());
            Some(*depth)
        });
        if text.len() > MAX_LENGTH || depths.max() > Some(MAX_BRACKETS) {
            return Err(whole(format!(
                "a formula may have {MAX_LENGTH} bytes, and nest {MAX_BRACKETS} deep"
            )));
        }
        match syn::parse_str(text) {
            Ok(expression) => Self::lower(&expression, inputs),
            Err(error) => {
                let bytes = Some(error.span().byte_range()).filter(|bytes| !bytes.is_empty());
                let problem = match error.to_string() {
                    problem if problem.contains("token stream") => {
                        "a bracket is unmatched, or a character is foreign".into()
                    }
                    problem => problem,
                };
                let is_at_point =
                    bytes.as_ref().is_some_and(|bytes| text.get(bytes.clone()) == Some("."));
                Err(Mistake {
                    help: is_at_point
                        .then(|| "start a number with a digit, as in `0.5`".to_owned()),
                    bytes: bytes.unwrap_or(0..text.len()),
                    ..whole(format!("this is not a formula: {problem}"))
                })
            }
        }
    }

    fn lower(expression: &Expr, inputs: &[(&str, Extent)]) -> Result<Self, Mistake> {
        let lower = |expression| Self::lower(expression, inputs);
        let name_of = |expression: &Expr| match expression {
            Expr::Path(path) => path.path.get_ident().map(|ident| ident.to_string().to_lowercase()),
            _ => None,
        };
        let (name, place, arguments): (String, _, Vec<&Expr>) = match expression {
            Expr::Paren(inner) => return lower(&inner.expr),
            Expr::Lit(literal) => return number(&literal.lit),
            Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Neg(_)) => {
                return Ok(Self::apply(
                    Function::Mul,
                    vec![lower(&unary.expr)?, Self::Number(-1.0)],
                ));
            }
            Expr::Binary(binary) => {
                let function = match binary.op {
                    BinOp::Add(_) => Function::Add,
                    BinOp::Sub(_) => Function::Sub,
                    BinOp::Mul(_) => Function::Mul,
                    BinOp::Div(_) => Function::Div,
                    _ => {
                        return Err(mistake(
                            binary.op,
                            "a formula lacks this operator",
                            "use `+`, `-`, `*` and `/`",
                        ));
                    }
                };
                return Ok(Self::apply(
                    function,
                    vec![lower(&binary.left)?, lower(&binary.right)?],
                ));
            }
            Expr::Call(call) if let Some(name) = name_of(&call.func) => {
                (name, call.func.span(), call.args.iter().collect())
            }
            Expr::MethodCall(call) => {
                let arguments = std::iter::once(&*call.receiver).chain(&call.args).collect();
                (call.method.to_string().to_lowercase(), call.method.span(), arguments)
            }
            _ if let Some(name) = name_of(expression) => {
                let found = inputs
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map(|&(_, extent)| Self::Input(name.clone(), extent));
                return found.or((name == "x").then_some(Self::X)).ok_or_else(|| {
                    let help = match text::closest(&name, inputs.iter().map(|(known, _)| *known)) {
                        Some(near) => format!("did you mean `{near}`?"),
                        None => format!("declare it, as in `inputs: {{{name}: matrix}}`"),
                    };
                    mistake(expression, format!("`{name}` is neither `x` nor an input"), help)
                });
            }
            _ => {
                return Err(mistake(
                    expression,
                    "a formula cannot hold this",
                    "use numbers, `x`, inputs, arithmetic and calls",
                ));
            }
        };

        let Some(&(_, count)) = CALLS.iter().find(|(known, _)| *known == name) else {
            let help = help_for(&name, &CALLS.map(|(known, _)| known));
            return Err(mistake(place, format!("there is no function `{name}`"), help));
        };
        if arguments.len() != count {
            let wanted = text::count(count, "argument");
            let message = format!("`{name}` takes {wanted}, not {}", arguments.len());
            return Err(Mistake { bytes: place.byte_range(), message, help: None });
        }
        let lowered =
            arguments.iter().map(|argument| lower(argument)).collect::<Result<Vec<_>, _>>()?;
        if name == "leaky_relu" && !matches!(lowered[1], Self::Number(_)) {
            return Err(mistake(
                arguments[1],
                "the slope must be a number",
                "write `max(x, 0) + slope * min(x, 0)`",
            ));
        }
        Ok(Self::call(&name, lowered))
    }

    /// One of [`CALLS`].
    fn call(name: &str, mut arguments: Vec<Self>) -> Self {
        let function = match name {
            "relu" => {
                arguments.push(Self::Number(0.0));
                Function::Max
            }
            "clamp" => {
                let high = arguments.split_off(2);
                arguments = [vec![Self::Apply(Function::Max, arguments)], high].concat();
                Function::Min
            }
            "rsqrt" => {
                arguments = vec![Self::Number(1.0), Self::apply(Function::Sqrt, arguments)];
                Function::Div
            }
            "abs" => Function::Abs,
            "exp" => Function::Exp,
            "ln" | "log" => Function::Ln,
            "sqrt" => Function::Sqrt,
            "min" => Function::Min,
            "max" => Function::Max,
            "leaky_relu" => Function::LeakyRelu,
            "gelu" => Function::Gelu,
            "gelu_tanh" => Function::GeluTanh,
            "silu" => Function::Silu,
            "sigmoid" => Function::Sigmoid,
            _ => Function::Tanh,
        };
        Self::apply(function, arguments)
    }

    /// Does at once the arithmetic on numbers that every host does alike.
    fn apply(function: Function, arguments: Vec<Self>) -> Self {
        let folded = match (function, &arguments[..]) {
            (Function::Add, &[Self::Number(a), Self::Number(b)]) => a + b,
            (Function::Sub, &[Self::Number(a), Self::Number(b)]) => a - b,
            (Function::Mul, &[Self::Number(a), Self::Number(b)]) => a * b,
            (Function::Div, &[Self::Number(a), Self::Number(b)]) => a / b,
            (Function::Sqrt, &[Self::Number(a)]) => a.sqrt(),
            _ => f32::NAN,
        };
        if folded.is_finite() { Self::Number(folded) } else { Self::Apply(function, arguments) }
    }

    /// Its leaves, from left to right.
    pub fn leaves(&self) -> Vec<&Self> {
        let (mut leaves, mut left) = (Vec::new(), vec![self]);
        while let Some(next) = left.pop() {
            match next {
                Self::Apply(_, arguments) => left.extend(arguments.iter().rev()),
                leaf => leaves.push(leaf),
            }
        }
        leaves
    }

    /// The tensors that it reads, as often as it names them.
    pub fn inputs(&self) -> Vec<(&str, Extent)> {
        let leaves = self.leaves().into_iter();
        leaves
            .filter_map(|leaf| {
                if let Self::Input(name, extent) = leaf {
                    Some((name.as_str(), *extent))
                } else {
                    None
                }
            })
            .collect()
    }
}

fn number(literal: &syn::Lit) -> Result<Formula, Mistake> {
    let value = match literal {
        syn::Lit::Int(number) if number.suffix().is_empty() => number.base10_parse().ok(),
        syn::Lit::Float(number) if matches!(number.suffix(), "" | "f" | "f32") => {
            number.base10_parse().ok()
        }
        _ => None,
    };
    let value = value.filter(|value: &f32| value.is_finite()).map(Formula::Number);
    let help = match literal.suffix() {
        "" | "f" | "f32" => "use a number up to 3.4e38",
        _ => "write a product with `*`, as in `2 * x`",
    };
    value.ok_or_else(|| mistake(literal, "this is not a number that f32 can hold", help))
}

fn mistake(place: impl Spanned, message: impl Into<String>, help: impl Into<String>) -> Mistake {
    Mistake { bytes: place.span().byte_range(), message: message.into(), help: Some(help.into()) }
}
