//! The second half of a block: a gated perceptron, or a mixture of them.

use catlass_atb::{Op, Value};
use catlass_gen::model::{Architecture, Experts, Mlp};

use super::{Builder, Weight, title};

impl Builder<'_> {
    pub(super) fn mlp(&mut self, x: Value, mlp: Mlp) -> Value {
        match mlp {
            Mlp::Dense { width } => self.dense("mlp", x, width),
            Mlp::Sparse(experts) => self.mixture(x, experts),
        }
    }

    fn dense(&mut self, path: &str, x: Value, width: usize) -> Value {
        let Architecture { hidden, has_mlp_bias, .. } = self.model.architecture;
        let [gate, up] = ["gate", "up"].map(|name| {
            self.linear(&format!("{path}.{name}_proj"), x, [width, hidden], has_mlp_bias)
        });
        let inner = self.graph.node(title(&format!("{path}.swiglu")), "SwiGLU", &[gate, up]);
        self.linear(&format!("{path}.down_proj"), inner, [hidden, width], has_mlp_bias)
    }

    fn mixture(&mut self, x: Value, experts: Experts) -> Value {
        let Architecture { family, hidden, .. } = self.model.architecture;
        let Experts { count, per_token, width, shared_width, normalises } = experts;
        let (path, [gate, up, down]) = match family {
            "mixtral" => ("block_sparse_moe", ["w1", "w3", "w2"]),
            _ => ("mlp", ["gate_proj", "up_proj", "down_proj"]),
        };
        let logits = self.linear(&format!("{path}.gate"), x, [count, hidden], false);
        let shapes = [(gate, [width, hidden]), (up, [width, hidden]), (down, [hidden, width])];
        let [gate, up, down] = shapes.map(|(name, shape)| {
            let one = Weight::new(&format!("{path}.experts.{{}}.{name}.weight"), &shape);
            self.weight(Weight { experts: Some(count), ..one })
        });
        let op =
            Op::new("MoE").option("k", per_token).option("normalize_routing_weights", normalises);
        let routed = self.graph.node("experts", op, &[x, logits, gate, up, down]);
        if shared_width == 0 {
            return routed;
        }

        let mut shared = self.dense("mlp.shared_expert", x, shared_width);
        if family == "qwen2_moe" {
            let logit = self.linear("mlp.shared_expert_gate", x, [1, hidden], false);
            let share = self.graph.node("shared_expert.sigmoid", "Sigmoid", &[logit]);
            shared = self.graph.node("shared_expert.scale", "Mul", &[shared, share]);
        }
        self.graph.node("shared_expert.add", "Add", &[shared, routed])
    }
}
