//! Who has written and read the parts of one writable allocation during a launch.
//!
//! A tile is one record however many rows it has. Records are filed in a grid over the matrix, so
//! an access is only compared with its neighbours.

use std::collections::HashMap;

use super::clock::{Conflict, Stamp};
use crate::sim::footprint::Footprint;
use crate::sim::isa::Use;

const CELL_ROWS: usize = 64;
const CELL_BYTES: usize = 512;

struct Record {
    footprint: Footprint,
    stamp: Stamp,
    usage: Use,
}

#[derive(Default)]
pub(super) struct GlobalHistory {
    /// The width of the grid, from the first access. Any width is correct; the matrix's is fast.
    pitch: Option<usize>,
    cells: HashMap<(usize, usize), Vec<Record>>,
}

impl GlobalHistory {
    /// Visits the cells that a footprint touches.
    fn for_each_cell(&mut self, footprint: Footprint, mut visit: impl FnMut(&mut Vec<Record>)) {
        let pitch = *self.pitch.get_or_insert(footprint.pitch.max(CELL_BYTES));
        let [rows, cols] = footprint.rectangle(pitch);
        for row in rows.start / CELL_ROWS..rows.end.div_ceil(CELL_ROWS) {
            for col in cols.start / CELL_BYTES..cols.end.div_ceil(CELL_BYTES) {
                visit(self.cells.entry((row, col)).or_insert_with(|| Vec::with_capacity(1)));
            }
        }
    }

    /// Records an access, and gives the first race that it takes part in.
    pub fn access(
        &mut self,
        footprint: Footprint,
        usage: Use,
        stamp: Stamp,
        follows: impl Fn(&Stamp) -> bool,
    ) -> Option<Conflict> {
        let mut conflict = None;
        self.for_each_cell(footprint, |cell| {
            cell.retain(|old| {
                // Reads need no order among each other, and neither do atomics of one kind.
                if usage == old.usage && usage != Use::Write {
                    let same_pipe = (old.stamp.core, old.stamp.pipe) == (stamp.core, stamp.pipe);
                    return !(same_pipe && old.footprint == footprint);
                }
                let Some(bytes) = footprint.overlap(&old.footprint) else { return true };
                if conflict.is_none() && !follows(&old.stamp) {
                    conflict = Some(Conflict::new(old.stamp, old.usage != Use::Read, bytes));
                }
                !(usage == Use::Write && footprint.covers(&old.footprint))
            });
            cell.push(Record { footprint, stamp, usage });
        });
        conflict
    }

    /// Changes the stamps of the records that lie within a footprint.
    pub fn restamp(&mut self, footprint: Footprint, change: impl Fn(&mut Stamp)) {
        self.for_each_cell(footprint, |cell| {
            let within = cell.iter_mut().filter(|record| footprint.covers(&record.footprint));
            within.for_each(|record| change(&mut record.stamp));
        });
    }
}
