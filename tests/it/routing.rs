//! The router's pick among the shipped recipes, against the simulated time of every other.

use catlass_runtime::boost_comm::Selection;
use catlass_runtime::{DType, Device, Order, Registry, Soc, TensorDesc};

/// m, n and k of language models' layers, whole and as one device's shard.
const LAYERS: [[usize; 3]; 40] = [
    // Narrow shards, from one token to a prompt.
    [1, 64, 7168],
    [1, 1280, 8192],
    [8, 128, 2048],
    [16, 256, 7168],
    [32, 512, 3584],
    [48, 160, 16384],
    [64, 576, 7168],
    [65, 64, 16384],
    [72, 320, 5120],
    [96, 384, 6144],
    [100, 1024, 4096],
    [128, 128, 4096],
    [128, 768, 2048],
    [160, 640, 8192],
    [192, 256, 8192],
    [256, 512, 8192],
    [300, 192, 576],
    [384, 896, 7168],
    [512, 128, 5120],
    [512, 768, 2048],
    [1024, 256, 7168],
    [2048, 64, 4096],
    [2048, 1280, 1024],
    [8192, 128, 2048],
    // Whole layers, and shards of k.
    [1, 4096, 4096],
    [4, 18944, 896],
    [24, 6144, 4096],
    [48, 4096, 512],
    [64, 32000, 512],
    [65, 3584, 3584],
    [128, 7168, 256],
    [200, 1536, 576],
    [640, 2048, 768],
    [1024, 4096, 1024],
    [4096, 576, 1536],
    // Pitches that are off a line, or off a sector.
    [16, 4096, 1376],
    [96, 1376, 4096],
    [77, 354, 2271],
    [333, 1000, 1000],
    [1500, 1025, 2049],
];

#[test]
fn the_routed_recipe_takes_at_most_15_percent_longer_than_the_best() {
    let mut registry = Registry::new();
    catlass_kernels::register_all(&mut registry).unwrap();
    let matmul = registry.get_operation("MatMul").unwrap();
    let kinds = [
        ("Ascend910B2", DType::F16, Order::RowMajor),
        ("Ascend910B2", DType::Bf16, Order::ColMajor),
        ("Ascend910B4", DType::F16, Order::ColMajor),
        ("Ascend910B3", DType::F32, Order::RowMajor),
    ];
    for (soc, dtype, order) in kinds {
        let mut worst = 1.0_f64;
        for [m, n, k] in LAYERS {
            let mut npu = Device::timing_only(Soc::named(soc).unwrap());
            let a = npu.empty(TensorDesc::new(dtype, [m, k])).unwrap();
            let b = npu.empty(TensorDesc::matrix(dtype, [k, n], order, None).unwrap()).unwrap();
            let route = matmul.explain(&npu, &[&a, &b]).unwrap();
            let able = route.candidates.iter().filter(|candidate| candidate.rejected.is_none());
            let times = Vec::from_iter(able.map(|candidate| {
                let forced = Selection::new().variant(&candidate.kernel.name);
                npu.flush_cache();
                matmul.clone().selection(forced).call(&mut npu, &[&a, &b]).unwrap();
                npu.synchronize().unwrap()[0].time_us
            }));
            let ratio = times[0] / times.iter().copied().fold(f64::MAX, f64::min);
            assert!(times.len() > 1 && ratio <= 1.15, "on {soc}, {times:?} µs: {route}");
            worst = worst.max(ratio);
        }
        println!("{dtype} with B {order} on {soc}: at worst {worst:.3} times the best");
    }
}
