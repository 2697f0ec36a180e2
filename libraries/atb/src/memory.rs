//! Memory planning: tensors whose lifetimes do not overlap share a buffer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use catlass_runtime::TensorDesc;

use crate::Result;
use crate::program::Program;

/// Where one of a program's tensors lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    /// Not stored: the tensor was fused away.
    None,
    Input,
    /// Allocated anew for each execution, because the caller keeps the outputs.
    Output,
    Buffer(usize),
}

#[derive(Debug)]
pub(crate) struct Memory {
    /// Where each tensor of the program is stored.
    pub homes: Vec<Home>,
    /// For each buffer, the largest tensor stored in it.
    pub buffers: Vec<TensorDesc>,
    pub planned_bytes: u64,
    /// The bytes that the intermediate tensors would need without sharing.
    pub unplanned_bytes: u64,
}

impl Memory {
    /// Places tensors largest first, each in the smallest buffer that is free for its whole
    /// lifetime.
    pub fn plan(program: &Program) -> Result<Self> {
        let mut homes = vec![Home::None; program.tensors.len()];
        program.outputs.iter().for_each(|output| homes[output.tensor] = Home::Output);
        homes[..program.inputs].fill(Home::Input);

        // The first and last task that use each intermediate tensor.
        let mut lives = BTreeMap::new();
        for (at, task) in program.tasks.iter().enumerate() {
            let used = task.reads().chain([&task.output]).map(|place| place.tensor);
            for tensor in used.filter(|&tensor| homes[tensor] == Home::None) {
                lives.entry(tensor).or_insert([at; 2])[1] = at;
            }
        }
        let sized =
            |(tensor, life): (usize, _)| Ok((program.tensors[tensor].bytes()?, tensor, life));
        let mut intermediates = lives.into_iter().map(sized).collect::<Result<Vec<_>>>()?;
        intermediates.sort_by_key(|&(bytes, ..)| Reverse(bytes));

        let mut memory = Self { homes, buffers: Vec::new(), planned_bytes: 0, unplanned_bytes: 0 };
        // For each buffer, the lifetimes of its tensors, as a map from first task to last task.
        let mut leases = Vec::<BTreeMap<usize, usize>>::new();
        for (bytes, tensor, [first, last]) in intermediates {
            let is_free = |lease: &BTreeMap<_, usize>| {
                lease.range(..=last).next_back().is_none_or(|(_, &until)| until < first)
            };
            let buffer = leases.iter().rposition(is_free).unwrap_or_else(|| {
                memory.buffers.push(program.tensors[tensor].clone());
                memory.planned_bytes = memory.planned_bytes.saturating_add(bytes);
                leases.push(BTreeMap::new());
                leases.len() - 1
            });
            leases[buffer].insert(first, last);
            memory.homes[tensor] = Home::Buffer(buffer);
            memory.unplanned_bytes = memory.unplanned_bytes.saturating_add(bytes);
        }
        Ok(memory)
    }
}
