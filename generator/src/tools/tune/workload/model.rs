//! The matrix products of a language model, from its Hugging Face `config.json`.

use catlass_runtime::Step;

use catlass_models::{Architecture, Attention, Experts, Latent, Mlp};

use crate::tools::error::{Result, ensure};

/// How a framework runs a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct ModelLayout {
    /// Merges q, k and v into one product, and gate and up into another.
    pub fused: bool,
    /// Merges gate and up into one product with a `swiglu` step, and gives the layers that end a block a
    /// `residual` step.
    pub epilogues: bool,
    /// The number of devices among which tensor parallelism shards the layers.
    pub devices: u16,
}

impl Default for ModelLayout {
    fn default() -> Self {
        Self { fused: false, epilogues: false, devices: 1 }
    }
}

/// Y = X · Wᵀ, with W as n × k.
pub(super) struct Layer {
    pub name: String,
    pub n: usize,
    pub k: usize,
    /// How many the model has.
    pub count: usize,
    pub has_bias: bool,
    /// What `--epilogues` adds.
    pub last_step: Option<Step>,
    /// The number of experts, and how many of them each token goes to.
    pub experts: Option<(usize, usize)>,
}

pub(super) fn layers(model: &Architecture, layout: &ModelLayout) -> Result<Vec<Layer>> {
    ensure!(layout.devices > 0, "--devices must be at least 1");
    let (hidden, blocks) = (model.hidden, model.blocks.len());
    let mut builder = Builder { model, layout, hidden, layers: Vec::new() };
    match model.attention {
        Attention::Grouped { kv_heads, width, .. } => builder.attention(blocks, kv_heads, width)?,
        Attention::Latent(latent) => builder.latent_attention(blocks, latent)?,
    }

    let (dense, sparse): (Vec<_>, Vec<_>) =
        model.blocks.iter().partition(|mlp| matches!(mlp, Mlp::Dense { .. }));
    if let Some(&&Mlp::Dense { width }) = dense.first() {
        builder.mlp(if sparse.is_empty() { "" } else { "dense_" }, width, dense.len(), None);
    }
    if let Some(&&Mlp::Sparse(Experts { count, per_token, width, shared_width, .. })) =
        sparse.first()
    {
        builder.add("moe_router", [count, hidden], sparse.len(), false);
        if shared_width > 0 {
            builder.mlp("shared_expert_", shared_width, sparse.len(), None);
        }
        builder.mlp("expert_", width, sparse.len(), Some((count, per_token)));
    }
    builder.add("lm_head", [builder.share(model.vocabulary), hidden], 1, false);
    Ok(builder.layers)
}

struct Builder<'a> {
    model: &'a Architecture,
    layout: &'a ModelLayout,
    hidden: usize,
    layers: Vec<Layer>,
}

impl Builder<'_> {
    /// The largest part that a device gets.
    fn share(&self, size: usize) -> usize {
        size.div_ceil(self.layout.devices.into())
    }

    fn heads(&self) -> Result<usize> {
        let (heads, devices) = (self.model.heads, self.layout.devices);
        ensure!(
            heads.is_multiple_of(devices.into()),
            "its {heads} attention heads do not divide among {devices} devices"
        );
        Ok(self.share(heads))
    }

    fn add(&mut self, name: &str, [n, k]: [usize; 2], count: usize, has_bias: bool) -> &mut Layer {
        let name = name.to_owned();
        self.layers.push_mut(Layer { name, n, k, count, has_bias, last_step: None, experts: None })
    }

    /// Adds a block's last layer. With several devices, the residual comes after the AllReduce, so
    /// it is not fused.
    fn end_block(&mut self, name: &str, k: usize, count: usize, has_bias: bool) {
        let adds = self.layout.epilogues && self.layout.devices == 1;
        self.add(name, [self.hidden, k], count, has_bias).last_step =
            adds.then_some(Step::Residual);
    }

    fn attention(&mut self, count: usize, kv_heads: usize, width: usize) -> Result<()> {
        let [biases_qkv, biases_output] = self.model.attention_biases;
        let (q, kv) = (self.heads()? * width, self.share(kv_heads) * width);
        let projections: &[_] = match self.layout.fused {
            true => &[("qkv_fused", q + 2 * kv)],
            false => &[("q_proj", q), ("k_proj", kv), ("v_proj", kv)],
        };
        for &(name, n) in projections {
            self.add(name, [n, self.hidden], count, biases_qkv);
        }
        self.end_block("o_proj", q, count, biases_output);
        Ok(())
    }

    /// Every device computes the narrow vectors whole.
    fn latent_attention(&mut self, count: usize, latent: Latent) -> Result<()> {
        let (heads, [has_bias, _]) = (self.heads()?, self.model.attention_biases);
        let Latent { q_rank, kv_rank: rank, plain, rotary, value } = latent;
        match q_rank {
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
            (self.layers.len(), self.share(width), self.model.has_mlp_bias);
        let name = |name: &str| format!("{prefix}{name}");
        if self.layout.fused || self.layout.epilogues {
            self.add(&name("gate_up_fused"), [2 * width, self.hidden], count, has_bias).last_step =
                self.layout.epilogues.then_some(Step::Swiglu);
        } else {
            self.add(&name("gate_proj"), [width, self.hidden], count, has_bias);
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
