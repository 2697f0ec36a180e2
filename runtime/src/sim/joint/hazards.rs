//! Races between steps, on any devices. As inside a launch, it judges by what is guaranteed to come first.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use catlass_base::{Hazard, HazardKind};

use super::Action;
use super::graph::{Node, hazard};
use crate::sim::Tensor;
use crate::sim::footprint::Footprint;
use crate::sim::memory::Allocation;

struct Access {
    node: usize,
    footprint: Footprint,
    writes: bool,
}

pub(super) struct History {
    accesses: HashMap<*const Allocation, Vec<Access>>,
    /// For each node, its place in the order of running; and the last node whose search has met it.
    turns: Vec<usize>,
    met_by: Vec<usize>,
    turn: usize,
}

impl History {
    pub fn new(nodes: usize) -> Self {
        Self {
            accesses: HashMap::new(),
            turns: vec![0; nodes],
            met_by: vec![usize::MAX; nodes],
            turn: 0,
        }
    }

    /// Records a node that is about to run.
    pub fn check(&mut self, nodes: &[Node], index: usize) -> Result<(), Box<Hazard>> {
        self.turn += 1;
        self.turns[index] = self.turn;
        let node = &nodes[index];
        let own = node.step.action.views().into_iter().map(|view| (node.device, view));
        // A receive only waits. It is the send that writes.
        let views: Vec<_> = match node.step.action {
            Action::Receive { .. } => return Ok(()),
            Action::Send { peer, .. } => {
                own.chain(node.target.clone().map(|to| (peer, (to, true)))).collect()
            }
            _ => own.collect(),
        };

        let mut clashes = Vec::new();
        for (device, (tensor, writes)) in views.iter().filter(|it| it.1.0.desc.elements() > 0) {
            let footprint = tensor.footprint();
            let past = self.accesses.entry(Arc::as_ptr(&tensor.allocation)).or_default();
            past.retain(|old| {
                let shared = (*writes || old.writes).then(|| footprint.overlap(&old.footprint));
                let Some(bytes) = shared.flatten().filter(|_| old.node != index) else {
                    return true;
                };
                clashes.push((old.node, *device, bytes));
                !(*writes && footprint.covers(&old.footprint))
            });
            past.push(Access { node: index, footprint, writes: *writes });
        }
        self.mark_ancestors(nodes, index, clashes.iter().map(|clash| clash.0).collect());
        if let Some((earlier, device, bytes)) =
            clashes.into_iter().find(|it| self.met_by[it.0] != index)
        {
            let problem = "nothing orders two steps, of which one writes";
            return Err(at(
                hazard(HazardKind::Race, problem, &[&nodes[earlier], node]),
                device,
                bytes,
            ));
        }
        // A launch's own checks know which of its tensors' bytes it reads.
        let is_launch = matches!(node.step.action, Action::Launch(_));
        let adds = matches!(node.step.action, Action::Copy { adds: true, .. });
        let mut read = views.iter().filter(|(_, (_, writes))| !is_launch && (adds || !writes));
        match read.find_map(|(_, (tensor, _))| first_gap(tensor)) {
            Some(bytes) => Err(at(
                hazard(HazardKind::Uninitialised, "nothing has written them", &[node]),
                node.device,
                bytes,
            )),
            None => Ok(()),
        }
    }

    /// Searches back from a node until it has met all of `wanted`, or is before the first of them.
    fn mark_ancestors(&mut self, nodes: &[Node], index: usize, mut wanted: Vec<usize>) {
        let Some(oldest) = wanted.iter().map(|&node| self.turns[node]).min() else { return };
        let mut open = std::collections::VecDeque::from([index]);
        while let Some(node) = open.pop_front() {
            for &earlier in &nodes[node].step.after {
                if self.turns[earlier] >= oldest && self.met_by[earlier] != index {
                    self.met_by[earlier] = index;
                    open.push_back(earlier);
                }
            }
            while wanted.pop_if(|node| self.met_by[*node] == index).is_some() {}
            if wanted.is_empty() {
                return;
            }
        }
    }
}

fn first_gap(tensor: &Tensor) -> Option<Range<usize>> {
    let span = tensor.footprint().span();
    Some(tensor.allocation.written().first_gap(span.clone())?..span.end)
}

fn at(mut hazard: Box<Hazard>, device: usize, bytes: Range<usize>) -> Box<Hazard> {
    (hazard.buffer, hazard.bytes) = (Some(format!("a tensor of device {device}")), Some(bytes));
    hazard
}
