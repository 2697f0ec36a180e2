//! What a search found, as tables and as JSON.

use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::{Order, text};
use serde_json::{Value, json};

use super::{Job, Timed, Tuned};
use crate::cli::display::{change, micros, simulated};
use crate::cli::{Outcome, merged, table};
use crate::recipe::{GROUP_INPUTS, Op, Recipe};
use crate::tools::problems::Problem;
use crate::tools::problems::operands::{NAMES, describe_types};
use crate::tools::resolved::{flow, policy};
use crate::tools::simulate::Conditions;

/// The timing model's median error on kernels that it was not fitted to. A board may well order two
/// recipes that are closer than this the other way round.
const TIE: f64 = 0.06;

const RANKED: usize = 8;

/// With more shapes than this, only the winners are printed.
const MOST_RANKINGS: usize = 3;

pub(crate) struct Written {
    pub path: PathBuf,
    /// The problems that it serves, by their index, each with its time.
    pub serves: Vec<(usize, f64)>,
}

pub(crate) fn describe(tuned: &[Tuned], written: &[Written], conditions: Conditions) -> Outcome {
    let served = written
        .iter()
        .flat_map(|file| file.serves.iter().map(move |&(job, us)| (job, us, &file.path)));
    let mut served: Vec<_> = served.collect();
    served.sort_by_key(|&(job, ..)| job);

    let mut text = String::new();
    text.extend(
        tuned.iter().filter(|_| tuned.len() <= MOST_RANKINGS).map(|tuned| ranking(tuned) + "\n"),
    );
    let header = ["shape", "as given", "tuned", "change", "recipe", "layers"];
    let has_layers = tuned.iter().any(|tuned| !tuned.job.layers.is_empty());
    let has_kinds = !has_layers && tuned.iter().any(|one| one.job.kind() != tuned[0].job.kind());
    let mut rows =
        vec![header[..5 + usize::from(has_layers)].iter().map(|&name| name.to_owned()).collect()];
    let mut shapes = Vec::new();
    for &(job, time_us, path) in &served {
        let one @ Tuned { job, default_us, ranking, .. } = &tuned[job];
        let (recipe, layers) = (path.display().to_string(), text::list(&job.layers));
        let gain = default_us.map(|before| {
            change(before, time_us) + if is_tie(before, time_us) { " (tie)" } else { "" }
        });
        let given = default_us.map_or("cannot run".to_owned(), micros);
        rows.push(vec![
            match has_kinds {
                true => format!("{} ({})", shape(job), describe_kernel(&job.given.config.recipe)),
                false => shape(job),
            },
            given,
            micros(time_us),
            gain.unwrap_or_default(),
            recipe.clone(),
            layers,
        ]);

        let entry = |timed: &Timed| json!({"time_us": timed.time_us, "tie": is_tie(timed.time_us, ranking[0].time_us), "keys": keys(one, timed)});
        let found = json!({
            "recipe": recipe,
            "time_us": time_us,
            "default_time_us": default_us,
            "best_time_us": ranking[0].time_us,
            "candidates": ranking.len(),
            "layers": job.layers,
            "count": job.count,
            "ranking": ranking.iter().take(RANKED).map(entry).collect::<Vec<_>>(),
        });
        let problem = job.workload().map_or(json!({}), |workload| workload.json());
        shapes.push(merged(merged(problem, computation(job)), found));
    }

    let losses: f64 = served
        .iter()
        .map(|&(job, time_us, _)| (time_us / tuned[job].ranking[0].time_us).ln())
        .sum();
    let loss = (losses / served.len().max(1) as f64).exp() - 1.0;
    if let Some(first) = tuned.first() {
        let (soc, cache) = (&first.job.given.config.recipe.soc, conditions.cache.name());
        text += &table(rows);
        text += &format!(
            "\nTimes are in µs on {} with a {cache} cache; {}.\n",
            soc.name(),
            simulated(soc)
        );
        text += &format!("Wrote and verified {}", text::count(written.len(), "recipe"));
        text.extend((loss > 0.0).then(|| {
            format!("; by geometric mean, {:.1} % slower than each shape's own best", loss * 100.0)
        }));
        text += ".\n";
    }
    let files: Vec<String> = written.iter().map(|file| file.path.display().to_string()).collect();
    Outcome {
        ok: true,
        text,
        json: json!({"ok": true, "shapes": shapes, "files": files, "loss": loss}),
    }
}

/// The problems, before any search.
pub(crate) fn list(jobs: &[Job]) -> Result<Outcome> {
    let mut rows = vec![["shape", "kernel", "count", "layers"].map(String::from).to_vec()];
    let mut shapes = Vec::new();
    for job @ Job { layers, count, .. } in jobs {
        let (workload, kernel) = (job.workload()?, describe_kernel(&job.given.config.recipe));
        rows.push(vec![shape(job), kernel.clone(), count.to_string(), text::list(layers)]);
        let listed = json!({"kernel": kernel, "count": count, "layers": layers});
        shapes.push(merged(merged(workload.json(), computation(job)), listed));
    }
    Ok(Outcome { ok: true, text: table(rows), json: json!({"ok": true, "shapes": shapes}) })
}

/// What a job computes, under the keys of a recipe; and its pitches.
fn computation(job: &Job) -> Value {
    let mut keys = job.kind();
    keys.retain(|key, _| ["op", "dtype", "layout", "quant", "epilogue"].contains(&key.as_str()));
    let pitches = job.problem.details.pitches.iter().map(|(name, pitch)| (name, *pitch));
    keys.insert("pitch".to_owned(), pitches.collect());
    keys.into()
}

/// Its types, and whatever else is not as in a plain product.
fn describe_kernel(recipe @ Recipe { op, dtypes, orders, .. }: &Recipe) -> String {
    let layouts = NAMES.iter().zip(orders);
    let layouts = layouts
        .filter(|(_, order)| **order != Order::RowMajor || *op == Op::Conv2d)
        .map(|(name, &order)| format!("{name} {}", op.operator().order_name(order)));
    let quant = recipe.quant_group.map(|group| {
        let has_zero = recipe.input_dtypes.contains_key(GROUP_INPUTS[1]);
        format!("quant group {group}{}", if has_zero { " with zeros" } else { "" })
    });
    let operator = (*op != Op::Gemm).then(|| op.name().to_owned());
    let steps = recipe.steps().map(|step| step.formula().unwrap_or(step.name()).to_owned());
    let types = std::iter::once(describe_types(*dtypes));
    text::list(types.chain(layouts).chain(operator).chain(quant).chain(steps))
}

fn is_tie(time_us: f64, other_us: f64) -> bool {
    (time_us / other_us - 1.0).abs() < TIE
}

fn shape(job: &Job) -> String {
    let Problem { shape, details } = &job.problem;
    let sizes = job.workload().map_or_else(|_| shape.to_string(), |workload| workload.to_string());
    let pitches = details.pitches.iter().map(|(name, pitch)| format!(" {name}={pitch}"));
    let pitches =
        (!details.pitches.is_empty()).then(|| format!(" at pitch{}", String::from_iter(pitches)));
    sizes + &pitches.unwrap_or_default()
}

fn keys(tuned: &Tuned, timed: &Timed) -> Value {
    let mut keys =
        tuned.job.plan(&timed.resolved).map(|plan| policy(&plan.config)).unwrap_or_default();
    keys.shift_remove("templates");
    keys.into()
}

/// The best few, with only the first of those that share an L1 tile and a schedule.
fn ranking(tuned: &Tuned) -> String {
    let best_us = tuned.ranking[0].time_us;
    let header =
        ["", "µs", "", "L1 tile", "L0 tile", "L1, L0, C stages", "schedule", "swizzle", "also"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for (index, timed @ Timed { resolved: choice, time_us, .. }) in tuned.ranking.iter().enumerate()
    {
        let keys = keys(tuned, timed);
        let tile = |key: &str| flow(&keys["tile"][key]).replace(", ", "x").replace(['[', ']'], "");
        let [l1a, l1b, l0a, l0b, l0c] =
            ["l1a", "l1b", "l0a", "l0b", "l0c"].map(|stage| &keys["buffering"][stage]);
        let swizzle = &keys["swizzle"];
        let extras =
            [("prefetch", choice.prefetch), ("pad", choice.pad), ("shuffle_k", choice.shuffle_k)];
        let extras =
            extras.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned());
        let cells = [
            tile("l1"),
            tile("l0"),
            format!("{l1a}+{l1b}, {l0a}+{l0b}, {l0c}"),
            flow(&keys["schedule"]),
            choice.swizzle.map_or(flow(swizzle), |_| {
                format!("{} {}", swizzle["offset"], flow(&swizzle["along"]))
            }),
            text::list(
                extras.chain(choice.sizes.l1_a_k.map(|_| format!("l1_a_k {}", tile("l1_a_k")))),
            ),
        ];
        let verdict = match index {
            0 => "best".to_owned(),
            _ if is_tie(*time_us, best_us) => "tie".to_owned(),
            _ => change(best_us, *time_us),
        };
        let is_like = |row: &Vec<String>| [0, 3].iter().all(|&at| row[3 + at] == cells[at]);
        if !rows.iter().any(is_like) {
            rows.push(
                [format!("{:>2}", rows.len()), micros(*time_us), verdict]
                    .into_iter()
                    .chain(cells)
                    .collect(),
            );
        }
        if rows.len() > RANKED {
            break;
        }
    }
    let count = text::count(tuned.ranking.len(), "recipe");
    format!(
        "{}: {count} simulated; under {:.0} % is a tie\n{}",
        shape(tuned.job),
        TIE * 100.0,
        table(rows)
    )
}
