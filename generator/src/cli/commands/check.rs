//! `check`: resolved recipes, their buffers and their diagnostics.

use std::path::PathBuf;

use annotate_snippets::Renderer;
use anyhow::Result;
use catlass_runtime::kernel::Space;
use catlass_runtime::{Step, text};
use serde_json::{Map, Value, json};

use crate::check::{self, Checked, Config, Input, Plan};
use crate::cli::{Context, Outcome, complain, gauge, table};
use crate::diagnostic::Diagnostic;
use crate::recipe::{AXES, Along, FORMAT, Mainloop, Stage, name_of};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    let mut recipes = check::check_each(&arguments.paths, context.soc.as_ref())?;
    check::refuse_name_clashes(&mut recipes);
    let diagnostics = check::diagnostics(&recipes);
    if !diagnostics.is_empty() {
        complain(diagnostics.render(&Renderer::styled()));
    }
    let text = recipes.iter().map(describe).collect::<Vec<_>>().join("---\n");
    Ok(Outcome { ok: diagnostics.is_empty(), text, json: json(&recipes) })
}

/// A YAML document: the resolved recipe, with its buffers as comments.
fn describe(checked: &Checked) -> String {
    let verdict = if checked.diagnostics.is_empty() { "ok" } else { "rejected" };
    let mut text = format!("# {}: {verdict}\n", checked.source.path.escape_debug());
    let Some(plan) = &checked.resolved else { return text };
    if checked.diagnostics.is_empty() {
        for (key, value) in resolved(&plan.config) {
            text += &format!("{key}: {}\n", flow(&value));
        }
    }
    let rows = Space::ALL.iter().map(|&space| {
        let (used, capacity) = (plan.buffers.used(space), plan.config.recipe.soc.capacity(space));
        let [used_text, capacity_text] = [used, capacity].map(|bytes| text::size(bytes as u64));
        let share = used as f64 / capacity.max(1) as f64;
        vec![format!("# {space}"), gauge(share), format!("{used_text} of {capacity_text}")]
    });
    text += &table(rows);
    text + &notes(&plan.config).iter().map(|note| format!("# {note}\n")).collect::<String>()
}

/// A value on one line of YAML.
fn flow(value: &Value) -> String {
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

/// Every key, in a form that reads back as the same recipe.
fn resolved(config: &Config) -> Map<String, Value> {
    fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Map<String, Value> {
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
    let (recipe, registration) = (&config.recipe, &config.recipe.registration);
    let inputs =
        Input::of(recipe, &recipe.epilogue).into_iter().map(|input| (input.name, input.dtype));
    let dtypes = ["a", "b", "c"].into_iter().zip(recipe.dtypes).chain(inputs);
    let orders = ["a", "b", "c"].into_iter().zip(recipe.orders);
    let swizzle = recipe.swizzle.map_or(
        json!("none"),
        |swizzle| json!({"offset": swizzle.offset, "along": name_of(&Along::NAMED, swizzle.along)}),
    );
    let prefer = registration.prefer.iter().map(|ranges| {
        map(AXES.into_iter().zip(ranges).filter_map(|(axis, range)| {
            Some((axis, json!([range.as_ref()?.start(), range.as_ref()?.end()])))
        }))
    });
    map([
        ("format", json!(FORMAT)),
        ("name", json!(recipe.name)),
        ("op", json!("gemm")),
        ("soc", json!(recipe.soc.name())),
        ("dtype", map(dtypes.map(|(name, dtype)| (name, json!(dtype)))).into()),
        ("layout", map(orders.map(|(name, order)| (name, json!(order.to_string())))).into()),
        ("tile", json!({"l1": config.l1, "l0": config.l0, "ub": config.ub})),
        (
            "buffering",
            map(Stage::ALL.map(|stage| (stage.name(), json!(config.stages[stage])))).into(),
        ),
        ("prologue", json!([])),
        ("mainloop", json!(name_of(&Mainloop::NAMED, recipe.mainloop))),
        ("unit_flag", json!(config.unit_flag)),
        ("shuffle_k", json!(false)),
        ("schedule", json!("round_robin")),
        ("swizzle", swizzle),
        ("epilogue", recipe.epilogue.iter().map(step).collect()),
        (
            "register",
            json!({
                "library": registration.library,
                "version": registration.version,
                "priority": registration.priority,
                "prefer": prefer.collect::<Vec<_>>(),
            }),
        ),
    ])
}

fn step(step: &Step) -> Value {
    // Through text, 0.1 stays 0.1; and JSON has no infinity.
    let number =
        |x: f32| serde_json::from_str(&format!("{x:?}")).unwrap_or_else(|_| json!(x.to_string()));
    match *step {
        Step::LeakyRelu(x) | Step::Scale(x) | Step::Shift(x) => json!({step.name(): number(x)}),
        Step::Clamp(low, high) => json!({step.name(): [number(low), number(high)]}),
        _ => json!(step.name()),
    }
}

/// Decisions that cost time, and that the recipe does not show.
fn notes(config: &Config) -> Vec<String> {
    let placement = config.placement();
    let mut notes = Vec::new();
    notes.extend(
        placement.table_bias.map(|_| "bias starts the sums, from the bias table".to_owned()),
    );
    notes.extend(placement.bias_obstacle.map(|why| format!("bias cannot start the sums: {why}")));
    notes.extend(placement.fixpipe_relu.then(|| "relu runs in the fixpipe".to_owned()));
    if placement.uses_vector_cores() {
        notes.push(format!(
            "the vector cores run {}",
            text::list(placement.vector.iter().map(Step::name))
        ));
    }
    for stage in [Stage::L1a, Stage::L1b, Stage::L0a, Stage::L0b, Stage::Ub] {
        if config.recipe.sizes.stages[stage].is_none() && config.stages[stage] == 1 {
            notes.push(format!(
                "{} has only one stage, to fit; its copies cannot overlap their use",
                stage.name()
            ));
        }
    }
    notes
}

pub(in crate::cli) fn json(recipes: &[Checked]) -> Value {
    let ok = recipes.iter().all(|checked| checked.diagnostics.is_empty());
    json!({"ok": ok, "recipes": recipes.iter().map(recipe_json).collect::<Vec<_>>()})
}

pub(super) fn recipe_json(checked: &Checked) -> Value {
    let diagnostic = |diagnostic: &Diagnostic| {
        let typed = |value: &str| serde_json::from_str(value).unwrap_or_else(|_| json!(value));
        let fix: Map<_, _> =
            diagnostic.fix.iter().map(|(key, value)| (key.clone(), typed(value))).collect();
        let labels =
            diagnostic.labels.iter().map(|(_, label)| label).filter(|label| !label.is_empty());
        json!({
            "code": diagnostic.code.id(),
            "message": diagnostic.message,
            "line": diagnostic.line(&checked.source),
            "notes": labels.chain(&diagnostic.notes).collect::<Vec<_>>(),
            "help": diagnostic.help,
            "fix": fix,
        })
    };
    let plan = checked.resolved.as_ref();
    json!({
        "name": checked.name,
        "path": checked.source.path,
        "ok": checked.diagnostics.is_empty(),
        "buffers": plan.map(buffers).unwrap_or_default(),
        "diagnostics": checked.diagnostics.iter().map(diagnostic).collect::<Vec<_>>(),
        "notes": plan.map(|plan| notes(&plan.config)).unwrap_or_default(),
        "resolved": plan.map(|plan| resolved(&plan.config)),
    })
}

fn buffers(Plan { config, buffers, .. }: &Plan) -> Map<String, Value> {
    let entry = |&space: &Space| {
        (
            key_of(space),
            json!({"used": buffers.used(space), "capacity": config.recipe.soc.capacity(space)}),
        )
    };
    Space::ALL.iter().map(entry).collect()
}

/// A buffer's name in JSON, as in a SoC file.
pub(super) fn key_of(space: Space) -> String {
    if space == Space::BiasTable {
        "bias_table".to_owned()
    } else {
        space.to_string().to_lowercase()
    }
}
