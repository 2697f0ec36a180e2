//! Which unit runs each step of an epilogue, and what the steps read.

use catlass_runtime::kernel::Space;
use catlass_runtime::{DType, Extent, Step};

use super::Config;
use crate::recipe::{Recipe, Stage};

/// A tensor that the epilogue reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub name: &'static str,
    pub extent: Extent,
    pub dtype: DType,
}

impl Input {
    /// The inputs of `steps`, each once, in the order of their first use.
    pub fn of(recipe: &Recipe, steps: &[Step]) -> Vec<Self> {
        let mut inputs: Vec<Self> = Vec::new();
        for (name, extent) in steps.iter().filter_map(Step::input) {
            if inputs.iter().all(|input| input.name != name) {
                let default = if extent == Extent::Matrix { recipe.dtypes[2] } else { DType::F32 };
                let dtype = recipe.input_dtypes.get(name).copied().unwrap_or(default);
                inputs.push(Self { name, extent, dtype });
            }
        }
        inputs
    }
}

/// The cube can start from a bias, and the fixpipe can then apply ReLU; both are nearly free.
/// Whatever follows runs on the vector cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement<'a> {
    /// The type of a bias that goes through the bias table.
    pub table_bias: Option<DType>,
    /// Why a leading bias does not.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `check` shows it"))]
    pub bias_obstacle: Option<&'static str>,
    pub fixpipe_relu: bool,
    pub vector: &'a [Step],
}

impl<'a> Placement<'a> {
    pub fn of(config: &'a Config) -> Self {
        let mut rest = &config.recipe.epilogue[..];
        let (mut table_bias, mut bias_obstacle) = (None, None);
        if let [Step::Bias, after @ ..] = rest {
            let dtype = Input::of(&config.recipe, &rest[..1])[0].dtype;
            bias_obstacle = obstacle_to_bias_table(config, dtype);
            if bias_obstacle.is_none() {
                (table_bias, rest) = (Some(dtype), after);
            }
        }
        let fixpipe_relu = rest.first() == Some(&Step::Relu);
        Self { table_bias, bias_obstacle, fixpipe_relu, vector: &rest[usize::from(fixpipe_relu)..] }
    }

    pub fn uses_vector_cores(&self) -> bool {
        !self.vector.is_empty()
    }
}

fn obstacle_to_bias_table(
    Config { recipe, stages, .. }: &Config,
    dtype: DType,
) -> Option<&'static str> {
    let busiest =
        (stages[Stage::L1a] + stages[Stage::L1b]).max(stages[Stage::L0a] + stages[Stage::L0b]);
    if recipe.soc.capacity(Space::BiasTable) == 0 {
        Some("the chip has no bias table")
    } else if dtype == DType::Bf16 {
        Some("the copy to the bias table cannot widen bf16")
    } else if busiest >= recipe.soc.event_ids() {
        Some("the stages of A and B leave no event id for the bias table")
    } else {
        None
    }
}

/// The pieces of `f32` in UB that a step needs beside its operand and its inputs.
pub(crate) fn scratch_pieces(step: &Step) -> usize {
    match step {
        Step::Gelu | Step::Tanh => 2,
        Step::GeluTanh | Step::Silu | Step::Sigmoid => 1,
        _ => 0,
    }
}
