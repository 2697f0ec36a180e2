//! The resolved keys that differ between two sets of recipes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::Side;
use crate::check::Plan;
use crate::tools::resolved::resolved;

/// A resolved key whose value has changed, or a recipe that was added or removed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The recipe's name.
    pub recipe: String,
    /// The key's path, or `None` for a whole recipe.
    pub key: Option<String>,
    /// The value before the change. For a whole recipe, its file.
    pub old: Option<Value>,
    /// The value after the change.
    pub new: Option<Value>,
}

/// Every resolved key by its path, and the text of users' own templates.
fn keys(plan: &Plan) -> BTreeMap<String, Value> {
    let mut keys = BTreeMap::new();
    for (key, value) in resolved(&plan.config) {
        match value {
            Value::Object(map) if key != "schedule" && key != "swizzle" => {
                keys.extend(map.into_iter().map(|(inner, value)| (format!("{key}.{inner}"), value)))
            }
            value => drop(keys.insert(key, value)),
        }
    }
    let chips: Vec<&str> = plan.all().map(|plan| plan.config.recipe.soc.name()).collect();
    keys.extend((chips.len() > 1).then(|| ("soc".to_owned(), json!(chips))));
    keys.remove("name");
    keys
}

pub(super) fn differences(sides: &[Side; 2], by_name: bool) -> Vec<Difference> {
    let name = |plan: &Plan| plan.config.recipe.name.clone();
    let names: BTreeSet<String> =
        sides[usize::from(!by_name)..].iter().flat_map(|side| &side.plans).map(name).collect();
    let mut found = Vec::new();
    for recipe in names {
        let mut add =
            |key, old, new| found.push(Difference { recipe: recipe.clone(), key, old, new });
        let plans = sides
            .each_ref()
            .map(|side| side.plans.iter().find(|plan| !by_name || name(plan) == recipe));
        let [Some(old), Some(new)] = plans else {
            let [old, new] = plans.map(|plan| plan.map(|plan| json!(plan.file)));
            add(None, old, new);
            continue;
        };
        let [old_keys, new_keys] = [old, new].map(keys);
        for key in old_keys.keys().chain(new_keys.keys()).collect::<BTreeSet<_>>() {
            if old_keys.get(key) != new_keys.get(key) {
                add(Some(key.clone()), old_keys.get(key).cloned(), new_keys.get(key).cloned());
            }
        }

        // Files that a recipe names can change while it does not.
        let [old, new] = [old, new].map(|plan| &plan.config.recipe);
        let edited_templates = old.policy.templates.iter().zip(&new.policy.templates);
        let edited = edited_templates
            .filter(|(old, new)| old.written == new.written && old.source.text != new.source.text)
            .map(|(old, _)| (format!("templates.{}", old.role), old.written.as_str()))
            .chain(
                (old.soc.name() == new.soc.name() && old.soc != new.soc)
                    .then(|| ("soc".to_owned(), old.soc.name())),
            );
        edited.for_each(|(key, file)| add(Some(key), Some(json!(file)), Some(json!("edited"))));
    }
    found
}
