//! The bytes that an instruction touches: declared once, for bounds, hazards and traffic alike.

use std::ops::Range;

/// `count` runs of `run` bytes, each `pitch` after the last. Runs never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Footprint {
    pub start: usize,
    pub run: usize,
    pub count: usize,
    pub pitch: usize,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        self.run == 0 || self.count == 0
    }

    pub fn bytes(&self) -> usize {
        self.run * self.count
    }

    pub fn end(&self) -> usize {
        self.start + self.count.saturating_sub(1) * self.pitch + self.run
    }

    /// From its first byte to its last.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub fn is_contiguous(&self) -> bool {
        self.count <= 1 || self.run == self.pitch
    }

    /// The runs, with contiguous ones joined.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Self { start, pitch, .. } = *self;
        let (run, count) =
            if self.is_contiguous() { (self.bytes(), 1) } else { (self.run, self.count) };
        (0..count).map(move |index| start + index * pitch..start + index * pitch + run)
    }

    /// The first run that ends after `address`.
    fn run_after(&self, address: usize) -> Option<Range<usize>> {
        if self.is_contiguous() {
            return (address < self.end()).then(|| self.start..self.end());
        }
        let index = (address + self.pitch).saturating_sub(self.start + self.run) / self.pitch;
        let start = self.start + index * self.pitch;
        (index < self.count).then(|| start..start + self.run)
    }

    /// The first bytes that both touch.
    pub fn overlap(&self, other: &Self) -> Option<Range<usize>> {
        if self.end() <= other.start || other.end() <= self.start {
            return None;
        }
        if self.pitch == other.pitch && self.pitch > 0 {
            // Neighbouring tiles of one matrix interleave without meeting; see that in one step.
            let (left, right) =
                if self.start <= other.start { (self, other) } else { (other, self) };
            let shift = (right.start - left.start) % self.pitch;
            if shift >= left.run && shift + right.run <= self.pitch {
                return None;
            }
        }
        self.runs().find_map(|run| {
            let theirs = other.run_after(run.start)?;
            (theirs.start < run.end).then(|| run.start.max(theirs.start)..run.end.min(theirs.end))
        })
    }

    /// Whether every byte of `other` is one of ours.
    pub fn covers(&self, other: &Self) -> bool {
        other.runs().all(|run| {
            self.run_after(run.start)
                .is_some_and(|ours| ours.start <= run.start && run.end <= ours.end)
        })
    }

    /// The rows and byte columns that bound the footprint, when memory is cut into rows of `pitch`.
    pub fn rectangle(&self, pitch: usize) -> [Range<usize>; 2] {
        let (row, col) = (self.start / pitch, self.start % pitch);
        if (self.count == 1 || self.pitch == pitch) && col + self.run <= pitch {
            [row..row + self.count, col..col + self.run]
        } else if self.end() <= (row + 1) * pitch {
            [row..row + 1, col..self.end() - row * pitch]
        } else {
            [row..self.end().div_ceil(pitch), 0..pitch]
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn footprints() -> impl Strategy<Value = Footprint> {
        (0..30_usize, 1..6_usize, 1..6_usize, 0..5_usize)
            .prop_map(|(start, run, count, gap)| Footprint { start, run, count, pitch: run + gap })
    }

    fn addresses(footprint: Footprint) -> BTreeSet<usize> {
        let Footprint { start, run, count, pitch } = footprint;
        (0..count).flat_map(|i| (0..run).map(move |j| start + i * pitch + j)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_sets_of_addresses(a in footprints(), b in footprints(), pitch in 1..12_usize) {
            let (ours, theirs) = (addresses(a), addresses(b));
            let first_shared = ours.intersection(&theirs).next().copied();
            prop_assert_eq!(a.overlap(&b).map(|bytes| bytes.start), first_shared);
            prop_assert_eq!(a.covers(&b), ours.is_superset(&theirs));
            let [rows, cols] = a.rectangle(pitch);
            let inside = |at: &usize| rows.contains(&(at / pitch)) && cols.contains(&(at % pitch));
            prop_assert!(ours.iter().all(inside));
        }
    }
}
