//! Global memory: allocations, and which of their bytes have been written.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use catlass_base::{Error, Result, Soc};

use super::pool::{Pages, Pool};

/// How a device's memory is used.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct MemoryUse {
    /// The bytes that tensors and running launches hold.
    pub used: u64,
    /// The most that they have held.
    pub peak: u64,
    /// The number of allocations so far.
    pub allocations: u64,
    /// How many allocations reused a block from the pool.
    pub reused: u64,
}

/// One device's global memory. Allocations give their bytes back when dropped.
#[derive(Debug)]
pub(crate) struct Hbm {
    soc: Soc,
    state: Mutex<(MemoryUse, Pool)>,
}

impl Hbm {
    pub fn new(soc: Soc) -> Arc<Self> {
        Arc::new(Self { soc, state: Mutex::default() })
    }

    pub fn usage(&self) -> MemoryUse {
        let (usage, pool) = &*self.state();
        MemoryUse { reused: pool.reused, ..*usage }
    }

    /// Without values, an allocation takes its room on the device and none on the host.
    pub fn allocate(self: &Arc<Self>, bytes: u64, with_values: bool) -> Result<Arc<Allocation>> {
        let ((usage, pool), capacity) = (&mut *self.state(), self.soc.hbm_bytes());
        let free = capacity - usage.used;
        if bytes > free {
            return Err(Error::device_memory(self.soc.name(), bytes, free, capacity));
        }
        let stored = if with_values { bytes as usize } else { 0 };
        let values = pool.take(stored)?;
        usage.used += bytes;
        (usage.peak, usage.allocations) = (usage.peak.max(usage.used), usage.allocations + 1);
        Ok(Arc::new(Allocation {
            hbm: self.clone(),
            id: usage.allocations,
            bytes: bytes as usize,
            has_values: with_values,
            values: RwLock::new(values),
            written: Mutex::new(Written::new(stored)),
        }))
    }

    fn state(&self) -> MutexGuard<'_, (MemoryUse, Pool)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A block of global memory. It starts on a cache line.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub hbm: Arc<Hbm>,
    pub id: u64,
    pub bytes: usize,
    pub has_values: bool,
    values: RwLock<Pages>,
    written: Mutex<Written>,
}

// Any bytes are valid bytes, so a lock that a panicking kernel poisoned is still good.
impl Allocation {
    pub fn values(&self) -> RwLockReadGuard<'_, Pages> {
        self.values.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn values_mut(&self) -> RwLockWriteGuard<'_, Pages> {
        self.values.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (usage, pool) = &mut *self.hbm.state();
        usage.used -= self.bytes as u64;
        pool.give_back(std::mem::take(&mut self.values_mut()));
    }
}

const PAGE: usize = 1 << 14;

#[derive(Clone, Debug)]
enum Page {
    Blank,
    /// A bit per byte, and how many are set.
    Partial(Box<[u64; PAGE / 64]>, usize),
    Full,
}

/// The set of an allocation's bytes that have been written. Only pages under way cost a bitmap.
#[derive(Debug)]
pub(crate) struct Written {
    pages: Vec<Page>,
    bytes: usize,
    unfinished_pages: usize,
}

impl Written {
    pub fn new(bytes: usize) -> Self {
        let pages = vec![Page::Blank; bytes.div_ceil(PAGE)];
        Self { unfinished_pages: pages.len(), pages, bytes }
    }

    pub fn is_complete(&self) -> bool {
        self.unfinished_pages == 0
    }

    pub fn insert(&mut self, bytes: Range<usize>) {
        for (index, within) in split(bytes, PAGE) {
            let (page, size) = (&mut self.pages[index], PAGE.min(self.bytes - index * PAGE));
            if matches!(page, Page::Blank) && within.len() < size {
                *page = Page::Partial(Box::new([0; _]), 0);
            }
            match page {
                Page::Full => continue,
                Page::Blank => {}
                Page::Partial(words, count) => {
                    for (word, bits) in split(within, 64) {
                        // Counting bits is slow without an instruction for it, and most words are new.
                        let known = mask(&bits) & words[word];
                        *count +=
                            bits.len() - if known == 0 { 0 } else { known.count_ones() as usize };
                        words[word] |= mask(&bits);
                    }
                    if *count < size {
                        continue;
                    }
                }
            }
            *page = Page::Full;
            self.unfinished_pages -= 1;
        }
    }

    pub fn remove(&mut self, bytes: Range<usize>) {
        for (index, within) in split(bytes, PAGE) {
            let (page, size) = (&mut self.pages[index], PAGE.min(self.bytes - index * PAGE));
            if matches!(page, Page::Full) {
                *page = Page::Partial(Box::new([u64::MAX; _]), size);
                self.unfinished_pages += 1;
            }
            if let Page::Partial(words, count) = page {
                for (word, bits) in split(within, 64) {
                    *count -= (mask(&bits) & words[word]).count_ones() as usize;
                    words[word] &= !mask(&bits);
                }
            }
        }
    }

    /// The first of `bytes` that has not been written.
    pub fn first_gap(&self, bytes: Range<usize>) -> Option<usize> {
        self.first(bytes, false)
    }

    /// The runs of `bytes` that have not been written.
    pub fn gaps(&self, mut bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = self.first(bytes.clone(), false)?;
            bytes.start = self.first(start..bytes.end, true).unwrap_or(bytes.end);
            Some(start..bytes.start)
        })
    }

    fn first(&self, bytes: Range<usize>, is_written: bool) -> Option<usize> {
        split(bytes, PAGE).find_map(|(index, within)| {
            let found = match &self.pages[index] {
                Page::Full => is_written.then_some(within.start),
                Page::Blank => (!is_written).then_some(within.start),
                Page::Partial(words, _) => split(within, 64).find_map(|(word, bits)| {
                    let wanted = mask(&bits) & if is_written { words[word] } else { !words[word] };
                    (wanted != 0).then(|| word * 64 + wanted.trailing_zeros() as usize)
                }),
            };
            Some(index * PAGE + found?)
        })
    }
}

/// Cuts a range at multiples of `size`, into each piece's index and its range within that piece.
fn split(range: Range<usize>, size: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let pieces = if range.is_empty() { 0..0 } else { range.start / size..range.end.div_ceil(size) };
    pieces.map(move |index| {
        let base = index * size;
        (index, range.start.max(base) - base..range.end.min(base + size) - base)
    })
}

fn mask(bits: &Range<usize>) -> u64 {
    (u64::MAX >> (64 - bits.len())) << bits.start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_gap_of_one_byte_and_completes_when_it_is_filled() {
        let (bytes, gap) = (2 * PAGE + 100, PAGE + 77);
        let mut written = Written::new(bytes);
        written.insert(0..gap);
        written.insert(gap + 1..bytes);
        assert_eq!(written.first_gap(3..bytes), Some(gap));
        assert_eq!(written.first_gap(gap + 1..bytes), None);
        assert!(!written.is_complete());
        written.insert(gap - 5..gap + 5);
        assert!(written.is_complete());
    }
}
