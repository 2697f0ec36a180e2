//! How long an exported project takes to choose among 40 recipes, beside the router.
//!
//! `cargo bench -p catlass-benches --bench launcher`

#[allow(dead_code, reason = "the C++ times itself")]
mod rounds;

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use catlass_gen::tools::{ExportOptions, Session, SimulateOptions, Target};
use catlass_runtime::boost_comm::{Options, Request, Selection};
use catlass_runtime::kernel::gemm::MATMUL;
use catlass_runtime::{DType, Registry, Soc, TensorDesc};

use crate::rounds::{ROUNDS, median};

const RECIPES: usize = 40;
const CALLS: usize = 20_000;

fn main() {
    println!("medians of {ROUNDS} rounds, with a new shape on each call");
    measure("each with its range of m", |index| {
        format!("register: {{prefer: [{{m: [{}, {}]}}]}}", index * 205 + 1, index * 205 + 205)
    });
    measure("that only their estimates rank", |_| String::new());
}

fn measure(kind: &str, preference: fn(usize) -> String) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("recipes")).unwrap();
    for index in 0..RECIPES {
        let [m, n] = [[16, 32, 64, 96, 128][index % 5], [128, 256][index / 5 % 2]];
        let schedule = ["round_robin", "split_k", "stream_k", "split_tail"][index / 10];
        let keys = format!("tile: {{l1: [{m}, {n}, 256]}}, schedule: {schedule}");
        let recipe = format!("{{dtype: f16, {keys}, {}}}", preference(index));
        fs::write(path(&format!("recipes/r{index}.yaml")), recipe).unwrap();
    }
    let session = Session::new();
    session
        .export(&[path("recipes")], &ExportOptions::new(Target::Ascendc, path("board")))
        .unwrap();
    fs::write(path("board/bench/main.cpp"), include_str!("launcher.cpp")).unwrap();
    let mut registry = Registry::new();
    catlass_gen::load(path("recipes")).unwrap().register(&mut registry).unwrap();

    let mut random = fastrand::Rng::with_seed(1);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let shapes = Vec::from_iter((0..CALLS).map(|_| {
            let m = 2_f64.powf(13.0 * random.f64()) as usize;
            [m, 64 * random.usize(1..=256), 64 * random.usize(1..=256)]
        }));
        let lines = String::from_iter(shapes.iter().map(|[m, n, k]| format!("{m} {n} {k}\n")));
        fs::write(path("sizes.txt"), lines).unwrap();
        let arguments = vec![path("sizes.txt").display().to_string()];
        let options = SimulateOptions { arguments, ..Default::default() };
        times[0]
            .push(session.simulate(&[path("board")], &options).unwrap().stdout.parse().unwrap());
        times[1].push(routing_seconds(&registry, &shapes));
    }
    let [launcher, router] = times.map(|times| 1e6 * median(times));
    println!("{RECIPES} recipes {kind}: {launcher:.2} µs; the router {router:.2} µs");
}

fn routing_seconds(registry: &Registry, shapes: &[[usize; 3]]) -> f64 {
    let soc = Soc::named("Ascend910B2").unwrap();
    let requests = Vec::from_iter(shapes.iter().map(|&[m, n, k]| {
        let inputs = [[m, k], [k, n]].map(|shape| TensorDesc::new(DType::F16, shape));
        Request::new(&MATMUL, &soc, inputs.into(), Options::new()).unwrap()
    }));
    let started = Instant::now();
    for request in &requests {
        black_box(registry.choose("MatMul", request, &Selection::new()).unwrap());
    }
    started.elapsed().as_secs_f64() / shapes.len() as f64
}
