//! Words what the hazard reader finds, and drops repeats.

use std::collections::HashSet;

use catlass_base::HazardKind;

use super::clock::{Conflict, Stamp};
use crate::sim::fault::Fault;
use crate::sim::isa::{CoreId, Site, Use};

/// The most hazards reported for a launch.
const MAX_HAZARDS: usize = 32;

/// The faults so far, one for each kind and pair of source lines.
pub(super) struct Findings {
    ids: Vec<CoreId>,
    seen: HashSet<(HazardKind, Site, Site, String)>,
    pub faults: Vec<Fault>,
}

impl Findings {
    pub fn new(ids: Vec<CoreId>) -> Self {
        Self { ids, seen: HashSet::new(), faults: Vec::new() }
    }

    fn add(&mut self, what: String, parties: &[(Stamp, &str)], fault: Box<Fault>) {
        let (first, last) = (parties[0].0.site, parties[parties.len() - 1].0.site);
        if self.faults.len() < MAX_HAZARDS && self.seen.insert((fault.kind, first, last, what)) {
            self.faults.push(*parties.iter().fold(fault, |fault, (stamp, action)| {
                fault.by(self.ids[usize::from(stamp.core)], stamp.pipe, action, stamp.site)
            }));
        }
    }

    #[cold]
    pub fn conflict(&mut self, buffer: &dyn ToString, conflict: Conflict, now: Stamp, usage: Use) {
        let buffer = buffer.to_string();
        let verb = |writes| if writes { "writes" } else { "reads" };
        match conflict {
            Conflict::Uninitialised(bytes) => {
                let fault =
                    Fault::new(HazardKind::Uninitialised, "nothing has written these bytes");
                self.add(buffer.clone(), &[(now, "reads")], fault.at(buffer, bytes));
            }
            Conflict::Race { earlier, wrote, bytes } => {
                let missing = match (earlier.core == now.core, earlier.pipe == now.pipe) {
                    (false, _) => "cross-core signal".to_owned(),
                    (true, true) => format!("barrier on {}", now.pipe),
                    (true, false) => format!("flag from {} to {}", earlier.pipe, now.pipe),
                };
                let fault = Fault::new(HazardKind::Race, format!("no {missing} orders these two"));
                let parties = [(earlier, verb(wrote)), (now, verb(usage != Use::Read))];
                self.add(buffer.clone(), &parties, fault.at(buffer, bytes));
            }
        }
    }

    pub fn unstaged(&mut self, now: Stamp) {
        let fault =
            Fault::new(HazardKind::OutOfBounds, "the patches reach past the pixels staged in L1");
        self.add(String::new(), &[(now, "loads them")], fault);
    }

    pub fn unpaired_signal(&mut self, id: usize, problem: &str, sender: Stamp) {
        let message = format!("cross-core signal #{id} {problem}");
        let fault = Fault::new(HazardKind::UnpairedFlag, &message);
        self.add(message, &[(sender, "sends it")], fault);
    }
}
