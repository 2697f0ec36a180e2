//! Specialists, the fallback and unfused epilogues, with real suppliers.

use catlass_runtime::boost_comm::{Operation, Options, Selection};
use catlass_runtime::{DType, Device, Error, Fused, Registry, Soc, Tensor, TensorDesc, bf16, f16};

fn blank() -> Device {
    Device::timing_only(Soc::named("Ascend910B2").unwrap())
}

fn factors(npu: &mut Device, [m, n, k]: [usize; 3]) -> [Tensor; 2] {
    [[m, k], [k, n]].map(|shape| npu.empty(TensorDesc::new(DType::F16, shape)).unwrap())
}

/// The libraries of what runs a linear layer, whose weights are n × k.
fn libraries(operation: &Operation, [m, n, k]: [usize; 3]) -> catlass_runtime::Result<String> {
    let mut npu = blank();
    let [a, b] = [[m, k], [n, k]].map(|it| npu.empty(TensorDesc::new(DType::F16, it)).unwrap());
    let b = b.t();
    let plan = operation.plan(&npu, &[&a, &b])?;
    plan.run(&mut npu, &[&a, &b])?;
    let (kernel, epilogue) = (plan.choice().kernel(), plan.choice().unfused_epilogue());
    Ok(Vec::from_iter([kernel].into_iter().chain(epilogue).map(|it| it.library.clone()))
        .join(" + "))
}

#[test]
fn one_request_goes_to_a_specialist_on_its_shapes_and_to_the_fallback_elsewhere() {
    let mut registry = Registry::new();
    catlass_ops_nn::register_all(&mut registry).unwrap();
    let matmul = registry.get_operation("MatMul").unwrap();
    let (decode, prefill) = ([16, 512, 512], [512, 512, 512]);
    assert_eq!(libraries(&matmul, decode).unwrap(), "ops-nn");

    catlass_kernels::linear_f16_decode::register::register(&mut registry).unwrap();
    assert_eq!(
        [decode, prefill].map(|shape| libraries(&matmul, shape).unwrap()),
        ["catlass", "ops-nn"]
    );
    assert_eq!(registry.fallbacks(), 2);

    let strict = matmul.clone().selection(Selection::new().allow_fallback(false));
    for (operation, shape, library) in [
        (&matmul.clone().backend("ops-nn"), decode, "ops-nn"),
        (&matmul.clone().backend("catlass"), prefill, "catlass"),
        (&strict, prefill, "catlass"),
    ] {
        assert_eq!(libraries(operation, shape).unwrap(), library);
    }
    assert_eq!(registry.fallbacks(), 2);

    registry.unregister("catlass", None).unwrap();
    let refusal = libraries(&strict, prefill).unwrap_err().to_string();
    assert!(
        refusal.contains("it is a fallback") && refusal.contains("these would: ops-nn"),
        "{refusal}"
    );
}

#[test]
fn an_epilogue_is_fused_where_a_kernel_has_it_and_otherwise_follows() {
    let (registry, shape) = (crate::registry(), [256, 256, 256]);
    let with = |selection: Selection, step| {
        let mut npu = blank();
        let (bias, [a, b]) =
            (npu.empty(TensorDesc::new(DType::F32, [256])).unwrap(), factors(&mut npu, shape));
        let operation = registry.create_operation("MatMul", selection, Options::new())?;
        let operation = operation.epilogue([Fused::Bias(&bias), step]);
        let route = operation.explain(&npu, &[&a, &b])?;
        operation.call(&mut npu, &[&a, &b])?;
        Ok::<_, Error>((
            route.chosen().unwrap().name.clone(),
            npu.synchronize()?.len(),
            registry.fallbacks(),
        ))
    };
    let any = Selection::new;
    assert_eq!(with(any(), Fused::Gelu).unwrap(), ("gemm_bias_gelu".into(), 1, 0));
    assert_eq!(with(any().enable_fusion(false), Fused::Gelu).unwrap(), ("matmul".into(), 2, 1));
    assert_eq!(with(any(), Fused::Tanh).unwrap(), ("matmul".into(), 2, 2));
    for selection in
        [any().allow_fallback(false), any().backend("catlass"), any().workspace_limit(1000)]
    {
        assert!(matches!(with(selection, Fused::Tanh).unwrap_err().root(), Error::NoKernel(_)));
    }
    let refusal = with(any(), Fused::Expr("x * x")).unwrap_err().to_string();
    assert!(refusal.contains("only a generated kernel has the step"), "{refusal}");
}

#[test]
fn unfused_epilogues_give_what_fused_ones_would() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let x = npu.upload(&[1.0, 2.0, 3.0, 4.0].map(bf16::from_f32), [1, 1, 2, 2]).unwrap();
    let w = npu.upload(&[1.0, -1.0].map(bf16::from_f32), [2, 1, 1, 1]).unwrap();
    let bias = npu.upload(&[10.0_f32, 2.5], [2]).unwrap();
    let conv =
        registry.get_operation("Conv2D").unwrap().epilogue([Fused::Bias(&bias), Fused::Relu]);
    let y = conv.call(&mut npu, &[&x, &w]).unwrap();
    assert_eq!(
        npu.download::<bf16>(&y).unwrap(),
        [11.0, 12.0, 13.0, 14.0, 1.5, 0.5, 0.0, 0.0].map(bf16::from_f32)
    );

    let a = npu.upload(&[100_i8, 100], [1, 2]).unwrap();
    let dequantise = registry.get_operation("MatMul").unwrap().output_dtype(DType::F16);
    for (factor, saturates, wanted) in
        [(0.5, false, 10_000.0), (8.0, false, f32::INFINITY), (8.0, true, 65_504.0)]
    {
        let operation =
            dequantise.clone().epilogue([Fused::Scale(factor)]).option("saturate", saturates);
        let y = operation.call(&mut npu, &[&a, &a.t()]).unwrap();
        assert_eq!(npu.download::<f16>(&y).unwrap(), [f16::from_f32(wanted)]);
    }
}

#[test]
fn fastest_goes_by_simulated_time_and_a_limit_keeps_workspaces_out() {
    let (registry, mut npu) = (crate::registry(), blank());
    let [a, b] = factors(&mut npu, [128, 256, 16384]);
    let matmul = registry.get_operation("MatMul").unwrap();
    let mut run = |selection: Selection| {
        let plan = matmul.clone().selection(selection).plan(&npu, &[&a, &b]).unwrap();
        npu.flush_cache();
        plan.run(&mut npu, &[&a, &b]).unwrap();
        (plan.workspace_bytes().unwrap(), npu.synchronize().unwrap()[0].time_us)
    };
    let (usual, fastest) = (run(Selection::new()), run(Selection::new().fastest()));
    let each = ["gemm_f16_f16", "gemm_f16_decode", "gemm_f16_split_k", "matmul"]
        .map(|it| run(Selection::new().variant(it)).1);
    assert_eq!(fastest.1, each.into_iter().fold(f64::MAX, f64::min));
    assert!(usual.0 > 0);
    assert_eq!(
        [usual.0, usual.0 - 1].map(|limit| run(Selection::new().workspace_limit(limit)).0),
        [usual.0, 0]
    );
}

#[test]
fn a_third_party_has_its_version_and_priority() {
    let registry = crate::registry();
    let kernel =
        registry.descriptors().into_iter().find(|it| it.signature.name() == "W8A16Quant").unwrap();
    assert_eq!((&*kernel.library, &*kernel.version, kernel.priority), ("custom_quant", "1.2.0", 2));
}
