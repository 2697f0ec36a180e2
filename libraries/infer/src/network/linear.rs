//! Linear layers, wide or quantised, dense or with a group for each expert.

use std::ops::Range;

use catlass_atb::{Op, Value, View};
use catlass_models::{Activations, Feed, Linear, Product, Role, Scales};
use catlass_runtime::kernel::{MX_BLOCK, MX_DEPTH};
use catlass_runtime::{DType, Step};

use super::{Builder, Gating, Weight, epilogue, title};

/// Layers that read the same input, and whose rows the device holds in one tensor.
pub(super) struct Stack {
    layers: Vec<Linear>,
    /// The rows that the device has of each.
    pub rows: Vec<usize>,
    depth: usize,
}

impl Stack {
    pub fn all_rows(&self) -> Range<usize> {
        0..self.rows.iter().sum()
    }
}

/// A layer's name in reports.
pub(super) fn name_of(layer: &Linear) -> String {
    match layer.role {
        Role::Down(Feed::Routed) => "experts.down_proj".into(),
        _ => title(&layer.path).to_owned(),
    }
}

impl Builder<'_> {
    pub(super) fn layer(&self, role: Role) -> Option<&Linear> {
        self.layers.iter().find(|layer| layer.role == role)
    }

    pub(super) fn stack(&self, roles: &[Role]) -> Stack {
        let layers = Vec::from_iter(roles.iter().filter_map(|&role| self.layer(role).cloned()));
        let rows = layers.iter().map(|layer| layer.part(self.shard)[0].len()).collect();
        Stack { depth: layers[0].part(self.shard)[1].len(), rows, layers }
    }

    /// The rows of a layer's input.
    pub(super) fn rows_into(&self, layer: &Linear) -> usize {
        match (layer.role, layer.experts) {
            (Role::Head, _) => self.phase.sequences,
            (_, Some(experts)) => self.phase.expert_rows.unwrap_or(self.rows() * experts.per_token),
            (_, None) => self.rows(),
        }
    }

    /// Computes `x · Wᵀ` and adds any bias. All-reduces the partial sums of a layer that ends half a block.
    pub(super) fn linear(&mut self, role: Role, x: Value) -> Value {
        let stack = self.stack(&[role]);
        let (layer, name) = (&stack.layers[0], name_of(&stack.layers[0]));
        let y = self.multiply(&name, x, &stack, stack.all_rows(), None);
        if !layer.is_reduced(self.shard) {
            return y;
        }
        let y = self.sum_among_devices(&name, y);
        if layer.has_bias { self.add_bias(&name, y, &stack, stack.all_rows()) } else { y }
    }

    /// The product with some of a stack's rows, and then any `gating`.
    pub(super) fn multiply(
        &mut self,
        name: &str,
        x: Value,
        stack: &Stack,
        rows: Range<usize>,
        gating: Option<Gating>,
    ) -> Value {
        let layer = &stack.layers[0];
        let mut product = layer.product(self.dtype, self.shard);
        let narrow = gating.and_then(|it| it.narrow);
        product.steps.extend(gating.map(|_| Step::Swiglu));
        product.steps.extend(narrow.map(|_| Step::QuantizeRows));
        let Product { dtypes: [a, _, c], is_grouped, .. } = product;
        let (weights, axis) = (self.weights(stack), usize::from(is_grouped));
        let weights = self.slice(weights, axis, rows.clone());
        let weights = self.graph.view(weights, View::Transpose);
        if layer.format.is_none() && !is_grouped && product.steps == [Step::Bias] {
            // As a node of its own, it is only fused where a kernel has it.
            let y = self.graph.node(name, "MatMul", &[x, weights]);
            return self.add_bias(name, y, stack, rows);
        }

        let tokens = self.rows_into(layer);
        let activations = layer.format.and_then(|it| it.activations);
        let [x, row_scale] =
            activations.map_or([x; 2], |it| self.narrow(name, x, it, [tokens, stack.depth]));
        let mut op = Op::new(if is_grouped { "GroupedMatMul" } else { "MatMul" })
            .epilogue(product.steps.clone());
        for (index, step) in product.steps.iter().enumerate() {
            let input = match step {
                Step::RowScale => row_scale,
                Step::ColScale => self.per_output(stack, "scale", DType::F32, rows.clone()),
                Step::Bias if index == 0 && a.is_integer() && product.scales.is_none() => {
                    self.per_output(stack, "quant_bias", DType::I32, rows.clone())
                }
                Step::Bias => self.per_output(stack, "bias", DType::F32, rows.clone()),
                _ => continue,
            };
            op = op.input(step.tensor().unwrap_or_default(), input);
        }
        let op = op.output_dtype(narrow.unwrap_or(c));
        let mut op = self.with_scales(op, &product, stack, rows, tokens);
        let narrow = narrow.map(|dtype| (dtype, self.empty(DType::F32, [tokens])));
        if let Some((_, scales)) = narrow {
            op = op.input("c_scale", scales);
        }
        let inputs = [x, weights].into_iter().chain(self.group_list.filter(|_| is_grouped));
        let y = self.graph.node(name, op, &Vec::from_iter(inputs));
        self.narrowed
            .extend(narrow.map(|(dtype, scales)| {
                ((y, Activations { dtype, is_static: false }), [y, scales])
            }));
        y
    }

    /// The stack as [experts, n, k] or [n, k].
    pub(super) fn weights(&mut self, stack: &Stack) -> Value {
        let first = &stack.layers[0];
        let dtype = first.format.map_or(self.dtype, |it| it.weights);
        let weight = match first.is_merged {
            true => self.beside(stack, "weight", dtype, &[stack.all_rows().len(), stack.depth]),
            false => Weight {
                part: first.part(self.shard),
                ..self.of_each(stack, "weight", dtype, &first.shape)
            },
        };
        self.weight(weight)
    }

    /// One tensor for the whole stack, which is never loaded.
    fn beside(&self, stack: &Stack, suffix: &str, dtype: DType, shape: &[usize]) -> Weight {
        let first = &stack.layers[0];
        let experts = first.experts.map(|it| self.shard.of_experts(it.count));
        Weight { experts, ..Weight::new(&format!("{}.{suffix}", first.path), dtype, shape) }
    }

    /// A tensor of each of the stack's layers.
    fn of_each(&self, stack: &Stack, suffix: &str, dtype: DType, shape: &[usize]) -> Weight {
        let names = stack.layers.iter().map(|layer| format!("{}.{suffix}", layer.path));
        Weight { names: names.collect(), ..self.beside(stack, suffix, dtype, shape) }
    }

    /// A vector with a value for each of these rows.
    fn per_output(
        &mut self,
        stack: &Stack,
        suffix: &str,
        dtype: DType,
        rows: Range<usize>,
    ) -> Value {
        let first = &stack.layers[0];
        let [own, _] = first.part(self.shard);
        let weight = match first.is_merged {
            true => self.beside(stack, suffix, dtype, &[stack.all_rows().len()]),
            false => Weight {
                part: [0..1, own],
                ..self.of_each(stack, suffix, dtype, &first.shape[..1])
            },
        };
        let all = self.weight(weight);
        self.slice(all, usize::from(first.experts.is_some()), rows)
    }

    fn add_bias(&mut self, name: &str, y: Value, stack: &Stack, rows: Range<usize>) -> Value {
        let bias = self.per_output(stack, "bias", DType::F32, rows);
        self.graph.bias(&format!("{name}.bias"), y, bias)
    }

    /// Quantises `x`, once for all layers that read it. Also gives each token's scale.
    fn narrow(&mut self, name: &str, x: Value, how: Activations, shape: [usize; 2]) -> [Value; 2] {
        if let Some(&(_, known)) = self.narrowed.iter().find(|it| it.0 == (x, how)) {
            return known;
        }
        let scales = self.empty(DType::F32, &shape[..1]);
        let op = match how.is_static {
            // The numbers stand for the stored scale and offset.
            true => epilogue([Step::Scale(2.0), Step::Shift(1.0)]).option("saturate", true),
            false => epilogue([Step::QuantizeRows]).input("c_scale", scales),
        };
        // No operator writes fp4, so the time is that of writing fp8.
        let written = if how.dtype.bits() < 8 { DType::F8e4m3 } else { how.dtype };
        let mut narrow =
            self.graph.node(&format!("{name}.quantise"), op.output_dtype(written), &[x]);
        if written != how.dtype {
            self.kept.push(narrow);
            narrow = self.empty(how.dtype, shape);
        }
        self.narrowed.push_mut(((x, how), [narrow, scales])).1
    }

    /// Adds the scales that apply along k.
    fn with_scales(
        &mut self,
        op: Op,
        product: &Product,
        stack: &Stack,
        rows: Range<usize>,
        tokens: usize,
    ) -> Op {
        let Some(scales) = product.scales else { return op };
        let (n, k, axis) = (stack.all_rows().len(), stack.depth, usize::from(product.is_grouped));
        match scales {
            Scales::Group(group) => {
                let dtype =
                    if product.dtypes[0].bits() == 16 { product.dtypes[0] } else { DType::F32 };
                let names = [("b_scale", product.scale_type.unwrap_or(dtype))]
                    .into_iter()
                    .chain(product.has_zeros.then_some(("b_zero", DType::I8)));
                names.fold(op.option("group_size", group), |op, (name, dtype)| {
                    let all = self.weight(self.beside(stack, name, dtype, &[k.div_ceil(group), n]));
                    op.input(name, self.slice(all, axis + 1, rows.clone()))
                })
            }
            Scales::Block([outputs, inputs]) => {
                let shape = [k.div_ceil(inputs), n.div_ceil(outputs)];
                let (all, first) = (
                    self.weight(self.beside(stack, "b_scale", DType::F32, &shape)),
                    rows.start / outputs,
                );
                op.option("a_block", [1, inputs])
                    .option("b_block", [inputs, outputs])
                    .input("a_scale", self.empty(DType::F32, [tokens, shape[0]]))
                    .input(
                        "b_scale",
                        self.slice(all, axis + 1, first..first + rows.len().div_ceil(outputs)),
                    )
            }
            Scales::Mx => {
                let length = k.next_multiple_of(MX_DEPTH) / MX_BLOCK;
                let all = self.weight(self.beside(stack, "b_scale", DType::E8m0, &[n, length]));
                let own = self.slice(all, axis, rows);
                op.option("a_block", [1, MX_BLOCK])
                    .option("b_block", [MX_BLOCK, 1])
                    .input("a_scale", self.empty(DType::E8m0, [tokens, length]))
                    .input("b_scale", self.graph.view(own, View::Transpose))
            }
        }
    }
}
