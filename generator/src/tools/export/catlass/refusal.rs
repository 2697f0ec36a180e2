//! Says which keys CATLASS cannot express, and what to write in their place.

use catlass_runtime::text;
use serde_json::{Map, Value};

use super::{Limit, meaning, nearest, policy};
use crate::check::Plan;
use crate::recipe::{Recipe, Sizes, Stage};
use crate::tools::resolved::{computation, flow, resolved};

/// The keys whose own keys are named one by one.
const NESTED: [&str; 5] = ["dtype", "layout", "groups", "tile", "buffering"];

/// Why a plan is not exportable, and the nearest one that is. `None` if it is exportable.
pub(crate) fn refusal(plan: &Plan) -> Option<String> {
    let (recipe, mut limits) = meaning::repaired(&plan.config.recipe);
    let (old, mut new) = (computation(&plan.config.recipe), computation(&recipe));
    new["soc"] = old["soc"].clone();
    let computes_the_same =
        old == new && recipe.policy.templates.len() == plan.config.recipe.policy.templates.len();

    // Sizes that suit one type or chip may not suit another.
    let start = plan
        .changed_to(&recipe)
        .or_else(|| plan.changed_to(&Recipe { sizes: Sizes::default(), ..recipe }));
    limits.extend(start.iter().flat_map(policy::limits));
    if limits.is_empty() {
        return None;
    }

    let keys = paths(plan);
    let reason = |limit: &Limit| {
        let values = limit.keys.iter().map(|&key| match value_at(&keys, key) {
            Some(value) => format!("`{key}: {}`", flow(&value)),
            None => format!("`{key}`"),
        });
        format!("\n  {}: {}", text::list(values), limit.why)
    };
    let reasons: String = limits.iter().map(reason).collect();
    let near = start.as_ref().filter(|_| plan.config.recipe.op.attention().is_none());
    let advice = near.and_then(nearest).map_or_else(
        || "no recipe near it can be exported".to_owned(),
        |nearest| {
            let caveat = if computes_the_same { "" } else { " computes something else. It" };
            let lines = edits(plan, &nearest).join("\n    ");
            format!("the nearest recipe that it can express{caveat} has:\n    {lines}")
        },
    );
    let Recipe { name, soc, .. } = &plan.config.recipe;
    Some(format!("CATLASS cannot express `{name}` on {}{reasons}\n  {advice}", soc.name()))
}

/// What to write to turn one recipe into the other.
fn edits(from: &Plan, to: &Plan) -> Vec<String> {
    // A size that keeps its value still has to be written if its default would not.
    let (was_given, mut pinned) = (given(from), given(to));
    pinned.retain(|key| !was_given.contains(key));
    changes(from, to, &pinned)
}

/// The keys that differ, and those that are `pinned`, as `key: value` or `no key`.
pub(super) fn changes(from: &Plan, to: &Plan, pinned: &[String]) -> Vec<String> {
    let (old, new) = (paths(from), paths(to));
    let set =
        new.iter().filter(|&(key, value)| old.get(key) != Some(value) || pinned.contains(key));
    let gone = old.keys().filter(|&key| !new.contains_key(key));
    let set = set.map(|(key, value)| format!("{key}: {}", flow(value)));
    set.chain(gone.map(|key| format!("no {key}"))).collect()
}

/// Every resolved key, by its path.
fn paths(plan: &Plan) -> Map<String, Value> {
    let mut paths = Map::new();
    for (key, value) in resolved(&plan.config) {
        match value {
            Value::Object(inner) if NESTED.contains(&key.as_str()) => {
                paths.extend(
                    inner.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)),
                );
            }
            _ => _ = paths.insert(key, value),
        }
    }
    paths
}

/// The value at a path, or the map of all that are below it.
fn value_at(paths: &Map<String, Value>, key: &str) -> Option<Value> {
    let below = paths.iter().filter_map(|(path, value)| {
        Some((path.strip_prefix(key)?.strip_prefix('.')?.to_owned(), value.clone()))
    });
    let below: Map<String, Value> = below.collect();
    paths.get(key).cloned().or((!below.is_empty()).then(|| below.into()))
}

/// The paths of the sizes that a recipe sets.
fn given(plan: &Plan) -> Vec<String> {
    let Sizes { l1, l0, ub, stages, unit_flag, .. } = plan.config.recipe.sizes;
    let keys = [
        l1.map(|_| "tile.l1"),
        l0.map(|_| "tile.l0"),
        ub.map(|_| "tile.ub"),
        unit_flag.map(|_| "unit_flag"),
    ];
    let stages = Stage::ALL.into_iter().filter(|&stage| stages[stage].is_some()).map(Stage::path);
    keys.into_iter().flatten().map(str::to_owned).chain(stages).collect()
}
