//! Reports a graph's nodes after fusion, with their kernels, times and memory.

use std::fmt;

use catlass_runtime::boost_comm::{Choice, Plan, Request};
use catlass_runtime::text;

use crate::memory::Memory;
use crate::program::Task;

/// The nodes of a graph as they run, and its memory use. `Display` prints a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The nodes in execution order, after fusion.
    pub nodes: Vec<NodeReport>,
    /// The device memory for intermediate results, in bytes. Excludes inputs, outputs and the
    /// kernels' workspaces.
    pub planned_bytes: u64,
    /// The bytes that intermediate results would need if none shared a buffer.
    pub unplanned_bytes: u64,
}

/// The report on one node, which is one operator call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeReport {
    /// The node's name.
    pub name: String,
    /// The names of the nodes fused into this node's epilogue.
    pub fused: Vec<String>,
    /// The request sent to the router. Pass it to
    /// [`Registry::route`](catlass_runtime::Registry::route) to see why `choice` won.
    pub request: Request,
    /// The kernel that the router chose.
    pub choice: Choice,
    /// The simulated time of the node's launches, or `None` until they have run.
    pub time_us: Option<f64>,
    /// The part of `time_us` spent on [communication](catlass_runtime::Device::communication_us).
    pub communication_us: Option<f64>,
}

impl Report {
    pub(crate) fn new(tasks: &[Task], plans: &[Plan], memory: &Memory) -> Self {
        let node = |(task, plan): (&Task, &Plan)| NodeReport {
            name: task.name.clone(),
            fused: task.fused.clone(),
            request: plan.request().clone(),
            choice: plan.choice().clone(),
            time_us: None,
            communication_us: None,
        };
        let &Memory { planned_bytes, unplanned_bytes, .. } = memory;
        Self { nodes: tasks.iter().zip(plans).map(node).collect(), planned_bytes, unplanned_bytes }
    }

    /// Returns the total simulated time, or `None` until every node has run.
    pub fn time_us(&self) -> Option<f64> {
        self.nodes.iter().map(|node| node.time_us).sum()
    }
}

impl NodeReport {
    /// Returns the node's name joined with the names of the nodes fused into it:
    /// `up + bias + relu`.
    pub fn title(&self) -> String {
        self.fused.iter().fold(self.name.clone(), |title, name| format!("{title} + {name}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let titles: Vec<_> = self.nodes.iter().map(NodeReport::title).collect();
        let width = titles.iter().map(|title| title.chars().count()).fold(4, usize::max);
        writeln!(f, "{:width$}  simulated µs  route", "node")?;
        for (title, NodeReport { choice, time_us, .. }) in titles.iter().zip(&self.nodes) {
            let time = time_us.map_or("-".to_owned(), |us| format!("{us:.1}"));
            let fallback = if choice.is_fallback() { ", a fallback" } else { "" };
            let operator = choice.kernel().signature.name();
            writeln!(f, "{title:width$}  {time:>12}  {operator} by {choice}{fallback}")?;
        }
        let [planned, unplanned] = [self.planned_bytes, self.unplanned_bytes].map(text::size);
        writeln!(f, "{planned} between nodes; {unplanned} without sharing")
    }
}
