//! The matrix products of a language model, as a framework runs it on one device.

use catlass_models::{
    Activation, Architecture, Attention, Feature, Feed, Format, Linear, Mlp, Role, Shard,
};
use catlass_runtime::{DType, Step};

use crate::tools::error::{Error, Result, ensure};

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
    /// Gives each of those some experts whole, in place of a slice of every expert.
    pub expert_parallel: bool,
}

impl Default for ModelLayout {
    fn default() -> Self {
        Self { fused: false, epilogues: false, devices: 1, expert_parallel: false }
    }
}

impl ModelLayout {
    /// The device that has the largest part of every layer.
    pub(super) fn shard(self) -> Shard {
        Shard { rank: 0, ranks: self.devices.into(), is_expert_parallel: self.expert_parallel }
    }
}

/// One product, which may stand for several linear layers.
pub(super) struct Layer {
    pub name: String,
    /// The first of those.
    pub linear: Linear,
    pub n: usize,
    pub k: usize,
    /// The n of each of those that a checkpoint stores apart.
    pub separate: Vec<usize>,
    /// How many the model has.
    pub count: usize,
    /// What `--epilogues` adds.
    pub last_step: Option<Step>,
    /// The type that `quantize_rows` then converts to, for the next layer.
    pub narrow: Option<DType>,
}

pub(super) fn of(model: &Architecture, layout: ModelLayout) -> Result<Vec<Layer>> {
    ensure!(layout.devices > 0, "--devices must be at least 1");
    let (shard, mut all) = (layout.shard(), Vec::<Layer>::new());
    let (heads, devices) = (model.heads, shard.ranks);
    ensure!(
        heads.is_multiple_of(devices),
        "its {heads} attention heads do not divide among {devices} devices"
    );
    shard.check_experts(model).map_err(Error::invalid)?;
    let has_experts = model.blocks.iter().any(|block| matches!(block.mlp, Mlp::Sparse(_)));
    let gates = layout.epilogues && model.activation == Activation::Silu;
    // With several devices the residual comes after the AllReduce, and with output norms after those.
    let adds = layout.epilogues && shard.ranks == 1 && !model.family.has(Feature::OutputNorms);
    let is_latent = matches!(model.attention, Attention::Latent(_));
    let merges = |it: &Linear| match it.role {
        Role::Q | Role::K | Role::V => it.is_merged || (layout.fused && !is_latent),
        Role::Gate(_) | Role::Up(_) => it.is_merged || layout.fused || gates,
        _ => false,
    };
    let follows = |a: &Linear, b: &Linear| {
        matches!(b.role, Role::K | Role::V | Role::Up(_)) && merges(b) && a.format == b.format
    };
    for linears in model.blocks.iter().map(|block| model.linears(block)).chain([vec![model.head()]])
    {
        for merged in linears.chunk_by(follows) {
            let linear = merged[0].clone();
            let last_step = match linear.role {
                Role::Gate(_) if gates => Some(Step::Swiglu),
                Role::Out | Role::Down(Feed::Dense) if adds => Some(Step::Residual),
                _ => None,
            };
            let down = linears.iter().find(|it| {
                matches!((linear.role, it.role), (Role::Gate(own), Role::Down(feed)) if gates && own == feed)
            });
            let narrow = down.and_then(|it| it.format).and_then(Format::per_token);
            let rows = Vec::from_iter(merged.iter().map(|it| it.part(shard)[0].len()));
            let (name, n) = (name(merged, has_experts), rows.iter().sum());
            let separate = if linear.is_merged { vec![n] } else { rows };
            match all.iter_mut().find(|it| {
                (&it.name, it.n, it.linear.format, it.narrow) == (&name, n, linear.format, narrow)
            }) {
                Some(known) => known.count += 1,
                None => all.push(Layer {
                    name,
                    n,
                    k: linear.part(shard)[1].len(),
                    separate,
                    linear,
                    count: 1,
                    last_step,
                    narrow,
                }),
            }
        }
    }
    Ok(all)
}

fn name(merged: &[Linear], has_experts: bool) -> String {
    let in_mlp = |feed, name: &str| match feed {
        Feed::Dense if has_experts => format!("dense_{name}"),
        Feed::Dense => name.to_owned(),
        Feed::Shared => format!("shared_expert_{name}"),
        Feed::Routed => format!("expert_{name}"),
    };
    match merged[0].role {
        Role::Gate(feed) if merged.len() > 1 => in_mlp(feed, "gate_up_fused"),
        Role::Gate(feed) => in_mlp(feed, "gate_proj"),
        Role::Up(feed) => in_mlp(feed, "up_proj"),
        Role::Down(feed) => in_mlp(feed, "down_proj"),
        Role::Router => "moe_router".to_owned(),
        _ if merged.len() > 1 => "qkv_fused".to_owned(),
        _ => merged[0].path.split_once('.').map_or(&*merged[0].path, |(_, own)| own).to_owned(),
    }
}
