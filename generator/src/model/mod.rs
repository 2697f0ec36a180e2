//! A language model's dimensions, from its Hugging Face `config.json`. The model runner shares this, so
//! that it runs the very layers that `tune` has tuned. It is not public API.

#![allow(missing_docs, reason = "it is hidden")]

mod config;
mod quantisation;

pub use config::Config;
pub use quantisation::Quantisation;

use catlass_runtime::text;
use serde_json::Value;

const FAMILIES: [&str; 9] = [
    "llama",
    "mistral",
    "mixtral",
    "qwen2",
    "qwen2_moe",
    "qwen3",
    "qwen3_moe",
    "deepseek_v2",
    "deepseek_v3",
];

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
        let family = family(config)?;
        let (hidden, heads) = (config.size("hidden_size")?, config.size("num_attention_heads")?);
        let has_bias = config.flag("attention_bias", false)?;
        let biases_qkv = family.starts_with("qwen2") && config.flag("qkv_bias", true)?;
        Ok(Self {
            family,
            hidden,
            heads,
            attention: attention(config, family, hidden / heads, heads)?,
            attention_biases: [has_bias || biases_qkv, has_bias],
            has_mlp_bias: config.flag("mlp_bias", false)?,
            blocks: blocks(config, family)?,
            vocabulary: config.size("vocab_size")?,
        })
    }
}

fn family(config: &Config) -> Result<&'static str, String> {
    let known = text::list(FAMILIES);
    let Some(given) = config.word("model_type") else {
        return Err(format!(
            "`model_type` is missing; it says which of these families a model is of: {known}"
        ));
    };
    FAMILIES.into_iter().find(|family| text::fold(family) == text::fold(given)).ok_or_else(|| {
        format!("the layers of the `model_type` {given:?} are not known, only those of {known}")
    })
}

fn attention(
    config: &Config,
    family: &str,
    width: usize,
    heads: usize,
) -> Result<Attention, String> {
    if family.starts_with("deepseek") {
        return Ok(Attention::Latent(Latent {
            q_rank: config.optional("q_lora_rank")?.filter(|&rank| rank > 0),
            kv_rank: config.size("kv_lora_rank")?,
            plain: config.size("qk_nope_head_dim")?,
            rotary: config.size("qk_rope_head_dim")?,
            value: config.size("v_head_dim")?,
        }));
    }
    let width = config.optional("head_dim")?.unwrap_or(width);
    let kv_heads = config.optional("num_key_value_heads")?.unwrap_or(heads);
    if width == 0 {
        return Err(format!("`head_dim` is 0, or `hidden_size` is less than its {heads} heads"));
    } else if kv_heads == 0 {
        return Err("`num_key_value_heads` cannot be 0".into());
    }
    Ok(Attention::Grouped { kv_heads, width, has_norms: family.starts_with("qwen3") })
}

fn blocks(config: &Config, family: &str) -> Result<Vec<Mlp>, String> {
    let count = config.size("num_hidden_layers")?;
    if count > MAX_BLOCKS {
        return Err(format!("`num_hidden_layers` is {count}, and may be {MAX_BLOCKS}"));
    }
    let every = |key| Ok::<_, String>(config.optional(key)?.unwrap_or(1).max(1));
    let is_sparse = |block: usize| match family {
        "mixtral" => Ok(true),
        "qwen2_moe" | "qwen3_moe" => {
            let dense = config.get("mlp_only_layers").and_then(Value::as_array);
            let is_dense = dense.is_some_and(|dense| dense.contains(&Value::from(block)));
            Ok(!is_dense && (block + 1).is_multiple_of(every("decoder_sparse_step")?))
        }
        "deepseek_v2" | "deepseek_v3" => {
            let first = config.optional("first_k_dense_replace")?.unwrap_or(0);
            Ok(block >= first && block.is_multiple_of(every("moe_layer_freq")?))
        }
        _ => Ok::<_, String>(false),
    };
    let mlp = |block| match is_sparse(block)? {
        true => experts(config, family).map(Mlp::Sparse),
        false => Ok(Mlp::Dense { width: config.size("intermediate_size")? }),
    };
    (0..count).map(mlp).collect()
}

fn experts(config: &Config, family: &str) -> Result<Experts, String> {
    let is_mixtral = family == "mixtral";
    let width =
        config.size(if is_mixtral { "intermediate_size" } else { "moe_intermediate_size" })?;
    let mut keys = ["n_routed_experts", "num_local_experts"].into_iter();
    let shared_width = match family {
        "qwen2_moe" => config.optional("shared_expert_intermediate_size")?,
        _ => config.optional("n_shared_experts")?.map(|count| count * width),
    };
    Ok(Experts {
        count: config.size(keys.find(|key| config.get(key).is_some()).unwrap_or("num_experts"))?,
        per_token: config.size("num_experts_per_tok")?,
        width,
        shared_width: shared_width.unwrap_or(0),
        normalises: is_mixtral || config.flag("norm_topk_prob", false)?,
    })
}
