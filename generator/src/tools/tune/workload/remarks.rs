//! What the user should know of how a workload was read.

use std::collections::BTreeMap;

use catlass_runtime::text;
use serde_json::{Value, json};

use crate::cli::{Outcome, complain};

/// Text names this many lines for one cause, and this many causes. JSON has all.
const MOST_LINES: usize = 5;
const MOST_CAUSES: usize = 20;

#[derive(Default)]
pub(crate) struct Remarks {
    notes: Vec<String>,
    /// The lines of the rows that are left out, by their file, operator and cause.
    skipped: BTreeMap<[String; 3], Vec<u64>>,
    /// The quantisation that the model has, and that `--dtype` sets aside.
    pub(super) ignored_quantisation: Option<String>,
}

impl Remarks {
    pub(super) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        self.notes.extend((!self.notes.contains(&note)).then_some(note));
    }

    pub(super) fn skip(&mut self, file: &str, operator: &str, cause: String, lines: &[u64]) {
        self.skipped.entry([file.into(), operator.into(), cause]).or_default().extend(lines);
    }

    /// In the order of the file.
    fn skipped(&self) -> Vec<(Vec<u64>, &[String; 3])> {
        let mut all = Vec::from_iter(self.skipped.iter().map(|(key, lines)| (lines.clone(), key)));
        all.iter_mut().for_each(|(lines, _)| lines.sort_unstable());
        all.sort_unstable();
        all
    }

    /// A sentence for each cause.
    pub(super) fn skips(&self) -> Vec<String> {
        let describe = |(lines, [file, operator, cause]): (Vec<u64>, &[String; 3])| {
            let first = text::list(lines.iter().take(MOST_LINES));
            let more = if lines.len() > MOST_LINES { ", …" } else { "" };
            let rows = text::count(lines.len(), "row");
            format!("{file}:{first}{more}: {rows} of {operator} left out: {cause}")
        };
        let more = self.skipped.len().checked_sub(MOST_CAUSES).filter(|&more| more > 0);
        let more = more
            .map(|more| format!("rows are left out for {more} more causes, which --json lists"));
        self.skipped().into_iter().take(MOST_CAUSES).map(describe).chain(more).collect()
    }

    pub fn print(&self) {
        self.skips().iter().chain(&self.notes).for_each(|note| complain(format!("note: {note}")));
    }

    pub fn added_to(&self, mut outcome: Outcome) -> Outcome {
        let entry = |(lines, [file, operator, reason]): (_, &[String; 3])| json!({"file": file, "lines": lines, "operator": operator, "reason": reason});
        outcome.json["skipped"] = self.skipped().into_iter().map(entry).collect::<Value>();
        outcome.json["notes"] = json!(self.notes);
        outcome.json["ignored_quantisation"] = json!(self.ignored_quantisation);
        let rows: usize = self.skipped.values().map(Vec::len).sum();
        outcome.text.extend((rows > 0).then(|| {
            format!(
                "Left out {} of the profile; the notes say which and why.\n",
                text::count(rows, "row")
            )
        }));
        outcome.text.extend(
            self.ignored_quantisation
                .iter()
                .map(|scheme| format!("The model's own quantisation, {scheme}, is not applied.\n")),
        );
        outcome
    }
}
