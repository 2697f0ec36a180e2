//! A model, as far as its `config.json` describes it.

use std::path::{Path, PathBuf};

use catlass_gen::model::{Architecture, Attention, Config};
use catlass_runtime::DType;

use crate::network::rotary_width;
use crate::source::Source;
use crate::{Error, Result, Tokenizer};

/// A language model. Opening one reads only its `config.json`.
#[derive(Debug)]
pub struct Model {
    pub(crate) source: Source,
    pub(crate) config_path: PathBuf,
    pub(crate) config: Config,
    pub(crate) architecture: Architecture,
    pub(crate) epsilon: f32,
    pub(crate) ties_embeddings: bool,
    /// The most tokens that it can be given, and the key that says so.
    context: (usize, &'static str),
}

impl Model {
    /// From a folder, the path of a configuration in one, or a name on the Hugging Face hub. The hub's
    /// files are downloaded as they are needed, with a progress bar if stderr is a terminal.
    pub fn open(name: impl AsRef<Path>) -> Result<Self> {
        let (source, path) = Source::find(name.as_ref())?;
        let config = Config::read(&path).map_err(Error::Invalid)?;
        Self::describe(source, &path, config).map_err(Error::in_file(&path))
    }

    fn describe(source: Source, path: &Path, config: Config) -> Result<Self, String> {
        let architecture @ Architecture { family, heads, .. } = Architecture::of(&config)?;
        if let Some(other) = config.word("hidden_act").filter(|it| !["silu", "swish"].contains(it))
        {
            return Err(format!("`hidden_act` is {other:?}, and only \"silu\" is built"));
        }
        if let Attention::Grouped { kv_heads, .. } = architecture.attention
            && !heads.is_multiple_of(kv_heads)
        {
            return Err(format!("its {heads} heads do not divide among {kv_heads} of keys"));
        }
        let turning = rotary_width(&architecture);
        if turning % 2 == 1 {
            return Err(format!("its heads have {turning} elements, which cannot turn in pairs"));
        }
        // Up to its width, a sliding window hides nothing.
        let full_blocks = config.optional("max_window_layers")?.unwrap_or(0);
        let slides = family.starts_with("mi")
            || config.flag("use_sliding_window", false)? && full_blocks < architecture.blocks.len();
        let mut context = (1 << 24, "the limit");
        for key in ["max_position_embeddings"].into_iter().chain(slides.then_some("sliding_window"))
        {
            context = context.min((config.optional(key)?.unwrap_or(usize::MAX), key));
        }
        Ok(Self {
            epsilon: config.number("rms_norm_eps")?.unwrap_or(1e-6) as f32,
            ties_embeddings: config.flag("tie_word_embeddings", false)?,
            config_path: path.to_owned(),
            source,
            config,
            architecture,
            context,
        })
    }

    /// The type that its weights are published in.
    pub fn dtype(&self) -> Result<DType> {
        self.config.dtype().map_err(Error::in_file(&self.config_path))
    }

    /// Whether its configuration asks for quantised weights, which no run applies.
    pub fn is_quantised(&self) -> bool {
        self.config.get("quantization_config").is_some()
    }

    /// The tokens that end a text, by its configuration and any `generation_config.json`.
    pub fn end_tokens(&self) -> Result<Vec<u32>> {
        let of = |config: &Config, path: &Path| {
            config.tokens("eos_token_id").map_err(Error::in_file(path))
        };
        let mut ends = of(&self.config, &self.config_path)?;
        if let Some(path) = self.source.first_of(&["generation_config.json"])? {
            ends.extend(of(&Config::read(&path).map_err(Error::Invalid)?, &path)?);
        }
        Ok(ends)
    }

    /// Reads its `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        Tokenizer::read(self.source.needed("tokenizer.json")?)
    }

    /// The tokens that pass through the network when a prompt is continued by `more`, if they fit its
    /// context. The last one is only given out.
    pub fn positions(&self, prompt: usize, more: usize) -> Result<usize> {
        let ((most, key), needed) = (self.context, prompt.saturating_add(more.saturating_sub(1)));
        let context = format!("the model's context of {most} (`{key}`)");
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
