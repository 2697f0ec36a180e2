//! What `tune` prints.

use std::iter::once;

use catlass_runtime::text;
use serde_json::Value;

use crate::cli::display::{cells, change, table};
use crate::tools::format::{leaning, micros};
use crate::tools::resolved::flow;
use crate::tools::{
    Cache, PassTimes, Ranked, Remarks, TuneReport, TunedShape, WorkloadReport, WorkloadShape,
};

/// With more shapes than this, only the winners are printed.
const MOST_RANKINGS: usize = 3;

/// The problems, before any search.
pub(super) fn workload(report: &WorkloadReport) -> String {
    let row = |WorkloadShape { problem, kernel, count, layers, .. }: &WorkloadShape| {
        vec![problem.description.clone(), kernel.clone(), count.to_string(), text::list(layers)]
    };
    let header = cells(&["shape", "kernel", "count", "layers"]);
    table(once(header).chain(report.shapes.iter().map(row))) + &remarks(&report.remarks)
}

pub(super) fn results(report: &TuneReport, cache: Cache) -> String {
    let TuneReport { shapes, files, loss, removed, .. } = report;
    let mut text = String::new();
    if shapes.len() <= MOST_RANKINGS {
        text.extend(shapes.iter().map(|shape| ranking(shape) + "\n"));
    }
    if let Some(TunedShape { shape: WorkloadShape { problem, .. }, .. }) = shapes.first() {
        text += &winners(shapes);
        text += &passes(&report.passes);
        let (soc, cache, label) = (&problem.soc, cache.name(), &problem.time_label);
        text += &format!("\nTimes are in µs on {soc} with a {cache} cache; {label}.\n");
        text.extend(shapes.iter().filter_map(|tuned| {
            Some(format!("{} {}.\n", tuned.shape.problem.description, leaning(&tuned.unmeasured)?))
        }));
        text += &format!("Wrote and verified {}", text::count(files.len(), "recipe"));
        text.extend((*loss > 0.0).then(|| {
            format!("; by geometric mean, {:.1} % slower than each shape's own best", loss * 100.0)
        }));
        text += ".\n";
    }
    text.extend(
        removed
            .iter()
            .map(|path| format!("Removed {}, which this run supersedes.\n", path.display())),
    );
    text + &remarks(&report.remarks)
}

fn passes(passes: &[PassTimes]) -> String {
    let row = |&PassTimes { tokens, untuned_us, time_us, .. }: &PassTimes| {
        vec![
            format!("all layers, at {}", text::count(tokens, "token")),
            micros(untuned_us),
            micros(time_us),
            change(untuned_us, time_us),
        ]
    };
    let header = cells(&["", "untuned", "tuned", "change"]);
    if passes.is_empty() {
        String::new()
    } else {
        format!("\n{}", table(once(header).chain(passes.iter().map(row))))
    }
}

fn winners(shapes: &[TunedShape]) -> String {
    let has_layers = shapes.iter().any(|tuned| !tuned.shape.layers.is_empty());
    let is_model = shapes.iter().any(|tuned| tuned.untuned.is_some());
    let has_kinds = shapes.iter().any(|tuned| tuned.shape.kernel != shapes[0].shape.kernel);
    let row = |tuned: &TunedShape| {
        let WorkloadShape { problem, kernel, layers, .. } = &tuned.shape;
        let before = if is_model {
            tuned.untuned.as_ref().map(|it| it.time_us)
        } else {
            tuned.default_time_us
        };
        let gain = before.map(|before| {
            let is_tie = Ranked::is_tie(before, tuned.time_us);
            change(before, tuned.time_us) + if is_tie { " (tie)" } else { "" }
        });
        vec![
            match has_kinds && !has_layers {
                true => format!("{} ({kernel})", problem.description),
                false => problem.description.clone(),
            },
            before.map_or("cannot run".to_owned(), micros),
            micros(tuned.time_us),
            gain.unwrap_or_default(),
            tuned.recipe.display().to_string(),
            text::list(layers),
        ]
    };
    let mut header = cells(&[
        "shape",
        if is_model { "untuned" } else { "as given" },
        "tuned",
        "change",
        "recipe",
    ]);
    header.extend(has_layers.then(|| "layers".to_owned()));
    table(once(header).chain(shapes.iter().map(row)))
}

fn ranking(tuned: &TunedShape) -> String {
    let row = |(index, Ranked { time_us, tie, unmeasured, keys }): (usize, &Ranked)| {
        let verdict = match index {
            0 => "best".to_owned(),
            _ if *tie && !unmeasured.is_empty() => "tie, unmeasured".to_owned(),
            _ if *tie => "tie".to_owned(),
            _ => change(tuned.best_time_us, *time_us),
        };
        let tile = |key: &str| flow(&keys["tile"][key]).replace(", ", "x").replace(['[', ']'], "");
        let [l1a, l1b, l0a, l0b, l0c] =
            ["l1a", "l1b", "l0a", "l0b", "l0c"].map(|stage| &keys["buffering"][stage]);
        let key = |name: &str| keys.get(name).unwrap_or(&Value::Null);
        let swizzle = match key("swizzle") {
            Value::Null => String::new(),
            Value::Object(swizzle) => format!("{} {}", swizzle["offset"], flow(&swizzle["along"])),
            none => flow(none),
        };
        let mut also = Vec::from_iter(key("prologue").as_array().into_iter().flatten().map(flow));
        also.extend((*key("shuffle_k") == true).then(|| "shuffle_k".to_owned()));
        also.extend(keys["tile"].get("l1_a_k").map(|depth| format!("l1_a_k {}", flow(depth))));
        vec![
            format!("{:>2}", index + 1),
            micros(*time_us),
            verdict,
            tile("l1"),
            tile("l0"),
            format!("{l1a}+{l1b}, {l0a}+{l0b}, {l0c}"),
            flow(&keys["schedule"]),
            swizzle,
            text::list(also),
        ]
    };
    let header = cells(&[
        "",
        "µs",
        "",
        "L1 tile",
        "L0 tile",
        "L1, L0, C stages",
        "schedule",
        "swizzle",
        "also",
    ]);
    format!(
        "{}: {} simulated; under {:.0} % is a tie\n{}",
        tuned.shape.problem.description,
        text::count(tuned.candidates, "recipe"),
        Ranked::TIE * 100.0,
        table(once(header).chain(tuned.alternatives.iter().enumerate().map(row)))
    )
}

fn remarks(Remarks { skipped, quantisation, ignored_quantisation, .. }: &Remarks) -> String {
    let rows: usize = skipped.iter().map(|rows| rows.lines.len()).sum();
    let left_out = (rows > 0).then(|| {
        format!(
            "Left out {} of the profile; the notes say which and why.\n",
            text::count(rows, "row")
        )
    });
    let ignored = ignored_quantisation.iter();
    let ignored =
        ignored.map(|scheme| format!("The model's own quantisation, {scheme}, is not applied.\n"));
    let applied =
        quantisation.iter().map(|scheme| format!("The model is quantised with {scheme}.\n"));
    left_out.into_iter().chain(applied).chain(ignored).collect()
}
