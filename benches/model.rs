//! The host time and memory of the model runner. Downloads SmolLM2-135M unless it is cached.
//!
//! `cargo bench -p catlass-benches --bench model`

mod peer;
mod rounds;

use std::fs;

use catlass_infer::{Model, Session, Setup, estimate};
use catlass_runtime::{DType, Device, Registry, Soc, f16};

use crate::rounds::{Job, ROUNDS, medians};

const SOC: &str = "Ascend910B2";

/// The [n, k] shapes of SmolLM2's GEMMs for one token: `BLOCK` for each of its 30 blocks, and
/// `HEAD` for its LM head.
const BLOCK: [[usize; 2]; 7] =
    [[576, 576], [192, 576], [192, 576], [576, 576], [1536, 576], [1536, 576], [576, 1536]];
const HEAD: [usize; 2] = [49152, 576];

fn main() {
    let mut registry = Registry::new();
    catlass_kernels::register_all(&mut registry).unwrap();
    catlass_ops_math::register_all(&mut registry).unwrap();
    catlass_ops_nn::register_all(&mut registry).unwrap();
    catlass_ops_transformer::register_all(&mut registry).unwrap();
    let setup = Setup::new(Soc::named(SOC).unwrap());
    println!("{} threads, medians of {ROUNDS} rounds", rayon::current_num_threads());

    // A process's peak memory only grows, so the smaller runs come first and the `gemm` crate last.
    let model = Model::open("HuggingFaceTB/SmolLM2-135M").unwrap();
    let text = "The three largest planets in the solar system are";
    let tokenizer = model.tokenizer().unwrap();
    let prompt = tokenizer.encode(text).unwrap();
    let start = |dtype| {
        let mut session =
            Session::load(&model, &registry, &setup.clone().dtype(dtype), 64).unwrap();
        let next = session.feed(&prompt).unwrap().best(1)[0].0;
        (session, next)
    };
    let dtypes = [DType::F16, DType::Bf16, DType::F32];
    for dtype in dtypes {
        let weights = start(dtype).0.memory().weights >> 20;
        println!("{dtype}: {weights} MiB of weights; {}", rounds::peak_memory());
    }
    for dtype in dtypes {
        let (mut session, mut next) = start(dtype);
        let decode = move || next = session.feed(&[next]).unwrap().best(1)[0].0;
        let [ours, theirs] = medians([Box::new(decode), products()]);
        let (ms, peer_ms) = (ours * 1e3, theirs * 1e3);
        println!("a token in {dtype}: {ms:.1} ms; gemm f32 {peer_ms:.1} ms: {:.2}×", ours / theirs);
    }

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.json"), include_str!("../examples/llama-3-8b.json"))
        .unwrap();
    let large =
        || _ = estimate(&Model::open(folder.path()).unwrap(), &registry, &setup, 2048, 32).unwrap();
    let mut npu = Device::new(SOC).unwrap();
    let values = Vec::from_iter(peer::random(1 << 24).map(f16::from_f32));
    let [a, b] = [(); 2].map(|()| npu.upload(&values, [4096; 2]).unwrap());
    let matmul = registry.get_operation("MatMul").unwrap();
    let run = || _ = matmul.call(&mut npu, &[&a, &b]).and_then(|_| npu.synchronize()).unwrap();
    let [ours, run] = medians([Box::new(large), Box::new(run)]);
    println!(
        "an estimate of Llama-3-8B, 2,048 tokens: {ours:.2} s, or {:.2} runs of 4096³",
        ours / run
    );
}

/// The same GEMMs with the `gemm` crate, each on its own n × k weights.
fn products() -> Job<'static> {
    let shapes = (0..30).flat_map(|_| BLOCK).chain([HEAD]);
    let mut jobs: Vec<Job> = shapes
        .map(|[n, k]| peer::product([1, n, k], f32::from, true, rayon::current_num_threads()))
        .collect();
    Box::new(move || jobs.iter_mut().for_each(|job| job()))
}
