//! The first half of a transformer block: attention over a paged KV cache.

use catlass_atb::{Graph, Op, Value, View};
use catlass_models::{Architecture, Attention, Latent};

use super::{Builder, Cut, Shard};

/// A block's inputs for attention: the KV cache, and the positions of the new tokens.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    keys: Value,
    values: Value,
    table: Value,
    lengths: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    window: Option<Visible>,
}

/// The part of the KV cache that is inside the sliding window.
#[derive(Clone, Copy)]
struct Visible {
    table: Value,
    lengths: Value,
    mask: Value,
}

impl Memory {
    pub fn inputs(graph: &mut Graph, slides: bool) -> Self {
        let [keys, values, table, lengths, positions, cos, sin] =
            graph.inputs(["keys", "values", "block_table", "lengths", "positions", "cos", "sin"]);
        let window = slides.then(|| {
            let [table, lengths, mask] = graph.inputs(["window_table", "window_lengths", "mask"]);
            Visible { table, lengths, mask }
        });
        Self { keys, values, table, lengths, positions, cos, sin, window }
    }
}

/// The number and width of the heads in one device's KV cache.
pub(crate) fn cache_shape(model: &Architecture, shard: Shard) -> [usize; 2] {
    match model.attention {
        Attention::Grouped { kv_heads, width, .. } => [kv_heads.div_ceil(shard.ranks), width],
        Attention::Latent(it) => [model.heads / shard.ranks, it.value.max(it.plain + it.rotary)],
    }
}

pub(crate) fn rotary_width(model: &Architecture) -> usize {
    match model.attention {
        Attention::Grouped { width, .. } => width,
        Attention::Latent(latent) => latent.rotary,
    }
}

impl Builder<'_> {
    pub(super) fn attention(&mut self, x: Value, memory: Memory) -> Value {
        let model @ &Architecture { hidden, heads, .. } = &self.model.architecture;
        let ([q, k, v], width) = match model.attention {
            Attention::Grouped { kv_heads, width, has_norms } => {
                (self.grouped(x, memory, [kv_heads, width], has_norms), width)
            }
            Attention::Latent(latent) => (self.latent(x, memory, latent), latent.value),
        };
        let op = Op::new("FlashAttention")
            .option("is_causal", true)
            .option("q_num_heads", heads / self.shard.ranks);
        let (op, table, lengths) = match memory.window {
            Some(Visible { table, lengths, mask }) => (op.input("attn_mask", mask), table, lengths),
            None => (op, memory.table, memory.lengths),
        };
        let op = op.input("block_table", table).input("nonpad_kv_seqlen", lengths);
        let y = self.graph.node("attention", op, &[q, k, v]);
        let own = self.shard.of_heads([heads, width]);
        let y = self.graph.view(y, View::Reshape(vec![-1, own.len() as isize]));
        let shape = ([hidden, heads * width], Cut::Inputs(own));
        self.linear("self_attn.o_proj", y, shape, model.attention_biases[1])
    }

    /// Grouped-query attention. Returns the queries, and the K and V caches with the new tokens
    /// added.
    fn grouped(
        &mut self,
        x: Value,
        memory: Memory,
        [kv_heads, width]: [usize; 2],
        has_norms: bool,
    ) -> [Value; 3] {
        let (model, ranks) = (&self.model.architecture, self.shard.ranks);
        let [q, k, v] =
            [("q", model.heads), ("k", kv_heads), ("v", kv_heads)].map(|(name, heads)| {
                let shape = self.layer_to_heads([heads, width], model.hidden);
                let mut y = self.linear(
                    &format!("self_attn.{name}_proj"),
                    x,
                    shape,
                    model.attention_biases[0],
                );
                if has_norms && name != "v" {
                    y = self.graph.view(y, View::Reshape(vec![-1, width as isize]));
                    y = self.norm(&format!("self_attn.{name}_norm"), y, width);
                }
                if name == "v" {
                    y
                } else {
                    self.rotate(name, y, [heads.div_ceil(ranks), width], memory)
                }
            });
        let [k, v] = [k, v].map(|new| self.by_head(new, cache_shape(model, self.shard)));
        [q, self.store("k", memory.keys, k, memory), self.store("v", memory.values, v, memory)]
    }

    /// The shape and per-device split of a linear layer from `k` inputs to attention heads.
    fn layer_to_heads(&self, heads @ [count, width]: [usize; 2], k: usize) -> ([usize; 2], Cut) {
        ([count * width, k], Cut::Outputs(self.shard.of_heads(heads)))
    }

    /// Multi-head latent attention. Returns the queries and the updated K and V caches, which hold
    /// keys and values at full width, as in `transformers`. The rotary part of a head comes first
    /// here but last in checkpoints, so this graph is only valid for timing.
    fn latent(&mut self, x: Value, memory: Memory, latent: Latent) -> [Value; 3] {
        let Latent { q_rank, kv_rank, plain, rotary, value } = latent;
        let Architecture { hidden, heads, attention_biases: [has_bias, _], .. } =
            self.model.architecture;
        let (width, own) = (plain + rotary, heads / self.shard.ranks);
        let q = match q_rank {
            None => self.linear(
                "self_attn.q_proj",
                x,
                self.layer_to_heads([heads, width], hidden),
                false,
            ),
            Some(rank) => {
                let narrow =
                    self.linear("self_attn.q_a_proj", x, ([rank, hidden], Cut::Whole), has_bias);
                let narrow = self.norm("self_attn.q_a_layernorm", narrow, rank);
                self.linear(
                    "self_attn.q_b_proj",
                    narrow,
                    self.layer_to_heads([heads, width], rank),
                    false,
                )
            }
        };
        let q = self.rotate("q", q, [own, width], memory);

        let shape = ([kv_rank + rotary, hidden], Cut::Whole);
        let both = self.linear("self_attn.kv_a_proj_with_mqa", x, shape, has_bias);
        let [narrow, turned] = self.split(both, 1, kv_rank);
        let narrow = self.norm("self_attn.kv_a_layernorm", narrow, kv_rank);
        let shape = self.layer_to_heads([heads, plain + value], kv_rank);
        let wide = self.linear("self_attn.kv_b_proj", narrow, shape, false);
        let wide = self.by_head(wide, [own, plain + value]);
        let [k, v] = self.split(wide, 3, plain);
        let turned = self.rotate("k", turned, [1, rotary], memory);
        let turned = self.by_head(turned, [1, rotary]);
        let turned = self.graph.view(turned, View::Broadcast(vec![1, own, 1, 1]));

        let [keys, _] = self.split(memory.keys, 3, width);
        let [values, _] = self.split(memory.values, 3, value);
        let [rotary_keys, plain_keys] = self.split(keys, 3, rotary);
        self.store("k_rotary", rotary_keys, turned, memory);
        self.store("k", plain_keys, k, memory);
        [q, keys, self.store("v", values, v, memory)]
    }

    /// Applies RoPE. The result is [1, tokens, heads × width].
    fn rotate(&mut self, name: &str, x: Value, [heads, width]: [usize; 2], it: Memory) -> Value {
        let x = self.graph.view(x, View::Reshape(vec![1, -1, (heads * width) as isize]));
        let op = Op::new("RoPE")
            .option("num_heads", heads)
            .option("rotary_embedding_dim", rotary_width(&self.model.architecture));
        self.graph.node(&format!("{name}_rope"), op, &[x, it.cos, it.sin, it.positions])
    }

    /// Views `x` as [1, heads, tokens, width].
    fn by_head(&mut self, x: Value, [heads, width]: [usize; 2]) -> Value {
        let x = self.graph.view(x, View::Reshape(vec![1, -1, heads as isize, width as isize]));
        self.graph.view(x, View::Permute(vec![0, 2, 1, 3]))
    }

    fn split(&mut self, x: Value, axis: usize, at: usize) -> [Value; 2] {
        let at = at as isize;
        [(0, at), (at, isize::MAX)]
            .map(|(from, to)| self.graph.view(x, View::Slice(axis, from, to)))
    }

    fn store(&mut self, name: &str, cache: Value, new: Value, it: Memory) -> Value {
        self.graph.node(
            &format!("{name}_cache"),
            "KvCacheWrite",
            &[cache, new, it.table, it.lengths],
        )
    }
}
