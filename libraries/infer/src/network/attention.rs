//! The first half of a transformer block: attention over a paged KV cache.

use catlass_atb::{Op, Value, View};
use catlass_models::{Attention, Block, Feature, Norms, Role, Span};
use catlass_runtime::{DType, Step};

use super::{Builder, Input, Network, Place, epilogue};

impl Network {
    /// The heads in this device's cache.
    pub fn cache_heads(&self) -> usize {
        match self.model.attention {
            Attention::Grouped { kv_heads, .. } => kv_heads.div_ceil(self.shard.ranks),
            Attention::Latent(_) => 1,
        }
    }

    /// The widths of a block's two caches: of keys and of values, or of the latent and of the indexer's keys.
    pub fn cache_widths(&self, block: &Block) -> [usize; 2] {
        match self.model.attention {
            Attention::Grouped { width, .. } => [width; 2],
            Attention::Latent(it) => {
                [it.kv_rank + it.rotary, block.indexer.map_or(0, |it| it.width)]
            }
        }
    }
}

impl Builder<'_> {
    pub(super) fn attention(&mut self, block: &Block, x: Value) -> Value {
        let (y, width) = match self.model.attention {
            Attention::Grouped { kv_heads, width, norms } => {
                (self.grouped(block, x, [kv_heads, width], norms), width)
            }
            Attention::Latent(latent) => (self.latent(block, x, latent), latent.value),
        };
        let y = self.reshape(y, [self.rows(), self.own_heads() * width]);
        self.linear(Role::Out, y)
    }

    pub(super) fn own_heads(&self) -> usize {
        self.model.heads / self.shard.ranks
    }

    fn grouped(
        &mut self,
        block: &Block,
        x: Value,
        [kv_heads, width]: [usize; 2],
        norms: Norms,
    ) -> Value {
        let ([q, k, v], kv_heads) = (self.project(x), kv_heads.div_ceil(self.shard.ranks));
        let [mut q, k] =
            [("q", q, self.own_heads()), ("k", k, kv_heads)].map(|(name, y, heads)| {
                let y = self.normalise(block, name, y, [heads, width], norms);
                if block.rotates { self.rotate(name, y, [heads, width]) } else { y }
            });
        if !block.rotates && self.model.family.has(Feature::Temperature) {
            let factors = self.empty(DType::F32, [self.phase.sequences, self.phase.tokens]);
            q = self.by_sequence(q, self.own_heads() * width);
            q = self.graph.node(
                "temperature",
                epilogue([Step::RowScale]).input("row_scale", factors),
                &[q],
            );
        }
        let [k, v] = [(0, "k", k), (1, "v", v)].map(|(index, name, new)| {
            let cache = self.input(Input::Cache(index));
            self.store(name, cache, new, [kv_heads, width])
        });

        let mut op = self
            .paged(self.sees_window(block))
            .option("is_causal", true)
            .option("q_num_heads", self.own_heads());
        if self.sees_window(block) {
            op = op.input("attn_mask", self.place(Place::WindowMask));
        }
        if self.model.softcaps[0] > 0.0 {
            op = op.option("softcap", self.model.softcaps[0]);
        }
        let q = self.by_sequence(q, self.own_heads() * width);
        self.graph.node("attention", op, &[q, k, v])
    }

    fn project(&mut self, x: Value) -> [Value; 3] {
        let roles = [Role::Q, Role::K, Role::V];
        if !self.model.family.has(Feature::MergedQkv) {
            return roles.map(|role| self.linear(role, x));
        }
        let stack = self.stack(&roles);
        let all = self.multiply("qkv_proj", x, &stack, stack.all_rows(), None);
        let [q, rest] = self.split(all, 1, stack.rows[0]);
        let [k, v] = self.split(rest, 1, stack.rows[1]);
        [q, k, v]
    }

    fn normalise(
        &mut self,
        block: &Block,
        name: &str,
        x: Value,
        [heads, width]: [usize; 2],
        norms: Norms,
    ) -> Value {
        let (path, name) = (format!("self_attn.{name}_norm"), format!("{name}_norm"));
        let by_head = self.reshape(x, [self.rows(), heads, width]);
        match norms {
            Norms::Head => self.norm(&path, by_head, width),
            Norms::Weightless if block.rotates => {
                let ones = self.empty(DType::F32, [width]);
                self.norm_with(&name, by_head, ones)
            }
            Norms::None | Norms::Weightless => x,
            Norms::Whole if self.shard.ranks == 1 => self.norm(&path, x, heads * width),
            // One pass gives each row's statistic, the devices add those up, and another pass scales the rows.
            Norms::Whole => {
                let sum = Op::new("ReduceSum")
                    .option("axes", [1])
                    .option("keepdims", false)
                    .output_dtype(DType::F32);
                let own = self.graph.node(&format!("{name}.squares"), sum, &[x]);
                let (all, scale) = (
                    self.sum_among_devices(&name, own),
                    self.vector(&format!("{path}.weight"), heads * width),
                );
                let op = epilogue([Step::RowScale, Step::ColScale])
                    .input("row_scale", all)
                    .input("col_scale", scale);
                self.graph.node(&name, op, &[x])
            }
        }
    }

    pub(super) fn sees_window(&self, block: &Block) -> bool {
        self.phase.has_window && block.span != Span::Full
    }

    /// Attention over the whole cache, or over the pages of the window.
    pub(super) fn paged(&mut self, is_window: bool) -> Op {
        let places = if is_window {
            [Place::WindowTable, Place::WindowLengths]
        } else {
            [Place::Table, Place::Lengths]
        };
        let [table, lengths] = places.map(|place| self.place(place));
        Op::new("FlashAttention").input("block_table", table).input("nonpad_kv_seqlen", lengths)
    }

    /// Applies RoPE. The result is [sequences, tokens, heads × width].
    pub(super) fn rotate(&mut self, name: &str, x: Value, [heads, width]: [usize; 2]) -> Value {
        let x = self.by_sequence(x, heads * width);
        let op = Op::new("RoPE")
            .option("num_heads", heads)
            .option("rotary_embedding_dim", self.model.rotary);
        let [cos, sin, positions] =
            [Input::Wave(0), Input::Wave(1), Input::Place(Place::Positions)]
                .map(|it| self.input(it));
        self.graph.node(&format!("{name}_rope"), op, &[x, cos, sin, positions])
    }

    pub(super) fn by_sequence(&mut self, x: Value, width: usize) -> Value {
        self.reshape(x, [self.phase.sequences, self.phase.tokens, width])
    }

    /// Views `x` as [sequences, heads, tokens, width].
    pub(super) fn by_head(&mut self, x: Value, [heads, width]: [usize; 2]) -> Value {
        let x = self.reshape(x, [self.phase.sequences, self.phase.tokens, heads, width]);
        self.graph.view(x, View::Permute(vec![0, 2, 1, 3]))
    }

    pub(super) fn store(
        &mut self,
        name: &str,
        cache: Value,
        new: Value,
        heads: [usize; 2],
    ) -> Value {
        let inputs =
            [cache, self.by_head(new, heads), self.place(Place::Table), self.place(Place::Lengths)];
        self.graph.node(&format!("{name}_cache"), "KvCacheWrite", &inputs)
    }
}
