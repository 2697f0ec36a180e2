//! The parts from which a family of models is described, and which family a configuration belongs to.

mod table;

use catlass_base::text;

use self::table::{FAMILIES, UNMODELLED};
use super::{Config, Norms};

/// A model family, such as Llama or Qwen3: its structure, and its defaults for omitted keys.
#[derive(Debug)]
pub struct Family {
    /// The family's `model_type`, without `_text`.
    pub name: &'static str,
    /// The default `max_position_embeddings`.
    pub context: usize,
    /// The default `rope_theta`.
    pub rope_theta: f64,
    /// The default `rms_norm_eps`.
    pub epsilon: f64,
    /// Whether the runner computes its values, and not only its times.
    pub runs: bool,
    /// The defaults of sizes that other families must state, or default otherwise.
    pub(super) sizes: &'static [(&'static str, usize)],
    pub(super) heads: Heads,
    /// Whether there are biases on the Q, K and V projections, the output projection, and the MLP.
    pub(super) biases: [Switch; 3],
    pub(super) spans: Spans,
    /// The key that names the activation, and its default.
    pub(super) activation: (&'static str, &'static str),
    /// The key with the width of a dense MLP.
    pub(super) dense_width: &'static str,
    pub(super) mixture: Option<Mixture>,
    pub(super) modules: Modules,
    features: &'static [Feature],
}

/// What only some families have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// One layer gives q, k and v.
    MergedQkv,
    /// One layer of a dense MLP gives `gate` and `up`.
    MergedGates,
    /// One layer of an expert does.
    MergedExpertGates,
    /// `gate` and `up` are clamped.
    ClampedGates,
    /// The router and the routed experts have biases.
    ExpertBiases,
    /// The shared expert's result is weighted by a gate of its own.
    GatedSharedExpert,
    /// The results of attention and of the MLP are normalised too.
    OutputNorms,
    /// The embedding is multiplied by the root of the hidden size.
    ScaledEmbedding,
    /// Scores and logits may be limited.
    Softcaps,
    /// Each head has a learned score that takes weight from the keys.
    Sinks,
    /// `no_rope_layers` selects the blocks that rotate.
    UnrotatedBlocks,
    /// The other blocks scale each query by its position.
    Temperature,
    /// By default, half of a head is rotated.
    HalfRotary,
    /// `rotary_dim` says how much of a head is rotated.
    RotaryDim,
    /// By default, the output head has the embedding's weights.
    TiedByDefault,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Heads {
    /// `None` means the same as for queries: one KV head per query head, of width hidden size /
    /// heads.
    Grouped {
        kv_heads: Option<usize>,
        width: Option<usize>,
        norms: (Norms, Switch),
    },
    Latent,
    /// Latent, over the keys that an indexer selects.
    Sparse {
        shares_indexers: bool,
    },
}

/// The names in a checkpoint's blocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Modules {
    pub mlp: &'static str,
    pub router: &'static str,
    pub shared_expert: &'static str,
    /// `gate`, `up` and `down` of a routed expert.
    pub expert: [&'static str; 3],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Switch {
    Fixed(bool),
    /// Read from this key, with a default for when it is absent.
    Key(&'static str, bool),
}

/// Which blocks see only some of the keys.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spans {
    Full,
    /// The blocks marked in `layer_types`, or else all blocks.
    Mistral,
    /// All blocks, but only if `sliding_window` is given.
    Mixtral,
    /// With `use_sliding_window`: the blocks marked in `layer_types`, or else those from
    /// `max_window_layers` on.
    Qwen,
    /// With `use_sliding_window`: the blocks marked in `layer_types`, or else every other block
    /// before `max_window_layers`.
    Qwen2Moe,
    /// With `use_sliding_window`: all blocks.
    Qwen3Moe,
    /// The blocks marked in `layer_types` slide, or else all but the last of every so many. A key may give
    /// that number.
    AllButEvery(usize, Option<&'static str>),
    /// With `use_sliding_window`: the blocks marked in `layer_types`, or else those that do not rotate.
    UnrotatedSlide,
    /// The blocks marked in `layer_types` attend within chunks, or else those that rotate.
    RotatedChunks,
    /// All blocks see `index_topk` keys.
    Selected,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mixture {
    /// The keys that may hold the number of experts. The first one present wins.
    pub count_keys: &'static [&'static str],
    pub count: usize,
    pub per_token: Option<usize>,
    /// The default `moe_intermediate_size`, or `None` if the experts use `intermediate_size`.
    pub width: Option<usize>,
    pub shared: Shared,
    pub normalises: Switch,
    pub placement: Placement,
}

/// How the shared experts, which process every token, are sized.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shared {
    None,
    /// As one routed expert.
    One,
    /// By `shared_expert_intermediate_size`, with this default.
    Width(usize),
    /// By `n_shared_experts`, with this default.
    Count(usize),
}

/// The blocks that have experts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Placement {
    All,
    /// Every `decoder_sparse_step`-th block, except those in `mlp_only_layers`.
    Stepped,
    /// The blocks from `first_k_dense_replace` on, with this default.
    From(usize),
    /// The blocks marked in `mlp_layer_types`, or else as `From`.
    Listed(usize),
    /// The blocks in `moe_layers`, or else every `interleave_moe_layer_step`-th.
    Interleaved,
}

impl Family {
    /// Looks up the family of the configuration's language model, by `model_type` or else by `architectures`.
    pub fn of(whole: &Config) -> Result<&'static Self, String> {
        let (config, known) =
            (whole.text()?, text::list(FAMILIES.iter().map(|family| family.name)));
        let named = |name: &str| {
            let name = text::fold(name.strip_suffix("_text").unwrap_or(name));
            FAMILIES.iter().find(|family| text::fold(family.name) == name)
        };
        let given = config.word("model_type").or(whole.word("model_type"));
        if let Some(family) = given.and_then(named) {
            return Ok(family);
        }
        let subject = given.map_or("the model".to_owned(), |it| format!("the `model_type` {it:?}"));
        let parts = UNMODELLED.iter().filter(|(key, _)| config.get(key).is_some());
        let parts = text::list(parts.map(|(key, part)| format!("{part} (`{key}`)")));
        if !parts.is_empty() {
            return Err(format!(
                "{subject} is not supported, because these parts are not modelled: {parts}"
            ));
        }
        // A wrapper's class does not say what a text model of another type is.
        let owner = if config.word("model_type").is_some() { &config } else { whole };
        let classes = owner.list("architectures")?.unwrap_or_default().iter();
        let mut stems = classes.filter_map(|class| class.as_str()?.split("For").next());
        stems.find_map(named).ok_or_else(|| match given {
            Some(_) => format!("{subject} is not supported; the supported families are {known}"),
            None => format!("`model_type` is missing; it must name one of these families: {known}"),
        })
    }

    /// Whether the family's models have this.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

impl Switch {
    pub fn is_on(self, config: &Config) -> Result<bool, String> {
        match self {
            Self::Fixed(is_on) => Ok(is_on),
            Self::Key(key, default) => config.flag(key, default),
        }
    }
}
