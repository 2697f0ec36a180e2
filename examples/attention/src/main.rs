//! Compares FlashAttention with plain attention, which is three operators that store the whole
//! score matrix. Both ask the registry for operators by name, without naming a library.

use catlass_runtime::boost_comm::StageProfiler;
use catlass_runtime::{DType, Device, Registry, Result, Soc, Tensor, TensorDesc};

const HEADS: usize = 32;
const HEAD_DIM: usize = 128;

type Attention = fn(&Registry, &mut Device, [&Tensor; 3]) -> Result<Tensor>;

fn flash(registry: &Registry, npu: &mut Device, inputs: [&Tensor; 3]) -> Result<Tensor> {
    registry.get_operation("FlashAttention")?.option("scale", 1.0).call(npu, &inputs)
}

fn plain(registry: &Registry, npu: &mut Device, [q, k, v]: [&Tensor; 3]) -> Result<Tensor> {
    let matmul = registry.get_operation("MatMul")?;
    let scores = matmul.call(npu, &[q, &k.t()])?;
    let weights = registry.get_operation("Softmax")?.call(npu, &[&scores])?;
    matmul.call(npu, &[&weights, v])
}

/// Returns the simulated time in µs, the bytes moved through HBM, and the peak device memory. Only
/// timing is simulated, not values.
fn measure(registry: &Registry, attention: Attention, tokens: usize) -> Result<(f64, u64, u64)> {
    let mut npu = Device::timing_only(Soc::named("Ascend910B2")?);
    let mut empty = || npu.empty(TensorDesc::new(DType::F16, [1, HEADS, tokens, HEAD_DIM]));
    let (q, k, v) = (empty()?, empty()?, empty()?);
    attention(registry, &mut npu, [&q, &k, &v])?;
    let moved = npu.synchronize()?.iter().map(|it| it.traffic.from_hbm + it.traffic.to_hbm).sum();
    Ok((npu.elapsed_us(), moved, npu.memory().peak))
}

fn registry() -> Result<Registry> {
    let mut registry = Registry::new();
    catlass_ops_nn::register_all(&mut registry)?;
    catlass_ops_transformer::register_all(&mut registry)?;
    Ok(registry)
}

fn main() -> Result<()> {
    let (registry, profiler) = (registry()?, StageProfiler::new());
    println!("{HEADS} heads of {HEAD_DIM} in f16, on Ascend910B2");
    println!("tokens  kind   simulated µs  through HBM, MiB  memory, MiB");
    for tokens in [512, 2048, 8192] {
        for (kind, attention) in [("plain", plain as Attention), ("flash", flash)] {
            let (time_us, moved, peak) =
                profiler.record(|| measure(&registry, attention, tokens))?;
            println!("{tokens:6}  {kind} {time_us:14.0} {:17} {:12}", moved >> 20, peak >> 20);
        }
    }
    print!("\n{profiler}");
    Ok(())
}

#[test]
fn flash_attention_moves_and_holds_far_fewer_bytes() {
    let registry = registry().unwrap();
    let [plain, flash] =
        [plain, flash].map(|attention| measure(&registry, attention, 2048).unwrap());
    assert!(flash.1 * 4 < plain.1 && flash.2 * 4 < plain.2, "{flash:?} against {plain:?}");
}
