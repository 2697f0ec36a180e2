//! Applies the rules' repairs until CATLASS and the checker both accept a plan.

use super::design::{Design, Family};
use super::{is_exportable, policy};
use crate::check::{Config, Plan};
use crate::recipe::{M, N, Recipe, Sizes, Stage};

/// Far more than halving every size down to its unit takes. A repair that makes no progress ends here.
const MOST_STEPS: usize = 100;

pub(super) fn search(plan: &Plan) -> Option<Plan> {
    let mut config = plan.config.clone();
    for _ in 0..MOST_STEPS {
        if let Some(repaired) = policy::step(&config) {
            config = repaired;
            continue;
        }
        // Keys that have not changed stay unset, unless their defaults would move out of bounds.
        let family = Design::of(&config)?.family;
        let found = [Some(&plan.config), None].into_iter().find_map(|before| {
            let recipe = Recipe { sizes: sizes(&config, before, family), ..config.recipe.clone() };
            plan.changed_to(&recipe).filter(is_exportable)
        });
        if found.is_some() {
            return found;
        }
        // Our own epilogue has buffers that CATLASS's has not.
        let axis = if config.ub[M] > 1 && family == Family::Graph { M } else { N };
        config.ub[axis] = config.ub[axis].div_ceil(2);
    }
    None
}

/// The sizes to write: either all of them, or only the sizes that were given or that differ from
/// `before`.
fn sizes(config: &Config, before: Option<&Config>, family: Family) -> Sizes {
    fn kept<T: PartialEq>(given: Option<T>, now: T, before: Option<T>) -> Option<T> {
        (given.is_some() || before.as_ref() != Some(&now)).then_some(now)
    }
    let given = config.recipe.sizes;
    let ub = [M, N].map(|axis| config.ub[axis].min(config.l1[axis]));
    let mut sizes = Sizes {
        l1: kept(given.l1, config.l1, before.map(|before| before.l1)),
        l0: kept(given.l0, config.l0, before.map(|before| before.l0)),
        ub: kept(given.ub, ub, before.map(|before| before.ub)),
        l1_a_k: None,
        stages: given.stages,
        unit_flag: kept(given.unit_flag, config.unit_flag, before.map(|before| before.unit_flag)),
    };
    for stage in Stage::ALL {
        let before = before.map(|before| before.stages[stage]);
        sizes.stages[stage] = kept(given.stages[stage], config.stages[stage], before);
    }
    if family.reduces() {
        (sizes.ub, sizes.stages[Stage::Ub]) = (None, None);
    }
    sizes
}
