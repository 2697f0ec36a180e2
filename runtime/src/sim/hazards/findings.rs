//! Words what the hazard and value readers find, and drops repeats.

use std::collections::HashSet;
use std::ops::Range;

use catlass_base::{HazardKind, Pipe};

use super::clock::{Conflict, Stamp};
use super::scalar::UNFLUSHED;
use crate::sim::fault::Fault;
use crate::sim::isa::{CoreId, Memory, SCALAR_LINE, SIGNAL_DEPTH, Site, Use};
use crate::sim::launch::Launch;
use crate::sim::values::{Cause, Complaint, Grievance, Source};

/// The most hazards reported for a launch.
const MAX_HAZARDS: usize = 32;

/// A core's index in the launch, one of its instructions, and what that does.
type Party<'a> = (usize, Pipe, Site, &'a str);

fn party(stamp: Stamp, action: &str) -> Party<'_> {
    (stamp.core.into(), stamp.pipe, stamp.site, action)
}

/// The faults so far, one for each kind and pair of source lines.
pub(crate) struct Findings<'a> {
    launch: &'a Launch,
    ids: Vec<CoreId>,
    seen: HashSet<(HazardKind, Site, Site, usize)>,
    pub faults: Vec<Fault>,
}

impl<'a> Findings<'a> {
    pub fn new(launch: &'a Launch, ids: Vec<CoreId>) -> Self {
        Self { launch, ids, seen: HashSet::new(), faults: Vec::new() }
    }

    /// `topic` tells faults of one kind apart that come from the same lines.
    fn add(&mut self, topic: usize, parties: &[Party], fault: Box<Fault>) {
        let (first, last) = (parties[0].2, parties[parties.len() - 1].2);
        if self.faults.len() < MAX_HAZARDS && self.seen.insert((fault.kind, first, last, topic)) {
            self.faults.push(*parties.iter().fold(fault, |fault, &(core, pipe, site, action)| {
                fault.by(self.ids[core], pipe, action, site)
            }));
        }
    }

    /// The fault at some bytes, and a number for their memory or allocation.
    fn place(
        &self,
        fault: Box<Fault>,
        memory: Memory,
        index: u16,
        bytes: Range<usize>,
    ) -> (usize, Box<Fault>) {
        match memory {
            Memory::Global => {
                let name = &self.launch.bindings[usize::from(index)].name;
                (Memory::ALL.len() + usize::from(index), fault.at(name, bytes))
            }
            _ => (memory as usize, fault.within(memory, bytes)),
        }
    }

    #[cold]
    pub(super) fn race(
        &mut self,
        memory: Memory,
        index: u16,
        conflict: Conflict,
        now: Stamp,
        usage: Use,
    ) {
        let Conflict { earlier, wrote, bytes, is_stale } = conflict;
        let message = match (earlier.core == now.core, earlier.pipe == now.pipe) {
            _ if earlier.tick == UNFLUSHED => format!(
                "a scalar's write stays in its core's cache until that is flushed, and then replaces \
                 its whole line of {SCALAR_LINE} bytes"
            ),
            _ if is_stale => {
                "the scalar unit's cache holds this line from before the write; flush it".to_owned()
            }
            (false, _) => "no cross-core signal orders these two".to_owned(),
            (true, true) => format!("no barrier on {} orders these two", now.pipe),
            (true, false) => {
                format!("no flag from {} to {} orders these two", earlier.pipe, now.pipe)
            }
        };
        let verb = |writes| if writes { "writes" } else { "reads" };
        let wrote = wrote || earlier.tick == UNFLUSHED;
        let parties = [party(earlier, verb(wrote)), party(now, verb(usage != Use::Read))];
        let (topic, fault) =
            self.place(Fault::new(HazardKind::Race, message), memory, index, bytes);
        self.add(topic, &parties, fault);
    }

    #[cold]
    pub fn complaint(&mut self, core: usize, Complaint { site, pipe, about }: Complaint) {
        match about {
            Grievance::Offset { offset, table } => {
                let message = format!(
                    "the offset {offset} is not that of an item in a table of {table} bytes"
                );
                self.add(
                    0,
                    &[(core, pipe, site, "gathers")],
                    Fault::new(HazardKind::OutOfBounds, message),
                );
            }
            Grievance::Undefined(Source { reader, bytes }, target) => {
                let spoils = target.as_ref().map(|&(index, _)| index);
                let (reached, arrival) = match target {
                    Some((index, bytes)) => {
                        let name = &self.launch.bindings[usize::from(index)].name;
                        (format!("{name}, bytes {bytes:?}"), "stores the result")
                    }
                    None => ("the scalar unit".to_owned(), "reads the result"),
                };
                let (cause, start) = match reader.cause {
                    Cause::Unwritten => ("nothing has written these bytes", "reads them"),
                    Cause::Padding => {
                        ("these bytes are padding with no defined value", "writes them")
                    }
                };
                let fault = Fault::new(
                    HazardKind::Uninitialised,
                    format!("{cause}, and they reach {reached}"),
                );
                let (topic, mut fault) = self.place(fault, reader.memory, reader.index, bytes);
                fault.spoils = spoils;
                let parties = [
                    (reader.core.into(), reader.pipe, reader.site, start),
                    (core, pipe, site, arrival),
                ];
                let is_one =
                    (usize::from(reader.core), reader.site, reader.pipe) == (core, site, pipe);
                self.add(topic, &parties[..2 - usize::from(is_one)], fault);
            }
        }
    }

    pub fn keeps_undefined(&self) -> bool {
        self.launch.keeps_undefined
    }

    /// An atomic store finds bytes that nothing has written.
    #[cold]
    pub fn fresh_atomic(
        &mut self,
        core: usize,
        pipe: Pipe,
        site: Site,
        index: u16,
        bytes: Range<usize>,
    ) {
        let message = "nothing has written these bytes, and an atomic store does not clear them";
        let fault = Fault::new(HazardKind::Uninitialised, message);
        let (topic, fault) = self.place(fault, Memory::Global, index, bytes);
        self.add(topic, &[(core, pipe, site, "accumulates onto them")], fault);
    }

    /// `overflows` says that its counter can overflow; otherwise it is never waited for.
    pub(super) fn unpaired_signal(&mut self, id: usize, overflows: bool, sender: Stamp) {
        let signal = self.launch.names.signal(id);
        let message = match overflows {
            true => format!("{signal} can be sent more than {SIGNAL_DEPTH} times unanswered"),
            false => format!("{signal} is never waited for"),
        };
        let fault = Fault::new(HazardKind::UnpairedFlag, message);
        self.add(2 * id + usize::from(overflows), &[party(sender, "sends it")], fault);
    }
}
