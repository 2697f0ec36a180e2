//! Tables as spreadsheets save them: with any separator, title lines, blank rows and local numbers.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use catlass_runtime::text;

const MAX_BYTES: u64 = 64 << 20;
/// Twice what a spreadsheet holds, blank rows and all.
const MAX_LINES: usize = 1 << 21;
const MAX_LINE_BYTES: usize = 64 << 10;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// The most lines above the header.
const TITLE_LINES: usize = 20;

/// What may stand between a number's thousands, beside a point or a comma.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '_'];

pub(super) struct Sheet {
    path: String,
    separator: u8,
    /// The columns' names, folded.
    header: Vec<String>,
    /// Each with its line.
    records: Vec<(u64, csv::StringRecord)>,
}

/// `Time (µs)` and `time_us` name the same column.
fn fold(name: &str) -> String {
    let letters = name.chars().map(|c| if matches!(c, 'µ' | 'μ') { 'u' } else { c });
    letters.filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, csv::StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // With valid text and rows of any length, nothing is left that could fail.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    records
        .filter(|record| record.iter().any(|cell| !cell.is_empty()) && !record[0].starts_with('#'))
        .map(move |record| {
            // A record's position is before the blank lines above it.
            let (line, byte) = record.position().map_or((0, 0), |at| (at.line(), at.byte()));
            let blank = text.bytes().skip(byte as usize).take_while(|byte| b"\r\n".contains(byte));
            (line + blank.filter(|&byte| byte == b'\n').count() as u64, record)
        })
}

/// A spreadsheet's sums of the rows above.
fn is_total(record: &csv::StringRecord) -> bool {
    let label = record.iter().find(|cell| !cell.is_empty()).map(fold).unwrap_or_default();
    ["total", "totals", "grandtotal", "sum", "合计", "总计"].contains(&&*label)
}

impl Sheet {
    /// Reads the table whose header has all the columns of one of `forms`.
    pub fn read(path: &Path, forms: &[&[&str]], most_rows: usize) -> Result<Self> {
        let text = text::read_at_most(path, MAX_BYTES);
        let path = path.display().to_string();
        let text = text.with_context(|| format!("cannot read {path}"))?;
        Self::parse(path, &text, forms, most_rows)
    }

    pub fn parse(path: String, text: &str, forms: &[&[&str]], most_rows: usize) -> Result<Self> {
        ensure!(!text.starts_with("PK\u{3}\u{4}"), "{path} is a workbook; save it as CSV");
        for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
            ensure!(index < MAX_LINES, "{path} has more than {MAX_LINES} lines");
            ensure!(
                line.len() <= MAX_LINE_BYTES,
                "{path}:{}: a line may have {}",
                index + 1,
                text::size(MAX_LINE_BYTES as u64)
            );
        }

        let names = |record: &csv::StringRecord| record.iter().map(fold).collect::<Vec<_>>();
        let is_header = |header: &[String]| {
            forms.iter().any(|form| form.iter().all(|name| header.contains(&fold(name))))
        };
        for separator in SEPARATORS {
            let mut records = records(text, separator);
            let mut top = records.by_ref().take(TITLE_LINES).map(|(_, record)| names(&record));
            let Some(header) = top.find(|header| is_header(header)) else { continue };
            // Files that were joined have their header again.
            let is_row = |record: &csv::StringRecord| {
                !record.iter().map(fold).eq(header.iter().cloned()) && !is_total(record)
            };
            let records =
                Vec::from_iter(records.filter(|(_, record)| is_row(record)).take(most_rows + 1));
            ensure!(records.len() <= most_rows, "{path} has more than {most_rows} rows");
            let sheet = Self { path, separator, header, records };
            return sheet.check().map(|()| sheet);
        }

        let lines =
            SEPARATORS.into_iter().flat_map(|separator| records(text, separator).take(TITLE_LINES));
        let near_misses = lines.flat_map(|(_, record)| {
            let header = names(&record);
            forms.iter().map(move |form| {
                form.iter().partition::<Vec<&str>, _>(|name| header.contains(&fold(name)))
            })
        });
        let nearest = near_misses
            .filter(|(found, _)| !found.is_empty())
            .min_by_key(|(found, lacked)| (Reverse(found.len()), lacked.len()));
        let lacks = nearest.map(|(_, lacked)| format!("; it lacks `{}`", lacked.join("`, `")));
        let forms: Vec<String> = forms.iter().map(|form| format!("`{}`", form.join(","))).collect();
        bail!(
            "{path} has no header line with the columns {}{}",
            forms.join(" or "),
            lacks.unwrap_or_default()
        )
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.records.is_empty(), "{} has no row below its header", self.path);
        let columns = self.header.len();
        self.try_map(|row| {
            ensure!(
                row.cells.iter().skip(columns).all(str::is_empty),
                "the row has more cells than the header's {columns}; quote a cell that has a `{}` in it",
                char::from(self.separator).escape_default()
            );
            Ok(())
        })
        .map(drop)
    }

    pub fn has(&self, column: &str) -> bool {
        self.header.contains(&fold(column))
    }

    /// Reads every row, and puts the file and the line before any error.
    pub fn try_map<'a, T>(&'a self, mut read: impl FnMut(Row<'a>) -> Result<T>) -> Result<Vec<T>> {
        let rows = self.records.iter().map(|(line, cells)| Row { sheet: self, line: *line, cells });
        rows.map(|row| read(row).with_context(|| row.place())).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    sheet: &'a Sheet,
    line: u64,
    cells: &'a csv::StringRecord,
}

impl<'a> Row<'a> {
    pub fn place(self) -> String {
        format!("{}:{}", self.sheet.path, self.line)
    }

    /// `None` if the cell is empty, or there is no such column.
    pub fn get(self, column: &str) -> Result<Option<&'a str>> {
        let name = fold(column);
        let cells = self.sheet.header.iter().zip(self.cells);
        let mut cells = cells.filter(|(known, _)| **known == name).map(|(_, cell)| cell);
        let cell = cells.next();
        ensure!(cells.all(|other| Some(other) == cell), "two columns are named `{column}`");
        // After a space, a quote is no longer the CSV's own.
        Ok(cell.map(|cell| cell.trim_matches('"')).filter(|cell| !cell.is_empty()))
    }

    pub fn require(self, column: &str) -> Result<&'a str> {
        self.get(column)?.ok_or_else(|| anyhow!("`{column}` is empty"))
    }

    /// A count, such as `4096`, `4,096` or `4096.0`.
    pub fn whole(self, column: &str) -> Result<Option<usize>> {
        let Some(cell) = self.get(column)? else { return Ok(None) };
        let digits = cell.replace(SPACERS, "");
        let plain = match digits.rsplit_once(['.', ',']) {
            Some((whole, zeros)) if zeros.len() != 3 && zeros.bytes().all(|c| c == b'0') => whole,
            _ => &digits,
        };
        let number = ungrouped(plain, ',').or_else(|| ungrouped(plain, '.'));
        let number = number.and_then(|digits| digits.parse().ok());
        number.map(Some).ok_or_else(|| anyhow!("`{column}` must be a whole number, not `{cell}`"))
    }

    /// A measured number, with a decimal point or a decimal comma.
    pub fn decimal(self, column: &str) -> Result<f64> {
        let cell = self.require(column)?;
        let readings = |cell: &str| [('.', ','), (',', '.')].map(|marks| decimal(cell, marks));
        match readings(cell) {
            [Some(point), Some(comma)] if point != comma => {
                // `1,234` is read as the column's other cells have to be.
                let others = self.sheet.try_map(|row| row.get(column))?;
                let settled = others.into_iter().flatten().find_map(|cell| match readings(cell) {
                    [Some(_), None] => Some(point),
                    [None, Some(_)] => Some(comma),
                    _ => None,
                });
                let usual = match cell.contains('.') {
                    true => Some(point),
                    false => (self.sheet.separator == b';').then_some(comma),
                };
                settled.or(usual).ok_or_else(|| {
                    anyhow!("`{column}` is `{cell}`, which may mean {point} or {comma}; write one of those")
                })
            }
            [point, comma] => {
                point.or(comma).ok_or_else(|| anyhow!("`{column}` must be a number, not `{cell}`"))
            }
        }
    }
}

/// The number without the marks between its thousands, if they stand in the right places.
fn ungrouped(digits: &str, mark: char) -> Option<String> {
    let mut groups = digits.split(mark);
    let first = groups.next()?;
    let can_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_grouped = groups.all(|group| can_lead && group.len() == 3);
    (is_grouped && first.bytes().all(|c| c.is_ascii_digit())).then(|| digits.replace(mark, ""))
}

fn decimal(cell: &str, (point, thousands): (char, char)) -> Option<f64> {
    let cell = cell.replace(SPACERS, "");
    let (whole, fraction) = cell.split_once(point).unwrap_or((&cell, ""));
    let whole = if whole.contains(thousands) { ungrouped(whole, thousands)? } else { whole.into() };
    let number = if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") };
    number.parse().ok().filter(|number: &f64| number.is_finite())
}
