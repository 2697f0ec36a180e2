//! The second half of a transformer block: a gated MLP, or a mixture of experts.

use catlass_atb::{Op, Value};
use catlass_models::{Activation, Experts, Feed, Format, Mlp, Role};
use catlass_runtime::{DType, Step};

use super::linear::name_of;
use super::{Builder, Gating, Network, Part, Phase, Place, Stage};

impl Network {
    /// For each MLP of a stage whose activation a kernel may fuse: the ways to do so, those that fuse more first.
    pub fn gatings(&self, stage: Stage, phase: &Phase) -> Vec<Vec<Gating>> {
        let builder = self.builder(stage, phase);
        let ways = |feed| {
            let format = builder.layer(Role::Down(feed))?.format;
            let narrow = format.and_then(Format::per_token).map(Some);
            Some(narrow.into_iter().chain([None]).map(|narrow| Gating { feed, narrow }).collect())
        };
        let feeds = [Feed::Dense, Feed::Shared, Feed::Routed].into_iter();
        feeds.filter(|_| self.model.activation == Activation::Silu).filter_map(ways).collect()
    }

    /// Two graphs that end in a product: that of `gate` alone, and the fused one.
    pub fn gating_choice(&self, stage: Stage, phase: &Phase, gating: Gating) -> [Part; 2] {
        [None, Some(gating)].map(|fused| {
            let mut builder = self.builder(stage, phase);
            let gate = builder.layer(Role::Gate(gating.feed)).expect("the stage has this MLP");
            let (experts, rows) = (gate.experts, builder.rows_into(gate));
            let x = builder.empty(self.dtype, [rows, self.model.hidden]);
            builder.group_list =
                experts.map(|it| builder.empty(DType::I32, [self.shard.of_experts(it.count)]));
            let [y, _] = builder.gate_and_up(gating.feed, x, fused);
            builder.finish(y)
        })
    }
}

impl Builder<'_> {
    pub(super) fn mlp(&mut self, x: Value, mlp: Mlp, gated: &[Gating]) -> Value {
        let Mlp::Sparse(experts) = mlp else { return self.feed(Feed::Dense, x, gated) };
        let mut term = self.routed(x, experts, gated);
        if experts.shared_width > 0 {
            let mut shared = self.feed(Feed::Shared, x, gated);
            if self.layer(Role::SharedGate).is_some() {
                let logit = self.linear(Role::SharedGate, x);
                let share = self.graph.node("shared_expert.sigmoid", "Sigmoid", &[logit]);
                shared = self.graph.node("shared_expert.scale", "Mul", &[shared, share]);
            }
            term = self.graph.node("shared_expert.add", "Add", &[shared, term]);
        }
        self.sum_among_devices("experts", term)
    }

    /// This device's part of the sum of each token's experts.
    fn routed(&mut self, x: Value, experts: Experts, gated: &[Gating]) -> Value {
        let (Experts { count, per_token, normalises, .. }, logits) =
            (experts, self.linear(Role::Router, x));
        let [mut chosen, mut ends] =
            [&[self.rows(), per_token][..], &[count]].map(|shape| self.empty(DType::I32, shape));
        let gate = Op::new("MoEGate").option("normalize_routing_weights", normalises);
        let weights = self.graph.node("experts.choose", gate, &[logits, chosen]);
        let mut dispatch = Op::new("MoEDispatch");
        if let Some(rows) = self.phase.expert_rows {
            (chosen, dispatch) = (self.place(Place::Chosen), dispatch.option("rows", rows));
        }
        let sorted = self.graph.node("experts.dispatch", dispatch, &[x, chosen, ends]);
        if self.phase.expert_rows.is_some() {
            ends = self.place(Place::GroupList);
        }
        self.group_list = Some(ends);
        let results = self.feed(Feed::Routed, sorted, gated);
        let combine = Op::new("MoECombine").option("num_experts", count);
        self.graph.node("experts.combine", combine, &[results, chosen, weights])
    }

    fn feed(&mut self, feed: Feed, x: Value, gated: &[Gating]) -> Value {
        let gating = gated.iter().copied().find(|it| it.feed == feed);
        let [gate, up] = self.gate_and_up(feed, x, gating);
        let name = |last: &str| format!("{}{last}", self.prefix(feed));
        let (first, second, last) = (name("activation"), name("up_shift"), name("gating"));
        let inner = match self.model.activation {
            _ if gating.is_some() => gate,
            Activation::Silu | Activation::Other(..) => {
                self.graph.node(&name("swiglu"), "SwiGLU", &[gate, up])
            }
            Activation::GeluTanh => {
                let gate = self.apply(&first, gate, [Step::GeluTanh]);
                self.graph.node(&last, "Mul", &[gate, up])
            }
            Activation::Clamped { slope, limit } => {
                let steps = [
                    Step::Clamp(f32::NEG_INFINITY, limit),
                    Step::Scale(slope),
                    Step::Silu,
                    Step::Scale(slope.recip()),
                ];
                let (gate, up) = (
                    self.apply(&first, gate, steps),
                    self.apply(&second, up, [Step::Clamp(-limit, limit), Step::Shift(1.0)]),
                );
                self.graph.node(&last, "Mul", &[gate, up])
            }
        };
        self.linear(Role::Down(feed), inner)
    }

    /// What the names of an MLP's nodes start with.
    fn prefix(&self, feed: Feed) -> String {
        let down = self.layer(Role::Down(feed)).map(name_of).unwrap_or_default();
        down.trim_end_matches("down_proj").to_owned()
    }

    /// With `gating`, both are the result of SwiGLU.
    fn gate_and_up(&mut self, feed: Feed, x: Value, gating: Option<Gating>) -> [Value; 2] {
        let (stack, prefix) = (self.stack(&[Role::Gate(feed), Role::Up(feed)]), self.prefix(feed));
        let (width, both) = (stack.rows[0], format!("{prefix}gate_up_proj"));
        if let Some(Gating { narrow, .. }) = gating {
            let last = if narrow.is_some() { " + quantise" } else { "" };
            [self.multiply(&format!("{both} + swiglu{last}"), x, &stack, stack.all_rows(), gating);
                2]
        } else if self.layer(Role::Gate(feed)).is_some_and(|layer| layer.is_merged) {
            let both = self.multiply(&both, x, &stack, stack.all_rows(), None);
            self.split(both, 1, width)
        } else {
            [("gate", 0..width), ("up", width..2 * width)].map(|(name, rows)| {
                self.multiply(&format!("{prefix}{name}_proj"), x, &stack, rows, None)
            })
        }
    }
}
