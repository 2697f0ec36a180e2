//! `check`: resolved recipes, their buffer use and their diagnostics.

mod notes;

use catlass_runtime::kernel::Space;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use self::notes::notes;
use super::reader::{Reader, sources};
use super::resolved::resolved;
use super::{RecipeSource, Result, Session};
use crate::Diagnostics;
use crate::check::{self, Checked, Draft};
use crate::diagnostic::Diagnostic;

impl Session {
    /// Checks recipes against their chips. A recipe that breaks a rule is not an error here: the
    /// report says what is wrong with it.
    pub fn check(
        &self,
        recipes: impl IntoIterator<Item: Into<RecipeSource>>,
    ) -> Result<CheckReport> {
        let mut checked = Reader::new(self)?.check(&sources(recipes), self.chip())?;
        check::refuse_name_clashes(&mut checked);
        Ok(CheckReport::of(&checked))
    }
}

/// The result of [`Session::check`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// Whether every recipe is legal.
    pub ok: bool,
    /// Each recipe.
    pub recipes: Vec<RecipeReport>,
    /// All errors, ready to display beside the recipes' text.
    #[serde(skip)]
    pub diagnostics: Diagnostics,
}

/// What the checker found for one recipe.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecipeReport {
    /// The recipe's name.
    pub name: String,
    /// The recipe's file.
    pub path: String,
    /// Whether the recipe is legal.
    pub ok: bool,
    /// Each rule that the recipe breaks.
    pub diagnostics: Vec<Finding>,
    /// The recipe on its first chip. This is empty if the recipe could not be read that far.
    #[serde(flatten)]
    pub chip: ChipReport,
    /// The recipe on each further chip that it lists.
    pub other_chips: Vec<ChipReport>,
}

/// A recipe on one chip.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ChipReport {
    /// How much of each on-chip buffer the kernel needs.
    #[serde(serialize_with = "by_buffer")]
    pub buffers: Vec<BufferUse>,
    /// Decisions that cost time and that the recipe does not show.
    pub notes: Vec<String>,
    /// The recipe with every default filled in. It reads back as the same recipe.
    pub resolved: Option<Map<String, Value>>,
}

/// How much of one on-chip buffer a kernel needs.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct BufferUse {
    /// The buffer.
    #[serde(skip)]
    pub space: Space,
    /// The bytes that the kernel needs.
    pub used: usize,
    /// The bytes that the chip has.
    pub capacity: usize,
}

/// One rule that a recipe breaks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's code, such as `E203`.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
    /// The file that is at fault: the recipe, or a template that it names.
    pub path: String,
    /// The line in that file, from 1.
    pub line: usize,
    /// The arithmetic and other details.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
    /// Keys and values with which the checker has accepted the whole recipe.
    pub fix: Map<String, Value>,
}

impl CheckReport {
    pub(super) fn of(checked: &[Checked]) -> Self {
        let diagnostics = check::diagnostics(checked);
        let recipes = checked.iter().map(RecipeReport::of).collect();
        Self { ok: diagnostics.is_empty(), recipes, diagnostics }
    }
}

impl RecipeReport {
    pub(super) fn of(checked: &Checked) -> Self {
        let mut chips = checked.drafts.iter().map(ChipReport::of);
        Self {
            name: checked.name.clone(),
            path: checked.source.path.clone(),
            ok: checked.diagnostics.is_empty(),
            diagnostics: checked.diagnostics.iter().map(|it| Finding::of(it, checked)).collect(),
            chip: chips.next().unwrap_or_default(),
            other_chips: chips.collect(),
        }
    }
}

impl ChipReport {
    fn of(Draft { config, buffers, .. }: &Draft) -> Self {
        let soc = &config.recipe.soc;
        let buffer =
            |&space| BufferUse { space, used: buffers.used(space), capacity: soc.capacity(space) };
        let buffers = Space::ALL.iter().map(buffer).collect();
        Self { buffers, notes: notes(config), resolved: Some(resolved(config)) }
    }
}

impl Finding {
    fn of(diagnostic: &Diagnostic, checked: &Checked) -> Self {
        let typed =
            |value: &str| serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
        let labels =
            diagnostic.labels.iter().map(|(_, label)| label).filter(|label| !label.is_empty());
        Self {
            code: diagnostic.code.id(),
            message: diagnostic.message.clone(),
            path: diagnostic.elsewhere.as_ref().unwrap_or(&checked.source).path.clone(),
            line: diagnostic.line(&checked.source),
            notes: labels.chain(&diagnostic.notes).cloned().collect(),
            help: diagnostic.help.clone(),
            fix: diagnostic.fix.iter().map(|(key, value)| (key.clone(), typed(value))).collect(),
        }
    }
}

fn by_buffer<S: Serializer>(buffers: &[BufferUse], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(buffers.iter().map(|buffer| (key_of(buffer.space), buffer)))
}

/// A buffer's name in JSON, as in a SoC file.
pub(crate) fn key_of(space: Space) -> String {
    if space == Space::BiasTable {
        "bias_table".to_owned()
    } else {
        space.to_string().to_lowercase()
    }
}
