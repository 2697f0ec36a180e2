//! Simulated time, which is the same on every host.

use catlass_runtime::boost_comm::Selection;
use catlass_runtime::{DType, Device, Soc, Tensor, TensorDesc};

fn empty(npu: &mut Device, dtype: DType, shape: &[usize]) -> Tensor {
    npu.empty(TensorDesc::new(dtype, shape)).unwrap()
}

/// Its bytes by HBM's rate, over its time. The tensors are many times L2, so that few writes stay there.
fn share_of_hbm(soc: &str, dtype: DType, operator: &str, shapes: &[&[usize]]) -> f64 {
    let mut npu = Device::timing_only(Soc::named(soc).unwrap());
    let inputs = Vec::from_iter(shapes.iter().map(|shape| empty(&mut npu, dtype, shape)));
    let mut operation = crate::registry().get_operation(operator).unwrap();
    if (operator, dtype) == ("GELU", DType::F16) {
        // By the error function, 16-bit elements come faster than the vector unit can take them.
        operation = operation.option("approximate", "tanh");
    }
    let y = operation.call(&mut npu, &Vec::from_iter(&inputs)).unwrap();
    let bytes: u64 = inputs.iter().chain([&y]).map(|it| it.desc().bytes().unwrap()).sum();
    let reports = npu.synchronize().unwrap();
    let through_hbm: u64 = reports.iter().map(|it| it.traffic.from_hbm + it.traffic.to_hbm).sum();
    bytes.min(through_hbm) as f64 / (npu.soc().hbm_gb_s() * 1e3) / npu.elapsed_us()
}

#[test]
fn large_vector_operators_keep_hbm_busy() {
    let (x, row): (&[usize], &[usize]) = (&[65536, 4096], &[4096]);
    let cases: [(&str, &[&[usize]]); 11] = [
        ("Sub", &[x, &[1]]),
        ("Add", &[x, x]),
        ("Mul", &[x, row]),
        ("ReLU", &[x]),
        ("GELU", &[x]),
        ("SwiGLU", &[x, x]),
        ("ReduceSum", &[x]),
        ("Softmax", &[x]),
        ("RMSNorm", &[x, row]),
        ("LayerNorm", &[x, row, row]),
        ("Transpose", &[x]),
    ];
    let mut slow = Vec::new();
    for (operator, shapes) in cases {
        let runs = ["Ascend910B2", "Ascend950PR"]
            .map(|soc| [DType::F16, DType::F32].map(|dtype| (soc, dtype)));
        let shares = runs
            .as_flattened()
            .iter()
            .map(|&(soc, dtype)| share_of_hbm(soc, dtype, operator, shapes));
        let shares = Vec::from_iter(shares);
        println!("{operator}: {shares:.2?}");
        slow.extend(shares.iter().any(|&share| share < 0.75).then_some(operator));
    }
    assert_eq!(slow, [""; 0]);
}

#[test]
fn an_operator_finds_in_l2_what_the_one_before_has_written() {
    let (registry, mut npu) =
        (crate::registry(), Device::timing_only(Soc::named("Ascend910B2").unwrap()));
    let mut x = empty(&mut npu, DType::F16, &[1000, 1000]);
    for (operator, inputs) in
        [("MatMul", 2), ("ReLU", 1), ("Softmax", 1), ("Add", 2), ("MatMul", 2)]
    {
        x = registry.get_operation(operator).unwrap().call(&mut npu, &[&x; 2][..inputs]).unwrap();
    }
    let from_hbm = Vec::from_iter(npu.synchronize().unwrap().iter().map(|it| it.traffic.from_hbm));
    assert_eq!(from_hbm, [2_000_000, 0, 0, 0, 0]);
}

#[test]
fn the_fallback_is_no_slower_than_the_default_recipe() {
    let matmul = crate::registry().get_operation("MatMul").unwrap();
    for [m, n, k] in [[1, 4096, 4096], [300, 700, 900], [2048, 2048, 2048]] {
        let [fallback, generated] = [
            matmul.clone().backend("ops-nn"),
            matmul.clone().selection(Selection::new().variant("gemm_f16_f16")),
        ]
        .map(|matmul| {
            let mut npu = Device::timing_only(Soc::named("Ascend910B2").unwrap());
            let [a, b] = [[m, k], [k, n]].map(|shape| empty(&mut npu, DType::F16, &shape));
            matmul.call(&mut npu, &[&a, &b]).unwrap();
            npu.synchronize().unwrap()[0].time_us
        });
        assert!(fallback < 1.03 * generated, "{m}x{n}x{k}: {fallback} against {generated} µs");
    }
}

#[test]
fn the_same_copies_take_the_same_time_whatever_shape_the_tensor_has() {
    let gelu = crate::registry().get_operation("GELU").unwrap();
    let times = [&[2049, 512][..], &[512, 2049], &[2049 * 512]].map(|shape| {
        let mut npu = Device::timing_only(Soc::named("Ascend910B2").unwrap());
        let x = empty(&mut npu, DType::F32, shape);
        gelu.call(&mut npu, &[&x]).unwrap();
        npu.synchronize().unwrap()[0].time_us
    });
    assert!(times.iter().all(|time| (time / times[0] - 1.0).abs() < 0.03), "{times:?}");
}
