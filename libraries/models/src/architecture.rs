//! A decoder, as its parts and their sizes.

use super::family::Heads;
use super::{Config, Experts, Family, Feature, Format, Role, Span};

/// The most transformer blocks accepted: several times more than any real model has.
const MAX_BLOCKS: usize = 1024;

/// A decoder-only transformer.
#[derive(Clone, Debug)]
pub struct Architecture {
    /// What the model has in common with its kin.
    pub family: &'static Family,
    /// The hidden size.
    pub hidden: usize,
    /// The number of tokens in the vocabulary.
    pub vocabulary: usize,
    /// The number of query heads.
    pub heads: usize,
    /// The kind of attention, with its sizes.
    pub attention: Attention,
    /// The elements of a head that RoPE rotates.
    pub rotary: usize,
    /// The limits on attention's scores and on the logits; 0 for none.
    pub softcaps: [f32; 2],
    /// What the MLPs make of `gate` and `up`.
    pub activation: Activation,
    /// The transformer blocks.
    pub blocks: Vec<Block>,
    /// Whether the output head has the embedding's weights.
    pub ties_embeddings: bool,
    /// Whether this is the text part of a larger model.
    pub is_text_part: bool,
    /// What an estimate leaves out or stands in for, as sentences.
    pub caveats: Vec<String>,
    /// Whether there are biases on q, k and v, on the output projection, and in the MLPs.
    pub(crate) biases: [bool; 3],
    pub(crate) head_format: Option<Format>,
}

/// One transformer block.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The feed-forward part.
    pub mlp: Mlp,
    /// The keys that a query sees.
    pub span: Span,
    /// Whether RoPE applies.
    pub rotates: bool,
    /// The indexer that selects keys, unless the block has no need of one or shares an earlier block's.
    pub indexer: Option<Indexer>,
    /// The layers that are quantised.
    pub(crate) formats: Vec<(Role, Format)>,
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
        /// How queries and keys are normalised.
        norms: Norms,
    },
    /// Multi-head latent attention, in which queries, keys and values pass through low-rank
    /// projections.
    Latent(Latent),
}

/// The RMSNorm of queries and keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norms {
    /// There is none.
    None,
    /// Over each head.
    Head,
    /// Over each head, with no weights, in the blocks that rotate.
    Weightless,
    /// Over all heads together.
    Whole,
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

/// The small attention whose scores select the keys of sparse attention. Its heads share one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexer {
    /// The number of its heads.
    pub heads: usize,
    /// The width of a head.
    pub width: usize,
}

/// The function of a gated MLP.
#[derive(Clone, Debug, PartialEq)]
pub enum Activation {
    /// `silu(gate) * up`.
    Silu,
    /// `gelu_tanh(gate) * up`.
    GeluTanh,
    /// `gate * sigmoid(slope * gate) * (up + 1)`, where neither exceeds the limit.
    Clamped {
        /// The factor in the sigmoid.
        slope: f32,
        /// The bound on both inputs.
        limit: f32,
    },
    /// One that is not modelled: its key, and that key's value.
    Other(&'static str, String),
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

impl Architecture {
    /// Reads the unquantised model from a configuration, using the family's defaults for omitted keys.
    pub fn of(whole: &Config) -> Result<Self, String> {
        let (family, config) = (Family::of(whole)?, whole.text()?);
        let config = &config.with_defaults(family.sizes);
        if config.section("per_layer_config")?.is_some_and(|it| it.entries().next().is_some()) {
            return Err(
                "it has a `per_layer_config`, but blocks of differing sizes are not supported"
                    .into(),
            );
        }
        let (hidden, heads) = (config.size("hidden_size")?, config.size("num_attention_heads")?);
        let [into, out_of, mlp] = family.biases.map(|bias| bias.is_on(config));
        let blocks = blocks(config, family)?;
        let attention = attention(config, family.heads, hidden, heads)?;
        let [scores, logits] = ["attn_logit_softcapping", "final_logit_softcapping"].map(|key| {
            let cap = config.number(key)?.filter(|_| family.has(Feature::Softcaps));
            Ok::<_, String>(cap.unwrap_or(0.0) as f32)
        });
        let [outer, inner] = [whole, config].map(|it| it.given_flag("tie_word_embeddings"));
        let ties = outer?.max(inner?);

        let is_text_part = whole.has_text_part() || whole.get("vision_config").is_some();
        let caveats = [
            (is_text_part, "Only the text model is counted."),
            (
                family.has(Feature::Sinks),
                "Attention's sinks, one more term in each row's sum, take no time.",
            ),
            (
                matches!(family.heads, Heads::Sparse { .. }),
                "Sparse attention is timed as if its keys were adjacent, and picking them from the indexer's scores takes no time.",
            ),
        ];
        Ok(Self {
            family,
            hidden,
            heads,
            rotary: rotary(config, family, attention)?,
            attention,
            softcaps: [scores?, logits?],
            activation: activation(config, family)?,
            blocks,
            vocabulary: config.size("vocab_size")?,
            ties_embeddings: ties.unwrap_or(family.has(Feature::TiedByDefault)),
            is_text_part,
            caveats: caveats.iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect(),
            biases: [into?, out_of?, mlp?],
            head_format: None,
        })
    }

    /// The number of learned values, as `transformers` counts them. A router's correction bias is not among them.
    pub fn parameters(&self) -> u128 {
        let Self { family, hidden, heads, .. } = *self;
        let vectors = |block: &Block| {
            let in_attention = match self.attention {
                Attention::Grouped { norms: Norms::None | Norms::Weightless, .. } => 0,
                Attention::Grouped { norms: Norms::Head, width, .. } => 2 * width,
                Attention::Grouped { norms: Norms::Whole, kv_heads, width } => {
                    (heads + kv_heads) * width
                }
                Attention::Latent(it) => it.q_rank.unwrap_or(0) + it.kv_rank,
            };
            let norms = if family.has(Feature::OutputNorms) { 4 } else { 2 };
            let sinks = if family.has(Feature::Sinks) { heads } else { 0 };
            norms * hidden + in_attention + sinks + block.indexer.map_or(0, |it| 2 * it.width)
        };
        let linears = self.blocks.iter().flat_map(|block| self.linears(block));
        let embeddings = (2 - usize::from(self.ties_embeddings)) * self.vocabulary * hidden;
        let others = self.blocks.iter().map(vectors).chain([embeddings, hidden]);
        linears.map(|it| it.parameters()).chain(others.map(|count| count as u128)).sum()
    }
}

fn attention(
    config: &Config,
    kind: Heads,
    hidden: usize,
    heads: usize,
) -> Result<Attention, String> {
    let (kv_heads, width, (norms, has_norms)) = match kind {
        Heads::Grouped { kv_heads, width, norms } => (kv_heads, width, norms),
        Heads::Latent | Heads::Sparse { .. } => {
            let q_rank = config.optional_or("q_lora_rank", 1536)?.filter(|&rank| rank > 0);
            if q_rank.is_none() && matches!(kind, Heads::Sparse { .. }) {
                return Err("`q_lora_rank` is null or 0, but the indexer reads that vector".into());
            }
            return Ok(Attention::Latent(Latent {
                q_rank,
                kv_rank: config.size_or("kv_lora_rank", 512)?,
                plain: config.size_or("qk_nope_head_dim", 128)?,
                rotary: config.size_or("qk_rope_head_dim", 64)?,
                value: config.size_or("v_head_dim", 128)?,
            }));
        }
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
    let norms = if has_norms.is_on(config)? { norms } else { Norms::None };
    Ok(Attention::Grouped { kv_heads, width, norms })
}

fn rotary(config: &Config, family: &Family, attention: Attention) -> Result<usize, String> {
    const SHARE: &str = "partial_rotary_factor";
    let width = match attention {
        Attention::Latent(latent) => return Ok(latent.rotary),
        Attention::Grouped { width, .. } => width,
    };
    let nested = config.section("rope_parameters")?.unwrap_or_default().number(SHARE)?;
    let rotary = match nested.or(config.number(SHARE)?) {
        Some(share) => (width as f64 * share) as usize,
        None if family.has(Feature::HalfRotary) => width / 2,
        None if family.has(Feature::RotaryDim) => config.optional("rotary_dim")?.unwrap_or(width),
        None => width,
    };
    let misfit = || format!("RoPE cannot rotate {rotary} of a head's {width} elements");
    (1..=width).contains(&rotary).then_some(rotary).ok_or_else(misfit)
}

fn activation(config: &Config, family: &Family) -> Result<Activation, String> {
    if family.has(Feature::ClampedGates) {
        let [slope, limit] = [("swiglu_alpha", 1.702), ("swiglu_limit", 7.0)]
            .map(|(key, default)| config.number(key).map(|it| it.unwrap_or(default) as f32));
        return Ok(Activation::Clamped { slope: slope?, limit: limit? });
    }
    let (key, default) = family.activation;
    Ok(match config.get(key).map_or(Some(default), |it| it.as_str()) {
        Some("silu" | "swish") => Activation::Silu,
        Some("gelu_pytorch_tanh") => Activation::GeluTanh,
        _ => Activation::Other(key, config.get(key).map(ToString::to_string).unwrap_or_default()),
    })
}

fn blocks(config: &Config, family: &Family) -> Result<Vec<Block>, String> {
    let count = config.size("num_hidden_layers")?;
    if count > MAX_BLOCKS {
        return Err(format!("`num_hidden_layers` is {count}, but the limit is {MAX_BLOCKS}"));
    }
    let rotates = rotating(config, family, count)?;
    let spans = Span::of_blocks(config, family.spans, &rotates)?;
    let block = |index: usize| {
        let experts = family.mixture.map(|mixture| Experts::of(config, mixture, index, count));
        let mlp = match experts.transpose()?.flatten() {
            Some(experts) => Mlp::Sparse(experts),
            None => Mlp::Dense { width: config.size(family.dense_width)? },
        };
        let indexer = indexer(config, family.heads, index, count)?;
        Ok(Block { mlp, span: spans[index], rotates: rotates[index], indexer, formats: Vec::new() })
    };
    (0..count).map(block).collect()
}

/// For each block, whether RoPE applies. Despite its name, `no_rope_layers` has 1 where it does.
fn rotating(config: &Config, family: &Family, count: usize) -> Result<Vec<bool>, String> {
    if !family.has(Feature::UnrotatedBlocks) {
        return Ok(vec![true; count]);
    }
    match config.list("no_rope_layers")?.unwrap_or_default() {
        [] => {
            let interval = config.size_or("no_rope_layer_interval", 4)?;
            Ok((1..=count).map(|block| !block.is_multiple_of(interval)).collect())
        }
        listed if listed.len() < count => Err(format!(
            "`no_rope_layers` has {} entries, but `num_hidden_layers` is {count}",
            listed.len()
        )),
        listed => Ok(listed[..count].iter().map(|it| *it != 0 && *it != false).collect()),
    }
}

fn indexer(
    config: &Config,
    kind: Heads,
    block: usize,
    count: usize,
) -> Result<Option<Indexer>, String> {
    let Heads::Sparse { shares_indexers } = kind else { return Ok(None) };
    let listed = |key| config.choice_of_block(key, block, count, ["shared", "full"]);
    let has_own = match config.word("index_topk_pattern") {
        _ if !shares_indexers => true,
        _ if let Some(is_full) = listed("indexer_types")? => is_full,
        Some(letters) => letters.as_bytes().get(block) != Some(&b'S'),
        None => match listed("index_topk_pattern")? {
            Some(is_full) => is_full,
            None => {
                let every = config.optional("index_topk_freq")?.unwrap_or(1).max(1);
                let skipped = config.optional("index_skip_topk_offset")?.unwrap_or(2);
                (block + 1).saturating_sub(skipped).is_multiple_of(every)
            }
        },
    };
    let (heads, width) = (config.size("index_n_heads")?, config.size_or("index_head_dim", 128)?);
    Ok(has_own.then_some(Indexer { heads, width }))
}
