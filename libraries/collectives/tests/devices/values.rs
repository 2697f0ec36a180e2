//! Every algorithm beside the definition, on the host.

use catlass_runtime::boost_comm::Topology;
use catlass_runtime::{Device, Element, Error, Machine, bf16, f16};

use crate::{by, graph, mesh, on_all, soc};

const ALGORITHMS: [&str; 5] = ["direct", "halving_doubling", "ring", "naive", "two_level"];
const OPERATORS: [&str; 5] = ["AllReduce", "AllGather", "ReduceScatter", "Broadcast", "AllToAll"];

/// What a rank gets, of inputs with `cols` elements in a row.
fn expected(
    operator: &str,
    inputs: &[Vec<f64>],
    cols: usize,
    [rank, root]: [usize; 2],
) -> Vec<f64> {
    let size = (inputs[0].len() / cols).div_ceil(inputs.len()) * cols;
    let part = |all: &[f64]| {
        Vec::from_iter((0..size).map(|at| *all.get(rank * size + at).unwrap_or(&0.0)))
    };
    let sums = Vec::from_iter((0..inputs[0].len()).map(|at| inputs.iter().map(|x| x[at]).sum()));
    match operator {
        "AllReduce" => sums,
        "AllGather" => inputs.concat(),
        "ReduceScatter" => part(&sums),
        "Broadcast" => inputs[root].clone(),
        _ => inputs.iter().flat_map(|x| part(x)).collect(),
    }
}

/// Gives how many algorithms the topology suits. `epsilon` is the type's rounding error.
fn sweep<T: Element + Into<f64>>(topology: &Topology, round: fn(f64) -> T, epsilon: f64) -> usize {
    let (ranks, mut served) = (topology.devices(), 0);
    let (mut machine, mut random) =
        (Machine::new(&soc(), topology), fastrand::Rng::with_seed(ranks as u64));
    for (algorithm, operator) in
        ALGORITHMS.into_iter().flat_map(|it| OPERATORS.map(|operator| (it, operator)))
    {
        for rows in [1, ranks, 3 * ranks + 2, 0] {
            let (cols, root, is_transposed) =
                (random.choice([1, 5, 700]).unwrap(), random.usize(..ranks), random.bool());
            let mut draw =
                |_| Vec::from_iter((0..rows * cols).map(|_| round(random.f64() * 200.0 - 100.0)));
            let inputs = Vec::from_iter((0..ranks).map(&mut draw));
            let mut operation = by(algorithm, operator);
            if operator == "Broadcast" {
                operation = operation.option("root", root);
            }
            let part = |rank: usize, npu: &mut Device| {
                let desc = catlass_runtime::TensorDesc::new(T::DTYPE, [cols, rows]).t();
                let x = match is_transposed && rank.is_multiple_of(2) {
                    true => npu.upload_as(&inputs[rank], desc)?,
                    false => npu.upload(&inputs[rank], [rows, cols])?,
                };
                operation.call(npu, &[&x])
            };
            let outputs = match on_all(&mut machine, part) {
                Err(error)
                    if matches!(error.root(), Error::NoKernel(_) | Error::Unknown { .. }) =>
                {
                    break;
                }
                outputs => {
                    outputs.unwrap_or_else(|error| panic!("{algorithm}, {ranks} ranks: {error}"))
                }
            };
            served += usize::from(operator == "AllReduce" && rows == 0);

            let wide = |values: &Vec<T>| Vec::from_iter(values.iter().map(|&value| value.into()));
            let devices = machine.devices_mut().iter_mut().zip(&outputs);
            let found =
                Vec::from_iter(devices.map(|(npu, y)| wide(&npu.download::<T>(y).unwrap())));
            let (inputs, about) =
                (Vec::from_iter(inputs.iter().map(wide)), (operator, algorithm, ranks, rows));
            let slack =
                if operator.contains("Reduce") { epsilon * 100.0 * ranks as f64 } else { 0.0 };
            for (rank, ours) in found.iter().enumerate() {
                let theirs = expected(operator, &inputs, cols, [rank, root]);
                assert_eq!(ours.len(), theirs.len(), "{about:?}");
                assert!(ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= slack), "{about:?}");
                assert!(operator != "AllReduce" || *ours == found[0], "{about:?}: bits differ");
            }
        }
    }
    served
}

#[test]
fn on_a_full_mesh_of_1_to_16() {
    for ranks in 1..=16_usize {
        let served = sweep(&mesh(ranks, 19.0), |x| x as f32, 2e-7);
        assert_eq!(served, if ranks.is_power_of_two() { 4 } else { 3 });
    }
}

#[test]
fn on_other_graphs_and_in_other_types() {
    let cluster = |name| Topology::discover(name).unwrap();
    assert_eq!(sweep(&cluster("ring8"), f16::from_f64, 2e-3), 2);
    assert_eq!(sweep(&cluster("two_servers"), bf16::from_f64, 2e-2), 4);
    assert_eq!(sweep(&Topology::servers(24).unwrap(), |x| x as f32, 4e-7), 3);
    assert_eq!(sweep(&Topology::servers(11).unwrap(), |x| x as i32, 0.0), 2);
    let tree = graph(7, 5.0, |a, b| a == (b - 1) / 2);
    assert_eq!(sweep(&tree, f16::from_f64, 2e-3), 1);
}
