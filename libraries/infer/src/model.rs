//! A model, as far as its `config.json` describes it.

use std::path::{Path, PathBuf};

use catlass_models::{Architecture, Attention, Config, Family, Quantisation};
use catlass_runtime::DType;

use crate::checkpoint::Checkpoint;
use crate::network::rotary_width;
use crate::rotary::Rotary;
use crate::source::Source;
use crate::{Error, Result, Tokenizer};

const LONGEST: (usize, &str) = (1 << 24, "the limit");

/// A language model. Opening it reads only `config.json` and any quantisation settings beside that
/// file, not the weights.
#[derive(Debug)]
pub struct Model {
    pub(crate) source: Source,
    pub(crate) config_path: PathBuf,
    pub(crate) config: Config,
    pub(crate) architecture: Architecture,
    pub(crate) epsilon: f32,
    pub(crate) ties_embeddings: bool,
    /// The rotary embedding, or why it is unsupported. Estimates do not need it, so the error is
    /// deferred.
    rotary: Result<Rotary, String>,
    quantisation: Option<Quantisation>,
    /// The maximum context length, and the setting that limits it.
    context: (usize, &'static str),
}

impl Model {
    /// Opens a model from a folder, the path of its configuration file, or a name on the Hugging
    /// Face hub. Hub files are downloaded on demand, with a progress bar if stderr is a terminal.
    pub fn open(name: impl AsRef<Path>) -> Result<Self> {
        let (source, path) = Source::find(name.as_ref())?;
        let config = Config::read(&path).map_err(Error::Invalid)?;
        let mut model = Self::describe(source, &path, config).map_err(Error::in_file(&path))?;
        for name in Quantisation::side_files() {
            model.source.optional(&name)?;
        }
        model.quantisation = model.config.quantisation().map_err(Error::Invalid)?;
        Ok(model)
    }

    fn describe(source: Source, path: &Path, config: Config) -> Result<Self, String> {
        let architecture @ Architecture { heads, .. } = Architecture::of(&config)?;
        if let Some(other) = config.get("hidden_act").filter(|&it| it != "silu" && it != "swish") {
            return Err(format!("`hidden_act` is {other}, but only \"silu\" is supported"));
        } else if config.get("is_causal").is_some() && !config.flag("is_causal", true)? {
            return Err("`is_causal` is false, but only causal attention is supported".into());
        }
        if let Attention::Grouped { kv_heads, .. } = architecture.attention
            && !heads.is_multiple_of(kv_heads)
        {
            return Err(format!("its {heads} heads do not divide among {kv_heads} KV heads"));
        }
        let turning = rotary_width(&architecture);
        if turning % 2 == 1 {
            return Err(format!(
                "its heads have {turning} elements, but RoPE needs an even number"
            ));
        }
        let rotary = Rotary::of(&config, turning);
        let reach = rotary.as_ref().ok().and_then(Rotary::reach);
        let context = match (config.optional("max_position_embeddings")?, reach) {
            (Some(given), Some(reach)) if reach > given => (reach, "its rotary scaling"),
            (Some(given), _) => (given, "`max_position_embeddings`"),
            (None, _) => LONGEST,
        };
        let epsilon = config.number("rms_norm_eps")?.unwrap_or(Family::of(&config)?.epsilon);
        Ok(Self {
            epsilon: epsilon as f32,
            ties_embeddings: config.flag("tie_word_embeddings", false)?,
            config_path: path.to_owned(),
            source,
            config,
            architecture,
            rotary,
            quantisation: None,
            context: if context.0 > LONGEST.0 { LONGEST } else { context },
        })
    }

    /// Returns the element type named in the configuration, or `f16` if none is named.
    ///
    /// Fails for a quantised model. To use its unquantised version, choose a type with
    /// [`Setup::dtype`](crate::Setup::dtype).
    pub fn dtype(&self) -> Result<DType> {
        let dtype = match &self.quantisation {
            None => self.config.dtype(),
            Some(it) => Err(format!(
                "the model is quantised with {it}, which is not supported; pass `--dtype` to use the unquantised model instead"
            )),
        };
        dtype.map_err(Error::in_file(&self.config_path))
    }

    /// Like [`dtype`](Self::dtype), but falls back to the type of the stored weights if the
    /// configuration names none.
    pub fn stored_dtype(&self) -> Result<DType> {
        let named = self.dtype()?;
        match self.config.named_dtype() {
            Ok(None) => Ok(Checkpoint::open(self)?.dtype().unwrap_or(named)),
            _ => Ok(named),
        }
    }

    /// Returns whether the model's files mark it as quantised.
    pub fn is_quantised(&self) -> bool {
        self.quantisation.is_some()
    }

    /// Returns the quantisation scheme and where it is declared, such as
    /// `awq (quantization_config in config.json)`.
    pub fn quantisation(&self) -> Option<String> {
        self.quantisation.as_ref().map(Quantisation::to_string)
    }

    pub(crate) fn rotary(&self) -> Result<Rotary> {
        self.rotary.as_ref().copied().map_err(Error::in_file(&self.config_path))
    }

    /// Returns the end-of-sequence token ids, from `generation_config.json` or else `config.json`.
    pub fn end_tokens(&self) -> Result<Vec<u32>> {
        let of = |config: &Config, path: &Path| {
            config.tokens("eos_token_id").map_err(Error::in_file(path))
        };
        let ends = match self.source.optional("generation_config.json")? {
            Some(path) => of(&Config::read(&path).map_err(Error::Invalid)?, &path)?,
            None => Vec::new(),
        };
        if ends.is_empty() { of(&self.config, &self.config_path) } else { Ok(ends) }
    }

    /// Reads the model's `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        Tokenizer::read(self.source.needed("tokenizer.json")?)
    }

    /// Returns the number of positions needed to generate `more` tokens after a prompt of `prompt`
    /// tokens. The last generated token is never fed back, so it needs no position. Fails if the
    /// prompt is empty or the total exceeds the model's context.
    pub fn positions(&self, prompt: usize, more: usize) -> Result<usize> {
        let ((most, cause), needed) = (self.context, prompt.saturating_add(more.saturating_sub(1)));
        let context = format!("the model's context of {most} ({cause})");
        Err(Error::Invalid(match prompt {
            0 => "the prompt has no tokens".into(),
            _ if prompt > most => {
                format!("the prompt has {prompt} tokens, which is past {context}")
            }
            _ if needed > most => format!(
                "{more} tokens after the prompt's {prompt} go past {context}; {} fit",
                most - prompt + 1
            ),
            _ => return Ok(needed),
        }))
    }
}
