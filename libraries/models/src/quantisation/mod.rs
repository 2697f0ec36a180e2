//! Detects quantised models from their `config.json`, or from a quantiser's file beside it.

mod apply;
mod names;
mod scheme;

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Config;

/// The stem of ModelSlim's description file. Older versions append the scheme:
/// `quant_model_description_w8a8.json`.
const DESCRIPTION: &str = "quant_model_description";

/// The settings files of ModelOpt, AutoGPTQ and AutoAWQ.
const SETTINGS: [&str; 3] = ["hf_quant_config.json", "quantize_config.json", "quant_config.json"];

/// The keys that mark quantisation, most informative first. `quantize` is MindIE's key, and
/// `quantization` is MLX's.
const KEYS: [&str; 4] = ["quantize", "quantization_config", "compression_config", "quantization"];

/// A model's quantisation scheme, and where it is declared.
#[derive(Clone, Debug)]
pub struct Quantisation {
    /// The scheme as the quantiser spells it, such as `awq` or `W8A8`, or `None` if it is unnamed.
    pub scheme: Option<String>,
    /// The key that declares the quantisation, or `None` if the whole file does.
    pub key: Option<String>,
    /// The name of the file that declares the quantisation.
    pub file: String,
    /// What the key or the file holds.
    settings: Config,
    /// `quantization_config`, where MindIE states its groups and its cache apart from its scheme.
    details: Config,
    /// ModelSlim's list of each tensor's type, if there is one besides `settings`.
    description: Option<PathBuf>,
}

impl Quantisation {
    /// Returns the names of the quantisers' files, for sources such as the hub whose files cannot
    /// be listed.
    pub(crate) fn side_files() -> impl Iterator<Item = String> {
        let schemes = [
            "",
            "_w8a8",
            "_w8a8_dynamic",
            "_w8a8s",
            "_w8a8sc",
            "_w8a16",
            "_w4a16",
            "_w4a8_dynamic",
        ];
        let descriptions = schemes.into_iter().map(|scheme| format!("{DESCRIPTION}{scheme}.json"));
        descriptions.chain(SETTINGS.map(String::from))
    }

    /// Detects quantisation in `config`, which was read from `path`, and in the files beside it.
    /// Prefers a declaration that names its scheme.
    pub(super) fn find(config: &Config, path: &Path) -> Result<Option<Self>, String> {
        let file = path.file_name().unwrap_or_default().display().to_string();
        let (mut marks, beside) = (Vec::new(), side_files_beside(path));
        let named = config.word("quantize").map(|it| format!("{DESCRIPTION}_{}.json", it.trim()));
        let is_named = |file: &str| named.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(file));
        let descriptions = beside.iter().filter(|it| it.starts_with(DESCRIPTION));
        let description = descriptions.min_by_key(|it| !is_named(it));
        let found = |settings: &Value, key, file: String| {
            let description = description.filter(|&it| *it != file);
            Some(Self {
                scheme: mark(settings)?,
                key,
                file,
                settings: Config::of_json(settings),
                details: Config::of_json(config.get("quantization_config").unwrap_or(&Value::Null)),
                description: description.map(|file| path.with_file_name(file)),
            })
        };
        for key in KEYS {
            let nested = config.get("text_config").and_then(|text| text.get(key));
            for (prefix, value) in [("", config.get(key)), ("text_config.", nested)] {
                let (key, file) = (Some(format!("{prefix}{key}")), file.clone());
                marks.extend(value.and_then(|value| found(value, key, file)));
            }
        }
        let read = |file: &String| {
            let settings = Config::read(&path.with_file_name(file))?.into_json();
            Ok::<_, String>(found(
                settings.get("quantization").unwrap_or(&settings),
                None,
                file.clone(),
            ))
        };
        // ModelSlim leaves the `quantization_config` of the model that it started from, such as DeepSeek's fp8.
        if let Some(file) = description.filter(|_| !config.get("quantize").is_some_and(is_set)) {
            marks.splice(..0, read(file)?);
        }
        for file in beside.iter().filter(|it| !it.starts_with(DESCRIPTION)) {
            if marks.iter().any(|it| it.scheme.is_some()) {
                break;
            }
            marks.extend(read(file)?);
        }
        Ok(marks.into_iter().min_by_key(|it| it.scheme.is_none()))
    }
}

impl fmt::Display for Quantisation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = self.scheme.as_deref().unwrap_or("an unnamed scheme");
        match &self.key {
            Some(key) => write!(f, "{scheme} ({key} in {})", self.file),
            None => write!(f, "{scheme} ({})", self.file),
        }
    }
}

fn side_files_beside(config: &Path) -> Vec<String> {
    let entries = config.with_file_name(".").read_dir().into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
    names.retain(|name| {
        let is_description = name.starts_with(DESCRIPTION) && name.ends_with(".json");
        (is_description || SETTINGS.contains(&&**name)) && !config.ends_with(name)
    });
    names.sort();
    names
}

/// Returns `None` if these settings quantise nothing, and otherwise the scheme, if they name one.
fn mark(settings: &Value) -> Option<Option<String>> {
    let Some(keys) = settings.as_object() else {
        return is_set(settings).then(|| settings.as_str().map(String::from));
    };
    let mut set = Vec::from_iter(keys.iter().filter(|(_, value)| is_set(value)));
    // ModelSlim maps each tensor's name to its type, and stores its own version among those keys.
    let is_type = |key: &str| key.contains('.') || key.ends_with("_type") || key.ends_with("_algo");
    let lists_types = keys.iter().any(|(key, value)| {
        (key.contains('.') && value.is_string()) || key == "model_quant_type" || key == "quant_algo"
    });
    if lists_types {
        set.retain(|(key, _)| is_type(key) || *key == "quant_method");
    }
    let word = |wanted: &dyn Fn(&str) -> bool| {
        set.iter().filter(|(key, _)| wanted(key)).find_map(|(_, value)| value.as_str())
    };
    let implied = set.iter().find_map(|(key, _)| match key.as_str() {
        "load_in_4bit" | "load_in_8bit" => Some("bitsandbytes"),
        "damp_percent" => Some("gptq"),
        "q_group_size" => Some("awq"),
        _ => None,
    });
    let scheme = word(&|key| key == "quant_method")
        .or(word(&|key| ["model_quant_type", "quant_algo"].contains(&key)))
        .or(implied)
        .or(word(&is_type));
    (!set.is_empty()).then(|| scheme.map(String::from))
}

/// Whether a setting is switched on. MindIE and ModelSlim write `float` for "not quantised".
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(word) => !["", "float", "none"].contains(&&*word.trim().to_lowercase()),
        Value::Array(items) => !items.is_empty(),
        Value::Object(keys) => keys.values().any(is_set),
    }
}
