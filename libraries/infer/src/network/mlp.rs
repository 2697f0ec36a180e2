//! The second half of a transformer block: a gated MLP, or a mixture of experts.

use catlass_atb::{Op, Value};
use catlass_models::{Architecture, Experts, Mlp};

use super::{Builder, Cut, Weight, title};

impl Builder<'_> {
    pub(super) fn mlp(&mut self, x: Value, mlp: Mlp) -> Value {
        match mlp {
            Mlp::Dense { width } => {
                let Architecture { hidden, has_mlp_bias, .. } = self.model.architecture;
                let inner = self.gated("mlp", x, width);
                let shape = ([hidden, width], Cut::Inputs(self.shard.of(width)));
                self.linear("mlp.down_proj", inner, shape, has_mlp_bias)
            }
            Mlp::Sparse(experts) => {
                let term = self.mixture(x, experts);
                self.sum_among_devices("experts", term)
            }
        }
    }

    /// This device's slice of a gated MLP's hidden activations.
    fn gated(&mut self, path: &str, x: Value, width: usize) -> Value {
        let Architecture { hidden, has_mlp_bias, .. } = self.model.architecture;
        let shape = ([width, hidden], Cut::Outputs(self.shard.of(width)));
        let [gate, up] = ["gate", "up"].map(|name| {
            self.linear(&format!("{path}.{name}_proj"), x, shape.clone(), has_mlp_bias)
        });
        self.graph.node(title(&format!("{path}.swiglu")), "SwiGLU", &[gate, up])
    }

    /// This device's partial sum of a mixture of experts. Each device holds a slice of every
    /// expert.
    fn mixture(&mut self, x: Value, experts: Experts) -> Value {
        let Architecture { family, hidden, .. } = self.model.architecture;
        let Experts { count, per_token, width, shared_width, normalises } = experts;
        let (path, [gate, up, down]) = match family {
            "mixtral" => ("block_sparse_moe", ["w1", "w3", "w2"]),
            _ => ("mlp", ["gate_proj", "up_proj", "down_proj"]),
        };
        let logits = self.product(&format!("{path}.gate"), x, [count, hidden], Cut::Whole);
        let shapes =
            [(gate, [width, hidden], 0), (up, [width, hidden], 0), (down, [hidden, width], 1)];
        let [gate, up, down] = shapes.map(|(name, shape, axis)| {
            let one = Weight::new(&format!("{path}.experts.{{}}.{name}.weight"), &shape);
            self.weight(Weight { experts: Some(count), ..one.cut(axis, self.shard.of(width)) })
        });
        let op =
            Op::new("MoE").option("k", per_token).option("normalize_routing_weights", normalises);
        let routed = self.graph.node("experts", op, &[x, logits, gate, up, down]);
        if shared_width == 0 {
            return routed;
        }

        let (inner, own) = (
            self.gated("mlp.shared_expert", x, shared_width),
            Cut::Inputs(self.shard.of(shared_width)),
        );
        let mut shared =
            self.product("mlp.shared_expert.down_proj", inner, [hidden, shared_width], own);
        if family == "qwen2_moe" {
            let logit = self.product("mlp.shared_expert_gate", x, [1, hidden], Cut::Whole);
            let share = self.graph.node("shared_expert.sigmoid", "Sigmoid", &[logit]);
            shared = self.graph.node("shared_expert.scale", "Mul", &[shared, share]);
        }
        self.graph.node("shared_expert.add", "Add", &[shared, routed])
    }
}
