//! Multi-head latent attention, as serving stacks run it. The cache holds one narrow vector for each token.

use catlass_atb::{Op, Value, View};
use catlass_models::{Block, Indexer, Latent, Role};
use catlass_runtime::kernel::FRACTAL;

use super::{Builder, Input};

impl Builder<'_> {
    pub(super) fn latent(&mut self, block: &Block, x: Value, latent: Latent) -> Value {
        let Latent { q_rank, kv_rank, plain, rotary, .. } = latent;
        let q = match q_rank {
            None => self.linear(Role::Q, x),
            Some(rank) => {
                let narrow = self.linear(Role::QDown, x);
                let narrow = self.norm("self_attn.q_a_layernorm", narrow, rank);
                block.indexer.into_iter().for_each(|indexer| self.index(x, narrow, indexer));
                self.linear(Role::QUp, narrow)
            }
        };
        let both = self.linear(Role::KvDown, x);
        let [narrow, turned] = self.split(both, 1, kv_rank);
        let narrow = self.norm("self_attn.kv_a_layernorm", narrow, kv_rank);
        let turned = self.rotate("k", turned, [1, rotary]);
        let cache = self.input(Input::Cache(0));
        let [narrow_cache, turned_cache] = self.split(cache, 3, kv_rank);
        self.store("latent", narrow_cache, narrow, [1, kv_rank]);
        self.store("k", turned_cache, turned, [1, rotary]);

        let q = self.rotate("q", q, [self.own_heads(), plain + rotary]);
        if self.phase.has_past || self.sees_window(block) {
            self.absorbed(block, q, latent)
        } else {
            self.expanded(q, [narrow, turned], latent)
        }
    }

    /// A prompt widens its own keys and values, and attends to those.
    fn expanded(&mut self, q: Value, [narrow, turned]: [Value; 2], latent: Latent) -> Value {
        let (wide, heads) = (self.linear(Role::KvUp, narrow), self.own_heads());
        let wide = self.by_head(wide, [heads, latent.plain + latent.value]);
        let [k, v] = self.split(wide, 3, latent.plain);
        let turned = self.by_head(turned, [1, latent.rotary]);
        let turned = self.graph.view(turned, View::Broadcast(vec![1, heads, 1, 1]));
        let k = self.graph.node("k_concat", Op::new("Concat").option("axis", 3), &[turned, k]);
        let op = Op::new("FlashAttention").option("is_causal", true).option("q_num_heads", heads);
        self.graph.node("attention", op, &[q, k, v])
    }

    /// Each token attends to the cache as it is, with all heads at once. `kv_b_proj` moves to the queries and
    /// to the result.
    fn absorbed(&mut self, block: &Block, q: Value, latent: Latent) -> Value {
        let (Latent { kv_rank, plain, rotary, value, .. }, heads, rows) =
            (latent, self.own_heads(), self.rows());
        let swap = |builder: &mut Self, x| builder.graph.view(x, View::Permute(vec![1, 0, 2]));
        let weights = self.weights(&self.stack(&[Role::KvUp]));
        let weights = self.reshape(weights, [heads, plain + value, kv_rank]);
        let [to_keys, to_values] = self.split(weights, 1, plain);

        let q = self.reshape(q, [rows, heads, plain + rotary]);
        let [turned, q] = self.split(q, 2, rotary);
        let q = swap(self, q);
        let q = self.graph.node("kv_b_proj.keys", "MatMul", &[q, to_keys]);
        let q = swap(self, q);
        let q = self.graph.node("q_concat", Op::new("Concat").option("axis", 2), &[q, turned]);
        let q = self.reshape(q, [rows, heads, 1, kv_rank + rotary]);

        let (cache, op) = (self.input(Input::Cache(0)), self.paged(self.sees_window(block)));
        let values = self.slice(cache, 3, 0..kv_rank);
        let y = self.graph.node("attention", op, &[q, cache, values]);
        let y = self.reshape(y, [rows, heads, kv_rank]);
        let (y, to_values) = (swap(self, y), self.graph.view(to_values, View::Transpose));
        let y = self.graph.node("kv_b_proj.values", "MatMul", &[y, to_values]);
        let y = swap(self, y);
        self.graph.node("heads_by_token", "Identity", &[y])
    }

    /// Scores every key for each token. That is attention's first product and a pass over its result, so attention
    /// with the narrowest values stands for it.
    fn index(&mut self, x: Value, narrow_q: Value, Indexer { heads, width }: Indexer) {
        let [q, k, weights] =
            [(Role::IndexQ, narrow_q), (Role::IndexK, x), (Role::IndexWeights, x)]
                .map(|(role, input)| self.linear(role, input));
        let [scale, bias] = ["weight", "bias"]
            .map(|name| self.vector(&format!("self_attn.indexer.k_norm.{name}"), width));
        let k = self.graph.node("indexer.k_norm", "LayerNorm", &[k, scale, bias]);
        let [q, k] = [("indexer.q", q, heads), ("indexer.k", k, 1)]
            .map(|(name, it, heads)| self.rotate(name, it, [heads, width]));
        let cache = self.input(Input::Cache(1));
        let keys = self.store("indexer.k", cache, k, [1, width]);
        let values = self.slice(keys, 3, 0..FRACTAL);
        let op = self.paged(false).option("is_causal", true).option("q_num_heads", heads);
        let scores = self.graph.node("indexer.scores", op, &[q, keys, values]);
        self.kept.extend([scores, weights]);
    }
}
