//! How results are put for people.

use catlass_runtime::{Soc, text};
use indicatif::{ProgressBar, ProgressStyle};

/// Columns with no borders. The first row is the header.
pub(crate) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// A share from 0 to 1, as a bar and a percentage.
pub(crate) fn gauge(share: f64) -> String {
    const WIDTH: usize = 20;
    let filled = ((share * WIDTH as f64).round() as usize).min(WIDTH);
    format!("{}{} {:>3.0} %", "█".repeat(filled), "·".repeat(WIDTH - filled), share * 100.0)
}

/// The same, for GitHub.
pub(crate) fn markdown_table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let mut lines = String::new();
    for (index, cells) in rows.into_iter().enumerate() {
        lines += &line(&cells);
        lines.extend((index == 0).then(|| line(&vec!["---".to_owned(); cells.len()])));
    }
    lines
}

/// Users' text as a span of code in a Markdown table, which it cannot leave.
pub(crate) fn markdown_code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    let text = text.replace(char::is_control, " ").replace("\\|", "\\ |").replace('|', "\\|");
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// Users' text as a cell that a spreadsheet does not take for a formula.
pub(crate) fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// What to call a time on this chip.
pub(crate) fn simulated(soc: &Soc) -> String {
    text::list(["simulated".to_owned()].into_iter().chain(soc.provenance().caveat()))
}

/// Microseconds, with no more digits than the model can stand behind.
pub(crate) fn micros(us: f64) -> String {
    format!("{us:.*}", if us < 1000.0 { 1 } else { 0 })
}

/// From `old` to `new`, as a percentage.
pub(crate) fn change(old: f64, new: f64) -> String {
    format!("{:+.1} %", if old == new { 0.0 } else { (new / old - 1.0) * 100.0 })
}

/// A bar on stderr, if that is a terminal. It goes when it is dropped.
pub(crate) fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
    ProgressBar::new(steps as u64).with_style(style.expect("the template is well formed"))
}
