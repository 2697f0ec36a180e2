//! A recipe with every key filled in. It may still break rules.

use catlass_base::{FRACTAL, Space};

use super::{Buffers, Dataflow, Placement};
use crate::recipe::{Depth, K, M, N, PerStage, Recipe, Stage};

/// The most lines that one copy to L1 takes.
pub(crate) const MAX_LINES: usize = 16384;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// As written, for one chip. Its `sizes` say which of the keys below were given.
    pub recipe: Recipe,
    pub l1: [usize; 3],
    pub l0: [usize; 3],
    pub ub: [usize; 2],
    /// The lines, and the elements in each, that a vector core converts at once. For attention, the first is
    /// the elements of each key in a slot of L1.
    pub chunk: [usize; 2],
    /// The slices whose microscaling scales are loaded together.
    pub scale_slices: usize,
    pub stages: PerStage<usize>,
    pub unit_flag: bool,
}

impl Config {
    pub fn placement(&self) -> Placement<'_> {
        Placement::of(self)
    }

    pub fn dataflow(&self) -> Dataflow {
        Dataflow::of(&self.recipe)
    }

    /// Whether a tile of accumulators is computed in several blocks.
    pub fn splits_tile(&self) -> bool {
        self.l0[M] < self.l1[M] || self.l0[N] < self.l1[N]
    }

    /// The depth of a slot of A in L1.
    pub fn a_k(&self) -> usize {
        match self.recipe.sizes.l1_a_k {
            None => self.l1[K],
            Some(Depth::Of(depth)) => depth,
            Some(Depth::Full) => {
                let staged = Buffers::staged(self, self.l1[K]);
                let room =
                    self.recipe.soc.capacity(Space::L1).saturating_sub(staged.used(Space::L1));
                let more = room / staged.named("L1_A").map_or(1, |a| a.bytes());
                (1 + more).min(MAX_LINES / self.l1[K]).max(1) * self.l1[K]
            }
        }
    }

    /// The most rows of a tile that one vector core finishes. Shares start on a fractal.
    pub fn share_rows(&self) -> usize {
        self.l1[M].div_ceil(self.recipe.soc.vectors_per_cube().max(1)).next_multiple_of(FRACTAL)
    }

    /// Whether `prefetch` has a spare slot for A, and for B.
    pub fn prefetches(&self) -> [bool; 2] {
        [Stage::L1a, Stage::L1b].map(|stage| self.recipe.policy.prefetch && self.stages[stage] > 1)
    }
}
