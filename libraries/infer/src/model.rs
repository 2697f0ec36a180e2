//! A model, as far as its `config.json` describes it.

use std::path::{Path, PathBuf};

use catlass_models::{Activation, Architecture, Attention, Config, Product, Quantisation, Source};
use catlass_runtime::DType;

use crate::checkpoint::Checkpoint;
use crate::rotary::Rotary;
use crate::{Error, Result, Setup, Tokenizer};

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
        model.source.fetch_side_files()?;
        model.quantisation = model.config.quantisation().map_err(Error::Invalid)?;
        Ok(model)
    }

    fn describe(source: Source, path: &Path, whole: Config) -> Result<Self, String> {
        let architecture @ Architecture { family, heads, rotary: turning, .. } =
            Architecture::of(&whole)?;
        let config = whole.text()?;
        if let Activation::Other(key, other) = &architecture.activation {
            return Err(format!(
                "`{key}` is {other}, but only \"silu\" and \"gelu_pytorch_tanh\" are supported"
            ));
        } else if config.flag("use_bidirectional_attention", false)? {
            return Err(
                "`use_bidirectional_attention` is true, but only causal attention is supported"
                    .into(),
            );
        } else if config.get("is_causal").is_some() && !config.flag("is_causal", true)? {
            return Err("`is_causal` is false, but only causal attention is supported".into());
        }
        if let Attention::Grouped { kv_heads, .. } = architecture.attention
            && !heads.is_multiple_of(kv_heads)
        {
            return Err(format!("its {heads} heads do not divide among {kv_heads} KV heads"));
        }
        if turning % 2 == 1 {
            return Err(format!(
                "RoPE rotates {turning} elements of each head, but it needs an even number"
            ));
        }
        let rotary = Rotary::of(&config, family, turning);
        let reach = rotary.as_ref().ok().and_then(Rotary::reach);
        let context = match (config.optional("max_position_embeddings")?, reach) {
            (Some(given), Some(reach)) if reach > given => (reach, "its rotary scaling"),
            (Some(given), _) => (given, "`max_position_embeddings`"),
            (None, _) => LONGEST,
        };
        let epsilon = config.number("rms_norm_eps")?.unwrap_or(family.epsilon);
        Ok(Self {
            epsilon: epsilon as f32,
            config_path: path.to_owned(),
            source,
            config: whole,
            architecture,
            rotary,
            quantisation: None,
            context: if context.0 > LONGEST.0 { LONGEST } else { context },
        })
    }

    /// Returns the element type named in the configuration, or `f16` if none is named.
    pub fn dtype(&self) -> Result<DType> {
        self.config.dtype().map_err(Error::in_file(&self.config_path))
    }

    /// Returns the number of learned values in the language model.
    pub fn parameters(&self) -> u128 {
        self.architecture.parameters()
    }

    /// Returns what the layers' kernels compute. `catlass_gen::load_standard` makes kernels for those, which a
    /// quantised model needs unless your own recipes serve it.
    pub fn products(&self, setup: &Setup) -> Result<Vec<Product>> {
        let (architecture, dtype) = self.deployed(setup)?;
        Ok(architecture.products(dtype, setup.shard(0)))
    }

    /// The model with its quantisation, unless the setup has a type of its own; and its wide type.
    pub(crate) fn deployed(&self, setup: &Setup) -> Result<(Architecture, DType)> {
        let dtype = setup.dtype.map_or_else(|| self.dtype(), Ok)?;
        if !matches!(dtype, DType::F32 | DType::F16 | DType::Bf16) {
            return Err(Error::Invalid(format!("a model runs in f32, f16 or bf16, not {dtype}")));
        }
        let shard = setup.shard(0);
        shard
            .check_heads(&self.architecture)
            .and(shard.check_experts(&self.architecture))
            .map_err(Error::Invalid)?;
        let architecture = match self.quantisation.as_ref().filter(|_| setup.dtype.is_none()) {
            None => Ok(self.architecture.clone()),
            Some(quantisation) => self.architecture.quantised(quantisation, &setup.soc),
        };
        Ok((architecture.map_err(Error::in_file(&self.config_path))?, dtype))
    }

    /// Fails if the model can only be estimated with this setup.
    pub fn check_runs(&self, setup: &Setup) -> Result<()> {
        let Architecture { family, is_text_part, .. } = self.architecture;
        let problem = match &self.quantisation {
            Some(it) if setup.dtype.is_none() => format!(
                "the model is quantised with {it}, so it can only be estimated; pass `--dtype` to run plain weights"
            ),
            _ if !family.runs => format!("{} can only be estimated", family.name),
            _ if is_text_part => "the text part of a larger model can only be estimated".to_owned(),
            _ if setup.shard(0).is_expert_parallel => {
                return Err(Error::Invalid("expert parallelism can only be estimated".into()));
            }
            _ => return Ok(()),
        };
        Err(Error::in_file(&self.config_path)(problem))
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
