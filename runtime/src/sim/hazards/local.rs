//! Who last wrote and read each byte of one of a core's own buffers.

use std::ops::Range;

use catlass_base::Pipe;

use super::clock::{Conflict, Stamp};
use crate::sim::footprint::Footprint;
use crate::sim::isa::Use;

/// Past this many segments, a write joins those that it covers. Below it they stay apart, since a
/// loop would only split them again.
const SEGMENTS_KEPT: usize = 1024;

#[derive(Clone, Copy, Default)]
struct Segment {
    write: Option<Stamp>,
    /// The last read since then by MTE3, and by the one other pipe that can read the buffer.
    reads: [Option<Stamp>; 2],
}

/// The buffer, cut wherever an access has begun or ended.
pub(super) struct LocalHistory {
    starts: Vec<usize>,
    segments: Vec<Segment>,
}

impl Default for LocalHistory {
    fn default() -> Self {
        Self { starts: vec![0], segments: vec![Segment::default()] }
    }
}

impl LocalHistory {
    /// Records an access, and gives the first thing that is wrong with it.
    pub fn access(
        &mut self,
        footprint: Footprint,
        usage: Use,
        stamp: Stamp,
        follows: impl Fn(&Stamp) -> bool,
    ) -> Option<Conflict> {
        let mut conflict = None;
        // Earlier loops have cut each run alike, so the last run's steps are likely this one's too.
        let (mut from, mut step, mut length) = (0, 0, 1);
        for run in footprint.runs() {
            let first = self.cut(run.start, from, step);
            let end = self.cut(run.end, first, length);
            (step, length) = (first - from, end - first);
            for index in first..end {
                let bytes = || self.starts[index]..self.starts[index + 1];
                let segment = &mut self.segments[index];
                if conflict.is_none() {
                    conflict = segment.conflict(usage, &follows, bytes);
                }
                match usage {
                    Use::Read => segment.reads[usize::from(stamp.pipe == Pipe::Mte3)] = Some(stamp),
                    _ => *segment = Segment { write: Some(stamp), reads: [None; 2] },
                }
            }
            if usage != Use::Read && self.starts.len() > SEGMENTS_KEPT {
                self.starts.drain(first + 1..end);
                self.segments.drain(first + 1..end);
            }
            from = first;
        }
        conflict
    }

    /// Makes a segment start at `address`, which is not before segment `from`, and gives its index.
    #[inline(always)]
    fn cut(&mut self, address: usize, from: usize, likely_step: usize) -> usize {
        if self.starts.get(from + likely_step) == Some(&address) {
            return from + likely_step;
        }
        match self.starts[from..].binary_search(&address) {
            Ok(found) => from + found,
            Err(after) => {
                self.starts.insert(from + after, address);
                self.segments.insert(from + after, self.segments[from + after - 1]);
                from + after
            }
        }
    }
}

impl Segment {
    #[inline]
    fn conflict(
        &self,
        usage: Use,
        follows: impl Fn(&Stamp) -> bool,
        bytes: impl Fn() -> Range<usize>,
    ) -> Option<Conflict> {
        let race = |&earlier: &Stamp, wrote| Conflict::Race { earlier, wrote, bytes: bytes() };
        if usage != Use::Read
            && let Some(read) = self.reads.iter().flatten().find(|read| !follows(read))
        {
            return Some(race(read, false));
        }
        match &self.write {
            Some(write) => (!follows(write)).then(|| race(write, true)),
            None => (usage != Use::Write).then(|| Conflict::Uninitialised(bytes())),
        }
    }
}
