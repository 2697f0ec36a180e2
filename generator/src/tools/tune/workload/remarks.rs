//! What the user should know of how a workload was read.

use std::collections::BTreeMap;

use catlass_runtime::text;
use serde::Serialize;

/// Messages name this many lines for one cause, and this many causes. The report has them all.
const MOST_LINES: usize = 5;
const MOST_CAUSES: usize = 20;

/// How a workload was read.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Remarks {
    /// The rows of a profiler's table that were left out, in the order of the file.
    pub skipped: Vec<SkippedRows>,
    /// Columns that were not read, and assumptions that were made.
    pub notes: Vec<String>,
    /// The model's own quantisation, if its layers have it.
    pub quantisation: Option<String>,
    /// The model's own quantisation, if an explicit type set it aside.
    pub ignored_quantisation: Option<String>,
}

/// Rows of a profiler's table that were left out for one reason.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SkippedRows {
    /// The table.
    pub file: String,
    /// The rows' line numbers.
    pub lines: Vec<u64>,
    /// The rows' operator.
    pub operator: String,
    /// Why they were left out.
    pub reason: String,
}

impl Remarks {
    pub(super) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        self.notes.extend((!self.notes.contains(&note)).then_some(note));
    }

    /// Records the lines that are left out, which come keyed by their operator and the reason.
    pub(super) fn skip(&mut self, file: &str, skipped: BTreeMap<[String; 2], Vec<u64>>) {
        for ([operator, reason], mut lines) in skipped {
            lines.sort_unstable();
            self.skipped.push(SkippedRows { file: file.to_owned(), lines, operator, reason });
        }
        self.skipped.sort_by(|a, b| a.lines.cmp(&b.lines));
    }

    /// A sentence for each reason for which rows are left out.
    pub(super) fn skips(&self) -> Vec<String> {
        let describe = |SkippedRows { file, lines, operator, reason }: &SkippedRows| {
            let first = text::list(lines.iter().take(MOST_LINES));
            let more = if lines.len() > MOST_LINES { ", …" } else { "" };
            let rows = text::count(lines.len(), "row");
            format!("{file}:{first}{more}: {rows} of {operator} left out: {reason}")
        };
        let more = self.skipped.len().checked_sub(MOST_CAUSES).filter(|&more| more > 0);
        let more = more
            .map(|more| format!("rows are left out for {more} more causes, which --json lists"));
        self.skipped.iter().take(MOST_CAUSES).map(describe).chain(more).collect()
    }
}
