//! What one instruction may be on one chip: its form, its fields, bounds and alignment.
//!
//! The three readers rely on this: nothing illegal reaches them.

use catlass_base::HazardKind::{IllegalField, IllegalPath, Misaligned, OutOfBounds};
use catlass_base::isa::Form;
use catlass_base::{Pipe, Soc};

use super::fault::Fault;
use super::isa::{
    Access, CoreId, Declared, Field, Flag, Memory, Mnemonic, Op, PIPES, Peers, SIGNAL_IDS, Use,
};
use super::launch::Launch;

/// Fails with a formatted fault unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:expr, $($message:tt)*) => {
        if !$condition {
            std::hint::cold_path();
            return Err(Fault::new($kind, format!($($message)*)));
        }
    };
}

type Verdict = Result<(), Box<Fault>>;

pub(crate) struct Rules<'a> {
    pub soc: &'a Soc,
    launch: &'a Launch,
    core: CoreId,
    /// For each pair of pipes, how many event ids this core has.
    event_ids: [[u8; PIPES]; PIPES],
    /// The bytes in each memory that this core has.
    capacities: [Option<usize>; Memory::ALL.len()],
}

impl<'a> Rules<'a> {
    pub fn new(soc: &'a Soc, launch: &'a Launch, core: CoreId) -> Self {
        let capacities = std::array::from_fn(|index| {
            let memory = Memory::ALL[index];
            let is_present = (memory == Memory::Ub) == core.lane.is_some() || soc.is_coupled();
            is_present.then(|| soc.bytes_of(memory))
        });
        let mut rules = Self { soc, launch, core, event_ids: [[0; _]; _], capacities };
        // A cube core that has no vector unit has no flags for its scalar unit either.
        let scalar = rules.pipes().contains(&Pipe::Vector).then_some(&Pipe::Scalar);
        for &from in rules.pipes().iter().chain(scalar) {
            for &to in rules.pipes().iter().chain(scalar) {
                let absent =
                    matches!((from, to), (Pipe::Cube, Pipe::Mte3) | (Pipe::Mte3, Pipe::Cube));
                if from != to && !absent {
                    rules.event_ids[from as usize][to as usize] = soc.event_ids() as u8;
                }
            }
        }
        rules
    }

    /// The pipes beside the scalar unit.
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

    /// Checks an instruction that orders others, and gives its pipe.
    pub fn check_order(&self, op: &Op) -> Result<Pipe, Box<Fault>> {
        match *op {
            Op::Set(flag) => self.check_flag(flag).map(|()| flag.from),
            Op::Wait(flag) => self.check_flag(flag).map(|()| flag.to),
            Op::Barrier(Pipe::Scalar) => Ok(Pipe::Scalar),
            Op::Barrier(pipe) => self.check_pipe(pipe).map(|()| pipe),
            Op::Signal { after, peers, id } => {
                let allowed = peers != Peers::Siblings || self.core.lane.is_some();
                require!(allowed, IllegalPath, "only vector cores have siblings");
                let allowed = peers == Peers::All || !self.soc.is_coupled();
                require!(allowed, IllegalPath, "a coupled core has no partners");
                check_signal(id).and_then(|()| self.check_pipe(after)).map(|()| after)
            }
            Op::Await { before: Pipe::Scalar, id } => check_signal(id).map(|()| Pipe::Scalar),
            Op::Await { before, id } => {
                check_signal(id).and_then(|()| self.check_pipe(before)).map(|()| Pipe::Scalar)
            }
            _ => unreachable!("an instruction with data is checked by its declaration"),
        }
    }

    fn check_flag(&self, Flag { from, to, id }: Flag) -> Verdict {
        let ids = self.event_ids[from as usize][to as usize];
        require!(ids > 0, IllegalPath, "this core has no flags from {from} to {to}");
        require!(id < ids, IllegalField, "event id {id} does not exist; the chip has {ids}");
        Ok(())
    }

    fn check_pipe(&self, pipe: Pipe) -> Verdict {
        require!(self.pipes().contains(&pipe), IllegalPath, "this core has no pipe {pipe}");
        Ok(())
    }

    /// Checks an instruction that is not empty.
    #[inline(always)]
    pub fn check(&self, instruction: &impl Declared) -> Verdict {
        let mut lacks = None;
        instruction.needs(
            self.soc,
            #[inline(always)]
            |mnemonic, form| {
                if !self.soc.has(mnemonic, form) && !self.soc.stands_in(mnemonic, form) {
                    lacks = lacks.or(Some((mnemonic, form)));
                }
            },
        );
        if let Some((mnemonic, form)) = lacks {
            return Err(self.lack(mnemonic, form));
        }

        if !instruction.fits() {
            return Err(first_misfit(instruction));
        }
        instruction.rules(self.soc).map_err(|rule| Fault::new(IllegalField, rule))?;

        let mut verdict = Ok(());
        instruction.accesses(
            #[inline(always)]
            |access| {
                if !self.is_plainly_legal(&access) && verdict.is_ok() {
                    verdict = self.check_access(&access);
                }
            },
        );
        match instruction.misaligned() {
            Some((offset, alignment)) if verdict.is_ok() => {
                Err(misaligned(Memory::Ub, alignment).within(Memory::Ub, offset..offset + 1))
            }
            _ => verdict,
        }
    }

    #[cold]
    fn lack(&self, mnemonic: Mnemonic, form: Form) -> Box<Fault> {
        let chip = self.soc.name();
        let (kind, which) = match form {
            Form::Path(from, to) => (IllegalPath, format!(" from {from} to {to}")),
            Form::Place(memory) => (IllegalPath, format!(" in {memory}")),
            Form::Conversion(from, to) => (IllegalField, format!(" from {from} to {to}")),
            Form::Type(number) => (IllegalField, format!(" in {number}")),
            Form::Any => (IllegalField, String::new()),
        };
        Fault::new(kind, format!("{chip} has no {mnemonic}{which}"))
    }

    /// The common case, in few enough steps to inline: an aligned access inside the core's own buffer.
    #[inline(always)]
    fn is_plainly_legal(&self, access: &Access) -> bool {
        let all = access.axes.iter().fold(access.at.offset, |all, axis| all | axis.step);
        access.at.memory != Memory::Global
            && access.at.index == 0
            && all & (access.alignment - 1) == 0
            && self.capacities[access.at.memory as usize].is_some_and(|most| access.end() <= most)
    }

    #[inline(never)]
    fn check_access(&self, access: &Access) -> Verdict {
        let (at, bytes) = (access.at, access.at.offset..access.end());
        let is_off = |bytes: usize| bytes & (access.alignment - 1) != 0;
        if at.memory == Memory::Global {
            let Some(binding) = self.launch.bindings.get(usize::from(at.index)) else {
                return Err(Fault::new(OutOfBounds, "the matrix belongs to another launch"));
            };
            let name = &binding.name;
            if bytes.end > binding.bytes {
                let fault = Fault::new(OutOfBounds, format!("it holds {} bytes", binding.bytes));
                return Err(fault.at(name, bytes));
            }
            if is_off(at.offset) {
                let message = format!("this address must be a multiple of {}", access.alignment);
                return Err(Fault::new(Misaligned, message).at(name, bytes));
            }
            let allowed = access.usage == Use::Read || binding.writable;
            require!(
                allowed,
                IllegalPath,
                "{name} is an input of this launch, and cannot be written"
            );
            return Ok(());
        }

        if let Some(lane) = at.partner() {
            let exists = self.launch.lanes(self.soc).any(|other| other == Some(lane));
            require!(exists, IllegalPath, "this block has no vector core {lane}");
            require!(
                self.core.lane.is_none(),
                IllegalPath,
                "only a cube core reaches another's UB"
            );
        } else if at.is_foreign() {
            let has_cube = self.launch.lanes(self.soc).any(|lane| lane.is_none());
            require!(has_cube, IllegalPath, "this block has no cube core, and so no L1");
            let is_delivery = self.core.lane.is_some() && access.usage == Use::Write;
            require!(is_delivery, IllegalPath, "only a copy from UB reaches another core's L1");
        } else {
            let is_present = self.capacities[at.memory as usize].is_some();
            require!(is_present, IllegalPath, "this core has no {}", at.memory);
        }
        let capacity = self.soc.bytes_of(at.memory);
        if bytes.end > capacity {
            let message = format!("{} holds {capacity} bytes", at.memory);
            return Err(Fault::new(OutOfBounds, message).within(at.memory, bytes));
        }
        // A step that only joins runs into a longer one starts no new address.
        let mut axes =
            access.axes.iter().filter(|axis| axis.count > 1 && axis.step != access.bytes);
        if is_off(at.offset) || axes.any(|axis| is_off(axis.step)) {
            return Err(misaligned(at.memory, access.alignment).within(at.memory, bytes));
        }
        Ok(())
    }
}

fn check_signal(id: u8) -> Verdict {
    require!(
        usize::from(id) < SIGNAL_IDS,
        IllegalField,
        "cross-core id {id} does not exist; a core has {SIGNAL_IDS}"
    );
    Ok(())
}

#[cold]
fn misaligned(memory: Memory, alignment: usize) -> Box<Fault> {
    Fault::new(Misaligned, format!("its addresses in {memory} are multiples of {alignment}"))
}

#[cold]
fn first_misfit(instruction: &impl Declared) -> Box<Fault> {
    let mut message = None;
    instruction.fields(|Field { name, value, range: [least, most] }| {
        if !(least..=most).contains(&value) {
            message.get_or_insert(format!("{name} is {value}; the field holds {least} to {most}"));
        }
    });
    Fault::new(IllegalField, message.unwrap_or_default())
}
