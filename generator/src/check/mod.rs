//! From a recipe to a [`Plan`], or to everything that is wrong with it.
//!
//! Rules ask the chip for its abilities, and never which chip it is.

mod buffers;
mod capacity;
mod config;
mod defaults;
mod epilogue;
mod events;
mod fix;
mod support;
mod tiles;

use std::path::{Path, PathBuf};

use catlass_runtime::Soc;

pub(crate) use self::buffers::{Buffer, Buffers};
pub(crate) use self::config::Config;
pub(crate) use self::epilogue::{Input, Placement, scratch_pieces};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Source};
use crate::emit::module_name;
use crate::recipe::{self, Recipe, Sizes, Spans};
use crate::{Error, Result};

/// A recipe that has passed every rule: the only input of what follows.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The recipe's file name, without its folder.
    pub file: String,
    pub config: Config,
    pub buffers: Buffers,
}

/// A broken rule, before it is tied to lines of the file.
#[derive(Clone, Debug)]
struct Violation {
    code: Code,
    /// The keys that bear on it, most to blame first. The first also tells it from others of its code.
    keys: Vec<String>,
    message: String,
    label: String,
    notes: Vec<String>,
}

impl Violation {
    fn new(code: Code, keys: impl IntoIterator<Item = impl Into<String>>, message: String) -> Self {
        let keys = keys.into_iter().map(Into::into).collect();
        Self { code, keys, message, label: String::new(), notes: Vec::new() }
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.code, self.keys.first()) == (other.code, other.keys.first())
    }

    fn into_diagnostic(self, spans: &Spans) -> Diagnostic {
        let mut diagnostic = Diagnostic::new(self.code, self.message);
        diagnostic.notes = self.notes;
        let mut label = self.label;
        for span in self.keys.iter().filter_map(|key| spans.get(key)) {
            if diagnostic.labels.iter().all(|(known, _)| known != span) {
                diagnostic = diagnostic.at(span, std::mem::take(&mut label));
            }
        }
        match spans.get("dtype") {
            Some(span) if diagnostic.labels.is_empty() => diagnostic.at(span, label),
            _ => diagnostic,
        }
    }
}

/// Every rule that `recipe` breaks when it gives these sizes.
fn violations(recipe: &Recipe, sizes: &Sizes) -> Vec<Violation> {
    let config = defaults::resolve(recipe, sizes);
    let buffers = Buffers::of(&config);
    let mut found = support::check(&config);
    found.extend(tiles::check(&config, sizes));
    found.extend(capacity::check(&config, &buffers));
    found.extend(events::check(&config));
    if found.is_empty() {
        found.extend(tiles::check_fields(&config));
    }
    found
}

/// All that is known of one recipe file.
pub(crate) struct Checked {
    pub source: Source,
    pub name: String,
    /// The resolved recipe, legal or not; `None` if it could not be read far enough.
    pub resolved: Option<Plan>,
    pub diagnostics: Vec<Diagnostic>,
    pub files_read: Vec<PathBuf>,
    spans: Spans,
}

/// Checks one file. `soc` overrides its chip.
pub(crate) fn check_file(path: &Path, soc: Option<&Soc>) -> Checked {
    let recipe::Reading { source, name, spans, files_read, recipe, mut diagnostics } =
        recipe::read(path, soc);
    let resolved = recipe.map(|recipe| {
        for violation in violations(&recipe, &recipe.sizes) {
            let advice = fix::advise(&recipe, &violation);
            diagnostics.push(advice.attach_to(violation.into_diagnostic(&spans)));
        }
        let config = defaults::resolve(&recipe, &recipe.sizes);
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Plan { file, buffers: Buffers::of(&config), config }
    });
    diagnostics.sort_by_key(|diagnostic| diagnostic.labels.first().map(|(span, _)| span.start));
    Checked { source, name, resolved, diagnostics, files_read, spans }
}

/// Checks the recipes at `paths`, each on its own.
pub(crate) fn check_each(paths: &[PathBuf], soc: Option<&Soc>) -> Result<Vec<Checked>> {
    Ok(recipe::find(paths)?.iter().map(|file| check_file(file, soc)).collect())
}

/// Rejects each recipe that would become the same module as an earlier one.
pub(crate) fn refuse_name_clashes(recipes: &mut [Checked]) {
    let mut owners = std::collections::HashMap::new();
    for checked in recipes {
        let module = module_name(&checked.name);
        let Some(first) = owners.insert(module.clone(), checked.source.path.clone()) else {
            continue;
        };
        let clash = Diagnostic::new(Code::NameClash, format!("{first} is also named `{module}`"));
        let clash = clash.help("give one of them another `name`");
        checked.diagnostics.push(match checked.spans.get("name") {
            Some(span) => clash.at(span, ""),
            None => clash,
        });
    }
}

pub(crate) fn diagnostics(recipes: &[Checked]) -> Diagnostics {
    let mut all = Diagnostics::default();
    recipes.iter().for_each(|checked| all.add(&checked.source, &checked.diagnostics));
    all
}

/// The plans of recipes that are to be used together, if all of them pass.
pub(crate) fn plans(recipes: &mut [Checked]) -> Result<Vec<Plan>> {
    refuse_name_clashes(recipes);
    let diagnostics = diagnostics(recipes);
    if !diagnostics.is_empty() {
        return Err(Error::Rejected(diagnostics));
    }
    Ok(recipes.iter().filter_map(|checked| checked.resolved.clone()).collect())
}
