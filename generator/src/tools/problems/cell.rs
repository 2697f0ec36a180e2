//! The words that the cells of a table of shapes may have.

use catlass_runtime::{DType, text};

use crate::tools::error::{Context, Result, ensure};
use crate::tools::number;
use crate::tools::sheet::Row;

/// Records what a column says, unless another has said otherwise.
pub(super) fn settle<T: Copy + PartialEq>(known: &mut Option<T>, value: Option<T>) -> Result<()> {
    ensure!(
        known.zip(value).is_none_or(|(known, value)| known == value),
        "another column disagrees"
    );
    *known = known.or(value);
    Ok(())
}

pub(super) fn settle_count(known: &mut Option<usize>, row: Row, column: usize) -> Result<()> {
    settle(known, row.whole_at(column)?).with_context(|| quote(row, column))
}

pub(super) fn quote(row: Row, column: usize) -> String {
    format!("`{}` is `{}`", row.title(column), row.at(column).unwrap_or_default())
}

/// A cell, unless it is empty or a word for that.
pub(super) fn filled(row: Row<'_>, column: usize) -> Option<&str> {
    const BLANKS: [&str; 7] = ["", "n/a", "na", "nan", "null", "none", "void"];
    row.at(column).filter(|cell| !BLANKS.contains(&&*text::fold(cell)))
}

pub(super) const FLAGS: &str = "write true or false, 1 or 0, or T or N";

pub(super) fn flag(cell: &str) -> Option<bool> {
    let word = text::fold(cell);
    // As in CUBLAS_OP_T. For real numbers, its conjugate transpose `C` is the transpose.
    match word.rsplit_once("blasop").map_or(&*word, |(_, letter)| letter) {
        "t" | "c" | "y" | "true" | "yes" | "trans" | "transpose" | "transposed" | "是" => {
            Some(true)
        }
        "n" | "f" | "false" | "no" | "notrans" | "否" => Some(false),
        _ => number::wholes(cell).into_iter().flatten().find(|&it| it <= 1).map(|it| it == 1),
    }
}

/// Whether a word names a type, be it one that no chip has, such as `fp64` or `uint8`.
pub(super) fn is_like_a_type(cell: &str) -> bool {
    const STEMS: [&str; 11] = ["f", "fp", "bf", "tf", "float", "i", "s", "u", "int", "uint", "cf"];
    let word = text::fold(cell.rsplit('.').next().unwrap_or(cell));
    let stem = word.find(|c: char| c.is_ascii_digit()).map(|end| word.split_at(end));
    let has_width = |rest: &str| ["4", "8", "16", "32", "64"].iter().any(|it| rest.starts_with(it));
    cell.parse::<DType>().is_ok()
        || word == "double"
        || stem.is_some_and(|(stem, rest)| STEMS.contains(&stem) && has_width(rest))
}
