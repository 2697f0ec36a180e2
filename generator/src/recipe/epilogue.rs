//! The `epilogue` key.

use catlass_runtime::Step;

use super::reader::{Field, Reader};
use super::yaml::{Kind, Node};
use crate::diagnostic::{Code, Diagnostic};

/// Every step. Those that take numbers have the ones that messages show as an example.
pub(super) const STEPS: &[Step] = &[
    Step::Bias,
    Step::Residual,
    Step::RowScale,
    Step::ColScale,
    Step::LinearCombination,
    Step::Relu,
    Step::Gelu,
    Step::GeluTanh,
    Step::Silu,
    Step::Sigmoid,
    Step::Tanh,
    Step::LeakyRelu(0.1),
    Step::Clamp(0.0, 6.0),
    Step::Scale(0.5),
    Step::Shift(1.0),
];

pub(super) const MAX_STEPS: usize = 64;

pub(super) fn takes_numbers(step: &Step) -> bool {
    matches!(step, Step::LeakyRelu(_) | Step::Clamp(..) | Step::Scale(_) | Step::Shift(_))
}

impl Reader {
    pub(super) fn epilogue(&mut self, field: &Field) -> Option<Vec<Step>> {
        let items = field.items();
        if items.len() > MAX_STEPS {
            return self.expected(field, format!("at most {MAX_STEPS} steps"));
        }
        let steps: Vec<Option<Step>> = items.iter().map(|item| self.step(item)).collect();
        steps.into_iter().collect()
    }

    fn step(&mut self, item: &Field) -> Option<Step> {
        let (name, argument): (&Node, Option<&Node>) = match &item.node.kind {
            Kind::Text(_) => (item.node, None),
            Kind::Map(entries) if entries.len() == 1 => (&entries[0].0, Some(&entries[0].1)),
            _ => return self.expected(item, "a list of steps, each a name or a map of one key"),
        };
        let name = Field { path: item.path.clone(), node: name };
        if name.is_one_of(&["expr"]) {
            return self.not_built(item, "the step `expr`", "compose the named steps");
        }
        let Some(&example) = STEPS.iter().find(|step| name.is_one_of(&[step.name()])) else {
            let names: Vec<&str> = STEPS.iter().map(Step::name).collect();
            return self.unknown(Code::BadValue, "an epilogue step", name.node, &names);
        };

        let argument = argument.map(|node| Field { path: example.name().to_owned(), node });
        match (example, argument.map(|field| field.items()).as_deref()) {
            (Step::LeakyRelu(_), Some([slope])) => self.number(slope, false).map(Step::LeakyRelu),
            (Step::Scale(_), Some([factor])) => self.number(factor, false).map(Step::Scale),
            (Step::Shift(_), Some([offset])) => self.number(offset, false).map(Step::Shift),
            (Step::Clamp(..), Some([low, high])) => {
                let (low, high) = self.number(low, true).zip(self.number(high, true))?;
                if low > high {
                    let empty = Diagnostic::new(
                        Code::BadValue,
                        format!("the range from {low} to {high} is empty"),
                    );
                    self.report(
                        empty.at(&item.node.span, "").help(format!("write [{high}, {low}]")),
                    );
                }
                Some(Step::Clamp(low, high))
            }
            (step, None) if !takes_numbers(&step) => Some(step),
            (step, _) => {
                let message = format!("the step `{}` is not written this way", step.name());
                self.report(
                    Diagnostic::new(Code::BadValue, message)
                        .at(&item.node.span, "")
                        .help(format!("write `{step}`")),
                );
                None
            }
        }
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
