//! The network, as graphs of registry operators. Each graph lists the weights it reads, so one
//! description is used to run the model, load it and size its memory.
//!
//! The graphs of what can only be estimated have the launches and the traffic of the real thing. They may order
//! elements otherwise than a checkpoint does.

mod attention;
mod latent;
mod linear;
mod mlp;
mod weight;

use catlass_atb::{Graph, Op, Value, View};
use catlass_models::{Activations, Architecture, Block, Feature, Feed, Linear, Role, Shard, Span};
use catlass_runtime::boost_comm::EPILOGUE;
use catlass_runtime::{DType, Step, TensorDesc};

pub(crate) use self::weight::Weight;

pub(crate) const EMBEDDING: &str = "model.embed_tokens.weight";
pub(crate) const HEAD: &str = "lm_head.weight";

/// What the graphs of one forward pass depend on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Phase {
    pub sequences: usize,
    /// The new tokens of each.
    pub tokens: usize,
    /// Whether the cache has earlier ones.
    pub has_past: bool,
    /// Whether some blocks see only some of the keys.
    pub has_window: bool,
    /// The rows of this device's experts, if the host has drawn a routing in the router's place.
    pub expert_rows: Option<usize>,
}

/// A tensor that a graph is given.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Input {
    /// The token ids, or the previous stage's result.
    X,
    /// The first or the second tensor of the block's cache.
    Cache(usize),
    /// The cosines or the sines.
    Wave(usize),
    Place(Place),
    Weight(Weight),
}

/// A tensor that the host makes for each pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Table,
    Lengths,
    Positions,
    WindowTable,
    WindowLengths,
    WindowMask,
    Chosen,
    GroupList,
}

pub(crate) struct Part {
    pub graph: Graph,
    pub inputs: Vec<Input>,
}

/// One execution of a graph within a forward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Embedding,
    Block(usize),
    Head,
}

impl Stage {
    pub fn block(self) -> Option<usize> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }
}

/// One device's share of a model.
pub(crate) struct Network {
    pub model: Architecture,
    pub epsilon: f32,
    pub dtype: DType,
    pub shard: Shard,
}

impl Network {
    pub fn stages(&self) -> impl Iterator<Item = Stage> + use<> {
        let blocks = (0..self.model.blocks.len()).map(Stage::Block);
        [Stage::Embedding].into_iter().chain(blocks).chain([Stage::Head])
    }

    /// The first stage that has the same graph.
    pub fn first_like(&self, stage: Stage) -> Stage {
        let blocks = &self.model.blocks;
        let first =
            stage.block().and_then(|block| blocks.iter().position(|it| *it == blocks[block]));
        first.map_or(stage, Stage::Block)
    }

    /// The span of the blocks that do not see all keys of a sequence of this length.
    pub fn window(&self, length: usize) -> Option<Span> {
        self.model
            .blocks
            .iter()
            .map(|block| block.span.within(length))
            .find(|&span| span != Span::Full)
    }

    /// The graph of a stage.
    pub fn part(&self, stage: Stage, phase: &Phase, gated: &[Gating]) -> Part {
        let mut builder = self.builder(stage, phase);
        let x = builder.input(Input::X);
        let y = match stage {
            Stage::Embedding => builder.embedding(x),
            Stage::Block(block) => builder.block(&self.model.blocks[block], x, gated),
            Stage::Head => builder.head(x),
        };
        builder.finish(y)
    }

    /// The weights of a stage. All phases have the same.
    pub fn weights(&self, stage: Stage) -> Vec<Weight> {
        let phase = Phase { sequences: 1, tokens: 1, ..Phase::default() };
        let inputs = self.part(stage, &phase, &[]).inputs.into_iter();
        inputs
            .filter_map(|input| if let Input::Weight(it) = input { Some(it) } else { None })
            .collect()
    }

    fn builder<'a>(&'a self, stage: Stage, phase: &'a Phase) -> Builder<'a> {
        let (name, layers) = match stage {
            Stage::Embedding => ("embedding", Vec::new()),
            Stage::Block(block) => ("block", self.model.linears(&self.model.blocks[block])),
            Stage::Head => ("head", vec![self.model.head()]),
        };
        let (Self { model, epsilon, dtype, shard }, graph) = (self, Graph::new(name));
        let (inputs, narrowed, group_list, kept) = Default::default();
        Builder {
            model,
            epsilon: *epsilon,
            dtype: *dtype,
            shard: *shard,
            phase,
            layers,
            graph,
            inputs,
            narrowed,
            group_list,
            kept,
        }
    }
}

/// An MLP whose `gate`, `up` and SwiGLU are one product.
#[derive(Clone, Copy)]
pub struct Gating {
    feed: Feed,
    /// The type that the product also quantises each token to, for `down`.
    narrow: Option<DType>,
}

struct Builder<'a> {
    model: &'a Architecture,
    epsilon: f32,
    dtype: DType,
    shard: Shard,
    phase: &'a Phase,
    layers: Vec<Linear>,
    graph: Graph,
    inputs: Vec<(Input, Value)>,
    /// Each value that has been quantised, how, and the result with its scales.
    narrowed: Vec<((Value, Activations), [Value; 2])>,
    /// That of the routed experts' products.
    group_list: Option<Value>,
    /// Results that no node reads, although they take time.
    kept: Vec<Value>,
}

impl Builder<'_> {
    /// Looks up the embedding row of each token id.
    fn embedding(&mut self, ids: Value) -> Value {
        let table = self.table();
        let x = self.graph.node("embed_tokens", "Gather", &[table, ids]);
        match self.model.family.has(Feature::ScaledEmbedding) {
            true => self.apply("embed_scale", x, [Step::Scale((self.model.hidden as f32).sqrt())]),
            false => x,
        }
    }

    fn table(&mut self) -> Value {
        let Architecture { vocabulary, hidden, .. } = *self.model;
        self.weight(Weight::new(EMBEDDING, self.dtype, &[vocabulary, hidden]))
    }

    fn block(&mut self, block: &Block, x: Value, gated: &[Gating]) -> Value {
        let (hidden, has_output_norms) =
            (self.model.hidden, self.model.family.has(Feature::OutputNorms));
        let normal = self.norm("input_layernorm", x, hidden);
        let mut attended = self.attention(block, normal);
        if has_output_norms {
            attended = self.norm("post_attention_layernorm", attended, hidden);
        }
        let x = self.graph.node("attention_residual", "Add", &[attended, x]);

        let name =
            if has_output_norms { "pre_feedforward_layernorm" } else { "post_attention_layernorm" };
        let normal = self.norm(name, x, hidden);
        let mut mixed = self.mlp(normal, block.mlp, gated);
        if has_output_norms {
            mixed = self.norm("post_feedforward_layernorm", mixed, hidden);
        }
        self.graph.node("mlp_residual", "Add", &[mixed, x])
    }

    /// Computes the logits for each sequence's next token. The result has those rows for each device in turn.
    fn head(&mut self, x: Value) -> Value {
        let Architecture { vocabulary, hidden, softcaps: [_, cap], .. } = *self.model;
        let x = self.reshape(x, [self.phase.sequences, self.phase.tokens, hidden]);
        let last = self.graph.view(x, View::Slice(1, -1, isize::MAX));
        let last = self.reshape(last, [self.phase.sequences, hidden]);
        let normal = self.norm("model.norm", last, hidden);
        let mut logits = if self.model.ties_embeddings {
            let table = self.table();
            let own = self.slice(table, 0, self.shard.of_vocabulary(vocabulary));
            let own = self.graph.view(own, View::Transpose);
            self.graph.node("lm_head", "MatMul", &[normal, own])
        } else {
            self.linear(Role::Head, normal)
        };
        if cap > 0.0 {
            logits = self.apply(
                "softcap",
                logits,
                [Step::Scale(cap.recip()), Step::Tanh, Step::Scale(cap)],
            );
        }
        self.among_devices("all_gather", "AllGather", logits)
    }

    /// The new tokens of all sequences.
    fn rows(&self) -> usize {
        self.phase.sequences * self.phase.tokens
    }

    fn input(&mut self, input: Input) -> Value {
        if let Some(&(_, known)) = self.inputs.iter().find(|it| it.0 == input) {
            return known;
        }
        let name =
            if let Input::Weight(it) = &input { it.names[0].clone() } else { format!("{input:?}") };
        self.inputs.push_mut((input, self.graph.input(&name))).1
    }

    fn weight(&mut self, weight: Weight) -> Value {
        self.input(Input::Weight(weight))
    }

    fn place(&mut self, place: Place) -> Value {
        self.input(Input::Place(place))
    }

    /// Vectors stay in `f32`, the type in which recipes take them.
    fn vector(&mut self, name: &str, length: usize) -> Value {
        self.weight(Weight::new(name, DType::F32, &[length]))
    }

    fn empty(&mut self, dtype: DType, shape: impl AsRef<[usize]>) -> Value {
        self.graph.empty(TensorDesc::new(dtype, shape))
    }

    fn norm(&mut self, path: &str, x: Value, width: usize) -> Value {
        let scale = self.vector(&format!("{path}.weight"), width);
        self.norm_with(title(path), x, scale)
    }

    fn norm_with(&mut self, name: &str, x: Value, scale: Value) -> Value {
        self.graph.node(name, Op::new("RMSNorm").option("epsilon", self.epsilon), &[x, scale])
    }

    fn apply(&mut self, name: &str, x: Value, steps: impl IntoIterator<Item = Step>) -> Value {
        self.graph.node(name, epilogue(steps), &[x])
    }

    fn reshape(&mut self, x: Value, shape: impl IntoIterator<Item = usize>) -> Value {
        self.graph.view(x, View::Reshape(shape.into_iter().map(|extent| extent as isize).collect()))
    }

    fn slice(&mut self, x: Value, axis: usize, kept: std::ops::Range<usize>) -> Value {
        self.graph.view(x, View::Slice(axis, kept.start as isize, kept.end as isize))
    }

    fn split(&mut self, x: Value, axis: usize, at: usize) -> [Value; 2] {
        [0..at, at..isize::MAX as usize].map(|kept| self.slice(x, axis, kept))
    }

    fn sum_among_devices(&mut self, name: &str, term: Value) -> Value {
        self.among_devices(&format!("{name}.all_reduce"), "AllReduce", term)
    }

    fn among_devices(&mut self, name: &str, collective: &str, x: Value) -> Value {
        if self.shard.ranks == 1 { x } else { self.graph.node(name, collective, &[x]) }
    }

    fn finish(mut self, output: Value) -> Part {
        [output].into_iter().chain(self.kept).for_each(|value| self.graph.output(value));
        Part { graph: self.graph, inputs: self.inputs.into_iter().map(|it| it.0).collect() }
    }
}

fn epilogue(steps: impl IntoIterator<Item = Step>) -> Op {
    Op::new(EPILOGUE.name()).epilogue(steps)
}

/// A module's name in reports: `self_attn.q_proj` is `q_proj`.
fn title(path: &str) -> &str {
    path.split_once('.').map_or(path, |(_, rest)| rest)
}
