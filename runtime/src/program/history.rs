//! A program's launches so far.
//!
//! Real kernels copy padding to a workspace, and never use it. So undefined bytes stay undefined in
//! global memory, and their store is only a hazard if the host then reads them. A program that reads
//! nothing after a launch gives no such evidence, and there the hazard stands.

use catlass_base::Hazard;

use super::Launched;
use super::heap::Heap;

/// A store of undefined bytes that the host has not read.
struct Suspect {
    launch: usize,
    allocation: Option<usize>,
    hazard: Hazard,
}

#[derive(Default)]
pub(super) struct History {
    launches: Vec<Launched>,
    suspects: Vec<Suspect>,
    /// How many launches came before the host's last read.
    read_after: usize,
    longest: usize,
}

impl History {
    /// Gives the number of its hazards that are certain. Only the longest launch keeps its timeline.
    pub fn add(&mut self, mut launched: Launched, heap: &Heap) -> usize {
        let (launch, report) = (self.launches.len(), &mut launched.report);
        for hazard in report.hazards.extract_if(.., |hazard| hazard.spoils.is_some()) {
            let allocation = hazard.spoils.and_then(|index| heap.number(index));
            self.suspects.push(Suspect { launch, allocation, hazard });
        }
        let certain = report.hazards.len();
        match self.launches.get_mut(self.longest) {
            Some(longest) if longest.report.time_us >= report.time_us => report.timeline = None,
            Some(longest) => (longest.report.timeline, self.longest) = (None, launch),
            None => {}
        }
        self.launches.push(launched);
        certain
    }

    /// The host reads device memory. `spoiled` is the allocation, if it gets undefined bytes.
    pub fn read(&mut self, spoiled: Option<usize>) {
        self.read_after = self.launches.len();
        self.convict(|suspect| spoiled.is_some() && suspect.allocation == spoiled);
    }

    pub fn finish(mut self) -> Vec<Launched> {
        let read_after = self.read_after;
        self.convict(|suspect| suspect.launch >= read_after);
        self.launches
    }

    fn convict(&mut self, mut is_guilty: impl FnMut(&Suspect) -> bool) {
        for Suspect { launch, hazard, .. } in self.suspects.extract_if(.., |it| is_guilty(it)) {
            self.launches[launch].report.hazards.push(hazard);
        }
    }
}
