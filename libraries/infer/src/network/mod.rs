//! The network, as graphs of registry operators. Each graph lists the weights it reads, so one
//! description is used to run the model, load it and size its memory.

mod attention;
mod mlp;
mod shard;

use std::ops::Range;

use catlass_atb::{Graph, Op, Value, View};
use catlass_models::{Architecture, Mlp, Window};
use catlass_runtime::{DType, Device, Registry, TensorDesc};

pub(crate) use self::attention::{cache_shape, rotary_width};
pub(crate) use self::shard::Shard;
use crate::Model;

pub(crate) const EMBEDDING: &str = "model.embed_tokens.weight";
pub(crate) const HEAD: &str = "lm_head.weight";

/// Several tensors of a checkpoint that the device holds as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stack {
    /// A matrix for each of so many experts.
    Experts(usize),
    /// One matrix, with the rows of `gate` and then those of `up`.
    GateAndUp,
}

/// A matrix, a vector, or a stack of matrices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Weight {
    /// The tensor's name in the checkpoint. `{}` stands for the member of a stack.
    pub name: String,
    /// The shape of one tensor in the checkpoint.
    pub shape: Vec<usize>,
    pub stack: Option<Stack>,
    /// The rows and the columns that the device holds.
    pub part: [Range<usize>; 2],
}

impl Weight {
    fn new(name: &str, shape: &[usize]) -> Self {
        let (name, shape) = (name.to_owned(), shape.to_vec());
        let whole = Self { name, shape, stack: None, part: [0..0, 0..0] };
        Self { part: whole.sides().map(|side| 0..side), ..whole }
    }

    fn cut(mut self, axis: usize, kept: Range<usize>) -> Self {
        self.part[axis] = kept;
        self
    }

    /// The number of tensors in the checkpoint.
    pub fn members(&self) -> usize {
        match self.stack {
            None => 1,
            Some(Stack::Experts(count)) => count,
            Some(Stack::GateAndUp) => 2,
        }
    }

    /// The name of one of them.
    pub fn name_of(&self, member: usize) -> String {
        match self.stack {
            None | Some(Stack::Experts(_)) => self.name.replace("{}", &member.to_string()),
            Some(Stack::GateAndUp) => self.name.replace("{}", ["gate", "up"][member]),
        }
    }

    /// The rows and columns. A vector counts as one row.
    pub fn sides(&self) -> [usize; 2] {
        [if self.shape.len() == 2 { self.shape[0] } else { 1 }, self.shape[self.shape.len() - 1]]
    }

    /// The tensor as stored on the device. Vectors stay in `f32`, the type in which recipes take a
    /// bias.
    pub fn desc(&self, dtype: DType) -> TensorDesc {
        let [rows, cols] = self.part.each_ref().map(Range::len);
        match (self.shape.len(), self.stack) {
            (1, _) => TensorDesc::new(DType::F32, [cols]),
            (_, None | Some(Stack::GateAndUp)) => {
                TensorDesc::new(dtype, [self.members() * rows, cols])
            }
            (_, Some(Stack::Experts(experts))) => TensorDesc::new(dtype, [experts, rows, cols]),
        }
    }
}

/// How a linear layer is split across devices.
#[derive(Clone)]
enum Cut {
    Whole,
    /// Column-parallel: the device computes these outputs.
    Outputs(Range<usize>),
    /// Row-parallel: the device reads these inputs and computes a partial sum of every output.
    Inputs(Range<usize>),
}

/// A graph whose last inputs are these weights.
pub(crate) struct Part {
    pub graph: Graph,
    /// The same graph, but with one product for `gate`, `up` and SwiGLU.
    gated: Option<Graph>,
    pub weights: Vec<Weight>,
}

impl Part {
    /// The graph for a pass whose hidden states are `x`.
    pub fn graph_for(&self, x: &TensorDesc, npu: &Device, registry: &Registry) -> &Graph {
        let weights = self.weights.iter().find(|it| it.stack == Some(Stack::GateAndUp));
        let is_served =
            weights.is_some_and(|it| mlp::has_gating_kernel(x, &it.desc(x.dtype()), npu, registry));
        self.gated.as_ref().filter(|_| is_served).unwrap_or(&self.graph)
    }
}

/// The network of a model: its embedding, a graph for each kind of block, and its head.
pub(crate) struct Network {
    pub parts: Vec<Part>,
    pub stages: Vec<Stage>,
}

/// One execution of a `Part` within a forward pass.
pub(crate) struct Stage {
    pub part: usize,
    pub block: Option<usize>,
    /// Whether this block uses sliding-window attention.
    pub slides: bool,
}

impl Network {
    pub fn of(model: &Model, shard: Shard, window: Option<&Window>, ties_embeddings: bool) -> Self {
        let builder = |name| Builder {
            model,
            shard,
            graph: Graph::new(name),
            weights: Vec::new(),
            fuses_gates: false,
        };
        let (mut parts, mut kinds) = (vec![builder("embedding").embedding()], Vec::new());
        let mut stages = vec![Stage { part: 0, block: None, slides: false }];
        for (block, &mlp) in model.architecture.blocks.iter().enumerate() {
            let slides = window.is_some_and(|window| window.slides[block]);
            let kind = kinds.iter().position(|&kind| kind == (mlp, slides)).unwrap_or_else(|| {
                let gated = Builder { fuses_gates: true, ..builder("block") }.block(mlp, slides);
                parts
                    .push(Part { gated: Some(gated.graph), ..builder("block").block(mlp, slides) });
                kinds.push((mlp, slides));
                kinds.len() - 1
            });
            stages.push(Stage { part: 1 + kind, block: Some(block), slides });
        }
        stages.push(Stage { part: parts.len(), block: None, slides: false });
        parts.push(builder("head").head(ties_embeddings));
        Self { parts, stages }
    }

    /// The weights of a stage, under their full checkpoint names.
    pub fn weights(&self, &Stage { part, block, .. }: &Stage) -> impl Iterator<Item = Weight> {
        let prefix = block.map_or(String::new(), |block| format!("model.layers.{block}."));
        let weights = self.parts[part].weights.iter();
        weights.map(move |weight| Weight {
            name: format!("{prefix}{}", weight.name),
            ..weight.clone()
        })
    }
}

struct Builder<'a> {
    model: &'a Model,
    shard: Shard,
    graph: Graph,
    weights: Vec<Weight>,
    fuses_gates: bool,
}

impl Builder<'_> {
    /// Looks up the embedding row of each token id.
    fn embedding(mut self) -> Part {
        let Architecture { vocabulary, hidden, .. } = self.model.architecture;
        let ids = self.graph.input("ids");
        let table = self.weight(Weight::new(EMBEDDING, &[vocabulary, hidden]));
        let x = self.graph.node("embed_tokens", "Gather", &[table, ids]);
        self.finish(x)
    }

    fn block(mut self, mlp: Mlp, slides: bool) -> Part {
        let (hidden, x) = (self.model.architecture.hidden, self.graph.input("x"));
        let memory = attention::Memory::inputs(&mut self.graph, slides);

        let normal = self.norm("input_layernorm", x, hidden);
        let attended = self.attention(normal, memory);
        let x = self.graph.node("attention_residual", "Add", &[attended, x]);

        let normal = self.norm("post_attention_layernorm", x, hidden);
        let mixed = self.mlp(normal, mlp);
        let x = self.graph.node("mlp_residual", "Add", &[mixed, x]);
        self.finish(x)
    }

    /// Computes the logits for the next token. The result has one row per device.
    fn head(mut self, ties_embeddings: bool) -> Part {
        let Architecture { vocabulary, hidden, .. } = self.model.architecture;
        let x = self.graph.input("x");
        let last = self.graph.view(x, View::Slice(0, -1, isize::MAX));
        let normal = self.norm("model.norm", last, hidden);
        let rows = self.shard.of_vocabulary(vocabulary);
        let weights = if ties_embeddings {
            let all = self.weight(Weight::new(EMBEDDING, &[vocabulary, hidden]));
            self.graph.view(all, View::Slice(0, rows.start as isize, rows.end as isize))
        } else {
            self.weight(Weight::new(HEAD, &[vocabulary, hidden]).cut(0, rows))
        };
        let weights = self.graph.view(weights, View::Transpose);
        let logits = self.graph.node("lm_head", "MatMul", &[normal, weights]);
        let logits = self.among_devices("all_gather", "AllGather", logits);
        self.finish(logits)
    }

    fn weight(&mut self, weight: Weight) -> Value {
        self.graph.input(&self.weights.push_mut(weight).name)
    }

    fn norm(&mut self, path: &str, x: Value, width: usize) -> Value {
        let scale = self.weight(Weight::new(&format!("{path}.weight"), &[width]));
        let op = Op::new("RMSNorm").option("epsilon", self.model.epsilon);
        self.graph.node(title(path), op, &[x, scale])
    }

    /// Computes `x · Wᵀ`, where W is n × k. All-reduces the partial sums of a row-parallel layer.
    fn linear(
        &mut self,
        path: &str,
        x: Value,
        (shape, cut): ([usize; 2], Cut),
        has_bias: bool,
    ) -> Value {
        let mut y = self.product(path, x, shape, cut.clone());
        let mut bias = Weight::new(&format!("{path}.bias"), &shape[..1]);
        match cut {
            Cut::Whole => {}
            Cut::Outputs(kept) => bias = bias.cut(1, kept),
            Cut::Inputs(_) => y = self.sum_among_devices(path, y),
        }
        if has_bias {
            let bias = self.weight(bias);
            y = self.graph.bias(&format!("{}.bias", title(path)), y, bias);
        }
        y
    }

    fn product(&mut self, path: &str, x: Value, shape: [usize; 2], cut: Cut) -> Value {
        let whole = Weight::new(&format!("{path}.weight"), &shape);
        let weights = self.weight(match cut {
            Cut::Whole => whole,
            Cut::Outputs(kept) => whole.cut(0, kept),
            Cut::Inputs(kept) => whole.cut(1, kept),
        });
        let weights = self.graph.view(weights, View::Transpose);
        self.graph.node(title(path), "MatMul", &[x, weights])
    }

    fn sum_among_devices(&mut self, path: &str, term: Value) -> Value {
        self.among_devices(&format!("{}.all_reduce", title(path)), "AllReduce", term)
    }

    fn among_devices(&mut self, name: &str, collective: &str, x: Value) -> Value {
        if self.shard.ranks == 1 { x } else { self.graph.node(name, collective, &[x]) }
    }

    fn finish(mut self, output: Value) -> Part {
        self.graph.output(output);
        Part { graph: self.graph, gated: None, weights: self.weights }
    }
}

/// A module's name in reports: `self_attn.q_proj` is `q_proj`.
fn title(path: &str) -> &str {
    path.split_once('.').map_or(path, |(_, rest)| rest)
}
