//! What a graph has become, and what it has cost.

use std::fmt;

use catlass_runtime::boost_comm::{Choice, Plan, Request};
use catlass_runtime::text;

use crate::memory::Memory;
use crate::program::Task;

/// A graph's nodes as they run, and its memory. Its `Display` is a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In their order, after fusion.
    pub nodes: Vec<NodeReport>,
    /// The device memory between nodes. Inputs, outputs and kernels' own workspaces come on top.
    pub planned_bytes: u64,
    /// What that would be if no two results shared memory.
    pub unplanned_bytes: u64,
}

/// One call of an operator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeReport {
    /// The node's name.
    pub name: String,
    /// The nodes that have become its epilogue.
    pub fused: Vec<String>,
    /// What the router was asked. [`Registry::route`](catlass_runtime::Registry::route) explains its answer.
    pub request: Request,
    /// Its answer.
    pub choice: Choice,
    /// The simulated time of its launches, if they have run.
    pub time_us: Option<f64>,
    /// The part of that time that is [communication](catlass_runtime::Device::communication_us).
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

    /// The simulated time of all nodes, if they have run.
    pub fn time_us(&self) -> Option<f64> {
        self.nodes.iter().map(|node| node.time_us).sum()
    }
}

impl NodeReport {
    /// Its name, and those of the nodes that it has taken in: `up + bias + relu`.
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
