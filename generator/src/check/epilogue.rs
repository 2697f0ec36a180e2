//! Which unit runs each step of an epilogue, and what the steps read.

use catlass_base::{DType, Extent, Order, Space, Step};

use super::Config;
use crate::recipe::{EpilogueStep, N, Recipe, Stage};

/// A tensor that the epilogue reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input<'a> {
    pub name: &'a str,
    pub extent: Extent,
    pub dtype: DType,
}

impl<'a> Input<'a> {
    /// The inputs of `steps`, each once, in the order of their first use.
    pub fn of(recipe: &Recipe, steps: &'a [EpilogueStep]) -> Vec<Self> {
        let mut inputs: Vec<Self> = Vec::new();
        for (name, extent) in steps.iter().flat_map(|step| step.formula.inputs()) {
            if inputs.iter().all(|input| input.name != name) {
                let default = match extent {
                    Extent::Matrix if recipe.quantises_rows() => unquantised_type(recipe),
                    Extent::Matrix => recipe.dtypes[2],
                    // After another step, such as a scale, a bias is in real units.
                    _ if name == "bias" && recipe.steps().next() == Some(&Step::Bias) => {
                        recipe.sums()
                    }
                    _ => DType::F32,
                };
                let dtype = recipe.input_dtypes.get(name).copied().unwrap_or(default);
                inputs.push(Self { name, extent, dtype });
            }
        }
        inputs
    }
}

/// The float type that C would have if its rows were not quantised.
fn unquantised_type(Recipe { dtypes: [a, ..], .. }: &Recipe) -> DType {
    if a.bits() == 16 { *a } else { DType::F32 }
}

/// Where a finished tile of accumulators goes from L0C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    /// Straight to C.
    Direct,
    /// To the vector cores, through global memory.
    Workspace,
    /// Straight to the vector cores' UB.
    Partners,
    /// To the UB of the same, coupled core.
    Coupled,
}

/// The cube can start from a bias, and the fixpipe can then apply ReLU; both are nearly free.
/// Whatever follows runs on the vector unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement<'a> {
    /// The type of a bias that goes through the bias table.
    pub table_bias: Option<DType>,
    /// Why a leading bias does not.
    pub bias_obstacle: Option<&'static str>,
    pub fixpipe_relu: bool,
    pub vector: &'a [EpilogueStep],
    pub destination: Destination,
    /// Whether the vector unit adds up the parts of some tiles.
    pub reduces: bool,
    /// Whether it works on the transposes of pieces, as C is column-major.
    pub transposes: bool,
}

impl<'a> Placement<'a> {
    pub fn of(config: &'a Config) -> Self {
        let (recipe, soc) = (&config.recipe, &config.recipe.soc);
        let reduces = recipe.policy.schedule.splits_k();
        let mut rest = &recipe.epilogue[..];
        let starts_with =
            |steps: &[EpilogueStep], step| steps.first().is_some_and(|first| first.step == step);
        let (mut table_bias, mut bias_obstacle) = (None, None);
        if starts_with(rest, Step::Bias) {
            let dtype = Input::of(recipe, &rest[..1])[0].dtype;
            bias_obstacle = obstacle_to_bias_table(config, dtype);
            if bias_obstacle.is_none() {
                (table_bias, rest) = (Some(dtype), &rest[1..]);
            }
        }
        let fixpipe_relu = starts_with(rest, Step::Relu)
            && !reduces
            && !soc.is_coupled()
            && recipe.k_block().is_none();
        let vector = &rest[usize::from(fixpipe_relu)..];

        let stores = obstacle_to_fixpipe(recipe).is_none();
        let stages = recipe.sizes.stages[Stage::Workspace].unwrap_or(1);
        let destination = match () {
            () if soc.is_coupled() => Destination::Coupled,
            () if vector.is_empty() && stores => Destination::Direct,
            () if soc.fixpipe_reaches_ub() && !reduces && shares_fit(config, stages) => {
                Destination::Partners
            }
            () => Destination::Workspace,
        };
        let transposes = recipe.orders[2] == Order::ColMajor;
        Self { table_bias, bias_obstacle, fixpipe_relu, vector, destination, reduces, transposes }
    }

    /// Whether any piece of C passes through UB.
    pub fn uses_vector_unit(&self) -> bool {
        self.destination != Destination::Direct || self.reduces
    }
}

/// Why the fixpipe cannot store C itself, whatever the shape.
pub(crate) fn obstacle_to_fixpipe(recipe: &Recipe) -> Option<&'static str> {
    let (c, order) = (recipe.dtypes[2], recipe.orders[2]);
    // Such a template may have no part for the vector cores. It then needs C aligned.
    let has_own_stores =
        recipe.policy.templates.iter().any(|it| matches!(it.role, "concept" | "epilogue"));
    if recipe.k_block().is_some() {
        Some("they scale the sums of each block of k, and add them up")
    } else if clamps_f32(recipe) {
        Some("the fixpipe does not saturate f32")
    } else if !recipe.soc.fixpipe_stores(recipe.dtypes[0].accumulator(), c, order) {
        Some("no fixpipe gives its type and layout")
    } else if order == Order::ColMajor && !has_own_stores {
        Some(
            "the fixpipe only stores column-major from a multiple of 32 bytes, which a batch or a view may miss",
        )
    } else if order == Order::Zn && c.bits() == 32 {
        Some("the fixpipe only stores 32-bit strips that are whole, and not with the unit flag")
    } else {
        None
    }
}

/// Whether vector instructions saturate C, since the chip's saturation mode leaves f32 alone.
pub(crate) fn clamps_f32(recipe: &Recipe) -> bool {
    recipe.saturates && recipe.dtypes[2] == DType::F32
}

/// Whether an i32 bias is added with saturation, since the sum goes to C with no conversion that would clamp it.
pub(crate) fn clamps_i32(recipe: &Recipe) -> bool {
    recipe.saturates
        && recipe.dtypes[2] == DType::I32
        && integer_steps(recipe) == recipe.epilogue.len()
}

/// How many of the first steps work on i32 accumulators, with no rounding.
pub(crate) fn integer_steps(recipe: &Recipe) -> usize {
    let inputs = Input::of(recipe, &recipe.epilogue);
    let has_i32_bias = inputs.iter().any(|input| (input.name, input.dtype) == ("bias", DType::I32));
    let is_exact = |step: &&Step| **step == Step::Relu || (**step == Step::Bias && has_i32_bias);
    if recipe.sums().is_integer() { recipe.steps().take_while(is_exact).count() } else { 0 }
}

/// Whether this many shares of a tile leave a third of UB for the work on them.
pub(super) fn shares_fit(config: &Config, stages: usize) -> bool {
    let shares = stages + usize::from(config.recipe.k_block().is_some());
    3 * DType::F32.bytes(shares * config.share_rows() * config.l1[N])
        <= 2 * config.recipe.soc.capacity(Space::Ub)
}

fn obstacle_to_bias_table(
    config @ Config { recipe, stages, .. }: &Config,
    dtype: DType,
) -> Option<&'static str> {
    let of_scales = if recipe.is_microscaled() { stages[Stage::L1b] } else { 0 };
    let busiest = (stages[Stage::L1a] + stages[Stage::L1b] + of_scales)
        .max(stages[Stage::L0a] + stages[Stage::L0b]);
    if recipe.soc.capacity(Space::BiasTable) == 0 {
        Some("the chip has no bias table")
    } else if recipe.k_block().is_some() {
        Some("it is added once, after the blocks of k are scaled")
    } else if !recipe.soc.takes_bias(dtype, config.dataflow().factors[0]) {
        Some("the bias table does not take its type for these products")
    } else if clamps_i32(recipe) {
        Some("the vector unit adds it, so that the sum saturates")
    } else if recipe.policy.schedule.splits_k() {
        Some("it is added once, after the parts of k are")
    } else if busiest >= recipe.soc.event_ids() {
        Some("the stages of A and B leave no event id for the bias table")
    } else {
        None
    }
}
