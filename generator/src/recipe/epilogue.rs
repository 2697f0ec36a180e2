//! The `epilogue` and `inputs` keys.

use catlass_base::epilogue::{ROW_SCALES, check_order};
use catlass_base::{Extent, Step};

use super::formula::{self, Mistake, Scope, function_names};
use super::reader::{Field, Reader};
use super::yaml::{Kind, Node};
use super::{B_SCALE, B_ZERO, EpilogueStep};
use crate::diagnostic::{Code, Diagnostic, Span};

pub(crate) const MAX_STEPS: usize = 64;
const MAX_INPUTS: usize = 64;

pub(crate) const EXTENTS: [(&str, Extent); 3] =
    [("matrix", Extent::Matrix), ("per_row", Extent::PerRow), ("per_column", Extent::PerColumn)];

/// Names that generated code has a use for wherever an input's name appears.
const TAKEN: &[&str] = &[
    "a",
    "b",
    "c",
    "x",
    "alpha",
    "beta",
    "args",
    "call",
    "core",
    "gemm",
    "given_a",
    "given_b",
    "group_list",
    "inputs",
    "launch",
    "npu",
    "out",
    "parts",
    "piece",
    "relay_a",
    "relay_b",
    "stage",
    "sums",
    "tiling",
    "turned",
    "workspace",
    "gen",
    "strides",
    "pads",
    "dilations",
];

/// More such names, in a kernel with `swiglu` or `quantize_rows`.
const TAKEN_ACROSS_ROWS: [&str; 3] = [ROW_SCALES, "gates", "unquantised"];

/// The values of `{swiglu: …}`.
pub(crate) const PAIRINGS: [(&str, &Step); 2] =
    [("halves", &Step::Swiglu), ("interleaved", &Step::SwigluInterleaved)];

/// A tensor that `inputs` names.
pub(super) struct Declared {
    pub name: String,
    extent: Extent,
    span: Span,
}

impl Reader {
    pub(super) fn declared_inputs(&mut self, field: &Field) -> Vec<Declared> {
        let Kind::Map(entries) = &field.node.kind else {
            return self.expected(field, "a map such as {gate: matrix}").unwrap_or_default();
        };
        if entries.len() > MAX_INPUTS {
            return self
                .expected(field, format!("at most {MAX_INPUTS} inputs"))
                .unwrap_or_default();
        }
        let mut declared: Vec<Declared> = Vec::new();
        for (key, node) in entries {
            let name = key.text().unwrap_or_default().to_lowercase();
            let extent = self
                .choice(&Field { path: format!("inputs.{name}"), node }, &EXTENTS)
                .unwrap_or(Extent::Matrix);
            let is_plain = name.len() <= 40
                && name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.split('_').all(|word| {
                    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric())
                });
            let is_taken = TAKEN
                .iter()
                .chain(&[B_SCALE, B_ZERO])
                .chain(&function_names())
                .any(|taken| *taken == name)
                || Step::ALL
                    .iter()
                    .filter_map(Step::input)
                    .any(|known| known.0 == name && known.1 != extent)
                || name.starts_with("scratch")
                || name.ends_with("_f32")
                || syn::parse_str::<syn::Ident>(&name).is_err();
            let (code, problem) = if !is_plain {
                (Code::BadValue, "is no name of up to 40 ASCII letters, digits and `_`")
            } else if is_taken {
                (Code::BadValue, "already means something else in a kernel")
            } else if declared.iter().any(|known| {
                catlass_base::text::fold(&known.name) == catlass_base::text::fold(&name)
            }) {
                (Code::RepeatedKey, "is given twice")
            } else {
                declared.push(Declared { name, extent, span: key.span.clone() });
                continue;
            };
            self.report(
                Diagnostic::new(code, format!("the input {} {problem}", key.describe()))
                    .at(&key.span, "")
                    .help("give it another name"),
            );
            // A formula that names it has no mistake of its own.
            declared.extend((is_plain && is_taken).then(|| Declared {
                name,
                extent,
                span: key.span.clone(),
            }));
        }
        declared
    }

    pub(super) fn epilogue(
        &mut self,
        field: Option<&Field>,
        reference: Option<&Field>,
        declared: &[Declared],
    ) -> Option<Vec<EpilogueStep>> {
        let items = field.map(Field::items).unwrap_or_default();
        if items.len() > MAX_STEPS {
            return self.expected(field?, format!("at most {MAX_STEPS} steps"));
        }
        let mut steps = Vec::from_iter(items.iter().map(|item| self.step(item, declared)));
        steps.extend(reference.map(|field| self.formula(field, declared, true)));
        let steps: Vec<EpilogueStep> = steps.into_iter().collect::<Option<_>>()?;
        if let Err(problem) = check_order(&steps) {
            self.report(Diagnostic::new(Code::Combination, problem).at(&field?.node.span, ""));
            return None;
        }
        let works_across_rows = !steps.iter().all(|it| it.step.is_element_wise());
        for Declared { name, span, .. } in declared {
            if works_across_rows && TAKEN_ACROSS_ROWS.contains(&name.as_str()) {
                let message =
                    format!("the input `{name}` already means something else in this kernel");
                let taken = Diagnostic::new(Code::BadValue, message).at(span, "");
                self.report(taken.help("give it another name"));
            }
            if !steps.iter().flat_map(|step| step.formula.inputs()).any(|(read, _)| read == name) {
                let unused = Diagnostic::new(Code::BadValue, format!("nothing reads `{name}`"));
                self.report(unused.at(span, "").help("name it in an `expr` step, or remove it"));
            }
        }
        Some(steps)
    }

    /// The formula of `reference`, and its tolerance.
    pub(super) fn reference<'a>(&mut self, field: &Field<'a>) -> (Option<Field<'a>>, Option<f32>) {
        if !field.is_map() {
            return (Some(field.clone()), None);
        }
        let fields = self.map(field, &["formula", "tolerance"]).unwrap_or_default();
        let tolerance = fields.get("tolerance").and_then(|field| {
            let number = self.number(field, false)?;
            (0.0..1.0)
                .contains(&number)
                .then_some(number)
                .or_else(|| self.expected(field, "from 0 to below 1"))
        });
        let formula = fields.get("formula").cloned();
        (formula.or_else(|| self.expected(field, "a formula, or a map with `formula`")), tolerance)
    }

    fn formula(
        &mut self,
        field: &Field,
        declared: &[Declared],
        is_reference: bool,
    ) -> Option<EpilogueStep> {
        let text = field
            .text()
            .or_else(|| self.expected(field, "a formula in quotes, such as \"x * gate\""))?;
        let own = declared.iter().map(|input| (input.name.as_str(), input.extent));
        let inputs = &Vec::from_iter(own.chain(Step::ALL.iter().filter_map(|step| step.input())));
        let step = if is_reference { Step::reference(text) } else { Step::expr(text) };
        match formula::parse(text, Scope { inputs, is_reference }) {
            Ok(formula) => Some(EpilogueStep { step, formula }),
            Err(Mistake { bytes, message, help }) => {
                // With escapes or folded lines, the formula does not stand in the file as it is.
                let whole = &field.node.span;
                let start = self
                    .text
                    .get(whole.clone())
                    .and_then(|written| written.find(text))
                    .map(|at| whole.start + at);
                let span =
                    start.map_or(whole.clone(), |start| start + bytes.start..start + bytes.end);
                self.report(Diagnostic {
                    help,
                    ..Diagnostic::new(Code::Formula, message).at(&span, "")
                });
                None
            }
        }
    }

    fn step(&mut self, item: &Field, declared: &[Declared]) -> Option<EpilogueStep> {
        let (name, argument): (&Node, Option<&Node>) = match &item.node.kind {
            Kind::Text(_) => (item.node, None),
            Kind::Map(entries) if entries.len() == 1 => (&entries[0].0, Some(&entries[0].1)),
            _ => return self.expected(item, "a list of steps, each a name or a map of one key"),
        };
        let name = Field { path: item.path.clone(), node: name };
        if name.is_one_of(&["expr"]) {
            let Some(node) = argument else {
                return self.expected(item, "a formula with `expr`, as in {expr: \"x * x\"}");
            };
            return self.formula(&Field { path: "expr".to_owned(), node }, declared, false);
        }
        self.named_step(item, &name, argument).map(EpilogueStep::named)
    }

    fn named_step(&mut self, item: &Field, name: &Field, argument: Option<&Node>) -> Option<Step> {
        let Some(example) = Step::ALL.iter().find(|step| name.is_one_of(&[step.name()])).cloned()
        else {
            let names: Vec<&str> = Step::ALL.iter().map(Step::name).chain(["expr"]).collect();
            return self.unknown(Code::BadValue, "an epilogue step", name.node, &names);
        };

        let argument = argument.map(|node| Field { path: example.name().to_owned(), node });
        if let (Step::Swiglu, Some(argument)) = (&example, &argument) {
            return self.choice(argument, &PAIRINGS).cloned();
        }
        let items = argument.as_ref().map(Field::items).unwrap_or_default();
        if items.len() != example.numbers().len() || (items.is_empty() && argument.is_some()) {
            let message = format!("the step `{}` is not written this way", example.name());
            let misspelt = Diagnostic::new(Code::BadValue, message).at(&item.node.span, "");
            self.report(misspelt.help(format!("write `{example}`")));
            return None;
        }
        let is_range = matches!(example, Step::Clamp(..));
        let numbers = Vec::from_iter(items.iter().map(|item| self.number(item, is_range)));
        let step = Step::named(example.name(), &numbers.into_iter().collect::<Option<Vec<_>>>()?)?;
        if let Step::Clamp(low, high) = step
            && low > high
        {
            let empty =
                Diagnostic::new(Code::BadValue, format!("the range from {low} to {high} is empty"));
            self.report(empty.at(&item.node.span, "").help(format!("write [{high}, {low}]")));
        }
        Some(step)
    }

    fn number(&mut self, field: &Field, may_be_infinite: bool) -> Option<f32> {
        // YAML spells infinity `.inf`.
        let parse = |text: &str| text.to_lowercase().replace(".inf", "inf").parse::<f32>().ok();
        let number = field
            .text()
            .and_then(parse)
            .filter(|x| x.is_finite() || (may_be_infinite && !x.is_nan()));
        number.or_else(|| self.expected(field, "a number that f32 can hold"))
    }
}
