//! What one instruction may be on one chip: paths, types, field limits, bounds and alignment.
//!
//! The three readers rely on this: nothing illegal reaches them.

/// Fails with a formatted fault unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:expr, $($message:tt)*) => {
        if !$condition {
            std::hint::cold_path();
            return Err(Fault::new($kind, format!($($message)*)));
        }
    };
}

mod operands;

use catlass_base::HazardKind::{IllegalField, IllegalPath, Misaligned, OutOfBounds};
use catlass_base::{Pipe, Soc, Space};

use self::operands::{check_copy_in, check_patches, check_rows_copy, check_unload, path};
use super::fault::Fault;
use super::isa::{CoreId, Flag, Op, Operand, Peers, SIGNAL_IDS, UnitFlag, Use};
use super::launch::Launch;
use super::view::{Flaw, Global, Local};

type Verdict = Result<(), Box<Fault>>;

pub(crate) struct Rules<'a> {
    soc: &'a Soc,
    launch: &'a Launch,
    core: CoreId,
    /// For each pair of pipes, how many event ids this core has.
    event_ids: [[u8; 8]; 8],
}

impl<'a> Rules<'a> {
    pub fn new(soc: &'a Soc, launch: &'a Launch, core: CoreId) -> Self {
        let mut rules = Self { soc, launch, core, event_ids: [[0; 8]; 8] };
        for &from in rules.pipes() {
            for &to in rules.pipes() {
                let absent =
                    matches!((from, to), (Pipe::Cube, Pipe::Mte3) | (Pipe::Mte3, Pipe::Cube));
                if from != to && !absent {
                    rules.event_ids[from as usize][to as usize] = soc.event_ids() as u8;
                }
            }
        }
        rules
    }

    fn pipes(&self) -> &'static [Pipe] {
        match self.core.lane {
            None if self.soc.is_coupled() => {
                &[Pipe::Mte1, Pipe::Mte2, Pipe::Mte3, Pipe::Cube, Pipe::Vector]
            }
            None => &[Pipe::Mte1, Pipe::Mte2, Pipe::Mte3, Pipe::Cube, Pipe::Fixpipe],
            Some(_) => &[Pipe::Mte2, Pipe::Mte3, Pipe::Vector],
        }
    }

    #[inline(always)]
    pub fn has_flag(&self, Flag { from, to, id }: Flag) -> bool {
        id < self.event_ids[from as usize][to as usize]
    }

    fn check_flag(&self, flag: Flag) -> Verdict {
        let Flag { from, to, id } = flag;
        let ids = self.event_ids[from as usize][to as usize];
        require!(ids > 0, IllegalPath, "this core has no flags from {from} to {to}");
        require!(id < ids, IllegalField, "event id {id} does not exist; the chip has {ids}");
        Ok(())
    }

    /// Checks `op`, and says whether it does anything: one of zero size does not.
    #[inline(always)]
    pub fn check(&self, op: &Op) -> Result<bool, Box<Fault>> {
        let (mut verdict, mut has_work) = (Ok(()), true);
        op.operands(
            #[inline(always)]
            |operand, usage| {
                if verdict.is_ok() {
                    verdict = match operand {
                        Operand::Local(local) => self.check_own(local),
                        Operand::Partner(_, local) => self.check_bounds(local),
                        Operand::Global(global) => self.check_global(global, usage),
                    };
                }
                has_work &= match operand {
                    Operand::Local(local) | Operand::Partner(_, local) => {
                        local.rows > 0 && local.cols > 0
                    }
                    Operand::Global(global) => global.rows > 0 && global.cols > 0,
                };
            },
        );
        verdict?;
        match op {
            Op::Set(flag) | Op::Wait(flag) => self.check_flag(*flag),
            Op::Barrier(Pipe::Scalar) => Ok(()),
            Op::Barrier(pipe) => self.check_pipe(*pipe),
            Op::Signal { after, peers, id } => {
                let allowed = *peers != Peers::Siblings || self.core.lane.is_some();
                require!(allowed, IllegalPath, "only vector cores have siblings");
                let allowed = *peers == Peers::All || !self.soc.is_coupled();
                require!(allowed, IllegalPath, "a coupled core has no partners");
                self.check_signal(*after, *id)
            }
            Op::Await { before, id } => self.check_signal(*before, *id),
            Op::CopyIn { to, from } => check_copy_in(to, from),
            Op::CopyOut { to, from } => {
                path(from.space == Space::Ub, from.space, "global memory")?;
                check_rows_copy(from, to)
            }
            Op::Clear { to } => path(to.space == Space::L1, "a constant", to.space),
            Op::Load { to, from } => self.check_load(to, from),
            Op::LoadPatches { to, from, corner, .. } => {
                check_patches(to, from, *corner)?;
                self.check_operand_layout(to)
            }
            Op::Unload { to, from } => check_unload(to, from),
            Op::Send { lane, to, from, unit, .. } => {
                self.check_unit_flag(*unit)?;
                path(self.soc.fixpipe_reaches_ub(), from.space, "a vector core")?;
                let exists =
                    self.launch.lanes(self.soc).any(|other| other == Some(usize::from(*lane)));
                require!(exists, IllegalPath, "this block has no vector core {lane}");
                check_unload(to, from)
            }
            Op::Mmad { to, a, b, start, unit } => {
                self.check_unit_flag(*unit)?;
                self.check_mmad(to, a, b, start)
            }
            Op::Fixpipe { to, from, unit, .. } => {
                self.check_unit_flag(*unit)?;
                self.check_fixpipe(to, from)
            }
            Op::Vector { math, to, x, y, .. } => self.check_vector(*math, to, [x, y]),
        }?;
        Ok(has_work)
    }

    fn check_pipe(&self, pipe: Pipe) -> Verdict {
        require!(self.pipes().contains(&pipe), IllegalPath, "this core has no pipe {pipe}");
        Ok(())
    }

    fn check_signal(&self, pipe: Pipe, id: u8) -> Verdict {
        require!(
            usize::from(id) < SIGNAL_IDS,
            IllegalField,
            "cross-core id {id} does not exist; a core has {SIGNAL_IDS}"
        );
        self.check_pipe(pipe)
    }

    fn check_unit_flag(&self, unit: UnitFlag) -> Verdict {
        let allowed = unit == UnitFlag::Off || self.soc.has_unit_flag();
        require!(allowed, IllegalField, "{} has no unit flag", self.soc.name());
        Ok(())
    }

    #[inline]
    fn check_own(&self, local: &Local) -> Verdict {
        let present =
            (local.space == Space::Ub) == self.core.lane.is_some() || self.soc.is_coupled();
        require!(present, IllegalPath, "this core has no {}", local.space);
        self.check_bounds(local)
    }

    #[inline]
    fn check_bounds(&self, local: &Local) -> Verdict {
        let (space, footprint) = (local.space, local.footprint());
        let fault = |kind, message: String| {
            Err(Fault::new(kind, message).at(space, footprint.start..footprint.end()))
        };
        let (capacity, alignment) = (self.soc.capacity(space), space.alignment());
        match local.flaw {
            Some(Flaw::Outside) => {
                fault(OutOfBounds, "it reaches past the slot or matrix it was taken from".into())
            }
            Some(Flaw::InsideFractal) => fault(Misaligned, "it starts inside a fractal".into()),
            None if footprint.is_empty() => Ok(()),
            None if footprint.end() > capacity => {
                fault(OutOfBounds, format!("{space} holds {capacity} bytes"))
            }
            None if footprint.start & (alignment - 1) != 0 => {
                fault(Misaligned, format!("addresses in {space} are multiples of {alignment}"))
            }
            None => Ok(()),
        }
    }

    fn check_global(&self, global: &Global, usage: Use) -> Verdict {
        let Some(binding) = self.launch.bindings.get(usize::from(global.buffer)) else {
            return Err(Fault::new(OutOfBounds, "the matrix belongs to another launch"));
        };
        let name = &binding.name;
        let (rows, cols) = (global.rows, global.cols);
        require!(
            global.flaw != Some(Flaw::Outside),
            OutOfBounds,
            "the {rows}×{cols} block reaches past {name}"
        );
        require!(
            global.flaw.is_none(),
            Misaligned,
            "the block starts inside a byte or a strip of {name}"
        );
        let footprint = global.footprint();
        if !footprint.is_empty() && footprint.end() > binding.bytes {
            let fault = Fault::new(OutOfBounds, format!("it holds {} bytes", binding.bytes));
            return Err(fault.at(name, footprint.start..footprint.end()));
        }
        let allowed = usage == Use::Read || (global.writable && binding.writable);
        require!(allowed, IllegalPath, "{name} is an input of this launch, and cannot be written");
        Ok(())
    }
}
