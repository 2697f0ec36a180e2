//! The linear layers of a model: their names, their shapes, and each device's part of them.

use std::ops::Range;

use super::{Architecture, Attention, Block, Experts, Feature, Format, Latent, Mlp, Shard};

/// Which of a block's MLPs a layer is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// That of a block without experts.
    Dense,
    /// The experts that every token passes.
    Shared,
    /// The experts that a router picks.
    Routed,
}

/// What a linear layer is for. A block has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Architecture::linears` names each as checkpoints do")]
pub enum Role {
    Q,
    K,
    V,
    QDown,
    QUp,
    KvDown,
    KvUp,
    IndexQ,
    IndexK,
    IndexWeights,
    Out,
    Router,
    SharedGate,
    Gate(Feed),
    Up(Feed),
    Down(Feed),
    Head,
}

/// Y = X · Wᵀ.
#[derive(Clone, Debug)]
pub struct Linear {
    /// What it is for.
    pub role: Role,
    /// Its name in a block of a checkpoint. `{}` stands for an expert's number.
    pub path: String,
    /// W's n and k.
    pub shape: [usize; 2],
    /// Whether a bias is added.
    pub has_bias: bool,
    /// The mixture, if each of its experts has this layer.
    pub experts: Option<Experts>,
    /// Whether a checkpoint stores it as one layer with its siblings: q with k and v, or `gate` with `up`.
    pub is_merged: bool,
    /// How it is quantised, if it is.
    pub format: Option<Format>,
    split: Split,
}

/// How tensor parallelism divides a layer.
#[derive(Clone, Copy, Debug)]
enum Split {
    Whole,
    Outputs,
    /// So many heads of outputs.
    Heads(usize),
    /// Each device computes a partial sum of every output.
    Inputs,
    Vocabulary,
}

impl Linear {
    /// The rows and the columns of W that a device holds.
    pub fn part(&self, shard: Shard) -> [Range<usize>; 2] {
        let [n, k] = self.shape;
        match self.split {
            _ if self.experts.is_some() && shard.is_expert_parallel => [0..n, 0..k],
            Split::Whole => [0..n, 0..k],
            Split::Outputs => [shard.of(n), 0..k],
            Split::Heads(heads) => [shard.of_heads([heads, n / heads]), 0..k],
            Split::Inputs => [0..n, shard.of(k)],
            Split::Vocabulary => [shard.of_vocabulary(n), 0..k],
        }
    }

    /// Whether the devices add up their results straight after it, and only then add its bias.
    pub fn is_reduced(&self, shard: Shard) -> bool {
        shard.ranks > 1 && matches!(self.role, Role::Out | Role::Down(Feed::Dense))
    }

    pub(crate) fn parameters(&self) -> u128 {
        let [n, k] = self.shape.map(|side| side as u128);
        n * (k + u128::from(self.has_bias)) * self.experts.map_or(1, |it| it.count as u128)
    }
}

impl Architecture {
    /// The output head.
    pub fn head(&self) -> Linear {
        let head =
            linear(Role::Head, "lm_head", [self.vocabulary, self.hidden], Split::Vocabulary, false);
        Linear { format: self.head_format, ..head }
    }

    /// The layers of a block, in the order in which they run.
    pub fn linears(&self, block: &Block) -> Vec<Linear> {
        let mut all = self.of_attention(block);
        match block.mlp {
            Mlp::Dense { width } => all.extend(self.of_mlp(Feed::Dense, width, None)),
            Mlp::Sparse(experts @ Experts { count, width, shared_width, .. }) => {
                let (modules, hidden) = (self.family.modules, self.hidden);
                let router = format!("{}.{}", modules.mlp, modules.router);
                let has_bias = self.family.has(Feature::ExpertBiases);
                all.push(linear(Role::Router, &router, [count, hidden], Split::Whole, has_bias));
                if shared_width > 0 {
                    all.extend(self.of_mlp(Feed::Shared, shared_width, None));
                    let gate = linear(
                        Role::SharedGate,
                        "mlp.shared_expert_gate",
                        [1, hidden],
                        Split::Whole,
                        false,
                    );
                    all.extend(self.family.has(Feature::GatedSharedExpert).then_some(gate));
                }
                all.extend(self.of_mlp(Feed::Routed, width, Some(experts)));
            }
        }
        for layer in &mut all {
            layer.format = block.formats.iter().find(|it| it.0 == layer.role).map(|it| it.1);
        }
        all
    }

    fn of_attention(&self, block: &Block) -> Vec<Linear> {
        let Self { hidden, heads, biases: [into, out_of, _], .. } = *self;
        let mut all = Vec::new();
        let mut add = |role, name: &str, shape, split, has_bias| {
            let is_merged = self.family.has(Feature::MergedQkv) && role != Role::Out;
            let path = format!("self_attn.{}", if is_merged { "qkv_proj" } else { name });
            all.push(Linear { is_merged, ..linear(role, &path, shape, split, has_bias) });
        };
        let value = match self.attention {
            Attention::Grouped { kv_heads, width, .. } => {
                for (role, name, heads) in [
                    (Role::Q, "q_proj", heads),
                    (Role::K, "k_proj", kv_heads),
                    (Role::V, "v_proj", kv_heads),
                ] {
                    add(role, name, [heads * width, hidden], Split::Heads(heads), into);
                }
                width
            }
            Attention::Latent(Latent { q_rank, kv_rank, plain, rotary, value }) => {
                let queries = heads * (plain + rotary);
                match q_rank {
                    None => add(Role::Q, "q_proj", [queries, hidden], Split::Heads(heads), false),
                    Some(rank) => {
                        add(Role::QDown, "q_a_proj", [rank, hidden], Split::Whole, into);
                        add(Role::QUp, "q_b_proj", [queries, rank], Split::Heads(heads), false);
                    }
                }
                add(
                    Role::KvDown,
                    "kv_a_proj_with_mqa",
                    [kv_rank + rotary, hidden],
                    Split::Whole,
                    into,
                );
                add(
                    Role::KvUp,
                    "kv_b_proj",
                    [heads * (plain + value), kv_rank],
                    Split::Heads(heads),
                    false,
                );
                if let Some((indexer, rank)) = block.indexer.zip(q_rank) {
                    add(
                        Role::IndexQ,
                        "indexer.wq_b",
                        [indexer.heads * indexer.width, rank],
                        Split::Whole,
                        false,
                    );
                    add(Role::IndexK, "indexer.wk", [indexer.width, hidden], Split::Whole, false);
                    add(
                        Role::IndexWeights,
                        "indexer.weights_proj",
                        [indexer.heads, hidden],
                        Split::Whole,
                        false,
                    );
                }
                value
            }
        };
        add(Role::Out, "o_proj", [hidden, heads * value], Split::Inputs, out_of);
        all
    }

    fn of_mlp(&self, feed: Feed, width: usize, experts: Option<Experts>) -> [Linear; 3] {
        const USUAL: [&str; 3] = ["gate_proj", "up_proj", "down_proj"];
        let (family, modules) = (self.family, self.family.modules);
        let (module, [gate, up, down], merges) = match feed {
            Feed::Dense => (modules.mlp.to_owned(), USUAL, family.has(Feature::MergedGates)),
            Feed::Shared => (format!("{}.{}", modules.mlp, modules.shared_expert), USUAL, false),
            Feed::Routed => (
                format!("{}.experts.{{}}", modules.mlp),
                modules.expert,
                family.has(Feature::MergedExpertGates),
            ),
        };
        let [gate, up] = if merges { ["gate_up_proj"; 2] } else { [gate, up] };
        let has_bias =
            if feed == Feed::Routed { family.has(Feature::ExpertBiases) } else { self.biases[2] };
        [
            (Role::Gate(feed), gate, [width, self.hidden], Split::Outputs, merges),
            (Role::Up(feed), up, [width, self.hidden], Split::Outputs, merges),
            (Role::Down(feed), down, [self.hidden, width], Split::Inputs, false),
        ]
        .map(|(role, name, shape, split, is_merged)| Linear {
            experts,
            is_merged,
            ..linear(role, &format!("{module}.{name}"), shape, split, has_bias)
        })
    }
}

fn linear(role: Role, path: &str, shape: [usize; 2], split: Split, has_bias: bool) -> Linear {
    Linear {
        role,
        path: path.to_owned(),
        shape,
        has_bias,
        experts: None,
        is_merged: false,
        format: None,
        split,
    }
}
