//! A recipe as it is written: only the keys that it gives. [`crate::check`] fills in the rest.

mod attention;
mod epilogue;
mod find;
mod formula;
mod ident;
pub(crate) mod keys;
mod model;
pub(crate) mod policy;
mod preset;
pub(crate) mod quant;
mod reader;
mod register;
mod synonyms;
mod tensors;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use catlass_base::text::is_path;
use catlass_base::{Soc, text};

pub(crate) use self::attention::{ATTENTION_KEYS, Attention};
pub(crate) use self::find::find;
pub(crate) use self::find::has_recipe_extension;
pub(crate) use self::ident::module_name;
pub(crate) use self::model::*;
pub(crate) use self::quant::{A_SCALE, B_SCALE, B_ZERO, Quant};
use self::reader::Reader;
pub(crate) use self::tensors::OPERANDS;
pub(crate) use self::{
    epilogue::EXTENTS, epilogue::MAX_STEPS, epilogue::PAIRINGS, tensors::named_orders,
};
use crate::diagnostic::{Code, Diagnostic, Source, Span};

/// The version of the recipe format.
pub(crate) const FORMAT: usize = 1;
pub(crate) const DEFAULT_SOC: &str = "Ascend910B2";

/// Where each key's value was written, by its path: `tile.l0`, and within it `tile.l0.k`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans(BTreeMap<String, Span>);

impl Spans {
    pub fn get(&self, path: &str) -> Option<&Span> {
        self.0.get(path)
    }

    /// Whether the recipe or its preset has the key at this path.
    pub fn gives(&self, path: &str) -> bool {
        self.0.contains_key(path)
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
    parse(path, text::read(path), soc)
}

/// Reads a recipe as if reading the file at `path` had given `text`.
pub(crate) fn parse(path: &Path, text: std::io::Result<String>, soc: Option<&Soc>) -> Reading {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut source = Source { path: path.display().to_string(), text: String::new() };
    let mut reader = Reader { files_read: vec![path.to_owned()], ..Reader::default() };
    let root = text
        .map_err(|cause| {
            Box::new(Diagnostic::new(Code::Unreadable, format!("cannot read the recipe: {cause}")))
        })
        .and_then(|text| {
            (source.text, reader.text) = (text.clone(), text);
            yaml::parse(&source.text)
        });
    let (name, recipe) = match root {
        Ok(root) => reader.recipe(root, stem, path.parent().unwrap_or(path), soc),
        Err(diagnostic) => {
            reader.diagnostics.push(*diagnostic);
            (stem, None)
        }
    };
    let Reader { diagnostics, spans, files_read, .. } = reader;
    Reading { source, name, spans, files_read, recipe, diagnostics }
}

/// A chip by its name or, if that looks like one, by the path of its file from `folder`.
pub(crate) fn find_soc(name: &str, folder: &Path) -> catlass_base::Result<Soc> {
    if is_path(name) { Soc::from_file(folder.join(name)) } else { Soc::named(name) }
}
