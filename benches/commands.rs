//! The time and memory of whole commands at real sizes. A unit is the CPU time of one OpenBLAS `sgemm` of 4096³,
//! taken just before each round.
//!
//! `cargo bench -p catlass-benches --bench commands`

mod openblas;
mod program;
#[allow(dead_code, reason = "these rounds measure CPU time")]
mod rounds;

use std::fs;
use std::process::ExitCode;
use std::time::Instant;

use catlass_infer::{Model, Setup, estimate};
use catlass_runtime::boost_comm::Topology;
use catlass_runtime::{Registry, Soc};

use crate::openblas::Sgemm;
use crate::program::Cost;
use crate::rounds::{ROUNDS, median};

const COMMANDS: [&str; 5] = [
    "profile linear.yaml --shape 4096x4096x4096",
    "profile linear.yaml --shape 8192x28672x8192",
    "profile moe_bf16.yaml --shape 1024x2048x7168 --groups 256",
    "tune linear.yaml --shape 64x256x256",
    "tune --model llama-3-8b.json --tokens 1,16,128,4096",
];

fn main() -> ExitCode {
    if let Some(status) = program::take_over() {
        return status;
    }
    println!("{} threads, medians of {ROUNDS} rounds", rayon::current_num_threads());
    let mut unit = Sgemm::new([4096; 3], 1);
    unit.run();
    for command in COMMANDS {
        report(command, &mut unit, || program::run(command));
    }
    report("an estimate of DeepSeek-V3 on 32 devices, 2,048 tokens", &mut unit, deepseek);
    ExitCode::SUCCESS
}

fn report(name: &str, unit: &mut Sgemm, job: impl Fn() -> Cost) {
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| (unit.run(), job())));
    let of = |figure: fn(&(f64, Cost)) -> f64| median(rounds.iter().map(figure).collect());
    let (wall, units) = (of(|(_, cost)| cost.seconds), of(|(unit, cost)| cost.cpu_seconds / unit));
    println!(
        "{name}: {wall:.2} s; CPU {units:.2} units of {:.2} s; {}",
        of(|round| round.0),
        rounds[0].1.peak_memory
    );
}

fn deepseek() -> Cost {
    let (started, cpu_before) = (Instant::now(), program::cpu_seconds());
    let mut registry = Registry::new();
    catlass_collectives::register_all(&mut registry).unwrap();
    catlass_kernels::register_all(&mut registry).unwrap();
    catlass_ops_math::register_all(&mut registry).unwrap();
    catlass_ops_nn::register_all(&mut registry).unwrap();
    catlass_ops_transformer::register_all(&mut registry).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.json"), include_str!("../examples/deepseek-v3.json"))
        .unwrap();
    let setup =
        Setup::new(Soc::named("Ascend910B2").unwrap()).topology(Topology::servers(32).unwrap());
    estimate(&Model::open(folder.path()).unwrap(), &registry, &setup, 2048, 32).unwrap();
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: program::cpu_seconds() - cpu_before,
        peak_memory: rounds::peak_memory(),
    }
}
