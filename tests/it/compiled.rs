//! The committed crate: it is fresh, it is right, and the interpreter agrees with it.

use std::fs;

use catlass_runtime::boost_comm::{Call, Kernel, Selection};
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, Error, Fused, Registry, Soc, TensorDesc, f16};

use crate::support::{Case, Conv, Problem, try_kernel};

/// Each compiled kernel, with its recipe.
pub fn shipped() -> Vec<(Gemm, String)> {
    use catlass_kernels::*;
    let kernels = [
        conv_bias_relu::register::gemm(),
        gemm_bias_gelu::register::gemm(),
        gemm_bias_relu::register::gemm(),
        gemm_f16_910a::register::gemm(),
        gemm_f16_950::register::gemm(),
        gemm_f16_decode::register::gemm(),
        gemm_f16_f16::register::gemm(),
        gemm_f16_pad::register::gemm(),
        gemm_f16_split_k::register::gemm(),
        gemm_f16_split_tail::register::gemm(),
        gemm_f32_f32::register::gemm(),
        gemm_f32_split_tail::register::gemm(),
        gemm_fp8_950::register::gemm(),
        linear_bf16_decode::register::gemm(),
        linear_bf16_prefill::register::gemm(),
        linear_bf16_shard::register::gemm(),
        linear_bf16_split_tail::register::gemm(),
        linear_f16_decode::register::gemm(),
        linear_f16_prefill::register::gemm(),
        linear_f16_shard::register::gemm(),
        linear_f16_split_tail::register::gemm(),
        linear_f32_decode::register::gemm(),
        linear_f32_split_tail::register::gemm(),
        linear_w4a16::register::gemm(),
        linear_w4a16_bf16::register::gemm(),
        linear_w4a16_bf16_bias::register::gemm(),
        linear_w8a16::register::gemm(),
        linear_w8a16_bf16::register::gemm(),
        linear_w8a16_bf16_bias::register::gemm(),
        linear_w8a8::register::gemm(),
        moe_bf16::register::gemm(),
    ];
    // `moe_w8a8_swiglu` has two outputs, and so a test of its own.
    assert_eq!(kernels.len() + 1, fs::read_dir("recipes").unwrap().count());
    let recipe = |name: &str| fs::read_to_string(format!("recipes/{name}.yaml")).unwrap();
    kernels.map(|kernel| (kernel.clone(), recipe(kernel.name()))).into()
}

/// A problem of about these sizes, for the recipe's operator.
pub fn problem_for(recipe: &str, sizes @ [m, n, k]: [usize; 3]) -> Problem {
    if recipe.contains("op: conv2d") {
        Conv::square(k / 9 + 1, m.isqrt() + 1, n, 3, 1)
    } else if recipe.contains("along: k") {
        Problem::Grouped { sizes, groups: vec![k / 3, 0, k - k / 3], along_k: true }
    } else if recipe.contains("op: grouped_gemm") {
        Problem::Grouped { sizes, groups: vec![m / 3, 0, m - m / 3], along_k: false }
    } else {
        sizes.into()
    }
}

#[test]
fn the_committed_crate_is_fresh() {
    let generated = catlass_gen::Builder::new().out_dir("generated").check().unwrap();
    assert!(generated.is_fresh(), "run `cargo run -- generate`: {generated:#?}");
}

#[test]
fn compiled_and_interpreted_kernels_issue_the_same_instructions() {
    for (compiled, recipe) in shipped() {
        for shape in [[1, 1, 0], [17, 40, 9], [700, 530, 600], [30, 200, 2700]] {
            let case = Case::new(&recipe, problem_for(&recipe, shape));
            let mut npu = case.device();
            npu.set_cores(4).unwrap();
            let (call, _) = case.call(&mut npu);
            let [ours, theirs] = [&compiled, &case.kernel]
                .map(|kernel| kernel.plan(&mut npu, &call).unwrap().0.listing(npu.soc()).unwrap());
            assert!(ours.iter().any(|line| line.contains("Mmad")));
            assert_eq!(ours, theirs, "{} at {shape:?}", compiled.name());
        }
    }
}

#[test]
fn so_do_those_of_the_expert_layer() {
    let mut npu = Device::new("Ascend910B2").unwrap();
    let list = npu.upload(&[130_i64, 0, 20], [3]).unwrap();
    let mut empty = |dtype, shape: &[usize]| npu.empty(TensorDesc::new(dtype, shape)).unwrap();
    let call =
        Call::new(&[&empty(DType::I8, &[150, 300]), &empty(DType::I8, &[3, 600, 300]).t(), &list])
            .input("col_scale", &empty(DType::F32, &[3, 600]))
            .input("row_scale", &empty(DType::F32, &[150]))
            .input("c_scale", &empty(DType::F32, &[150]));
    let interpreted =
        try_kernel(&fs::read_to_string("recipes/moe_w8a8_swiglu.yaml").unwrap()).unwrap();
    let [ours, theirs] = [catlass_kernels::moe_w8a8_swiglu::register::gemm(), interpreted]
        .map(|kernel| kernel.plan(&mut npu, &call).unwrap().0.listing(npu.soc()).unwrap());
    assert!(ours == theirs && ours.iter().any(|line| line.contains("Div")));
}

#[test]
fn compiled_kernels_are_right() {
    for (kernel, recipe) in shipped() {
        Case::of(kernel, &recipe, problem_for(&recipe, [270, 530, 610])).verify();
    }
}

#[test]
fn the_router_picks_by_type_and_epilogue_and_explains_a_miss() {
    let mut registry = Registry::new();
    catlass_kernels::register_all(&mut registry).unwrap();
    let mut npu = Device::new("Ascend910B4").unwrap();
    let half = npu.upload(&[f16::ONE; 4], [2, 2]).unwrap();
    let single = npu.upload(&[1.0_f32; 4], [2, 2]).unwrap();
    let bias = npu.upload(&[1.0_f32, -5.0], [2]).unwrap();

    let plain = registry.get_operation("MatMul").unwrap();
    let relu = plain.clone().epilogue([Fused::Bias(&bias), Fused::Relu]);
    for (operation, input, name) in [
        (&plain, &half, "gemm_f16_f16"),
        (&plain, &single, "gemm_f32_f32"),
        (&relu, &half, "gemm_bias_relu"),
    ] {
        operation.call(&mut npu, &[input, input]).unwrap();
        assert_eq!(npu.synchronize().unwrap()[0].kernel, name);
    }
    let c = relu.call(&mut npu, &[&half, &half]).unwrap();
    assert_eq!(npu.download::<f16>(&c).unwrap(), [3.0, 0.0, 3.0, 0.0].map(f16::from_f32));

    let error = relu.call(&mut npu, &[&single, &single]).unwrap_err();
    assert!(matches!(error.root(), Error::NoKernel(_)));
    assert!(error.to_string().contains("it takes A as f16, not f32"), "{error}");
}

#[test]
fn the_router_pads_only_where_that_is_faster() {
    let (mut registry, soc) = (Registry::new(), Soc::named("Ascend910B2").unwrap());
    catlass_kernels::register_all(&mut registry).unwrap();
    let routed = registry.get_operation("MatMul").unwrap();
    let fastest = routed.clone().selection(Selection::new().fastest());
    for (m, n, k) in [(2048, 2048, 2048), (4096, 1408, 2048), (2048, 2049, 2049), (300, 200, 200)] {
        let mut npu = Device::timing_only(soc.clone());
        let [a, b] = [[m, k], [k, n]].map(|it| npu.empty(TensorDesc::new(DType::F16, it)).unwrap());
        let [routed, fastest] = [&routed, &fastest].map(|operation| {
            operation.call(&mut npu, &[&a, &b]).unwrap();
            npu.synchronize().unwrap().remove(0).kernel
        });
        assert_eq!(routed == "gemm_f16_pad", fastest == "gemm_f16_pad", "{m}x{n}x{k}");
    }
}

#[test]
fn a_loaded_recipe_shadows_the_compiled_one_of_its_name() {
    let project = crate::support::Project::with(&[("gemm_f32_f32.yaml", "dtype: bf16")]);
    let mut registry = Registry::new();
    catlass_kernels::register_all(&mut registry).unwrap();
    catlass_gen::load(project.path("")).unwrap().register(&mut registry).unwrap();

    let mut npu = Device::new("Ascend910B2").unwrap();
    let x = npu.upload(&[1.0_f32; 4], [2, 2]).unwrap();
    let error = registry
        .get_operation("MatMul")
        .unwrap()
        .selection(Selection::new().variant("gemm_f32_f32"))
        .call(&mut npu, &[&x, &x])
        .unwrap_err();
    assert!(
        error.to_string().contains("gemm_f32_f32 (catlass 1.0.0): rejected: it takes A as bf16")
    );
}
