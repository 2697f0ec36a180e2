//! From a recipe to a [`Plan`], or to everything that is wrong with it.
//!
//! Rules ask the chip for its abilities, and never which chip it is.

mod attention;
mod buffers;
mod capacity;
mod config;
mod dataflow;
mod defaults;
mod epilogue;
mod events;
mod fix;
mod instructions;
mod plan;
mod program;
mod quant;
mod retype;
mod scratch;
mod support;
mod tiles;

use std::path::{Path, PathBuf};

use catlass_base::Soc;

pub(crate) use self::attention::sum_columns;
pub(crate) use self::buffers::{Buffer, Buffers, RESERVE, constant, stages_floats};
pub(crate) use self::config::Config;
pub(crate) use self::config::MAX_LINES;
pub(crate) use self::dataflow::{Conversion, Dataflow, Route, ScaleInput, scale_inputs};
pub(crate) use self::defaults::FIRST_RESERVED_EVENT;
pub(crate) use self::epilogue::{Destination, Input, Placement};
pub(crate) use self::epilogue::{clamps_i32, integer_steps, obstacle_to_fixpipe};
pub(crate) use self::plan::{Draft, Plan};
pub(crate) use self::program::{output_steps, product_program, vector_program};
use self::program::{scratch_pieces, vector_programs};
pub(crate) use self::scratch::casts;
pub(crate) use self::tiles::cut_units;
pub(crate) use self::tiles::units as tile_units;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Source};
use crate::recipe::{self, Recipe, Sizes, Spans, module_name};
use crate::{Error, Result};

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

/// Every rule that `recipe` breaks on any of its chips when it gives these sizes.
fn violations(recipe: &Recipe, sizes: &Sizes) -> Vec<Violation> {
    let mut all: Vec<Violation> = Vec::new();
    for for_chip in recipe.for_each_chip() {
        let config = defaults::resolve(&for_chip, sizes);
        for mut violation in broken_rules(&config, &Buffers::of(&config)) {
            let chip = for_chip.soc.name();
            if !recipe.other_socs.is_empty() && !violation.message.contains(chip) {
                violation.notes.push(format!("on {chip}"));
            }
            if all.iter().all(|known| known.message != violation.message) {
                all.push(violation);
            }
        }
    }
    all
}

fn broken_rules(config: &Config, buffers: &Buffers) -> Vec<Violation> {
    if let Some(heads) = config.recipe.op.attention() {
        return attention::check(config, buffers, heads);
    }
    let mut found = support::check(config);
    found.extend(tiles::check(config, &config.recipe.sizes));
    found.extend(capacity::check(config, buffers));
    found.extend(events::check(config, buffers));
    if found.is_empty() {
        found.extend(tiles::check_fields(config));
        found.extend(instructions::check(config));
    }
    found
}

/// All that is known of one recipe file.
pub(crate) struct Checked {
    pub source: Source,
    pub name: String,
    /// The resolved recipe for each chip, legal or not. Empty if it could not be read far enough.
    pub drafts: Vec<Draft>,
    pub diagnostics: Vec<Diagnostic>,
    pub files_read: Vec<PathBuf>,
    spans: Spans,
}

impl Checked {
    /// The plan, if nothing is wrong with the recipe.
    pub fn plan(&self) -> Option<Plan> {
        Plan::approve(self.drafts.iter().cloned()).filter(|_| self.diagnostics.is_empty())
    }

    /// Whether the recipe or its preset has the key at this path.
    pub fn gives(&self, key: &str) -> bool {
        self.spans.gives(key)
    }
}

/// Checks one file. `soc` overrides its chip.
pub(crate) fn check_file(path: &Path, soc: Option<&Soc>) -> Checked {
    check_reading(path, recipe::read(path, soc))
}

/// Checks a recipe that has no file. `soc` overrides its chip.
pub(crate) fn check_text(name: &str, text: &str, soc: Option<&Soc>) -> Checked {
    let path = Path::new(name).with_extension("yaml");
    check_reading(&path, recipe::parse(&path, Ok(text.to_owned()), soc))
}

fn check_reading(path: &Path, reading: recipe::Reading) -> Checked {
    let recipe::Reading { source, name, spans, files_read, recipe, mut diagnostics } = reading;
    let drafts = recipe.map_or_else(Vec::new, |recipe| {
        let is_well_formed = diagnostics.is_empty();
        for violation in violations(&recipe, &recipe.sizes) {
            let mut advice = fix::advise(&recipe, &spans, &violation);
            advice.is_complete &= is_well_formed;
            diagnostics.push(advice.attach_to(violation.into_diagnostic(&spans)));
        }
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        recipe.for_each_chip().map(|recipe| Draft::new(file.to_string(), &recipe)).collect()
    });
    diagnostics.sort_by_key(|diagnostic| diagnostic.labels.first().map(|(span, _)| span.start));
    Checked { source, name, drafts, diagnostics, files_read, spans }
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
    Ok(recipes.iter().filter_map(Checked::plan).collect())
}
