//! The value reader: every buffer holds real bytes in its real layout, whenever an instruction looks at them.

mod arena;
mod convert;
mod copy;
mod definedness;
mod elementary;
mod feeding;
mod fixpipe;
mod forwarding;
mod load;
mod log;
mod mmad;
pub(crate) mod number;
mod operand;
mod panel;
mod scales;
mod simd;
mod staging;
mod stripe;
mod vector;

use std::ops::Range;

use catlass_base::{Layout, Pipe};

pub(crate) use self::arena::{Arena, CoreMemory, Spare};
pub(crate) use self::convert::nibble;
use self::definedness::Flow;
pub(crate) use self::definedness::{Cause, Shadow, Source};
use self::forwarding::{Forwarding, Load};
pub(crate) use self::log::{Entry, StoreLog};
use self::mmad::Cube;
pub use self::simd::SimdLevel;
use self::simd::{Simd, Task};
use self::staging::Staging;
use super::isa::{
    Access, Accumulate, Address, Bursts, Instruction, Load3d, Memory, Op, Scalar, Site, Squares,
    Start, Use,
};
use super::memory::Written;

/// How values are computed: with which of the host's instructions, and for which chip.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    pub simd: SimdLevel,
    pub hf32_bits: u32,
    pub l0a: Layout,
}

/// One of a launch's allocations, as it is during a round.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub bytes: &'a [u8],
    pub written: &'a Written,
}

/// A fault that only values can show.
pub(crate) struct Complaint {
    pub site: Site,
    pub pipe: Pipe,
    pub about: Grievance,
}

pub(crate) enum Grievance {
    /// Data that nothing has written reaches these bytes of an allocation, or else the scalar unit.
    Undefined(Source, Option<(u16, Range<usize>)>),
    /// A gather's offset is misaligned, or lies outside its table of so many bytes.
    Offset { offset: u32, table: usize },
}

/// What a core keeps during a launch, beside its buffers.
#[derive(Default)]
pub(crate) struct CoreValues {
    pub log: StoreLog,
    pub shadow: Shadow,
    pub complaints: Vec<Complaint>,
    /// What the scalar unit read last.
    pub answer: u64,
    /// How many elements the last `GatherMask` kept.
    gathered: u64,
}

impl CoreValues {
    /// Prepares it for a launch in which it is the core of this index.
    pub fn reset(&mut self, core: usize) {
        self.shadow.reset(core);
        self.complaints.clear();
        self.gathered = 0;
    }
}

/// Executes one core's legal instructions in order. After its last, nothing needs what its buffers hold.
pub(crate) fn execute(
    arithmetic: Arithmetic,
    (instructions, are_last): (&[Instruction], bool),
    memory: &mut CoreMemory,
    global: &[Stored],
    values: &mut CoreValues,
) {
    let buffers = memory.each_mut().map(|bytes| &mut **bytes);
    arithmetic.simd.dispatch(Execution {
        arithmetic,
        instructions,
        are_last,
        buffers,
        global,
        values,
    });
}

struct Execution<'a> {
    arithmetic: Arithmetic,
    instructions: &'a [Instruction],
    are_last: bool,
    buffers: CoreMemory<'a>,
    global: &'a [Stored<'a>],
    values: &'a mut CoreValues,
}

impl Task for Execution<'_> {
    fn run(self, simd: impl Simd) {
        let Self { arithmetic: Arithmetic { hf32_bits, l0a: layout, .. }, global, values, .. } =
            self;
        let [_, l1, l0a, l0b, l0c, bias_table, scales, ub, l0a_mx, l0b_mx] = self.buffers;
        let (l1, cube) = (Staging::new(l1), Cube::new([l0a, l0b, l0c], hf32_bits));
        let loads = Forwarding::default();
        let mut core = Core {
            simd,
            layout,
            global,
            l1,
            loads,
            forwards: true,
            cube,
            bias_table,
            scales,
            microscales: [l0a_mx, l0b_mx],
            ub,
            values,
        };
        for instruction in self.instructions {
            let flow = Flow::of(instruction, &mut core.values.shadow, global, core.ub, layout);
            core.step(instruction, flow.live_rows);
            flow.settle(instruction, core.values);
        }
        if !self.are_last {
            core.cube.sums(simd, &mut core.l1);
            core.settled(0..usize::MAX);
        }
    }
}

/// A core's buffers while it executes.
struct Core<'a, S> {
    simd: S,
    /// That of L0A.
    layout: Layout,
    global: &'a [Stored<'a>],
    l1: Staging<'a>,
    loads: Forwarding<'a>,
    /// Whether the last multiplication was one for which forwarding pays.
    forwards: bool,
    cube: Cube<'a>,
    bias_table: &'a mut [u8],
    scales: &'a mut [u8],
    microscales: [&'a mut [u8]; 2],
    ub: &'a mut [u8],
    values: &'a mut CoreValues,
}

fn span(access: &Access) -> Range<usize> {
    access.at.offset..access.end()
}

impl<S: Simd> Core<'_, S> {
    /// A multiplication only computes its first `live_rows`, as the others are undefined anyway.
    fn step(&mut self, instruction: &Instruction, live_rows: usize) {
        let simd = self.simd;
        match &instruction.op {
            Op::DataCopy(it) => match it.widens {
                None => self.copy(&it.bursts(), it.atomic, instruction),
                Some(dtype) => {
                    self.settled(span(&it.bursts().source()));
                    copy::widen_bias(simd, self.bias_table, self.l1.l1, &it.bursts(), dtype);
                }
            },
            Op::DataCopyPad(it) => {
                if let Some(pattern) = it.fills_with() {
                    let padded =
                        Access { bytes: it.padded_bytes(), ..it.bursts().target(Use::Write) };
                    copy::fill(self.ub, &padded, pattern);
                }
                let bursts = Bursts { to: it.to.plus(it.padding.left as usize), ..it.bursts() };
                self.copy(&bursts, it.atomic, instruction);
            }
            Op::Nd2Nz(it) => self.stage(it),
            Op::Dn2Nz(it) => self.stage_columns(it),
            Op::LoadDataMx(it) => self.copy(&it.bursts(), Accumulate::OFF, instruction),
            Op::Fill(it) => {
                let pattern = u64::from(it.value) << 32 | u64::from(it.value);
                copy::fill(self.target(&it.target()), &it.target(), pattern);
            }
            Op::LoadData(it) => self.load(&it.bursts(), it.squares(), instruction),
            Op::LoadDataV2(it) => self.load(&it.bursts(), it.squares(), instruction),
            Op::LoadDataWithTranspose(it) => self.feed(Load::Turned(it.squares())),
            Op::Load3d(it) => self.load_patches(it),
            Op::Mmad(it) => {
                if let Start::Bias(bias) = it.start {
                    let l0c = self.cube.sums(simd, &mut self.l1);
                    mmad::spread_bias(l0c, it, &self.bias_table[bias as usize..]);
                }
                let factors = self.factors(it, live_rows);
                self.cube.multiply(simd, it, factors, live_rows, &mut self.l1);
            }
            Op::Fixpipe(it) => {
                for piece in it.pieces() {
                    if piece.target.at.memory == Memory::L1 {
                        self.settled(span(&piece.target));
                    }
                    let l0c = self.cube.sums(simd, &mut self.l1);
                    let (target, log) = (&piece.target, &mut self.values.log);
                    let pack = |packed: &mut [u8]| {
                        fixpipe::pack(simd, it, &piece, l0c, self.scales, packed)
                    };
                    match target.at.memory {
                        Memory::L1 => copy::scatter(self.l1.l1, target, pack),
                        Memory::Ub if target.at.partner().is_none() => {
                            copy::scatter(self.ub, target, pack)
                        }
                        _ => pack(log.store(*target, it.atomic, instruction)),
                    }
                }
            }
            Op::Vector(it) => vector::compute(simd, self.ub, it, instruction, self.values),
            Op::Transpose(it) => vector::transpose(simd, self.ub, it),
            Op::Scalar(it) => self.scalar(it, instruction),
            Op::Set(_) | Op::Wait(_) | Op::Barrier(_) | Op::Signal { .. } | Op::Await { .. } => {}
        }
    }

    /// The buffer that an access writes, once nothing needs its old contents.
    fn target(&mut self, to: &Access) -> &mut [u8] {
        match to.at.memory {
            Memory::L1 => self.settled(span(to)),
            Memory::L0a | Memory::L0b => {
                self.catch_up_with(to.at.memory, &span(to));
                self.cube.operand_buffer(self.simd, to, &mut self.l1)
            }
            Memory::Ub => self.ub,
            other => unreachable!("only its own instructions write {other}"),
        }
    }

    /// The target of a copy out of L1, and L1.
    fn out_of_l1(&mut self, to: &Access, from: Range<usize>) -> (&mut [u8], &[u8]) {
        self.catch_up_with(to.at.memory, &span(to));
        self.settled(from);
        let target = match to.at.memory {
            Memory::BiasTable => &mut *self.bias_table,
            Memory::FixpipeBuffer => self.scales,
            Memory::L0aMx => self.microscales[0],
            Memory::L0bMx => self.microscales[1],
            Memory::Ub => self.ub,
            _ => self.cube.operand_buffer(self.simd, to, &mut self.l1),
        };
        (target, self.l1.l1)
    }

    fn copy(&mut self, bursts: &Bursts, atomic: Accumulate, instruction: &Instruction) {
        let (to, from) = (bursts.target(Use::Write), span(&bursts.source()));
        match (bursts.from, to.at.memory) {
            (Address { memory: Memory::Global, index, .. }, _) => {
                let source = self.global[usize::from(index)].bytes;
                copy::bursts(self.target(&to), source, bursts);
            }
            (Address { memory, .. }, target) if target == Memory::Global || to.at.is_foreign() => {
                let source = if memory == Memory::L1 {
                    self.settled(from);
                    &*self.l1.l1
                } else {
                    &*self.ub
                };
                copy::pack(self.values.log.store(to, atomic, instruction), source, bursts);
            }
            (Address { memory: Memory::Ub, .. }, _) => {
                bursts.for_each(|to, from| self.ub.copy_within(from..from + bursts.bytes, to));
            }
            _ => {
                let (target, l1) = self.out_of_l1(&to, from);
                copy::bursts(target, l1, bursts);
            }
        }
    }

    fn load(&mut self, bursts: &Bursts, squares: Option<Squares>, instruction: &Instruction) {
        match squares {
            Some(squares) => self.feed(Load::Turned(squares)),
            None if bursts.from.memory == Memory::L1 => self.feed(Load::Plain(*bursts)),
            None => self.copy(bursts, Accumulate::OFF, instruction),
        }
    }

    fn load_patches(&mut self, load: &Load3d) {
        let layout = self.layout;
        if let Some(squares) = load.squares(layout) {
            return self.feed(Load::Turned(squares));
        }
        let (target, l1) =
            self.out_of_l1(&load.target(), load.source().map_or(0..0, |it| span(&it)));
        load::patches(target, l1, load, layout);
    }

    fn scalar(&mut self, scalar: &Scalar, instruction: &Instruction) {
        match (*scalar, scalar.access()) {
            (Scalar::Read { from, bytes }, _) => {
                let memory = match from.memory {
                    Memory::Global => self.global[usize::from(from.index)].bytes,
                    _ => self.ub,
                };
                self.values.answer = number::get(&memory[from.offset..], 8 * usize::from(bytes), 0);
            }
            (Scalar::Write { to, value, .. }, Some(access)) => {
                let target = match to.memory {
                    Memory::Global => self.values.log.store(access, Accumulate::OFF, instruction),
                    _ => &mut self.ub[to.offset..],
                };
                number::set(target, 8 * access.bytes, 0, value);
            }
            (Scalar::GatheredCount, _) => self.values.answer = self.values.gathered,
            (Scalar::Write { .. } | Scalar::Flush(_), _) => {}
        }
    }
}
