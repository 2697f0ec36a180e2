//! Products that overlap their collectives.

use catlass_runtime::{Device, Machine};

use crate::{graph, mesh, on_all, registry, soc, time_us};

const N: usize = 136;
const K: usize = 24;

/// Small whole numbers, whose sums are exact in any order.
fn matrix(seed: usize, elements: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..elements).map(|_| random.i8(-4..=4).into()).collect()
}

fn product(a: &[f32], b: &[f32]) -> Vec<f32> {
    let sum = |at: usize| (0..K).map(|k| a[at / N * K + k] * b[k * N + at % N]).sum();
    (0..a.len() / K * N).map(sum).collect()
}

#[test]
fn each_equals_its_two_halves_on_the_host() {
    let ring = graph(5, 19.0, |a, b| b == a + 1 || b == a + 4);
    for (topology, m, chunks) in [
        (mesh(1, 19.0), 9, 2),
        (mesh(3, 19.0), 36, 5),
        (mesh(4, 19.0), 7, 1),
        (ring, 35, 3),
        (mesh(3, 19.0), 31, 4),
    ] {
        let (ranks, mut machine) = (topology.devices(), Machine::new(&soc(), &topology));
        let (a, b) = (|rank| matrix(rank, m * K), |rank| matrix(100 + rank, K * N));
        let terms = Vec::from_iter((0..ranks).map(|rank| product(&a(rank), &b(rank))));
        let sum = |at: usize| terms.iter().filter_map(|term| term.get(at)).sum::<f32>();
        let share = m.div_ceil(ranks) * N;
        for operator in ["MatMulAllReduce", "AllGatherMatMul", "MatMulReduceScatter"] {
            let operation = registry().get_operation(operator).unwrap().option("chunks", chunks);
            let part = |rank, npu: &mut Device| {
                let (a, b) = (npu.upload(&a(rank), [m, K])?, npu.upload(&b(rank), [K, N])?);
                operation.call(npu, &[&a, &b])
            };
            for (rank, y) in on_all(&mut machine, part).unwrap().iter().enumerate() {
                let expected: Vec<f32> = match operator {
                    "MatMulAllReduce" => (0..m * N).map(sum).collect(),
                    "AllGatherMatMul" => {
                        (0..ranks).flat_map(|from| product(&a(from), &b(rank))).collect()
                    }
                    _ => (rank * share..(rank + 1) * share).map(sum).collect(),
                };
                let found = machine.devices_mut()[rank].download::<f32>(y).unwrap();
                assert_eq!(found, expected, "{operator}, rank {rank} of {ranks}");
            }
        }
    }
}

/// hicann/pto-isa measured 809 µs in sequence and 561 µs overlapped, at 8.7 GB/s a link.
#[test]
fn the_published_run_is_met_and_overlap_gains() {
    let (cluster, registry) = (mesh(8, 8.7), registry());
    let time_us = |operators: &[&str], m: usize| {
        let operations =
            Vec::from_iter(operators.iter().map(|it| registry.get_operation(it).unwrap()));
        time_us(&cluster, &operations, &[[m, 6144], [6144, 1408]])
    };
    let [apart, merged] =
        [&["MatMul", "AllReduce"][..], &["MatMulAllReduce"]].map(|it| time_us(it, 5416));
    println!("MatMul and AllReduce: {apart:.0} µs in sequence, {merged:.0} µs overlapped");
    assert!((apart / 809.0 - 1.0).abs() < 0.2 && apart / merged >= 1.3);

    let [apart, merged] =
        [&["MatMul", "ReduceScatter"][..], &["MatMulReduceScatter"]].map(|it| time_us(it, 8192));
    println!("MatMul and ReduceScatter: {apart:.0} µs in sequence, {merged:.0} µs overlapped");
    assert!(apart / merged >= 1.3);

    let gather =
        crate::time_us(&cluster, &[registry.get_operation("AllGather").unwrap()], &[[1024, 6144]]);
    let (apart, merged) =
        (gather + time_us(&["MatMul"], 8192), time_us(&["AllGatherMatMul"], 1024));
    println!("AllGather and MatMul: {apart:.0} µs in sequence, {merged:.0} µs overlapped");
    assert!(apart / merged >= 1.15 && merged > gather);
}
