//! Which of CATLASS's kernels a recipe becomes, and where that runs each step of the epilogue.

use catlass_runtime::{DType, Step};
use serde::Serialize;

use crate::check::{Config, Input};
use crate::recipe::{EpilogueStep, Op, Recipe, Schedule};
use crate::tools::export::Architecture;

pub(super) const L1_BYTES: usize = 512 << 10;
pub(super) const L0_BYTES: usize = 64 << 10;
pub(super) const EVENT_IDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Family {
    /// The cube core alone.
    Plain,
    SplitK,
    StreamK,
    GroupedM,
    GroupedK,
    /// A2's own epilogue for the two scales of an i8 product.
    Dequant,
    /// Any other work on the vector cores.
    Graph,
}

impl Family {
    /// Whether its kernel takes only blocks of CATLASS's older interface, the one before TLA.
    pub fn is_classic(self) -> bool {
        matches!(self, Self::Dequant | Self::GroupedK)
    }

    pub fn reduces(self) -> bool {
        matches!(self, Self::SplitK | Self::StreamK)
    }

    /// A prefetching block stores each tile late, which a kernel has to allow for.
    pub fn can_prefetch(self) -> bool {
        !self.reduces() && self != Self::Graph
    }
}

pub(super) struct Design<'a> {
    pub config: &'a Config,
    pub architecture: &'static Architecture,
    pub family: Family,
    pub table_bias: Option<DType>,
    pub fixpipe_relu: bool,
    /// The steps that are left for the vector cores.
    pub vector: &'a [EpilogueStep],
}

impl<'a> Design<'a> {
    /// `None` on a chip that CATLASS does not know.
    pub fn of(config: &'a Config) -> Option<Self> {
        let (recipe, placement) = (&config.recipe, config.placement());
        let architecture = Architecture::of(&recipe.soc)?;
        let family = match (recipe.op, recipe.policy.schedule) {
            (Op::Grouped(groups), _) if groups.along_k => Family::GroupedK,
            (Op::Grouped(_), _) => Family::GroupedM,
            (_, Schedule::SplitK(_)) => Family::SplitK,
            (_, Schedule::StreamK) => Family::StreamK,
            _ if placement.vector.is_empty() && stores_directly(recipe) => Family::Plain,
            _ if architecture.is_a2 && is_dequantisation(recipe) => Family::Dequant,
            _ => Family::Graph,
        };
        // CATLASS adds the bias of a split tile to its first part.
        let table_bias = if family.reduces() { leading_bias(recipe) } else { placement.table_bias };
        // A store that is divided between two vector cores is only asked to copy.
        let fixpipe_relu =
            placement.fixpipe_relu && (architecture.is_a2 || family != Family::Graph);
        let vector =
            &recipe.epilogue[usize::from(table_bias.is_some()) + usize::from(fixpipe_relu)..];
        Some(Self { config, architecture, family, table_bias, fixpipe_relu, vector })
    }

    pub fn sums(&self) -> DType {
        self.config.recipe.dtypes[0].accumulator()
    }

    pub fn input(&self, name: &str) -> Option<DType> {
        let recipe = &self.config.recipe;
        let inputs = Input::of(recipe, &recipe.epilogue);
        inputs.iter().find(|input| input.name == name).map(|input| input.dtype)
    }
}

/// The types that CATLASS's vector code converts to and from `f32`.
pub(super) fn is_wide_float(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::Bf16 | DType::F32 | DType::Hf32)
}

/// Whether CATLASS's fixpipe copy gives C's type.
pub(super) fn stores_directly(Recipe { dtypes: [a, _, c], .. }: &Recipe) -> bool {
    if a.is_integer() { *c == DType::I32 } else { is_wide_float(*c) }
}

/// The type of a first step `bias`, if the bias table takes it.
pub(super) fn leading_bias(recipe: &Recipe) -> Option<DType> {
    let first = recipe.epilogue.get(..1).filter(|first| first[0].step == Step::Bias)?;
    let dtype = Input::of(recipe, first)[0].dtype;
    recipe.soc.takes_bias(dtype, recipe.dtypes[0]).then_some(dtype)
}

fn is_dequantisation(recipe @ Recipe { dtypes: [a, _, c], .. }: &Recipe) -> bool {
    let inputs = Input::of(recipe, &recipe.epilogue);
    let scales_are = |dtype| inputs.iter().all(|input| input.dtype == dtype);
    recipe.steps().eq([&Step::ColScale, &Step::RowScale])
        && matches!((a, c), (DType::I8, DType::F16 | DType::Bf16))
        && (scales_are(*c) || scales_are(DType::F32))
}
