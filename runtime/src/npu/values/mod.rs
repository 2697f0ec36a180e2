//! The value reader: every buffer holds real bytes in its real layout, and every copy happens.

mod arena;
mod convert;
mod copy;
mod mmad;
mod panel;
mod simd;
mod staging;
mod vector;

use std::sync::Arc;

pub(crate) use self::arena::{Arena, CoreMemory, Spare};
use self::mmad::Cube;
pub use self::simd::SimdLevel;
use self::simd::{Simd, Task};
use self::staging::Staging;
use super::footprint::Footprint;
use super::isa::{Op, Start};
use super::memory::Allocation;
use super::space::{Layout, Space};
use super::view::Global;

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
    level.dispatch(Execution {
        ops,
        buffers: memory.each_mut().map(|bytes| &mut **bytes),
        global,
        log,
    });
}

struct Execution<'a> {
    ops: &'a [Op],
    buffers: CoreMemory<'a>,
    global: &'a [&'a [u8]],
    log: &'a mut StoreLog,
}

impl Task for Execution<'_> {
    fn run(self, simd: impl Simd) {
        let [l1, l0a, l0b, l0c, bias_table, ub] = self.buffers;
        let (mut l1, mut cube) = (Staging::new(l1), Cube::new(l0a, l0b, l0c));
        for op in self.ops {
            match op {
                Op::CopyIn { to, from } => {
                    let source = self.global[usize::from(from.buffer)];
                    match (to.space, to.layout) {
                        (Space::Ub, _) => copy::copy_rows_in(ub, to, source, from),
                        (_, Layout::Rows) => {
                            let l1 = l1.settled(simd, to.footprint().span());
                            copy::copy_rows_in(l1, to, source, from);
                        }
                        _ => l1.start(to, source, from),
                    }
                }
                Op::CopyOut { to, from } => copy::copy_out(self.log.append(to), ub, from),
                Op::Clear { to } => {
                    let l1 = l1.settled(simd, to.footprint().span());
                    to.footprint().runs().for_each(|run| l1[run].fill(0));
                }
                Op::Load { to, from } if to.space == Space::BiasTable => {
                    let l1 = l1.settled(simd, from.footprint().span());
                    copy::load_bias(simd, bias_table, to, l1, from);
                }
                Op::Load { to, from } => {
                    let target = cube.operand_buffer(simd, to, &mut l1);
                    let l1 = l1.settled(simd, from.footprint().span());
                    copy::load_fractals(simd, target, to, l1, from);
                }
                Op::Mmad { to, a, b, start, .. } => {
                    if let Start::Bias(bias) = start {
                        let bias = &bias_table[bias.offset as usize..];
                        mmad::spread_bias(cube.sums(simd, &mut l1), to, bias);
                    }
                    cube.multiply(simd, to, [*a, *b], !matches!(start, Start::Zero), &mut l1);
                }
                Op::Fixpipe { to, from, activation, .. } => {
                    let l0c = cube.sums(simd, &mut l1);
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
        cube.sums(simd, &mut l1);
        l1.settled(simd, 0..usize::MAX);
    }
}
