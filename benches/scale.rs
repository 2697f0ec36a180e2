//! How host time and memory grow when a job is ten times as large. Each size runs in a process of its own.
//!
//! `cargo bench -p catlass-benches --bench scale`

mod rounds;

use std::process::Command;
use std::{env, fs};

use catlass_runtime::boost_comm::Topology;
use catlass_runtime::{DType, Device, Machine, Registry, Soc, TensorDesc, f16};
use tempfile::TempDir;

use crate::rounds::{Job, medians};

const SOC: &str = "Ascend910B2";

/// A benchmark case: what is scaled, its usual size, and a function that builds the job for a size.
type Case = (&'static str, usize, fn(usize) -> Job<'static>);

const CASES: [Case; 6] = [
    ("recipes to generate", 20, generate),
    ("variants to load, register and route among", 100, route),
    ("rows of a 2048 × 2048 product", 1024, |m| multiply(Device::new(SOC).unwrap(), m)),
    ("rows of that product, for time alone", 16384, |m| {
        multiply(Device::timing_only(Soc::named(SOC).unwrap()), m)
    }),
    ("rows of 4096 to AllReduce on 8 devices", 256, |m| on_eight("AllReduce", &[[m, 4096]])),
    ("rows of a 512 × 512 MatMulAllReduce on 8 devices", 1024, |m| {
        on_eight("MatMulAllReduce", &[[m, 512], [512, 512]])
    }),
];

fn main() {
    if let [_, case, size] = &Vec::from_iter(env::args())[..]
        && let (Ok(case), Ok(size)) = (case.parse::<usize>(), size.parse())
    {
        let [seconds] = medians([CASES[case].2(size)]);
        return println!("{:.1} ms, {}", seconds * 1e3, rounds::peak_memory());
    }
    for (case, (name, usual, _)) in CASES.into_iter().enumerate() {
        for size in [usual, 10 * usual] {
            print!("{size} {name}: ");
            std::io::Write::flush(&mut std::io::stdout()).unwrap();
            let mut run = Command::new(env::current_exe().unwrap());
            assert!(run.args([case, size].map(|it| it.to_string())).status().unwrap().success());
        }
    }
}

fn recipes(count: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for index in 0..count {
        let [m, n] = [index % 4, index / 4 % 5].map(|it| 32 * (it + 1));
        let recipe = format!("{{dtype: f16, tile: {{l1: [{m}, {n}, 128]}}}}");
        fs::write(folder.path().join(format!("r{index}.yaml")), recipe).unwrap();
    }
    folder
}

fn generate(count: usize) -> Job<'static> {
    let folder = recipes(count);
    Box::new(move || {
        let out = tempfile::tempdir().unwrap();
        catlass_gen::Builder::new().recipes(&folder).out_dir(&out).generate().unwrap();
    })
}

fn route(count: usize) -> Job<'static> {
    let folder = recipes(count);
    Box::new(move || {
        let (mut registry, mut npu) =
            (Registry::new(), Device::timing_only(Soc::named(SOC).unwrap()));
        catlass_gen::load(&folder).unwrap().register(&mut registry).unwrap();
        let matmul = registry.get_operation("MatMul").unwrap();
        for side in 1..=1000 {
            let x = npu.empty(TensorDesc::new(DType::F16, [side; 2])).unwrap();
            matmul.plan(&npu, &[&x, &x]).unwrap();
        }
    })
}

fn shipped() -> Registry {
    let mut registry = Registry::new();
    catlass_collectives::register_all(&mut registry).unwrap();
    catlass_kernels::register_all(&mut registry).unwrap();
    catlass_ops_transformer::register_all(&mut registry).unwrap();
    registry
}

fn ones(npu: &mut Device, shape @ [rows, cols]: [usize; 2]) -> catlass_runtime::Tensor {
    match npu.has_values() {
        true => npu.upload(&vec![f16::ONE; rows * cols], shape).unwrap(),
        false => npu.empty(TensorDesc::new(DType::F16, shape)).unwrap(),
    }
}

fn multiply(mut npu: Device, m: usize) -> Job<'static> {
    let [a, b] = [[m, 2048], [2048, 2048]].map(|shape| ones(&mut npu, shape));
    let matmul = shipped().get_operation("MatMul").unwrap();
    Box::new(move || _ = matmul.call(&mut npu, &[&a, &b]).and_then(|_| npu.synchronize()).unwrap())
}

fn on_eight(operator: &str, shapes: &[[usize; 2]]) -> Job<'static> {
    let mut machine = Machine::new(&Soc::named(SOC).unwrap(), &Topology::servers(8).unwrap());
    let inputs = machine
        .devices_mut()
        .iter_mut()
        .map(|npu| Vec::from_iter(shapes.iter().map(|&shape| ones(npu, shape))));
    let (inputs, operation) = (Vec::from_iter(inputs), shipped().get_operation(operator).unwrap());
    Box::new(move || {
        for (npu, inputs) in machine.devices_mut().iter_mut().zip(&inputs) {
            operation.call(npu, &Vec::from_iter(inputs)).unwrap();
        }
        machine.synchronize().unwrap();
    })
}
