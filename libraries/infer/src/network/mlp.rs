//! The second half of a transformer block: a gated MLP, or a mixture of experts.

use catlass_atb::{Op, Value, View};
use catlass_models::{Architecture, Experts, Mlp};
use catlass_runtime::boost_comm::{Options, Request, Selection};
use catlass_runtime::{Device, Registry, Step, TensorDesc};

use super::{Builder, Cut, Stack, Weight, title};

/// Whether a kernel fuses `swiglu` with the product of `x` and the stacked `gate` and `up`, and ranks
/// no lower than the kernel for each of them alone. So tuned kernels for those keep their place.
pub(super) fn has_gating_kernel(
    x: &TensorDesc,
    both: &TensorDesc,
    npu: &Device,
    registry: &Registry,
) -> bool {
    let one = TensorDesc::new(both.dtype(), [both.shape()[0] / 2, both.shape()[1]]);
    let priority = |weights: &TensorDesc, epilogue: Vec<Step>| {
        let (signature, inputs) =
            (registry.signature("MatMul").ok()?, vec![x.clone(), weights.t()]);
        let mut request = Request::new(&signature, npu.soc(), inputs, Options::new()).ok()?;
        request.output = signature.infer_with(&request.inputs, &request.options, &epilogue).ok()?;
        (request.epilogue, request.cores) = (epilogue, npu.cores());
        let choice = registry.choose("MatMul", &request, &Selection::new()).ok()?;
        choice.unfused_epilogue().is_none().then(|| choice.kernel().priority)
    };
    let fused = priority(both, vec![Step::Swiglu]);
    fused.is_some() && fused >= priority(&one, Vec::new())
}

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
        let (names, own) =
            (["gate", "up"].map(|name| format!("{path}.{name}_proj")), self.shard.of(width));
        let [gate, up] = if has_mlp_bias {
            names.map(|name| {
                self.linear(&name, x, ([width, hidden], Cut::Outputs(own.clone())), true)
            })
        } else {
            let one = Weight::new(&format!("{path}.{{}}_proj.weight"), &[width, hidden]);
            let rows = own.len() as isize;
            let both = self.weight(Weight { stack: Some(Stack::GateAndUp), ..one.cut(0, own) });
            let mut product = |name: &str, op: Op, rows: [isize; 2]| {
                let weights = self.graph.view(both, View::Slice(0, rows[0], rows[1]));
                let weights = self.graph.view(weights, View::Transpose);
                self.graph.node(title(name), op, &[x, weights])
            };
            if self.fuses_gates {
                let op = Op::new("MatMul").epilogue([Step::Swiglu]);
                return product(&format!("{path}.gate_up_proj + swiglu"), op, [0, 2 * rows]);
            }
            [0, 1].map(|half| {
                product(&names[half as usize], Op::new("MatMul"), [half * rows, (half + 1) * rows])
            })
        };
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
            self.weight(Weight {
                stack: Some(Stack::Experts(count)),
                ..one.cut(axis, self.shard.of(width))
            })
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
