//! Where the simulated time goes.

use catlass_atb::NodeReport;
use serde::Serialize;

/// What one node has cost, in all the blocks that have it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The node, and those that are fused into it.
    pub node: String,
    /// Its operator.
    pub operator: &'static str,
    /// The kernel that the router has chosen.
    pub kernel: String,
    /// That kernel's library.
    pub library: String,
    /// Whether it is a fallback.
    pub is_fallback: bool,
    /// How often it runs.
    pub calls: f64,
    /// Its simulated time.
    pub time_us: f64,
    /// The part of that time in which the device computes nothing, and sends, receives or waits for data.
    pub communication_us: f64,
}

/// The costs of one pass through a network, or the mean of several. Of several devices, they are the first one's.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Costs(Vec<Cost>);

impl Costs {
    /// Of no passes, it is empty.
    pub fn mean<'a>(passes: impl ExactSizeIterator<Item = &'a Self>) -> Self {
        let (mut mean, share) = (Self::default(), 1.0 / passes.len() as f64);
        passes.for_each(|pass| mean.add(pass, share));
        mean
    }

    /// In the order that the nodes first run.
    pub fn nodes(&self) -> &[Cost] {
        &self.0
    }

    /// The simulated time of all of them.
    pub fn time_us(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, cost| sum + cost.time_us)
    }

    /// The part of that time that is communication.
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
