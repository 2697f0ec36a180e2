//! The matrix products of a language model, from its Hugging Face `config.json`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use catlass_runtime::{DType, Step, text};
use serde_json::{Map, Value};

const FAMILIES: [&str; 7] =
    ["llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "deepseek_v2", "deepseek_v3"];

/// Far above any model's, and small enough that products of two do not overflow.
const MAX_SIZE: u64 = 1 << 24;

/// How a framework runs a model.
#[derive(clap::Args)]
pub(super) struct Layout {
    /// Merge the model's q, k and v into one product, and likewise gate and up
    #[arg(long, requires = "model")]
    fused: bool,

    /// Also give its gate a `silu` step, and the layers that end a block a `residual`
    #[arg(long, requires = "model")]
    epilogues: bool,

    /// Shard its layers among this many devices, by tensor parallelism
    #[arg(long, value_name = "N", default_value_t = 1, requires = "model", value_parser = clap::value_parser!(u16).range(1..))]
    devices: u16,
}

/// Y = X · Wᵀ, with W as n × k.
pub(super) struct Layer {
    pub name: String,
    pub n: usize,
    pub k: usize,
    /// How many the model has.
    pub count: usize,
    pub steps: Vec<Step>,
    /// The number of experts, and of those that each token goes to.
    pub experts: Option<(usize, usize)>,
}

pub(super) struct Config(Map<String, Value>);

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("config.json") } else { path.to_owned() };
        let text = text::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let keys = serde_json::from_str(&text);
        keys.map(Self).with_context(|| format!("{} is not a model's config.json", path.display()))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    fn optional(&self, key: &str) -> Result<Option<usize>> {
        let size = |value: &Value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            let number = number
                .filter(|number| number.fract() == 0.0 && (0.0..=MAX_SIZE as f64).contains(number));
            number
                .map(|number| number as usize)
                .ok_or_else(|| anyhow!("`{key}` is {value}, not a whole number up to {MAX_SIZE}"))
        };
        self.get(key).map(size).transpose()
    }

    fn size(&self, key: &str) -> Result<usize> {
        self.optional(key)?
            .filter(|&size| size > 0)
            .ok_or_else(|| anyhow!("`{key}` is missing or 0"))
    }

    fn has(&self, flag: &str) -> bool {
        self.get(flag) == Some(&Value::Bool(true))
    }

    fn family(&self) -> Result<&'static str> {
        let known = || text::list(FAMILIES);
        let Some(given) = self.get("model_type").and_then(Value::as_str) else {
            bail!(
                "`model_type` is missing; it says which of these families a model is of: {}",
                known()
            )
        };
        FAMILIES.into_iter().find(|family| text::fold(family) == text::fold(given)).ok_or_else(|| {
            anyhow!("the layers of the `model_type` {given:?} are not known, only those of {}; give its shapes with --shapes", known())
        })
    }

    /// The family and the width, which tell most models apart.
    pub fn name(&self) -> String {
        format!("{}_h{}", self.family().unwrap_or("model"), self.size("hidden_size").unwrap_or(0))
    }

    pub fn dtype(&self) -> Result<DType> {
        let given = self.get("dtype").or(self.get("torch_dtype")).and_then(Value::as_str);
        Ok(given.map_or(Ok(DType::F16), |name| name.trim_start_matches("torch.").parse())?)
    }

    pub fn note(&self) -> Option<String> {
        self.get("quantization_config").map(|_| {
            "the model's `quantization_config` is not applied; for quantised kernels, give a recipe and --shapes".to_owned()
        })
    }

    pub fn layers(&self, layout: &Layout) -> Result<Vec<Layer>> {
        let family = self.family()?;
        let (hidden, blocks) = (self.size("hidden_size")?, self.size("num_hidden_layers")?);
        let mut builder = Builder { config: self, layout, hidden, layers: Vec::new() };
        if family.starts_with("deepseek") {
            builder.latent_attention(blocks)?;
        } else {
            builder.attention(blocks, family == "qwen2")?;
        }

        let (experts, sparse) = match family {
            "qwen3_moe" => {
                let step = self.optional("decoder_sparse_step")?.unwrap_or(1).max(1);
                let dense = self
                    .get("mlp_only_layers")
                    .and_then(Value::as_array)
                    .cloned()
                    .unwrap_or_default();
                let is_sparse = |block: &usize| {
                    (block + 1).is_multiple_of(step) && !dense.contains(&Value::from(*block))
                };
                let key = if self.get("num_local_experts").is_some() {
                    "num_local_experts"
                } else {
                    "num_experts"
                };
                (self.size(key)?, (0..blocks).filter(is_sparse).count())
            }
            "deepseek_v2" | "deepseek_v3" => {
                let first = self.optional("first_k_dense_replace")?.unwrap_or(0);
                let step = self.optional("moe_layer_freq")?.unwrap_or(1).max(1);
                (
                    self.size("n_routed_experts")?,
                    (first..blocks).filter(|block| block.is_multiple_of(step)).count(),
                )
            }
            _ => (0, 0),
        };
        if sparse < blocks {
            builder.mlp(
                if sparse > 0 { "dense_" } else { "" },
                self.size("intermediate_size")?,
                blocks - sparse,
                None,
            );
        }
        if sparse > 0 {
            let (width, shared) =
                (self.size("moe_intermediate_size")?, self.optional("n_shared_experts")?);
            builder.add("moe_router", [experts, hidden], sparse, false);
            if let Some(shared) = shared.filter(|&count| count > 0) {
                builder.mlp("shared_expert_", shared * width, sparse, None);
            }
            builder.mlp(
                "expert_",
                width,
                sparse,
                Some((experts, self.size("num_experts_per_tok")?)),
            );
        }
        builder.add("lm_head", [builder.share(self.size("vocab_size")?), hidden], 1, false);
        Ok(builder.layers)
    }
}

struct Builder<'a> {
    config: &'a Config,
    layout: &'a Layout,
    hidden: usize,
    layers: Vec<Layer>,
}

impl Builder<'_> {
    /// The largest part that a device gets.
    fn share(&self, size: usize) -> usize {
        size.div_ceil(self.layout.devices.into())
    }

    fn heads(&self) -> Result<usize> {
        let (heads, devices) = (self.config.size("num_attention_heads")?, self.layout.devices);
        ensure!(
            heads.is_multiple_of(devices.into()),
            "its {heads} attention heads do not divide among {devices} devices"
        );
        Ok(self.share(heads))
    }

    fn add(&mut self, name: &str, [n, k]: [usize; 2], count: usize, has_bias: bool) -> &mut Layer {
        let steps = Vec::from_iter(has_bias.then_some(Step::Bias));
        self.layers.push_mut(Layer { name: name.to_owned(), n, k, count, steps, experts: None })
    }

    /// With several devices, their parts are added up before the residual can be.
    fn end_block(&mut self, name: &str, k: usize, count: usize, has_bias: bool) {
        let adds = self.layout.epilogues && self.layout.devices == 1;
        self.add(name, [self.hidden, k], count, has_bias)
            .steps
            .extend(adds.then_some(Step::Residual));
    }

    fn attention(&mut self, count: usize, biases_qkv: bool) -> Result<()> {
        let (config, all_heads) = (self.config, self.config.size("num_attention_heads")?);
        let width = config.optional("head_dim")?.unwrap_or(self.hidden / all_heads);
        let kv_heads = config.optional("num_key_value_heads")?.unwrap_or(all_heads);
        ensure!(width > 0 && kv_heads > 0, "`head_dim` and `num_key_value_heads` cannot be 0");
        let (q, kv) = (self.heads()? * width, self.share(kv_heads) * width);
        let projections: &[_] = match self.layout.fused {
            true => &[("qkv_fused", q + 2 * kv)],
            false => &[("q_proj", q), ("k_proj", kv), ("v_proj", kv)],
        };
        for &(name, n) in projections {
            self.add(name, [n, self.hidden], count, biases_qkv || config.has("attention_bias"));
        }
        self.end_block("o_proj", q, count, config.has("attention_bias"));
        Ok(())
    }

    /// Queries, keys and values each pass through a narrow vector, which every device computes whole.
    fn latent_attention(&mut self, count: usize) -> Result<()> {
        let (config, heads, has_bias) =
            (self.config, self.heads()?, self.config.has("attention_bias"));
        let (plain, rotary) = (config.size("qk_nope_head_dim")?, config.size("qk_rope_head_dim")?);
        let (value, rank) = (config.size("v_head_dim")?, config.size("kv_lora_rank")?);
        match config.optional("q_lora_rank")?.filter(|&rank| rank > 0) {
            Some(q_rank) => {
                self.add("q_a_proj", [q_rank, self.hidden], count, has_bias);
                self.add("q_b_proj", [heads * (plain + rotary), q_rank], count, false)
            }
            None => self.add("q_proj", [heads * (plain + rotary), self.hidden], count, false),
        };
        self.add("kv_a_proj_with_mqa", [rank + rotary, self.hidden], count, has_bias);
        self.add("kv_b_proj", [heads * (plain + value), rank], count, false);
        self.end_block("o_proj", heads * value, count, has_bias);
        Ok(())
    }

    fn mlp(&mut self, prefix: &str, width: usize, count: usize, experts: Option<(usize, usize)>) {
        let (first, width, has_bias) =
            (self.layers.len(), self.share(width), self.config.has("mlp_bias"));
        let name = |name: &str| format!("{prefix}{name}");
        if self.layout.fused {
            self.add(&name("gate_up_fused"), [2 * width, self.hidden], count, has_bias);
        } else {
            let activation = self.layout.epilogues.then_some(Step::Silu);
            self.add(&name("gate_proj"), [width, self.hidden], count, has_bias)
                .steps
                .extend(activation);
            self.add(&name("up_proj"), [width, self.hidden], count, has_bias);
        }
        // An expert's result is weighted and gathered first.
        if prefix.contains("expert") {
            self.add(&name("down_proj"), [self.hidden, width], count, has_bias);
        } else {
            self.end_block(&name("down_proj"), width, count, has_bias);
        }
        self.layers[first..].iter_mut().for_each(|layer| layer.experts = experts);
    }
}
