//! Host speed, with hazard checks and timing on. Each figure is the median of several rounds.
//!
//! `cargo bench -p catlass-benches --bench speed [-- FILTER]`

mod openblas;
mod peer;
mod program;
mod rounds;

use std::fs;
use std::process::ExitCode;

use catlass_runtime::boost_comm::Call;
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, SimdLevel, Soc, Tensor, TensorDesc, bf16, f16};

use crate::openblas::Sgemm;
use crate::peer::random;
use crate::rounds::{Job, ROUNDS, medians};

const SOC: &str = "Ascend910B2";

fn main() -> ExitCode {
    if let Some(status) = program::take_over() {
        return status;
    }
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let wanted = |name: &str| filter.as_ref().is_none_or(|filter| name.contains(filter));
    println!("{}, medians of {ROUNDS} rounds", SimdLevel::best());

    let cube = [2048; 3];
    let cases = [
        (DType::F16, cube),
        (DType::F16, [16, 4096, 4096]),
        (DType::Bf16, cube),
        (DType::F32, cube),
        (DType::I8, cube),
    ];
    for (dtype, shape @ [m, n, k]) in cases {
        let name = format!("{dtype} {m}x{n}x{k}");
        if wanted(&name) {
            beside_peers(&name, dtype, shape);
        }
    }
    for side in [1024, 2048, 4096].into_iter().filter(|side| wanted(&format!("half {side}"))) {
        for threads in [1, 2] {
            let peer = peer::product([side; 3], f16::from_f32, false, threads);
            let [ours, peer] = medians([ours(device(threads), DType::F16, [side; 3]), peer]);
            println!("half {side}³, threads {threads}: {:.2}× gemm f16", peer / ours);
        }
    }
    if wanted("profile") {
        let shape = [4096; 3];
        let timed = Device::timing_only(Soc::named(SOC).unwrap());
        let [run, profile] =
            medians([ours(device(1), DType::F16, shape), ours(timed, DType::F16, shape)]);
        println!(
            "profile 4096³: {:.1} ms; a run on one thread {run:.2} s: {:.0}×",
            profile * 1e3,
            run / profile
        );
    }
    if wanted("growth") {
        let shapes = [[2048; 3], [4096; 3], [8192; 3]];
        let mut instructions = [0; 3];
        let mut counts = instructions.iter_mut();
        let seconds = medians(shapes.map(|shape| {
            let (mut npu, count) =
                (Device::timing_only(Soc::named(SOC).unwrap()), counts.next().unwrap());
            let (kernel, call) = (kernel(DType::F16), blank_call(&mut npu, shape));
            Box::new(move || *count = time(&mut npu, &kernel, &call)) as Job
        }));
        for (count, seconds) in instructions.into_iter().zip(seconds) {
            println!("profile, {count} instructions: {:.0} ns each", seconds * 1e9 / count as f64);
        }
    }
    if wanted("generate") {
        let recipes = concat!(env!("CARGO_MANIFEST_DIR"), "/../recipes");
        let generate = || {
            let out = tempfile::tempdir().unwrap();
            catlass_gen::Builder::new().recipes(recipes).out_dir(out.path()).generate().unwrap();
        };
        let [seconds] = medians([Box::new(generate)]);
        let count = fs::read_dir(recipes).unwrap().count();
        println!("generate: {:.1} ms a recipe", seconds * 1e3 / count as f64);
    }
    if wanted("memory") {
        for arguments in [
            "run r.yaml --shape 4096x4096x4096 --no-verify",
            "profile r.yaml --shape 16384x16384x16384",
        ] {
            println!("{arguments}: {}", program::run(arguments).peak_memory);
        }
    }
    ExitCode::SUCCESS
}

/// The peers multiply in f32.
fn beside_peers(name: &str, dtype: DType, shape: [usize; 3]) {
    for threads in [1, 2] {
        let mut sgemm = Sgemm::new(shape, threads);
        let jobs = [
            ours(device(threads), dtype, shape),
            peer::product(shape, f32::from, false, threads),
            Box::new(|| _ = sgemm.run()),
        ];
        let [ours, gemm, openblas] =
            medians(jobs).map(|seconds| 2e-9 * shape.iter().product::<usize>() as f64 / seconds);
        println!(
            "{name}, threads {threads}: {ours:.0} GFLOPS; gemm {gemm:.0}, OpenBLAS {openblas:.0}: {:.2}× the faster",
            ours / gemm.max(openblas)
        );
    }
}

fn device(threads: usize) -> Device {
    let mut npu = Device::new(SOC).unwrap();
    npu.set_threads(threads).unwrap();
    npu
}

fn matrix(npu: &mut Device, dtype: DType, dims @ [rows, cols]: [usize; 2]) -> Tensor {
    let values = random(rows * cols);
    let tensor = match dtype {
        DType::F16 => npu.upload(&values.map(f16::from_f32).collect::<Vec<_>>(), dims),
        DType::Bf16 => npu.upload(&values.map(bf16::from_f32).collect::<Vec<_>>(), dims),
        DType::I8 => {
            npu.upload(&values.map(|value| (value * 128.0) as i8).collect::<Vec<_>>(), dims)
        }
        _ => npu.upload(&values.collect::<Vec<_>>(), dims),
    };
    tensor.unwrap()
}

/// The default recipe for a type, interpreted as in `catlass-gen run`.
fn kernel(dtype: DType) -> Gemm {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plain.yaml"), format!("dtype: {dtype}")).unwrap();
    catlass_gen::load(folder.path()).unwrap().get("plain").unwrap().clone()
}

fn ours(mut npu: Device, dtype: DType, [m, n, k]: [usize; 3]) -> Job<'static> {
    let (a, b) = (matrix(&mut npu, dtype, [m, k]), matrix(&mut npu, dtype, [k, n]));
    let c = npu.empty(TensorDesc::new(dtype.product(), [m, n])).unwrap();
    let (kernel, call) = (kernel(dtype), Call::new(&[&a, &b]).output(&c));
    Box::new(move || _ = time(&mut npu, &kernel, &call))
}

fn blank_call(npu: &mut Device, [m, n, k]: [usize; 3]) -> Call {
    let [a, b] = [[m, k], [k, n]].map(|dims| npu.empty(TensorDesc::new(DType::F16, dims)).unwrap());
    Call::new(&[&a, &b])
}

/// Runs one launch with a cold cache, and returns its instruction count.
fn time(npu: &mut Device, kernel: &Gemm, call: &Call) -> u64 {
    npu.flush_cache();
    kernel.call(npu, call).unwrap();
    npu.synchronize().unwrap()[0].instructions
}
