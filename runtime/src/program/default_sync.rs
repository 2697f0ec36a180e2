//! The flags that the vendor's compiler adds by default on a vector core: between the scalar unit and
//! V, MTE2 or MTE3, wherever one depends on the other.

use std::ops::Range;

use catlass_base::Pipe;

use crate::sim::isa::{Access, EVENT_IDS, Flag, Memory, Op, Site, Use};
use crate::sim::stream::Issuer;

const PIPES: [Pipe; 3] = [Pipe::Vector, Pipe::Mte2, Pipe::Mte3];

/// Beyond this many, the accesses to one memory are merged whether or not they meet.
const MOST_TOUCHES: usize = 64;

#[derive(Clone, PartialEq)]
struct Touch {
    place: (Memory, u16),
    bytes: Range<usize>,
    writes: bool,
}

impl Touch {
    fn of(access: Access) -> Self {
        let place = (access.at.memory, access.at.index);
        Self { place, bytes: access.at.offset..access.end(), writes: access.usage != Use::Read }
    }

    fn meets(&self, other: &Self) -> bool {
        self.place == other.place
            && self.bytes.start <= other.bytes.end
            && other.bytes.start <= self.bytes.end
    }
}

/// What one side has touched since the other last waited for it.
#[derive(Default)]
struct Pending(Vec<Touch>);

impl Pending {
    fn add(&mut self, touch: &Touch) {
        let is_full = self.0.len() >= MOST_TOUCHES;
        let is_alike = |old: &&mut Touch| {
            old.writes == touch.writes
                && (old.meets(touch) || (is_full && old.place == touch.place))
        };
        match self.0.iter_mut().find(is_alike) {
            Some(Touch { bytes, .. }) => {
                *bytes = bytes.start.min(touch.bytes.start)..bytes.end.max(touch.bytes.end)
            }
            None => self.0.push(touch.clone()),
        }
    }

    /// Says whether `touch` depends on any. If so, the caller orders it after all of them.
    fn take_if_needed_by(&mut self, touch: &Touch) -> bool {
        let overlaps =
            |old: &Touch| old.bytes.start < touch.bytes.end && touch.bytes.start < old.bytes.end;
        let depends = self
            .0
            .iter()
            .any(|old| old.place == touch.place && (old.writes || touch.writes) && overlaps(old));
        if depends {
            self.0.clear();
        }
        depends
    }
}

#[derive(Default)]
pub(super) struct DefaultSync {
    /// For each of [`PIPES`]: its own accesses, and the scalar unit's.
    pending: [[Pending; 2]; PIPES.len()],
    /// The flags of the scalar unit that the kernel itself has up.
    raised: Vec<Flag>,
}

impl DefaultSync {
    /// Notes one of the kernel's own flags or barriers.
    pub fn note(&mut self, op: &Op) {
        match *op {
            Op::Set(flag) if [flag.from, flag.to].contains(&Pipe::Scalar) => self.raised.push(flag),
            Op::Wait(flag) => self.raised.retain(|&raised| raised != flag),
            Op::Barrier(Pipe::Scalar) => self.pending = Default::default(),
            _ => {}
        }
    }

    /// Issues the flags that must come before an instruction on `pipe`.
    pub fn before(&mut self, issuer: &mut Issuer, op: &Op, pipe: Pipe, site: Site) {
        op.accesses(&mut |access| {
            let touch = Touch::of(access);
            for (other, [own, scalar]) in PIPES.into_iter().zip(&mut self.pending) {
                let (earlier, later, from) = match pipe {
                    Pipe::Scalar => (own, scalar, other),
                    _ if pipe == other => (scalar, own, Pipe::Scalar),
                    _ => continue,
                };
                if earlier.take_if_needed_by(&touch) {
                    let mut flags = (0..EVENT_IDS).map(|id| Flag::new(from, pipe, id));
                    if let Some(flag) = flags.find(|flag| !self.raised.contains(flag)) {
                        [true, false]
                            .into_iter()
                            .for_each(|sets| issuer.set_or_wait(flag, sets, site));
                    }
                }
                later.add(&touch);
            }
        });
    }
}
