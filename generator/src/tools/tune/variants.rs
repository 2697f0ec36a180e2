//! Which recipes serve a workload, and which of them serves each problem.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::{Choice, Job, Tuned, Tuner, verify};
use crate::recipe::{M, Schedule};
use crate::tools::error::{Result, ensure};

/// How many of each problem's best candidates are considered, since one may suit other problems
/// better than the winner.
const RUNNERS_UP: usize = 4;

/// A pair that has not been simulated is given the benefit of this doubt, so that it will be.
const OPTIMISM: f64 = 0.96;

/// A recipe to write.
pub(crate) struct Variant {
    pub choice: Choice,
    /// The problems that it serves, by their index, each with its time.
    pub serves: Vec<(usize, f64)>,
}

/// Each problem's winner.
pub(crate) fn each_own(tuned: &[Tuned]) -> Vec<Variant> {
    group(tuned, tuned.iter().map(|tuned| (tuned.ranking[0].resolved, tuned.ranking[0].time_us)))
}

fn group(tuned: &[Tuned], served: impl Iterator<Item = (Choice, f64)>) -> Vec<Variant> {
    let mut variants: Vec<Variant> = Vec::new();
    for (index, (choice, time_us)) in served.enumerate() {
        let is_same = |variant: &&mut Variant| {
            variant.choice == choice
                && tuned[variant.serves[0].0].job.kind() == tuned[index].job.kind()
        };
        match variants.iter_mut().find(is_same) {
            Some(variant) => variant.serves.push((index, time_us)),
            None => variants.push(Variant { choice, serves: vec![(index, time_us)] }),
        }
    }
    variants
}

/// Ranges cannot tell apart problems that differ only in their batch, groups or pitch. Such twins get
/// whichever of their recipes loses least on them all.
pub(crate) fn reconcile(
    tuner: &Tuner,
    tuned: &[Tuned],
    variants: Vec<Variant>,
) -> Result<Vec<Variant>> {
    let mut served = vec![(Choice::default(), 0.0); tuned.len()];
    for Variant { choice, serves } in variants {
        serves.into_iter().for_each(|(job, time_us)| served[job] = (choice, time_us));
    }
    let mut families: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, kind) in kinds(tuned.iter().map(|tuned| tuned.job)).into_iter().enumerate() {
        families.entry((kind, tuned[index].job.sizes()?)).or_default().push(index);
    }
    families.retain(|_, twins| twins.iter().any(|&job| served[job].0 != served[twins[0]].0));
    for twins in families.values() {
        let times = |choice: Choice| {
            let time = |&job: &usize| {
                let job = tuned[job].job;
                Some(
                    job.time(&job.plan(&choice)?, &tuner.candidates, tuner.conditions)
                        .ok()?
                        .time_us,
                )
            };
            Some((choice, twins.iter().map(time).collect::<Option<Vec<f64>>>()?))
        };
        let loss = |(_, times): &(Choice, Vec<f64>)| times.iter().map(|us| us.ln()).sum::<f64>();
        let options = twins.iter().map(|&job| served[job].0).filter_map(times);
        if let Some((choice, times)) = options.min_by(|a, b| loss(a).total_cmp(&loss(b))) {
            twins.iter().zip(times).for_each(|(&job, time_us)| served[job] = (choice, time_us));
        }
    }
    Ok(group(tuned, served.into_iter()))
}

/// For each problem, the number of its kind of kernel.
pub(crate) fn kinds<'a>(jobs: impl Iterator<Item = &'a Job>) -> Vec<usize> {
    let mut known = Vec::new();
    let number = |job: &Job| {
        let kind = job.kind();
        known.iter().position(|other| *other == kind).unwrap_or_else(|| {
            known.push(kind);
            known.len() - 1
        })
    };
    jobs.map(number).collect()
}

/// At most `count` recipes that together lose least against each problem's winner. It picks by
/// guessed times, simulates the pairs that it has picked, and picks again until none is a guess.
/// `None` if it is interrupted.
pub(crate) fn few(tuner: &Tuner, tuned: &[Tuned], count: usize) -> Result<Option<Vec<Variant>>> {
    let mut table = Table::new(tuner, tuned)?;
    let mut verified = HashMap::new();
    while !tuner.is_interrupted() {
        let picks = table.assign(&table.choose(count));
        let guesses: Vec<(usize, usize)> = picks
            .iter()
            .copied()
            .enumerate()
            .filter(|&(job, pick)| !table.cells[pick][job].is_known)
            .collect();
        let time = |&(job, pick): &(usize, usize)| {
            let job = tuned[job].job;
            let plan = job.plan(&table.pool[pick].1)?;
            Some(job.time(&plan, &tuner.candidates, tuner.conditions).ok()?.time_us)
        };
        let times: Vec<Option<f64>> = guesses.par_iter().with_max_len(1).map(time).collect();
        for (&(job, pick), time_us) in guesses.iter().zip(times) {
            table.cells[pick][job] =
                Cell { time_us: time_us.unwrap_or(f64::INFINITY), is_known: true };
        }
        tuner.session.report(crate::tools::Event::Status(&format!("choosing {count} variants")));
        if !guesses.is_empty() {
            continue;
        }

        let is_sound = |(job, &pick): (usize, &usize)| {
            let check = || {
                verify::verify(tuned[job].job, &table.pool[pick].1, &tuner.candidates.templates)
                    .is_ok()
            };
            *verified.entry(pick).or_insert_with(check)
        };
        let unsound = picks.iter().enumerate().map(is_sound).position(|is_sound| !is_sound);
        let times = picks
            .iter()
            .enumerate()
            .map(|(job, &pick)| (table.pool[pick].1, table.cells[pick][job].time_us));
        ensure!(
            times.clone().all(|(_, us)| us.is_finite()),
            "no {count} recipes can run all of these shapes; allow more"
        );
        match unsound {
            Some(job) => table.cells[picks[job]].fill(Cell::NEVER),
            None => return Ok(Some(group(tuned, times))),
        }
    }
    Ok(None)
}

#[derive(Clone, Copy)]
struct Cell {
    time_us: f64,
    is_known: bool,
}

impl Cell {
    const NEVER: Self = Self { time_us: f64::INFINITY, is_known: true };
}

/// The time of each candidate on each problem.
struct Table {
    /// The candidates, each with the number of its kind of kernel.
    pool: Vec<(usize, Choice)>,
    cells: Vec<Vec<Cell>>,
    /// How much each problem counts.
    weights: Vec<f64>,
    best_us: Vec<f64>,
}

impl Table {
    fn new(tuner: &Tuner, tuned: &[Tuned]) -> Result<Self> {
        let kinds = kinds(tuned.iter().map(|tuned| tuned.job));
        let mut pool = Vec::new();
        for (one, &kind) in tuned.iter().zip(&kinds) {
            for timed in one.ranking.iter().take(RUNNERS_UP) {
                // These schedules cut their tiles to suit whatever problem they meet.
                for schedule in
                    [timed.resolved.schedule, Schedule::Static(None), Schedule::SplitTail]
                {
                    let choice = one.space.impose(Choice { schedule, ..timed.resolved });
                    let plan = one.job.plan(&choice).and_then(|plan| tuner.restrict(plan));
                    let entry = plan.map(|plan| (kind, Choice::resolved(&plan.config)));
                    pool.extend(entry.filter(|entry| {
                        one.space.impose(entry.1) == entry.1 && !pool.contains(entry)
                    }));
                }
            }
        }

        let cell = |&(kind, choice): &(usize, Choice), (one, &its_kind): (&Tuned, &usize)| {
            let (setting, best) = (&one.space.setting, one.ranking[0]);
            match one.ranking.iter().find(|timed| timed.resolved == choice) {
                _ if kind != its_kind => Cell::NEVER,
                Some(timed) => Cell { time_us: timed.time_us, is_known: true },
                None => {
                    let ratio = OPTIMISM * setting.estimate_us(&choice)
                        / setting.estimate_us(&best.resolved);
                    Cell {
                        time_us: (best.time_us * ratio.max(1.0)).max(setting.bound_us(&choice)),
                        is_known: false,
                    }
                }
            }
        };
        let cells = pool
            .iter()
            .map(|entry| tuned.iter().zip(&kinds).map(|job| cell(entry, job)).collect())
            .collect();

        // A problem counts for itself, and for its share of the time among those of its m. By
        // time alone, one long prompt would outweigh every step of decoding.
        let best_us: Vec<f64> = tuned.iter().map(|tuned| tuned.ranking[0].time_us).collect();
        let rows =
            tuned.iter().map(|tuned| Ok(tuned.job.sizes()?[M])).collect::<Result<Vec<_>>>()?;
        let spent = |job: usize| tuned[job].job.count as f64 * best_us[job];
        let weight = |job: usize| {
            let alike: Vec<usize> =
                (0..tuned.len()).filter(|&other| rows[other] == rows[job]).collect();
            1.0 + alike.len() as f64 * spent(job)
                / alike.iter().map(|&other| spent(other)).sum::<f64>()
        };
        Ok(Self { pool, cells, weights: (0..tuned.len()).map(weight).collect(), best_us })
    }

    /// For each problem, the fastest of some candidates.
    fn assign(&self, chosen: &[usize]) -> Vec<usize> {
        let fastest = |job: usize| {
            let time = |&pick: &usize| self.cells[pick][job].time_us;
            chosen.iter().copied().min_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(0)
        };
        (0..self.weights.len()).map(fastest).collect()
    }

    /// The weighted logarithm of the slowdowns. A problem that none serves outweighs all else.
    fn loss(&self, chosen: &[usize]) -> f64 {
        let of_job = |(job, weight): (usize, &f64)| {
            let time_us = chosen
                .iter()
                .map(|&pick| self.cells[pick][job].time_us)
                .fold(f64::INFINITY, f64::min);
            weight * (time_us / self.best_us[job]).ln().min(1e6)
        };
        self.weights.iter().enumerate().map(of_job).sum()
    }

    /// Adds the best one at a time, and then swaps while that gains.
    fn choose(&self, count: usize) -> Vec<usize> {
        let mut chosen = vec![];
        let refill = |chosen: &mut Vec<usize>, place: usize| {
            let loss = |pick: usize| {
                let mut trial = chosen.clone();
                trial[place] = pick;
                (self.loss(&trial), pick)
            };
            let now = self.loss(chosen);
            let best = (0..self.pool.len()).map(loss).min_by(|a, b| a.0.total_cmp(&b.0));
            best.filter(|&(loss, _)| loss < now - 1e-9)
                .map(|(_, pick)| chosen[place] = pick)
                .is_some()
        };
        for place in 0..count.min(self.weights.len()) {
            chosen.push(chosen.first().copied().unwrap_or(0));
            refill(&mut chosen, place);
        }
        while (0..chosen.len()).filter(|&place| refill(&mut chosen, place)).count() > 0 {}
        chosen
    }
}
