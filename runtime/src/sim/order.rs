//! Puts one core's instructions in an order in which they can run.
//!
//! Pipes are separate queues, so a wait may be issued before the set that ends it. Such a wait,
//! and all that queues behind it, is held back until then. The readers thus see each wait after
//! its set, and this is the one place that finds unpaired flags and deadlock inside a core.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use catlass_base::{HazardKind, Pipe, Soc, Space};

use super::fault::Fault;
use super::isa::{CoreId, Flag, Instruction, Op, PIPES, Site, UnitFlag};
use super::names::Names;

/// The bytes of L0C that share one unit flag.
const UNIT: usize = 512;

/// Which of a core's flags are up.
#[derive(Clone, PartialEq)]
pub(crate) struct Flags {
    /// A bit for each flag between pipes.
    raised: [u64; Flag::COUNT / 64],
    /// How many unit flags are full, and which.
    full_count: usize,
    full: Vec<bool>,
}

impl Flags {
    #[inline(always)]
    fn is_raised(&self, index: usize) -> bool {
        self.raised[index / 64] >> (index % 64) & 1 == 1
    }
}

/// The flags that some instructions leave, and where they set them.
pub(crate) struct FlagsLeft {
    flags: Flags,
    sets: Vec<(Flag, Site)>,
    filler: Option<Site>,
}

pub(crate) struct Sequencer<'a> {
    names: &'a Names,
    core: CoreId,
    queue_depth: usize,
    flags: Flags,
    /// Where each flag was set last.
    sets: Vec<Option<(Flag, Site)>>,
    last_filler: Option<Site>,
    held: [VecDeque<Instruction>; PIPES],
    held_count: usize,
}

impl<'a> Sequencer<'a> {
    pub fn new(core: CoreId, soc: &Soc, names: &'a Names) -> Self {
        Self {
            names,
            core,
            queue_depth: soc.queue_depth(),
            flags: Flags {
                raised: [0; _],
                full_count: 0,
                full: vec![false; soc.capacity(Space::L0c).div_ceil(UNIT)],
            },
            sets: vec![None; Flag::COUNT],
            last_filler: None,
            held: Default::default(),
            held_count: 0,
        }
    }

    /// Appends to `ready` whatever can run now that `instruction` has been issued.
    #[inline(always)]
    pub fn push(
        &mut self,
        instruction: Instruction,
        ready: &mut Vec<Instruction>,
    ) -> Result<(), Box<Fault>> {
        if self.held_count == 0 && self.start(&instruction) {
            ready.push(instruction);
            Ok(())
        } else {
            self.hold(instruction, ready)
        }
    }

    /// As [`Self::push`] for a set or a wait, if it can run at once; the caller appends it.
    #[inline(always)]
    pub fn pass_flag(&mut self, flag: Flag, sets: bool, site: Site) -> bool {
        self.held_count == 0 && self.flip(flag, sets, site)
    }

    #[inline(always)]
    fn flip(&mut self, flag: Flag, sets: bool, site: Site) -> bool {
        let index = flag.index();
        let flips = self.flags.is_raised(index) != sets;
        if flips {
            self.flags.raised[index / 64] ^= 1 << (index % 64);
            if sets {
                self.sets[index] = Some((flag, site));
            }
        }
        flips
    }

    /// A flag that is up, and where it was set.
    fn raised(&self, index: usize) -> Option<(Flag, Site)> {
        self.sets[index].filter(|_| self.flags.is_raised(index))
    }

    /// The flags, if they are all that later instructions depend on.
    #[inline(always)]
    pub fn settled(&self) -> Option<&Flags> {
        (self.held_count == 0).then_some(&self.flags)
    }

    /// What the instructions that have just passed have left.
    pub fn left_by(&self, instructions: &[Instruction]) -> Option<FlagsLeft> {
        let set = |instruction: &Instruction| match instruction.op {
            Op::Set(flag) => Some(flag.index()),
            _ => None,
        };
        let sets = BTreeSet::from_iter(instructions.iter().filter_map(set));
        let fills = |it: &Instruction| it.pipe == Pipe::Cube && it.op.unit() == UnitFlag::Pass;
        Some(FlagsLeft {
            flags: self.settled()?.clone(),
            sets: sets.into_iter().filter_map(|index| self.raised(index)).collect(),
            filler: self.last_filler.filter(|_| instructions.iter().any(fills)),
        })
    }

    /// Goes on as if those instructions had passed again.
    #[inline(always)]
    pub fn skip_to(&mut self, FlagsLeft { flags, sets, filler }: &FlagsLeft) {
        if self.flags.full_count + flags.full_count > 0 {
            self.flags.full.copy_from_slice(&flags.full);
        }
        (self.flags.raised, self.flags.full_count) = (flags.raised, flags.full_count);
        sets.iter().for_each(|&set @ (flag, _)| self.sets[flag.index()] = Some(set));
        self.last_filler = filler.or(self.last_filler);
    }

    /// Lets the instruction take effect on the flags, unless it has to wait.
    #[inline(always)]
    fn start(&mut self, instruction: &Instruction) -> bool {
        match instruction.op {
            Op::Set(flag) => self.flip(flag, true, instruction.site),
            Op::Wait(flag) => self.flip(flag, false, instruction.site),
            ref op => op.unit() == UnitFlag::Off || self.take_turn(instruction),
        }
    }

    fn take_turn(&mut self, instruction: &Instruction) -> bool {
        let (fills, unit) = (matches!(instruction.op, Op::Mmad(_)), instruction.op.unit());
        if fills && unit == UnitFlag::Hold && self.flags.full_count == 0 {
            return true;
        }
        let units = |run: Range<usize>| run.start / UNIT..run.end.div_ceil(UNIT);
        let Some(sums) = instruction.op.units() else { return true };
        let runs = || sums.footprints().flat_map(|footprint| footprint.runs());
        if runs().any(|run| self.flags.full[units(run)].contains(&fills)) {
            return false;
        }
        if unit == UnitFlag::Pass {
            let mut count = 0;
            for run in runs().map(units) {
                count += run.len();
                self.flags.full[run].fill(fills);
            }
            if fills {
                self.flags.full_count += count;
                self.last_filler = Some(instruction.site);
            } else {
                self.flags.full_count -= count;
            }
        }
        true
    }

    #[cold]
    fn hold(
        &mut self,
        instruction: Instruction,
        ready: &mut Vec<Instruction>,
    ) -> Result<(), Box<Fault>> {
        match instruction.op {
            Op::Set(flag) => self.refuse_second_set(flag, instruction.site)?,
            Op::Barrier(Pipe::Scalar) => {
                return Err(self.deadlock("a barrier on all pipes is issued"));
            }
            _ => {}
        }
        let pipe = instruction.pipe;
        if self.held[pipe as usize].len() == self.queue_depth {
            return Err(self.deadlock(&format!("the queue of {pipe} is full, which stops issue,")));
        }
        self.held[pipe as usize].push_back(instruction);
        self.held_count += 1;

        let mut progressed = true;
        while std::mem::take(&mut progressed) {
            for pipe in 0..PIPES {
                while let Some(&next) = self.held[pipe].front()
                    && self.start(&next)
                {
                    self.held[pipe].pop_front();
                    self.held_count -= 1;
                    ready.push(next);
                    progressed = true;
                }
            }
        }
        // Nothing more is issued while the scalar unit waits.
        if self.held[Pipe::Scalar as usize].is_empty() {
            Ok(())
        } else {
            Err(self.deadlock("the scalar unit waits, which stops issue,"))
        }
    }

    /// A set is legal once the wait for the one before it has been issued.
    fn refuse_second_set(&self, flag: Flag, site: Site) -> Result<(), Box<Fault>> {
        let held = |op: Op| self.held.iter().flatten().filter(move |held| held.op == op);
        let raised = self.raised(flag.index()).map(|(_, site)| site);
        let mut sets = raised.into_iter().chain(held(Op::Set(flag)).map(|set| set.site));
        let Some(earlier) = sets.nth(held(Op::Wait(flag)).count()) else { return Ok(()) };
        let message = format!("{} is set twice with no wait in between", self.names.flag(flag));
        Err(Fault::new(HazardKind::UnpairedFlag, message)
            .by(self.core, flag.from, "sets it", earlier)
            .by(self.core, flag.from, "sets it again", site))
    }

    fn deadlock(&self, when: &str) -> Box<Fault> {
        let fault = Fault::new(HazardKind::Deadlock, format!("{when} while pipes still wait"));
        self.held.iter().filter_map(VecDeque::front).fold(fault, |fault, waiter| {
            let action = match waiter.op {
                Op::Wait(flag) => format!("waits for {}", self.names.flag(flag)),
                Op::Set(flag) => format!("waits for {} to be taken", self.names.flag(flag)),
                Op::Mmad(_) => "waits for the unit flag to say that L0C is empty".to_owned(),
                _ => "waits for the unit flag to say that L0C is full".to_owned(),
            };
            fault.by(self.core, waiter.pipe, action, waiter.site)
        })
    }

    /// Checks that the kernel leaves nothing waiting, and nothing set for the next one.
    pub fn finish(&self) -> Result<(), Box<Fault>> {
        if self.held_count > 0 {
            return Err(self.deadlock("the program ends"));
        }
        let filler = self.last_filler.filter(|_| self.flags.full_count > 0);
        if filler.is_none() && self.flags.raised.iter().all(|&bits| bits == 0) {
            return Ok(());
        }
        let message = "flags that are still set at the end break the next kernel";
        let mut fault = Fault::new(HazardKind::UnpairedFlag, message);
        for (flag, site) in (0..Flag::COUNT).filter_map(|index| self.raised(index)) {
            fault = fault.by(self.core, flag.from, format!("sets {}", self.names.flag(flag)), site);
        }
        if let Some(site) = filler {
            fault = fault.by(self.core, Pipe::Cube, "marks L0C full by the unit flag", site);
        }
        Err(fault)
    }
}
