//! A linear layer whose kernel `build.rs` generates from `recipes/qkv.yaml`.

use catlass_runtime::{Device, Fused, Registry, Result, bf16};

pub mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// Computes the layer twice: by calling the kernel directly, and through the router.
fn layer(xs: &[bf16], ws: &[bf16], biases: &[f32], k: usize) -> Result<[Vec<bf16>; 2]> {
    let (m, n) = (xs.len() / k, biases.len());
    let mut npu = Device::new("Ascend910B2")?;
    let x = npu.upload(xs, [m, k])?;
    let w = npu.upload(ws, [n, k])?.t();
    let bias = npu.upload(biases, [n])?;

    let direct = kernels::qkv::launch(&mut npu, &x, &w, &bias)?;

    let mut registry = Registry::new();
    kernels::register_all(&mut registry)?;
    let matmul = registry.get_operation("MatMul")?.epilogue([Fused::Bias(&bias)]);
    let routed = matmul.call(&mut npu, &[&x, &w])?;

    Ok([npu.download(&direct)?, npu.download(&routed)?])
}

fn main() -> Result<()> {
    let xs = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(bf16::from_f32);
    let ws = [1.0, 0.0, -1.0, 2.0, 2.0, 2.0].map(bf16::from_f32);
    let [direct, routed] = layer(&xs, &ws, &[0.5, -1.0], 3)?;
    println!("direct: {direct:?}\nrouted: {routed:?}");
    Ok(())
}

#[test]
fn both_ways_give_the_product_plus_the_bias() {
    let xs = [1.0, 2.0, 3.0].map(bf16::from_f32);
    let ws = [4.0, 5.0, 6.0, -1.0, 0.0, 2.0].map(bf16::from_f32);
    let wanted = [42.0, 4.5].map(bf16::from_f32);
    assert_eq!(layer(&xs, &ws, &[10.0, -0.5], 3).unwrap(), [wanted, wanted]);
}
