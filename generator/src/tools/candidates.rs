//! Prepares the many kernels that a search or advice times.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use catlass_runtime::kernel::gemm::Gemm;

use crate::check::Plan;
use crate::emit::Templates;
use crate::interpret::GemmProgram;
use crate::interpret::outline::Outline;
use crate::{Result, load};

/// Each takes about a third of a megabyte.
const MOST_OUTLINES: usize = 48;

type Prepared = Arc<OnceLock<Option<GemmProgram>>>;

/// Renders, parses and checks one kernel of each outline, and resizes it for the others.
pub(crate) struct Candidates {
    pub templates: Templates,
    by_outline: Mutex<HashMap<String, Prepared>>,
}

impl Candidates {
    pub fn new(templates: Templates) -> Self {
        Self { templates, by_outline: Mutex::default() }
    }

    /// The kernel for the plan's own chip.
    pub fn kernel(&self, plan: &Plan) -> Result<Gemm> {
        let compile = || GemmProgram::compile(plan, &self.templates);
        let has_outline =
            self.templates.own(plan).is_empty() && plan.config.recipe.op.attention().is_none();
        let resized = has_outline.then(|| {
            let Outline { key, constants } = Outline::of(plan);
            Some(self.entry(key).get_or_init(|| compile().ok()).as_ref()?.resized(&constants))
        });
        Ok(load::gemm(plan, resized.flatten().map_or_else(compile, Ok)?))
    }

    fn entry(&self, key: String) -> Prepared {
        let mut by_outline = self.by_outline.lock().expect("nothing here panics");
        if by_outline.len() == MOST_OUTLINES && !by_outline.contains_key(&key) {
            by_outline.clear();
        }
        by_outline.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use catlass_runtime::Device;
    use serde_json::json;

    use super::*;
    use crate::check::check_text;
    use crate::tools::problems::Problem;
    use crate::tools::shape::{Details, Sizes};
    use crate::tools::simulate::Workload;

    #[test]
    fn a_resized_kernel_issues_what_its_own_text_does() {
        let (candidates, mut compared) = (Candidates::new(Templates::new(None).unwrap()), 0);
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut recipe = test_recipes::recipe(&mut random);
            for _ in 0..4 {
                let other = test_recipes::recipe(&mut random);
                for key in ["tile", "buffering"] {
                    recipe[key] = other.get(key).cloned().unwrap_or(json!({}));
                }
                if let Some(offset) = recipe.pointer_mut("/swizzle/offset") {
                    *offset = random.usize(1..5).into();
                }
                let Some(plan) = Plan::approve(check_text("r", &recipe.to_string(), None).drafts)
                else {
                    continue;
                };
                let plan = plan.for_first_chip();
                let shape = Sizes(if recipe["op"] == "conv2d" {
                    vec![1, 40, 12, 12]
                } else {
                    vec![150, 270, 200]
                });
                let Ok(workload) = Workload::of(
                    &plan.config.recipe,
                    &Problem { shape, details: Details::default() },
                ) else {
                    continue;
                };
                let mut npu = Device::timing_only(workload.recipe.soc.clone());
                npu.set_cores(2).unwrap();
                let call = workload.allocate(&mut npu).unwrap();
                let [resized, own] =
                    [candidates.kernel(&plan), load::kernel(&plan, &candidates.templates)].map(
                        |gemm| {
                            let (launch, _) = gemm.unwrap().plan(&mut npu, &call).ok()?;
                            Some((launch.workspace_bytes(), launch.listing(npu.soc()).unwrap()))
                        },
                    );
                assert!(resized == own, "{recipe}");
                compared += usize::from(own.is_some());
            }
        }
        assert!(compared > 100, "only {compared} recipes were legal");
    }

    #[test]
    fn tiles_and_stages_share_one_outline() {
        let candidates = Candidates::new(Templates::new(None).unwrap());
        for keys in [
            "tile: {l1: [64, 32, 128]}",
            "tile: {l1: [16, 208, 48]}, buffering: triple, swizzle: {offset: 7}",
        ] {
            let plan =
                Plan::approve(check_text("r", &format!("{{dtype: f16, {keys}}}"), None).drafts)
                    .unwrap();
            candidates.kernel(&plan).map(drop).unwrap();
        }
        assert_eq!(candidates.by_outline.lock().unwrap().len(), 1);
    }
}
