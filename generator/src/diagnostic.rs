//! What is wrong with a recipe: as data, and laid out as rustc would.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use catlass_base::Space;

/// Byte offsets into a [`Source`].
pub(crate) type Span = Range<usize>;

/// A file as it was read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    pub path: String,
    pub text: String,
}

/// The rule that a diagnostic is about. `docs/diagnostics.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    Unreadable,
    Syntax,
    UnknownKey,
    RepeatedKey,
    BadValue,
    MissingKey,
    LaterFormat,
    Formula,
    NameClash,
    Alignment,
    L0ExceedsL1,
    FieldLimit,
    Capacity(Space),
    EventIds,
    SignalDepth,
    Types,
    UnitFlag,
    Combination,
    Template,
}

impl Code {
    /// Whether other tiles, stages or flags could satisfy the rule.
    pub fn is_of_policy(self) -> bool {
        use Code::*;
        matches!(
            self,
            Alignment | L0ExceedsL1 | FieldLimit | Capacity(_) | EventIds | SignalDepth | UnitFlag
        )
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Unreadable => "E001",
            Self::Syntax => "E002",
            Self::UnknownKey => "E003",
            Self::RepeatedKey => "E004",
            Self::BadValue => "E005",
            Self::MissingKey => "E006",
            Self::LaterFormat => "E007",
            Self::NameClash => "E008",
            Self::Formula => "E009",
            Self::Alignment => "E101",
            Self::L0ExceedsL1 => "E102",
            Self::FieldLimit => "E103",
            Self::Capacity(Space::L1) => "E201",
            Self::Capacity(Space::L0a | Space::L0aMx) => "E202",
            Self::Capacity(Space::L0b | Space::L0bMx) => "E203",
            Self::Capacity(Space::L0c) => "E204",
            Self::Capacity(Space::BiasTable) => "E205",
            Self::Capacity(_) => "E206",
            Self::EventIds => "E301",
            Self::SignalDepth => "E302",
            Self::Types => "E401",
            Self::UnitFlag => "E402",
            Self::Combination => "E403",
            Self::Template => "E501",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Diagnostic {
    pub code: Code,
    pub message: String,
    /// What to underline, and what to say there. The first is the main place.
    pub labels: Vec<(Span, String)>,
    /// The file that the labels are in, if it is not the recipe.
    pub elsewhere: Option<Source>,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// Keys and values, in YAML, with which the checker has accepted the whole recipe.
    pub fix: Vec<(String, String)>,
}

impl Diagnostic {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let (labels, notes, fix) = Default::default();
        Self { code, message: message.into(), labels, elsewhere: None, notes, help: None, fix }
    }

    pub fn at(mut self, span: &Span, label: impl Into<String>) -> Self {
        self.labels.push((span.clone(), label.into()));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// The line of the main place, from 1.
    pub fn line(&self, source: &Source) -> usize {
        let source = self.elsewhere.as_ref().unwrap_or(source);
        let start = self.labels.first().map_or(0, |(span, _)| source.clamp(span).start);
        source.text[..start].matches('\n').count() + 1
    }

    fn render(&self, source: &Source, renderer: &Renderer) -> String {
        let source = self.elsewhere.as_ref().unwrap_or(source);
        let mut group =
            Group::with_title(Level::ERROR.primary_title(&self.message).id(self.code.id()));
        let kinds = std::iter::once(AnnotationKind::Primary)
            .chain(std::iter::repeat(AnnotationKind::Context));
        let annotations = self.labels.iter().zip(kinds).map(|((span, label), kind)| {
            kind.span(source.clamp(span))
                .label(Some(label.as_str()).filter(|label| !label.is_empty()))
        });
        group = if self.labels.is_empty() {
            group.element(annotate_snippets::Origin::path(&source.path))
        } else {
            group.element(Snippet::source(&source.text).path(&source.path).annotations(annotations))
        };
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        renderer.render(&[group.elements(notes.chain(help))])
    }
}

impl Source {
    /// The renderer panics on a range that is reversed, too long, or inside a character.
    fn clamp(&self, span: &Span) -> Span {
        let start = self.text.floor_char_boundary(span.start.min(self.text.trim_end().len()));
        start..self.text.ceil_char_boundary(span.end).max(start)
    }
}

/// Everything that is wrong with some recipes. It displays as rustc's errors do.
#[derive(Clone, Default)]
pub struct Diagnostics(Vec<(Source, Vec<Diagnostic>)>);

impl Diagnostics {
    pub(crate) fn add(&mut self, source: &Source, diagnostics: &[Diagnostic]) {
        if !diagnostics.is_empty() {
            self.0.push((source.clone(), diagnostics.to_vec()));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The code of each error, such as `E203`.
    pub fn codes(&self) -> impl Iterator<Item = &'static str> {
        self.0
            .iter()
            .flat_map(|(_, diagnostics)| diagnostics)
            .map(|diagnostic| diagnostic.code.id())
    }

    pub(crate) fn render(&self, renderer: &Renderer) -> String {
        let mut text = String::new();
        for (source, diagnostics) in &self.0 {
            for diagnostic in diagnostics {
                text += &diagnostic.render(source, renderer);
                text += "\n\n";
            }
        }
        let (errors, recipes) = (self.codes().count(), self.0.len());
        text + &format!("{} in {}", counted(errors, "error"), counted(recipes, "recipe"))
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `1 stage`, `2 stages`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
