//! Tables and bars for the terminal and for Markdown.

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

/// A Markdown table. The first row is the header.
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

/// From `old` to `new`, as a percentage.
pub(crate) fn change(old: f64, new: f64) -> String {
    format!("{:+.1} %", if old == new { 0.0 } else { (new / old - 1.0) * 100.0 })
}

/// A row of words, such as a table's header.
pub(crate) fn cells(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
