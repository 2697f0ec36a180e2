//! One core's stores outside itself in a round.

use catlass_base::Order;
use catlass_base::space::BLOCK;

use crate::sim::footprint::Footprint;
use crate::sim::view::{Global, Local};

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// One of the launch's allocations.
    Global(u16),
    /// The UB of one of the block's vector cores.
    Partner(u8),
}

pub(crate) struct Store<'a> {
    pub target: Target,
    footprint: Footprint,
    bytes: &'a [u8],
}

impl Store<'_> {
    pub fn write(&self, memory: &mut [u8]) {
        let mut rest = self.bytes;
        for run in self.footprint.runs() {
            let stored;
            (stored, rest) = rest.split_at(run.len());
            memory[run].copy_from_slice(stored);
        }
    }
}

#[derive(Default)]
pub(crate) struct StoreLog {
    targets: Vec<(Target, Footprint)>,
    /// Only ever grows, which spares clearing it.
    bytes: Vec<u8>,
    used: usize,
}

impl StoreLog {
    pub fn clear(&mut self) {
        self.targets.clear();
        self.used = 0;
    }

    pub fn stores(&self) -> impl Iterator<Item = Store<'_>> {
        self.targets.iter().scan(&self.bytes[..], |rest, &(target, footprint)| {
            Some(Store { target, footprint, bytes: rest.split_off(..footprint.bytes())? })
        })
    }

    /// Room for the rows of `to`, packed.
    pub(super) fn send(&mut self, lane: u8, to: &Local) -> &mut [u8] {
        self.append(Target::Partner(lane), to.footprint())
    }

    /// Has `fill` write the packed rows of `to`, and stores them in its order.
    pub(super) fn store(&mut self, to: &Global, fill: impl FnOnce(&mut [u8])) {
        let (footprint, row_bytes) = (to.footprint(), to.dtype.bytes(to.cols()));
        let stored = self.append(Target::Global(to.buffer), footprint);
        if to.order == Order::RowMajor {
            return fill(stored);
        }
        let mut rows = vec![0; to.rows() * row_bytes];
        fill(&mut rows);

        // A row is scattered element by element to columns, or block by block to strips.
        let unit = if to.order == Order::Zn { BLOCK } else { to.dtype.bytes(1) };
        stored.fill(0);
        for (index, row) in rows.chunks_exact_mut(row_bytes).enumerate() {
            if !to.cols().is_multiple_of(to.dtype.per_byte()) {
                row[row_bytes - 1] &= 0xf;
            }
            for (run, bytes) in stored.chunks_exact_mut(footprint.run).zip(row.chunks(unit)) {
                run[index * unit..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }

    fn append(&mut self, target: Target, footprint: Footprint) -> &mut [u8] {
        let start = self.used;
        self.targets.push((target, footprint));
        self.used += footprint.bytes();
        self.bytes.resize(self.bytes.len().max(self.used), 0);
        &mut self.bytes[start..self.used]
    }
}
