//! The value reader: every buffer holds real bytes in its real layout, and every copy happens.

mod convert;
mod copy;
mod mmad;
mod simd;
mod vector;

use std::sync::Arc;

use memmap2::MmapMut;

pub use self::simd::SimdLevel;
use self::simd::{Simd, Task};
use super::footprint::Footprint;
use super::isa::{Op, Start};
use super::memory::{Allocation, host_bytes};
use super::soc::Soc;
use super::space::Space;
use super::view::Global;
use crate::Result;

/// Room after each buffer, so that work in whole registers needs no special case at its end.
const SLACK: usize = 4096;

/// One core's buffers, in the order of [`Space::ALL`].
pub(crate) struct CoreMemory([MmapMut; Space::ALL.len()]);

impl CoreMemory {
    pub fn new(soc: &Soc) -> Result<Self> {
        let buffer = |space| host_bytes(soc.capacity(space).next_multiple_of(SLACK) + SLACK);
        let buffers: Vec<_> = Space::ALL.iter().copied().map(buffer).collect::<Result<_>>()?;
        Ok(Self(buffers.try_into().expect("one buffer for each space")))
    }
}

/// One core's stores to global memory in a round.
#[derive(Default)]
pub(crate) struct StoreLog {
    targets: Vec<(u16, Footprint)>,
    /// Only ever grows, which spares clearing it.
    bytes: Vec<u8>,
    used: usize,
}

impl StoreLog {
    pub fn clear(&mut self) {
        self.targets.clear();
        self.used = 0;
    }

    /// Room for the rows of `target`, packed.
    fn append(&mut self, target: &Global) -> &mut [u8] {
        let (start, footprint) = (self.used, target.footprint());
        self.targets.push((target.buffer, footprint));
        self.used += footprint.bytes();
        self.bytes.resize(self.bytes.len().max(self.used), 0);
        &mut self.bytes[start..self.used]
    }

    pub fn commit(&self, allocations: &[Arc<Allocation>]) {
        let mut rest = &self.bytes[..self.used];
        for (buffer, footprint) in &self.targets {
            let mut values = allocations[usize::from(*buffer)].values_mut();
            for run in footprint.runs() {
                let stored;
                (stored, rest) = rest.split_at(run.len());
                values[run].copy_from_slice(stored);
            }
        }
    }
}

/// Executes one core's legal instructions in order.
pub(crate) fn execute(
    level: SimdLevel,
    ops: &[Op],
    memory: &mut CoreMemory,
    global: &[&[u8]],
    log: &mut StoreLog,
) {
    level.dispatch(Execution { ops, memory, global, log });
}

struct Execution<'a> {
    ops: &'a [Op],
    memory: &'a mut CoreMemory,
    global: &'a [&'a [u8]],
    log: &'a mut StoreLog,
}

impl Task for Execution<'_> {
    fn run(self, simd: impl Simd) {
        let [l1, l0a, l0b, l0c, bias_table, ub] =
            self.memory.0.each_mut().map(|bytes| &mut **bytes);
        for op in self.ops {
            match op {
                Op::CopyIn { to, from } => {
                    let target = if to.space == Space::L1 { &mut *l1 } else { &mut *ub };
                    copy::copy_in(simd, target, to, self.global[usize::from(from.buffer)], from);
                }
                Op::CopyOut { to, from } => copy::copy_out(self.log.append(to), ub, from),
                Op::Clear { to } => to.footprint().runs().for_each(|run| l1[run].fill(0)),
                Op::Load { to, from } => match to.space {
                    Space::L0a => copy::load_fractals(simd, l0a, to, l1, from),
                    Space::L0b => copy::load_fractals(simd, l0b, to, l1, from),
                    _ => copy::load_bias(simd, bias_table, to, l1, from),
                },
                Op::Mmad { to, a, b, start, .. } => {
                    if let Start::Bias(bias) = start {
                        mmad::spread_bias(l0c, to, &bias_table[bias.offset as usize..]);
                    }
                    let accumulate = !matches!(start, Start::Zero);
                    mmad::multiply(simd, (l0c, to), (l0a, a), (l0b, b), accumulate);
                }
                Op::Fixpipe { to, from, activation, .. } => {
                    copy::fixpipe(simd, self.log.append(to), to.dtype, l0c, from, *activation);
                }
                Op::Vector { math, to, x, y } => vector::compute(simd, ub, *math, to, x, y),
                Op::Set(_)
                | Op::Wait(_)
                | Op::Barrier(_)
                | Op::Signal { .. }
                | Op::Await { .. } => {}
            }
        }
    }
}
