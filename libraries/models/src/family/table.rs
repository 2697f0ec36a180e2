//! The families, following the classes of `transformers` 5. Each states how it differs from an earlier one. The
//! numbers are defaults for keys that `config.json` omits.

use super::Feature::*;
use super::{Family, Heads, Mixture, Modules, Norms, Placement, Shared, Spans, Switch};

pub(super) static FAMILIES: &[Family] = &[
    LLAMA,
    LLAMA4,
    MISTRAL,
    MIXTRAL,
    QWEN2,
    QWEN2_MOE,
    QWEN2_5_VL,
    QWEN3,
    QWEN3_MOE,
    QWEN3_VL,
    QWEN3_VL_MOE,
    DEEPSEEK_V2,
    DEEPSEEK_V3,
    DEEPSEEK_V32,
    KIMI_K2,
    GLM4_MOE,
    GLM_MOE_DSA,
    GPT_OSS,
    MINIMAX_M2,
    GEMMA3,
    PHI3,
    SMOLLM3,
];

/// Keys of other families, and the parts that they reveal.
pub(super) const UNMODELLED: [(&str, &str); 11] = [
    ("linear_num_key_heads", "linear attention"),
    ("linear_attn_config", "linear attention"),
    ("mamba_d_state", "state-space blocks"),
    ("state_size", "state-space blocks"),
    ("compress_ratios", "attention over compressed keys"),
    ("hc_mult", "hyper-connections"),
    ("sparse_attention_config", "block-sparse attention"),
    ("global_head_dim", "heads that differ between blocks"),
    ("swa_num_key_value_heads", "heads that differ between blocks"),
    ("cross_attention_layers", "cross-attention"),
    ("num_decoder_layers", "an encoder"),
];

const ON: Switch = Switch::Fixed(true);
const OFF: Switch = Switch::Fixed(false);
const ATTENTION_BIAS: Switch = Switch::Key("attention_bias", false);
const NO_NORMS: (Norms, Switch) = (Norms::None, OFF);
const HEAD_NORMS: (Norms, Switch) = (Norms::Head, ON);

const fn grouped(kv_heads: usize, width: Option<usize>, norms: (Norms, Switch)) -> Heads {
    Heads::Grouped { kv_heads: Some(kv_heads), width, norms }
}

const LLAMA: Family = Family {
    name: "llama",
    context: 2048,
    rope_theta: 1e4,
    epsilon: 1e-6,
    runs: true,
    sizes: &[],
    heads: Heads::Grouped { kv_heads: None, width: None, norms: NO_NORMS },
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, Switch::Key("mlp_bias", false)],
    spans: Spans::Full,
    activation: ("hidden_act", "silu"),
    dense_width: "intermediate_size",
    mixture: None,
    modules: Modules {
        mlp: "mlp",
        router: "gate",
        shared_expert: "shared_expert",
        expert: ["gate_proj", "up_proj", "down_proj"],
    },
    features: &[],
};

const MISTRAL: Family = Family {
    name: "mistral",
    context: 131_072,
    heads: grouped(8, None, NO_NORMS),
    biases: [OFF; 3],
    spans: Spans::Mistral,
    ..LLAMA
};

const MIXTRAL_EXPERTS: Mixture = Mixture {
    count_keys: &["num_experts", "num_local_experts"],
    count: 8,
    per_token: Some(2),
    width: None,
    shared: Shared::None,
    normalises: ON,
    placement: Placement::All,
};

const MIXTRAL: Family = Family {
    name: "mixtral",
    rope_theta: 1e6,
    epsilon: 1e-5,
    spans: Spans::Mixtral,
    mixture: Some(MIXTRAL_EXPERTS),
    modules: Modules { mlp: "block_sparse_moe", expert: ["w1", "w3", "w2"], ..LLAMA.modules },
    ..MISTRAL
};

const QWEN2: Family = Family {
    name: "qwen2",
    context: 32_768,
    heads: grouped(32, None, NO_NORMS),
    biases: [ON, OFF, OFF],
    spans: Spans::Qwen,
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
    heads: grouped(16, None, NO_NORMS),
    biases: [Switch::Key("qkv_bias", true), OFF, OFF],
    spans: Spans::Qwen2Moe,
    mixture: Some(QWEN2_EXPERTS),
    features: &[GatedSharedExpert],
    ..QWEN2
};

const QWEN3: Family = Family {
    name: "qwen3",
    heads: grouped(32, Some(128), HEAD_NORMS),
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, OFF],
    ..QWEN2
};

const QWEN3_MOE: Family = Family {
    name: "qwen3_moe",
    heads: grouped(4, None, HEAD_NORMS),
    spans: Spans::Qwen3Moe,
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
    runs: false,
    heads: Heads::Latent,
    modules: Modules { shared_expert: "shared_experts", ..LLAMA.modules },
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

const DEEPSEEK_EXPERTS: Mixture = Mixture {
    count_keys: &["num_local_experts", "n_routed_experts"],
    count: 256,
    per_token: Some(8),
    width: Some(2048),
    shared: Shared::Count(1),
    normalises: Switch::Key("norm_topk_prob", true),
    placement: Placement::From(3),
};

const DEEPSEEK_V3: Family = Family {
    name: "deepseek_v3",
    context: 4096,
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, OFF],
    mixture: Some(DEEPSEEK_EXPERTS),
    ..DEEPSEEK_V2
};

const KIMI_K2: Family = Family { name: "kimi_k2", ..DEEPSEEK_V3 };

const DEEPSEEK_V32: Family = Family {
    name: "deepseek_v32",
    context: 163_840,
    sizes: &[("index_n_heads", 64)],
    heads: Heads::Sparse { shares_indexers: false },
    spans: Spans::Selected,
    mixture: Some(Mixture {
        count_keys: &["num_experts", "num_local_experts", "n_routed_experts"],
        placement: Placement::Listed(3),
        ..DEEPSEEK_EXPERTS
    }),
    ..DEEPSEEK_V3
};

const GLM_MOE_DSA: Family = Family {
    name: "glm_moe_dsa",
    context: 202_752,
    epsilon: 1e-5,
    sizes: &[
        ("q_lora_rank", 2048),
        ("qk_nope_head_dim", 192),
        ("v_head_dim", 256),
        ("index_n_heads", 32),
    ],
    heads: Heads::Sparse { shares_indexers: true },
    ..DEEPSEEK_V32
};

const GLM4_MOE: Family = Family {
    name: "glm4_moe",
    context: 131_072,
    epsilon: 1e-5,
    heads: grouped(8, None, (Norms::Head, Switch::Key("use_qk_norm", false))),
    biases: [ATTENTION_BIAS, OFF, OFF],
    mixture: Some(Mixture {
        count: 128,
        width: Some(1408),
        placement: Placement::From(1),
        ..DEEPSEEK_EXPERTS
    }),
    features: &[HalfRotary],
    ..DEEPSEEK_V3
};

const QWEN2_5_VL: Family = Family {
    name: "qwen2_5_vl",
    rope_theta: 1e6,
    epsilon: 1e-5,
    runs: false,
    sizes: &[("max_window_layers", 80)],
    heads: grouped(8, None, NO_NORMS),
    ..QWEN2
};

const QWEN3_VL: Family = Family {
    name: "qwen3_vl",
    context: 128_000,
    rope_theta: 5e5,
    runs: false,
    spans: Spans::Full,
    ..QWEN3
};

const QWEN3_VL_MOE: Family = Family {
    name: "qwen3_vl_moe",
    heads: grouped(16, None, HEAD_NORMS),
    mixture: Some(Mixture {
        count_keys: &["num_local_experts", "num_experts"],
        shared: Shared::None,
        normalises: ON,
        ..QWEN2_EXPERTS
    }),
    ..QWEN3_VL
};

const LLAMA4: Family = Family {
    name: "llama4",
    context: 131_072,
    rope_theta: 5e5,
    epsilon: 1e-5,
    runs: false,
    sizes: &[("intermediate_size_mlp", 16_384)],
    heads: grouped(8, Some(128), (Norms::Weightless, Switch::Key("use_qk_norm", true))),
    biases: [ATTENTION_BIAS, ATTENTION_BIAS, OFF],
    spans: Spans::RotatedChunks,
    dense_width: "intermediate_size_mlp",
    mixture: Some(Mixture {
        count_keys: &["num_local_experts"],
        count: 16,
        per_token: Some(1),
        width: None,
        shared: Shared::One,
        normalises: OFF,
        placement: Placement::Interleaved,
    }),
    modules: Modules { mlp: "feed_forward", router: "router", ..LLAMA.modules },
    features: &[MergedExpertGates, UnrotatedBlocks, Temperature],
    ..LLAMA
};

const GPT_OSS: Family = Family {
    name: "gpt_oss",
    rope_theta: 1.5e5,
    runs: false,
    sizes: &[("sliding_window", 128)],
    heads: grouped(8, Some(64), NO_NORMS),
    biases: [Switch::Key("attention_bias", true), Switch::Key("attention_bias", true), OFF],
    spans: Spans::AllButEvery(2, None),
    mixture: Some(Mixture { count: 128, per_token: Some(4), ..MIXTRAL_EXPERTS }),
    modules: Modules { router: "router", ..LLAMA.modules },
    features: &[MergedExpertGates, ClampedGates, ExpertBiases, Sinks],
    ..MIXTRAL
};

const MINIMAX_M2: Family = Family {
    name: "minimax_m2",
    context: 196_608,
    rope_theta: 5e6,
    epsilon: 1e-6,
    runs: false,
    heads: grouped(8, Some(128), (Norms::Whole, ON)),
    spans: Spans::Full,
    mixture: Some(Mixture { count: 256, per_token: Some(8), ..MIXTRAL_EXPERTS }),
    features: &[RotaryDim],
    ..MIXTRAL
};

const GEMMA3: Family = Family {
    name: "gemma3",
    context: 131_072,
    rope_theta: 1e6,
    runs: false,
    // Its published configurations leave these out where they have the default.
    sizes: &[
        ("vocab_size", 262_208),
        ("hidden_size", 2304),
        ("intermediate_size", 9216),
        ("num_hidden_layers", 26),
        ("num_attention_heads", 8),
    ],
    heads: grouped(4, Some(256), HEAD_NORMS),
    spans: Spans::AllButEvery(6, Some("sliding_window_pattern")),
    activation: ("hidden_activation", "gelu_pytorch_tanh"),
    features: &[OutputNorms, ScaledEmbedding, Softcaps, TiedByDefault],
    ..QWEN3
};

const PHI3: Family = Family {
    name: "phi3",
    context: 4096,
    epsilon: 1e-5,
    runs: false,
    biases: [OFF; 3],
    spans: Spans::Mixtral,
    features: &[MergedQkv, MergedGates],
    ..LLAMA
};

const SMOLLM3: Family = Family {
    name: "smollm3",
    context: 32_768,
    rope_theta: 2e6,
    runs: false,
    heads: grouped(4, None, NO_NORMS),
    spans: Spans::UnrotatedSlide,
    features: &[UnrotatedBlocks, TiedByDefault],
    ..LLAMA
};
