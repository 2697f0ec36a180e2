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
    /// The last read since then by each pipe that can read the buffer. No buffer has more than three.
    reads: [Option<Stamp>; 3],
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
    /// Records an access, and gives the first race that it takes part in.
    pub fn access(
        &mut self,
        footprint: Footprint,
        usage: Use,
        stamp: Stamp,
        follows: impl Fn(&Stamp) -> bool,
    ) -> Option<Conflict> {
        let mut conflict = None;
        let reader = match stamp.pipe {
            Pipe::Mte3 => 0,
            Pipe::Scalar | Pipe::Fixpipe => 1,
            Pipe::Mte1 | Pipe::Mte2 | Pipe::Cube | Pipe::Vector => 2,
        };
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
                    Use::Read => segment.reads[reader] = Some(stamp),
                    _ => *segment = Segment { write: Some(stamp), reads: [None; 3] },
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
        let race = |&earlier: &Stamp, wrote| Conflict::new(earlier, wrote, bytes());
        if usage != Use::Read
            && let Some(read) = self.reads.iter().flatten().find(|read| !follows(read))
        {
            return Some(race(read, false));
        }
        self.write.as_ref().filter(|write| !follows(write)).map(|write| race(write, true))
    }
}
