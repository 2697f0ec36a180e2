//! All devices' steps as one graph.

use std::collections::{BTreeMap, VecDeque};

use catlass_base::{Hazard, HazardKind, Party};

use super::{Action, Step};
use crate::sim::Tensor;
use crate::sim::launch::Launch;

pub(super) struct Node {
    pub device: usize,
    /// `after` counts all devices' steps, and for a receive has its send too.
    pub step: Step<Launch, Tensor>,
    pub followers: Vec<usize>,
    /// For a send, where it lands.
    pub target: Option<Tensor>,
}

impl Node {
    pub fn party(&self) -> Party {
        let Step { action, source, .. } = &self.step;
        let (core, source) =
            (format!("device {}", self.device), format!("{}:{}", source.file(), source.line()));
        Party::new(core, None, action.to_string(), source)
    }
}

pub(super) fn hazard(kind: HazardKind, message: &str, nodes: &[&Node]) -> Box<Hazard> {
    let (message, parties) = (message.to_owned(), nodes.iter().map(|node| node.party()).collect());
    Box::new(Hazard::new(kind, message, parties))
}

/// Fails unless sends and receives pair up.
pub(super) fn join(
    parts: impl Iterator<Item = (usize, Vec<Step<Launch, Tensor>>)>,
) -> Result<Vec<Node>, Box<Hazard>> {
    let mut nodes = Vec::new();
    let mut sends = BTreeMap::<_, VecDeque<usize>>::new();
    for (device, steps) in parts {
        let first = nodes.len();
        for mut step in steps {
            step.after.iter_mut().for_each(|earlier| *earlier += first);
            if let Action::Send { peer, .. } = step.action {
                sends.entry([device, peer]).or_default().push_back(nodes.len());
            }
            nodes.push(Node { device, step, followers: Vec::new(), target: None });
        }
    }
    for index in 0..nodes.len() {
        let receive = &nodes[index];
        if let Action::Receive { peer, to } = &receive.step.action {
            let send = sends.get_mut(&[*peer, receive.device]).and_then(VecDeque::pop_front);
            let never =
                || hazard(HazardKind::Deadlock, "nothing is sent for a receive", &[receive]);
            let send = send.ok_or_else(never)?;
            let size = |tensor: &Tensor| (tensor.dtype(), tensor.desc.elements());
            if size(&nodes[send].step.action.views()[0].0) != size(to) {
                let problem = "the devices disagree on a shape or a type";
                return Err(hazard(HazardKind::IllegalField, problem, &[&nodes[send], receive]));
            }
            nodes[send].target = Some(to.clone());
            nodes[index].step.after.push(send);
        }
        for earlier in nodes[index].step.after.clone() {
            nodes[earlier].followers.push(index);
        }
    }
    match sends.values().flatten().next() {
        Some(&left) => {
            Err(hazard(HazardKind::UnpairedFlag, "a send is never received", &[&nodes[left]]))
        }
        None => Ok(nodes),
    }
}
