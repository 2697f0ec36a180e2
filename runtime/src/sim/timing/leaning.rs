//! Which of the costs that no measurement covers a launch leans on.

use std::ops::{AddAssign, Index, IndexMut};

use catlass_base::{Cost, Soc};

/// The share of a launch's time from which a cost counts. Below it, being wrong by half is within the model's error.
const LEANING_SHARE: f64 = 0.15;

/// The cycles for which each cost keeps a core busy.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent([f64; Cost::COUNT]);

impl Index<Cost> for Spent {
    type Output = f64;

    fn index(&self, cost: Cost) -> &f64 {
        &self.0[cost as usize]
    }
}

impl IndexMut<Cost> for Spent {
    fn index_mut(&mut self, cost: Cost) -> &mut f64 {
        &mut self.0[cost as usize]
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own += more);
    }
}

pub(super) fn unmeasured(soc: &Soc, cores: &[Spent], time_us: f64) -> Vec<Cost> {
    let counts =
        |cost: &Cost| cores.iter().any(|core| core[*cost] > LEANING_SHARE * time_us * soc.mhz());
    soc.unmeasured().iter().copied().filter(counts).collect()
}
