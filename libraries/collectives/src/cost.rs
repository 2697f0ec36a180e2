//! The cost estimate that ranks algorithms. Each round is assumed to last as long as its busiest
//! link.

use std::collections::HashMap;

use catlass_runtime::boost_comm::Request;

use crate::collective::Round;

pub(crate) fn time_us(rounds: &[Round], part_bytes: f64, request: &Request) -> f64 {
    let topology = request.rank.topology();
    let round_us = |Round { moves, adds }: &Round| {
        let (mut busy_us, mut arriving) = (HashMap::new(), vec![0.0; topology.devices()]);
        let mut last_us = 0.0_f64;
        for it in moves {
            let Ok(path) = topology.shortest_path(it.from, it.to) else { continue };
            let bytes = part_bytes * it.parts.len() as f64;
            arriving[it.to] += bytes;
            for (link, &ends) in path.links.iter().zip(path.devices.array_windows()) {
                for wire in link.wires(ends) {
                    let busy_us = busy_us.entry(wire).or_insert(0.0);
                    *busy_us += bytes / (link.gb_s * 1e3);
                    last_us = last_us.max(*busy_us + path.latency_us);
                }
            }
        }
        // An addition reads two operands and writes one result.
        let added = if *adds { 3.0 * arriving.into_iter().fold(0.0, f64::max) } else { 0.0 };
        last_us + added / (request.soc.hbm_gb_s() * 1e3)
    };
    rounds.iter().map(round_us).sum()
}
