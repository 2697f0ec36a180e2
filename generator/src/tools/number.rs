//! Numbers as people and spreadsheets write them.
//!
//! `128.000` depends on the decimal mark, so a text has two readings, in the order of [`MARKS`].

/// The decimal marks. With either, the other one may stand between thousands.
pub(crate) const MARKS: [char; 2] = ['.', ','];

/// What may stand between a number's thousands, beside a point or a comma.
const SPACERS: [char; 7] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’', '_'];

/// The number without the marks between its thousands, if they stand in the right places.
pub(crate) fn ungrouped(digits: &str, mark: char) -> Option<String> {
    let mut groups = digits.split(mark);
    let first = groups.next()?;
    let can_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_grouped = groups.all(|group| can_lead && group.len() == 3);
    Some(digits.replace(mark, "")).filter(|it| is_grouped && it.bytes().all(|c| c.is_ascii_digit()))
}

/// The text with no thousands marks, as Rust would write it, for each decimal mark.
fn plain(text: &str) -> [Option<String>; 2] {
    [0, 1].map(|index| {
        let (whole, fraction) = text.split_once(MARKS[index]).unwrap_or((text, ""));
        let whole = match whole.chars().find(|c| *c == MARKS[1 - index] || SPACERS.contains(c)) {
            Some(thousands) => ungrouped(whole, thousands)?,
            None => whole.to_owned(),
        };
        Some(if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") })
    })
}

/// The readings of a measured number.
pub(crate) fn decimals(text: &str) -> [Option<f64>; 2] {
    plain(text).map(|number| number?.parse().ok().filter(|number: &f64| number.is_finite()))
}

/// The readings of a count, such as `4096`, `4,096`, `4096.0` or `4.096E+03`.
pub(crate) fn wholes(text: &str) -> [Option<usize>; 2] {
    // An f64 holds every count up to here.
    let is_count = |number: &f64| number.fract() == 0.0 && (0.0..1e15).contains(number);
    decimals(text).map(|number| Some(number.filter(is_count)? as usize))
}

/// Whether a count has lost digits. A spreadsheet saves what it shows, and shows 4096 as `4.10E+03`.
pub(crate) fn is_rounded(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return false };
    let shown = mantissa.split_once(MARKS).map(|(_, shown)| shown.len());
    shown.zip(exponent.parse::<usize>().ok()).is_some_and(|(shown, exponent)| shown < exponent)
}
