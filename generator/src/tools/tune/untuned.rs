//! The kernel that would run a model's layer if nothing were tuned.

use catlass_runtime::boost_comm::Selection;
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{Error, Registry, Soc, Step};
use serde::Serialize;

use super::{Job, Tuner};
use crate::check::{self, Plan};
use crate::recipe::{GROUP_LIST, N, Op, Recipe};
use crate::tools::simulate::Workload;
use crate::{load, standard};

macro_rules! shipped {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../../../recipes/", $name, ".yaml")))),*] };
}

/// The shipped recipes that a layer can be routed to.
const SHIPPED: [(&str, &str); 18] = shipped! {
    "linear_bf16_decode" "linear_bf16_prefill" "linear_bf16_shard" "linear_bf16_split_tail"
    "linear_f16_decode" "linear_f16_prefill" "linear_f16_shard" "linear_f16_split_tail"
    "linear_f32_decode" "linear_f32_split_tail"
    "linear_w4a16" "linear_w4a16_bf16" "linear_w4a16_bf16_bias"
    "linear_w8a16" "linear_w8a16_bf16" "linear_w8a16_bf16_bias"
    "linear_w8a8" "moe_bf16"
};

/// What `catlass-infer` runs for a layer, given no recipes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Untuned {
    /// The kernel of each product. Layers that the workload merges run apart.
    pub kernels: Vec<String>,
    /// Their simulated time, without that of a `residual`, `swiglu` or `quantize_rows` step, which would be a launch of its own.
    pub time_us: f64,
}

/// The shipped kernels that run on a chip.
pub(super) fn shipped(soc: &Soc) -> Vec<Plan> {
    let on_chip = |(name, text)| {
        let plan = check::check_text(name, text, None).plan()?;
        let own = plan.all().find(|it| it.runs_on(soc))?;
        own.changed_to(&Recipe {
            soc: soc.clone(),
            other_socs: Vec::new(),
            ..own.config.recipe.clone()
        })
    };
    SHIPPED.into_iter().filter_map(on_chip).collect()
}

/// The router's choice among the shipped kernels and the standard ones.
pub(super) fn of(tuner: &Tuner, job: &Job, shipped: &[Plan]) -> Option<Untuned> {
    let mut recipe = job.given.config.recipe.clone();
    recipe.input_dtypes.remove(GROUP_LIST);
    if let Op::Grouped(groups) = &mut recipe.op {
        groups.has_counts = false;
    }
    let is_apart = |step: &Step| matches!(step, Step::Residual | Step::Swiglu | Step::QuantizeRows);
    recipe.dtypes[2] = job.wide_result.unwrap_or(recipe.dtypes[2]);
    recipe.epilogue = recipe.epilogue.iter().filter(|it| !is_apart(&it.step)).cloned().collect();

    let (standard, registry) = (standard::plans(&recipe), Registry::new());
    let all = || shipped.iter().chain(&standard);
    let unrun =
        |plan| Gemm::new(load::spec(plan), |_| Err(Error::Invalid("it is only routed".into())));
    registry.register_op_library_variants("untuned", "1.0.0", all().map(unrun)).ok()?;

    let (mut part, mut kernels, mut time_us) = (job.clone(), Vec::new(), 0.0);
    for &n in &job.separate {
        part.problem.shape.0[N] = n;
        let request = Workload::of(&standard.first()?.config.recipe, &part.problem).ok()?.request;
        let choice =
            registry.choose(recipe.op.operator().name(), &request, &Selection::new()).ok()?;
        let plan = all().find(|plan| plan.config.recipe.name == choice.kernel().name)?;
        time_us += part.time(plan, &tuner.candidates, tuner.conditions).ok()?.time_us;
        kernels.push(plan.config.recipe.name.clone());
    }
    Some(Untuned { kernels, time_us })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_shipped_linear_layer_is_listed() {
        let files = std::fs::read_dir("recipes")
            .unwrap()
            .map(|it| it.unwrap().file_name().into_string().unwrap());
        for file in files.filter(|it| it.starts_with("linear_")) {
            assert!(
                super::SHIPPED.iter().any(|(name, _)| format!("{name}.yaml") == file),
                "{file}"
            );
        }
    }
}
