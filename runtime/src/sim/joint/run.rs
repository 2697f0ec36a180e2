//! Runs the steps of a joint operation, each when its device, its links and its forerunners let it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use catlass_base::{Error, Hazard, HazardKind, Report, Result};

use super::graph::{self, Node, hazard};
use super::hazards::History;
use super::{Action, Joint, engine};
use crate::sim::Device;

/// One device's share of the time, in µs of the machine's clock.
#[derive(Default)]
struct Member {
    /// When it has got to the operation, and when it has started it.
    arrival: f64,
    start: f64,
    /// When its cores are free, and its copy engine; and when its last step ends.
    cores: f64,
    engine: f64,
    end: f64,
    report: Report,
    computing_us: f64,
}

/// `devices` are all of a machine's, or one whose part involves no other.
pub(in crate::sim) fn run(devices: &mut [Device], parts: Vec<Joint>) -> Result<()> {
    let (name, first) = (parts[0].name, devices[0].rank().index());
    let (watchers, steps): (Vec<_>, Vec<_>) =
        parts.into_iter().map(|it| (it.watcher, it.steps)).unzip();
    let mut members = Vec::from_iter(devices.iter().map(|npu| Member::new(npu, name)));
    let nodes = graph::join((first..).zip(steps)).map_err(|hazard| failure(name, *hazard));
    let mut outcome = nodes.and_then(|nodes| simulate(name, devices, &mut members, &nodes));

    for ((npu, mut member), watcher) in devices.iter_mut().zip(members).zip(watchers) {
        member.report.time_us = (member.end - member.arrival - member.computing_us).max(0.0);
        let own = outcome.map(|()| member.report);
        let own = match watcher {
            Some(watcher) => watcher.execute(Box::new(|| own)),
            None => own,
        };
        npu.account_for_communication(own?);
        outcome = Ok(());
    }
    Ok(())
}

impl Member {
    fn new(npu: &Device, name: &str) -> Self {
        let (arrival, launch_us) = (npu.elapsed_us(), npu.soc().timing().launch_us(0, 1));
        let mut report = Report::default();
        (report.kernel, report.launch_us) = (name.to_owned(), launch_us);
        Self { arrival, start: arrival + launch_us, end: arrival, report, ..Self::default() }
    }
}

fn simulate(
    name: &str,
    devices: &mut [Device],
    members: &mut [Member],
    nodes: &[Node],
) -> Result<()> {
    let (rank, has_values) = (devices[0].rank().clone(), devices[0].has_values());
    let mut history = has_values.then(|| History::new(nodes.len()));
    // For each direction of each wire, when it is free.
    let mut links = HashMap::<[usize; 2], f64>::new();
    let mut awaited = Vec::from_iter(nodes.iter().map(|node| node.step.after.len()));
    // Until a peer has started, the place that a send writes may hold something else.
    let earliest = |node: &Node| match node.step.action {
        Action::Launch(_) => members[node.device - rank.index()].arrival,
        Action::Send { peer, .. } => members[node.device].start.max(members[peer].start),
        _ => members[node.device - rank.index()].start,
    };
    let mut ready_at = Vec::from_iter(nodes.iter().map(earliest));
    // The bits of a positive float sort as the float does.
    let free = (0..nodes.len()).filter(|&index| awaited[index] == 0);
    let mut agenda =
        BinaryHeap::from_iter(free.map(|index| Reverse((ready_at[index].to_bits(), index))));

    while let Some(Reverse((_, index))) = agenda.pop() {
        let (node, now) = (&nodes[index], ready_at[index]);
        if let Some(history) = &mut history {
            history.check(nodes, index).map_err(|hazard| failure(name, *hazard))?;
        }
        let (npu, member) =
            (&mut devices[node.device - rank.index()], &mut members[node.device - rank.index()]);
        let end = match &node.step.action {
            Action::Launch(launch) => {
                let time_us = npu.run_watched(launch.clone())?;
                member.computing_us += time_us;
                occupy(&mut member.cores, now, time_us)
            }
            Action::Send { peer, from } => {
                let (path, bytes) =
                    (rank.topology().shortest_path(node.device, *peer)?, from.desc.bytes()?);
                node.target
                    .iter()
                    .filter(|_| has_values)
                    .for_each(|to| engine::copy(to, from, false));
                member.report.traffic.sent += bytes;
                // Bytes cut through the devices on the way, so the links work side by side.
                let hops = path.links.iter().zip(path.devices.array_windows());
                let wires =
                    hops.flat_map(|(link, &ends)| link.wires(ends).map(|wire| (wire, link.gb_s)));
                let ends = wires.map(|(wire, gb_s)| {
                    occupy(links.entry(wire).or_default(), now, bytes as f64 / (gb_s * 1e3))
                });
                ends.fold(now, f64::max) + path.latency_us
            }
            Action::Receive { .. } => now,
            Action::Copy { to, from, adds } => {
                has_values.then(|| engine::copy(to, from, *adds));
                let through_hbm = from.desc.bytes()? as f64 * if *adds { 3.0 } else { 2.0 };
                occupy(&mut member.engine, now, through_hbm / (npu.soc().hbm_gb_s() * 1e3))
            }
        };
        member.end = member.end.max(end);
        for &follower in &node.followers {
            ready_at[follower] = ready_at[follower].max(end);
            awaited[follower] -= 1;
            if awaited[follower] == 0 {
                agenda.push(Reverse((ready_at[follower].to_bits(), follower)));
            }
        }
    }

    let only_lacks_its_send = |node: &&Node| {
        let mut stuck = node.step.after.iter().filter(|&&earlier| awaited[earlier] > 0).peekable();
        stuck.peek().is_some() && stuck.all(|&earlier| nodes[earlier].device != node.device)
    };
    match &Vec::from_iter(nodes.iter().filter(only_lacks_its_send))[..] {
        [] => Ok(()),
        waiters => Err(failure(
            name,
            *hazard(HazardKind::Deadlock, "receives wait for each other's sends", waiters),
        )),
    }
}

/// Takes a resource that serves one at a time, and gives when that ends.
fn occupy(free: &mut f64, now: f64, time_us: f64) -> f64 {
    *free = free.max(now) + time_us;
    *free
}

fn failure(name: &str, hazard: Hazard) -> Error {
    let mut report = Report::default();
    (report.kernel, report.hazards) = (name.to_owned(), vec![hazard]);
    Error::Hazards(Box::new(report))
}
