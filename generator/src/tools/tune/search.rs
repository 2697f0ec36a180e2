//! The search for one problem: the estimate picks where to start, simulations climb from there,
//! and the bound drops whatever cannot win.

use std::collections::{HashMap, HashSet};

use catlass_runtime::{Cost, text};
use rayon::prelude::*;

use super::space::{Axis, Space};
use super::{Choice, Fixed, Job, Ranked, Timed, Tuner, attention};
use crate::check::Plan;
use crate::recipe::{K, M, N, Schedule, Sizes};
use crate::tools::error::{Result, bail};
use crate::tools::simulate::Timing;

/// What one problem may cost, in simulated instructions; preparing a kernel costs as much as
/// [`PREPARATION`] of them. That is about a sixth of a second of one core.
const BUDGET: u64 = 5_000_000;
const PREPARATION: u64 = 60_000;

/// However large the problem, it gets this many simulations.
const LEAST_SIMULATIONS: usize = 8;

/// The simulations between two looks at the budget. It does not follow the number of threads, so
/// that results do not.
const BATCH: usize = 4;

/// A choice is climbed from if it is within this factor of the best; a neighbour is tried if its
/// estimate is within that factor of the choice's.
const PROMISING: f64 = 1.06;
const PLAUSIBLE: f64 = 1.06;

/// The best choices by the estimate, among which nearly every winner is.
const LIKELY: usize = 1000;

/// Unless the search is exhaustive, a choice is only simulated if the bound lets it gain this much.
const LEAST_GAIN: f64 = 0.01;

pub(super) struct Search<'a> {
    tuner: &'a Tuner,
    job: &'a Job,
    pub space: Space,
    /// Resolved, and whether or not they ran.
    tried: HashSet<Choice>,
    /// The fastest first.
    pub timed: Vec<Timed>,
    /// What each of them leans on, by its resolved choice.
    pub unmeasured: HashMap<Choice, Vec<Cost>>,
    spent: u64,
    /// Why the last legal choice that could not run the problem could not.
    obstacle: Option<crate::tools::Error>,
}

impl<'a> Search<'a> {
    pub fn new(tuner: &'a Tuner, job: &'a Job, fixed: Fixed) -> Result<Self> {
        let space = Space::new(job, fixed, tuner.conditions)?;
        Ok(Self {
            tuner,
            job,
            space,
            tried: HashSet::new(),
            timed: Vec::new(),
            unmeasured: HashMap::new(),
            spent: 0,
            obstacle: None,
        })
    }

    pub fn run(&mut self) -> Result<()> {
        self.simulate([Choice::of(&self.job.given.config.recipe)], |_| true);
        if self.job.given.config.recipe.op.attention().is_some() {
            return self.walk();
        }
        let ranked = self.ranked();
        self.simulate(spread(&ranked), |search| search.has_budget(0.3));
        if self.timed.is_empty() && !self.tuner.is_interrupted() {
            return self.explain_empty();
        }
        self.climb(&Axis::ALL[..Axis::FINE[0] as usize + 1], 0.8, 4);
        self.climb(&Axis::ALL, 1.0, 1);
        if self.tuner.is_exhaustive {
            self.exhaust(&ranked);
        }
        self.prefer_measured();
        Ok(())
    }

    /// Searches attention's choices: it moves to the fastest neighbour for as long as that gains.
    fn walk(&mut self) -> Result<()> {
        const GAIN: f64 = 0.995;
        const BUDGETS: f64 = 6.0;
        let given = Choice::of(&self.job.given.config.recipe);
        let open = self.space.impose(Choice {
            sizes: Sizes::default(),
            schedule: Schedule::SplitK(None),
            ..given
        });
        self.simulate([open], |_| true);
        loop {
            let before_us = self.best_us();
            let from = self.timed.first().map_or(open, |best| best.choice);
            let draft = self.job.given.with_recipe(&from.apply_to(&self.job.given.config.recipe));
            let near = attention::neighbours(from, &draft.config)
                .into_iter()
                .map(|it| self.space.impose(it));
            self.simulate(Vec::from_iter(near), |search| {
                search.tuner.is_exhaustive || search.has_budget(BUDGETS)
            });
            if self.best_us() >= GAIN * before_us {
                break;
            }
        }
        if self.timed.is_empty() && !self.tuner.is_interrupted() {
            let cause =
                self.obstacle.take().map_or_else(String::new, |error| format!(" ({error})"));
            bail!(
                "no legal recipe with the keys that are given can run this shape{cause}; use `--free all`"
            );
        }
        self.prefer_measured();
        Ok(())
    }

    /// Every combination of the axes that the estimate knows, the likeliest first. It leaves out
    /// those that cannot beat what has been simulated.
    fn ranked(&self) -> Vec<Choice> {
        let (space, wanted_us) = (&self.space, self.wanted_us());
        let of_rows = |rows: Choice| {
            let mut all = Vec::new();
            let tiles = space.options(Axis::Columns, rows).into_iter();
            for tile in tiles.filter(|tile| space.setting.tile_bound_us(tile) < wanted_us) {
                space.for_each(&Axis::ESTIMATED[2..], tile, &mut |choice| {
                    if space.setting.bound_us(&choice) < wanted_us {
                        all.push((space.setting.estimate_us(&choice), choice));
                    }
                });
            }
            all
        };
        let mut all: Vec<_> =
            space.options(Axis::Rows, space.blank()).into_par_iter().flat_map(of_rows).collect();
        all.sort_by_cached_key(|(time_us, _)| time_us.to_bits());
        // The estimate also knows what shuffling k does, but only the likely choices are worth asking twice.
        let likely = all.len().min(LIKELY);
        for known in &mut all[..likely] {
            for other in space.neighbours(Axis::Shuffle, known.1) {
                let time_us = space.setting.estimate_us(&other);
                if time_us < known.0 {
                    *known = (time_us, other);
                }
            }
        }
        all[..likely].sort_by(|a, b| a.0.total_cmp(&b.0));
        all.into_iter().map(|(_, choice)| choice).collect()
    }

    /// Of the ties with the fastest, puts first the one that leans on the fewest unmeasured costs.
    fn prefer_measured(&mut self) {
        let ties =
            self.timed.iter().take_while(|timed| Ranked::is_tie(timed.time_us, self.best_us()));
        let surest =
            ties.enumerate().min_by_key(|(_, timed)| self.unmeasured[&timed.resolved].len());
        if let Some((place, _)) = surest {
            self.timed[..=place].rotate_right(1);
        }
    }

    /// The time that a choice must be able to beat. A tie will do, if the fastest leans on an unmeasured cost.
    fn wanted_us(&self) -> f64 {
        let leans =
            self.timed.first().is_some_and(|best| !self.unmeasured[&best.resolved].is_empty());
        self.best_us()
            * match (leans, self.tuner.is_exhaustive) {
                (true, _) => 1.0 + Ranked::TIE,
                (false, true) => 1.0,
                (false, false) => 1.0 - LEAST_GAIN,
            }
    }

    fn best_us(&self) -> f64 {
        self.timed.first().map_or(f64::INFINITY, |best| best.time_us)
    }

    /// Whether less than this share of the budget is spent.
    fn has_budget(&self, share: f64) -> bool {
        (self.spent as f64) < share * BUDGET as f64
            || (self.timed.len() as f64) < share * LEAST_SIMULATIONS as f64
    }

    /// The plan of a choice, or with `--exportable` of the nearest that CATLASS can express.
    fn admit(&self, choice: &Choice) -> Option<Plan> {
        let plan = self.tuner.restrict(self.job.plan(choice)?)?;
        let resolved = Choice::resolved(&plan.config);
        (self.space.impose(resolved) == resolved).then_some(plan)
    }

    /// Simulates each choice that is new, legal and able to beat the best time, for as long as
    /// `goes_on` holds.
    fn simulate(
        &mut self,
        choices: impl IntoIterator<Item = Choice>,
        goes_on: impl Fn(&Self) -> bool,
    ) {
        let mut choices = choices.into_iter();
        while goes_on(self) && !self.tuner.is_interrupted() {
            let mut batch = Vec::new();
            while batch.len() < BATCH
                && let Some(choice) = choices.next()
            {
                let can_win = choice.sizes.l1.is_none()
                    || self.space.setting.bound_us(&choice) < self.wanted_us();
                let plan = can_win.then(|| self.admit(&choice)).flatten();
                let plan = plan.filter(|plan| self.tried.insert(Choice::resolved(&plan.config)));
                batch.extend(plan.map(|plan| (choice, plan)));
            }
            if batch.is_empty() {
                return;
            }
            let Tuner { candidates, conditions, .. } = self.tuner;
            let time = |(_, plan): &(Choice, Plan)| self.job.timing(plan, candidates, *conditions);
            let reports: Vec<_> = batch.par_iter().with_max_len(1).map(time).collect();
            for ((choice, plan), report) in batch.into_iter().zip(reports) {
                self.spent += PREPARATION + report.as_ref().map_or(0, |timing| timing.cost);
                match report.map(Timing::report) {
                    Ok(report) => {
                        let place =
                            self.timed.partition_point(|known| known.time_us <= report.time_us);
                        let resolved = Choice::resolved(&plan.config);
                        self.unmeasured.insert(resolved, report.unmeasured);
                        self.timed
                            .insert(place, Timed { choice, resolved, time_us: report.time_us });
                    }
                    Err(error) => self.obstacle = Some(error),
                }
            }
            self.tuner.show(self.job, self.timed.len(), self.best_us());
        }
    }

    /// Hill-climbs from the fastest candidate that has not been expanded yet. Stops after
    /// `patience` rounds without a gain.
    fn climb(&mut self, axes: &[Axis], share: f64, patience: usize) {
        const GAIN: f64 = 0.997;
        let (mut left, mut in_vain): (Vec<Timed>, _) = (Vec::new(), 0);
        while in_vain < patience && self.has_budget(share) && !self.tuner.is_interrupted() {
            let is_like = |one: &Timed, other: &Timed| {
                let outline =
                    |timed: &Timed| (timed.resolved.l1()[..K].to_vec(), timed.resolved.schedule);
                outline(one) == outline(other) && one.time_us > GAIN * other.time_us
            };
            let before_us = self.best_us();
            let mut promising =
                self.timed.iter().take_while(|timed| timed.time_us < PROMISING * before_us);
            let Some(&from) =
                promising.find(|timed| !left.iter().any(|other| is_like(timed, other)))
            else {
                return;
            };
            left.push(from);
            let neighbours = self.neighbours(axes, from.start());
            self.simulate(neighbours, |search| search.has_budget(share));
            in_vain = if self.best_us() < GAIN * before_us { 0 } else { in_vain + 1 };
        }
    }

    /// The best of each axis first, then the second best of each.
    fn neighbours(&self, axes: &[Axis], from: Choice) -> Vec<Choice> {
        const EACH: usize = 2;
        let estimate = |choice: &Choice| self.space.setting.estimate_us(choice);
        let mut all = Vec::new();
        for &axis in axes.iter().rev() {
            let mut near: Vec<_> = self
                .space
                .neighbours(axis, from)
                .map(|choice| (estimate(&choice), choice))
                .collect();
            near.retain(|&(time_us, _)| time_us < PLAUSIBLE * estimate(&from));
            near.sort_by(|a, b| a.0.total_cmp(&b.0));
            all.extend(near.into_iter().take(EACH).map(|(_, choice)| choice).enumerate());
        }
        all.sort_by_key(|&(rank, _)| rank);
        all.into_iter().map(|(_, choice)| choice).collect()
    }

    /// Every combination that the bound leaves, and then the fine keys of the best until none gains.
    fn exhaust(&mut self, ranked: &[Choice]) {
        for part in ranked.chunks(256) {
            let mut choices = Vec::new();
            for &choice in
                part.iter().filter(|choice| self.space.setting.bound_us(choice) < self.wanted_us())
            {
                self.space.for_each(Axis::SIMULATED, choice, &mut |choice| choices.push(choice));
            }
            self.simulate(choices, |_| true);
        }
        let mut last_us = f64::INFINITY;
        while self.best_us() < std::mem::replace(&mut last_us, self.best_us()) {
            let best: Vec<Choice> = self.timed.iter().take(2 * BATCH).map(Timed::start).collect();
            let near = best
                .into_iter()
                .flat_map(|from| Axis::ALL.map(|axis| self.space.neighbours(axis, from)));
            let near: Vec<Choice> = near.flatten().collect();
            self.simulate(near, |_| true);
        }
    }

    /// Names the fixed keys without which there would be a choice.
    fn explain_empty(&mut self) -> Result<()> {
        let Search { tuner, job, .. } = *self;
        let has_choice = |freed: &String| {
            let Ok(mut search) =
                Search::new(tuner, job, tuner.fixed.without(std::slice::from_ref(freed)))
            else {
                return false;
            };
            search.simulate(spread(&search.ranked()), |search| {
                search.timed.is_empty() && search.spent < BUDGET
            });
            !search.timed.is_empty()
        };
        let cause = self.obstacle.take().map_or_else(String::new, |error| format!(" ({error})"));
        let kind = if tuner.only_exportable { "exportable" } else { "legal" };
        match tuner.fixed.names().chain(["all".to_owned()]).find(has_choice).as_deref() {
            Some("all") => {
                let keys = text::list(tuner.fixed.names().map(|key| format!("`{key}`")));
                bail!(
                    "the search space is empty{cause}: the recipe fixes {keys}, and no one of them alone is to blame; use `--free all`"
                )
            }
            Some(key) => {
                bail!(
                    "the search space is empty: no {kind} recipe for this shape has the `{key}` that is given{cause}; change it, or use `--free {key}`"
                )
            }
            None => bail!("no {kind} recipe can run this shape{cause}"),
        }
    }
}

/// The same choices in about the same order, but each that is like earlier ones is put off.
fn spread(ranked: &[Choice]) -> Vec<Choice> {
    let (mut tiles, mut kinds) = (HashMap::new(), HashMap::new());
    let place = |&choice: &Choice| {
        let (tile, schedule) =
            ([M, N].map(|axis| choice.l1()[axis]), std::mem::discriminant(&choice.schedule));
        let alike: &mut usize = kinds.entry((tile, schedule, choice.pad)).or_default();
        let count = tiles.len();
        let order = *tiles.entry((tile, schedule)).or_insert(count);
        *alike += 1;
        ((order + 3) * *alike, choice)
    };
    let mut placed: Vec<(usize, Choice)> = ranked.iter().map(place).collect();
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, choice)| choice).collect()
}
