//! A hazard as the simulator records it, before it is worded for a report.

use std::ops::Range;

use catlass_base::{Hazard, HazardKind, Party, Pipe};

use super::isa::{CoreId, Memory, Purpose, Site};
use super::launch::Launch;

/// A hazard whose source lines have not been looked up yet.
#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: HazardKind,
    message: String,
    place: Option<(String, Range<usize>)>,
    /// The core's own buffer that `place` is in.
    memory: Option<Memory>,
    parties: Vec<(CoreId, Pipe, String, Site)>,
    pub spoils: Option<u16>,
}

impl Fault {
    pub fn new(kind: HazardKind, message: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            kind,
            message: message.into(),
            place: None,
            memory: None,
            parties: Vec::new(),
            spoils: None,
        })
    }

    pub fn at(mut self: Box<Self>, buffer: impl ToString, bytes: Range<usize>) -> Box<Self> {
        self.place = Some((buffer.to_string(), bytes));
        self
    }

    pub fn within(mut self: Box<Self>, memory: Memory, bytes: Range<usize>) -> Box<Self> {
        self.memory = Some(memory);
        self.at(memory, bytes)
    }

    pub fn by(
        mut self: Box<Self>,
        core: CoreId,
        pipe: Pipe,
        action: impl ToString,
        site: Site,
    ) -> Box<Self> {
        self.parties.push((core, pipe, action.to_string(), site));
        self
    }

    /// Looks up the launch's source lines, and its names for slots.
    pub fn into_hazard(self, launch: &Launch) -> Hazard {
        let party = |(core, pipe, action, site): (CoreId, _, _, Site)| {
            let source = site.describe(&*launch.places, Purpose::Hazard);
            Party::new(core.to_string(), Some(pipe), action, source)
        };
        let parties = self.parties.into_iter().map(party).collect();
        let mut hazard = Hazard::new(self.kind, self.message, parties);
        (hazard.buffer, hazard.bytes) = self.place.unzip();
        let place = self.memory.zip(hazard.bytes.as_ref());
        hazard.slot = place.and_then(|(memory, bytes)| launch.names.slot(memory, bytes.start));
        hazard.spoils = self.spoils;
        hazard
    }
}
