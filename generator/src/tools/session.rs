//! The settings that all tools share, and how they report progress.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use catlass_runtime::Soc;
use catlass_runtime::kernel::gemm::Gemm;

use super::Result;
use crate::check::Plan;
use crate::emit::Templates;
use crate::{Diagnostics, load, recipe};

/// The entry point to the tools. Each method does what the command of the same name does.
///
/// A session prints nothing. Notes and progress go to [`on_event`](Self::on_event).
#[derive(Clone)]
pub struct Session {
    /// The chip that replaces each recipe's own, as the caller wrote it and as it was read.
    pub(crate) soc: Option<(String, Soc)>,
    pub(crate) templates: Option<PathBuf>,
    via: Via,
    listener: Arc<dyn Fn(Event) + Send + Sync>,
    should_stop: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// Which code issues a recipe's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Via {
    /// The generated Rust, interpreted.
    #[default]
    Rust,
    /// The exported Ascend C, built with the host's C++ compiler.
    Ascendc,
}

/// Something that happened while a tool was working.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// How an input was understood, or what the tool decided.
    Note(&'a str),
    /// A reason to doubt the result.
    Warning(&'a str),
    /// The recipe breaks these rules, and the tuner goes on to look for a legal tiling.
    Diagnostics(&'a Diagnostics),
    /// Work of this many steps has begun.
    Started(usize),
    /// What the current step is doing.
    Status(&'a str),
    /// A step has ended. A slow step comes with a summary of its result.
    StepDone(Option<&'a str>),
}

impl Default for Session {
    fn default() -> Self {
        let (listener, should_stop) = (Arc::new(|_: Event| {}), Arc::new(|| false));
        Self { soc: None, templates: None, via: Via::Rust, listener, should_stop }
    }
}

impl Session {
    /// A session with each recipe's own chip and the built-in templates.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces each recipe's chip with a built-in chip, by name, or with a SoC file, by path.
    pub fn soc(self, name_or_path: &str) -> Result<Self> {
        let soc = recipe::find_soc(name_or_path, Path::new(""))?;
        Ok(Self { soc: Some((name_or_path.to_owned(), soc)), ..self })
    }

    /// Uses the templates in `folder` in place of the built-in templates of the same names.
    #[must_use]
    pub fn templates(self, folder: impl Into<PathBuf>) -> Self {
        Self { templates: Some(folder.into()), ..self }
    }

    /// Chooses the code that [`run`](Self::run), [`profile`](Self::profile) and [`test`](Self::test)
    /// simulate.
    #[must_use]
    pub fn via(self, via: Via) -> Self {
        Self { via, ..self }
    }

    /// Calls `listener` with each note, warning and step. It may be called from any thread.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Lets a caller interrupt [`tune`](Self::tune), which polls `should_stop` from any thread.
    /// Once it has returned true, it must keep doing so. The shapes already tuned are still written.
    #[must_use]
    pub fn stop_when(self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { should_stop: Arc::new(should_stop), ..self }
    }

    /// The kernel of a plan for one chip.
    pub(super) fn kernel(&self, plan: &Plan, templates: &Templates) -> Result<Gemm> {
        match self.via {
            Via::Rust => Ok(load::kernel(plan, templates)?),
            #[cfg(unix)]
            Via::Ascendc => super::ascendc::exported_kernel(plan, templates),
            #[cfg(not(unix))]
            Via::Ascendc => super::error::bail!("Ascend C only runs on the simulator under Linux"),
        }
    }

    pub(super) fn is_interpreted(&self) -> bool {
        matches!(self.via, Via::Rust)
    }

    pub(crate) fn chip(&self) -> Option<&Soc> {
        self.soc.as_ref().map(|(_, soc)| soc)
    }

    pub(crate) fn soc_as_written(&self) -> Option<&str> {
        self.soc.as_ref().map(|(written, _)| written.as_str())
    }

    pub(super) fn report(&self, event: Event) {
        (self.listener)(event);
    }

    pub(super) fn note(&self, note: impl Display) {
        self.report(Event::Note(&note.to_string()));
    }

    pub(super) fn warn(&self, warning: impl Display) {
        self.report(Event::Warning(&warning.to_string()));
    }

    pub(super) fn is_interrupted(&self) -> bool {
        (self.should_stop)()
    }
}
