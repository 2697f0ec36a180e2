//! Reads a language model's dimensions from its Hugging Face `config.json`. The tuner and the model
//! runner both use this crate, so the runner executes exactly the layers that were tuned.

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

/// The most transformer blocks accepted: several times more than any real model has.
const MAX_BLOCKS: usize = 1024;

/// The dimensions of a decoder-only transformer.
#[derive(Clone, Debug)]
pub struct Architecture {
    /// The model's `model_type`.
    pub family: &'static str,
    /// The hidden size.
    pub hidden: usize,
    /// The number of tokens in the vocabulary.
    pub vocabulary: usize,
    /// The number of query heads.
    pub heads: usize,
    /// The kind of attention, with its sizes.
    pub attention: Attention,
    /// Whether the Q, K and V projections have biases, and whether the output projection has one.
    pub attention_biases: [bool; 2],
    /// Whether the MLP's projections have biases.
    pub has_mlp_bias: bool,
    /// The MLP of each transformer block.
    pub blocks: Vec<Mlp>,
    /// The sliding attention window, if any block uses one.
    pub window: Option<Window>,
}

/// The kind of attention that a model uses.
#[derive(Clone, Copy, Debug)]
pub enum Attention {
    /// Multi-head or grouped-query attention.
    Grouped {
        /// The number of key and value heads.
        kv_heads: usize,
        /// The width of one head.
        width: usize,
        /// Whether each query and key head is RMS-normalised.
        has_norms: bool,
    },
    /// Multi-head latent attention, in which queries, keys and values pass through low-rank
    /// projections.
    Latent(Latent),
}

/// The sizes of multi-head latent attention, as in DeepSeek's models.
#[derive(Clone, Copy, Debug)]
pub struct Latent {
    /// The rank of the query projection, or `None` if it is not low-rank.
    pub q_rank: Option<usize>,
    /// The rank of the joint key and value projection.
    pub kv_rank: usize,
    /// The width of the part of a query or key head that is not rotated.
    pub plain: usize,
    /// The width of the part of a query or key head that RoPE rotates.
    pub rotary: usize,
    /// The width of a value head.
    pub value: usize,
}

/// The feed-forward part of a transformer block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mlp {
    /// A single gated MLP.
    Dense {
        /// The intermediate width.
        width: usize,
    },
    /// A mixture of experts.
    Sparse(Experts),
}

/// The sizes of a mixture-of-experts layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Experts {
    /// The number of routed experts.
    pub count: usize,
    /// The number of experts that each token is routed to.
    pub per_token: usize,
    /// The intermediate width of one routed expert.
    pub width: usize,
    /// The combined intermediate width of the shared experts, which process every token; 0 if there
    /// are none.
    pub shared_width: usize,
    /// Whether a token's routing weights are normalised to sum to 1.
    pub normalises: bool,
}

impl Architecture {
    /// Reads the dimensions from a configuration, using the family's defaults for omitted keys.
    pub fn of(config: &Config) -> Result<Self, String> {
        let family = Family::of(config)?;
        if config.section("per_layer_config")?.is_some_and(|it| it.entries().next().is_some()) {
            return Err(
                "it has a `per_layer_config`, but blocks of differing sizes are not supported"
                    .into(),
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
    // Ignore the family's default if the query heads do not divide by it.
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
        return Err(format!("`num_hidden_layers` is {count}, but the limit is {MAX_BLOCKS}"));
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

/// Returns the experts of a block, or `None` if the block is dense.
fn experts(config: &Config, mixture: Mixture, block: usize) -> Result<Option<Experts>, String> {
    let Mixture { count_keys, count, per_token, width, shared, normalises, placement } = mixture;
    let key = count_keys.iter().find(|key| config.get(key).is_some()).or(count_keys.last());
    let count = config.optional_or(key.expect("a mixture has a key"), count)?.unwrap_or(0);
    if count == 0 || !has_experts(config, placement, block)? {
        return Ok(None);
    }
    let per_token = config.size_or("num_experts_per_tok", per_token)?;
    if per_token > count {
        return Err(format!(
            "`num_experts_per_tok` is {per_token}, but there are only {count} experts"
        ));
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
