//! Simulated time, broken down by node.

use catlass_atb::NodeReport;
use serde::Serialize;

/// The cost of one node, summed over all the transformer blocks that contain it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The node's name, joined with the names of the nodes fused into it.
    pub node: String,
    /// The name of the node's operator.
    pub operator: &'static str,
    /// The kernel that the router has chosen.
    pub kernel: String,
    /// The library that the kernel belongs to.
    pub library: String,
    /// Whether the kernel is a fallback.
    pub is_fallback: bool,
    /// The number of calls per pass.
    pub calls: f64,
    /// The total simulated time of the node's calls.
    pub time_us: f64,
    /// The part of `time_us` in which the device only sends, receives or waits for data.
    pub communication_us: f64,
}

/// The costs of one forward pass, or the mean of several passes. With several devices, these are
/// the costs on the first device.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Costs(Vec<Cost>);

impl Costs {
    /// Returns the mean of `passes`, which is empty if there are none.
    pub fn mean<'a>(passes: impl ExactSizeIterator<Item = &'a Self>) -> Self {
        let (mut mean, share) = (Self::default(), 1.0 / passes.len() as f64);
        passes.for_each(|pass| mean.add(pass, share));
        mean
    }

    /// Returns the cost of each node, in the order the nodes first run.
    pub fn nodes(&self) -> &[Cost] {
        &self.0
    }

    /// Returns the total simulated time of all nodes.
    pub fn time_us(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, cost| sum + cost.time_us)
    }

    /// Returns the part of [`time_us`](Self::time_us) spent on communication.
    pub fn communication_us(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, cost| sum + cost.communication_us)
    }

    pub(crate) fn of(nodes: &[NodeReport]) -> Self {
        let cost = |node: &NodeReport| {
            let kernel = node.choice.kernel();
            Cost {
                node: node.title(),
                operator: kernel.signature.name(),
                kernel: kernel.name.clone(),
                library: kernel.library.clone(),
                is_fallback: node.choice.is_fallback(),
                calls: 1.0,
                time_us: node.time_us.expect("the device has synchronised"),
                communication_us: node.communication_us.unwrap_or(0.0),
            }
        };
        Self(nodes.iter().map(cost).collect())
    }

    pub(crate) fn add(&mut self, other: &Self, times: f64) {
        for new in &other.0 {
            let known = self.0.iter().position(|it| it.node == new.node && it.kernel == new.kernel);
            let cost = match known {
                Some(known) => &mut self.0[known],
                None => self.0.push_mut(Cost {
                    calls: 0.0,
                    time_us: 0.0,
                    communication_us: 0.0,
                    ..new.clone()
                }),
            };
            cost.calls += new.calls * times;
            cost.time_us += new.time_us * times;
            cost.communication_us += new.communication_us * times;
        }
    }
}
