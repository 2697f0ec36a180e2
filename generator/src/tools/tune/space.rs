//! The choices that are worth simulating for one problem. Sizes come from the chip's buffers, and a
//! key is only varied where it can make a difference. The checker has the last word on each.

use catlass_runtime::kernel::Space as Buffer;

use super::estimate::Setting;
use super::{Choice, Fixed, Job};
use crate::check::{Plan, tile_units};
use crate::recipe::{Along, Depth, K, M, Mainloop, N, Schedule, Stage, Swizzle};
use crate::tools::error::{Result, invalid};
use crate::tools::simulate::{Conditions, Workload};

/// The bytes that a slice may be deep: halves of a cache line, or whole ones.
const DEPTHS: [usize; 9] = [128, 256, 512, 1024, 1536, 2048, 3072, 4096, 8192];

/// The longest side of a tile. Past it, L0 holds too little depth to keep the cube busy.
const LONGEST: usize = 1024;

/// One decision of the search. Its options depend on the decisions before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Axis {
    Rows,
    Columns,
    L1Stages,
    Slice,
    DepthOfA,
    Schedule,
    Pad,
    Prefetch,
    Shuffle,
    Order,
    Band,
    L0Stages,
    L0Tile,
    Accumulators,
    Mainloop,
    Piece,
    VectorStages,
}

impl Axis {
    pub const ALL: [Self; 17] = [
        Self::Rows,
        Self::Columns,
        Self::L1Stages,
        Self::Slice,
        Self::DepthOfA,
        Self::Schedule,
        Self::Pad,
        Self::Prefetch,
        Self::Shuffle,
        Self::Order,
        Self::Band,
        Self::L0Stages,
        Self::L0Tile,
        Self::Accumulators,
        Self::Mainloop,
        Self::Piece,
        Self::VectorStages,
    ];

    /// The axes that the estimate ranks.
    pub const ESTIMATED: &[Self] = Self::ALL.split_at(Self::Prefetch as usize).0;
    /// Axes that only a simulation can rank, but that interact with the estimated ones.
    pub const SIMULATED: &[Self] =
        Self::ALL.split_at(Self::Band as usize).0.split_at(Self::Prefetch as usize).1;
    /// Axes that barely interact with the rest. They are tuned last, on the best candidates.
    pub const FINE: &[Self] = Self::ALL.split_at(Self::Band as usize).1;
}

type Edit<'a> = &'a dyn Fn(&mut Choice);

pub(super) struct Space {
    pub setting: Setting,
    fixed: Fixed,
    given: Choice,
    units: [usize; 3],
    /// The problem's recipe with the default policy.
    plain: Plan,
}

impl Space {
    pub fn new(job: &Job, fixed: Fixed, conditions: Conditions) -> Result<Self> {
        let plain = Choice { swizzle: Some(Swizzle::DEFAULT), ..Choice::default() };
        let plain = job.plan(&plain).ok_or_else(|| invalid!("no policy makes the recipe legal"))?;
        let setting =
            Setting::new(&plain, &Workload::of(&plain.config.recipe, &job.problem)?, conditions);
        let given = Choice::of(&job.given.config.recipe);
        Ok(Self { setting, fixed, given, units: tile_units(&plain.config.recipe), plain })
    }

    /// What the first axis starts from.
    pub fn blank(&self) -> Choice {
        self.impose(Choice { swizzle: Some(Swizzle::DEFAULT), ..Choice::default() })
    }

    pub fn impose(&self, choice: Choice) -> Choice {
        self.fixed.impose(choice, &self.given)
    }

    /// Visits every combination of some consecutive axes, with the later ones settled.
    pub fn for_each(&self, axes: &[Axis], choice: Choice, visit: &mut impl FnMut(Choice)) {
        let [axis, rest @ ..] = axes else { return };
        for option in self.options(*axis, choice) {
            match rest {
                [] => self.settle(*axis, option, false).into_iter().for_each(&mut *visit),
                _ => self.for_each(rest, option, visit),
            }
        }
    }

    /// The choices that differ from this one in one axis, and in what follows from that.
    pub fn neighbours(&self, axis: Axis, choice: Choice) -> impl Iterator<Item = Choice> {
        let others = self.options(axis, choice).into_iter().filter(move |&other| other != choice);
        others.filter_map(move |other| self.settle(axis, other, true))
    }

    /// Gives each axis after `last` its first option; or with `keeps`, the one that it has if it still may.
    fn settle(&self, last: Axis, choice: Choice, keeps: bool) -> Option<Choice> {
        Axis::ALL[last as usize + 1..].iter().try_fold(choice, |choice, &axis| {
            if !keeps {
                return self.usual(axis, &choice);
            }
            let options = self.options(axis, choice);
            if options.contains(&choice) { Some(choice) } else { options.first().copied() }
        })
    }

    /// The first of the [options](Self::options).
    fn usual(&self, axis: Axis, choice: &Choice) -> Option<Choice> {
        let mut first = None;
        self.offer(axis, choice, &mut |edit| {
            if first.is_none() {
                edit(first.insert(*choice));
            }
        });
        first.map(|option| self.impose(option))
    }

    /// The usual one first.
    pub fn options(&self, axis: Axis, choice: Choice) -> Vec<Choice> {
        let mut options = Vec::new();
        self.offer(axis, &choice, &mut |edit| {
            let mut option = choice;
            edit(&mut option);
            let option = self.impose(option);
            // The tile's sizes are many and all differ, unless they are fixed.
            let is_new = match axis {
                Axis::Rows | Axis::Columns => options.last() != Some(&option),
                _ => !options.contains(&option),
            };
            options.extend(is_new.then_some(option));
        });
        options
    }

    fn offer(&self, axis: Axis, choice: &Choice, offer: &mut dyn FnMut(Edit)) {
        let Setting { soc, cores, sizes, .. } = &self.setting;
        let (l1, tiles, grid) =
            (choice.l1(), self.setting.tiles(choice), self.setting.grid(choice));
        let slices = sizes[K].div_ceil(l1[K]);
        let is_dealt = tiles > *cores && grid.iter().all(|&count| count > 1);
        let uses_vectors =
            || choice.schedule.splits_k() || self.plain.config.placement().uses_vector_unit();
        let stages = |stages: &'static [Stage], count: Option<usize>| {
            move |choice: &mut Choice| {
                stages.iter().for_each(|&stage| choice.sizes.stages[stage] = count)
            }
        };
        let both = |varies: bool, usual: bool| [usual && varies, !usual && varies];
        match axis {
            Axis::Rows | Axis::Columns | Axis::Slice if self.fixed.has("tile.l1") => offer(&|_| {}),
            Axis::Rows => {
                self.sides(M).for_each(|m| offer(&|c| c.sizes.l1 = Some([m, l1[N], l1[K]])))
            }
            Axis::Columns => {
                let fits = |&n: &usize| self.fits(Buffer::L0c, &[([l1[M], n], 1)]);
                self.sides(N)
                    .take_while(fits)
                    .for_each(|n| offer(&|c| c.sizes.l1 = Some([l1[M], n, l1[K]])))
            }
            Axis::L1Stages => {
                let counts: &[usize] = if soc.event_ids() >= 6 { &[2, 3] } else { &[2] };
                counts
                    .iter()
                    .for_each(|&count| offer(&stages(&[Stage::L1a, Stage::L1b], Some(count))));
                // A tile that is given may leave no room for two.
                if self.fixed.has("tile.l1") && !self.fits_l1(choice, l1[K], l1[K]) {
                    offer(&stages(&[Stage::L1a, Stage::L1b], Some(1)));
                }
            }
            Axis::Slice => self
                .depths(choice)
                .into_iter()
                .for_each(|k| offer(&|c| c.sizes.l1 = Some([l1[M], l1[N], k]))),
            Axis::DepthOfA => {
                offer(&|c| c.sizes.l1_a_k = None);
                let deeper = [2, 4].map(|times| times * l1[K]).into_iter();
                let deeper = deeper.filter(|&depth| {
                    depth < sizes[K] + l1[K] && self.fits_l1(choice, depth, l1[K])
                });
                deeper.for_each(|depth| offer(&|c| c.sizes.l1_a_k = Some(Depth::Of(depth))));
                if tiles > *cores && grid[N] > 1 && self.fits_l1(choice, slices * l1[K], l1[K]) {
                    offer(&|c| c.sizes.l1_a_k = Some(Depth::Full));
                }
            }
            Axis::Schedule => {
                let (tail, is_ragged) = (
                    tiles % cores,
                    [M, N].iter().any(|&axis| !sizes[axis].is_multiple_of(l1[axis])),
                );
                let keeps_a = choice.sizes.l1_a_k == Some(Depth::Full);
                let useful = [
                    (Schedule::RoundRobin, !keeps_a),
                    (Schedule::Static(None), tiles > *cores),
                    (
                        Schedule::Greedy,
                        tiles > *cores
                            && !keeps_a
                            && (is_ragged || self.plain.config.recipe.op.groups().is_some()),
                    ),
                    (
                        Schedule::SplitTail,
                        tiles > *cores && !keeps_a && (1..=cores / 2).contains(&tail),
                    ),
                    (Schedule::SplitK(None), 2 * tiles <= *cores && slices >= 4),
                    (Schedule::StreamK, tail > 0 && !keeps_a && slices >= 2),
                ];
                useful
                    .iter()
                    .filter(|(_, is_useful)| *is_useful)
                    .for_each(|&(schedule, _)| offer(&|c| c.schedule = schedule));
                offer(&|c| c.schedule = useful[usize::from(keeps_a)].0);
            }
            Axis::Pad => both(self.setting.has_slow_pitch(), false)
                .into_iter()
                .for_each(|pad| offer(&|c| c.pad = pad)),
            Axis::Prefetch => {
                both(tiles > *cores, true).into_iter().for_each(|on| offer(&|c| c.prefetch = on))
            }
            Axis::Shuffle => both(slices > 1 && tiles > 1, true)
                .into_iter()
                .for_each(|on| offer(&|c| c.shuffle_k = on)),
            Axis::Order if choice.sizes.l1_a_k == Some(Depth::Full) => offer(&|c| c.swizzle = None),
            Axis::Order if is_dealt => {
                let offset = choice.swizzle.unwrap_or(Swizzle::DEFAULT).offset;
                let longer_first =
                    if sizes[M] > sizes[N] { [Along::M, Along::N] } else { [Along::N, Along::M] };
                longer_first
                    .into_iter()
                    .for_each(|along| offer(&|c| c.swizzle = Some(Swizzle { offset, along })));
            }
            Axis::Order => offer(&|c| c.swizzle = Some(Swizzle::DEFAULT)),
            Axis::Band => match choice.swizzle.filter(|_| is_dealt) {
                Some(Swizzle { along, .. }) => [4, 8, 2, 16, 1]
                    .into_iter()
                    .for_each(|offset| offer(&|c| c.swizzle = Some(Swizzle { offset, along }))),
                None => offer(&|_| {}),
            },
            Axis::L0Stages => {
                let counts = [2, soc.event_ids() / 2].into_iter();
                counts.for_each(|count| offer(&stages(&[Stage::L0a, Stage::L0b], Some(count))))
            }
            Axis::L0Tile => {
                let deepest = self.deepest_l0(choice, l1[N]);
                let half = (deepest / 2).next_multiple_of(self.units[K]);
                [deepest, half]
                    .into_iter()
                    .for_each(|k| offer(&|c| c.sizes.l0 = Some([l1[M], l1[N], k])));
                let n = (l1[N] / 2).next_multiple_of(self.units[N]).min(l1[N]);
                offer(&|c| c.sizes.l0 = Some([l1[M], n, self.deepest_l0(choice, n)]));
            }
            Axis::Accumulators => {
                offer(&|c| (c.sizes.stages[Stage::L0c], c.sizes.unit_flag) = (None, None));
                offer(&|c| {
                    (c.sizes.stages[Stage::L0c], c.sizes.unit_flag) = (Some(1), Some(false))
                });
                if tiles > *cores && self.fits(Buffer::L0c, &[([l1[M], l1[N]], 2)]) {
                    offer(&|c| {
                        (c.sizes.stages[Stage::L0c], c.sizes.unit_flag) = (Some(2), Some(false))
                    });
                }
            }
            Axis::Mainloop => [Mainloop::Pipelined, Mainloop::Simple]
                .into_iter()
                .for_each(|kind| offer(&|c| c.mainloop = kind)),
            Axis::Piece => {
                offer(&|c| c.sizes.ub = None);
                let pieces = [[8, 256], [16, 128], [16, 512], [64, 128]]
                    .into_iter()
                    .filter(|_| uses_vectors());
                pieces
                    .for_each(|[m, n]| offer(&|c| c.sizes.ub = Some([m.min(l1[M]), n.min(l1[N])])));
            }
            Axis::VectorStages => {
                offer(&stages(&[Stage::Ub, Stage::Workspace], None));
                [1, 3]
                    .into_iter()
                    .filter(|_| uses_vectors())
                    .for_each(|count| offer(&stages(&[Stage::Ub, Stage::Workspace], Some(count))));
            }
        }
    }

    /// The least size that gives each number of tiles, and the powers of two, which keep to lines.
    fn sides(&self, axis: usize) -> impl Iterator<Item = usize> {
        let given = self.given.sizes.l0.filter(|_| self.fixed.has("tile.l0"));
        let (unit, extent) =
            (given.map_or(self.units[axis], |l0| l0[axis]), self.setting.sizes[axis]);
        let is_worthwhile = move |size: &usize| {
            *size == unit
                || size.is_power_of_two()
                || extent.div_ceil(*size) < extent.div_ceil(size - unit)
        };
        (unit..=LONGEST.min(extent.next_multiple_of(unit)).max(unit))
            .step_by(unit)
            .filter(is_worthwhile)
    }

    /// The deepest first.
    fn depths(&self, choice: &Choice) -> Vec<usize> {
        let (whole, bits) = (
            self.setting.sizes[K].next_multiple_of(self.units[K]),
            self.setting.factors()[0].bits(),
        );
        let least = self.given.sizes.l0.filter(|_| self.fixed.has("tile.l0")).map_or(1, |l0| l0[K]);
        let depths = DEPTHS.iter().rev().map(|bytes| (bytes * 8 / bits).min(whole).max(least));
        let mut depths: Vec<usize> =
            depths.filter(|&depth| self.fits_l1(choice, depth, depth)).collect();
        depths.dedup();
        depths
    }

    /// Whether a space holds the plain kernel's first buffers there by name, resized. Those are A and
    /// then B in L1, and the only buffer in each part of L0.
    fn fits(&self, space: Buffer, resized: &[([usize; 2], usize)]) -> bool {
        let mut buffers = Vec::from_iter(self.plain.buffers.within(space));
        buffers.sort_by_key(|buffer| &buffer.name);
        let buffers = buffers.into_iter().zip(resized);
        let used: usize =
            buffers.map(|(buffer, &(shape, stages))| buffer.bytes_as(shape, stages)).sum();
        used <= self.setting.soc.capacity(space)
    }

    fn fits_l1(&self, choice: &Choice, a_k: usize, k: usize) -> bool {
        let ([m, n, _], [a, b]) =
            (choice.l1(), [Stage::L1a, Stage::L1b].map(|it| choice.stages(it)));
        self.fits(Buffer::L1, &[([m, a_k], a), ([k, n], b)])
    }

    /// The largest power of two that L0A and L0B hold, up to a slice.
    fn deepest_l0(&self, choice: &Choice, n: usize) -> usize {
        let [m, _, slice] = choice.l1();
        let fits = |&k: &usize| {
            self.fits(Buffer::L0a, &[([m, k], choice.stages(Stage::L0a))])
                && self.fits(Buffer::L0b, &[([k, n], choice.stages(Stage::L0b))])
        };
        let depths = (0..=slice.next_power_of_two().ilog2()).rev().map(|power| 1 << power);
        depths.take_while(|&k| k > self.units[K]).find(fits).unwrap_or(self.units[K]).min(slice)
    }
}
