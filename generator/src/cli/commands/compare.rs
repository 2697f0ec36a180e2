//! `compare`: what a change to recipes does, for a reviewer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use catlass_runtime::Registry;
use catlass_runtime::boost_comm::{Kernel, Selection};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Loaded;
use crate::check::Plan;
use crate::cli::display::{change, markdown_code, markdown_table, micros, progress};
use crate::cli::{Context, Outcome, complain, table};
use crate::recipe::{Op, Recipe};
use crate::tools::problems::{Operands, Problem, Problems};
use crate::tools::resolved::{computation, flow, resolved};
use crate::tools::simulate::{Conditions, Workload};

/// Two recipes are timed as they are. In folders, the router picks a recipe for each shape, and for each kind
/// of request that a changed recipe serves.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recipe, or a folder of them
    old: PathBuf,

    /// The same after the change
    new: PathBuf,

    #[command(flatten)]
    problems: Problems,

    #[command(flatten)]
    conditions: Conditions,

    /// Exit with 1 if a shape takes this much longer, or no recipe serves it any more
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_slower: Option<f64>,

    /// Print Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
}

fn percentage(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    number
        .filter(|number| (0.0..=1e6).contains(number))
        .ok_or("write a percentage, as in 3%".into())
}

/// The recipes before the change, or after it.
struct Side {
    plans: Vec<Plan>,
    kernels: Loaded,
    registry: Registry,
}

impl Side {
    fn read(path: &Path, context: &mut Context) -> Result<Self> {
        let templates = context.templates()?;
        let plans = context.plans(&[path.to_owned()], &templates)?;
        let (kernels, mut registry) = (Loaded::from_plans(&plans, &templates)?, Registry::new());
        kernels.register(&mut registry)?;
        Ok(Self { plans, kernels, registry })
    }

    /// The recipe that serves a workload and its time, if any does. Without `routes`, the only one must.
    fn serve(&self, workload: &Workload, routes: bool, conditions: Conditions) -> Result<Served> {
        let operator = workload.recipe.op.operator().name();
        let gemm = if routes {
            let route = self.registry.route(operator, &workload.request, &Selection::default());
            route.ok().and_then(|route| self.kernels.get(&route.chosen()?.name))
        } else {
            self.kernels.iter().next()
        };
        let Some(gemm) = gemm else { return Ok(None) };
        Ok(Some((gemm.name().to_owned(), conditions.time(gemm, workload)?.time_us)))
    }
}

type Served = Option<(String, f64)>;

/// A resolved key whose value differs. A whole recipe that comes or goes has no key.
#[derive(Serialize)]
struct Difference {
    recipe: String,
    key: Option<String>,
    old: Option<Value>,
    new: Option<Value>,
}

struct Row {
    shape: Vec<usize>,
    request: String,
    /// Why its times deserve less trust, unless its chips were measured.
    caveat: Option<String>,
    old: Served,
    new: Served,
}

impl Row {
    fn is_slower_by(&self, percent: f64) -> bool {
        match (&self.old, &self.new) {
            (Some((_, old)), Some((_, new))) => *new > old * (1.0 + percent / 100.0),
            (old, _) => old.is_some(),
        }
    }
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let sides = [Side::read(&arguments.old, context)?, Side::read(&arguments.new, context)?];
    let routes = arguments.old.is_dir() || arguments.new.is_dir();
    let differences = differences(&sides, routes);
    let requests = match routes {
        true => kinds(&sides, &differences).into_iter().map(|recipe| [recipe; 2]).collect(),
        false => vec![sides.each_ref().map(|side| &side.plans[0].config.recipe)],
    };
    let rows = time(&sides, &requests, routes, arguments)?;
    let served = rows.iter().flat_map(|row| [&row.old, &row.new]).flatten();
    let served: BTreeSet<&String> = served.map(|(name, _)| name).collect();
    let changed: BTreeSet<&String> = differences.iter().map(|it| &it.recipe).collect();
    let untimed: Vec<String> = changed.difference(&served).map(|&name| name.clone()).collect();

    let is_slower = |row: &Row| arguments.fail_slower.is_some_and(|limit| row.is_slower_by(limit));
    let slower = rows.iter().filter(|row| is_slower(row)).count();
    if let Some(limit) = arguments.fail_slower.filter(|_| slower > 0) {
        complain(format!(
            "error: {slower} of {} shapes are over {limit} % slower, or no longer served",
            rows.len()
        ));
    }
    let shape = |row: &Row| {
        let [(old, old_us), (new, new_us)] = [&row.old, &row.new].map(|side| side.clone().unzip());
        json!({
            "shape": row.shape, "request": row.request, "calibrated": row.caveat.is_none(),
            "old_recipe": old, "new_recipe": new, "old_us": old_us, "new_us": new_us,
            "too_slow": is_slower(row),
        })
    };
    let shapes: Vec<Value> = rows.iter().map(shape).collect();
    let json =
        json!({"ok": slower == 0, "changes": differences, "shapes": shapes, "untimed": untimed});
    let text = describe(&differences, &rows, &untimed, arguments.markdown, is_slower);
    Ok(Outcome { ok: slower == 0, text, json })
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

fn differences(sides: &[Side; 2], by_name: bool) -> Vec<Difference> {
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

/// A recipe for each kind of request that a changed one serves; with no change, for every kind.
fn kinds<'a>(sides: &'a [Side; 2], differences: &[Difference]) -> Vec<&'a Recipe> {
    let plans = sides.iter().flat_map(|side| &side.plans).flat_map(Plan::all);
    let mut seen = Vec::new();
    let is_new_kind = |recipe: &&Recipe| {
        let is_changed = differences.iter().any(|difference| difference.recipe == recipe.name);
        let mut kind = computation(recipe);
        kind.remove("name");
        let is_new = (is_changed || differences.is_empty()) && !seen.contains(&kind);
        seen.extend(is_new.then_some(kind));
        is_new
    };
    plans.map(|plan| &plan.config.recipe).filter(is_new_kind).collect()
}

fn time(
    sides: &[Side; 2],
    requests: &[[&Recipe; 2]],
    routes: bool,
    arguments: &Arguments,
) -> Result<Vec<Row>> {
    let all = || sides.iter().flat_map(|side| &side.plans).map(|plan| &plan.config.recipe);
    // Beside a product, four sizes with no option of a convolution are a batch.
    let only_conv = all().all(|recipe| recipe.op == Op::Conv2d);
    let suits = |recipe: &Recipe, Problem { shape, details }: &Problem| match recipe.op {
        _ if !routes || only_conv => true,
        Op::Conv2d => details.is_for_conv(),
        Op::Grouped(_) => shape.0.len() == 3 && !details.is_for_conv(),
        Op::Gemm => details.groups.is_none() && !details.is_for_conv(),
    };
    // In folders, a row's types and layouts pick the kinds of request that it is timed as.
    let check = |problem: &Problem, operands: &Operands| {
        if !routes {
            return all().try_for_each(|recipe| problem.check(operands, recipe));
        }
        let verdicts = all().filter(|recipe| suits(recipe, problem)).map(|it| operands.check(it));
        let verdict = verdicts.reduce(|first, next| next.or(first)).unwrap_or(Ok(()));
        verdict.context("the row describes no recipe in either folder")
    };
    let problems = arguments.problems.read(check)?;
    let (bar, mut rows) = (progress(requests.len() * problems.len()), Vec::new());
    for recipes @ [_, recipe] in requests {
        for (problem, operands) in bar.wrap_iter(problems.iter()) {
            if !suits(recipe, problem) || operands.check(recipe).is_err() {
                continue;
            }
            let [old, new] = recipes.map(|recipe| Workload::of(recipe, problem));
            let (old, new) = (old?, new?);
            rows.push(Row {
                shape: problem.shape.0.clone(),
                request: match requests.len() {
                    1 => new.to_string(),
                    _ => format!("{new}, as {} on {}", recipe.name, recipe.soc.name()),
                },
                caveat: recipes.iter().find_map(|recipe| recipe.soc.provenance().caveat()),
                old: sides[0].serve(&old, routes, arguments.conditions)?,
                new: sides[1].serve(&new, routes, arguments.conditions)?,
            });
        }
    }
    Ok(rows)
}

fn describe(
    differences: &[Difference],
    rows: &[Row],
    untimed: &[String],
    markdown: bool,
    is_slower: impl Fn(&Row) -> bool,
) -> String {
    let code = |text: &str| if markdown { markdown_code(text) } else { text.to_owned() };
    let lay_out = |header: &[&str], rows: Vec<Vec<String>>| {
        let rows =
            std::iter::once(header.iter().map(|&name| name.to_owned()).collect()).chain(rows);
        if markdown { markdown_table(rows) } else { table(rows) }
    };
    let difference = |Difference { recipe, key, old, new }: &Difference| {
        let [old, new] = [old, new]
            .map(|value| value.as_ref().map_or("none".into(), |value| code(&flow(value))));
        vec![code(recipe), key.as_deref().map_or("the recipe".into(), code), old, new]
    };
    let row = |row: &Row| {
        let name = |served: &Served| served.as_ref().map_or("none".into(), |(name, _)| code(name));
        let [old, new] = [&row.old, &row.new].map(|served| served.as_ref().map(|(_, us)| *us));
        let route = match [name(&row.old), name(&row.new)] {
            [old, new] if old == new => old,
            [old, new] => format!("{old} → {new}"),
        };
        let mut verdict = old.zip(new).map_or_else(String::new, |(old, new)| change(old, new));
        verdict.extend(is_slower(row).then_some(" too slow"));
        verdict.extend(row.caveat.as_ref().map(|caveat| format!(" ({caveat})")));
        let [old, new] = [old, new].map(|us| us.map_or_else(String::new, micros));
        vec![code(&row.request), route, old, new, verdict]
    };

    let keys = match differences {
        [] => "No resolved key has changed.\n".to_owned(),
        _ => {
            lay_out(&["recipe", "key", "old", "new"], differences.iter().map(difference).collect())
        }
    };
    let times =
        lay_out(&["shape", "route", "old µs", "new µs", "change"], rows.iter().map(row).collect());
    let mut text = format!("{keys}\n{times}\nTimes are simulated.\n");
    text.extend(
        untimed
            .iter()
            .map(|name| format!("{} has changed, and no shape routes to it.\n", code(name))),
    );
    text
}
