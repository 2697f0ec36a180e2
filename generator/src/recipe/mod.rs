//! A recipe as it is written: only the keys that it gives. [`crate::check`] fills in the rest.

mod epilogue;
mod find;
mod keys;
mod reader;
#[cfg(feature = "cli")]
pub(crate) mod schema;
mod yaml;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use catlass_runtime::{DType, Order, Soc, Step, text};

pub(crate) use self::find::find;
#[cfg(feature = "cli")]
pub(crate) use self::find::has_recipe_extension;
use self::reader::Reader;
use crate::diagnostic::{Code, Diagnostic, Source, Span};

/// The version of the recipe format.
pub(crate) const FORMAT: usize = 1;
pub(crate) const DEFAULT_SOC: &str = "Ascend910B2";

/// Indices into a tile's sizes.
pub(crate) const M: usize = 0;
pub(crate) const N: usize = 1;
pub(crate) const K: usize = 2;
pub(crate) const AXES: [&str; 3] = ["m", "n", "k"];

/// A buffer whose number of stages a recipe can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    L1a,
    L1b,
    L0a,
    L0b,
    L0c,
    Ub,
    Workspace,
}

impl Stage {
    pub const ALL: [Self; 7] =
        [Self::L1a, Self::L1b, Self::L0a, Self::L0b, Self::L0c, Self::Ub, Self::Workspace];

    /// Its key under `buffering`.
    pub fn name(self) -> &'static str {
        ["l1a", "l1b", "l0a", "l0b", "l0c", "ub", "workspace"][self as usize]
    }

    pub fn path(self) -> String {
        format!("buffering.{}", self.name())
    }
}

/// One value for each [`Stage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PerStage<T>(pub [T; Stage::ALL.len()]);

impl<T> std::ops::Index<Stage> for PerStage<T> {
    type Output = T;

    fn index(&self, stage: Stage) -> &T {
        &self.0[stage as usize]
    }
}

impl<T> std::ops::IndexMut<Stage> for PerStage<T> {
    fn index_mut(&mut self, stage: Stage) -> &mut T {
        &mut self.0[stage as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mainloop {
    Simple,
    #[default]
    Pipelined,
}

impl Mainloop {
    pub const NAMED: [(&str, Self); 2] = [("simple", Self::Simple), ("pipelined", Self::Pipelined)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Along {
    M,
    N,
    Auto,
}

impl Along {
    pub const NAMED: [(&str, Self); 3] = [("m", Self::M), ("n", Self::N), ("auto", Self::Auto)];
}

/// The name that a table of choices has for one of them.
pub(crate) fn name_of<T: PartialEq>(named: &[(&'static str, T)], choice: T) -> &'static str {
    named.iter().find(|(_, known)| *known == choice).map_or("", |(name, _)| name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Swizzle {
    pub offset: usize,
    pub along: Along,
}

impl Swizzle {
    pub const DEFAULT: Self = Self { offset: 3, along: Along::Auto };
}

/// Inclusive ranges of m, n and k; `None` for any size.
pub(crate) type Preferred = [Option<RangeInclusive<usize>>; 3];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Registration {
    pub library: String,
    pub version: String,
    pub priority: i32,
    pub prefer: Vec<Preferred>,
}

/// The keys whose defaults give way to those that are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub l1: Option<[usize; 3]>,
    pub l0: Option<[usize; 3]>,
    pub ub: Option<[usize; 2]>,
    pub stages: PerStage<Option<usize>>,
    pub unit_flag: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub name: String,
    pub soc: Soc,
    /// Of A, B and C.
    pub dtypes: [DType; 3],
    /// Of those of the epilogue's inputs that the recipe gives a type.
    pub input_dtypes: BTreeMap<&'static str, DType>,
    pub orders: [Order; 3],
    pub sizes: Sizes,
    pub mainloop: Mainloop,
    pub swizzle: Option<Swizzle>,
    pub epilogue: Vec<Step>,
    pub registration: Registration,
}

/// Where each key's value was written, by its path: `tile.l0`, and within it `tile.l0.k`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans(BTreeMap<String, Span>);

impl Spans {
    pub fn get(&self, path: &str) -> Option<&Span> {
        self.0.get(path)
    }
}

/// What could be read of a file.
pub(crate) struct Reading {
    pub source: Source,
    pub name: String,
    pub spans: Spans,
    /// The recipe's own file, and those that it names.
    pub files_read: Vec<PathBuf>,
    /// `None` if the chip or the types are not known, without which no rule can be checked.
    pub recipe: Option<Recipe>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads the recipe at `path`. `soc` overrides its own chip.
pub(crate) fn read(path: &Path, soc: Option<&Soc>) -> Reading {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut source = Source { path: path.display().to_string(), text: String::new() };
    let mut reader = Reader { files_read: vec![path.to_owned()], ..Reader::default() };
    let root = text::read(path)
        .map_err(|cause| {
            Box::new(Diagnostic::new(Code::Unreadable, format!("cannot read the recipe: {cause}")))
        })
        .and_then(|text| {
            source.text = text;
            yaml::parse(&source.text)
        });
    let (name, recipe) = match root {
        Ok(root) => reader.recipe(&root, stem, path.parent().unwrap_or(path), soc),
        Err(diagnostic) => {
            reader.diagnostics.push(*diagnostic);
            (stem, None)
        }
    };
    let Reader { diagnostics, spans, files_read } = reader;
    Reading { source, name, spans, files_read, recipe, diagnostics }
}

/// A chip by its name or, if that looks like one, by the path of its file from `folder`.
pub(crate) fn find_soc(name: &str, folder: &Path) -> catlass_runtime::Result<Soc> {
    if is_path(name) { Soc::from_file(folder.join(name)) } else { Soc::named(name) }
}

pub(crate) fn is_path(name: &str) -> bool {
    name.contains(['/', '\\', '.'])
}
