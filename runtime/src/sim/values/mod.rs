//! The value reader: every buffer holds real bytes in its real layout, and every copy happens.

mod arena;
mod convert;
mod copy;
mod elementary;
mod load;
mod log;
mod mmad;
mod operand;
mod panel;
mod simd;
mod staging;
mod vector;

pub(crate) use self::arena::{Arena, CoreMemory, Spare};
use self::convert::Format;
pub(crate) use self::convert::nibble;
pub(crate) use self::log::{StoreLog, Target};
use self::mmad::Cube;
pub use self::simd::SimdLevel;
use catlass_base::{Layout, Space};

use self::simd::{Simd, Task};
use self::staging::Staging;
use super::isa::{Activation, Op, Start};

/// How values are computed: with which of the host's instructions, and to what precision.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    pub simd: SimdLevel,
    pub hf32_bits: u32,
}

/// Executes one core's legal instructions in order.
pub(crate) fn execute(
    Arithmetic { simd, hf32_bits }: Arithmetic,
    ops: &[Op],
    memory: &mut CoreMemory,
    global: &[&[u8]],
    log: &mut StoreLog,
) {
    simd.dispatch(Execution {
        hf32_bits,
        ops,
        buffers: memory.each_mut().map(|bytes| &mut **bytes),
        global,
        log,
    });
}

struct Execution<'a> {
    hf32_bits: u32,
    ops: &'a [Op],
    buffers: CoreMemory<'a>,
    global: &'a [&'a [u8]],
    log: &'a mut StoreLog,
}

impl Task for Execution<'_> {
    fn run(self, simd: impl Simd) {
        let [l1, l0a, l0b, l0c, bias_table, ub] = self.buffers;
        let (mut l1, mut cube) = (Staging::new(l1), Cube::new([l0a, l0b, l0c], self.hf32_bits));
        for op in self.ops {
            match op {
                Op::CopyIn { to, from } => {
                    let source = self.global[usize::from(from.buffer)];
                    if to.space == Space::Ub {
                        copy::copy_in(ub, to, source, from);
                    } else if to.layout == Layout::Rows || from.order.is_blocked() {
                        copy::copy_in(l1.settled(simd, to.footprint().span()), to, source, from);
                    } else {
                        l1.start(to, source, from);
                    }
                }
                Op::CopyOut { to, from } => {
                    self.log.store(to, |rows| copy::copy_out(rows, ub, from))
                }
                Op::Clear { to } => {
                    let l1 = l1.settled(simd, to.footprint().span());
                    to.footprint().runs().for_each(|run| l1[run].fill(0));
                }
                Op::Load { to, from } if to.space == Space::BiasTable => {
                    let l1 = l1.settled(simd, from.footprint().span());
                    load::bias(simd, bias_table, to, l1, from);
                }
                Op::Load { to, from } => {
                    let target = cube.operand_buffer(simd, to, &mut l1);
                    let l1 = l1.settled(simd, from.footprint().span());
                    load::fractals(simd, target, to, l1, from);
                }
                Op::LoadPatches { to, from, window, corner } => {
                    let target = cube.operand_buffer(simd, to, &mut l1);
                    let l1 = l1.settled(simd, from.footprint().span());
                    load::patches(target, to, l1, from, *window, *corner);
                }
                Op::Mmad { to, a, b, start, .. } => {
                    if let Start::Bias(bias) = start {
                        let bias = &bias_table[bias.offset as usize..];
                        mmad::spread_bias(cube.sums(simd, &mut l1), to, bias);
                    }
                    cube.multiply(simd, to, [*a, *b], !matches!(start, Start::Zero), &mut l1);
                }
                Op::Fixpipe { to, from, activation, saturates, .. } => {
                    let (l0c, format) =
                        (cube.sums(simd, &mut l1), Format::new(to.dtype, *saturates));
                    let pitch = to.dtype.bytes(to.cols());
                    self.log.store(to, |rows| {
                        copy::drain(simd, (rows, pitch), format, l0c, from, *activation)
                    });
                }
                Op::Send { lane, to, from, activation, .. } => {
                    let rows = (self.log.send(*lane, to), to.dtype.bytes(to.cols()));
                    let (l0c, format) = (cube.sums(simd, &mut l1), Format::new(to.dtype, false));
                    copy::drain(simd, rows, format, l0c, from, *activation);
                }
                Op::Unload { to, from } => {
                    let rows = (&mut ub[to.offset as usize..], to.pitch as usize);
                    let (l0c, format) = (cube.sums(simd, &mut l1), Format::new(to.dtype, false));
                    copy::drain(simd, rows, format, l0c, from, Activation::Identity);
                }
                Op::Vector { math, to, x, y, saturates } => {
                    vector::compute(simd, ub, *math, to, [x, y], *saturates)
                }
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
