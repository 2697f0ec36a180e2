//! The `quant` and the epilogue that a launch's further inputs stand for.

use std::collections::BTreeMap;

use catlass_base::epilogue::{Binary, Formula};
use catlass_runtime::{DType, Extent, Step};

use super::operator::{Frame, Inputs, Operator, Reach, Role, find};
use super::tensor::Tensor;
use crate::recipe::{B_SCALE, B_ZERO, EpilogueStep, Quant, Recipe};
use crate::tools::error::{Result, bail};

/// The vendor's groups of k are multiples of this.
const GROUP_UNIT: usize = 32;

/// The steps that quantise a result: each one's operation, its sign, and its input's name.
const QUANTISING: [(Role, Binary, char, &str); 2] = [
    (Role::OutputScale, Binary::Mul, '*', "out_scale"),
    (Role::OutputOffset, Binary::Add, '+', "out_offset"),
];

#[derive(Default)]
pub(super) struct Steps {
    quant_group: Option<usize>,
    epilogue: Vec<EpilogueStep>,
    input_dtypes: BTreeMap<String, DType>,
}

impl Steps {
    /// The steps for an operator's inputs, in the order in which the vendor's operators apply them.
    pub fn of(operator: Operator, inputs: &Inputs, frame: &Frame, k: usize) -> Self {
        let (mut steps, input) = (Self::default(), |role| find(inputs, role));
        // An integer bias initialises the accumulators. A float one is added to the dequantised product.
        let bias = input(Role::Bias);
        let is_bias_first = bias.is_some_and(|bias| float_type(bias).is_none());
        if is_bias_first {
            steps.add(Step::Bias, bias);
        }

        let scale = input(Role::WeightScale).or(input(Role::Scale));
        let offset = input(Role::WeightOffset);
        steps.quant_group = match scale.and_then(|scale| frame.reach(scale)) {
            Some(Reach::Group(groups)) => Some(group_size(k, groups)),
            // Only `quant` has an offset, so all of k is one group.
            Some(Reach::Tensor | Reach::Column(_)) | None => offset.map(|_| group_size(k, 1)),
        };
        // With a C of i32, the operator leaves the scales to whatever follows it.
        let dequantises = frame.dtypes[2] != DType::I32;
        if steps.quant_group.is_some() {
            // A workload has zeros only if the recipe gives them a type.
            let of_scale = scale.and_then(float_type);
            let of_offset = offset.map(|it| float_type(it).unwrap_or(frame.dtypes[0]));
            for (name, dtype) in [B_SCALE, B_ZERO].into_iter().zip([of_scale, of_offset]) {
                steps.input_dtypes.extend(dtype.map(|dtype| (name.to_owned(), dtype)));
            }
        } else if dequantises && (scale.is_some() || operator.required_scale().is_some()) {
            steps.add(Step::ColScale, scale);
        }
        if dequantises && input(Role::TokenScale).is_some() {
            steps.add(Step::RowScale, input(Role::TokenScale));
        }
        if bias.is_some() && !is_bias_first {
            steps.add(Step::Bias, bias);
        }

        for (role, function, sign, name) in QUANTISING {
            let operands = [Formula::X, Formula::Input(name.to_owned(), Extent::PerColumn)];
            steps.epilogue.extend(input(role).map(|_| EpilogueStep {
                step: Step::expr(&format!("x {sign} {name}")),
                formula: Formula::Binary(function, operands.into()),
            }));
        }
        steps
    }

    fn add(&mut self, added: Step, input: Option<&Tensor>) {
        let typed = added.input().zip(input.and_then(float_type));
        self.input_dtypes.extend(typed.map(|((name, _), dtype)| (name.to_owned(), dtype)));
        self.epilogue.push(EpilogueStep::named(added));
    }

    /// The recipe with these in place of its own, if its own are among them.
    pub fn replace_in(self, recipe: Recipe) -> Result<Recipe> {
        let Self { quant_group, epilogue, input_dtypes } = self;
        let quant = quant_group.map(Quant::Group);
        if let Some(group) =
            recipe.quant.filter(|&own| Some(own) != quant).and_then(|own| own.depths().min())
        {
            bail!("the recipe has scales for each {group} of k, and the launch has not");
        }
        if let Some(lacked) = recipe.epilogue.iter().find(|step| !epilogue.contains(step)) {
            bail!("the recipe has the step `{}`, and the launch has not", lacked.step);
        }
        Ok(Recipe { quant, epilogue: epilogue.into(), input_dtypes, ..recipe })
    }
}

/// The last group may be short.
fn group_size(k: usize, groups: usize) -> usize {
    let least = k.div_ceil(groups);
    let usual = least.checked_next_multiple_of(GROUP_UNIT);
    usual.filter(|&size| k.div_ceil(size) == groups).unwrap_or(least)
}

/// An input of any other type has the one that a recipe gives it by default.
fn float_type(input: &Tensor) -> Option<DType> {
    input.dtype().ok().filter(|dtype| !dtype.is_integer())
}
