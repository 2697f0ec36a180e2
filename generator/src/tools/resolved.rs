//! A recipe with every key filled in, as a user would write it.

use catlass_runtime::{Step, text};
use serde_json::{Map, Value, json};

use crate::check::{Config, Input, scale_inputs};
use crate::recipe::keys::CHANNEL_GROUPS;
use crate::recipe::quant::MX;
use crate::recipe::{
    ATTENTION_KEYS, AXES, Along, Attention, Depth, EXTENTS, FORMAT, GROUP_LIST, Mainloop, OPERANDS,
    PAIRINGS, Policy, Quant, Recipe, Schedule, Stage, name_of,
};

/// A value on one line of YAML.
pub(crate) fn flow(value: &Value) -> String {
    let is_plain = |text: &str| {
        let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'));
        is_word && !text.eq_ignore_ascii_case("null")
    };
    match value {
        Value::Array(items) => format!("[{}]", text::list(items.iter().map(flow))),
        Value::Object(map) => format!(
            "{{{}}}",
            text::list(map.iter().map(|(key, value)| format!("{key}: {}", flow(value))))
        ),
        Value::String(text) if is_plain(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Map<String, Value> {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Every key that applies, in a form that reads back as the same recipe.
pub(crate) fn resolved(config: &Config) -> Map<String, Value> {
    let mut keys = computation(&config.recipe);
    keys.extend(policy(config));
    keys.insert("register".to_owned(), registration(&config.recipe));
    keys.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|map| !map.is_empty()));
    keys
}

/// The keys that say what a kernel computes, and its name.
pub(crate) fn computation(recipe: &Recipe) -> Map<String, Value> {
    let inputs = Input::of(recipe, &recipe.epilogue);
    let factors = scale_inputs(recipe)
        .into_iter()
        .filter(|input| !input.is_optional() || recipe.input_dtypes.contains_key(input.name));
    let dtypes = OPERANDS
        .into_iter()
        .zip(recipe.dtypes)
        .chain(factors.map(|input| (input.name as &str, input.dtype)));
    let dtypes = dtypes.chain(inputs.iter().map(|input| (input.name, input.dtype)));
    let dtypes =
        dtypes.chain(recipe.input_dtypes.get(GROUP_LIST).map(|&dtype| (GROUP_LIST, dtype)));
    let orders = OPERANDS
        .into_iter()
        .zip(recipe.orders.map(|order| json!(recipe.op.operator().order_name(order))));
    let has_own_step =
        |input: &&Input| recipe.steps().filter_map(Step::input).any(|(name, _)| name == input.name);
    let declared = inputs
        .iter()
        .filter(|input| !has_own_step(input))
        .map(|input| (input.name, json!(name_of(&EXTENTS, input.extent))));
    let mut keys = map([
        ("format", json!(FORMAT)),
        ("name", json!(recipe.name)),
        ("op", json!(recipe.op.name())),
        ("soc", json!(recipe.soc.name())),
        ("dtype", map(dtypes.map(|(name, dtype)| (name, json!(dtype)))).into()),
        ("layout", map(orders).into()),
        ("quant", json!(recipe.quant.map(quant))),
        (
            "groups",
            match recipe.op.groups() {
                Some(groups) => map(groups.words().map(|(key, word)| (key, json!(word)))).into(),
                None => json!(recipe.has_channel_groups.then_some(CHANNEL_GROUPS)),
            },
        ),
        ("overflow", json!(if recipe.saturates { "saturate" } else { "ieee" })),
        ("epilogue", recipe.steps().filter(|it| !it.is_reference()).map(step).collect()),
        ("inputs", map(declared).into()),
    ]);
    // The tuner knows its stored recipes by a checksum of this map, so a later key is only there if it is set.
    if let Some(own) = recipe.reference() {
        let reference =
            json!({"formula": own.step.formula(), "tolerance": number(recipe.tolerance)});
        keys.insert("reference".to_owned(), reference);
    }
    if let Some(Attention { head, value_head, is_causal, page, is_general }) = recipe.op.attention()
    {
        let mut heads = map([
            ("head", json!(head)),
            ("value_head", json!(value_head)),
            ("causal", json!(is_causal)),
        ]);
        heads.extend(page.map(|keys| ("page".to_owned(), json!(keys))));
        heads.extend(is_general.then(|| ("general".to_owned(), json!(true))));
        keys.shift_insert(3, "attention".to_owned(), heads.into());
    }
    that_apply(recipe, keys)
}

fn that_apply(recipe: &Recipe, mut keys: Map<String, Value>) -> Map<String, Value> {
    keys.retain(|key, _| recipe.op.attention().is_none() || ATTENTION_KEYS.contains(&key.as_str()));
    keys
}

pub(crate) fn quant(quant: Quant) -> Value {
    match quant {
        Quant::Group(rows) => json!({"group": rows}),
        Quant::Mx => json!(MX),
        Quant::Blocks(blocks) => map(OPERANDS
            .into_iter()
            .zip(blocks)
            .filter_map(|(name, block)| Some((name, json!(block?)))))
        .into(),
    }
}

pub(crate) fn policy(config: &Config) -> Map<String, Value> {
    let Policy { prefetch, pad, mainloop, shuffle_k, schedule, swizzle, templates } =
        &config.recipe.policy;
    let mut tile = json!({"l1": config.l1, "l0": config.l0, "ub": config.ub});
    match config.recipe.sizes.l1_a_k {
        Some(Depth::Of(depth)) => tile["l1_a_k"] = json!(depth),
        Some(Depth::Full) => tile["l1_a_k"] = json!("full"),
        None => {}
    }
    let prologue = [("prefetch", prefetch), ("pad", pad)].into_iter().filter(|(_, is_on)| **is_on);
    let keys = map([
        ("tile", tile),
        ("buffering", map(Stage::ALL.map(|stage| (stage.name(), json!(config.stages[stage])))).into()),
        ("prologue", prologue.map(|(name, _)| name).collect()),
        ("mainloop", json!(name_of(&Mainloop::NAMED, *mainloop))),
        ("unit_flag", json!(config.unit_flag)),
        ("shuffle_k", json!(shuffle_k)),
        ("schedule", match schedule {
            Schedule::Static(Some(rectangle)) => json!({"static": rectangle}),
            Schedule::SplitK(Some(parts)) => json!({"split_k": parts}),
            _ => json!(schedule.name()),
        }),
        ("swizzle", swizzle.map_or(json!("none"), |swizzle| json!({"offset": swizzle.offset, "along": name_of(&Along::NAMED, swizzle.along)}))),
        ("templates", map(templates.iter().map(|template| (template.role, json!(template.written)))).into()),
    ]);
    that_apply(&config.recipe, keys)
}

fn registration(Recipe { registration, .. }: &Recipe) -> Value {
    let prefer = registration.prefer.iter().map(|ranges| {
        map(AXES.into_iter().zip(ranges).filter_map(|(axis, range)| {
            Some((axis, json!([range.as_ref()?.start(), range.as_ref()?.end()])))
        }))
    });
    json!({"library": registration.library, "version": registration.version, "priority": registration.priority, "prefer": prefer.collect::<Vec<_>>()})
}

/// Through text, 0.1 stays 0.1; and JSON has no infinity.
fn number(x: f32) -> Value {
    serde_json::from_str(&format!("{x:?}")).unwrap_or_else(|_| json!(x.to_string()))
}

fn step(step: &Step) -> Value {
    match (step.formula(), &step.numbers()[..]) {
        (Some(formula), _) => json!({step.name(): formula}),
        _ if *step == Step::SwigluInterleaved => json!({"swiglu": name_of(&PAIRINGS, step)}),
        (None, []) => json!(step.name()),
        (None, &[only]) => json!({step.name(): number(only)}),
        (None, numbers) => {
            json!({step.name(): Vec::from_iter(numbers.iter().copied().map(number))})
        }
    }
}
