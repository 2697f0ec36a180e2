//! Follows data that nothing has written.
//!
//! Real kernels load whole fractals and blocks, padding and all, and multiply rows that they never
//! store. So reading undefined bytes is no fault: they make the bytes that are computed from them
//! undefined in turn. Only their arrival in global memory or in the scalar unit is reported.

mod copies;
mod cube;
mod shadow;
mod vector;

use std::ops::Range;

use catlass_base::Layout;

pub(crate) use self::shadow::{Cause, Shadow, Source};
use self::shadow::{Origin, Reader};
use super::{Complaint, CoreValues, Entry, Grievance, Stored};
use crate::sim::isa::{
    Access, Address, Instruction, Memory, Op, Operation, Pattern, Scalar, Start, Use,
};

/// Bytes that are undefined, and why.
type Gap = (Range<usize>, Origin);

/// What one instruction does to the definedness of its target.
pub(super) struct Flow {
    /// The bytes of the target that it leaves undefined.
    spoiled: Vec<Gap>,
    /// For a multiplication, the rows up to the last whose A is defined.
    pub live_rows: usize,
}

/// Works out a [`Flow`], before the instruction changes anything.
struct Tracer<'a> {
    instruction: &'a Instruction,
    shadow: &'a mut Shadow,
    global: &'a [Stored<'a>],
    spoiled: Vec<Gap>,
}

impl Flow {
    pub fn of(
        instruction: &Instruction,
        shadow: &mut Shadow,
        global: &[Stored],
        ub: &[u8],
        l0a: Layout,
    ) -> Self {
        let (op, mut has_gaps) = (&instruction.op, false);
        let mut tracer = Tracer { instruction, shadow, global, spoiled: Vec::new() };
        op.accesses(&mut |access| {
            has_gaps = has_gaps || (access.usage == Use::Read && !tracer.is_defined(&access));
        });
        let mut live_rows = 0;
        match op {
            Op::DataCopyPad(it) => tracer.padded_copy(it, has_gaps),
            Op::Mmad(it) => {
                live_rows = if has_gaps { tracer.products(it, l0a) } else { it.m as usize };
                if it.start != Start::Sums {
                    tracer.padding_of_sums(it);
                }
            }
            Op::Vector(it) if has_gaps || it.operation == Operation::GatherMask(Pattern::Bits) => {
                tracer.vector(it, ub);
            }
            _ if !has_gaps => {}
            Op::DataCopy(it) => tracer.bursts(&it.bursts(), it.widened(1)),
            Op::Nd2Nz(it) => tracer.rows_to_strips(it),
            Op::Dn2Nz(it) => tracer.columns_to_strips(it),
            Op::LoadDataMx(it) => tracer.bursts(&it.bursts(), 1),
            Op::LoadData(it) => tracer.load(&it.bursts(), it.squares()),
            Op::LoadDataV2(it) => tracer.load(&it.bursts(), it.squares()),
            Op::LoadDataWithTranspose(it) => tracer.squares(&it.squares()),
            Op::Load3d(it) => tracer.patches(it, l0a),
            Op::Fixpipe(it) => tracer.sums(it),
            Op::Transpose(it) => tracer.transpose(it),
            Op::Scalar(Scalar::Read { from, bytes }) => {
                tracer.spoiled = tracer.gaps(*from, from.offset..from.offset + usize::from(*bytes));
            }
            Op::Fill(_) | Op::Vector(_) | Op::Scalar(_) => {}
            Op::Set(_) | Op::Wait(_) | Op::Barrier(_) | Op::Signal { .. } | Op::Await { .. } => {}
        }
        Self { spoiled: tracer.spoiled, live_rows }
    }

    /// Marks the target, or reports what has reached global memory or the scalar unit.
    pub fn settle(self, instruction: &Instruction, values: &mut CoreValues) {
        let (CoreValues { shadow, log, complaints, .. }, mut target) = (values, None);
        instruction.op.accesses(&mut |access| {
            if access.usage != Use::Read {
                target = Some(access.at);
            }
            let is_own = access.at.memory != Memory::Global && !access.at.is_foreign();
            if access.usage == Use::Write && is_own {
                shadow.define(&access);
            }
        });
        if let Some(Address { memory: Memory::Global, index, .. }) = target {
            let spoiled = self.spoiled.iter().map(|(bytes, _)| bytes.clone());
            log.entries.extend(spoiled.map(|bytes| Entry::UndefinedGlobal(index, bytes)));
        }
        for (bytes, origin) in self.spoiled {
            match target {
                Some(Address { memory: Memory::Global, .. }) | None => {
                    let place = target.map(|target| (target.index, bytes));
                    let about = Grievance::Undefined(shadow.source(origin), place);
                    let Instruction { site, pipe, .. } = *instruction;
                    return complaints.push(Complaint { site, pipe, about });
                }
                Some(at) if at.is_foreign() => {
                    log.entries.push(Entry::Undefined { at, bytes, source: shadow.source(origin) });
                }
                Some(target) => shadow.spoil(target.memory, bytes, origin),
            }
        }
    }
}

impl Tracer<'_> {
    fn is_defined(&self, access: &Access) -> bool {
        let mut runs = access.footprints().flat_map(|footprint| footprint.runs());
        if access.at.memory != Memory::Global {
            return runs.all(|run| self.shadow.is_defined(access.at.memory, run));
        }
        let written = self.global[usize::from(access.at.index)].written;
        written.is_complete() || runs.all(|run| written.first_gap(run).is_none())
    }

    /// An origin for bytes that this instruction is the first to read, or that it fills with junk.
    fn origin(&mut self, cause: Cause, at: Address, bytes: &Range<usize>) -> Origin {
        let Instruction { site, pipe, .. } = *self.instruction;
        let reader = Reader {
            cause,
            core: self.shadow.core,
            pipe,
            site,
            memory: at.memory,
            index: at.index,
        };
        self.shadow.origin(reader, bytes)
    }

    /// The undefined parts of some bytes, in the memory that `at` points into.
    fn gaps(&mut self, at: Address, bytes: Range<usize>) -> Vec<Gap> {
        let found = match at.memory {
            Memory::Global => {
                let written = self.global[usize::from(at.index)].written;
                written.gaps(bytes).map(|gap| (gap, None)).collect()
            }
            memory => self.shadow.gaps(memory, bytes),
        };
        let resolve = |(gap, origin): (Range<usize>, Option<Origin>)| {
            let origin = origin.unwrap_or_else(|| self.origin(Cause::Unwritten, at, &gap));
            (gap, origin)
        };
        found.into_iter().map(resolve).collect()
    }

    fn spoil(&mut self, start: usize, bytes: usize, origin: Origin) {
        match self.spoiled.last_mut() {
            Some((last, known)) if last.end == start && *known == origin => last.end += bytes,
            _ => self.spoiled.push((start..start + bytes, origin)),
        }
    }

    /// Marks bytes of the target that the instruction fills with junk.
    fn junk(&mut self, at: Address, bytes: Range<usize>) {
        if !bytes.is_empty() {
            let origin = self.origin(Cause::Padding, at, &bytes);
            self.spoiled.push((bytes, origin));
        }
    }
}
