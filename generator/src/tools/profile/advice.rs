//! Changes to a recipe that would make it faster. Each has passed the checks and been simulated.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Profile;
use super::changes::{Change, legal_changes};
use crate::check::Plan;
use crate::load;
use crate::tools::candidates::Candidates;
use crate::tools::format::micros;
use crate::tools::shape::{Details, Sizes};
use crate::tools::simulate::{Cache, Workload};

/// A smaller gain is lost in the model's error.
const WORTH_SAYING: f64 = 0.03;
/// The most suggestions without a caveat. Suggestions with a caveat are few, and come in addition.
const MOST_SAID: usize = 3;

/// Above this share of the time, the floor leaves too little to gain from one key.
const NEAR_THE_FLOOR: f64 = 0.85;

/// A change is not tried if it is estimated to take this many times as long. Such tiles are small
/// ones, which also take longest to simulate.
const HOPELESS: f64 = 1.5;

/// The budget of quick advice: about a quarter of a second of simulation. It is not spent on a single change.
const QUICK_INSTRUCTIONS: u64 = 8_000_000;

/// How many changes to a recipe the profiler tries, to find advice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// None.
    None,
    /// The likeliest, for about a quarter of a second. None if the kernel is already near its floor.
    #[default]
    Quick,
    /// All.
    All,
}

#[derive(Default)]
pub(crate) struct Advice {
    /// The best first.
    pub better: Vec<Suggestion>,
    pub tried: usize,
    untried: usize,
    /// The first of those, if the estimate expects it to gain.
    likeliest_untried: Option<String>,
    is_near_floor: bool,
}

/// A change to one key of a recipe, which has been checked and simulated.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// A line of YAML that replaces the recipe's key.
    pub change: String,
    /// What else changes, if the kernel then takes other tensors or gives other values.
    pub caveat: Option<String>,
    /// The simulated time with the change.
    pub time_us: f64,
}

impl Profile<'_> {
    pub fn advise(
        &mut self,
        candidates: &Candidates,
        effort: Effort,
        shape: &Sizes,
        details: &Details,
    ) {
        let time_us = self.report.time_us;
        if effort == Effort::None || time_us == 0.0 {
            return;
        }
        if effort == Effort::Quick && self.floor_us() > NEAR_THE_FLOOR * time_us {
            return self.advice.is_near_floor = true;
        }

        let scalars = self.workload.scalars.iter().map(|&(name, value)| (name.to_owned(), value));
        let scalars: Vec<_> = scalars.collect();
        let estimate_us = |plan: &Plan| {
            let workload =
                Workload::new(&plan.config.recipe, Some(shape), details, &mut [], &scalars).ok()?;
            Some(
                load::spec(plan)
                    .estimate_us(&workload.request, self.conditions.cache == Cache::Warm),
            )
        };
        let Some(now_us) = estimate_us(self.plan) else { return };
        // A change that does not suit the problem is no advice.
        let rated = |(change, plan)| Some((estimate_us(&plan)? / now_us, change, plan));
        let mut changes = Vec::from_iter(legal_changes(self.plan).into_iter().filter_map(rated));
        changes.retain(|&(ratio, ..)| ratio < HOPELESS);
        // The estimate is blind to some changes, so it only moves forward those that it expects to gain.
        let hope = |ratio: f64| ratio.min(1.0 - WORTH_SAYING);
        changes.sort_by(|a, b| hope(a.0).total_cmp(&hope(b.0)));
        if effort == Effort::Quick {
            let affordable = Some(QUICK_INSTRUCTIONS / self.cost.max(1)).filter(|&count| count > 1);
            let untried = changes.split_off(changes.len().min(affordable.unwrap_or(0) as usize));
            self.advice.untried = untried.len();
            let first =
                untried.into_iter().next().filter(|&(ratio, ..)| ratio < 1.0 - WORTH_SAYING);
            self.advice.likeliest_untried = first.map(|(_, change, _)| change.yaml);
        }

        // Nor is one that does not suit a user's own template.
        let attempt = |(_, change, plan): (f64, Change, Plan)| {
            let gemm = candidates.kernel(&plan).ok()?;
            let workload =
                Workload::new(&plan.config.recipe, Some(shape), details, &mut [], &scalars).ok()?;
            let timing = self.conditions.abridged((&plan, &gemm), candidates, &workload).ok()?;
            Some(Suggestion {
                change: change.yaml,
                caveat: change.caveat,
                time_us: timing.report().time_us,
            })
        };
        let mut tried: Vec<Suggestion> = changes.into_par_iter().filter_map(attempt).collect();
        self.advice.tried = tried.len();
        tried.retain(|suggestion| suggestion.time_us < (1.0 - WORTH_SAYING) * time_us);
        tried.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
        let mut places = 0..MOST_SAID;
        tried.retain(|it| it.caveat.is_some() || places.next().is_some());
        self.advice.better = tried;
    }

    /// The lines of advice. Only the first has a heading.
    pub(super) fn advice_rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let Advice { better, tried, untried, likeliest_untried, is_near_floor } = &self.advice;
        let now = micros(self.report.time_us);
        let line = |Suggestion { change, caveat, time_us }: &Suggestion| {
            let caveat = caveat.as_ref().map_or_else(String::new, |it| format!("; {it}"));
            format!("`{change}` would take this from {now} to {} µs{caveat}", micros(*time_us))
        };
        let mut lines: Vec<String> = better.iter().map(line).collect();
        if *is_near_floor {
            lines.push("this is near its floor; `--advice all` tries changes anyway".to_owned());
        }
        if better.is_empty() && *tried > 0 {
            lines.push(format!(
                "none of {tried} single changes gains {:.0} %",
                WORTH_SAYING * 100.0
            ));
        }
        if *untried > 0 {
            let likeliest = likeliest_untried
                .as_ref()
                .map_or_else(String::new, |it| format!(", of which `{it}` looks best"));
            lines.push(format!("`--advice all` tries {untried} more{likeliest}"));
        }
        lines.extend(self.describe_widening());
        ["advice"].into_iter().chain(std::iter::repeat("")).zip(lines)
    }
}
