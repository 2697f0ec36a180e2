//! A language model's dimensions, from its Hugging Face `config.json`. The model runner shares this, so
//! that it runs the very layers that `tune` has tuned. It is not public API.

#![allow(missing_docs, reason = "it is hidden")]

mod config;
mod family;
pub mod host_memory;
mod quantisation;
pub mod safetensors_header;
mod window;

pub use config::Config;
pub use family::Family;
pub use quantisation::Quantisation;
pub use window::Window;

use serde_json::Value;

use self::family::{Heads, Mixture, Placement, Shared};

/// Several times any model's.
const MAX_BLOCKS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Architecture {
    /// Its `model_type`.
    pub family: &'static str,
    pub hidden: usize,
    pub vocabulary: usize,
    pub heads: usize,
    pub attention: Attention,
    /// Of the projections into attention, and of the one out of it.
    pub attention_biases: [bool; 2],
    pub has_mlp_bias: bool,
    /// What follows attention, for each block.
    pub blocks: Vec<Mlp>,
    pub window: Option<Window>,
}

#[derive(Clone, Copy, Debug)]
pub enum Attention {
    Grouped {
        kv_heads: usize,
        width: usize,
        /// Each head of q and k is normalised.
        has_norms: bool,
    },
    /// Queries, keys and values each pass through a narrow vector.
    Latent(Latent),
}

#[derive(Clone, Copy, Debug)]
pub struct Latent {
    pub q_rank: Option<usize>,
    pub kv_rank: usize,
    /// The widths of the two parts of a head of q or k, and of a head of v.
    pub plain: usize,
    pub rotary: usize,
    pub value: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mlp {
    Dense { width: usize },
    Sparse(Experts),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Experts {
    pub count: usize,
    pub per_token: usize,
    pub width: usize,
    /// Of those that every token goes through, side by side; 0 for none.
    pub shared_width: usize,
    pub normalises: bool,
}

impl Architecture {
    pub fn of(config: &Config) -> Result<Self, String> {
        let family = Family::of(config)?;
        if config.section("per_layer_config")?.is_some_and(|it| it.entries().next().is_some()) {
            return Err(
                "it has a `per_layer_config`, and blocks of differing sizes are not built".into()
            );
        }
        let (hidden, heads) = (config.size("hidden_size")?, config.size("num_attention_heads")?);
        let [into, out_of, mlp] = family.biases.map(|bias| bias.is_on(config));
        let blocks = blocks(config, family.mixture)?;
        Ok(Self {
            family: family.name,
            hidden,
            heads,
            attention: attention(config, family.heads, hidden, heads)?,
            attention_biases: [into?, out_of?],
            has_mlp_bias: mlp?,
            window: Window::of(config, family.sliding, blocks.len())?,
            blocks,
            vocabulary: config.size("vocab_size")?,
        })
    }
}

fn attention(
    config: &Config,
    kind: Heads,
    hidden: usize,
    heads: usize,
) -> Result<Attention, String> {
    let Heads::Grouped { kv_heads, width, has_norms } = kind else {
        return Ok(Attention::Latent(Latent {
            q_rank: config.optional_or("q_lora_rank", 1536)?.filter(|&rank| rank > 0),
            kv_rank: config.size_or("kv_lora_rank", 512)?,
            plain: config.size_or("qk_nope_head_dim", 128)?,
            rotary: config.size_or("qk_rope_head_dim", 64)?,
            value: config.size_or("v_head_dim", 128)?,
        }));
    };
    let width = config.optional_or("head_dim", width)?.unwrap_or(hidden / heads);
    // A family's number cannot be meant where the heads do not divide among it.
    let kv_heads = kv_heads.filter(|&count| heads.is_multiple_of(count));
    let kv_heads = config.optional_or("num_key_value_heads", kv_heads)?.unwrap_or(heads);
    if width == 0 {
        return Err(format!("`head_dim` is 0, or `hidden_size` is less than its {heads} heads"));
    } else if kv_heads == 0 {
        return Err("`num_key_value_heads` cannot be 0".into());
    }
    Ok(Attention::Grouped { kv_heads, width, has_norms })
}

fn blocks(config: &Config, mixture: Option<Mixture>) -> Result<Vec<Mlp>, String> {
    let count = config.size("num_hidden_layers")?;
    if count > MAX_BLOCKS {
        return Err(format!("`num_hidden_layers` is {count}, and may be {MAX_BLOCKS}"));
    }
    let mlp = |block| {
        let experts = mixture.map(|mixture| experts(config, mixture, block)).transpose()?;
        match experts.flatten() {
            Some(experts) => Ok(Mlp::Sparse(experts)),
            None => Ok(Mlp::Dense { width: config.size("intermediate_size")? }),
        }
    };
    (0..count).map(mlp).collect()
}

fn has_experts(config: &Config, placement: Placement, block: usize) -> Result<bool, String> {
    let every = |key| Ok::<_, String>(config.optional(key)?.unwrap_or(1).max(1));
    Ok(match placement {
        Placement::All => true,
        Placement::Stepped => {
            let dense = config.list("mlp_only_layers")?.unwrap_or_default();
            !dense.contains(&Value::from(block))
                && (block + 1).is_multiple_of(every("decoder_sparse_step")?)
        }
        // Only the code that DeepSeek publishes with its models reads `moe_layer_freq`.
        Placement::From(first) => {
            block >= config.optional_or("first_k_dense_replace", first)?.unwrap_or(0)
                && block.is_multiple_of(every("moe_layer_freq")?)
        }
    })
}

/// Those of a block, unless it is dense.
fn experts(config: &Config, mixture: Mixture, block: usize) -> Result<Option<Experts>, String> {
    let Mixture { count_keys, count, per_token, width, shared, normalises, placement } = mixture;
    let key = count_keys.iter().find(|key| config.get(key).is_some()).or(count_keys.last());
    let count = config.optional_or(key.expect("a mixture has a key"), count)?.unwrap_or(0);
    if count == 0 || !has_experts(config, placement, block)? {
        return Ok(None);
    }
    let per_token = config.size_or("num_experts_per_tok", per_token)?;
    if per_token > count {
        return Err(format!("`num_experts_per_tok` is {per_token}, and there are {count} experts"));
    }
    let width = match width {
        Some(width) => config.size_or("moe_intermediate_size", width)?,
        None => config.size("intermediate_size")?,
    };
    let shared_width = match shared {
        Shared::None => None,
        Shared::Width(default) => config.optional_or("shared_expert_intermediate_size", default)?,
        Shared::Count(default) => {
            config.optional_or("n_shared_experts", default)?.map(|count| count * width)
        }
    };
    Ok(Some(Experts {
        count,
        per_token,
        width,
        shared_width: shared_width.unwrap_or(0),
        normalises: normalises.is_on(config)?,
    }))
}
