//! Who has written and read the parts of one writable allocation during a launch.
//!
//! A tile is one record however many rows it has. Records are filed in a grid over the matrix, so
//! an access is only compared with its neighbours.

use std::collections::HashMap;

use super::clock::{Conflict, Stamp};
use crate::sim::footprint::Footprint;

const CELL_ROWS: usize = 64;
const CELL_BYTES: usize = 512;

struct Record {
    footprint: Footprint,
    stamp: Stamp,
    wrote: bool,
}

#[derive(Default)]
pub(super) struct GlobalHistory {
    /// The width of the grid, from the first access. Any width is correct; the matrix's is fast.
    pitch: Option<usize>,
    cells: HashMap<(usize, usize), Vec<Record>>,
}

impl GlobalHistory {
    /// Records an access, and gives the first race that it takes part in.
    pub fn access(
        &mut self,
        footprint: Footprint,
        writes: bool,
        stamp: Stamp,
        follows: impl Fn(&Stamp) -> bool,
    ) -> Option<Conflict> {
        let pitch = *self.pitch.get_or_insert(footprint.pitch.max(CELL_BYTES));
        let [rows, cols] = footprint.rectangle(pitch);
        let mut conflict = None;
        for row in rows.start / CELL_ROWS..rows.end.div_ceil(CELL_ROWS) {
            for col in cols.start / CELL_BYTES..cols.end.div_ceil(CELL_BYTES) {
                let cell = self.cells.entry((row, col)).or_insert_with(|| Vec::with_capacity(1));
                cell.retain(|old| {
                    if !writes && !old.wrote {
                        let same_pipe =
                            (old.stamp.core, old.stamp.pipe) == (stamp.core, stamp.pipe);
                        return !(same_pipe && old.footprint == footprint);
                    }
                    let Some(bytes) = footprint.overlap(&old.footprint) else { return true };
                    if conflict.is_none() && !follows(&old.stamp) {
                        conflict =
                            Some(Conflict::Race { earlier: old.stamp, wrote: old.wrote, bytes });
                    }
                    !(writes && footprint.covers(&old.footprint))
                });
                cell.push(Record { footprint, stamp, wrote: writes });
            }
        }
        conflict
    }
}
