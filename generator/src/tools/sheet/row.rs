//! The cells of one row, as text and as numbers.

use std::fmt::Display;

use csv::StringRecord;

use super::{Sheet, fold};
use crate::recipe::AXES;
use crate::tools::error::{Result, bail, ensure, invalid};
use crate::tools::number::{self, MARKS};

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(super) sheet: &'a Sheet,
    pub(super) cells: &'a StringRecord,
    pub line: u64,
}

impl<'a> Row<'a> {
    pub fn place(self) -> String {
        format!("{}:{}", self.sheet.path, self.line)
    }

    /// `None` if the cell is empty.
    pub fn at(self, column: usize) -> Option<&'a str> {
        // After a space, a quote is no longer the CSV's own; and the vendor's profiler quotes twice.
        Some(self.cells.get(column)?.trim().trim_matches('"')).filter(|cell| !cell.is_empty())
    }

    /// A column's name as the file has it.
    pub fn title(self, column: usize) -> &'a str {
        self.sheet.title(column)
    }

    fn column(self, name: &str) -> Result<Option<usize>> {
        let mut columns = self.sheet.columns_named(name);
        let first = columns.next();
        let agree = columns.all(|other| self.at(other) == first.and_then(|first| self.at(first)));
        ensure!(agree, "two columns are named `{name}`");
        Ok(first)
    }

    /// `None` if the cell is empty, or there is no such column.
    pub fn get(self, name: &str) -> Result<Option<&'a str>> {
        Ok(self.column(name)?.and_then(|column| self.at(column)))
    }

    pub fn require(self, name: &str) -> Result<&'a str> {
        self.get(name)?.ok_or_else(|| invalid!("`{name}` is empty"))
    }

    pub fn whole(self, name: &str) -> Result<Option<usize>> {
        self.column(name)?.map_or(Ok(None), |column| self.whole_at(column))
    }

    pub fn whole_at(self, column: usize) -> Result<Option<usize>> {
        let (Some(cell), title) = (self.at(column), self.title(column)) else { return Ok(None) };
        ensure!(
            !number::is_rounded(cell),
            "`{title}` must be saved with all its digits, not `{cell}`"
        );
        // Only a table with commas between its cells is sure to have decimal points.
        let usual = (self.sheet.separator == b',').then_some('.');
        let whole = self.choose(column, number::wholes, usual)?;
        whole.map(Some).ok_or_else(|| invalid!("`{title}` must be a whole number, not `{cell}`"))
    }

    /// A measured number, with a decimal point or a decimal comma.
    pub fn decimal(self, name: &str) -> Result<f64> {
        let cell = self.require(name)?;
        let usual = match cell.contains('.') {
            true => Some('.'),
            false => (self.sheet.separator == b';').then_some(','),
        };
        let choose = |column| self.choose(column, number::decimals, usual);
        let number = self.column(name)?.map_or(Ok(None), choose)?;
        number.ok_or_else(|| invalid!("`{name}` must be a number, not `{cell}`"))
    }

    /// Where a cell has two readings, the one by the decimal mark that the table shows, or else by `usual`.
    fn choose<T: Copy + PartialEq + Display>(
        self,
        column: usize,
        read: fn(&str) -> [Option<T>; 2],
        usual: Option<char>,
    ) -> Result<Option<T>> {
        let cell = self.at(column).unwrap_or_default();
        match read(cell) {
            [Some(point), Some(comma)] if point != comma => {
                match self.sheet.decimal_mark(column, read).or(usual) {
                    Some(mark) => Ok(Some(if mark == '.' { point } else { comma })),
                    None => bail!(
                        "`{}` is `{cell}`, which may mean {point} or {comma}; write one of those",
                        self.title(column)
                    ),
                }
            }
            [point, comma] => Ok(point.or(comma)),
        }
    }
}

impl Sheet {
    fn columns_named(&self, name: &str) -> impl Iterator<Item = usize> + use<'_> {
        let name = fold(name);
        self.columns().filter(move |(_, known)| *known == name).map(|(column, _)| column)
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows().filter_map(move |row| row.at(column))
    }

    /// The decimal mark that the column's other cells show; or else the sizes; or else any number
    /// in the table.
    fn decimal_mark<T>(&self, column: usize, read: fn(&str) -> [Option<T>; 2]) -> Option<char> {
        let of_sizes = || {
            let columns = AXES.into_iter().flat_map(|axis| self.columns_named(axis));
            only_mark(columns.flat_map(|column| self.cells(column)).map(number::wholes))
        };
        let of_table = || {
            // `8.0` may be a version, and `128,0` in a table of commas is a list.
            let is_telling = |cell: &&str| cell.len() > 4 || cell.contains(',');
            let columns = self.columns().filter(|_| self.separator != b',');
            let cells = columns.flat_map(|(column, _)| self.cells(column));
            only_mark(cells.filter(is_telling).map(number::decimals))
        };
        let own = self.column_marks[column].get_or_init(|| only_mark(self.cells(column).map(read)));
        own.or_else(|| *self.table_mark.get_or_init(|| of_sizes().or_else(of_table)))
    }
}

/// The decimal mark that some of these numbers need, if none needs the other.
fn only_mark<T>(readings: impl Iterator<Item = [Option<T>; 2]>) -> Option<char> {
    let mut needed = readings.filter_map(|readings| match readings {
        [Some(_), None] => Some(MARKS[0]),
        [None, Some(_)] => Some(MARKS[1]),
        _ => None,
    });
    needed.next().filter(|&first| needed.all(|mark| mark == first))
}
