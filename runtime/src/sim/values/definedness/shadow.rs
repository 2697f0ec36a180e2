//! Which bytes of a core's buffers are defined, and where the others come from.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::ops::Range;

use catlass_base::Pipe;
use catlass_base::space::BLOCK;

use crate::sim::isa::{Access, Memory, Site};

/// Why bytes are undefined in the first place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Nothing has written them.
    Unwritten,
    /// An instruction has written them as padding, with no value that it promises.
    Padding,
}

/// The instruction at which some undefined data starts, and the memory that it starts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reader {
    pub cause: Cause,
    /// The core's index in the launch.
    pub core: u16,
    pub pipe: Pipe,
    pub site: Site,
    pub memory: Memory,
    /// In global memory, which allocation.
    pub index: u16,
}

/// Where undefined data starts.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub reader: Reader,
    pub bytes: Range<usize>,
}

/// A [`Source`], small enough to keep for each block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin {
    /// One more than an index into the shadow's readers.
    reader: NonZeroU32,
    length: u32,
    start: usize,
}

/// One buffer. Both lists only reach as far as it has been written.
#[derive(Default)]
struct Plane {
    /// For each block, a bit for each byte.
    defined: Vec<u32>,
    /// For each block, where its undefined bytes come from, if they were copied or computed.
    origins: Vec<Option<Origin>>,
}

#[derive(Default)]
pub(crate) struct Shadow {
    pub(super) core: u16,
    planes: [Plane; Memory::ALL.len()],
    readers: Vec<Reader>,
    /// The defined bits of bytes in UB that a comparison has left partly undefined.
    pub(super) partial_bytes: HashMap<usize, u8>,
}

/// The bits of the bytes in a range that lie in one block.
#[inline(always)]
fn mask(bytes: &Range<usize>, block: usize) -> u32 {
    let below =
        |end: usize| !u32::MAX.unbounded_shl(end.saturating_sub(block * BLOCK).min(BLOCK) as u32);
    below(bytes.end) & !below(bytes.start)
}

#[inline(always)]
fn blocks(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / BLOCK..bytes.end.div_ceil(BLOCK)
}

impl Plane {
    #[inline]
    fn mark(&mut self, bytes: &Range<usize>, is_defined: bool) {
        let Range { start, end } = blocks(bytes);
        if self.defined.len() < end {
            self.defined.resize(end, 0);
        }
        let all = if is_defined { u32::MAX } else { 0 };
        let edges = [start, end - 1].map(|block| {
            let mask = mask(bytes, block);
            self.defined[block] & !mask | all & mask
        });
        self.defined[start..end].fill(all);
        [self.defined[start], self.defined[end - 1]] = edges;
    }
}

impl Shadow {
    /// Makes every byte undefined, for a launch in which this is the core of that index.
    pub fn reset(&mut self, core: usize) {
        self.core = core as u16;
        for plane in &mut self.planes {
            plane.defined.clear();
            plane.origins.clear();
        }
        self.readers.clear();
        self.partial_bytes.clear();
    }

    #[inline]
    pub(super) fn is_defined(&self, memory: Memory, bytes: Range<usize>) -> bool {
        let has = |word: u32, block| !word & mask(&bytes, block) == 0;
        let Range { start, end } = blocks(&bytes);
        match self.planes[memory as usize].defined.get(start..end) {
            None => false,
            Some([]) => true,
            Some([only]) => has(*only, start),
            Some([first, middle @ .., last]) => {
                let all = middle.iter().fold(u32::MAX, |all, word| all & word);
                all == u32::MAX && has(*first, start) && has(*last, end - 1)
            }
        }
    }

    /// Marks what an access writes as defined.
    #[inline]
    pub fn define(&mut self, access: &Access) {
        let plane = &mut self.planes[access.at.memory as usize];
        for footprint in access.footprints() {
            footprint.runs().for_each(|run| plane.mark(&run, true));
        }
    }

    pub(super) fn spoil(&mut self, memory: Memory, bytes: Range<usize>, origin: Origin) {
        let (plane, blocks) = (&mut self.planes[memory as usize], blocks(&bytes));
        plane.mark(&bytes, false);
        if plane.origins.len() < blocks.end {
            plane.origins.resize(blocks.end, None);
        }
        plane.origins[blocks].fill(Some(origin));
    }

    /// Marks bytes that another core has stored undefined data in.
    pub fn receive_undefined(&mut self, memory: Memory, bytes: Range<usize>, source: &Source) {
        let origin = self.origin(source.reader, &source.bytes);
        self.spoil(memory, bytes, origin);
    }

    /// The undefined parts of some bytes. Those that nothing has written have no origin yet.
    pub(super) fn gaps(
        &self,
        memory: Memory,
        bytes: Range<usize>,
    ) -> Vec<(Range<usize>, Option<Origin>)> {
        let (plane, mut found) = (&self.planes[memory as usize], Vec::<(Range<usize>, _)>::new());
        if self.is_defined(memory, bytes.clone()) {
            return found;
        }
        for block in blocks(&bytes) {
            let mut missing = mask(&bytes, block) & !plane.defined.get(block).copied().unwrap_or(0);
            while missing != 0 {
                let first = missing.trailing_zeros();
                let end = first + (missing >> first).trailing_ones();
                missing &= u32::MAX.unbounded_shl(end);
                let gap = block * BLOCK + first as usize..block * BLOCK + end as usize;
                let origin = plane.origins.get(block).copied().flatten();
                match found.last_mut() {
                    Some((last, known)) if last.end == gap.start && *known == origin => {
                        last.end = gap.end
                    }
                    _ => found.push((gap, origin)),
                }
            }
        }
        found
    }

    pub(super) fn origin(&mut self, reader: Reader, bytes: &Range<usize>) -> Origin {
        let index = self.readers.iter().rposition(|known| *known == reader).unwrap_or_else(|| {
            self.readers.push(reader);
            self.readers.len() - 1
        });
        let length = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        Origin { reader: NonZeroU32::MIN.saturating_add(index as u32), length, start: bytes.start }
    }

    pub(super) fn source(&self, Origin { reader, length, start }: Origin) -> Source {
        Source {
            reader: self.readers[reader.get() as usize - 1],
            bytes: start..start + length as usize,
        }
    }
}
