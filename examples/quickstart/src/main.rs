//! Asks the registry for `MatMul`, runs the kernel that the router picks, and checks every value.

use std::error::Error;

use catlass_runtime::{Device, Registry, f16};

pub mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

const M: usize = 300;
const N: usize = 520;
const K: usize = 410;

fn main() -> Result<(), Box<dyn Error>> {
    let mut registry = Registry::new();
    kernels::register_all(&mut registry)?;

    // Small integers, so that the right answer is exact.
    let a_at = |row: usize, k: usize| ((row * 7 + k * 3) % 5) as f32 - 2.0;
    let b_at = |k: usize, col: usize| ((k * k + col * 11) % 3) as f32 - 1.0;
    let a: Vec<f16> = (0..M * K).map(|at| f16::from_f32(a_at(at / K, at % K))).collect();
    let b: Vec<f16> = (0..K * N).map(|at| f16::from_f32(b_at(at / N, at % N))).collect();

    let mut npu = Device::new("Ascend910B2")?;
    let (a, b) = (npu.upload(&a, [M, K])?, npu.upload(&b, [K, N])?);
    let matmul = registry.get_operation("MatMul")?;
    println!("{}", matmul.explain(&npu, &[&a, &b])?);
    let c = matmul.call(&mut npu, &[&a, &b])?;

    for (at, got) in npu.download::<f16>(&c)?.into_iter().enumerate() {
        let wanted: f32 = (0..K).map(|k| a_at(at / N, k) * b_at(k, at % N)).sum();
        if got.to_f32() != wanted {
            return Err(format!("C[{}, {}] is {got}, not {wanted}", at / N, at % N).into());
        }
    }
    println!("verified {} values; no hazards; {:.1} µs simulated", M * N, npu.elapsed_us());
    Ok(())
}

#[test]
fn runs_and_verifies() {
    main().unwrap();
}
