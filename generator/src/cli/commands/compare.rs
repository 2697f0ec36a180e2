//! `compare`: prints what a change to recipes does, for a reviewer.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::display::{cells, change, markdown_code, markdown_table, table};
use crate::cli::options::{Conditions, Problems};
use crate::cli::{Outcome, terminal};
use crate::tools::format::micros;
use crate::tools::resolved::flow;
use crate::tools::{CompareOptions, CompareReport, ComparedShape, Difference, Session};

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

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { old, new, problems, conditions, fail_slower, markdown } = arguments;
    let options = CompareOptions { conditions: conditions.into(), fail_slower };
    let report = session.compare(old, new, &problems.into(), &options)?;
    if let Some(limit) = fail_slower.filter(|_| !report.ok) {
        let slower = report.shapes.iter().filter(|row| row.too_slow).count();
        let all = report.shapes.len();
        terminal::error(format!(
            "{slower} of {all} shapes are over {limit} % slower, or no longer served"
        ));
    }
    Outcome::new(report.ok, describe(&report, markdown), &report)
}

fn describe(report: &CompareReport, markdown: bool) -> String {
    let CompareReport { changes: differences, shapes: rows, untimed, .. } = report;
    let code = |text: &str| if markdown { markdown_code(text) } else { text.to_owned() };
    let lay_out = |header: &[&str], rows: Vec<Vec<String>>| {
        let rows = std::iter::once(cells(header)).chain(rows);
        if markdown { markdown_table(rows) } else { table(rows) }
    };
    let difference = |Difference { recipe, key, old, new }: &Difference| {
        let [old, new] = [old, new]
            .map(|value| value.as_ref().map_or("none".into(), |value| code(&flow(value))));
        vec![code(recipe), key.as_deref().map_or("the recipe".into(), code), old, new]
    };
    let row = |row: &ComparedShape| {
        let name = |recipe: &Option<String>| recipe.as_deref().map_or("none".into(), code);
        let [old, new] = [row.old_us, row.new_us];
        let route = match [name(&row.old_recipe), name(&row.new_recipe)] {
            [old, new] if old == new => old,
            [old, new] => format!("{old} → {new}"),
        };
        let mut verdict = old.zip(new).map_or_else(String::new, |(old, new)| change(old, new));
        verdict.extend(row.too_slow.then_some(" too slow"));
        verdict.extend(row.caveat.as_ref().map(|caveat| format!(" ({caveat})")));
        let [old, new] = [old, new].map(|us| us.map_or_else(String::new, micros));
        vec![code(&row.request), route, old, new, verdict]
    };

    let keys = match differences[..] {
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
