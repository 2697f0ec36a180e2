//! Where a schedule repeats itself, so that a shorter problem has the same waves but fewer of them.

use catlass_runtime::{Step, TensorDesc};

use super::Workload;
use crate::check::{Config, Plan};
use crate::recipe::{Along, K, M, N, Op, Schedule, Swizzle};
use crate::tools::error::Result;
use crate::tools::problems::Problem;
use crate::tools::shape::{Details, Sizes};

/// What a problem has many periods of.
#[derive(Clone, Copy)]
enum Cut {
    /// Bands of the swizzled order, along m or n.
    Bands(usize),
    Batch,
    /// Equal groups along m, of so many rows.
    Groups(usize),
}

/// After a period, each core is back at the same place in the pattern of tiles.
pub(super) struct Periods<'a> {
    /// The plan, with the direction of its swizzle fixed, which a shorter problem might turn.
    pub plan: Plan,
    pub count: usize,
    whole: &'a Workload<'a>,
    cut: Cut,
    /// In rows, columns or matrices: one period, and what is left over.
    length: usize,
    rest: usize,
}

impl<'a> Periods<'a> {
    /// Only for the built-in templates.
    pub fn of(plan: &Plan, whole: &'a Workload<'a>, cores: usize) -> Option<Self> {
        let Config { recipe, l1, .. } = &plan.config;
        let dataflow = plan.config.dataflow();
        // Rectangles, parts of k and copies of an operand all change with the size of the problem.
        match recipe.policy.schedule {
            Schedule::RoundRobin | Schedule::Greedy | Schedule::SplitTail | Schedule::StreamK => {}
            Schedule::Static(_) | Schedule::SplitK(_) => return None,
        }
        (!dataflow.repacks()).then_some(())?;
        // So does the workspace between steps that work across a row.
        recipe.steps().all(Step::is_element_wise).then_some(())?;

        let (mut sizes, mut plan) = (whole.product_sizes(dataflow.factors[0]), plan.clone());
        let tiles = |sizes: [usize; 3], axis: usize| sizes[axis].div_ceil(l1[axis]);
        // The fewest units with so many tiles each that fill whole waves.
        let filling =
            |tiles: usize| (1..=cores).find(|units| (units * tiles).is_multiple_of(cores));
        let (cut, extent, length) = match recipe.op {
            Op::Conv2d | Op::Attention(_) => return None,
            Op::Grouped(groups) => {
                let count = whole.group_list.len();
                sizes[M] = whole.groups().next()?.len();
                let is_even = whole.groups().all(|group| group.len() == sizes[M])
                    && whole.share_touched("a") == 1.0;
                (is_even && !groups.along_k).then_some(())?;
                (Cut::Groups(sizes[M]), count, filling(tiles(sizes, M) * tiles(sizes, N))?)
            }
            Op::Gemm if whole.matrices() > 1 => {
                (Cut::Batch, whole.matrices(), filling(tiles(sizes, M) * tiles(sizes, N))?)
            }
            Op::Gemm => {
                let (banded, width) = match recipe.policy.swizzle {
                    None => (M, 1),
                    Some(Swizzle { offset, along }) => {
                        let is_along_m =
                            along == Along::M || (along == Along::Auto && sizes[M] > sizes[N]);
                        let (banded, along) =
                            if is_along_m { (M, Along::M) } else { (N, Along::N) };
                        let mut fixed = recipe.clone();
                        fixed.policy.swizzle = Some(Swizzle { offset, along });
                        plan = plan.changed_to(&fixed)?;
                        // Every other band is swept backwards.
                        (banded, offset.checked_mul(2)?)
                    }
                };
                let swept = tiles(sizes, M + N - banded);
                let length =
                    filling(width % cores * swept)?.checked_mul(width)?.checked_mul(l1[banded])?;
                (Cut::Bands(banded), sizes[banded], length)
            }
        };
        (!sizes.contains(&0)).then_some(Self {
            plan,
            count: extent / length,
            whole,
            cut,
            length,
            rest: extent % length,
        })
    }

    /// The slices of k in the whole problem, which its instructions grow with.
    pub fn slices(&self) -> usize {
        let config = &self.plan.config;
        let sizes = self.whole.product_sizes(config.dataflow().factors[0]);
        let tiles = [M, N, K].map(|axis| sizes[axis].div_ceil(config.l1[axis]));
        let down = tiles[M].max(self.whole.group_list.len());
        [down, tiles[N], tiles[K], self.whole.matrices()].into_iter().fold(1, usize::saturating_mul)
    }

    /// The share of the whole problem that one with so many periods has.
    pub fn share(&self, periods: usize) -> f64 {
        (self.rest + periods * self.length) as f64 / (self.rest + self.count * self.length) as f64
    }

    /// The problem with only so many periods. Its tensors are dense.
    pub fn shortened(&self, periods: usize) -> Result<Workload<'_>> {
        let (Sizes(mut shape), mut details) = (self.whole.shape(), Details::default());
        let (extent, first) = (self.rest + periods * self.length, shape.len() - 3);
        match self.cut {
            Cut::Bands(axis) => shape[first + axis] = extent,
            Cut::Batch => shape[0] = extent,
            Cut::Groups(rows) => {
                (shape[M], details.groups) = (extent * rows, Some(Sizes(vec![extent])))
            }
        }
        let shortened =
            Workload::of(&self.plan.config.recipe, &Problem { shape: Sizes(shape), details })?;
        Ok(Workload { scalars: self.whole.scalars.clone(), ..shortened })
    }

    /// The bytes in the tensors of a problem with so many periods.
    pub fn bytes(&self, periods: usize) -> Result<u64> {
        let shortened = self.shortened(periods)?;
        let read =
            shortened.inputs().filter(|(name, _)| shortened.reads(name)).map(|(_, desc)| desc);
        let bytes = |desc: &TensorDesc| desc.dtype().bytes(desc.elements()) as u64;
        Ok(read.chain([&shortened.request.output]).map(bytes).sum())
    }
}
