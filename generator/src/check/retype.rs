//! The nearest types that a recipe's chips take.

use catlass_base::DType;

use super::fix::Edits;
use super::{Violation, violations};
use crate::diagnostic::Code;
use crate::recipe::{Recipe, Spans};

/// The recipe with legal types, and the edits that give it. No edit brings a new contradiction
/// between keys: beside `quant`, for one, B stays narrow.
pub(super) fn nearest(given: &Recipe, spans: &Spans) -> Option<(Recipe, Edits)> {
    let broken = |recipe: &Recipe, code| -> Vec<Violation> {
        let all = violations(recipe, &recipe.sizes).into_iter();
        all.filter(|violation| violation.code == code).collect()
    };
    if broken(given, Code::Types).is_empty() {
        return Some((given.clone(), Edits::new()));
    }
    let refuses = |recipe: &Recipe, key: &str| {
        broken(recipe, Code::Types).iter().any(|violation| violation.keys[0] == key)
    };

    let candidates = operand_pairs(given).into_iter().filter_map(|[a, b]| {
        let (mut recipe, mut edits) = (given.clone(), Edits::new());
        // A type that the recipe leaves out follows the ones that it gives.
        let c = if spans.gives("dtype.c") || given.quantises_rows() {
            given.dtypes[2]
        } else {
            a.product()
        };
        recipe.dtypes = [a, b, c];
        if refuses(&recipe, "dtype.b") {
            return None;
        }
        let has_both = spans.gives("dtype.a") && spans.gives("dtype.b");
        for (side, key) in ["dtype.a", "dtype.b"].into_iter().enumerate() {
            let changes = recipe.dtypes[side] != given.dtypes[side];
            if changes || (!has_both && recipe.dtypes[..2] != given.dtypes[..2]) {
                edits.push((key.to_owned(), recipe.dtypes[side].to_string()));
            }
        }

        for name in ["c"].into_iter().chain(given.input_dtypes.keys().map(String::as_str)) {
            let key = format!("dtype.{name}");
            if refuses(&recipe, &key) {
                let old = given.input_dtypes.get(name).copied().unwrap_or(c);
                let retyped =
                    by_likeness(old).into_iter().map(|new| (new, with(&recipe, name, new)));
                let (new, legal) = { retyped }.find(|(_, recipe)| !refuses(recipe, &key))?;
                edits.push((key, new.to_string()));
                recipe = legal;
            }
        }
        Some((recipe, edits))
    });

    // Contradictions are only judged once the types are legal. One that no type avoids has its own message.
    let mut fallback = None;
    for (recipe, edits) in candidates {
        if broken(&recipe, Code::Combination).is_empty() {
            return Some((recipe, edits));
        }
        fallback.get_or_insert((recipe, edits));
    }
    fallback
}

/// Every pair of types for A and B, ordered by how similar it is to the given pair.
fn operand_pairs(recipe: &Recipe) -> Vec<[DType; 2]> {
    let [a, b, _] = recipe.dtypes;
    let mut pairs: Vec<[DType; 2]> = DType::COMPUTED
        .iter()
        .flat_map(|&a| DType::COMPUTED.iter().map(move |&b| [a, b]))
        .collect();
    pairs.sort_by_key(|&[new_a, new_b]| {
        let parts_equals = a == b && new_a != new_b;
        (parts_equals, unlikeness(a, new_a) + unlikeness(b, new_b), new_a != a)
    });
    pairs
}

fn by_likeness(old: DType) -> Vec<DType> {
    let mut stored: Vec<DType> =
        DType::COMPUTED.iter().copied().filter(|&new| new != DType::Hf32).collect();
    stored.sort_by_key(|&new| unlikeness(old, new));
    stored
}

/// Changing between floats and integers counts most, then losing bits, then gaining them.
fn unlikeness(old: DType, new: DType) -> usize {
    let [old_width, new_width] = [old, new].map(|dtype| dtype.bits().ilog2() as usize);
    usize::from(old != new)
        + 16 * usize::from(old.is_integer() != new.is_integer())
        + 4 * old_width.saturating_sub(new_width)
        + new_width.saturating_sub(old_width)
}

/// The recipe with another type for C or for an input.
fn with(recipe: &Recipe, name: &str, dtype: DType) -> Recipe {
    let mut recipe = recipe.clone();
    *recipe.input_dtypes.get_mut(name).unwrap_or(&mut recipe.dtypes[2]) = dtype;
    recipe
}
