//! From a [`Plan`] to C++ for CATLASS, or to why there is none.
//!
//! Each function here judges a plan on its own chip, whatever others its recipe lists.

mod context;
mod design;
mod files;
mod graph;
mod meaning;
mod nearest;
mod policy;
mod refusal;
mod retune;

pub(super) use self::files::project;
use self::refusal::changes;
pub(crate) use self::refusal::refusal;
pub(super) use self::retune::make_exportable;
use crate::check::Plan;

/// Something that CATLASS cannot do.
#[derive(Clone, Copy, Debug)]
struct Limit {
    /// The keys that run into it.
    keys: &'static [&'static str],
    why: &'static str,
}

/// Whether CATLASS can express every key.
pub(crate) fn is_exportable(plan: &Plan) -> bool {
    meaning::limits(&plan.config.recipe).next().is_none() && policy::limits(plan).is_empty()
}

/// The nearest exportable plan that differs only in policy keys: itself, if it is exportable.
pub(crate) fn nearest(plan: &Plan) -> Option<Plan> {
    if is_exportable(plan) {
        return Some(plan.clone());
    }
    meaning::limits(&plan.config.recipe).next().is_none().then(|| nearest::search(plan))?
}
