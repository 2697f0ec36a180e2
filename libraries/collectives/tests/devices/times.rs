//! Simulated times beside the vendor's cost formulas, and the router's choices.

use catlass_runtime::boost_comm::Topology;
use catlass_runtime::{DType, Device, Machine, TensorDesc};

use crate::{LATENCY_US, by, graph, mesh, on_all, registry, soc, time_us};

#[test]
fn large_messages_are_within_a_tenth_of_the_formulas() {
    const GB_S: f64 = 19.0;
    for (ranks, [rows, cols]) in
        [2, 3, 4, 7, 8, 16].into_iter().flat_map(|it| [(it, [1344, 4096]), (it, [21504, 8192])])
    {
        let (p, n) = (ranks as f64, (rows * cols * 2) as f64);
        let (a, b, g) = (LATENCY_US, 1e-3 / GB_S, 3e-3 / soc().hbm_gb_s());
        let mut gathers = vec![("direct", a + n * b / p), ("ring", (p - 1.0) * (a + n * b / p))];
        if usize::is_power_of_two(ranks) {
            gathers.push(("halving_doubling", p.log2() * a + n * b * (p - 1.0) / p));
        }
        for (algorithm, gather) in gathers {
            let scatter = gather + n * g * (p - 1.0) / p;
            let cases = [
                ("AllGather", rows / ranks, gather),
                ("ReduceScatter", rows, scatter),
                ("AllReduce", rows, gather + scatter),
            ];
            for (operator, rows, expected) in cases {
                let ratio =
                    time_us(&mesh(ranks, GB_S), &[by(algorithm, operator)], &[[rows, cols]])
                        / expected;
                println!("{operator} by {algorithm} on {ranks}: {ratio:.3}");
                assert!(
                    (0.9..1.1).contains(&ratio),
                    "{operator} by {algorithm} on {ranks}: {ratio}"
                );
            }
        }
    }
}

#[test]
fn transfers_that_share_a_link_take_turns() {
    // In a line of four, the two ranks on one side each send to the two on the other.
    let (line, part_us) = (graph(4, 10.0, |a, b| b == a + 1), (2 << 22) as f64 / 10e3);
    let ratio = time_us(&line, &[by("naive", "AllToAll")], &[[4, 1 << 22]]) / part_us;
    assert!((4.0..4.05).contains(&ratio), "{ratio}");
}

#[test]
fn two_levels_reduce_inside_a_server_and_send_only_a_share_between_servers() {
    let (shape, bytes) = ([1024, 8192], f64::from(16 << 20));
    for servers in [2.0, 4.0] {
        let topology = Topology::servers(8 * servers as usize).unwrap();
        let inside = 3.0 + bytes / 8.0 / 19e3;
        let between = 10.0 + bytes / 8.0 / servers / 22.6e3;
        let ratio = time_us(&topology, &[by("two_level", "AllReduce")], &[shape])
            / (2.0 * (inside + between));
        assert!((1.0..1.15).contains(&ratio), "{servers} servers: {ratio}");
    }
}

#[test]
fn a_switched_device_sends_to_all_its_peers_through_one_port() {
    let a3 = catlass_runtime::Soc::named("Ascend910_9391").unwrap();
    for ranks in [2, 16] {
        let sent = f64::from(8 << 20) * (ranks - 1) as f64;
        let topology = Topology::for_chip(&a3, ranks).unwrap();
        let ratio =
            time_us(&topology, &[by("direct", "AllGather")], &[[1, 4 << 20]]) / (sent / 158e3);
        assert!((1.0..1.1).contains(&ratio), "{ranks} ranks: {ratio}");
    }
}

#[test]
fn topology_and_size_choose_the_fastest_and_say_why() {
    let all_reduce = registry().get_operation("AllReduce").unwrap();
    let cases = [
        (
            "mesh8",
            1 << 22,
            "direct",
            "ring (collectives 0.1.0): could run, but its estimated time is longer",
        ),
        (
            "ring8",
            1 << 22,
            "ring",
            "direct (collectives 0.1.0): rejected: ranks 0 and 2 have no link",
        ),
        ("ring8", 64, "naive", "ring (collectives 0.1.0): could run"),
        ("two_servers", 64, "two_level", "halving_doubling (collectives 0.1.0): could run"),
        ("two_servers", 1 << 22, "two_level", "direct (collectives 0.1.0): rejected"),
    ];
    for (cluster, elements, winner, remark) in cases {
        let topology = Topology::discover(cluster).unwrap();
        let mut machine = Machine::timing_only(&soc(), &topology);
        let npu = &mut machine.devices_mut()[1];
        let x = npu.empty(TensorDesc::new(DType::F16, [1, elements])).unwrap();
        let route = all_reduce.explain(npu, &[&x]).unwrap();
        assert!(
            route.chosen().unwrap().name == winner && route.to_string().contains(remark),
            "{route}"
        );

        let time_us =
            |algorithm: &str| time_us(&topology, &[by(algorithm, "AllReduce")], &[[1, elements]]);
        let mut others = route.candidates.iter().filter(|it| it.rejected.is_none());
        assert!(others.all(|other| time_us(winner) <= time_us(&other.kernel.name)), "{route}");
    }
}

/// The time of a product on each of four devices, of which rank 3 has `rows` rows, and then of summing another.
fn elapsed_us(twins: &[usize], rows: usize) -> Vec<f64> {
    let (mut machine, registry) = (Machine::timing_only(&soc(), &mesh(4, 20.0)), registry());
    machine.make_twins(twins);
    let part = |rank, npu: &mut Device| {
        let shapes = [[if rank == 3 { rows } else { 256 }, 1024], [256, 1024], [1024, 1024]];
        let [own, x, w] =
            shapes.map(|shape| npu.empty(TensorDesc::new(DType::F16, shape)).unwrap());
        registry.get_operation("MatMul")?.call(npu, &[&own, &w])?;
        registry.get_operation("MatMulAllReduce")?.call(npu, &[&x, &w])
    };
    on_all(&mut machine, part).unwrap();
    machine.devices().iter().map(|npu| npu.elapsed_us() - npu.communication_us()).collect()
}

#[test]
fn twins_take_the_times_that_they_would_alone_even_if_one_turns_out_to_differ() {
    for rows in [256, 2000] {
        let [alone, twinned] = [&[][..], &[0, 1, 2, 3]].map(|twins| elapsed_us(twins, rows));
        assert!(
            alone.iter().zip(&twinned).all(|(a, b)| (a / b - 1.0).abs() < 0.005),
            "{alone:?} {twinned:?}"
        );
    }
}
