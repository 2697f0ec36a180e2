//! Tables as spreadsheets save them: with any separator, title lines, blank rows and local numbers.

mod row;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::OnceLock;

use catlass_runtime::text;
use csv::StringRecord;

pub(crate) use self::row::Row;
use crate::tools::Session;
use crate::tools::error::{Context, Result, bail, ensure, invalid};

const MAX_BYTES: u64 = 64 << 20;
/// Twice what a spreadsheet holds, blank rows and all.
const MAX_LINES: usize = 1 << 21;
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_CELLS: usize = 1 << 24;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// The most lines above the header, and the most if they are comments.
const TITLE_LINES: usize = 20;
const COMMENT_LINES: usize = 200;

pub(crate) struct Sheet {
    path: String,
    separator: u8,
    /// The columns' names, folded.
    header: Vec<String>,
    titles: StringRecord,
    /// The decimal mark that each column's numbers show, and the mark that the whole table's
    /// numbers show.
    column_marks: Vec<OnceLock<Option<char>>>,
    table_mark: OnceLock<Option<char>>,
    /// The rows, each with its line number.
    records: Vec<(u64, StringRecord)>,
    /// The lines of comments and totals that are as wide as a row, and so might be one.
    left_out: Vec<u64>,
}

/// `Time (µs)` and `time_us` name the same column.
fn fold(name: &str) -> String {
    let letters = name.chars().map(|c| if matches!(c, 'µ' | 'μ') { 'u' } else { c });
    letters.filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn names(record: &StringRecord) -> Vec<String> {
    record.iter().map(fold).collect()
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true);
    // With valid text and rows of any length, nothing is left that could fail.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    records.filter(|record| !is_blank(record.as_slice())).map(move |record| {
        // A record's position is before the blank lines above it.
        let (line, byte) = record.position().map_or((0, 0), |at| (at.line(), at.byte()));
        let blank = text.bytes().skip(byte as usize).take_while(|&byte| byte == b'\n');
        (line + blank.count() as u64, record)
    })
}

/// The records that may be the header. A comment is one of last resort, as NumPy writes it.
fn top(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let (mut comments, mut titles) = (Vec::new(), Vec::new());
    for record in records(text, separator).take(COMMENT_LINES) {
        if is_comment(&record.1) { &mut comments } else { &mut titles }.push(record);
        if titles.len() == TITLE_LINES {
            break;
        }
    }
    titles.into_iter().chain(comments.into_iter().rev().take(TITLE_LINES))
}

/// A spreadsheet's failed formula starts with the same mark.
fn is_comment(record: &StringRecord) -> bool {
    const FAILURES: [&str; 6] = ["DIV/0!", "N/A", "NAME?", "NUM!", "REF!", "VALUE!"];
    record[0].trim().strip_prefix('#').is_some_and(|rest| !FAILURES.contains(&rest))
}

/// A spreadsheet's sums of the rows above.
fn is_total(record: &StringRecord) -> bool {
    let label = record.iter().find(|cell| !is_blank(cell)).map(fold).unwrap_or_default();
    ["total", "totals", "grandtotal", "sum", "合计", "总计"].contains(&&*label)
}

fn check_size(path: &str, text: &str) -> Result<()> {
    for (index, line) in text.lines().enumerate() {
        ensure!(index < MAX_LINES, "{path} has more than {MAX_LINES} lines");
        let most = || text::size(MAX_LINE_BYTES as u64);
        ensure!(line.len() <= MAX_LINE_BYTES, "{path}:{}: a line may have {}", index + 1, most());
    }
    let cells = text.bytes().filter(|byte| matches!(byte, b',' | b';' | b'\t' | b'|')).count();
    ensure!(cells <= MAX_CELLS, "{path} has more than {MAX_CELLS} cells");
    Ok(())
}

/// Why no line is the header.
fn no_header(path: &str, text: &str, forms: &[&[&str]]) -> crate::tools::Error {
    let lines = SEPARATORS.into_iter().flat_map(|separator| top(text, separator));
    let near_misses = lines.flat_map(|(_, record)| {
        let (header, is_garbled) = (names(&record), record.as_slice().contains('\u{fffd}'));
        forms.iter().map(move |form| {
            (form.iter().partition::<Vec<&str>, _>(|name| header.contains(&fold(name))), is_garbled)
        })
    });
    let nearest = near_misses
        .filter(|((found, _), _)| !found.is_empty())
        .min_by_key(|((found, lacked), _)| (Reverse(found.len()), lacked.len()));
    let lacks = nearest.map(|((_, lacked), is_garbled)| {
        let cause = if is_garbled { ", and is not UTF-8; save it as CSV UTF-8" } else { "" };
        format!("; it lacks `{}`{cause}", lacked.join("`, `"))
    });
    let forms = Vec::from_iter(forms.iter().map(|form| format!("`{}`", form.join(","))));
    let (forms, lacks) = (forms.join(" or "), lacks.unwrap_or_default());
    invalid!("{path} has no header line with the columns {forms}{lacks}")
}

impl Sheet {
    /// Reads the table whose header has all the columns of one of `forms`.
    pub fn read(
        session: &Session,
        path: &Path,
        forms: &[&[&str]],
        most_rows: usize,
    ) -> Result<Self> {
        let text = text::read_at_most(path, MAX_BYTES);
        let path = path.display().to_string();
        let text = text.with_context(|| format!("cannot read {path}"))?;
        let sheet = Self::parse(path, text, forms, most_rows)?;
        if let [first, more @ ..] = &sheet.left_out[..] {
            let more = (!more.is_empty()).then(|| format!(", with {} more", more.len()));
            let (path, more) = (&sheet.path, more.unwrap_or_default());
            session.note(format!("{path}:{first} is left out as a comment or a total{more}"));
        }
        Ok(sheet)
    }

    pub fn parse(
        path: String,
        mut text: String,
        forms: &[&[&str]],
        most_rows: usize,
    ) -> Result<Self> {
        ensure!(!text.starts_with("PK\u{3}\u{4}"), "{path} is a workbook; save it as CSV");
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        check_size(&path, &text)?;

        let is_header = |header: &[String]| {
            forms.iter().any(|form| form.iter().all(|name| header.contains(&fold(name))))
        };
        let found = SEPARATORS.into_iter().find_map(|separator| {
            Some((separator, top(&text, separator).find(|(_, record)| is_header(&names(record)))?))
        });
        let Some((separator, (start, titles))) = found else {
            return Err(no_header(&path, &text, forms));
        };
        let header = names(&titles);

        let (mut rows, mut left_out) = (Vec::new(), Vec::new());
        let mut below = records(&text, separator).skip_while(|(line, _)| *line <= start).peekable();
        while let Some((line, record)) = below.next() {
            let rest = || &text[record.position().map_or(0, |at| at.byte() as usize)..];
            let has_lines = record.as_slice().trim_end().contains('\n');
            if has_lines && below.peek().is_none() && rest().matches('"').count() % 2 == 1 {
                bail!("{path}:{line}: a quote is never closed");
            }
            // Files that were joined have their header again.
            if record.len() == header.len()
                && record.iter().zip(&header).all(|(a, b)| fold(a) == *b)
            {
                continue;
            } else if is_comment(&record) || is_total(&record) {
                left_out.extend((record.len() >= header.len()).then_some(line));
            } else {
                ensure!(rows.len() < most_rows, "{path} has more than {most_rows} rows");
                rows.push((line, record));
            }
        }
        let (column_marks, table_mark) = (vec![OnceLock::new(); header.len()], OnceLock::new());
        let sheet = Self {
            path,
            separator,
            header,
            titles,
            column_marks,
            table_mark,
            records: rows,
            left_out,
        };
        sheet.check().map(|()| sheet)
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.records.is_empty(), "{} has no row below its header", self.path);
        let columns = self.header.len();
        self.try_map(|row| {
            ensure!(
                row.cells.iter().skip(columns).all(is_blank),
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

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Each column's index and folded name.
    pub fn columns(&self) -> impl Iterator<Item = (usize, &str)> {
        self.header.iter().map(String::as_str).enumerate()
    }

    /// A column's name as the file has it.
    pub fn title(&self, column: usize) -> &str {
        self.titles[column].trim()
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.records.iter().map(|(line, cells)| Row { sheet: self, line: *line, cells })
    }

    /// Reads every row, and puts the file and the line before any error.
    pub fn try_map<'a, T>(&'a self, mut read: impl FnMut(Row<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.rows().map(|row| read(row).with_context(|| row.place())).collect()
    }
}
