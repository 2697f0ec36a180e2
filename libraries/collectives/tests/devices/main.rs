//! Collectives, and the products that are merged with them, on whole machines.

mod faults;
mod merged;
mod times;
mod topology;
mod values;

use catlass_runtime::boost_comm::{Link, LinkType, Operation, Selection, Topology};
use catlass_runtime::{DType, Device, Machine, Registry, Result, Soc, Tensor, TensorDesc};

fn registry() -> Registry {
    let mut registry = Registry::new();
    catlass_collectives::register_all(&mut registry).unwrap();
    catlass_kernels::register_all(&mut registry).unwrap();
    catlass_ops_nn::register_all(&mut registry).unwrap();
    catlass_ops_transformer::register_all(&mut registry).unwrap();
    registry
}

fn soc() -> Soc {
    Soc::named("Ascend910B2").unwrap()
}

const LATENCY_US: f64 = 3.0;

fn graph(devices: usize, gb_s: f64, are_linked: impl Fn(usize, usize) -> bool) -> Topology {
    let pairs = (0..devices).flat_map(|a| (a + 1..devices).map(move |b| [a, b]));
    let links = pairs.filter(|&[a, b]| are_linked(a, b));
    Topology::new(
        devices,
        links.map(|ends| Link::new(LinkType::Hccs, ends, gb_s, LATENCY_US)).collect(),
    )
    .unwrap()
}

fn mesh(devices: usize, gb_s: f64) -> Topology {
    graph(devices, gb_s, |_, _| true)
}

fn by(algorithm: &str, operator: &str) -> Operation {
    registry().get_operation(operator).unwrap().selection(Selection::new().variant(algorithm))
}

/// Has every rank enqueue its part, runs them, and gives each one's output.
fn on_all(
    machine: &mut Machine,
    mut part: impl FnMut(usize, &mut Device) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    let parts = machine.devices_mut().iter_mut().enumerate().map(|(rank, npu)| part(rank, npu));
    let outputs = parts.collect::<Result<_>>()?;
    machine.synchronize().map(|_| outputs)
}

/// The simulated time of some operations, of which the first takes `f16` tensors of these shapes and each
/// other the result so far.
fn time_us(topology: &Topology, operations: &[Operation], shapes: &[[usize; 2]]) -> f64 {
    let mut machine = Machine::timing_only(&soc(), topology);
    let part = |_, npu: &mut Device| {
        let inputs = shapes.iter().map(|shape| npu.empty(TensorDesc::new(DType::F16, shape)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let first = operations[0].call(npu, &Vec::from_iter(&inputs))?;
        operations[1..].iter().try_fold(first, |x, operation| operation.call(npu, &[&x]))
    };
    on_all(&mut machine, part).unwrap();
    machine.elapsed_us()
}
