//! Typed access to the keys of a `config.json`.

use std::path::{Path, PathBuf};

use catlass_base::{DType, text};
use serde_json::{Map, Value};

use super::Quantisation;

/// A quantiser may list every tensor of a mixture-of-experts model, which takes tens of megabytes.
const MAX_BYTES: u64 = 100 << 20;

/// The largest accepted size: far above any real model's, and small enough that a product of two
/// cannot overflow.
const MAX_SIZE: u64 = 1 << 24;

/// A model's `config.json`, or one object nested in it. The accessors' errors name the offending
/// key.
#[derive(Clone, Debug, Default)]
pub struct Config {
    keys: Map<String, Value>,
    /// The file that the keys were read from.
    path: PathBuf,
}

impl Config {
    /// Reads a JSON file, or the `config.json` in a folder.
    pub fn read(path: &Path) -> Result<Self, String> {
        let path = if path.is_dir() { path.join("config.json") } else { path.to_owned() };
        let name = path.display();
        let text = text::read_at_most(&path, MAX_BYTES)
            .map_err(|cause| format!("cannot read {name}: {cause}"))?;
        let keys = serde_json::from_str(&text)
            .map_err(|cause| format!("{name} is not a model's config.json: {cause}"))?;
        Ok(Self { keys, path })
    }

    /// Detects quantisation from the configuration's keys and from the files beside it.
    pub fn quantisation(&self) -> Result<Option<Quantisation>, String> {
        Quantisation::find(self, &self.path)
    }

    pub(super) fn into_json(self) -> Value {
        self.keys.into()
    }

    /// Settings that came from elsewhere. Anything but an object has no keys.
    pub(super) fn of_json(value: &Value) -> Self {
        Self { keys: value.as_object().cloned().unwrap_or_default(), ..Self::default() }
    }

    /// The keys of the language model: `text_config`, if the model has other parts too.
    pub fn text(&self) -> Result<Self, String> {
        let text = self.section("text_config")?.filter(|_| self.has_text_part());
        Ok(text.unwrap_or_else(|| self.clone()))
    }

    pub(super) fn has_text_part(&self) -> bool {
        self.get("text_config").is_some_and(|text| {
            text.get("hidden_size").is_some() || self.get("hidden_size").is_none()
        })
    }

    /// The same keys, and these sizes for those that are absent.
    pub(super) fn with_defaults(mut self, sizes: &[(&str, usize)]) -> Self {
        for &(key, size) in sizes {
            self.keys.entry(key).or_insert(size.into());
        }
        self
    }

    /// Reads a list that has one of two words for each of `blocks` blocks. Returns whether this block has the
    /// second, or `None` if there is no list.
    pub(super) fn choice_of_block(
        &self,
        key: &str,
        block: usize,
        blocks: usize,
        [no, yes]: [&str; 2],
    ) -> Result<Option<bool>, String> {
        let read = |words: &[Value]| match &words[block] {
            word if word == no || word == yes => Ok(word == yes),
            word => Err(format!("`{key}` has {word}, which is neither \"{no}\" nor \"{yes}\"")),
        };
        self.list_of_blocks(key, blocks)?.map(read).transpose()
    }

    /// Reads a list with an entry for each block.
    pub(super) fn list_of_blocks(
        &self,
        key: &str,
        blocks: usize,
    ) -> Result<Option<&[Value]>, String> {
        match self.list(key)? {
            Some(list) if list.len() != blocks => Err(format!(
                "`{key}` has {} entries, but `num_hidden_layers` is {blocks}",
                list.len()
            )),
            list => Ok(list),
        }
    }

    /// Reads a boolean, or returns `None` if the key is absent.
    pub(super) fn given_flag(&self, key: &str) -> Result<Option<bool>, String> {
        self.keys.contains_key(key).then(|| self.flag(key, false)).transpose()
    }

    /// Returns a key's value, or `None` if it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(key).filter(|value| !value.is_null())
    }

    /// Iterates over the keys and values, skipping null values.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.keys.iter().filter(|(_, value)| !value.is_null())
    }

    /// Reads a list, or returns `None` if the key is absent or null.
    pub fn list(&self, key: &str) -> Result<Option<&[Value]>, String> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let items = value.as_array().ok_or_else(|| format!("`{key}` is {value}, not a list"))?;
        Ok(Some(items))
    }

    /// Reads a nested object, or returns `None` if the key is absent or null.
    pub fn section(&self, key: &str) -> Result<Option<Self>, String> {
        let read = |value: &Value| {
            value
                .as_object()
                .map(|keys| Self { keys: keys.clone(), path: self.path.clone() })
                .ok_or_else(|| format!("`{key}` is {value}, not an object"))
        };
        self.get(key).map(read).transpose()
    }

    /// Reads a string, or returns `None` if the key does not hold one.
    pub fn word(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Reads a boolean, or returns `default` if the key is absent. Null counts as false, as in
    /// Python.
    pub fn flag(&self, key: &str, default: bool) -> Result<bool, String> {
        let Some(value) = self.keys.get(key) else { return Ok(default) };
        match value.to_string().trim_matches('"').to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" | "null" => Ok(false),
            _ => Err(format!("`{key}` is {value}, not true or false")),
        }
    }

    /// Reads one token id or a list of ids. An absent key gives an empty list.
    pub fn tokens(&self, key: &str) -> Result<Vec<u32>, String> {
        let given = self.get(key).map_or(&[][..], |value| {
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
        });
        let read = |id: &Value| {
            id.to_string()
                .trim_matches('"')
                .parse()
                .map_err(|_| format!("`{key}` has {id}, which is not a token id"))
        };
        given.iter().map(read).collect()
    }

    /// Reads a finite, non-negative number, or returns `None` if the key is absent or null.
    pub fn number(&self, key: &str) -> Result<Option<f64>, String> {
        let is_usable = |number: &f64| number.is_finite() && *number >= 0.0;
        self.number_where(key, is_usable, "a non-negative number")
    }

    /// Reads a size that may be 0, or returns `None` if the key is absent or null.
    pub fn optional(&self, key: &str) -> Result<Option<usize>, String> {
        let is_size = |it: &f64| it.fract() == 0.0 && (0.0..=MAX_SIZE as f64).contains(it);
        let number =
            self.number_where(key, is_size, &format!("a whole number up to {MAX_SIZE}"))?;
        Ok(number.map(|number| number as usize))
    }

    /// Reads a size that may be 0. Returns `default` if the key is absent, and `None` if it is
    /// null.
    pub fn optional_or(
        &self,
        key: &str,
        default: impl Into<Option<usize>>,
    ) -> Result<Option<usize>, String> {
        if self.keys.contains_key(key) { self.optional(key) } else { Ok(default.into()) }
    }

    /// Reads a required, positive size.
    pub fn size(&self, key: &str) -> Result<usize, String> {
        self.size_or(key, None)
    }

    /// Reads a positive size, using `default` if the key is absent.
    pub fn size_or(&self, key: &str, default: impl Into<Option<usize>>) -> Result<usize, String> {
        let size = self.optional_or(key, default)?.filter(|&size| size > 0);
        size.ok_or_else(|| format!("`{key}` is missing or 0"))
    }

    /// Returns the model's element type, or `f16` if the configuration names none.
    pub fn dtype(&self) -> Result<DType, String> {
        Ok(self.named_dtype()?.unwrap_or(DType::F16))
    }

    /// Returns the element type named by `dtype` or `torch_dtype`, if either is present.
    pub fn named_dtype(&self) -> Result<Option<DType>, String> {
        let text = self.text()?;
        let name =
            [self, &text].into_iter().find_map(|it| it.word("dtype").or(it.word("torch_dtype")));
        let parsed = name.map(|name| name.trim_start_matches("torch.").parse());
        parsed.transpose().map_err(|error| format!("{error}"))
    }

    fn number_where(
        &self,
        key: &str,
        suits: fn(&f64) -> bool,
        kind: &str,
    ) -> Result<Option<f64>, String> {
        let read = |value: &Value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            number.filter(suits).ok_or_else(|| format!("`{key}` is {value}, not {kind}"))
        };
        self.get(key).map(read).transpose()
    }
}
