//! The parser of `expr` steps and of references.

use std::ops::Range;

use catlass_base::epilogue::{Binary, Fold, Formula, Unary};
use catlass_base::{Extent, Step, text};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, Expr};

use super::synonyms::help_for;

const MAX_LENGTH: usize = 500;
const MAX_BRACKETS: usize = 32;

/// A function that a formula may call.
#[derive(Clone)]
enum Function {
    Unary(Unary),
    Binary(Binary),
    Rsqrt,
    Relu,
    /// Unlike the step, it takes formulas as its bounds.
    Clamp,
    /// The step's numbers follow the value as further arguments.
    Step(Step),
    Fold(Fold),
}

/// The functions that only a reference may call.
const FOLDS: [(&str, Fold); 3] = [("sum", Fold::Sum), ("mean", Fold::Mean), ("amax", Fold::Max)];

/// What a formula may name.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub inputs: &'a [(&'a str, Extent)],
    pub is_reference: bool,
}

impl Function {
    fn arity(&self) -> usize {
        match self {
            Self::Unary(_) | Self::Rsqrt | Self::Relu | Self::Fold(_) => 1,
            Self::Binary(_) => 2,
            Self::Clamp => 3,
            Self::Step(step) => 1 + step.numbers().len(),
        }
    }
}

/// Every function by its name. A step that takes nothing but `x` is a function too.
fn functions() -> Vec<(&'static str, Function)> {
    let mut all = vec![
        ("abs", Function::Unary(Unary::Abs)),
        ("exp", Function::Unary(Unary::Exp)),
        ("ln", Function::Unary(Unary::Ln)),
        ("log", Function::Unary(Unary::Ln)),
        ("sqrt", Function::Unary(Unary::Sqrt)),
        ("rsqrt", Function::Rsqrt),
        ("min", Function::Binary(Binary::Min)),
        ("max", Function::Binary(Binary::Max)),
        ("clamp", Function::Clamp),
        ("relu", Function::Relu),
        ("leaky_relu", Function::Step(Step::LeakyRelu(0.0))),
    ];
    let is_activation = |step: &&Step| {
        step.is_element_wise()
            && step.input().is_none()
            && step.numbers().is_empty()
            && **step != Step::Relu
    };
    let activations = Step::ALL.iter().filter(is_activation);
    all.extend(activations.map(|step| (step.name(), Function::Step(step.clone()))));
    all
}

pub(super) fn function_names() -> Vec<&'static str> {
    functions().into_iter().map(|(name, _)| name).collect()
}

/// What is wrong with a formula, and with which of its bytes.
pub(super) struct Mistake {
    pub bytes: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

pub(super) fn parse(text: &str, scope: Scope) -> Result<Formula, Mistake> {
    let whole = |message: String| Mistake { bytes: 0..text.len(), message, help: None };
    let depths = text.chars().scan(0_usize, |depth, c| {
        *depth = (*depth + usize::from("([{".contains(c))).saturating_sub(")]}".contains(c).into());
        Some(*depth)
    });
    if text.len() > MAX_LENGTH || depths.max() > Some(MAX_BRACKETS) {
        return Err(whole(format!(
            "a formula may have {MAX_LENGTH} bytes, and nest {MAX_BRACKETS} deep"
        )));
    }
    match syn::parse_str(text) {
        Ok(expression) => match from_syntax(&expression, scope)? {
            formula if formula.runs_along_a() => Err(whole(
                "`a` has k columns, so it only stands inside `sum`, `mean` or `amax`".into(),
            )),
            formula => Ok(formula),
        },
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
                help: is_at_point.then(|| "start a number with a digit, as in `0.5`".to_owned()),
                bytes: bytes.unwrap_or(0..text.len()),
                ..whole(format!("this is not a formula: {problem}"))
            })
        }
    }
}

/// Negations and sums nest hundreds deep, so this function keeps its stack frame small.
fn from_syntax(expression: &Expr, scope: Scope) -> Result<Formula, Mistake> {
    match expression {
        Expr::Paren(inner) => from_syntax(&inner.expr, scope),
        Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Neg(_)) => {
            Ok(binary(Binary::Mul, from_syntax(&unary.expr, scope)?, Formula::Number(-1.0)))
        }
        Expr::Binary(operation) => {
            let function = operator(operation.op)?;
            let left = from_syntax(&operation.left, scope)?;
            Ok(binary(function, left, from_syntax(&operation.right, scope)?))
        }
        _ => term(expression, scope),
    }
}

fn operator(operator: BinOp) -> Result<Binary, Mistake> {
    match operator {
        BinOp::Add(_) => Ok(Binary::Add),
        BinOp::Sub(_) => Ok(Binary::Sub),
        BinOp::Mul(_) => Ok(Binary::Mul),
        BinOp::Div(_) => Ok(Binary::Div),
        _ => Err(mistake(operator, "a formula lacks this operator", "use `+`, `-`, `*` and `/`")),
    }
}

/// A number, a name or a call.
fn term(expression: &Expr, scope: Scope) -> Result<Formula, Mistake> {
    let name_of = |expression: &Expr| match expression {
        Expr::Path(path) => path.path.get_ident().map(|ident| ident.to_string().to_lowercase()),
        _ => None,
    };
    match expression {
        Expr::Lit(literal) => number(&literal.lit),
        Expr::Call(function) if let Some(name) = name_of(&function.func) => {
            call(&name, function.func.span(), &Vec::from_iter(&function.args), scope)
        }
        Expr::MethodCall(method) => {
            let arguments = Vec::from_iter(std::iter::once(&*method.receiver).chain(&method.args));
            call(&method.method.to_string().to_lowercase(), method.method.span(), &arguments, scope)
        }
        _ if let Some(name) = name_of(expression) => {
            let found = scope.inputs.iter().find(|(known, _)| *known == name);
            let found = found.map(|&(_, extent)| Formula::Input(name.clone(), extent));
            let found = found.or((name == "a" && scope.is_reference).then_some(Formula::A));
            found.or((name == "x").then_some(Formula::X)).ok_or_else(|| {
                let help = match text::closest(&name, scope.inputs.iter().map(|(known, _)| *known))
                {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("declare it, as in `inputs: {{{name}: matrix}}`"),
                };
                mistake(expression, format!("`{name}` is neither `x` nor an input"), help)
            })
        }
        _ => Err(mistake(
            expression,
            "a formula cannot hold this",
            "use numbers, `x`, inputs, arithmetic and calls",
        )),
    }
}

fn call(name: &str, place: Span, arguments: &[&Expr], scope: Scope) -> Result<Formula, Mistake> {
    let lower = |expression: &Expr| from_syntax(expression, scope);
    let mut all = functions();
    all.extend(
        FOLDS
            .into_iter()
            .filter(|_| scope.is_reference)
            .map(|(name, it)| (name, Function::Fold(it))),
    );
    let Some((_, function)) = all.iter().find(|(known, _)| *known == name).cloned() else {
        let help = help_for(name, &Vec::from_iter(all.iter().map(|(known, _)| *known)));
        return Err(mistake(place, format!("there is no function `{name}`"), help));
    };
    if arguments.len() != function.arity() {
        let wanted = text::count(function.arity(), "argument");
        let message = format!("`{name}` takes {wanted}, not {}", arguments.len());
        return Err(Mistake { bytes: place.byte_range(), message, help: None });
    }
    let first = lower(arguments[0])?;
    Ok(match function {
        Function::Unary(function) => unary(function, first),
        Function::Binary(function) => binary(function, first, lower(arguments[1])?),
        Function::Rsqrt => binary(Binary::Div, Formula::Number(1.0), unary(Unary::Sqrt, first)),
        Function::Fold(fold) => {
            let has_n_columns = |node: &&Formula| {
                matches!(node, Formula::X | Formula::Input(_, Extent::Matrix | Extent::PerColumn))
            };
            if first.runs_along_a() && first.nodes_outside_folds().iter().any(has_n_columns) {
                let message = "this mixes the k columns of `a` with the n of C";
                return Err(mistake(
                    arguments[0],
                    message,
                    "give each its own `sum`, `mean` or `amax`",
                ));
            }
            Formula::Fold(fold, first.into())
        }
        Function::Relu => binary(Binary::Max, first, Formula::Number(0.0)),
        Function::Clamp => {
            let raised = binary(Binary::Max, first, lower(arguments[1])?);
            binary(Binary::Min, raised, lower(arguments[2])?)
        }
        Function::Step(example) => {
            let slope = |argument: &&Expr| match lower(argument)? {
                Formula::Number(number) => Ok(number),
                _ => Err(mistake(
                    argument,
                    "the slope must be a number",
                    "write `max(x, 0) + slope * min(x, 0)`",
                )),
            };
            let numbers = arguments[1..].iter().map(slope).collect::<Result<Vec<_>, _>>()?;
            Formula::Step(Step::named(name, &numbers).unwrap_or(example), first.into())
        }
    })
}

/// Folds a square root of a constant, which every host rounds alike.
fn unary(function: Unary, argument: Formula) -> Formula {
    match (function, &argument) {
        (Unary::Sqrt, Formula::Number(number)) if *number >= 0.0 => Formula::Number(number.sqrt()),
        _ => Formula::Unary(function, argument.into()),
    }
}

/// Folds arithmetic on constants, unless its result is not finite.
fn binary(function: Binary, left: Formula, right: Formula) -> Formula {
    if let (&Formula::Number(a), &Formula::Number(b)) = (&left, &right) {
        let folded = match function {
            Binary::Add => Some(a + b),
            Binary::Sub => Some(a - b),
            Binary::Mul => Some(a * b),
            Binary::Div => Some(a / b),
            Binary::Max | Binary::Min => None,
        };
        if let Some(folded) = folded.filter(|number| number.is_finite()) {
            return Formula::Number(folded);
        }
    }
    Formula::Binary(function, [left, right].into())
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
