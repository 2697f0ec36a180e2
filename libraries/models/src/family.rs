//! The differences between the supported model families, following the classes of `transformers` 5.
//! The numbers are each family's defaults for keys that `config.json` omits.

use catlass_base::text;

use super::Config;

/// A model family, such as Llama or Qwen3: its structure, and its defaults for omitted keys.
#[derive(Debug)]
pub struct Family {
    /// The family's `model_type`.
    pub name: &'static str,
    /// The default `max_position_embeddings`.
    pub context: usize,
    /// The default `rope_theta`.
    pub rope_theta: f64,
    /// The default `rms_norm_eps`.
    pub epsilon: f64,
    pub(super) heads: Heads,
    /// Whether there are biases on the Q, K and V projections, the output projection, and the MLP.
    pub(super) biases: [Switch; 3],
    pub(super) sliding: Sliding,
    pub(super) mixture: Option<Mixture>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Heads {
    /// `None` means the same as for queries: one KV head per query head, of width hidden size /
    /// heads.
    Grouped {
        kv_heads: Option<usize>,
        width: Option<usize>,
        has_norms: bool,
    },
    Latent,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Switch {
    Fixed(bool),
    /// Read from this key, with a default for when it is absent.
    Key(&'static str, bool),
}

/// Which blocks use sliding-window attention.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sliding {
    None,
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
}

const OFF: Switch = Switch::Fixed(false);
const ATTENTION_BIAS: Switch = Switch::Key("attention_bias", false);

const fn grouped(kv_heads: usize, width: Option<usize>, has_norms: bool) -> Heads {
    Heads::Grouped { kv_heads: Some(kv_heads), width, has_norms }
}

const LLAMA: Family = Family {
    name: "llama",
    context: 2048,
    rope_theta: 1e4,
    epsilon: 1e-6,
    heads: Heads::Grouped { kv_heads: None, width: None, has_norms: false },
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, Switch::Key("mlp_bias", false)],
    sliding: Sliding::None,
    mixture: None,
};

const MISTRAL: Family = Family {
    name: "mistral",
    context: 131_072,
    heads: grouped(8, None, false),
    biases: [OFF; 3],
    sliding: Sliding::Mistral,
    ..LLAMA
};

const MIXTRAL: Family = Family {
    name: "mixtral",
    rope_theta: 1e6,
    epsilon: 1e-5,
    sliding: Sliding::Mixtral,
    mixture: Some(Mixture {
        count_keys: &["num_experts", "num_local_experts"],
        count: 8,
        per_token: Some(2),
        width: None,
        shared: Shared::None,
        normalises: Switch::Fixed(true),
        placement: Placement::All,
    }),
    ..MISTRAL
};

const QWEN2: Family = Family {
    name: "qwen2",
    context: 32_768,
    heads: grouped(32, None, false),
    biases: [Switch::Fixed(true), OFF, OFF],
    sliding: Sliding::Qwen,
    ..LLAMA
};

const QWEN2_EXPERTS: Mixture = Mixture {
    count_keys: &["num_experts"],
    count: 60,
    per_token: Some(4),
    width: Some(1408),
    shared: Shared::Width(5632),
    normalises: Switch::Key("norm_topk_prob", false),
    placement: Placement::Stepped,
};

const QWEN2_MOE: Family = Family {
    name: "qwen2_moe",
    heads: grouped(16, None, false),
    biases: [Switch::Key("qkv_bias", true), OFF, OFF],
    sliding: Sliding::Qwen2Moe,
    mixture: Some(QWEN2_EXPERTS),
    ..QWEN2
};

const QWEN3: Family = Family {
    name: "qwen3",
    heads: grouped(32, Some(128), true),
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, OFF],
    ..QWEN2
};

const QWEN3_MOE: Family = Family {
    name: "qwen3_moe",
    heads: grouped(4, None, true),
    sliding: Sliding::Qwen3Moe,
    mixture: Some(Mixture {
        count_keys: &["num_local_experts", "num_experts"],
        count: 128,
        per_token: Some(8),
        width: Some(768),
        shared: Shared::None,
        ..QWEN2_EXPERTS
    }),
    ..QWEN3
};

const DEEPSEEK_V2: Family = Family {
    name: "deepseek_v2",
    heads: Heads::Latent,
    mixture: Some(Mixture {
        count_keys: &["num_experts", "n_routed_experts"],
        count: 64,
        per_token: None,
        width: Some(1407),
        shared: Shared::Count(2),
        placement: Placement::From(0),
        ..QWEN2_EXPERTS
    }),
    ..LLAMA
};

const DEEPSEEK_V3: Family = Family {
    name: "deepseek_v3",
    context: 4096,
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, OFF],
    mixture: Some(Mixture {
        count_keys: &["num_local_experts", "n_routed_experts"],
        count: 256,
        per_token: Some(8),
        width: Some(2048),
        shared: Shared::Count(1),
        normalises: Switch::Key("norm_topk_prob", true),
        placement: Placement::From(3),
    }),
    ..DEEPSEEK_V2
};

static FAMILIES: [Family; 9] =
    [LLAMA, MISTRAL, MIXTRAL, QWEN2, QWEN2_MOE, QWEN3, QWEN3_MOE, DEEPSEEK_V2, DEEPSEEK_V3];

impl Family {
    /// Looks up the family named by the configuration's `model_type`.
    pub fn of(config: &Config) -> Result<&'static Self, String> {
        let known = text::list(FAMILIES.iter().map(|family| family.name));
        let Some(given) = config.word("model_type") else {
            return Err(format!(
                "`model_type` is missing; it must name one of these families: {known}"
            ));
        };
        FAMILIES.iter().find(|family| text::fold(family.name) == text::fold(given)).ok_or_else(
            || {
                format!(
                    "the `model_type` {given:?} is not supported; the supported families are {known}"
                )
            },
        )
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
