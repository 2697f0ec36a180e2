//! Vector clocks: what a pipe knows to have finished.

use std::ops::Range;
use std::rc::Rc;

use catlass_base::Pipe;

use crate::sim::isa::{PIPES, Site};

/// For each pipe of a core, the tick of its last instruction that is known to have finished.
type Ticks = [u32; PIPES];

/// What is known of every core. It only changes at a cross-core wait, so flags share it.
pub(super) type Everyone = Rc<[Ticks]>;

#[derive(Clone, Default)]
pub(super) struct Clock {
    pub own: Ticks,
    others: Option<Everyone>,
}

impl Clock {
    pub fn knows(&self, this_core: usize, stamp: &Stamp) -> bool {
        let ticks = if usize::from(stamp.core) == this_core {
            Some(&self.own)
        } else {
            self.others.as_ref().map(|everyone| &everyone[usize::from(stamp.core)])
        };
        ticks.is_some_and(|ticks| ticks[stamp.pipe as usize] >= stamp.tick)
    }

    /// Learns what another pipe of the same core knows.
    #[inline]
    pub fn join(&mut self, other: &Clock) {
        self.own = later(self.own, other.own);
        if let Some(theirs) = &other.others {
            self.join_others(theirs);
        }
    }

    /// Learns what a signal carries.
    pub fn join_signal(&mut self, this_core: usize, signal: &Everyone) {
        self.own = later(self.own, signal[this_core]);
        self.join_others(signal);
    }

    fn join_others(&mut self, theirs: &Everyone) {
        match &mut self.others {
            Some(ours) => merge(ours, theirs),
            None => self.others = Some(theirs.clone()),
        }
    }

    /// What a signal from this pipe carries.
    pub fn to_signal(&self, this_core: usize, cores: usize) -> Everyone {
        let of_others = |core| self.others.as_ref().map_or([0; PIPES], |everyone| everyone[core]);
        (0..cores).map(|core| if core == this_core { self.own } else { of_others(core) }).collect()
    }
}

fn later(a: Ticks, b: Ticks) -> Ticks {
    std::array::from_fn(|pipe| a[pipe].max(b[pipe]))
}

/// Keeps or adopts an allocation where it can, so that later joins end at comparing pointers.
pub(super) fn merge(ours: &mut Everyone, theirs: &Everyone) {
    if Rc::ptr_eq(ours, theirs) {
        return;
    }
    let merged = || ours.iter().zip(theirs.iter()).map(|(&a, &b)| later(a, b));
    if merged().eq(theirs.iter().copied()) {
        *ours = theirs.clone();
    } else if !merged().eq(ours.iter().copied()) {
        *ours = merged().collect();
    }
}

/// One instruction, as the bytes that it touched remember it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp {
    pub site: Site,
    pub tick: u32,
    pub core: u16,
    pub pipe: Pipe,
    /// The next instruction on the same pipe cannot overtake it.
    pub keeps_order: bool,
    /// It took its turn in L0C by the unit flag.
    pub has_unit_flag: bool,
}

/// An earlier access that races with the one at hand.
pub(super) struct Conflict {
    pub earlier: Stamp,
    pub wrote: bool,
    pub bytes: Range<usize>,
    /// It has finished, but the scalar unit's cache holds its line from before that.
    pub is_stale: bool,
}

impl Conflict {
    pub fn new(earlier: Stamp, wrote: bool, bytes: Range<usize>) -> Self {
        Self { earlier, wrote, bytes, is_stale: false }
    }
}
