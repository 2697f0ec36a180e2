//! Numbers as people and spreadsheets write them.

/// What may stand between a number's thousands, beside a point or a comma.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '_'];

/// The number without the marks between its thousands, if they stand in the right places.
pub(super) fn ungrouped(digits: &str, mark: char) -> Option<String> {
    let mut groups = digits.split(mark);
    let first = groups.next()?;
    let can_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_grouped = groups.all(|group| can_lead && group.len() == 3);
    (is_grouped && first.bytes().all(|c| c.is_ascii_digit())).then(|| digits.replace(mark, ""))
}

/// A count, such as `4096`, `4,096`, `4096.0` or `4.096E+03`; or else what it must be.
pub(super) fn whole(text: &str) -> Result<usize, &'static str> {
    const WHOLE: &str = "a whole number";
    let digits = text.replace(SPACERS, "");
    if let Some((mantissa, exponent)) = digits.split_once(['e', 'E']) {
        let value = digits.replace(',', ".").parse().ok();
        let value = value.filter(|it: &f64| it.fract() == 0.0 && (0.0..1e15).contains(it));
        let (value, exponent) = value.zip(exponent.parse::<usize>().ok()).ok_or(WHOLE)?;
        // A spreadsheet saves what it shows, and shows 4096 as `4.10E+03`.
        return match mantissa.split_once(['.', ',']) {
            Some((_, shown)) if shown.len() < exponent => Err("saved with all its digits"),
            _ => Ok(value as usize),
        };
    }
    let plain = match digits.rsplit_once(['.', ',']) {
        Some((whole, zeros)) if zeros.len() != 3 && zeros.bytes().all(|c| c == b'0') => whole,
        _ => &digits,
    };
    let number = ungrouped(plain, ',').or_else(|| ungrouped(plain, '.'));
    number.and_then(|digits| digits.parse().ok()).ok_or(WHOLE)
}

/// What it means with a decimal point, and with a decimal comma.
pub(super) fn readings(text: &str) -> [Option<f64>; 2] {
    let text = text.replace(SPACERS, "");
    [('.', ','), (',', '.')].map(|(point, thousands)| {
        let (whole, fraction) = text.split_once(point).unwrap_or((&text, ""));
        let whole =
            if whole.contains(thousands) { ungrouped(whole, thousands)? } else { whole.into() };
        let number = if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") };
        number.parse().ok().filter(|number: &f64| number.is_finite())
    })
}
