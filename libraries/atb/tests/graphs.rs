//! Graphs, against sums in `f64` on the host.

use catlass_atb::{Graph, Op, Report, Settings, Value, View};
use catlass_ops_base::{Map, same_shape};
use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, Context, Library, OpType, Signature};
use catlass_runtime::{DType, Device, Registry, Step, Tensor, TensorDesc, f16};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Bench {
    context: Context,
    npu: Device,
}

impl Bench {
    /// With the operator libraries, and these recipes.
    fn new(recipes: &[&str]) -> Self {
        let mut registry = Registry::new();
        catlass_ops_math::register_all(&mut registry).unwrap();
        catlass_ops_nn::register_all(&mut registry).unwrap();
        catlass_ops_transformer::register_all(&mut registry).unwrap();
        let folder = tempfile::tempdir().unwrap();
        for (index, recipe) in recipes.iter().enumerate() {
            let path = folder.path().join(format!("mine_{index}.yaml"));
            std::fs::write(&path, recipe).unwrap();
            catlass_gen::load(path).unwrap().register(&mut registry).unwrap();
        }
        Self { context: Context::new(&registry), npu: Device::new("Ascend910B2").unwrap() }
    }

    /// Multiples of 1/8, which every float type holds exactly.
    fn tensor(&mut self, seed: usize, shape: &[usize]) -> (Tensor, Vec<f64>) {
        let value = |at: usize| ((at * 7 + at / 5 + seed * 3) % 17) as f32 / 8.0 - 1.0;
        let values: Vec<f32> = (0..shape.iter().product()).map(value).collect();
        (self.npu.upload(&values, shape).unwrap(), values.into_iter().map(f64::from).collect())
    }

    fn try_run(
        &mut self,
        graph: &Graph,
        inputs: &[&Tensor],
        settings: Settings,
    ) -> catlass_atb::Result<(Vec<Tensor>, Report)> {
        let descs: Vec<_> = inputs.iter().map(|input| input.desc().clone()).collect();
        let runner = graph.setup(&self.context, &mut self.npu, &descs, settings)?;
        let run = runner.execute(&mut self.npu, inputs)?;
        self.npu.synchronize()?;
        Ok((run.outputs().to_vec(), run.report()))
    }

    fn run(&mut self, graph: &Graph, inputs: &[&Tensor]) -> (Vec<Tensor>, Report) {
        self.try_run(graph, inputs, Settings::new()).unwrap()
    }

    fn cast(&mut self, tensor: &Tensor, to: &str) -> Tensor {
        let cast = self.context.get_operation("Cast").unwrap().option("to", to);
        cast.call(&mut self.npu, &[tensor]).unwrap()
    }

    #[track_caller]
    fn expect(&mut self, tensor: &Tensor, expected: &[f64]) {
        let found = self.npu.download::<f32>(tensor).unwrap();
        assert_eq!(found.len(), expected.len());
        for (&found, expected) in found.iter().zip(expected) {
            let error = (f64::from(found) - expected).abs();
            assert!(error <= 1e-4 * (1.0 + expected.abs()), "{found}, not {expected}");
        }
    }
}

const M: usize = 20;
const N: usize = 24;

fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    let sum = |at: usize| (0..N).map(|k| a[at / N * N + k] * b[k * N + at % N]).sum();
    (0..a.len()).map(sum).collect()
}

/// `relu(x · w + bias) + x`.
fn block() -> Graph {
    let mut graph = Graph::new("Block");
    let [x, w, bias] = graph.inputs(["x", "w", "bias"]);
    let y = graph.node("product", "MatMul", &[x, w]);
    let y = graph.node("bias", "Add", &[bias, y]);
    let y = graph.node("relu", "ReLU", &[y]);
    let y = graph.node("skip", "Add", &[y, x]);
    graph.output(y);
    graph
}

fn block_on_host(x: &[f64], w: &[f64], bias: &[f64]) -> Vec<f64> {
    let finish = |(at, sum): (usize, f64)| (sum + bias[at % N]).max(0.0) + x[at];
    product(x, w).into_iter().enumerate().map(finish).collect()
}

fn titles(report: &Report) -> Vec<String> {
    report.nodes.iter().map(|node| node.title()).collect()
}

#[test]
fn fuses_the_longest_epilogue_that_a_kernel_has() {
    let [bias, relu, all] = ["bias", "bias, relu", "bias, relu, residual"]
        .map(|steps| format!("dtype: f32\nepilogue: [{steps}]"));
    let cases: [(&[&str], bool, &[&str]); 5] = [
        (&[], true, &["product", "bias", "relu", "skip"]),
        (&[&bias], true, &["product + bias", "relu", "skip"]),
        (&[&bias, &relu], true, &["product + bias + relu", "skip"]),
        (&[&bias, &all], true, &["product + bias + relu + skip"]),
        (&[&bias, &all], false, &["product", "bias", "relu", "skip"]),
    ];
    for (recipes, fuses, expected) in cases {
        let mut bench = Bench::new(recipes);
        let [x, w, bias] = [&[M, N][..], &[N, N], &[N]].map(|shape| bench.tensor(shape[0], shape));
        let (settings, before) = (Settings::new().enable_fusion(fuses), bench.npu.elapsed_us());
        let (outputs, report) = bench.try_run(&block(), &[&x.0, &w.0, &bias.0], settings).unwrap();
        assert_eq!(titles(&report), expected);
        bench.expect(&outputs[0], &block_on_host(&x.1, &w.1, &bias.1));
        let elapsed = bench.npu.elapsed_us() - before;
        assert!(elapsed > 0.0 && (report.time_us().unwrap() - elapsed).abs() < 1e-9);
        let route = if expected.len() < 4 { "MatMul by mine_" } else { "MatMul by matmul (ops-nn" };
        assert!(report.to_string().contains(route), "{report}");
    }
}

#[test]
fn a_product_is_not_stored_in_f16_before_it_is_scaled() {
    let mut graph = Graph::new("Scaled");
    let [x, factors] = graph.inputs(["x", "factors"]);
    let y = graph.node("product", "MatMul", &[x, x]);
    let y = graph.node("scale", "Mul", &[y, factors]);
    let y = graph.node("relu", "ReLU", &[y]);
    graph.output(y);

    let mut bench = Bench::new(&[]);
    let x = bench.npu.upload(&[f16::from_f32(256.0); 4], [2, 2]).unwrap();
    let factors = bench.npu.upload(&[0.25, -0.25].map(f16::from_f32), [2]).unwrap();
    let (outputs, report) = bench.run(&graph, &[&x, &factors]);
    assert_eq!(titles(&report), ["product + scale", "relu"]);
    let wanted = [32768.0, 0.0, 32768.0, 0.0].map(f16::from_f32);
    assert_eq!(bench.npu.download::<f16>(&outputs[0]).unwrap(), wanted);
}

#[test]
fn a_bias_in_the_products_type_is_widened_for_the_shipped_kernel() {
    let mut bench = Bench::new(&[]);
    catlass_kernels::register_all(&mut bench.context.registry().clone()).unwrap();
    let [x, w, bias] = [&[M, N][..], &[N, N], &[N]].map(|shape| bench.tensor(1, shape));
    let halves = [&x.0, &w.0, &bias.0].map(|tensor| bench.cast(tensor, "f16"));
    let (outputs, report) = bench.run(&block(), &halves.each_ref());
    assert_eq!(titles(&report), ["product.bias_to_f32", "product + bias + relu", "skip"]);
    // Sums of 24 multiples of 1/64 are exact in f16.
    let expected = block_on_host(&x.1, &w.1, &bias.1).into_iter().map(f16::from_f64);
    assert_eq!(bench.npu.download::<f16>(&outputs[0]).unwrap(), Vec::from_iter(expected));
}

#[test]
fn a_product_that_another_reads_is_not_fused() {
    let mut bench = Bench::new(&["dtype: f32\nepilogue: [relu]"]);
    let mut graph = Graph::new("both");
    let [x, w] = graph.inputs(["x", "w"]);
    let y = graph.node("product", "MatMul", &[x, w]);
    let z = graph.node("relu", "ReLU", &[y]);
    graph.node("unused", "Exp", &[z]);
    [z, y].into_iter().for_each(|value| graph.output(value));
    let (x, w) = (bench.tensor(1, &[M, N]), bench.tensor(2, &[N, N]));
    let (outputs, report) = bench.run(&graph, &[&x.0, &w.0]);
    assert_eq!(titles(&report), ["product", "relu"]);
    bench.expect(&outputs[1], &product(&x.1, &w.1));
}

#[test]
fn a_product_does_not_move_past_an_update_of_its_input() {
    let mut bench = Bench::new(&["dtype: f32\nepilogue: [relu]"]);
    let mut graph = Graph::new("cached");
    let [cache, new, table, lengths, w] = graph.inputs(["cache", "new", "table", "lengths", "w"]);
    let rows = graph.view(cache, View::Reshape(vec![-1, N as isize]));
    let y = graph.node("product", "MatMul", &[rows, w]);
    graph.node("write", "KvCacheWrite", &[cache, new, table, lengths]);
    let y = graph.node("relu", "ReLU", &[y]);
    graph.output(y);
    let [cache, new] = [1, 2].map(|seed| bench.tensor(seed, &[1, 1, M, N]));
    let (table, lengths) = (bench.npu.upload(&[0], [1, 1]), bench.npu.upload(&[M as i32], [1]));
    let w = bench.tensor(3, &[N, N]);
    let (outputs, _) =
        bench.run(&graph, &[&cache.0, &new.0, &table.unwrap(), &lengths.unwrap(), &w.0]);
    bench.expect(&outputs[0], &Vec::from_iter(product(&cache.1, &w.1).iter().map(|y| y.max(0.0))));
    bench.expect(&cache.0, &new.1);
}

#[test]
fn nested_graphs_share_two_buffers_and_execute_again_without_allocating_them() {
    let mut bench = Bench::new(&["dtype: f32\nepilogue: [bias, relu, residual]"]);
    let mut graph = Graph::new("stack");
    let [mut x, w, bias] = graph.inputs(["x", "w", "bias"]);
    for layer in 0..5 {
        x = graph.graph(&format!("layer{layer}"), &block(), &[x, w, bias])[0];
    }
    graph.output(x);
    let (w, bias) = (bench.tensor(1, &[N, N]), bench.tensor(2, &[N]));
    let descs = [TensorDesc::new(DType::F32, [M, N]), w.0.desc().clone(), bias.0.desc().clone()];
    assert_eq!(graph.infer(bench.context.registry(), &descs).unwrap(), descs[..1]);

    let runner = graph.setup(&bench.context, &mut bench.npu, &descs, Settings::new()).unwrap();
    let (report, bytes) = (runner.report(), (M * N * 4) as u64);
    assert_eq!(titles(report)[4], "layer4.product + layer4.bias + layer4.relu + layer4.skip");
    assert_eq!((report.planned_bytes, report.unplanned_bytes), (2 * bytes, 4 * bytes));
    assert_eq!(report.time_us(), None);

    let inputs = [3, 4].map(|seed| bench.tensor(seed, &[M, N]));
    let before = bench.npu.memory().used;
    let runs = inputs.each_ref().map(|x| runner.execute(&mut bench.npu, &[&x.0, &w.0, &bias.0]));
    assert_eq!(bench.npu.memory().used - before, 2 * bytes, "only the outputs are new");
    for (run, (_, x)) in runs.into_iter().zip(inputs) {
        let expected = (0..5).fold(x, |x, _| block_on_host(&x, &w.1, &bias.1));
        bench.expect(&run.unwrap().outputs()[0], &expected);
    }
}

fn scaled_square() -> Op {
    const SQUARE: Signature = Signature::new("Square", OpType::Elementwise, &["x"], same_shape);
    let kernel = catlass_ops_base::Op::new("square", SQUARE, |_, operands, tiling| {
        Map::of("square", operands).tile_with(
            tiling,
            |dispatch| Ok(dispatch.shared::<f32>(AMP_LOSS_SCALE)?.map_or(1.0, |scale| *scale)),
            |core, piece, &scale| {
                let x = piece.load(core, 0, 0);
                core.mul(x, x, x);
                core.mul_scalar(x, x, scale);
                x
            },
        )
    });
    Op::plugin(kernel).unwrap()
}

#[test]
fn a_registered_graph_is_an_operator_with_a_plug_in_and_later_kernels() {
    let mut bench = Bench::new(&[]);
    let (registry, mut graph) = (bench.context.registry().clone(), Graph::new("SquaredBlock"));
    let inputs = graph.inputs(["x", "w", "bias"]);
    let y = graph.graph("block", &block(), &inputs)[0];
    let y = graph.node("square", scaled_square(), &[y]);
    graph.output(y);
    let kernel = graph.into_kernel(&registry, Settings::new()).unwrap();
    registry.register_op_library(Library::new("mine", "1.0.0").unwrap().with(kernel)).unwrap();
    assert!(registry.signature("Square").is_err());
    bench.context.state().set(AMP_LOSS_SCALE, 0.5_f32).unwrap();

    let [x, w, bias] = [&[M, N][..], &[N, N], &[N]].map(|shape| bench.tensor(5, shape));
    let expected = Vec::from_iter(block_on_host(&x.1, &w.1, &bias.1).iter().map(|y| y * y / 2.0));
    let by_columns = bench.npu.empty(TensorDesc::new(DType::F32, [N, M])).unwrap().t();
    let operation = bench.context.get_operation("SquaredBlock").unwrap().output(&by_columns);
    for launches in [5, 2] {
        let y = operation.call(&mut bench.npu, &[&x.0, &w.0, &bias.0]).unwrap();
        let reports = bench.npu.synchronize().unwrap();
        assert_eq!(reports.iter().filter(|it| it.kernel != "copy").count(), launches);
        bench.expect(&y, &expected);
        let fused = Bench::new(&["dtype: f32\nepilogue: [bias, relu, residual]"]);
        registry.shadow(fused.context.registry()).unwrap();
    }
    let refusal = operation.call(&mut bench.npu, &[&x.0, &x.0, &bias.0]).unwrap_err().to_string();
    assert!(refusal.contains("SquaredBlock, at infer: node `block.product`"), "{refusal}");
}

#[test]
fn an_operator_that_includes_itself_is_refused() {
    let mut bench = Bench::new(&[]);
    let (registry, mut graph) = (bench.context.registry().clone(), Graph::new("Loop"));
    let x = graph.input("x");
    let y = graph.node("exp", "Exp", &[x]);
    graph.output(y);
    let register = |library, graph: Graph| {
        let kernel = graph.into_kernel(&registry, Settings::new()).unwrap();
        registry.register_op_library_variants(library, "1.0.0", [kernel]).unwrap();
    };
    register("old", graph);
    let mut graph = Graph::new("Loop");
    let x = graph.input("x");
    let y = graph.node("again", "Loop", &[x]);
    graph.output(y);
    register("new", graph);
    let x = bench.tensor(0, &[4]).0;
    let refusal = registry.get_operation("Loop").unwrap().call(&mut bench.npu, &[&x]).unwrap_err();
    assert!(refusal.to_string().contains("includes itself"), "{refusal}");
}

#[test]
fn mistakes_name_their_place() {
    type Build = fn(&mut Graph, Value) -> Value;
    let cases: [(Build, &str); 7] = [
        (|it, x| it.node("a", "Rleu", &[x]), "node `a`: unknown operator `Rleu`; did you mean"),
        (|it, x| it.node("a", "MatMul", &[x, x]), "node `a`: "),
        (|it, x| it.node("a", "Add", &[x]), "node `a`: Add(a, b) is given 1 input"),
        (|it, x| it.view(x, View::Reshape(vec![7, -1])), "a view of `x`: f32[20, 24] cannot be"),
        (|it, x| it.view(x, View::Slice(2, 0, 1)), "a view of `x`: f32[20, 24] has no"),
        (|it, x| it.graph("inner", &block(), &[x])[0], "it takes (x, w, bias), but was given 1"),
        (|it, _| it.node("a", "Exp", &[Graph::new("b").input("y")]), "a value of another graph"),
    ];
    let mut bench = Bench::new(&[]);
    let x = bench.tensor(0, &[M, N]).0;
    for (build, expected) in cases {
        let mut graph = Graph::new("wrong");
        let input = graph.input("x");
        let output = build(&mut graph, input);
        graph.output(output);
        let refusal = bench.try_run(&graph, &[&x], Settings::new()).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }

    let square = bench.tensor(0, &[N, N]).0;
    let descs = [&square; 3].map(|input| input.desc().clone());
    let runner = block().setup(&bench.context, &mut bench.npu, &descs, Settings::new()).unwrap();
    let refusal = runner.execute(&mut bench.npu, &[&square, &square.t(), &square]).unwrap_err();
    assert!(refusal.to_string().contains("set up for `w` as f32[24, 24] with strides [24, 1]"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]

    /// Whatever is fused or shares a buffer, each output is what its nodes say.
    #[test]
    fn random_graphs_match_the_host(nodes in prop::collection::vec((0..7, 0..4_usize, 0..99_usize), 1..24)) {
        let mut bench = Bench::new(&[
            "dtype: f32\nepilogue: [tanh]",
            "dtype: f32\nepilogue: [residual]",
            "dtype: f32\nepilogue: [bias, residual, tanh]",
        ]);
        let [x, w, bias] = [&[N, N][..], &[N, N], &[N]].map(|shape| bench.tensor(shape.len(), shape));
        let mut graph = Graph::new("random");
        let [x_in, w_in, bias_in] = graph.inputs(["x", "w", "bias"]);
        let eighth = bench.npu.upload(&[0.125_f32], [1]).unwrap();
        let factor = graph.input("factor");
        let small = (graph.node("small", "Mul", &[w_in, factor]), Vec::from_iter(w.1.iter().map(|w| w / 8.0)));
        let mut values = vec![(x_in, x.1.clone())];
        for &(kind, back, other) in &nodes {
            let (a, on_host) = values[values.len().saturating_sub(1 + back / 2)].clone();
            let (b, other) = &values[other % values.len()];
            let each = |of: &dyn Fn(usize) -> f64| Vec::from_iter((0..N * N).map(of));
            let value = match kind {
                0 | 1 => (graph.node("product", "MatMul", &[a, small.0]), product(&on_host, &small.1)),
                2 => (graph.bias("bias", a, bias_in), each(&|at| on_host[at] + bias.1[at % N])),
                3 => (graph.node("add", "Add", &[*b, a]), each(&|at| on_host[at] + other[at])),
                4 => (graph.node("tanh", "Tanh", &[a]), each(&|at| on_host[at].tanh())),
                5 => (graph.view(a, View::Transpose), each(&|at| on_host[at % N * N + at / N])),
                _ => {
                    let last_row = graph.view(*b, View::Slice(0, -1, isize::MAX));
                    (graph.node("row", "Add", &[a, last_row]), each(&|at| on_host[at] + other[N * N - N + at % N]))
                }
            };
            values.push(value);
        }
        let kept = [&values[values.len() - 1], &values[values.len() / 2]];
        kept.iter().for_each(|(value, _)| graph.output(*value));
        let (outputs, _) = bench.run(&graph, &[&x.0, &w.0, &bias.0, &eighth]);
        outputs.iter().zip(kept).for_each(|(output, (_, expected))| bench.expect(output, expected));
    }
}

#[test]
fn a_second_output_reaches_later_nodes_whether_or_not_its_step_is_fused() {
    let fused = "{dtype: {a: f32, c: i8}, epilogue: [quantize_rows]}";
    for recipes in [&[][..], &[fused]] {
        let (mut bench, mut graph) = (Bench::new(recipes), Graph::new("Scales"));
        let [x, w] = graph.inputs(["x", "w"]);
        let (y, scales) = (
            graph.node("product", "MatMul", &[x, w]),
            graph.empty(TensorDesc::new(DType::F32, [M])),
        );
        graph.node(
            "quantise",
            Op::new("Epilogue").epilogue([Step::QuantizeRows]).input("c_scale", scales),
            &[y],
        );
        let negated = graph.node("negate", "Neg", &[scales]);
        graph.output(negated);

        let [(x, a), (w, b)] = [bench.tensor(1, &[M, N]), bench.tensor(2, &[N, N])];
        let (outputs, report) = bench.run(&graph, &[&x, &w]);
        let scale = |row: &[f64]| -row.iter().fold(0.0, |most, it| it.abs().max(most)) / 127.0;
        bench.expect(&outputs[0], &Vec::from_iter(product(&a, &b).chunks(N).map(scale)));
        assert_eq!(report.nodes.len(), 3 - recipes.len());
    }
}
