//! What goes to stderr: notes, warnings, errors and the progress bar.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use annotate_snippets::Renderer;
use indicatif::{ProgressBar, ProgressStyle};

use crate::Diagnostics;
use crate::tools::Event;

/// A command has at most one bar. It is hidden unless stderr is a terminal.
static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Writes a line. If stderr is closed, there is nobody left to tell.
pub(super) fn say(message: impl Display) {
    let write = || drop(writeln!(anstream::stderr(), "{message}"));
    BAR.get().map_or_else(write, |bar| bar.suspend(write));
}

pub(super) fn note(message: impl Display) {
    say(format_args!("note: {message}"));
}

pub(super) fn error(message: impl Display) {
    say(format_args!("error: {message}"));
}

pub(super) fn diagnostics(diagnostics: &Diagnostics) {
    if !diagnostics.is_empty() {
        say(diagnostics.render(&Renderer::styled()));
    }
}

/// Says where an update of `folder` has kept backups.
pub(super) fn backups(folder: &Path, backups: &[PathBuf]) {
    crate::emit::folder::describe_backups(folder, backups).into_iter().for_each(note);
}

pub(super) fn show(event: Event) {
    match (event, BAR.get()) {
        (Event::Note(message), _) => note(message),
        (Event::Warning(message), _) => say(format_args!("warning: {message}")),
        (Event::Diagnostics(found), _) => diagnostics(found),
        (Event::Started(steps), _) => {
            let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
            let style = style.expect("the template is well formed");
            let bar = BAR.get_or_init(|| ProgressBar::new(steps as u64).with_style(style));
            if !bar.is_hidden() {
                bar.enable_steady_tick(Duration::from_secs(1));
            }
        }
        (Event::Status(status), Some(bar)) => bar.set_message(status.to_owned()),
        (Event::StepDone(summary), Some(bar)) => {
            bar.inc(1);
            // A log has no bar to watch, so it gets a line for each slow step.
            if let (Some(summary), Some(steps @ 2..), true) =
                (summary, bar.length(), bar.is_hidden())
            {
                say(format_args!("[{}/{steps}] {summary}", bar.position()));
            }
        }
        (Event::Status(_) | Event::StepDone(_), None) => {}
    }
}

pub(super) fn clear_progress() {
    BAR.get().inspect(|bar| bar.finish_and_clear());
}
