//! A recipe with every key filled in. It may still break rules.

use super::Placement;
use crate::recipe::{M, N, PerStage, Recipe};

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// As written. Its `sizes` say which of the keys below were given.
    pub recipe: Recipe,
    pub l1: [usize; 3],
    pub l0: [usize; 3],
    pub ub: [usize; 2],
    pub stages: PerStage<usize>,
    pub unit_flag: bool,
}

impl Config {
    pub fn placement(&self) -> Placement<'_> {
        Placement::of(self)
    }

    /// Whether a tile of sums is computed in several blocks.
    pub fn splits_tile(&self) -> bool {
        self.l0[M] < self.l1[M] || self.l0[N] < self.l1[N]
    }
}
