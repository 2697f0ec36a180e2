//! A program's device memory, by the addresses that the program knows it by.

use std::collections::{BTreeMap, BTreeSet};

use catlass_base::space::BLOCK;
use catlass_base::{DType, Error, Order, Result, TensorDesc};

use super::garbled;
use crate::sim::device::Device;
use crate::sim::isa::{Address, Memory};
use crate::sim::launch::Launch;
use crate::sim::tensor::Tensor;

/// How far past its end an address still counts as an overrun of an allocation, as in `memory.cpp`.
const GAP: usize = 1 << 26;

#[derive(Default)]
pub(super) struct Heap {
    /// Each allocation by its start, with its number among all that the program has made.
    live: BTreeMap<usize, (usize, Tensor)>,
    made: usize,
}

impl Heap {
    /// Gives the size granted. Like the vendor's runtime, it rounds up to whole blocks.
    pub fn allocate(&mut self, npu: &mut Device, start: usize, bytes: usize) -> Option<usize> {
        let granted = bytes.checked_next_multiple_of(BLOCK)?;
        let tensor = npu.empty(TensorDesc::new(DType::I8, [granted])).ok()?;
        self.made += 1;
        self.live.insert(start, (self.made, tensor));
        Some(granted)
    }

    pub fn free(&mut self, start: usize) {
        self.live.remove(&start);
    }

    pub fn write(&self, at: usize, bytes: &[u8]) -> Result<()> {
        let (start, (_, tensor)) = self.live.range(..=at).next_back().ok_or_else(garbled)?;
        let range = at - start..at - start + bytes.len();
        tensor
            .allocation
            .values_mut()
            .get_mut(range.clone())
            .ok_or_else(garbled)?
            .copy_from_slice(bytes);
        tensor.allocation.written().insert(range);
        Ok(())
    }

    /// The number of the allocation that some bytes are in, if any of them is undefined.
    pub fn spoiled(&self, at: usize, bytes: usize) -> Option<usize> {
        let (start, (number, tensor)) = self.live.range(..=at).next_back()?;
        let range = at - start..(at - start).saturating_add(bytes).min(tensor.allocation.bytes);
        tensor.allocation.written().first_gap(range).map(|_| *number)
    }

    /// The number of the allocation that has this index in a launch.
    pub fn number(&self, index: u16) -> Option<usize> {
        self.live.values().nth(index.into()).map(|&(number, _)| number)
    }

    /// Lets a launch read and write every allocation, since its arguments may point into any.
    pub fn bind(&self, launch: &mut Launch) -> Result<Map> {
        if self.live.len() > usize::from(u16::MAX) {
            return Err(Error::Invalid(format!(
                "a program may have {} allocations at a launch",
                u16::MAX
            )));
        }
        for (index, (number, tensor)) in self.live.values().enumerate() {
            let bytes = tensor.allocation.bytes;
            let blocks = tensor.viewed_as(TensorDesc::new(DType::I8, [bytes / BLOCK, BLOCK]));
            launch.output("", &blocks, Order::RowMajor)?;
            launch.bindings[index].name = format!("allocation {number} (of {bytes} bytes)");
        }
        let placed = self.live.iter().zip(0..);
        Ok(placed
            .map(|((&start, (_, it)), index)| Placed { start, bytes: it.allocation.bytes, index })
            .collect())
    }

    /// Visits the start and the contents of the allocations that have these indices in a launch.
    pub fn visit(&self, indices: &BTreeSet<u16>, mut visit: impl FnMut(usize, &[u8])) {
        for ((&start, (_, tensor)), _) in
            self.live.iter().zip(0..).filter(|it| indices.contains(&it.1))
        {
            visit(start, &tensor.allocation.values()[..tensor.allocation.bytes]);
        }
    }
}

/// Where the program has one of a launch's allocations.
pub(super) struct Placed {
    pub start: usize,
    pub bytes: usize,
    pub index: u16,
}

/// All of a launch's allocations, by their addresses.
pub(super) struct Map(Vec<Placed>);

impl FromIterator<Placed> for Map {
    fn from_iter<T: IntoIterator<Item = Placed>>(placed: T) -> Self {
        let mut all = Vec::from_iter(placed);
        all.sort_by_key(|it| (it.start, it.bytes));
        Self(all)
    }
}

impl Map {
    pub fn resolve(&self, pointer: usize) -> Option<Address> {
        let at = self.0.partition_point(|it| it.start <= pointer).checked_sub(1)?;
        let Placed { start, bytes, index } = self.0[at];
        let address = Address { memory: Memory::Global, index, offset: pointer - start };
        (address.offset < bytes + GAP).then_some(address)
    }
}
