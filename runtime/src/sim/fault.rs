//! A hazard as the simulator records it, before it is worded for a report.

use std::ops::Range;

use catlass_base::{Hazard, HazardKind, Party, Pipe};

use super::isa::{CoreId, Site};

/// A hazard whose source lines have not been looked up yet.
#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: HazardKind,
    message: String,
    place: Option<(String, Range<usize>)>,
    parties: Vec<(CoreId, Pipe, String, Site)>,
}

impl Fault {
    pub fn new(kind: HazardKind, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { kind, message: message.into(), place: None, parties: Vec::new() })
    }

    pub fn at(mut self: Box<Self>, buffer: impl ToString, bytes: Range<usize>) -> Box<Self> {
        self.place = Some((buffer.to_string(), bytes));
        self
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

    /// Looks up interpreted sites in `places`.
    pub fn into_hazard(self, places: &super::isa::Places) -> Hazard {
        let party = |(core, pipe, action, site): (CoreId, _, _, Site)| {
            Party::new(core.to_string(), Some(pipe), action, site.describe(places))
        };
        let parties = self.parties.into_iter().map(party).collect();
        let mut hazard = Hazard::new(self.kind, self.message, parties);
        (hazard.buffer, hazard.bytes) = self.place.unzip();
        hazard
    }
}
