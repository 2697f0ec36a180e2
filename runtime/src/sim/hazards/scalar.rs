//! The cache through which a core's scalar unit sees global memory. Nothing keeps it coherent: a
//! line shows what was there when it was loaded, and a write stays in it until a flush.

use std::collections::HashMap;

use super::clock::{Clock, Conflict, Stamp};
use super::global::GlobalHistory;
use crate::sim::footprint::Footprint;
use crate::sim::isa::{Access, Address, SCALAR_LINE, Use};

/// The tick of a write that is still in the cache. Nothing can be ordered after it.
pub(super) const UNFLUSHED: u32 = u32::MAX;

/// For each line, by its allocation and offset: what the core knew to have finished when it loaded it.
#[derive(Default)]
pub(super) struct ScalarCache(HashMap<(u16, usize), Clock>);

fn line_of(at: Address) -> (u16, usize) {
    (at.index, at.offset / SCALAR_LINE * SCALAR_LINE)
}

fn bytes(start: usize, run: usize) -> Footprint {
    Footprint { start, run, count: 1, pitch: run }
}

impl ScalarCache {
    /// Records an access by the scalar unit, whose clock is `clock`, and gives its first conflict.
    pub fn access(
        &mut self,
        history: &mut GlobalHistory,
        access: &Access,
        now: Stamp,
        clock: &Clock,
    ) -> Option<Conflict> {
        let (line, core) = (line_of(access.at), usize::from(now.core));
        let loaded = self.0.entry(line).or_insert_with(|| clock.clone());
        let is_own = |earlier: &Stamp| (earlier.core, earlier.pipe) == (now.core, now.pipe);
        let element = bytes(access.at.offset, access.bytes);
        let follows = |earlier: &Stamp| is_own(earlier) || loaded.knows(core, earlier);
        let conflict = if access.usage == Use::Read {
            history.access(element, Use::Read, now, follows)
        } else {
            // Writing the line back undoes any other write to it since it was loaded.
            let now = Stamp { tick: UNFLUSHED, ..now };
            let beside = history.access(bytes(line.1, SCALAR_LINE), Use::Read, now, follows);
            let follows = |earlier: &Stamp| is_own(earlier) || clock.knows(core, earlier);
            history.access(element, Use::Write, now, follows).or(beside)
        };
        conflict
            .map(|conflict| Conflict { is_stale: clock.knows(core, &conflict.earlier), ..conflict })
    }

    /// Writes back and forgets one line, or all.
    pub fn flush(&mut self, histories: &mut [GlobalHistory], only: Option<Address>, now: Stamp) {
        let mut write_back = |(allocation, start): (u16, usize)| {
            histories[usize::from(allocation)].restamp(bytes(start, SCALAR_LINE), |stamp| {
                if (stamp.core, stamp.tick) == (now.core, UNFLUSHED) {
                    stamp.tick = now.tick;
                }
            });
        };
        match only.map(line_of) {
            Some(line) => self.0.remove(&line).into_iter().for_each(|_| write_back(line)),
            None => self.0.drain().for_each(|(line, _)| write_back(line)),
        }
    }
}
